//! What is given about a tile of rows: their classes, weights and offsets.

use std::ops::Range;

use crate::linalg::add_scaled;
use crate::matrix::Dataset;
use crate::runtime::spans;
use crate::simd::*;

/// Spare lanes weigh nothing.
#[derive(Default)]
pub(crate) struct Labels(Panels);

impl Labels {
    pub fn load(&mut self, data: &Dataset, rows: Range<usize>) {
        self.0.reshape(rows.len(), 2);
        vectorized!(_ => {
            for (group, start) in rows.clone().step_by(LANES).enumerate() {
                let (classes, weights) = data.labels::<LANES>(start..rows.end.min(start + LANES));
                self.0.group_mut(group).copy_from_slice(&[Lanes(classes), Lanes(weights)]);
            }
        });
    }

    /// All rows of several labellings: for each eight rows, a group for each labelling.
    pub fn interleaved(each: &[Dataset]) -> Self {
        let (mut all, rows) = (Panels::default(), each[0].rows());
        all.reshape(rows.next_multiple_of(LANES) * each.len(), 2);
        for (labelling, data) in each.iter().enumerate() {
            for (group, rows) in spans(0..rows, LANES).enumerate() {
                let (classes, weights) = data.labels::<LANES>(rows);
                let out = all.group_mut(group * each.len() + labelling);
                out.copy_from_slice(&[Lanes(classes), Lanes(weights)]);
            }
        }
        Self(all)
    }

    #[inline]
    pub fn copy_groups(&mut self, other: &Self, groups: Range<usize>) {
        self.0.reshape(LANES * groups.len(), 2);
        for (own, group) in groups.enumerate() {
            (0..2).for_each(|column| *self.0.at_mut(own, column) = *other.0.at(group, column));
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, group: usize) {
        prefetch_all(self.0.group(group));
    }

    #[inline(always)]
    pub fn classes(&self, group: usize) -> &Lanes {
        self.0.at(group, 0)
    }

    #[inline(always)]
    pub fn weights(&self, group: usize) -> &Lanes {
        self.0.at(group, 1)
    }
}

/// Adds to the `scores` of some `rows` their offsets, if the data has any.
#[inline]
pub(crate) fn add_offsets(data: &Dataset, rows: Range<usize>, scores: &mut Panels) {
    if let Some(offsets) = data.offsets() {
        for (group, start) in rows.clone().step_by(LANES).enumerate() {
            let (out, rows) = (scores.group_mut(group), start..rows.end.min(start + LANES));
            match (data.x.adjacent::<LANES>(rows.clone()), out) {
                (Some(first), [out]) => add_scaled(&mut out.0, 1.0, &offsets[first..][..LANES]),
                (_, out) => {
                    for (lane, row) in rows.enumerate() {
                        let own = &offsets[data.x.stored_row(row) * out.len()..];
                        out.iter_mut().zip(own).for_each(|(out, offset)| out.0[lane] += offset);
                    }
                }
            }
        }
    }
}
