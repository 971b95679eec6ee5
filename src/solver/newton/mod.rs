//! Minimises a [`Smooth`] convex loss plus a [`Penalty`], and proves that it has.
//!
//! Each turn of the loop finds a step, by a linear solve or, if the penalty has corners, by
//! [`projection`] or [`coordinate_descent`], and moves along it by a [`line_search`]. Steps may come
//! from approximate curvature, because they only set the pace. The loop reports the optimum only
//! on a [`certificate`](super::certificate), which is a true bound on the gap.

pub(super) mod common_shift;
pub(crate) mod conjugate_gradient;
mod coordinate_descent;
mod face;
pub(super) mod line_search;
mod projection;
mod quadratic;
mod smooth;
#[cfg(test)]
mod tests;

pub(crate) use quadratic::{Explicit, Inverse, Part, Quadratic};
pub(super) use smooth::Position;
pub(crate) use smooth::{Audit, Care, Equation, Evaluation, Smooth, Step, StepKind, Structure};

use super::certificate::certify;
use super::plan::Patience;
use super::{Convergence, Penalty, Shortcut};
use crate::error::{Error, Result};
use crate::linalg::add_scaled;
use crate::runtime::Context;
use line_search::Line;

/// No certificate is asked to show less than this, which rounding might not allow.
pub(crate) const FINEST_PROOF: f64 = 1e-8;
/// The loop aims this far below its tolerance, which gives the coefficients two more digits, and
/// leaves room for a certificate to be loose.
const MARGIN: f64 = 1e-4;
/// With so many rows that they are sampled, one more pass is not worth those digits.
const SAMPLED_MARGIN: f64 = 5e-3;
/// A step that gains this share of the objective dwarfs the rounding of an estimate.
const LEAST_GAIN_FOR_ESTIMATES: f64 = 1e-5;
/// The certificates that may fail, with no gain between them, before rounding is to blame.
const MOST_DOUBTS: usize = 12;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    /// The gap to the minimum that may remain, as a share of the objective.
    pub tolerance: f64,
    pub max_iterations: usize,
    /// An objective below this may be on its way to a zero that it never reaches.
    pub negligible: f64,
    /// Whether to prove the result. A point that is only a start for another fit needs no proof.
    pub is_proved: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Minimum {
    pub point: Vec<f64>,
    /// The last point at which the loss was evaluated, from which a restart is cheapest.
    pub last_evaluated: Vec<f64>,
    pub iterations: usize,
    pub convergence: Convergence,
}

impl Minimum {
    pub fn at(point: Vec<f64>, iterations: usize, convergence: Convergence) -> Self {
        Self { last_evaluated: point.clone(), point, iterations, convergence }
    }
}

