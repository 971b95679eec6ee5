//! Joint log probabilities, as a linear function of the amount in each slot.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::linalg::Scorer;
use crate::matrix::Matrix;
use crate::memory::ensure_memory;
use crate::response::Response;
use crate::simd::*;

pub(super) struct Joint<'a> {
    weights: &'a [f64],
    scorer: Scorer<'a>,
    response: Response,
    intercepts: Vec<f64>,
    /// For each class, how many probabilities of zero a row of zeros meets.
    zeros: Vec<f64>,
}

impl<'a> Joint<'a> {
    /// `baselines` are a [`super::contrast::Contrast`]'s, and `sparse_entries` is for the [`Scorer`].
    pub fn new(
        weights: &'a [f64],
        baselines: Option<&[[f64; 2]]>,
        log_priors: Vec<f64>,
        sparse_entries: usize,
        response: Response,
    ) -> Result<Self> {
        // The scorer rearranges the table, if there are entries enough to repay that.
        let columns = weights.len() / log_priors.len();
        let rearranged = if 4 * sparse_entries >= columns { weights.len() } else { 0 };
        ensure_memory("a copy of the table by columns", &[rearranged + 4 * log_priors.len()])?;
        let (mut zeros, mut intercepts) = (vec![0.0; log_priors.len()], log_priors);
        for (class, &[finite, infinite]) in baselines.unwrap_or_default().iter().enumerate() {
            intercepts[class] += finite;
            zeros[class] = infinite;
        }
        Ok(Self {
            weights,
            scorer: Scorer::new(weights, zeros.len(), sparse_entries, response != Response::Scores),
            response,
            intercepts,
            zeros,
        })
    }

    /// Sets `scores` for `rows`, or returns false if some term is not finite.
    pub fn add_up(
        &self,
        x: &Matrix,
        rows: Range<usize>,
        tile: &mut Panels,
        scores: &mut Panels,
    ) -> bool {
        self.scorer.score(x, rows, tile, scores);
        if !scores.is_finite() || self.zeros.iter().any(|&zeros| zeros > 0.0) {
            return false;
        }
        vectorized!(simd => {
            for group in 0..scores.groups() {
                for (score, &intercept) in scores.group_mut(group).iter_mut().zip(&self.intercepts) {
                    score.add(splat(simd, intercept));
                }
            }
        });
        true
    }

    /// Sets `scores` where `alpha = 0` has left probabilities of zero.
    ///
    /// As for the other naive Bayes models, the classes that meet the fewest zeros share all the
    /// probability, so a row that rules out every class still ranks them.
    pub fn add_up_with_infinities(
        &self,
        x: &Matrix,
        rows: Range<usize>,
        scores: &mut Panels,
    ) -> Result<()> {
        let (classes, mut scratch) = (self.zeros.len(), Vec::new());
        let is_possible = |class: &usize| self.intercepts[*class].is_finite();
        scores.fill(0.0);
        for (lane, row) in rows.enumerate() {
            let (mut sums, mut zeros) = (vec![0.0; classes], self.zeros.clone());
            x.for_each_nonzero(row, &mut scratch, |slot, amount| {
                for class in 0..classes {
                    match self.weights[class * x.columns() + slot] {
                        weight if weight.is_infinite() => zeros[class] -= amount * weight.signum(),
                        weight => sums[class] += amount * weight,
                    }
                }
            });
            if !sums.iter().chain(&zeros).all(|sum| sum.is_finite()) {
                return Err(match self.weights.iter().any(|weight| weight.is_nan()) {
                    true => Error::CorruptModel("a log probability is NaN"),
                    false => Error::Overflow { what: "a joint log probability" },
                });
            }
            let allowed = match self.response {
                Response::Scores => 0.0,
                _ => (0..classes)
                    .filter(is_possible)
                    .map(|class| zeros[class])
                    .fold(f64::MAX, f64::min),
            };
            for class in 0..classes {
                *scores.cell_mut(lane, class) = match zeros[class] - allowed {
                    excess if excess > 0.0 || !is_possible(&class) => f64::NEG_INFINITY,
                    excess if excess < 0.0 => f64::INFINITY,
                    _ => sums[class] + self.intercepts[class],
                };
            }
        }
        Ok(())
    }
}
