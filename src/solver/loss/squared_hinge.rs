//! The squared hinge of two classes, `max(0, 1 - margin)²`, whose one score favours the second.

use super::{Labels, RowLoss};
use crate::simd::*;

pub(crate) struct SquaredHingeLoss;

impl RowLoss for SquaredHingeLoss {
    fn scores(&self) -> usize {
        1
    }

    fn differentiate(&self, scores: &mut Panels, labels: &Labels, curvature: &mut Panels) -> f64 {
        vectorized!(simd => {
            let (zero, mut loss) = (splat(simd, 0.0), splat(simd, 0.0));
            for group in 0..scores.groups() {
                let (score, weight) = (scores.at_mut(group, 0), labels.weights(group).get(simd));
                let sign = labels.classes(group).get(simd).mul_add(-2.0, 1.0);
                let shortfall = sign.mul_add(score.get(simd), 1.0);
                // Unlike `max`, this keeps a NaN.
                let is_clear = shortfall.simd_le(0.0);
                let slack = is_clear.select(zero, shortfall);
                loss = (weight * slack).mul_add(slack, loss);
                score.set(sign * weight * slack * 2.0);
                curvature.at_mut(group, 0).set(is_clear.select(zero, weight * 2.0));
            }
            loss.reduce_sum()
        })
    }

    fn best_constants(&self, class_totals: &[f64]) -> Vec<f64> {
        vec![(class_totals[1] - class_totals[0]) / (class_totals[1] + class_totals[0])]
    }

    /// The slope may not change sign. The new tangent then lies `change²` below the loss.
    fn admits(&self, slope: f64, change: f64) -> bool {
        2.0 * change * slope.signum() >= -0.9 * slope.abs()
    }
}
