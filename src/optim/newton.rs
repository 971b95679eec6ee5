//! The outer loop: find a step, search along it, and decide when to stop.

use super::conjugate_gradient::{self, System};
use super::{Evaluation, Loss, Penalty, coordinate_descent};
use crate::error::{Error, Result};
use crate::linalg::{add_scaled, dot};
use crate::runtime::Context;

/// Relative differences in the objective below this may be rounding.
const NOISE: f64 = 1e-14;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    /// Stop when a step promises to gain less than this share of the objective. That step is
    /// still taken, and is expected to leave a gap ten thousand times smaller.
    pub tolerance: f64,
    /// Stop at once below this objective, for a loss whose infimum of zero is never reached.
    pub floor: f64,
    pub max_iterations: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct Outcome {
    pub point: Vec<f64>,
    /// The last point at which the loss was evaluated, from which a restart is cheapest.
    pub last_evaluated: Vec<f64>,
    pub last_step: Vec<f64>,
    pub value: f64,
    pub iterations: usize,
    pub converged: bool,
}

pub(super) struct Step {
    pub change: Vec<f64>,
    /// Whether the step's own problem was solved, so that a small step means a small gap.
    pub is_complete: bool,
    /// Whether the step cost many evaluations, so that it is worth trying to go further along it.
    pub is_costly: bool,
}

/// A point with the whole objective there, and the gradient of its smooth part.
struct Position {
    point: Vec<f64>,
    at: Evaluation,
}

impl Position {
    fn new(loss: &mut dyn Loss, penalty: &Penalty, point: Vec<f64>) -> Result<Self> {
        let mut at = loss.evaluate(&point)?;
        at.value += penalty.value(&point);
        for ((gradient, ridge), x) in at.gradient.iter_mut().zip(&penalty.ridge).zip(&point) {
            *gradient += ridge * x;
        }
        Ok(Self { point, at })
    }
}

/// Minimises from `start`, or from `fallback` if `start` is worse than the value given with it.
pub(crate) fn minimize(
    loss: &mut dyn Loss,
    penalty: &Penalty,
    start: Vec<f64>,
    (fallback, fallback_value): (&[f64], f64),
    settings: Settings,
    context: &Context,
) -> Result<Outcome> {
    let mut here = Position::new(loss, penalty, start)?;
    if !(..=fallback_value).contains(&here.at.value) && here.point != fallback {
        here = Position::new(loss, penalty, fallback.to_vec())?;
    }
    if !(here.at.value.is_finite() && here.at.gradient.iter().all(|slope| slope.is_finite())) {
        return Err(Error::Overflow { what: "the loss" });
    }
    let tolerance = settings.tolerance.max(1e-16);
    let (mut last_step, mut last_gain) = (vec![0.0; fallback.len()], None);
    let (mut iterations, mut converged, mut takes_last_step) = (0, false, false);
    while iterations < settings.max_iterations && !converged {
        iterations += 1;
        let value = here.at.value;
        let accuracy =
            last_gain.map_or(0.03, |gain: f64| (0.3 * (gain / value).sqrt()).clamp(3e-4, 0.03));
        let step = find_step(loss, penalty, &here, accuracy, context)?;
        last_step = step.change;
        let slope =
            dot(&here.at.gradient, &last_step) + penalty.lasso_change(&here.point, &last_step);
        if !slope.is_finite() {
            return Err(Error::Overflow { what: "the gradient of the loss" });
        }
        let gain = -0.5 * slope;
        context.progress(format_args!(
            "iteration {iterations}: objective {value:.12e}, {gain:.1e} to gain"
        ));

        // Gains have been shrinking at this rate, so the gap after the step should too.
        let rate = last_gain.map_or(1.0, |last| (gain / last).min(1.0));
        let is_small = gain <= tolerance * value && gain * rate <= 1e-4 * tolerance * value;
        // Far from the optimum the log loss flattens out, so an exact Newton step is too short.
        let is_exact = penalty.is_smooth() && !step.is_costly;
        let first_length = if is_exact { 1.0 + (4.0 * gain / value).clamp(0.0, 0.5) } else { 1.0 };
        if step.is_complete && (is_small || gain <= 1e-16 * value) {
            (converged, takes_last_step) = (true, true);
        } else if let Some((mut next, length)) =
            line_search(loss, penalty, &here, &last_step, slope, first_length)?
        {
            let excess = (value - next.at.value - gain) / (0.4 * gain + NOISE * value);
            let is_mispredicted = excess < -1.0 || (excess > 1.0 && gain < 0.02 * value);
            let is_slow = rate > 0.1 && gain < 1e-4 * value && last_gain.is_some();
            if length < 1.0 || is_mispredicted || is_slow {
                loss.use_exact_hessian();
            }
            last_gain = (length >= 1.0).then_some(gain);
            if length >= 1.0 && step.is_costly {
                next = go_further(loss, penalty, next, &last_step, slope)?;
            }
            converged = next.at.value <= settings.floor;
            here = next;
        } else if !loss.use_exact_hessian() {
            converged = gain <= tolerance.max(1e-9) * value;
            break;
        }
    }
    let mut point = here.point.clone();
    add_scaled(&mut point, f64::from(u8::from(takes_last_step)), &last_step);
    Ok(Outcome {
        point,
        last_evaluated: here.point,
        last_step,
        value: here.at.value,
        iterations,
        converged,
    })
}

