//! A step for a penalty with corners: Newton's on the coordinates that can move, cut back to the corners.
//!
//! While few coordinates reach or leave a corner, this is nearly the proximal step, at the cost of a
//! smooth one (Bertsekas 1982).

use super::{Care, Equation, Position, Smooth, Step, StepKind, common_shift};
use crate::error::Result;
use crate::linalg::dot;
use crate::runtime::Context;
use crate::solver::Penalty;

/// The share of a step's promise that the corners may cut off, before the rest is not to be trusted.
const MOST_CUT: f64 = 0.05;
/// Each solve holds the coordinates that the last would have taken beyond a corner.
const MOST_SOLVES: usize = 3;

/// The step, or nothing if coordinate descent should find it.
pub(super) fn step(
    loss: &mut dyn Smooth,
    penalty: &Penalty,
    here: &Position,
    care: Care,
    context: &Context,
) -> Result<Option<Step>> {
    let Some(care) = loss.care_when_holding(care) else { return Ok(None) };
    let (point, ridge) = (&here.point, &penalty.ridge);
    let residual = |i: usize| penalty.corners(i).residual(point[i], here.gradient[i]);
    let mut downhill = Vec::from_iter((0..point.len()).map(|i| -residual(i)));
    let is_held = |&i: &usize| downhill[i] == 0.0 && !penalty.corners(i).is_free(point[i]);
    let mut held = Vec::from_iter((0..point.len()).filter(is_held));
    let mut moves_to_corners = vec![0.0; point.len()];
    for _ in 0..MOST_SOLVES {
        let equation = Equation { point, downhill: &downhill, ridge, held: &held, care, context };
        let mut step = loss.newton_step(equation)?;
        let (promise, mut cut) = (dot(&step.change, &downhill), 0.0);
        for (i, change) in step.change.iter_mut().enumerate() {
            let corners = penalty.corners(i);
            let is_backwards = !corners.is_free(point[i]) && *change * downhill[i] < 0.0;
            let room = if is_backwards { 0.0 } else { corners.next(point[i], *change) - point[i] };
            if change.abs() > room.abs() {
                cut += ((*change - room) * downhill[i]).abs();
                (*change, downhill[i], moves_to_corners[i]) = (0.0, 0.0, room);
                held.push(i);
            }
            *change += moves_to_corners[i];
        }
        if cut <= MOST_CUT * promise {
            common_shift::add_to(&mut step.change, point, penalty, loss.structure().shiftable_sets);
            // The step may free a held coordinate, so it cannot be its own certificate.
            if step.kind == StepKind::Certain {
                step.kind = StepKind::Direct;
            }
            return Ok(Some(step));
        }
        if cut > 0.5 * promise || !step.is_complete {
            break;
        }
    }
    Ok(None)
}
