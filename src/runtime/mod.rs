//! Threads and cancellation. This is the only module that knows either.
//!
//! Results never depend on the number of threads: work is cut into blocks by its shape alone, and
//! partial results are combined in block order.

mod blocks;
mod pool;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

pub(crate) use blocks::{Blocks, is_worth_threads, spans};
pub(crate) use pool::{set_own_thread_limit, stop_workers};
pub use pool::{set_thread_limit, thread_limit};

use crate::error::{Error, Result};
use crate::memory::zeros;

const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// Lets the caller follow a long computation, and stop it.
pub trait Observer: Sync {
    /// Asked about 25 times a second, always on the thread that made the [`Context`].
    fn should_stop(&self) -> bool;

    /// Receives a line of progress, on any thread.
    fn progress(&self, _message: std::fmt::Arguments<'_>) {}
}

struct Watch<'a> {
    observer: &'a dyn Observer,
    caller: ThreadId,
    last_poll: Mutex<Instant>,
    stopped: AtomicBool,
}

/// The surroundings of one call. The default runs to the end in silence.
#[derive(Clone, Default)]
pub struct Context<'a> {
    watch: Option<Arc<Watch<'a>>>,
    is_quiet: bool,
}

impl<'a> Context<'a> {
    /// A context that reports to `observer`, and gives [`Error::Interrupted`] when it says stop.
    pub fn observed_by(observer: &'a dyn Observer) -> Self {
        let (caller, last_poll) = (thread::current().id(), Mutex::new(Instant::now()));
        let watch = Watch { observer, caller, last_poll, stopped: AtomicBool::new(false) };
        Self { watch: Some(Arc::new(watch)), is_quiet: false }
    }

    /// The same context, for inner work whose progress is not worth reporting.
    pub(crate) fn quiet(&self) -> Self {
        Self { is_quiet: true, ..self.clone() }
    }

    /// Fails once the observer has asked to stop. Long loops call this every few milliseconds.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(watch) = &self.watch else { return Ok(()) };
        if watch.caller == thread::current().id() {
            let mut last_poll = lock(&watch.last_poll);
            if last_poll.elapsed() >= POLL_INTERVAL {
                watch.stopped.fetch_or(watch.observer.should_stop(), Ordering::Relaxed);
                *last_poll = Instant::now();
            }
        }
        if watch.stopped.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub(crate) fn progress(&self, message: std::fmt::Arguments<'_>) {
        if let Some(watch) = self.watch.as_ref().filter(|_| !self.is_quiet) {
            watch.observer.progress(message);
        }
    }

    /// Runs `work` on every item, on idle threads too if `threaded`.
    ///
    /// If several items fail, the error is that of the first in order.
    pub(crate) fn for_each<T>(
        &self,
        threaded: bool,
        mut items: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        if items.len() == 1 {
            return items.try_for_each(work).and_then(|()| self.check());
        }
        let helpers = if threaded { items.len().saturating_sub(1) } else { 0 };
        let queue = Mutex::new((items.enumerate(), None::<(usize, Error)>));
        let next = || match &mut *lock(&queue) {
            (items, None) => items.next(),
            (_, Some(_failure)) => None,
        };
        pool::share(helpers, &|| drop(self.check()), &|| {
            while let Some((index, item)) = next() {
                if let Err(error) = self.check().and_then(|()| work(item)) {
                    let failure = &mut lock(&queue).1;
                    if failure.as_ref().is_none_or(|(first, _)| index < *first) {
                        *failure = Some((index, error));
                    }
                }
            }
        });
        let failure = lock(&queue).1.take();
        failure.map_or_else(|| self.check(), |(_, error)| Err(error))
    }

    /// Maps the items as [`Context::for_each`] does, and hands the results to `fold` in order.
    pub(crate) fn map_fold<T, U: Send>(
        &self,
        threaded: bool,
        items: impl ExactSizeIterator<Item = T> + Send,
        map: impl Fn(T) -> Result<U> + Sync,
        fold: impl FnMut(U) + Send,
    ) -> Result<()> {
        let state = Mutex::new((0, BTreeMap::new(), fold));
        self.for_each(threaded, items.enumerate(), |(index, item)| {
            let result = map(item)?;
            let (due, waiting, fold) = &mut *lock(&state);
            waiting.insert(index, result);
            while let Some(result) = waiting.remove(due) {
                fold(result);
                *due += 1;
            }
            Ok(())
        })
    }

    /// Maps the items as [`Context::for_each`] does, and collects the results in order.
    pub(crate) fn map<T, U: Send>(
        &self,
        threaded: bool,
        items: impl ExactSizeIterator<Item = T> + Send,
        map: impl Fn(T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let mut results = Vec::with_capacity(items.len());
        self.map_fold(threaded, items, map, |result| results.push(result))?;
        Ok(results)
    }

    /// Adds up, in order, the `len` numbers that `add` accumulates for each item.
    pub(crate) fn sum<T>(
        &self,
        items: impl ExactSizeIterator<Item = T> + Send,
        len: usize,
        add: impl Fn(T, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<Vec<f64>> {
        let mut total: Option<Vec<f64>> = None;
        let sum_item = |item| {
            let mut sums = zeros(len);
            add(item, &mut sums).map(|()| sums)
        };
        self.map_fold(true, items, sum_item, |sums| match &mut total {
            Some(total) => total.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum),
            None => total = Some(sums),
        })?;
        Ok(total.unwrap_or_else(|| vec![0.0; len]))
    }
}

/// A panic is passed on by the pool, so a poisoned lock has nothing to add.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
