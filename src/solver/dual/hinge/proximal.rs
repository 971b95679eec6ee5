//! The proximal point method on the multipliers, which is the method of multipliers on the weights
//! (Rockafellar 1976).
//!
//! Keeping the multipliers near an anchor rounds the hinge's corner, so that Newton's method can
//! minimise over the weights. The result is the next anchor, and the corner is then made sharper.
//! The anchors converge to the exact solution while the corner is still round.

use super::steps::{MarginRows, StepSolver};
use super::{Gap, Goal, HingeProblem, Iterate, Margin};
use crate::error::Result;
use crate::linalg::{add_scaled, dot};
use crate::solver::newton::line_search::{Trial, bracket};
use crate::solver::plan::Patience;

/// How much sharper each corner is than the last. Factors of 10 took text at C = 100 three times
/// the steps.
const SHARPENING: f64 = 3.0;
/// Rounding in a score is multiplied by the sharpness, so it may not grow for ever.
const MOST_SHARPNESS: f64 = 1e7;

/// Improves `at` until it is optimal, the steps run out or rounding stops it.
pub(super) fn finish<M: Margin>(problem: &HingeProblem<M>, at: &mut Iterate) -> Result<Gap> {
    let mut stage = Stage::new(problem, at, first_sharpness(problem))?;
    // Only a step that goes nowhere, a failed proof or an anchor at the greatest sharpness is a turn.
    let (mut solver, mut patience, mut turns) = (StepSolver::default(), Patience::new(), 0);
    loop {
        let mut gap = problem.gap(at, &stage.gradient)?;
        let is_slow =
            patience.slow_turns(std::mem::take(&mut turns), gap.excess()) >= Patience::MULTIPLIERS;
        let is_last = is_slow || at.steps >= problem.max_steps;
        if gap.is_closed() || is_last {
            // Both were kept up by increments, which a proof cannot trust.
            problem.rows.score(&at.weights, &mut at.scores, problem.context)?;
            stage.gradient = problem.residual(at)?;
            gap = problem.gap(at, &stage.gradient)?;
            turns += 1;
        }
        problem.report(at, "Newton", gap);
        if gap.is_closed() || is_last {
            return Ok(gap);
        }

        let decrement = stage.step(at, &mut solver)?;
        at.steps += 1;
        let is_stuck = decrement <= f64::EPSILON.powi(2) * gap.objective;
        turns += usize::from(is_stuck);
        // Once the rows' part of the gap is small, only this stage's minimum is still missing.
        let needs_new_anchor = gap.excess_of_rows > 0.5;
        if needs_new_anchor && (is_stuck || stage.is_nearly_solved(at, decrement)) {
            turns += usize::from(stage.sharpness == MOST_SHARPNESS);
            stage = Stage::new(problem, at, (SHARPENING * stage.sharpness).min(MOST_SHARPNESS))?;
        }
    }
}

/// A corner so round that the first minimum is a few steps away, however large C or the rows are.
/// Starting at 1 took three times the steps on a wide table of unscaled columns.
fn first_sharpness<M>(problem: &HingeProblem<M>) -> f64 {
    let (rows, labels) = (problem.rows, problem.labels.iter().enumerate());
    let mean = labels.map(|(row, label)| label.cost * rows.padded_norm(row)).sum::<f64>()
        / rows.len() as f64;
    (100.0 / mean).clamp(1e-30, 1.0)
}

/// The smooth problem around one anchor.
struct Stage<'a, M> {
    problem: &'a HingeProblem<'a, M>,
    /// The reciprocal of the width of the corner, in units of the margin.
    sharpness: f64,
    anchor: Vec<f64>,
    /// The multipliers before projection. Were they worked out from the scores at each step, their
    /// rounding would keep the gradient from vanishing.
    pulls: Vec<f64>,
    gradient: Vec<f64>,
}

impl<'a, M: Margin> Stage<'a, M> {
    /// Anchors at the multipliers of `at`, and moves them to those that its scores then ask for.
    fn new(problem: &'a HingeProblem<'a, M>, at: &mut Iterate, sharpness: f64) -> Result<Self> {
        let (margin, anchor) = (&problem.margin, at.multipliers.clone());
        // A large C multiplies the rounding of a margin of 1. Aiming a hair beyond it avoids that,
        // and costs at most a quarter of the tolerance.
        let aim = match problem.goal {
            Goal::Gap(share) => 1.0 + share / 8.0,
            Goal::Slopes(_) => 1.0,
        };
        let (count, mut pulls) = (margin.scores(), anchor.clone());
        for (row, &label) in problem.labels.iter().enumerate() {
            let (own, step) = (row * count..(row + 1) * count, sharpness * label.cost);
            for (score, place) in own.clone().enumerate() {
                pulls[place] += step * (aim * margin.target(label, score) - at.scores[place]);
                at.multipliers[place] = pulls[place];
            }
            margin.project(label, step, &mut at.multipliers[own]);
        }
        Ok(Self { problem, sharpness, anchor, pulls, gradient: problem.residual(at)? })
    }

