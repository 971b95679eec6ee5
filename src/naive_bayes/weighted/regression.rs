//! Logistic regression on the left-out terms, with one slope a term for all classes.

use super::shared_slopes::SharedSlopes;
use super::terms::Term;
use crate::error::Result;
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
            max_iter: MOST_ITERATIONS,
        };
        let start = LinearModel { coefficients: slopes.into(), intercepts: intercepts.into() };
        let solve = |problem: &mut Problem| problem.solve(&settings, Some(&start));
        let model =
            Problem::with_data(&data, &BinaryLogLoss, Intercept::Free, context, solve)?.model;
        return Ok([model.coefficients(), model.intercepts()].concat());
    }

    let start = [&slopes, intercepts].concat();
    factors.resize(start.len(), 0.0);
    bounds.resize(start.len(), (f64::NEG_INFINITY, f64::INFINITY));
    let times = |strength: f64| factors.iter().map(|factor| strength * factor).collect();
    let penalty = Penalty { lasso: times(lasso), ridge: times(RIDGE), bounds };
    let limits = Limits {
        tolerance: TOLERANCE * TOLERANCE,
        max_iterations: MOST_ITERATIONS,
        negligible: 0.0,
        is_proved: true,
    };
    Ok(minimize(loss, &penalty, start, limits, context)?.point)
}
