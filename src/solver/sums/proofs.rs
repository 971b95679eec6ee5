//! The answers that prove a point optimal, or the classes separable.

use super::pass::{Load, TileState};
use super::{Cells, LocalRows, Query};
use crate::error::Result;
use crate::matrix::Dataset;
use crate::simd::LANES;
use crate::solver::loss::curvature;

impl LocalRows<'_> {
    pub(super) fn audit(&self, data: &Dataset, query: &Query) -> Result<Vec<f64>> {
        let (direction, len, scores) =
            (self.for_tiles(query.direction), self.design.len(), self.design.scores);
        let mut sums =
            self.sum_of(data, query, Load::of_vectors(len + 1), |tile, state, sums| {
                let TileState { rows, labels, slopes, curvature, spare: changes, .. } = state;
                tile.scores(&direction, changes);
                curvature::multiply(curvature, changes);
                tile.add_weighted_rows(Cells::Plain, changes, &mut sums[..len]);
                for (row, score) in
                    (0..rows.len()).flat_map(|row| (0..scores).map(move |k| (row, k)))
                {
                    let (group, lane) = (row / LANES, row % LANES);
                    let slope = slopes.cell(row, score) / labels.weights(group).0[lane];
                    let own = curvature[group * scores + score].0[lane];
                    if own != 0.0 && !self.loss.admits(slope, changes.cell(row, score) / own) {
                        sums[len] += 1.0;
                    }
                }
            })?;
        self.restore_layout(&mut sums[..len]);
        Ok(sums)
    }

    pub(super) fn gradient_sizes(&self, data: &Dataset, query: &Query) -> Result<Vec<f64>> {
        let mut sums =
            self.sum_of(data, query, Load::of_vectors(self.design.len()), |tile, state, sums| {
                state
                    .slopes
                    .padded_groups_mut()
                    .flatten()
                    .for_each(|lanes| lanes.0 = lanes.0.map(f64::abs));
                tile.add_weighted_rows(Cells::Absolute, &state.slopes, sums);
            })?;
        self.restore_layout(&mut sums);
        Ok(sums)
    }

    /// A row's margins are the leads of its own class over each other class.
    pub(super) fn margins(&self, data: &Dataset, query: &Query) -> Result<Vec<f64>> {
        /// A margin that narrows by less than this share of the terms behind it is a tie.
        const TIE: f64 = 1e-7;
        let (direction, reach) =
            (self.for_tiles(query.direction), self.design.largest_by_column(query.direction));
        self.pass.sum(data, Load::of_vectors(reach.len() + 1), |tile, state, sums| {
            let TileState { rows, slopes: changes, spare: is_widened, .. } = state;
            tile.scores(&direction, changes);
            is_widened.reshape(rows.len(), 1);
            is_widened.fill(0.0);
            for ((lane, row), terms) in rows.clone().enumerate().zip(tile.absolute_scores(&reach)) {
                let lead = |score| match self.design.scores {
                    1 => changes.cell(lane, 0) * if data.class(row) == 1 { 1.0 } else { -1.0 },
                    _ => changes.cell(lane, data.class(row)) - changes.cell(lane, score),
                };
                let mut leads =
                    (0..self.design.scores).filter(|_| data.weight(row) > 0.0).map(lead);
                *is_widened.cell_mut(lane, 0) = f64::from(leads.clone().any(|lead| lead > 0.1));
                sums[reach.len()] += f64::from(leads.any(|lead| !(-TIE * terms..).contains(&lead)));
            }
            tile.add_weighted_rows(Cells::Absolute, is_widened, &mut sums[..reach.len()]);
        })
    }
}
