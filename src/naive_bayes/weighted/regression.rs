//! Logistic regression on the left-out terms, with one slope a term for all classes.

use super::quasi_newton::QuasiNewton;
use super::shared_slopes::SharedSlopes;
use super::terms::Term;
use crate::Convergence;
use crate::error::{Error, Result};
use crate::solver::Penalty;
use crate::solver::newton::{Limits, minimize};

/// As `LogisticRegression`'s `tol`. The ridge and the bounded terms make the problem easy.
const TOLERANCE: f64 = 1e-5;
/// Steps that shrink steadily, and not ever faster, go on to well below their tolerance.
const QUASI_NEWTON_TOLERANCE: f64 = 1e-3;
const MOST_ITERATIONS: usize = 200;
/// Beyond this, a Hessian costs more than the passes that it saves. But the lasso keeps about as few
/// terms as there are rows.
const MOST_TERMS_FOR_NEWTON: usize = 640;
/// The summed log loss gains `lasso · |slope| + RIDGE · slope² / 2`. This was chosen on the tuning
/// tables of `benches/quality.py`.
pub(super) const RIDGE: f64 = 2.0;

impl Term {
    /// A detail has four times as many independent levels, and so more chances to fit noise.
    pub fn penalty_factor(self) -> f64 {
        if self == Self::Detail { 4.0 } else { 1.0 }
    }

    /// Leaving a row out tilts a sum against that row's class, which a negative slope would read.
    fn bounds(self) -> (f64, f64) {
        (if self == Self::Trend { f64::NEG_INFINITY } else { 0.0 }, f64::INFINITY)
    }
}

/// The best slope of each term, and then the intercept of each class but the first.
///
/// `kinds` has each term's column and kind. `start` is laid out like the result, and may lack the
/// last terms.
pub(super) fn fit(
    loss: &mut SharedSlopes,
    kinds: &[(usize, Term)],
    lasso: f64,
    start: &[f64],
) -> Result<Vec<f64>> {
    fit_within(MOST_ITERATIONS, loss, kinds, lasso, start)
}

/// The terms whose slope is not within the tolerance of zero.
pub(super) fn active(slopes: &[f64]) -> impl Iterator<Item = usize> {
    (0..slopes.len()).filter(|&term| slopes[term].abs() > 10.0 * TOLERANCE)
}

/// A fit that ends where rounding allows no more progress counts as finished.
fn fit_within(
    steps: usize,
    loss: &mut SharedSlopes,
    kinds: &[(usize, Term)],
    lasso: f64,
    start: &[f64],
) -> Result<Vec<f64>> {
    let (rows, context) = (loss.rows, loss.context);
    let (slopes, intercepts) = start.split_at(start.len() - rows.n_scores());
    let mut start = [slopes, &vec![0.0; kinds.len() - slopes.len()], intercepts].concat();
    let penalty = penalty(kinds, lasso, start.len());

    if kinds.len().min(rows.len()) > MOST_TERMS_FOR_NEWTON {
        // So many steps cost about as much as Newton's method, which finishes if they do not.
        let limits = limits(QUASI_NEWTON_TOLERANCE, kinds.len() / 8);
        let mut loss = QuasiNewton::new(loss, blocks(kinds, start.len()));
        let minimum = minimize(&mut loss, &penalty, start, limits, context)?;
        if minimum.convergence != Convergence::Unfinished {
            return Ok(minimum.point);
        }
        start = minimum.point;
    }

    // A certificate costs one more Hessian, and is asked for only if the steps do not die away.
    for is_proved in [false, true] {
        let limits = Limits { is_proved, ..limits(TOLERANCE, steps) };
        let minimum = minimize(loss, &penalty, start, limits, context)?;
        match minimum.convergence {
            Convergence::Unfinished | Convergence::Separated => start = minimum.point,
            _ => return Ok(minimum.point),
        }
    }
    Err(Error::NotConverged { steps })
}

