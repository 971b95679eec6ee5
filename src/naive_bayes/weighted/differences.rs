//! Effects that lie in the difference of related columns, as of assets and debts.
//!
//! Each such column says little alone, so its densities are flat and its trend is made weak. One
//! Newton step on the lines of all the columns at once shows what they say together.

use super::products::Products;
use super::terms::{Column, PRIOR_CURVATURE};
use crate::error::Result;
use crate::linalg::{Cholesky, dot};
use crate::runtime::Context;

/// The step's cost grows as the square of the columns, and so does the noise that it must outweigh.
const MOST_COLUMNS: usize = 256;
/// Chance seldom takes the step's gain so many standard deviations above its mean.
const TELLING_DEVIATIONS: f64 = 4.0;
/// A further regression must promise this share of the errors.
const LEAST_GAIN: f64 = 0.001;

/// For each of some columns of numbers, what to add to its line's slope in each score, if that pays.
///
/// `benches/effect_coverage.py` has tables that need this, and `benches/quality.py` has real ones.
pub(super) fn steps(
    columns: &[Column],
    derivatives: &[f64],
    context: &Context,
) -> Result<Option<Vec<Vec<f64>>>> {
    let [Column { rows, levels, .. }, _, ..] = columns else { return Ok(None) };
    if columns.len() > MOST_COLUMNS {
        return Ok(None);
    }
    let intercept = (*levels, vec![1.0; levels.len()]);
    let lines =
        Vec::from_iter(columns.iter().map(|own| (own.levels, own.line())).chain([intercept]));
    let (classes, (residuals, curvatures)) =
        (rows.n_classes(), derivatives.split_at(derivatives.len() / 2));
    let by_class = residuals.chunks_exact(rows.len()).zip(curvatures.chunks_exact(rows.len()));
    let (mut by_score, mut statistic) = (Vec::new(), 0.0);
    // With two classes, the first's step is the second's with the sign changed.
    let damping = if classes == 2 { 1.0 } else { (classes - 1) as f64 / classes as f64 };
    if classes == 2 {
        by_score.push(vec![0.0; columns.len()]);
    }
    for (residuals, curvatures) in by_class.skip(by_score.len()) {
        let weights = &rows.weights;
        let of_row = |row: usize| (weights[row] * residuals[row], weights[row] * curvatures[row]);
        let Products { with_values: gradient, gram: mut hessian } =
            Products::new(&lines, of_row, context)?;
        hessian.iter_mut().step_by(lines.len() + 1).for_each(|own| *own += PRIOR_CURVATURE);
        let mut step = Vec::from_iter(gradient.iter().map(|own| damping * own));
        Cholesky::damped(&hessian, step.len(), context)?.solve(&mut step);
        statistic += dot(&gradient, &step);
        by_score.push(step);
    }
    // Akaike's allowance for the slopes, and then a margin.
    let freedom = (columns.len() * rows.n_scores()) as f64;
    let by_chance = 2.0 * freedom + TELLING_DEVIATIONS * (2.0 * freedom).sqrt();
    let pays = statistic > by_chance && 0.5 * statistic > LEAST_GAIN * rows.errors(derivatives);
    let against_first =
        |column: usize| by_score[1..].iter().map(|own| own[column] - by_score[0][column]).collect();
    Ok(pays.then(|| (0..columns.len()).map(against_first).collect()))
}