pub(crate) fn minimize(
    loss: &mut dyn Smooth,
    penalty: &Penalty,
    mut start: Vec<f64>,
    limits: Limits,
    context: &Context,
) -> Result<Minimum> {
    penalty.confine(&mut start);
    let mut here = Position::estimated(loss, penalty, start)?;
    if !(here.value.is_finite() && here.gradient.iter().all(|slope| slope.is_finite())) {
        return Err(Error::Overflow { what: "the loss" });
    }
    let (mut pace, is_smooth) = (Pace::new(limits.tolerance, penalty), penalty.is_smooth());
    let end = |here: Position, steps, convergence| Ok(Minimum::at(here.point, steps, convergence));
    for iteration in 1..=limits.max_iterations {
        let (point, ridge, care) = (&here.point, &penalty.ridge, pace.care);
        let step = if is_smooth {
            let downhill = &Vec::from_iter(here.gradient.iter().map(|slope| -slope));
            loss.newton_step(Equation { point, downhill, ridge, held: &[], care, context })?
        } else if pace.may_project
            && let Some(step) = projection::step(loss, penalty, &here, care, context)?
        {
            step
        } else {
            coordinate_descent::step(loss, penalty, &here, care, context)?
        };
        let line = Line { penalty, from: &here, step: &step.change, is_smooth };
        let gain = -0.5 * line.first_slope();
        context.progress(format_args!(
            "iteration {iteration}: objective {:.12e}, {gain:.1e} to gain",
            here.value
        ));

        let share = gain / here.value.max(f64::MIN_POSITIVE);
        let is_nearly_done = step.is_complete && pace.expects_the_end(share);
        if is_nearly_done && (step.kind == StepKind::Certain || !limits.is_proved) {
            let mut minimum = end(here, iteration, Convergence::Reached)?;
            add_scaled(&mut minimum.point, 1.0, &step.change);
            return Ok(minimum);
        }
        let (length, flatness) =
            pace.plan_search(&step, share, iteration, here.is_estimate || !is_smooth);
        let is_near_enough =
            step.kind == StepKind::Sampled && share <= SAMPLED_MARGIN * limits.tolerance;
        if is_near_enough
            && Shortcut::EarlyCertificate.is_on()
            && certify(loss, penalty, &here, limits.tolerance.max(FINEST_PROOF), 0, context)?
        {
            return end(here, iteration, Convergence::Reached);
        }
        let may_estimate =
            share > LEAST_GAIN_FOR_ESTIMATES && !is_nearly_done && !pace.care.is_exact;
        let found =
            if gain > 0.0 { line.search(loss, length, flatness, may_estimate)? } else { None };
        let length = found.as_ref().map_or(0.0, |found| found.1);
        here = found.map_or(here, |found| found.0);
        let is_quick = step.kind == StepKind::Iterative && pace.is_quick(share);
        pace.record(step.kind, share, length, here.value);

        let is_last = iteration == limits.max_iterations;
        let is_in_doubt =
            is_nearly_done || share < MARGIN * FINEST_PROOF || length == 0.0 || pace.doubts > 0;
        if limits.is_proved && (is_in_doubt || is_last) {
            if here.is_estimate {
                here = Position::new(loss, penalty, here.point)?;
            }
            let tolerance = limits.tolerance.max(if is_in_doubt { FINEST_PROOF } else { 0.0 });
            if certify(loss, penalty, &here, tolerance, pace.doubts, context)? {
                return end(here, iteration, Convergence::Reached);
            }
            if !is_quick {
                pace.doubt(here.value);
            }
        }
        if (is_in_doubt || is_last || here.value < limits.negligible)
            && (loss.recedes(&open_part(penalty, &here.point))?
                || loss.recedes(&open_part(penalty, &step.change))?)
        {
            return end(here, iteration, Convergence::Separated);
        }
        if pace.doubts > MOST_DOUBTS {
            return end(here, iteration, Convergence::Imprecise);
        }
    }
    end(here, limits.max_iterations, Convergence::Unfinished)
}

/// Whether a certificate shows that `point` is within the share `tolerance` of the minimum.
pub(crate) fn is_optimal(
    loss: &mut dyn Smooth,
    penalty: &Penalty,
    point: &[f64],
    tolerance: f64,
    context: &Context,
) -> Result<bool> {
    let here = Position::new(loss, penalty, point.to_vec())?;
    let mut attempt =
        |failures| certify(loss, penalty, &here, tolerance.max(FINEST_PROOF), failures, context);
    // A needless step would leave specks where a lasso had zeros, so there a proof is worth more work.
    Ok(attempt(0)? || (penalty.has_lasso() && attempt(MOST_DOUBTS)?))
}

/// The part of `direction` that the penalty would let go on for ever.
fn open_part(penalty: &Penalty, direction: &[f64]) -> Vec<f64> {
    let part = |(i, &change): (usize, &f64)| if penalty.is_open(i, change) { change } else { 0.0 };
    direction.iter().enumerate().map(part).collect()
}

/// What the steps so far say about the next. Gains are shares of the objective.
struct Pace {
    care: Care,
    tolerance: f64,
    /// The finest [`Care::accuracy`] while there are no doubts.
    finest: f64,
    /// The gain that the last step promised, if it was taken whole.
    last_gain: Option<f64>,
    /// Whether the last step went beyond its end, which unsettles the coordinates that were done.
    has_overshot: bool,
    /// The certificates that have failed since the objective was `doubted_value`.
    doubts: usize,
    doubted_value: f64,
    may_project: bool,
    projecting: Patience,
}

