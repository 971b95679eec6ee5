//! What the Newton loop asks of a loss, and what it knows at a point.

use super::{Explicit, Quadratic};
use crate::error::Result;
use crate::linalg::Cholesky;
use crate::runtime::Context;
use crate::solver::Penalty;

#[derive(Debug, Clone)]
pub(crate) struct Evaluation {
    pub value: f64,
    pub gradient: Vec<f64>,
}

/// How much the curvature behind a step may cut corners.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Care {
    /// The share of the step's gain that an iterative solver may leave.
    pub accuracy: f64,
    /// Whether sampled, stale and single-precision curvature have stopped being good enough.
    pub is_exact: bool,
    /// What it is taken to cost, on top of the loss, to move all rows by their distances from the
    /// boundary. A far row has no curvature, so without this a step can throw it anywhere.
    pub caution: f64,
}

impl Care {
    /// The accuracy that is asked far from the optimum.
    pub const LOOSEST: f64 = 0.03;
}

#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub change: Vec<f64>,
    /// Whether the step's own problem was solved, so that a small step suggests a small gap.
    pub is_complete: bool,
    pub kind: StepKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StepKind {
    /// The exact Newton step, and so short that no row's curvature changes much along it. It lowers
    /// the objective, and is its own certificate.
    Certain,
    /// It costs about as much as an evaluation.
    Direct,
    /// It comes from a sample of the rows, and costs much less than an evaluation.
    Sampled,
    /// It costs many evaluations, so that a search along it is cheap in comparison.
    Iterative,
}

impl Step {
    pub fn complete(change: Vec<f64>, kind: StepKind) -> Self {
        Self { change, is_complete: true, kind }
    }
}

/// Newton's equation at a point: `(Hessian + ridge) · step = downhill`.
#[derive(Clone, Copy)]
pub(crate) struct Equation<'a> {
    pub point: &'a [f64],
    pub downhill: &'a [f64],
    pub ridge: &'a [f64],
    /// The coordinates that may not move, where `downhill` is zero.
    pub held: &'a [usize],
    pub care: Care,
    pub context: &'a Context<'a>,
}

/// What becomes of the rows' slopes if each follows its curvature along a direction.
#[derive(Debug, Clone)]
pub(crate) struct Audit {
    /// The change in the gradient, which is the Hessian times the direction.
    pub product: Vec<f64>,
    /// Whether each row's new slope is one that its loss has somewhere.
    pub is_admissible: bool,
}

/// Where the Hessian is singular.
pub(crate) struct Structure {
    /// About the highest that it can have, which is the number of rows.
    pub rank: usize,
    /// The equal runs of a point, if adding one vector to each of them leaves the loss as it is.
    pub shiftable_sets: usize,
    /// Whether rows can lose all their curvature.
    pub has_flat_rows: bool,
}

/// A sum over rows of convex losses that are never negative. Value and gradient are exact.
///
/// The first three methods make a complete loss. The others make a large one fast.
pub(crate) trait Smooth {
    fn evaluate(&mut self, point: &[f64]) -> Result<Evaluation>;

    /// The Hessian on some `coordinates`, in rising order, with their `ridge` on its diagonal.
    ///
    /// Unless `is_exact`, it may leave rows out. It must not scale up the rest, so that it stays
    /// below the true Hessian.
    fn hessian(
        &mut self,
        point: &[f64],
        coordinates: &[usize],
        ridge: &[f64],
        is_exact: bool,
    ) -> Result<Vec<f64>>;

    /// Audits `direction` on the rows of the last [`Smooth::hessian`].
    fn audit(&mut self, point: &[f64], direction: &[f64]) -> Result<Audit>;

    /// An evaluation to about six digits, if there is a much quicker way to one.
    fn estimate(&mut self, _point: &[f64]) -> Result<Option<Evaluation>> {
        Ok(None)
    }

    fn structure(&self) -> Structure {
        Structure { rank: usize::MAX, shiftable_sets: 1, has_flat_rows: false }
    }

    /// For each entry of the gradient, the sum of the sizes of its terms, which sets its rounding.
    fn gradient_sizes(&mut self, point: &[f64]) -> Result<Vec<f64>> {
        Ok(vec![0.0; point.len()])
    }

    /// Whether the loss falls for ever along `direction`, or along a part of it.
    fn recedes(&mut self, _direction: &[f64]) -> Result<bool> {
        Ok(false)
    }

    /// Solves the equation, or one near it.
    fn newton_step(
        &mut self,
        Equation { point, downhill, ridge, context, .. }: Equation,
    ) -> Result<Step> {
        let hessian = self.hessian(point, &Vec::from_iter(0..point.len()), ridge, true)?;
        let mut step = downhill.to_vec();
        Cholesky::damped(&hessian, point.len(), context)?.solve(&mut step);
        Ok(Step::complete(step, StepKind::Direct))
    }

    /// The care with which that should hold coordinates, if it can and beats coordinate descent.
    fn care_when_holding(&self, _care: Care) -> Option<Care> {
        None
    }

    /// The Hessian on some `coordinates`, or a matrix near it, as coordinate descent reads it.
    fn quadratic(
        &mut self,
        point: &[f64],
        coordinates: &[usize],
        _care: Care,
    ) -> Result<Box<dyn Quadratic + '_>> {
        let no_ridge = vec![0.0; point.len()];
        Ok(Box::new(Explicit::new(self.hessian(point, coordinates, &no_ridge, true)?)))
    }
}

/// A point, and what is known there.
pub(crate) struct Position {
    pub point: Vec<f64>,
    /// The whole objective.
    pub value: f64,
    /// The gradient of the loss and the ridge.
    pub gradient: Vec<f64>,
    /// Whether these are estimates, which can prove nothing.
    pub is_estimate: bool,
}

impl Position {
    pub fn new(loss: &mut dyn Smooth, penalty: &Penalty, point: Vec<f64>) -> Result<Self> {
        Ok(Self::with(loss.evaluate(&point)?, penalty, point, false))
    }

    /// The same from [`Smooth::estimate`], where the loss offers that.
    pub fn estimated(loss: &mut dyn Smooth, penalty: &Penalty, point: Vec<f64>) -> Result<Self> {
        match loss.estimate(&point)? {
            Some(estimate) => Ok(Self::with(estimate, penalty, point, true)),
            None => Self::new(loss, penalty, point),
        }
    }

    fn with(loss: Evaluation, penalty: &Penalty, point: Vec<f64>, is_estimate: bool) -> Self {
        let Evaluation { value, mut gradient } = loss;
        for ((slope, ridge), x) in gradient.iter_mut().zip(&penalty.ridge).zip(&point) {
            *slope += ridge * x;
        }
        Self { value: value + penalty.value(&point), gradient, point, is_estimate }
    }
}
