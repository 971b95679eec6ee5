//! The loss of one row, as a function of its scores.

mod binary;
pub(crate) mod curvature;
mod labels;
mod softmax;
mod squared_hinge;

pub(crate) use binary::BinaryLogLoss;
pub(crate) use labels::{Labels, add_offsets};
pub(crate) use softmax::SoftmaxLoss;
pub(crate) use squared_hinge::SquaredHingeLoss;

use super::plan::LossKind;
use crate::simd::Panels;

/// A convex loss that is never negative, and whose slope is continuous.
pub(crate) trait RowLoss: Sync {
    /// The scores of a row. If there are several, the loss depends on their differences alone.
    fn scores(&self) -> usize;

    /// Returns the tile's weighted loss, and turns `scores` into its gradient.
    ///
    /// `curvature`, which has the same shape, receives the numbers that [`curvature`] describes.
    fn differentiate(&self, scores: &mut Panels, labels: &Labels, curvature: &mut Panels) -> f64;

    /// The scores that are best for every row at once, given each class's total weight.
    fn best_constants(&self, class_totals: &[f64]) -> Vec<f64>;

    /// Whether a row of unit weight with this `slope`, were the slope to follow its curvature through
    /// a `change` of score, would get one that the loss has somewhere, with a tenth to spare.
    ///
    /// The tangent with that slope must lie within `curvature · change²` of the loss here. With
    /// several scores, `change` is measured from their mean change under the curvature.
    fn admits(&self, slope: f64, change: f64) -> bool;

    /// A change of scores that every row admits, and that cannot double any row's curvature.
    fn safe_change(&self) -> f64 {
        0.0
    }

    /// The loss whose routes the plan gives to this one.
    fn kind(&self) -> LossKind {
        if self.has_endless_tail() { LossKind::Log } else { LossKind::SquaredHinge }
    }

    /// Whether the loss is positive everywhere, so that widening every margin always gains.
    fn has_endless_tail(&self) -> bool {
        false
    }
}