impl Pace {
    fn new(tolerance: f64, penalty: &Penalty) -> Self {
        let care = Care { accuracy: Care::LOOSEST, is_exact: false, caution: 0.0 };
        Self {
            care,
            tolerance,
            // A lasso's gap goes with the slopes, and a ridge's with their squares.
            finest: if penalty.has_lasso() { 1e-5 } else { 3e-4 },
            last_gain: None,
            has_overshot: false,
            doubts: 0,
            doubted_value: 0.0,
            may_project: true,
            projecting: Patience::new(),
        }
    }

    /// Gains have been shrinking at this rate, so the gap after the step should too.
    fn rate(&self, gain: f64) -> f64 {
        self.last_gain.map_or(1.0, |last| (gain / last).min(1.0))
    }

    /// While gains shrink so fast, another step is cheaper than a more thorough certificate.
    fn is_quick(&self, gain: f64) -> bool {
        gain > 1e-22 && self.rate(gain) < 0.03 && Shortcut::PatientCertificate.is_on()
    }

    fn expects_the_end(&self, gain: f64) -> bool {
        let is_small = 2.0 * gain <= self.tolerance;
        gain <= f64::EPSILON || (is_small && gain * self.rate(gain) <= MARGIN * self.tolerance)
    }

    /// The first length to try, and how flat the objective must be where the search ends.
    fn plan_search(&self, step: &Step, gain: f64, iteration: usize, is_cheap: bool) -> (f64, f64) {
        let is_iterative = step.kind == StepKind::Iterative;
        let is_creeping = gain < 1e-3 && self.rate(gain) > 0.1 && self.last_gain.is_some();
        match () {
            // Only a far row is still moving, and its slope is lost in the rounding of the others.
            () if gain < 1e-24 => (2f64.powi(self.doubts as i32), f64::INFINITY),
            () if self.has_overshot && gain < 1e-3 && (!is_iterative || self.doubts > 0) => {
                (1.0, f64::INFINITY)
            }
            // A Newton step takes a row on an exponential tail one unit further, however far it has
            // to go. Flatness in proportion to the gain doubles the distance instead.
            () if (is_creeping && !is_iterative) || self.doubts > 0 => (1.0, gain.min(0.1)),
            // With estimates, or a few sweeps, steps are so cheap that another trial seldom pays.
            () if is_iterative && is_cheap && Shortcut::LooseSearch.is_on() => (1.0, 0.5),
            () if is_iterative || iteration > 10 => (1.0, 0.15),
            () => (1.0, f64::INFINITY),
        }
    }

    fn record(&mut self, kind: StepKind, gain: f64, length: f64, value: f64) {
        let is_slow = gain < 1e-4 && self.rate(gain) > 0.1 && self.last_gain.is_some();
        // Far from the optimum even an exact step overshoots, and a hundred exact products are dear.
        let is_excused = kind == StepKind::Iterative && gain > 1e-3;
        self.care.is_exact |= (length < 0.5 && !is_excused) || is_slow;
        let at_stake = gain.abs().min(1.0) * value;
        self.care.caution = match self.care.caution {
            _ if gain.abs() < 1e-10 => 0.0,
            caution if length < 0.3 => (4.0 * caution).max(at_stake).min(100.0 * value),
            caution if length < 0.9 => caution.min(at_stake),
            caution => (0.25 * caution).min(at_stake),
        };
        self.care.accuracy = (0.3 * gain.abs().sqrt()).clamp(self.finest, Care::LOOSEST);
        self.may_project &=
            self.doubts < 2 && self.projecting.slow_turns(1, gain) < Patience::PROJECTED_STEPS;
        self.has_overshot = length > 1.2;
        self.last_gain = (length >= 0.5).then_some(gain);
        if value < (1.0 - FINEST_PROOF) * self.doubted_value {
            self.doubts = 0;
        }
    }

    fn doubt(&mut self, value: f64) {
        if self.doubts == 0 {
            self.doubted_value = value;
        }
        self.doubts += 1;
        self.care.is_exact = true;
        self.care.accuracy = 0.01f64.powi(self.doubts.min(5) as i32);
    }
}
