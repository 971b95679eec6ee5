//! Logistic regression on the left-out terms, with one slope a term for all classes.

use super::shared_slopes::SharedSlopes;
use super::terms::Term;
use crate::Convergence;
use crate::error::{Error, Result};
use crate::matrix::{Dataset, Matrix, Order};
use crate::solver::loss::BinaryLogLoss;
use crate::solver::newton::{Limits, minimize};
use crate::solver::{Intercept, LinearModel, Penalty, Problem, Settings};

/// As `LogisticRegression`'s `tol`. The ridge and the bounded terms make the problem easy.
const TOLERANCE: f64 = 1e-5;
const MOST_ITERATIONS: usize = 200;
/// The summed log loss gains `lasso · |slope| + RIDGE · slope² / 2`. This was chosen on the tuning
/// tables of `benches/quality.py`.
pub(super) const RIDGE: f64 = 2.0;

impl Term {
    /// A detail has four times as many independent levels, and so more chances to fit noise.
    fn penalty_factor(self) -> f64 {
        if self == Self::Detail { 4.0 } else { 1.0 }
    }

    /// Leaving a row out tilts a sum against that row's class, which a negative slope would read.
    fn bounds(self) -> (f64, f64) {
        (if self == Self::Trend { f64::NEG_INFINITY } else { 0.0 }, f64::INFINITY)
    }
}

/// The best slope of each term, and then the intercept of each class but the first.
///
/// `start` is laid out alike, and may lack the last terms.
pub(super) fn fit(
    loss: &mut SharedSlopes,
    kinds: &[Term],
    lasso: f64,
    start: &[f64],
) -> Result<Vec<f64>> {
    fit_within(MOST_ITERATIONS, loss, kinds, lasso, start)
}

/// A fit that ends where rounding allows no more progress counts as finished.
fn fit_within(
    steps: usize,
    loss: &mut SharedSlopes,
    kinds: &[Term],
    lasso: f64,
    start: &[f64],
) -> Result<Vec<f64>> {
    let unfinished = Error::NotConverged { steps };
    let (rows, context) = (loss.rows, loss.context);
    let (slopes, intercepts) = start.split_at(start.len() - rows.n_scores());
    let mut slopes = slopes.to_vec();
    slopes.resize(kinds.len(), 0.0);
    let mut factors: Vec<f64> = kinds.iter().map(|kind| kind.penalty_factor()).collect();
    let mut bounds: Vec<(f64, f64)> = kinds.iter().map(|kind| kind.bounds()).collect();

    if rows.n_scores() == 1 {
        // With one score, the terms are the columns of an ordinary linear model.
        let x = Matrix::new(loss.terms, rows.len(), kinds.len(), Order::ColumnMajor)?;
        let data = Dataset::new(x, &rows.classes, 2)?.with_weights(&rows.weights)?;
        let settings = Settings {
            c: (lasso + RIDGE).recip(),
            l1_ratio: lasso / (lasso + RIDGE),
            factors: &factors,
            bounds: &bounds,
            tol: TOLERANCE,
            max_iter: steps,
        };
        let start = LinearModel { coefficients: slopes.into(), intercepts: intercepts.into() };
        let solve = |problem: &mut Problem| problem.solve(&settings, Some(&start));
        let fit = Problem::with_data(&data, &BinaryLogLoss, Intercept::Free, context, solve)?;
        return match fit.convergence {
            Convergence::Unfinished | Convergence::Separated => Err(unfinished),
            _ => Ok([fit.model.coefficients(), fit.model.intercepts()].concat()),
        };
    }

    let start = [&slopes, intercepts].concat();
    factors.resize(start.len(), 0.0);
    bounds.resize(start.len(), (f64::NEG_INFINITY, f64::INFINITY));
    let times = |strength: f64| factors.iter().map(|factor| strength * factor).collect();
    let penalty = Penalty { lasso: times(lasso), ridge: times(RIDGE), bounds };
    let limits = Limits {
        tolerance: TOLERANCE * TOLERANCE,
        max_iterations: steps,
        negligible: 0.0,
        is_proved: true,
    };
    let minimum = minimize(loss, &penalty, start, limits, context)?;
    match minimum.convergence {
        Convergence::Unfinished | Convergence::Separated => Err(unfinished),
        _ => Ok(minimum.point),
    }
}

#[cfg(test)]
mod tests {
    use super::super::rows::LabelledRows;
    use super::*;
    use crate::runtime::Context;

    #[test]
    fn a_fit_that_runs_out_of_steps_says_so() -> Result<()> {
        for count in [2, 3] {
            let (classes, ones) = (Vec::from_iter((0..90).map(|row| row % count)), [1.0; 90]);
            let cells = Matrix::new(&ones, 90, 1, Order::RowMajor)?;
            let rows = LabelledRows::new(&Dataset::new(cells, &classes, count as usize)?, &ones);
            let terms = &rows.indicators()[90..];
            let mut loss = SharedSlopes { terms, rows: &rows, context: &Context::default() };
            let mut fit =
                |steps| fit_within(steps, &mut loss, &[Term::Densities], 0.5, &rows.log_odds());
            assert_eq!(fit(1), Err(Error::NotConverged { steps: 1 }));
            assert!(fit(MOST_ITERATIONS)?[0] > 1.0);
        }
        Ok(())
    }
}
