//! The step for bounds without a lasso: Newton's on the other coordinates, cut back to the bounds.
//!
//! While few coordinates reach or leave a bound, this is nearly the proximal step, at the cost of a
//! smooth one (Bertsekas 1982).

use super::{Care, Equation, Position, Smooth, Step, StepKind};
use crate::error::Result;
use crate::linalg::dot;
use crate::runtime::Context;
use crate::solver::Penalty;

/// The share of a step's promise that the bounds may cut off, before the rest is not to be trusted.
const MOST_CUT: f64 = 0.05;

/// The step, or nothing if coordinate descent should find it.
pub(super) fn step(
    loss: &mut dyn Smooth,
    penalty: &Penalty,
    here: &Position,
    care: Care,
    context: &Context,
) -> Result<Option<Step>> {
    if care.is_exact || penalty.has_lasso() || !loss.can_hold() {
        return Ok(None);
    }
    let (point, all) = (&here.point, 0..here.point.len());
    let residual = |i: usize| penalty.corners(i).residual(point[i], here.gradient[i]);
    let downhill: Vec<f64> = all.clone().map(|i| -residual(i)).collect();
    let is_held = |&i: &usize| downhill[i] == 0.0 && !penalty.corners(i).is_free(point[i]);
    let held: Vec<usize> = all.filter(is_held).collect();
    let (downhill, ridge, held) = (&downhill, &penalty.ridge, &held);
    let mut step = loss.newton_step(Equation { point, downhill, ridge, held, care, context })?;

    let (promise, mut cut) = (dot(&step.change, downhill), 0.0);
    for (i, change) in step.change.iter_mut().enumerate() {
        let corners = penalty.corners(i);
        let allowed = change.max(corners.low - point[i]).min(corners.high - point[i]);
        cut += ((std::mem::replace(change, allowed) - allowed) * downhill[i]).abs();
    }
    // The step may free a held coordinate, so it cannot be its own certificate.
    if step.kind == StepKind::Certain {
        step.kind = StepKind::Direct;
    }
    Ok((cut <= MOST_CUT * promise).then_some(step))
}
