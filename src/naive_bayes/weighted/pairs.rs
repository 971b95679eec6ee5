//! A pair's table, and how it leaves to each column all that the column can say alone.

use super::axis::{Axis, decay};
use super::kind::Between;
use super::terms::Column;
use crate::linalg::{add_scaled, dot};

/// Columns that nearly fix each other would trade ever larger parts, so the sweeps are few.
const SWEEPS: usize = 8;
/// One line's mean is noisy, and would make its column's curve jagged.
const WIDTH: f64 = 0.1;

pub(super) struct Pair {
    pub columns: [usize; 2],
    /// Log odds against the first class, by class and cell. A cell's second bin changes fastest.
    pub scores: Vec<f64>,
    /// Each cell's share of the weight.
    pub shares: Vec<f64>,
}

impl Pair {
    /// Moves the means of the table's lines into the columns' `effects` (Lengerich et al. 2020).
    ///
    /// No prediction changes, except where a cell is unknown and the pair adds nothing.
    pub fn purified(
        pair: [usize; 2],
        mut scores: Vec<f64>,
        columns: &[Column],
        axes: &[Axis],
        effects: &mut [Vec<f64>],
    ) -> Self {
        let ([first, second], width) = (pair.map(|column| &axes[column]), axes[pair[1]].len);
        let [a, b] = pair.map(|column| &columns[column].levels.of_row);
        let (rows, mut shares) = (columns[0].rows, vec![0.0; first.len * width]);
        for ((&a, &b), weight) in a.iter().zip(b).zip(&rows.weights) {
            let (a, b) = (first.of_level[a as usize], second.of_level[b as usize]);
            shares[usize::from(a) * width + usize::from(b)] += weight;
        }
        shares.iter_mut().for_each(|share| *share /= rows.size);

        let sums_by_line = |by_cell: &[f64]| {
            let mut sums = [vec![0.0; first.len], vec![0.0; width]];
            for (a, line) in by_cell.chunks_exact(width).enumerate() {
                sums[0][a] = line.iter().sum();
                add_scaled(&mut sums[1], 1.0, line);
            }
            [smoothed(&sums[0], first, WIDTH), smoothed(&sums[1], second, WIDTH)]
        };
        let (totals, mut moved) = (sums_by_line(&shares), [Vec::new(), Vec::new()]);
        for scores in scores.chunks_exact_mut(shares.len()) {
            let overall = dot(scores, &shares);
            scores.iter_mut().for_each(|score| *score -= overall);
            let mut margins = [first.len, width].map(|len| vec![0.5 * overall; len]);
            for _ in 0..SWEEPS {
                let weighted = scores.iter().zip(&shares).map(|(score, share)| score * share);
                let mut means = sums_by_line(&Vec::from_iter(weighted));
                // Both sides move at once, by half, so that the columns' order does not matter.
                for ((means, totals), margins) in means.iter_mut().zip(&totals).zip(&mut margins) {
                    for (mean, total) in means.iter_mut().zip(totals) {
                        *mean *= 0.5 / total.max(f64::MIN_POSITIVE);
                    }
                    add_scaled(margins, 1.0, means);
                }
                for (line, own) in scores.chunks_exact_mut(width).zip(&means[0]) {
                    line.iter_mut().zip(&means[1]).for_each(|(score, other)| *score -= own + other);
                }
            }
            moved.iter_mut().zip(margins).for_each(|(moved, own)| moved.extend(own));
        }
        for (column, margins) in pair.into_iter().zip(moved) {
            add_to_levels(&mut effects[column], &margins, &axes[column]);
        }
        Self { columns: pair, scores, shares }
    }
}

/// Sums by bin, under a kernel of height 1 that falls by a factor of e over this share of the axis.
pub(super) fn smoothed(sums: &[f64], axis: &Axis, width: f64) -> Vec<f64> {
    let (mut smoothed, decay) = (sums.to_vec(), decay(axis.ordered, width));
    let (mut before, mut after) = (0.0, 0.0);
    for (bin, mirror) in (0..axis.ordered).zip((0..axis.ordered).rev()) {
        smoothed[bin] += before;
        smoothed[mirror] += after;
        (before, after) = (decay * (before + sums[bin]), decay * (after + sums[mirror]));
    }
    smoothed
}

/// Adds scores by class and bin to an `effect` by class and level.
pub(super) fn add_to_levels(effect: &mut [f64], by_bin: &[f64], axis: &Axis) {
    for (scores, by_bin) in
        effect.chunks_exact_mut(axis.places.len()).zip(by_bin.chunks_exact(axis.len))
    {
        for (score, &place) in scores.iter_mut().zip(&axis.places) {
            *score += Between::bins(place)
                .map_or(0.0, |own| own.blend(by_bin[own.below], by_bin[own.above]));
        }
    }
}
