//! Divides `cache_size` among the problems that are solved at once.
//!
//! A share ignores the thread count, because what is cached decides the order of sums.

use super::points::Points;
use crate::error::Result;
use crate::memory::ensure_memory;
use crate::runtime::{AtOnce, thread_limit};

/// The 8-byte words that solving a problem takes for each row, besides copies of its cells.
const WORDS_PER_ROW: usize = 28;

/// Some problems, and the memory for them.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// For kernel values.
    pub bytes: f64,
    /// The rows of the largest problem.
    pub rows: usize,
    /// What the caller holds meanwhile, such as the results.
    pub other_words: usize,
}

impl Budget {
    /// The most bytes that one problem could use.
    fn useful(&self, points: &Points) -> f64 {
        let cells = (self.rows as f64).powi(2);
        if points.is_worth_caching() { 8.0 * cells } else { (16.0 * cells).min(16e6) }
    }

    fn ensure_room(&self, points: &Points, at_once: usize, bytes: f64) -> Result<()> {
        let each = WORDS_PER_ROW * self.rows + 2 * points.target_words(self.rows);
        ensure_memory("the solver", &[at_once * each + bytes as usize / 8 + self.other_words])
    }

    /// Cut down to what the system has, since a smaller cache is only slower. Besides one
    /// problem's own kernel values, up to `shared` bytes may be wanted.
    pub fn available(mut self, points: &Points, shared: f64) -> Self {
        let most_held = self.useful(points) + shared;
        while self.bytes > 4e6 && self.ensure_room(points, 1, self.bytes.min(most_held)).is_err() {
            self.bytes /= 2.0;
        }
        self
    }

    /// How many of `count` problems to solve at once, and the bytes of each.
    pub fn divide(&self, points: &Points, count: usize) -> Result<(AtOnce, usize)> {
        let cells = (self.rows as f64).powi(2).max(1.0);
        let wanted = if points.is_worth_caching() { 2.0 * cells } else { cells.min(8e6) };
        self.divide_by(wanted, points, count)
    }

    /// The same, if each problem should have the `wanted` bytes.
    pub fn divide_by(&self, wanted: f64, points: &Points, count: usize) -> Result<(AtOnce, usize)> {
        let at_once = ((self.bytes / wanted) as usize).clamp(1, count.clamp(1, 64));
        let share = self.bytes / at_once as f64;
        let each = self.useful(points).max(wanted).min(share);
        let fits = |count: usize| self.ensure_room(points, count, count as f64 * each);
        let found = (2..=at_once.min(thread_limit())).rev().find(|&count| fits(count).is_ok());
        Ok((AtOnce(found.map_or_else(|| fits(1).map(|()| 1), Ok)?), share as usize))
    }
}
