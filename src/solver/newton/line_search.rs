//! How far to go along a step.
//!
//! A far row is a wall: the loss is flat up to it, and the next step sees it only from very near.
//! So the search looks for a small slope, not only a lower value (the strong Wolfe conditions), and
//! does so over any number of powers of ten.

use super::{Position, Smooth};
use crate::error::Result;
use crate::linalg::{add_scaled, dot};
use crate::solver::Penalty;

/// Relative differences in the objective below this may be rounding.
const NOISE: f64 = 1e-14;
/// Enough to find the power of ten, and then every digit.
const MOST_TRIALS: usize = 80;

/// What a trial length turned out to be. The number is its slope, as a share of the first.
pub(crate) enum Trial {
    Accepted,
    Short(f64),
    Long(f64),
}

/// Widens and then narrows a bracket from `length`, until `judge` accepts a trial. Returns that
/// length, or else the longest that was too short, which may be zero.
pub(crate) fn bracket(
    mut length: f64,
    may_extrapolate: bool,
    mut judge: impl FnMut(f64) -> Result<Trial>,
) -> Result<f64> {
    let (mut low, mut high, mut factor) = (0.0, f64::INFINITY, 2.0_f64);
    for trial in 0..MOST_TRIALS {
        let share;
        match judge(length)? {
            Trial::Accepted => return Ok(length),
            Trial::Short(found) => (low, share) = (length, found),
            Trial::Long(found) => (high, share) = (length, found),
        }
        // Where the slope would be zero if it changed evenly. On a tail it changes ever less.
        let secant = length / (1.0 - share) * if share > 0.0 { 1.2 } else { 1.0 };
        let is_near = low < secant && secant < high && (0.1..3.0).contains(&(secant / length));
        let next = match () {
            () if trial == 0 && is_near && (may_extrapolate || high.is_finite()) => secant,
            () if high.is_infinite() => low * factor,
            () if low == 0.0 => high / factor,
            () if high > 2.0 * low => low.sqrt() * high.sqrt(),
            () => f64::midpoint(low, high),
        };
        if !(low < next && next < high) {
            break;
        }
        (length, factor) = (next, (factor * factor).min(1e20));
    }
    Ok(low)
}

pub(super) struct Line<'a> {
    pub penalty: &'a Penalty,
    pub from: &'a Position,
    pub step: &'a [f64],
    pub is_smooth: bool,
}

impl Line<'_> {
    /// The mean slope of the step, with the loss taken as linear.
    pub fn first_slope(&self) -> f64 {
        let Self { penalty, from, step, is_smooth } = *self;
        if is_smooth {
            return dot(&from.gradient, step);
        }
        let term = |i: usize| {
            from.gradient[i] * step[i] + penalty.corners(i).lasso_change(from.point[i], step[i])
        };
        (0..step.len()).filter(|&i| step[i] != 0.0).map(term).sum()
    }

    /// Searches from `length`, until the slope is within the share `flatness` of the first.
    ///
    /// Returns the position and its length, or nothing if no length lowers the objective.
    pub fn search(
        &self,
        loss: &mut dyn Smooth,
        length: f64,
        mut flatness: f64,
        may_estimate: bool,
    ) -> Result<Option<(Position, f64)>> {
        let (first_slope, value) = (self.first_slope(), self.from.value);
        let (mut best, mut is_first) = (None::<Position>, true);
        let visit = if may_estimate { Position::estimated } else { Position::new };
        let length = bracket(length, flatness >= 0.1, |length| {
            let there = visit(loss, self.penalty, self.point_at(length))?;
            let (rise, share) = (there.value - value, self.slope_at(&there, length) / first_slope);
            let lowest = best.as_ref().map_or(1e-4 * length * first_slope, |b| b.value - value);
            let is_lower = rise <= lowest + NOISE * value && share.is_finite();
            let allowed = if std::mem::take(&mut is_first) { flatness.max(0.2) } else { flatness };
            // The slope jumps at a corner, so it may never be small.
            let is_past_corner = share <= 0.0 && !self.is_smooth && length > 1.0;
            let is_accepted = share.abs() <= allowed || is_past_corner;
            if !(is_lower && (is_accepted || share > 0.0)) {
                flatness = flatness.clamp(0.1, 0.7);
                return Ok(Trial::Long(share));
            }
            best = Some(there);
            Ok(if is_accepted { Trial::Accepted } else { Trial::Short(share) })
        })?;
        Ok(best.map(|best| (best, length)))
    }

    /// Beyond the step's end, a coordinate stops at its next corner.
    fn point_at(&self, length: f64) -> Vec<f64> {
        let mut point = self.from.point.clone();
        add_scaled(&mut point, length, self.step);
        if !self.is_smooth && length > 1.0 {
            for (i, x) in point.iter_mut().enumerate().filter(|(i, _)| self.step[*i] != 0.0) {
                let (end, sign) = (self.from.point[i] + self.step[i], self.step[i]);
                let corners = self.penalty.corners(i);
                let stop = if corners.is_free(end) { corners.next(end, sign) } else { end };
                *x = if sign < 0.0 { x.max(stop) } else { x.min(stop) };
            }
        }
        self.penalty.confine(&mut point);
        point
    }

    /// The slope of the objective on arriving at `length`.
    fn slope_at(&self, there: &Position, length: f64) -> f64 {
        if self.is_smooth {
            return dot(&there.gradient, self.step);
        }
        let term = |i: usize| {
            let (corners, x) = (self.penalty.corners(i), there.point[i]);
            let side = if x == 0.0 { -self.step[i] } else { x };
            let is_moving = length <= 1.0 || corners.is_free(x);
            (there.gradient[i] + corners.lasso.copysign(side)) * self.step[i] * f64::from(is_moving)
        };
        (0..self.step.len()).filter(|&i| self.step[i] != 0.0).map(term).sum()
    }
}
