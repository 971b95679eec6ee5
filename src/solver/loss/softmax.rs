//! The log loss of several classes, with a score for each.

use super::{Labels, RowLoss};
use crate::response::largest;
use crate::simd::*;

pub(crate) struct SoftmaxLoss {
    pub classes: usize,
}

impl RowLoss for SoftmaxLoss {
    fn scores(&self) -> usize {
        self.classes
    }

    fn differentiate(&self, scores: &mut Panels, labels: &Labels, curvature: &mut Panels) -> f64 {
        vectorized!(simd => {
            let zero = splat(simd, 0.0);
            let mut loss = zero;
            for group in 0..scores.groups() {
                let (scores, shares) = (scores.group_mut(group), curvature.group_mut(group));
                let classes = labels.classes(group).get(simd);
                let (weight, largest) = (labels.weights(group).get(simd), largest(simd, scores));
                // The true class is kept apart, because 1 - p would lose a small loss to rounding.
                let (mut shortfall, mut own, mut others) = (zero, zero, zero);
                for (class, (score, share)) in scores.iter().zip(shares.iter_mut()).enumerate() {
                    let (shifted, is_own) = (score.get(simd) - largest, classes.simd_eq(class as f64));
                    let odds = exp(shifted);
                    (shortfall, own) = (is_own.select(-shifted, shortfall), is_own.select(odds, own));
                    others += is_own.select(zero, odds);
                    share.set(odds);
                }
                let inverse = (own + others).recip();
                loss = weight.mul_add(shortfall + ln_1p(others + (own - 1.0), inverse), loss);
                for (class, (score, share)) in scores.iter_mut().zip(shares).enumerate() {
                    let (odds, unit) = (share.get(simd), weight * inverse);
                    score.set(classes.simd_eq(class as f64).select(-others, odds) * unit);
                    share.set(odds * unit);
                }
            }
            loss.reduce_sum()
        })
    }

    fn best_constants(&self, class_totals: &[f64]) -> Vec<f64> {
        let largest = class_totals.iter().copied().fold(0.0, f64::max);
        class_totals.iter().map(|total| total.ln() - largest.ln()).collect()
    }

    /// The class's probability may not turn negative. The distance to the tangent is a
    /// Kullback-Leibler divergence, which is below the χ² distance.
    fn admits(&self, _slope: f64, change: f64) -> bool {
        change >= -0.9
    }

    fn safe_change(&self) -> f64 {
        0.25
    }

    fn has_endless_tail(&self) -> bool {
        true
    }
}
