//! The log loss of two classes, whose one score is the log odds of the second.

use super::{Labels, RowLoss};
use crate::simd::*;

pub(crate) struct BinaryLogLoss;

impl RowLoss for BinaryLogLoss {
    fn scores(&self) -> usize {
        1
    }

    fn differentiate(&self, scores: &mut Panels, labels: &Labels, curvature: &mut Panels) -> f64 {
        vectorized!(simd => {
            // Two short loops overlap their iterations better than one long one.
            for group in 0..scores.groups() {
                curvature.at_mut(group, 0).set(exp(-scores.at(group, 0).get(simd).abs()));
            }
            let mut loss = splat(simd, 0.0);
            for group in 0..scores.groups() {
                let (score, curvature) = (scores.at_mut(group, 0), curvature.at_mut(group, 0));
                let (weight, odds) = (labels.weights(group).get(simd), curvature.get(simd));
                let sign = labels.classes(group).get(simd).mul_add(-2.0, 1.0);
                let mistake = sign * score.get(simd);
                let likely = (odds + 1.0).recip();
                let unlikely = odds * likely;
                loss = weight.mul_add(mistake.max(0.0) + ln_1p(odds, likely), loss);
                score.set(sign * weight * mistake.simd_gt(0.0).select(likely, unlikely));
                curvature.set(weight * likely * unlikely);
            }
            loss.reduce_sum()
        })
    }

    fn best_constants(&self, class_totals: &[f64]) -> Vec<f64> {
        vec![class_totals[1].ln() - class_totals[0].ln()]
    }

    /// Neither probability may turn negative. The distance to the tangent is a Kullback-Leibler
    /// divergence, which is below the χ² distance.
    fn admits(&self, slope: f64, change: f64) -> bool {
        let (wrong, towards_wrong) = (slope.abs(), change * slope.signum());
        (1.0 - wrong) * towards_wrong >= -0.9 && wrong * towards_wrong <= 0.9
    }

    fn safe_change(&self) -> f64 {
        0.5
    }

    fn has_endless_tail(&self) -> bool {
        true
    }
}
