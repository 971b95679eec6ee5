//! One machine's problem, a point on the way to its solution, and the gap between them.

pub(crate) mod ascent;
pub(crate) mod descent;
pub(crate) mod margins;
pub(crate) mod proximal;
mod steps;
mod unpenalised;

pub(crate) use unpenalised::find_multipliers;

use crate::error::{Error, Result};
use crate::linalg::{Row, add_scaled, dot};
use crate::matrix::Matrix;
use crate::runtime::{Blocks, Context};
use crate::simd::*;
use margins::{Label, Margin};

/// The rows, each followed by a constant. Weights come in sets of [`PaddedRows::width`], one a score.
pub(crate) struct PaddedRows<'a> {
    pub x: Matrix<'a>,
    /// Zero if there is no intercept.
    pub constant: f64,
    /// Without the constant.
    pub squared_norms: Vec<f64>,
}

impl<'a> PaddedRows<'a> {
    pub fn new(x: Matrix<'a>, constant: f64, context: &Context) -> Result<Self> {
        let mut squared_norms = vec![0.0; x.rows()];
        let blocks = Blocks::new(x.rows(), x.values_per_row(), 0);
        context.for_each(true, blocks.zip(&mut squared_norms, 1), |(rows, norms)| {
            let mut scratch = Vec::new();
            for (row, norm) in rows.zip(norms) {
                let (Row::Dense(values) | Row::Sparse(_, values)) =
                    Row::read(&x, x.sparse(), row, &mut scratch);
                *norm = dot(values, values);
                if !(*norm + constant * constant).is_finite() {
                    x.ensure_finite(row..row + 1, false)?;
                    return Err(Error::Overflow { what: "the length of a row" });
                }
            }
            Ok(())
        })?;
        Ok(Self { x, constant, squared_norms })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.squared_norms.len()
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.x.columns() + 1
    }

    /// A row's squared length, with its constant.
    pub fn padded_norm(&self, row: usize) -> f64 {
        self.squared_norms[row] + self.constant * self.constant
    }

    pub fn mean_squared_norm(&self) -> f64 {
        self.squared_norms.iter().map(|norm| norm / self.len() as f64).sum()
    }

    /// The weight of the constant in each set of `weights`.
    pub fn constant_weights(&self, weights: &[f64]) -> impl Iterator<Item = f64> {
        weights[self.x.columns()..].iter().step_by(self.width()).copied()
    }

    #[inline(always)]
    pub fn read<'b>(&'b self, row: usize, scratch: &'b mut Vec<f64>) -> Row<'b> {
        Row::read(&self.x, self.x.sparse(), row, scratch)
    }

    /// A row times the set of `weights` for one score.
    #[inline(always)]
    pub fn dot<S: Simd>(&self, simd: S, row: Row, weights: &[f64], score: usize) -> f64 {
        let own = &weights[score * self.width()..][..self.width()];
        row.dot(simd, own) + self.constant * own[self.x.columns()]
    }

    /// Adds `factor` times a row to the set of `weights` for one score.
    #[inline(always)]
    pub fn add(&self, row: Row, factor: f64, weights: &mut [f64], score: usize) {
        self.add_sharing(row, factor, 1.0, weights, score);
    }

    /// As [`Self::add`], with only a `share` of the constant.
    #[inline(always)]
    pub fn add_sharing(
        &self,
        row: Row,
        factor: f64,
        share: f64,
        weights: &mut [f64],
        score: usize,
    ) {
        if factor != 0.0 {
            let own = &mut weights[score * self.width()..][..self.width()];
            row.add_to(own, factor);
            own[self.x.columns()] += factor * (share * self.constant);
        }
    }

    /// Sets `scores` to every row times every set of `weights`.
    pub fn score(&self, weights: &[f64], scores: &mut [f64], context: &Context) -> Result<()> {
        let count = weights.len() / self.width();
        let blocks = Blocks::new(self.len(), (self.x.values_per_row() + 16) * count, 0);
        context.for_each(true, blocks.zip(scores, count), |(rows, scores)| {
            let mut scratch = Vec::new();
            vectorized!(simd => {
                for (row, scores) in rows.zip(scores.chunks_exact_mut(count)) {
                    let row = self.read(row, &mut scratch);
                    for score in 0..count {
                        scores[score] = self.dot(simd, row, weights, score);
                    }
                }
            });
            Ok(())
        })
    }

    /// Adds each row, times each of its `factors`, to `weights`.
    pub fn combine(&self, factors: &[f64], weights: &mut [f64], context: &Context) -> Result<()> {
        let (count, mut scratch) = (weights.len() / self.width(), Vec::new());
        vectorized!(_ => {
            for (row, factors) in factors.chunks_exact(count).enumerate() {
                check_now_and_then(row, context)?;
                if factors.iter().any(|&factor| factor != 0.0) {
                    let row = self.read(row, &mut scratch);
                    for score in 0..count {
                        self.add(row, factors[score], weights, score);
                    }
                }
            }
            Ok(())
        })
    }
}

#[inline(always)]
pub(crate) fn check_now_and_then(turn: usize, context: &Context) -> Result<()> {
    if turn.is_multiple_of(1024) { context.check() } else { Ok(()) }
}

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
    pub fn origin(&self) -> Iterate {
        let zeros = |len: usize| vec![0.0; len * self.margin.scores()];
        let (weights, rows) = (zeros(self.rows.width()), self.rows.len());
        Iterate { weights, multipliers: zeros(rows), scores: zeros(rows), steps: 0 }
    }

    /// The gap, trusting the iterate's scores, and given the weights less the rows' combination.
    pub fn gap(&self, at: &Iterate, residual: &[f64]) -> Result<Gap> {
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
    pub fn penalised(&self) -> usize {
        match self.goal {
            Goal::Gap(_) => self.margin.scores() * self.rows.width(),
            Goal::Slopes(_) => self.rows.x.columns(),
        }
    }

    /// The penalised weights less the multipliers' combination of the rows.
    pub fn residual(&self, at: &Iterate) -> Result<Vec<f64>> {
        let mut residual = vec![0.0; at.weights.len()];
        self.rows.combine(&at.multipliers, &mut residual, self.context)?;
        residual.iter_mut().for_each(|sum| *sum = -*sum);
        add_scaled(&mut residual, 1.0, &at.weights[..self.penalised()]);
        Ok(residual)
    }

    pub fn report(&self, at: &Iterate, method: &str, gap: Gap) {
        let (step, objective, gap) = (at.steps, gap.objective, gap.relative());
        self.context.progress(format_args!(
            "step {step}, {method}: objective {objective:.12e}, gap {gap:.1e}"
        ));
    }
}
