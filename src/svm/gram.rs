//! A symmetric kernel matrix, computed once for all the pairs of classes and folds that share it.

use std::ops::Range;

use crate::error::Result;
use crate::memory::{ensure_memory, zeros};
use crate::runtime::{Context, spans, thread_limit};
use crate::simd::*;

/// Rows computed together.
const BAND: usize = 8 * LANES;

/// The lower triangle: each group of eight rows, against every row up to its own last.
pub(super) struct Gram(Vec<f64>);

/// Where a row's entry for row zero lies. Its next entries follow eight apart.
fn start(row: usize) -> usize {
    let group = row / LANES;
    group * (group + 1) / 2 * LANES * LANES + row % LANES
}

/// Some rows of the triangle, waiting to be filled.
pub(super) struct Band<'a> {
    pub rows: Range<usize>,
    entries: &'a mut [f64],
}

impl Band<'_> {
    /// Takes the values between these rows and consecutive others, of which `first` is the first.
    pub fn fill(&mut self, first: usize, values: &Panels) {
        for (group, row) in self.rows.clone().step_by(LANES).enumerate() {
            let own = &mut self.entries[start(row) - start(self.rows.start)..].as_chunks_mut().0
                [..row + LANES];
            for (out, lanes) in own.iter_mut().skip(first).zip(values.group(group)) {
                *out = lanes.0;
            }
        }
    }
}

impl Gram {
    pub fn bytes(rows: usize) -> f64 {
        4.0 * (rows as f64 + 2.0 * LANES as f64).powi(2)
    }

    /// Filling a band takes `words_of(its rows)`.
    pub fn new(
        rows: usize,
        words_of: impl Fn(usize) -> usize,
        context: &Context,
        fill: impl Fn(Band) -> Result<()> + Sync,
    ) -> Result<Self> {
        let scratch = rows.div_ceil(BAND).min(thread_limit()) * words_of(rows.min(BAND));
        ensure_memory("the kernel matrix", &[Self::bytes(rows) as usize / 8 + scratch])?;
        let mut entries = zeros(start(rows.next_multiple_of(LANES)));
        let mut rest = &mut entries[..];
        let bands = spans(0..rows, BAND).map(|rows| {
            let len = start(rows.end.next_multiple_of(LANES)) - start(rows.start);
            Band { rows, entries: rest.split_off_mut(..len).unwrap_or_default() }
        });
        context.for_each(true, bands, fill)?;
        Ok(Self(entries))
    }

    #[inline(always)]
    pub fn get(&self, a: usize, b: usize) -> f64 {
        self.0[start(a.max(b)) + LANES * a.min(b)]
    }
}
