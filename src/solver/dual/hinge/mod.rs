//! A hinge with a ridge: `|w|² / 2 + Σ cost · loss(row · w)`, where the [`rows`] end in a constant.
//!
//! Each loss in [`margins`] is a maximum over a row's multipliers β, and any β gives a lower bound on
//! the objective. A fit ends when that duality gap is small.
//!
//! Coordinate [`ascent`] on β is quickest on text. On unscaled columns or at a large C it is slow,
//! and gives way to the [`proximal`] method, whose Newton [`steps`] do not mind scale. Both also
//! serve the linear kernel of [`Svc`](crate::Svc), whose intercept is [`unpenalised`].

mod ascent;
mod margins;
mod proximal;
mod rows;
mod steps;
mod unpenalised;

pub(crate) use margins::{CrammerSinger, Hinge, Label, Margin, Squared};
pub(crate) use rows::PaddedRows;
pub(crate) use unpenalised::find_multipliers;

use crate::error::{Error, Result};
use crate::linalg::{add_scaled, dot};
use crate::runtime::Context;
use crate::solver::newton::FINEST_PROOF;
use crate::solver::plan::{Patience, is_margin_crowded};
use crate::solver::{Convergence, Fit, LinearModel, Shortcut};
use ascent::ascend;
use proximal::finish;

/// Whose problem a machine solves, and how nearly.
#[derive(Clone, Copy)]
pub(crate) enum Goal {
    /// liblinear's, to a gap of this share of the objective. The intercept is penalised.
    Gap(f64),
    /// libsvm's, until no two rows' slopes cross by this much. There is one score, whose intercept
    /// is not penalised, so the multipliers must sum to zero.
    Slopes(f64),
}

impl Goal {
    pub fn intercept_penalty(self) -> f64 {
        f64::from(matches!(self, Self::Gap(_)))
    }
}

pub(crate) struct HingeProblem<'a, M> {
    pub rows: &'a PaddedRows<'a>,
    pub labels: &'a [Label],
    pub margin: M,
    pub goal: Goal,
    pub max_steps: usize,
    pub context: &'a Context<'a>,
}

pub(crate) struct Iterate {
    pub weights: Vec<f64>,
    /// Row after row, as are the scores.
    pub multipliers: Vec<f64>,
    pub scores: Vec<f64>,
    pub steps: usize,
}

/// The objective, and the two parts of its distance from the multipliers' lower bound.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Gap {
    pub objective: f64,
    /// From multipliers that do not suit their rows' scores.
    pub of_rows: f64,
    /// From weights that are not the multipliers' combination of the rows.
    pub of_weights: f64,
    /// The same two faults as the goal measures them, in multiples of what it allows.
    pub excess_of_rows: f64,
    pub excess_of_weights: f64,
}

impl Gap {
    pub fn relative(self) -> f64 {
        (self.of_rows.max(0.0) + self.of_weights) / self.objective
    }

    pub fn excess(self) -> f64 {
        self.excess_of_rows + self.excess_of_weights
    }

    pub fn is_closed(self) -> bool {
        self.excess() <= 1.0
    }
}

