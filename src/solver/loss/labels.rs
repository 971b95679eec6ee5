//! What is given about a tile of rows: their classes, weights and offsets.

use std::ops::Range;

use crate::linalg::add_scaled;
use crate::matrix::Dataset;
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
