//! A second look at the values near each quartile, which a summary places only to within a run.
//!
//! Far from the training values, a log density changes by the bandwidth's relative error times the
//! squared distance in bandwidths. So the bandwidth has to be much more exact than the density.

use super::super::repeats::for_each_row;
use super::summary::{RUNS_BY_WEIGHT, Summary};
use crate::error::{Result, ensure_size};
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::Context;

/// The values just below and above the lower quartile, and then the upper one.
pub(crate) type Brackets = [f64; 4];

/// They are infinite if the summary is the sample itself, and needs no second look.
pub(crate) fn brackets(summary: &Summary) -> Brackets {
    if !summary.is_thinned() {
        return [f64::INFINITY; 4];
    }
    // Two runs, and the two rows between which a quantile is interpolated.
    let margin = 2.0 / RUNS_BY_WEIGHT as f64 + 2.0 / summary.effective_size();
    let (sample, mut least) = (summary.sample(), f64::NEG_INFINITY);
    let total = sample.total();
    [0.25 - margin, 0.25 + margin, 0.75 - margin, 0.75 + margin].map(|share| {
        let mut left = share * total;
        let below = summary.weights.iter().take_while(|&weight| {
            left -= weight;
            left > 0.0
        });
        // Edges that rise strictly keep a spike out of the list of values between them.
        least = least.next_up().max(sample.values[below.count().min(sample.len() - 1)]);
        least
    })
}

/// Each sample with the same quartiles, but with every value outside its `brackets` moved onto one.
pub(crate) fn near(
    data: &Dataset,
    brackets: &[Brackets],
    context: &Context,
) -> Result<Vec<Summary>> {
    let features = data.n_features();
    ensure_size("the table of brackets", brackets.len(), data.n_classes() * features)?;
    ensure_memory(
        "the values near the quartiles",
        &[4 * data.rows() + 20 * data.n_classes(), features],
    )?;
    let mut samples = vec![([0.0; 6], Vec::new()); brackets.len()];
    for_each_row(data, context, |row, cells| {
        let (first, weight) = (data.class(row) * features, data.weight(row));
        let own = samples[first..].iter_mut().zip(&brackets[first..]);
        for (&cell, ((totals, inside), &[a, b, c, d])) in cells.iter().zip(own) {
            let passed = [cell > a, cell >= b, cell >= c, cell > c, cell >= d];
            let stretch = passed.into_iter().map(usize::from).sum::<usize>();
            totals[stretch] += if cell.is_nan() { 0.0 } else { weight };
            if 0b10010 >> stretch & 1 == 1 {
                inside.push([cell + 0.0, weight]);
            }
        }
    })?;
    let summary = |((totals, mut points), edges): (([f64; 6], Vec<_>), &Brackets)| {
        let outside = edges.iter().zip([0, 2, 3, 5]).filter(|(edge, _)| edge.is_finite());
        points.extend(outside.map(|(&edge, stretch)| [edge, totals[stretch]]));
        Summary::of(points).thinned(1)
    };
    Ok(samples.into_iter().zip(brackets).map(summary).collect())
}
