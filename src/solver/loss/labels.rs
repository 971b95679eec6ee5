//! The classes and weights of a tile of rows.

use std::ops::Range;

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
