//! A private pool whose workers help the calling thread, and which survives `fork`.
//!
//! A caller recruits only workers that are idle. So nested and concurrent calls never queue behind
//! one another, and a call that finds none simply works alone.

use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::POLL_INTERVAL;
use crate::memory::spare_blocks;

/// Helpers usually finish within one task's time, which is shorter than a sleep and a wake-up.
const SPIN_TIME: Duration = Duration::from_micros(200);
const MOST_THREADS: usize = 512;
/// The address space that must be free for each worker: twice its stack and glibc's heap for it.
const WORKER_BYTES: usize = 2 * (66 << 20);

static POOL: Mutex<Option<Arc<Pool>>> = Mutex::new(None);
static LIMIT: LazyLock<AtomicUsize> = LazyLock::new(|| {
    // OpenMP allows a list, one number a nesting level.
    let requested = std::env::var("OMP_NUM_THREADS")
        .ok()
        .and_then(|levels| levels.split(',').next()?.trim().parse().ok())
        .filter(|&threads: &usize| threads > 0);
    let threads =
        requested.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from));
    AtomicUsize::new(threads.min(MOST_THREADS))
});

thread_local! {
    /// Overrides [`LIMIT`] for calls from this thread. A worker has that of the caller it helps.
    static OWN_LIMIT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The most threads that one call uses: `OMP_NUM_THREADS` if set, and otherwise every core.
pub fn thread_limit() -> usize {
    OWN_LIMIT.get().unwrap_or_else(|| LIMIT.load(SeqCst))
}

/// Changes [`thread_limit`] for this thread alone, as `omp_set_num_threads` does.
///
/// Threads that each save, set and restore a shared limit can restore one another's.
pub(crate) fn set_own_thread_limit(threads: usize) {
    OWN_LIMIT.set(Some(threads.clamp(1, MOST_THREADS)));
}

/// Changes [`thread_limit`] for the whole process.
pub fn set_thread_limit(threads: usize) {
    LIMIT.store(threads.clamp(1, MOST_THREADS), SeqCst);
}

struct Pool {
    workers: rayon::ThreadPool,
    handles: Vec<JoinHandle<()>>,
    /// The threads that were asked for. Under a limit on memory, fewer are started.
    wanted: usize,
    process: u32,
    /// Workers at work, less callers that are asleep waiting for them.
    busy: AtomicIsize,
}

impl Pool {
    fn start(wanted: usize) -> Option<Self> {
        let threads = Some(spare_blocks(WORKER_BYTES, wanted)).filter(|&threads| threads > 1)?;
        let mut handles = Vec::new();
        let workers = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .spawn_handler(|worker| {
                let builder = thread::Builder::new().name(format!("ferrofit-{}", worker.index()));
                handles.push(builder.spawn(|| worker.run())?);
                Ok(())
            })
            .build()
            .ok()?;
        // The workers take their heaps now, and not after a check has counted on that memory.
        workers.broadcast(|_| ());
        let (process, busy) = (std::process::id(), AtomicIsize::new(0));
        Some(Self { workers, handles, wanted, process, busy })
    }

    fn current(threads: usize) -> Option<Arc<Self>> {
        // A fork can leave this lock held for ever, so nobody waits for it.
        let mut slot = POOL.try_lock().ok()?;
        // The parent's workers do not exist in a forked child, and dropping would signal them.
        std::mem::forget(slot.take_if(|pool| pool.process != std::process::id()));
        if slot.as_ref().is_none_or(|pool| pool.wanted < threads) {
            *slot = Self::start(threads).map(Arc::new);
        }
        slot.clone()
    }

    fn recruit(&self, wanted: usize, threads: usize) -> usize {
        let idle = |busy: isize| (threads as isize - 1 - busy).clamp(0, wanted as isize);
        let before = self.busy.fetch_update(SeqCst, SeqCst, |busy| Some(busy + idle(busy)));
        before.map_or(0, |busy| idle(busy) as usize)
    }

    /// Waits for `running` to reach zero. While it sleeps, a worker may use its core.
    fn wait(&self, running: &AtomicUsize, poll: &dyn Fn()) {
        let start = Instant::now();
        while running.load(SeqCst) > 0 && start.elapsed() < SPIN_TIME {
            thread::yield_now();
        }
        while running.load(SeqCst) > 0 {
            self.busy.fetch_sub(1, SeqCst);
            thread::park_timeout(POLL_INTERVAL);
            self.busy.fetch_add(1, SeqCst);
            poll();
        }
    }
}

/// Signs a helper off, even if its work panics.
struct Shift<'a> {
    pool: &'a Pool,
    running: &'a AtomicUsize,
    caller: &'a thread::Thread,
}

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        self.pool.busy.fetch_sub(1, SeqCst);
        self.running.fetch_sub(1, SeqCst);
        self.caller.unpark();
    }
}

/// Runs `work` here and on up to `helpers` workers, and calls `poll` while waiting for them.
pub(super) fn share(helpers: usize, poll: &dyn Fn(), work: &(dyn Fn() + Sync)) {
    let threads = thread_limit();
    let Some(pool) = (helpers > 0 && threads > 1).then(|| Pool::current(threads)).flatten() else {
        return work();
    };
    let helpers = pool.recruit(helpers, threads.min(pool.handles.len()));
    let (running, caller) = (AtomicUsize::new(helpers), thread::current());
    pool.workers.in_place_scope(|scope| {
        for _ in 0..helpers {
            let shift = Shift { pool: &pool, running: &running, caller: &caller };
            scope.spawn(move |_| {
                set_own_thread_limit(threads);
                work();
                drop(shift);
            });
        }
        work();
        // A worker must not sleep here: the jobs that it waits for may be in its own queue.
        if pool.workers.current_thread_index().is_none() {
            pool.wait(&running, poll);
        }
    });
}

/// Ends the workers if they are idle, so that a `fork` sees none. They start again on demand.
#[cfg_attr(not(feature = "python"), expect(dead_code, reason = "only Python asks for it"))]
pub(crate) fn stop_workers() {
    let ours = |pool: &mut Arc<Pool>| pool.process == std::process::id();
    let pool = POOL.try_lock().ok().and_then(|mut slot| slot.take_if(ours));
    if let Some(Pool { workers, handles, .. }) = pool.and_then(Arc::into_inner) {
        drop(workers);
        handles.into_iter().for_each(|handle| drop(handle.join()));
    }
}
