//! How rows are cut into tasks. The cut depends on the work's shape and never on the thread count.

use std::ops::Range;

/// About 25 µs: less than this is done before a sleeping thread has woken.
const TASK_CYCLES: usize = 75_000;
const MOST_TASKS: usize = 128;
/// The numbers that all tasks together may set up, so that more cores do not mean more memory.
const MOST_STATE: usize = 1 << 24;

pub(crate) fn is_worth_threads(cycles: usize) -> bool {
    cycles >= 2 * TASK_CYCLES
}

/// Cuts `range` into consecutive pieces of `len`; the last may be shorter.
pub(crate) fn spans(
    range: Range<usize>,
    len: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    let end = range.end;
    range.step_by(len).map(move |start| start..end.min(start.saturating_add(len)))
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Blocks {
    rows: usize,
    len: usize,
}

impl Blocks {
    /// Blocks for rows that cost about `cycles` each, where a task sets up `state` numbers.
    pub fn new(rows: usize, cycles: usize, state: usize) -> Self {
        let task = TASK_CYCLES.max(state.saturating_mul(48));
        let most = (MOST_STATE / state.max(1)).clamp(2, MOST_TASKS);
        let work = rows.saturating_mul(cycles);
        // A second task pays for a much larger state than a hundredth does.
        let least = 1 + usize::from(is_worth_threads(work) && work / 8 >= state);
        let count = (work / task).clamp(least, most);
        // A power of two divides evenly among the usual numbers of cores.
        let count = 1 << count.ilog2();
        Self { rows, len: rows.div_ceil(count).max(1).next_multiple_of(8) }
    }

    /// How many blocks are worked on at one time, at most.
    pub fn at_once(self) -> usize {
        self.iter().len().min(super::thread_limit())
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
        spans(0..self.rows, self.len)
    }

    /// Each block with its part of `out`, which has `width` entries a row.
    pub fn zip<T: Send>(
        self,
        out: &mut [T],
        width: usize,
    ) -> impl ExactSizeIterator<Item = (Range<usize>, &mut [T])> + Send {
        self.iter().zip(out.chunks_mut(self.len * width))
    }

    /// Each block with its part of `out`, which has `width` entries for each group of eight rows.
    pub fn zip_groups<T: Send>(
        self,
        out: &mut [T],
        width: usize,
    ) -> impl ExactSizeIterator<Item = (Range<usize>, &mut [T])> + Send {
        self.iter().zip(out.chunks_mut(self.len / 8 * width))
    }
}