    /// Takes one Newton step, and returns the slope down which it set off.
    fn step(&mut self, at: &mut Iterate, solver: &mut StepSolver) -> Result<f64> {
        let HingeProblem { rows, labels, margin, context, .. } = self.problem;
        let (count, mut margin_rows) = (margin.scores(), MarginRows::new(rows, margin.scores()));
        for (row, (&label, own)) in
            labels.iter().zip(at.multipliers.chunks_exact(count)).enumerate()
        {
            let step = self.sharpness * label.cost;
            margin
                .free_directions(label, step, own, |entries| margin_rows.push(row, step, entries));
        }
        let downhill = self.gradient.iter().map(|slope| -slope).collect();
        let direction = solver.solve(&margin_rows, downhill, context)?;
        let decrement = -dot(&direction, &self.gradient);
        if !(decrement > 0.0 && decrement.is_finite()) {
            return Ok(0.0);
        }
        let mut shifts = vec![0.0; at.scores.len()];
        rows.score(&direction, &mut shifts, context)?;
        let length = self.step_length(at, &shifts, decrement, dot(&direction, &direction))?;

        add_scaled(&mut at.weights, length, &direction);
        add_scaled(&mut at.scores, length, &shifts);
        // On an intercept that is not penalised, the Hessian's identity has only damped the step.
        add_scaled(&mut self.gradient, length, &direction[..self.problem.penalised()]);
        let mut moved = vec![0.0; count];
        for (row, &label) in labels.iter().enumerate() {
            self.multipliers_at(row, length, &shifts, &mut moved);
            for (place, &new) in (row * count..).zip(&moved) {
                self.pulls[place] -= length * self.sharpness * label.cost * shifts[place];
                shifts[place] = std::mem::replace(&mut at.multipliers[place], new) - new;
            }
        }
        rows.combine(&shifts, &mut self.gradient, context)?;
        Ok(decrement)
    }

    /// A row's multipliers once its scores have moved by `length` times their `shifts`.
    #[inline(always)]
    fn multipliers_at(&self, row: usize, length: f64, shifts: &[f64], out: &mut [f64]) {
        let (margin, label) = (&self.problem.margin, self.problem.labels[row]);
        for (score, place) in (row * margin.scores()..).take(margin.scores()).enumerate() {
            out[score] = self.pulls[place] - length * self.sharpness * label.cost * shifts[place];
        }
        margin.project(label, self.sharpness * label.cost, out);
    }

    /// The whole step, or else about the minimum along it.
    fn step_length(
        &self,
        at: &Iterate,
        shifts: &[f64],
        decrement: f64,
        squared_norm: f64,
    ) -> Result<f64> {
        let count = self.problem.margin.scores();
        let (mut moving, mut moved) =
            (Vec::from_iter(0..self.problem.rows.len()), vec![0.0; count]);
        // A row that has not moved at some length has not moved at any shorter one.
        bracket(1.0, false, |length| {
            self.problem.context.check()?;
            let (mut slope, mut movers) = (length * squared_norm - decrement, Vec::new());
            for &row in &moving {
                self.multipliers_at(row, length, shifts, &mut moved);
                let own = &at.multipliers[row * count..][..count];
                if moved != own {
                    slope += (0..count)
                        .map(|k| (own[k] - moved[k]) * shifts[row * count + k])
                        .sum::<f64>();
                    movers.push(row);
                }
            }
            let share = -slope / decrement;
            if share.abs() <= 0.01 || (length == 1.0 && share > 0.0) {
                return Ok(Trial::Accepted);
            } else if share > 0.0 {
                return Ok(Trial::Short(share));
            }
            moving = movers;
            Ok(Trial::Long(share))
        })
    }

    /// Rockafellar's test: what is left to gain is small beside the distance from the anchor.
    fn is_nearly_solved(&self, at: &Iterate, decrement: f64) -> bool {
        let count = self.problem.margin.scores();
        let rows = at.multipliers.chunks_exact(count).zip(self.anchor.chunks_exact(count));
        let distances = rows.zip(self.problem.labels).filter(|(_, label)| label.cost > 0.0).map(
            |((now, anchor), label)| {
                now.iter().zip(anchor).map(|(a, b)| (a - b) / label.cost * (a - b)).sum::<f64>()
            },
        );
        decrement.min(dot(&self.gradient, &self.gradient))
            <= 0.1 * distances.sum::<f64>() / self.sharpness
    }
}
