//! Effects that lie in the difference of related columns, as of assets and debts.
//!
//! Each such column says little alone, so its densities are flat and its trend is made weak. One
//! Newton step on the lines of all the columns at once shows what they say together.

use super::panels::{lanes, set_column};
use super::rows::LabelledRows;
use super::terms::{Column, PRIOR_CURVATURE};
use crate::error::Result;
use crate::linalg::{Cholesky, Precision, add_gram, dot, mirror_lower};
use crate::runtime::{Blocks, Context, spans};
use crate::simd::Panels;

/// The step's cost grows as the square of the columns, and so does the noise that it must outweigh.
const MOST_COLUMNS: usize = 256;
/// Chance seldom takes the step's gain so many standard deviations above its mean.
const TELLING_DEVIATIONS: f64 = 4.0;
/// A further regression must promise this share of the errors.
const LEAST_GAIN: f64 = 0.001;
const TILE_ROWS: usize = 256;

/// For each of some columns of numbers, what to add to its line's slope in each score, if that pays.
///
/// `benches/effect_coverage.py` has tables that need this, and `benches/quality.py` has real ones.
pub(super) fn steps(
    columns: &[Column],
    derivatives: &[f64],
    context: &Context,
) -> Result<Option<Vec<Vec<f64>>>> {
    let [Column { rows, .. }, _, ..] = columns else { return Ok(None) };
    if columns.len() > MOST_COLUMNS {
        return Ok(None);
    }
    let lines = Vec::from_iter(columns.iter().map(|column| column.line()));
    let (classes, (residuals, curvatures)) =
        (rows.n_classes(), derivatives.split_at(derivatives.len() / 2));
    let by_class = residuals.chunks_exact(rows.len()).zip(curvatures.chunks_exact(rows.len()));
    let (mut by_score, mut statistic) = (Vec::new(), 0.0);
    // With two classes, the first's step is the second's with the sign changed.
    let damping = if classes == 2 { 1.0 } else { (classes - 1) as f64 / classes as f64 };
    if classes == 2 {
        by_score.push(vec![0.0; columns.len()]);
    }
    for own in by_class.skip(by_score.len()) {
        let (gradient, hessian) = sums(columns, &lines, rows, own, context)?;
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

/// One class's gradient and Hessian, for the slope of each column's line and lastly an intercept.
fn sums(
    columns: &[Column],
    lines: &[Vec<f64>],
    rows: &LabelledRows,
    (residuals, curvatures): (&[f64], &[f64]),
    context: &Context,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let size = columns.len() + 1;
    let (len, cycles) = (size * (size + 1), size * (4 + size / 8));
    let mut gradient =
        context.sum(Blocks::new(rows.len(), cycles, len).iter(), len, |block, sums| {
            let (gradient, hessian) = sums.split_at_mut(size);
            let (mut tile, mut cells, mut scratch) = (Panels::default(), Vec::new(), Vec::new());
            for own in spans(block, TILE_ROWS) {
                let errors =
                    Vec::from_iter(own.clone().map(|row| rows.weights[row] * residuals[row]));
                tile.reshape(own.len(), size);
                for (index, slope) in gradient.iter_mut().enumerate() {
                    cells.clear();
                    match columns.get(index) {
                        Some(column) => {
                            let levels = column.levels.of_row[own.clone()].iter();
                            cells.extend(levels.map(|&level| lines[index][level as usize]));
                        }
                        None => cells.resize(own.len(), 1.0),
                    }
                    *slope += dot(&cells, &errors);
                    set_column(&mut tile, index, &cells);
                }
                let factors = lanes(own.map(|row| rows.weights[row] * curvatures[row]));
                add_gram(&tile, &factors, Precision::Double, &mut scratch, hessian);
            }
            Ok(())
        })?;
    let mut hessian = gradient.split_off(size);
    mirror_lower(&mut hessian, size);
    hessian.iter_mut().step_by(size + 1).for_each(|own| *own += PRIOR_CURVATURE);
    Ok((gradient, hessian))
}