/// Of `len` coordinates, those after the terms are free.
fn penalty(kinds: &[(usize, Term)], lasso: f64, len: usize) -> Penalty {
    let mut factors = Vec::from_iter(kinds.iter().map(|(_, kind)| kind.penalty_factor()));
    let mut bounds = Vec::from_iter(kinds.iter().map(|(_, kind)| kind.bounds()));
    factors.resize(len, 0.0);
    bounds.resize(len, (f64::NEG_INFINITY, f64::INFINITY));
    let times = |strength: f64| factors.iter().map(|factor| strength * factor).collect();
    Penalty { lasso: times(lasso), ridge: times(RIDGE), bounds }
}

/// The ridge leaves no flat valley, so steps that die away have reached the minimum.
fn limits(tolerance: f64, max_iterations: usize) -> Limits {
    Limits { tolerance: tolerance * tolerance, max_iterations, negligible: 0.0, is_proved: false }
}

/// The coordinates of each column's terms, and then of each intercept alone, out of `len`.
fn blocks(kinds: &[(usize, Term)], len: usize) -> Vec<Vec<usize>> {
    let mut terms = Vec::from_iter(0..kinds.len());
    terms.sort_by_key(|&term| kinds[term].0);
    let columns = terms.chunk_by(|&a, &b| kinds[a].0 == kinds[b].0).map(<[usize]>::to_vec);
    columns.chain((kinds.len()..len).map(|intercept| vec![intercept])).collect()
}

#[cfg(test)]
mod tests {
    use super::super::rows::LabelledRows;
    use super::*;
    use crate::matrix::{Dataset, Matrix, Order};
    use crate::runtime::Context;

    #[test]
    fn a_fit_that_runs_out_of_steps_says_so() -> Result<()> {
        for count in [2, 3] {
            let (classes, ones) = (Vec::from_iter((0..90).map(|row| row % count)), [1.0; 90]);
            let cells = Matrix::new(&ones, 90, 1, Order::RowMajor)?;
            let rows = LabelledRows::new(&Dataset::new(cells, &classes, count as usize)?, &ones);
            let terms = &rows.indicators()[90..];
            let mut loss = SharedSlopes { terms, rows: &rows, context: &Context::default() };
            let mut fit = |steps| {
                fit_within(steps, &mut loss, &[(0, Term::Densities)], 0.5, &rows.log_odds())
            };
            assert_eq!(fit(1), Err(Error::NotConverged { steps: 1 }));
            assert!(fit(MOST_ITERATIONS)?[0] > 1.0);
        }
        Ok(())
    }

    #[test]
    fn quasi_newton_steps_reach_the_same_minimum() -> Result<()> {
        for count in [2, 3] {
            let mut rng = fastrand::Rng::with_seed(0);
            let (classes, ones) = (Vec::from_iter((0..300).map(|row| row % count)), [1.0; 300]);
            let cells = Matrix::new(&ones, 300, 1, Order::RowMajor)?;
            let rows = LabelledRows::new(&Dataset::new(cells, &classes, count as usize)?, &ones);
            let signal = rows.indicators()[300..].repeat(12);
            let terms = Vec::from_iter(signal.iter().map(|own| own + 6.0 * rng.f64()));
            let kinds = Vec::from_iter((0..12).map(|term| (term % 5, Term::Densities)));
            let context = &Context::default();
            let mut loss = SharedSlopes { terms: &terms, rows: &rows, context };
            let expected = fit(&mut loss, &kinds, 0.5, &rows.log_odds())?;

            let (len, penalty) = (expected.len(), penalty(&kinds, 0.5, expected.len()));
            let mut loss = QuasiNewton::new(&mut loss, blocks(&kinds, len));
            let found =
                minimize(&mut loss, &penalty, vec![0.0; len], limits(TOLERANCE, 60), context)?;
            assert_ne!(found.convergence, Convergence::Unfinished);
            assert!(found.point.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-4));
        }
        Ok(())
    }
}
