//! Known parts of the rows' scores, which have no coefficient.

use std::ops::Range;

use super::loss::{Labels, RowLoss};
use crate::linalg::add_scaled;
use crate::matrix::Dataset;
use crate::runtime::spans;
use crate::simd::*;

/// An intercept only has to start near the right place, so a few rows are enough.
const SAMPLED_ROWS: usize = 101;

/// Adds to the `scores` of some `rows` their offsets, if the data has any.
#[inline]
pub(super) fn add_offsets(data: &Dataset, rows: Range<usize>, scores: &mut Panels) {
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

/// The median offset of one of several `scores`, or zero if there are none.
pub(super) fn usual_offset(data: &Dataset, score: usize, scores: usize) -> f64 {
    let Some(offsets) = data.offsets() else { return 0.0 };
    let rows = (0..SAMPLED_ROWS).map(|i| data.x.stored_row(i * data.rows() / SAMPLED_ROWS));
    let mut sample: Vec<f64> = rows.map(|row| offsets[row * scores + score]).collect();
    *sample.select_nth_unstable_by(SAMPLED_ROWS / 2, f64::total_cmp).1
}

/// The loss if the scores are these `constants` and the offsets. It reads no features.
pub(super) fn loss_of_constants(data: &Dataset, loss: &dyn RowLoss, constants: &[f64]) -> f64 {
    let (mut labels, mut scores, mut spare) =
        (Labels::default(), Panels::default(), Panels::default());
    let loss_of = |rows: Range<usize>| {
        labels.load(data, rows.clone());
        scores.reshape(rows.len(), constants.len());
        spare.reshape(rows.len(), constants.len());
        for group in scores.padded_groups_mut() {
            group.iter_mut().zip(constants).for_each(|(out, &x)| *out = Lanes([x; LANES]));
        }
        add_offsets(data, rows, &mut scores);
        loss.differentiate(&mut scores, &labels, &mut spare)
    };
    spans(0..data.rows(), tile_rows(constants.len())).map(loss_of).sum()
}