impl<M: Margin> HingeProblem<'_, M> {
    /// Solves it from zero, by any `sweeps` and then by steps on multipliers. There is no gap if the
    /// sweeps gave way on a crowded margin, which is left to the caller.
    pub fn solve(&self, sweeps: bool) -> Result<(Iterate, Option<Gap>)> {
        let zeros = |len: usize| vec![0.0; len * self.margin.scores()];
        let (weights, rows) = (zeros(self.rows.width()), self.rows.len());
        let mut at = Iterate { weights, multipliers: zeros(rows), scores: zeros(rows), steps: 0 };
        let gap = match sweeps.then(|| ascend(self, &mut at)).transpose()? {
            Some(gap) if gap.is_closed() || at.steps >= self.max_steps => Some(gap),
            _ if self.is_crowded(&at) => None,
            _ => Some(finish(self, &mut at)?),
        };
        Ok((at, gap))
    }

    /// Whether sweeps give way to a crowded margin, after so many `slow_turns`.
    fn is_crowded_out(&self, at: &Iterate, slow_turns: usize) -> bool {
        let is_sparse = self.rows.x.thinly_filled().is_some();
        slow_turns >= Patience::crowded_sweeps(is_sparse) && self.is_crowded(at)
    }

    /// Only a smooth loss has another method to go to.
    fn is_crowded(&self, at: &Iterate) -> bool {
        let inside = || at.multipliers.iter().filter(|&&multiplier| multiplier != 0.0).count();
        let is_smooth = self.margin.softness(1.0) > 0.0;
        is_smooth
            && Shortcut::CrowdedMargin.is_on()
            && is_margin_crowded(inside(), at.weights.len())
    }

    /// The fit of a problem whose intercept is penalised.
    pub fn fit_at(&self, at: &Iterate, gap: Gap) -> Fit {
        let convergence = match gap.is_closed() {
            false if at.steps >= self.max_steps => Convergence::Unfinished,
            false if !(..=FINEST_PROOF).contains(&gap.relative()) => Convergence::Imprecise,
            _ => Convergence::Reached,
        };
        let sets = at.weights.chunks_exact(self.rows.width());
        let coefficients =
            sets.map(|set| &set[..set.len() - 1]).collect::<Vec<_>>().concat().into();
        let intercepts =
            self.rows.constant_weights(&at.weights).map(|w| self.rows.constant * w).collect();
        Fit { model: LinearModel { coefficients, intercepts }, iterations: at.steps, convergence }
    }

    /// The gap, trusting the iterate's scores, and given the weights less the rows' combination.
    fn gap(&self, at: &Iterate, residual: &[f64]) -> Result<Gap> {
        let count = self.margin.scores();
        let penalised = &at.weights[..self.penalised()];
        let (mut objective, mut of_rows) = (0.5 * dot(penalised, penalised), 0.0);
        let rows = at.scores.chunks_exact(count).zip(at.multipliers.chunks_exact(count));
        for (&label, (scores, multipliers)) in self.labels.iter().zip(rows) {
            objective += self.margin.loss(label, scores);
            of_rows += self.margin.gap(label, scores, multipliers);
        }
        if !(objective + of_rows).is_finite() {
            return Err(Error::Overflow { what: "the objective" });
        }
        let of_weights = 0.5 * dot(residual, residual);
        let [excess_of_rows, excess_of_weights] = match self.goal {
            Goal::Gap(share) => [of_rows.max(0.0), of_weights].map(|gap| gap / objective / share),
            Goal::Slopes(tolerance) => {
                // Slopes are judged by the multipliers alone, so the residual can shift each of two.
                let longest = self.rows.squared_norms.iter().copied().fold(0.0, f64::max);
                let shift = (longest * 2.0 * of_weights).sqrt();
                [self.crossing(at), 2.0 * shift].map(|fault| fault / tolerance)
            }
        };
        Ok(Gap { objective, of_rows, of_weights, excess_of_rows, excess_of_weights })
    }

    /// How far the steepest slope whose multiplier can rise lies above the least that can fall.
    fn crossing(&self, at: &Iterate) -> f64 {
        let (mut top, mut bottom) = (f64::NEG_INFINITY, f64::INFINITY);
        for ((&label, score), &value) in self.labels.iter().zip(&at.scores).zip(&at.multipliers) {
            let target = self.margin.target(label, 0);
            let (slope, bound) = (target - score, target * label.cost);
            top = if (value < bound.max(0.0)) & (slope > top) { slope } else { top };
            bottom = if (value > bound.min(0.0)) & (slope < bottom) { slope } else { bottom };
        }
        (top - bottom).max(0.0)
    }

    /// How many of the weights, from the first, are penalised.
    fn penalised(&self) -> usize {
        match self.goal {
            Goal::Gap(_) => self.margin.scores() * self.rows.width(),
            Goal::Slopes(_) => self.rows.x.columns(),
        }
    }

    /// The penalised weights less the multipliers' combination of the rows.
    fn residual(&self, at: &Iterate) -> Result<Vec<f64>> {
        let mut residual = vec![0.0; at.weights.len()];
        self.rows.combine(&at.multipliers, &mut residual, self.context)?;
        residual.iter_mut().for_each(|sum| *sum = -*sum);
        add_scaled(&mut residual, 1.0, &at.weights[..self.penalised()]);
        Ok(residual)
    }

    fn report(&self, at: &Iterate, method: &str, gap: Gap) {
        let (step, objective, gap) = (at.steps, gap.objective, gap.relative());
        self.context.progress(format_args!(
            "step {step}, {method}: objective {objective:.12e}, gap {gap:.1e}"
        ));
    }
}