fn find_step(
    loss: &mut dyn Loss,
    penalty: &Penalty,
    here: &Position,
    accuracy: f64,
    context: &Context,
) -> Result<Step> {
    let Position { point, at: Evaluation { gradient, .. } } = here;
    if !penalty.is_smooth() {
        return coordinate_descent::step(loss, penalty, point, gradient, accuracy, context);
    }
    let mut downhill: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
    if let Some(hessian) = loss.factored_hessian(point, &penalty.ridge)? {
        hessian.solve(&mut downhill);
        return Ok(Step { change: downhill, is_complete: true, is_costly: false });
    }
    loss.prepare_preconditioner(point, &penalty.ridge)?;
    conjugate_gradient::solve(
        &mut NewtonSystem { loss, point, ridge: &penalty.ridge },
        downhill,
        accuracy,
    )
}

struct NewtonSystem<'a> {
    loss: &'a mut dyn Loss,
    point: &'a [f64],
    ridge: &'a [f64],
}

impl System for NewtonSystem<'_> {
    fn multiply(&mut self, vector: &[f64]) -> Result<Vec<f64>> {
        let mut product = self.loss.hessian_product(self.point, vector)?;
        product
            .iter_mut()
            .zip(self.ridge)
            .zip(vector)
            .for_each(|((entry, ridge), x)| *entry += ridge * x);
        Ok(product)
    }

    fn precondition(&self, vector: &mut [f64]) -> Result<()> {
        self.loss.precondition(vector)
    }
}

/// Backtracks along the step until the objective falls enough (Armijo's rule).
fn line_search(
    loss: &mut dyn Loss,
    penalty: &Penalty,
    here: &Position,
    step: &[f64],
    slope: f64,
    first_length: f64,
) -> Result<Option<(Position, f64)>> {
    let mut length = first_length;
    for _ in 0..40 {
        let mut point = here.point.clone();
        add_scaled(&mut point, length, step);
        let trial = Position::new(loss, penalty, point)?;
        let rise = trial.at.value - here.at.value;
        if rise <= 1e-4 * length * slope + NOISE * here.at.value {
            return Ok(Some((trial, length)));
        }
        // The minimum of the parabola through what is known, kept well inside the interval.
        let fraction = 0.5 * -slope * length / (rise - slope * length);
        length *= if fraction.is_nan() { 0.1 } else { fraction.clamp(0.1, 0.5) };
    }
    Ok(None)
}

/// Repeats the step while the objective still falls steeply.
fn go_further(
    loss: &mut dyn Loss,
    penalty: &Penalty,
    mut best: Position,
    step: &[f64],
    first_slope: f64,
) -> Result<Position> {
    for _ in 0..3 {
        let share = dot(&best.at.gradient, step) / first_slope;
        if !(0.15..).contains(&share) || -first_slope < 1e-3 * best.at.value {
            break;
        }
        let mut point = best.point.clone();
        add_scaled(&mut point, (3.0 * share).min(1.0), step);
        let trial = Position::new(loss, penalty, point)?;
        if !(..best.at.value).contains(&trial.at.value) {
            break;
        }
        best = trial;
    }
    Ok(best)
}
