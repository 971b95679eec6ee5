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
#[cfg(any(feature = "python", test))]
pub(crate) use pool::set_own_thread_limit;
#[cfg(feature = "python")]
pub(crate) use pool::stop_workers;
pub use pool::{set_thread_limit, thread_limit};

use crate::error::{Error, Result};
use crate::memory::{ensure_memory, zeros};

const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// Lets the caller follow a long computation, and stop it.
pub trait Observer: Sync {
    /// Asked about 25 times a second, always on the thread that made the [`Context`].
    fn should_stop(&self) -> bool;

    /// Receives a line of progress, on any thread.
    fn progress(&self, _message: std::fmt::Arguments<'_>) {}
}

/// The most items to work on at one time. `true` is any number, and `false` is one.
pub(crate) struct AtOnce(pub usize);

impl From<bool> for AtOnce {
    fn from(is_threaded: bool) -> Self {
        Self(if is_threaded { usize::MAX } else { 1 })
    }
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

    /// Runs `work` on every item, on idle threads too, but on no more than `at_once`.
    ///
    /// If several items fail, the error is that of the first in order.
    pub(crate) fn for_each<T>(
        &self,
        at_once: impl Into<AtOnce>,
        mut items: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        if items.len() == 1 {
            return items.try_for_each(work).and_then(|()| self.check());
        }
        let helpers = items.len().min(at_once.into().0).saturating_sub(1);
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
        at_once: impl Into<AtOnce>,
        items: impl ExactSizeIterator<Item = T> + Send,
        map: impl Fn(T) -> Result<U> + Sync,
        fold: impl FnMut(U) + Send,
    ) -> Result<()> {
        let state = Mutex::new((0, BTreeMap::new(), fold));
        self.for_each(at_once, items.enumerate(), |(index, item)| {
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
        at_once: impl Into<AtOnce>,
        items: impl ExactSizeIterator<Item = T> + Send,
        map: impl Fn(T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let mut results = Vec::with_capacity(items.len());
        self.map_fold(at_once, items, map, |result| results.push(result))?;
        Ok(results)
    }

    /// Adds up, in order, the `len` numbers that `add` accumulates for each item.
    pub(crate) fn sum<T>(
        &self,
        items: impl ExactSizeIterator<Item = T> + Send,
        len: usize,
        add: impl Fn(T, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<Vec<f64>> {
        // Besides the total, each thread has sums in hand, and may have left some waiting.
        ensure_memory("partial sums", &[items.len().min(2 * thread_limit()), len])?;
        let mut total: Option<Vec<f64>> = None;
        let sum_item = |item| {
            // Behind a thread that has stalled, any number of sums can wait.
            ensure_memory("partial sums", &[len])?;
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

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn blocks_cover_the_rows_in_whole_groups() {
        for rows in [0, 1, 8, 1001, 100_003] {
            let blocks = Vec::from_iter(Blocks::new(rows, 500, 10).iter());
            assert!(blocks.iter().cloned().flatten().eq(0..rows));
            assert!(blocks.iter().all(|block| block.start % 8 == 0));
        }
    }

    #[test]
    fn sums_are_taken_in_order_on_any_number_of_threads() {
        let term = |i: usize| (-1.7f64).powi(i as i32 % 90);
        for threads in [1, 2, 7] {
            set_own_thread_limit(threads);
            let add = |i: usize, sums: &mut [f64]| {
                thread::sleep(Duration::from_micros(i as u64 * 37 % 200));
                sums[0] += term(i);
                Ok(())
            };
            let sum = Context::default().sum(0..200, 1, add).unwrap();
            assert_eq!(sum, [(0..200).map(term).sum::<f64>()]);
        }
    }

    #[test]
    fn nested_work_finishes_and_keeps_the_callers_limit() {
        set_own_thread_limit(3);
        let context = Context::default();
        let inner = |_| context.map(true, 0..5, |_| Ok(thread_limit()));
        assert_eq!(context.map(true, 0..9, inner).unwrap(), vec![vec![3; 5]; 9]);
    }

    #[test]
    fn the_first_failure_in_order_is_reported_and_stops_the_rest() {
        set_own_thread_limit(4);
        let started = AtomicUsize::new(0);
        let result = Context::default().for_each(true, 0..10_000, |epoch| {
            started.fetch_add(1, Ordering::Relaxed);
            // The earliest failure is the last to happen.
            thread::sleep(Duration::from_millis(if epoch == 5 { 20 } else { 0 }));
            if epoch < 5 { Ok(()) } else { Err(Error::Diverged { epoch }) }
        });
        assert_eq!(result, Err(Error::Diverged { epoch: 5 }));
        assert!(started.into_inner() <= 9);
    }
}
