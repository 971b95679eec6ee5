//! The log loss as the optimiser sees it: exact values and gradients, with cheap curvature.
//!
//! Curvature only sets how fast the steps converge. So it is sampled, rounded to single precision
//! and reused at nearby points, until the optimiser finds that this holds it back.

use super::frame::Frame;
use super::plan::Plan;
use super::preconditioner::Preconditioner;
use super::rows::{Quantity, Query, Rows, assemble_hessian};
use crate::error::{Error, Result};
use crate::linalg::{Cholesky, Precision};
use crate::optim::{Evaluation, Loss, Penalty, Quadratic};
use crate::runtime::Context;

pub(super) struct Objective<'a> {
    rows: &'a dyn Rows,
    frame: &'a Frame,
    context: &'a Context<'a>,
    plan: Plan,
    /// Estimate the loss itself from one row in this many.
    thinning: usize,
    precision: Precision,
    /// Whether the penalty has no L1 part.
    is_smooth: bool,
    last: Option<Evaluated>,
    /// A sampled Hessian or a diagonal, and where it was taken.
    estimate: Option<(Evaluated, Quantity, Vec<f64>)>,
    preconditioner: Option<Preconditioner>,
    products_in_step: usize,
    products_since_blocks: usize,
}

/// A point, with the loss, its gradient and any triangles there.
#[derive(Clone)]
struct Evaluated {
    point: Vec<f64>,
    sums: Vec<f64>,
}

impl Evaluated {
    /// The curvature of the way to `other`, as a share of the loss. Its root is about how far the
    /// scores that matter have moved.
    fn distance(&self, other: &Self) -> f64 {
        let term =
            |i: usize| (self.point[i] - other.point[i]) * (self.sums[1 + i] - other.sums[1 + i]);
        (0..self.point.len()).map(term).sum::<f64>() / self.sums[0].min(other.sums[0])
    }
}

impl<'a> Objective<'a> {
    pub fn new(
        rows: &'a dyn Rows,
        frame: &'a Frame,
        plan: Plan,
        thinning: usize,
        context: &'a Context<'a>,
    ) -> Self {
        Self {
            rows,
            frame,
            context,
            plan,
            thinning,
            precision: Precision::Single,
            is_smooth: true,
            last: None,
            estimate: None,
            preconditioner: None,
            products_in_step: 0,
            products_since_blocks: 0,
        }
    }

    pub fn prepare_for(&mut self, penalty: &Penalty) {
        if self.is_smooth != penalty.is_smooth() {
            (self.is_smooth, self.last, self.estimate) = (!self.is_smooth, None, None);
        }
    }

    /// The thinning of a Hessian that needs a pass of its own.
    fn separate_thinning(&self) -> Option<usize> {
        self.plan.hessian_thinning.filter(|&thinning| thinning > self.thinning)
    }

    fn query<'b>(&self, quantity: Quantity, point: &'b [f64], thinning: usize) -> Query<'b> {
        // Only a factorisation can tell whether single precision was enough.
        let precision = if self.is_smooth { self.precision } else { Precision::Double };
        let keeps_curvature = self.plan.hessian_thinning.is_none();
        Query { thinning, precision, keeps_curvature, ..Query::new(quantity, point) }
    }

    fn evaluated(&mut self, point: &[f64]) -> Result<&Evaluated> {
        let is_fused = self.plan.hessian_thinning.is_some() && self.separate_thinning().is_none();
        let quantity = if is_fused { Quantity::Hessian } else { Quantity::Gradient };
        let last = match self.last.take() {
            Some(last) if last.point == point => last,
            _ => {
                let sums = self.rows.sum(&self.query(quantity, point, self.thinning))?;
                Evaluated { point: point.to_vec(), sums }
            }
        };
        Ok(self.last.insert(last))
    }

    /// The answer to `query`, or an earlier one from within the `distance`.
    fn estimated(&mut self, query: Query, distance: f64) -> Result<&[f64]> {
        let here = self.evaluated(query.point)?.clone();
        let is_near = |(there, quantity, _): &(Evaluated, Quantity, Vec<f64>)| {
            *quantity == query.quantity && here.distance(there) <= distance
        };
        let estimate = match self.estimate.take().filter(is_near) {
            Some(estimate) => estimate,
            None => (here, query.quantity, self.rows.sum(&query)?),
        };
        Ok(&self.estimate.insert(estimate).2)
    }

    /// Does `work` again in double precision, and keeps to that, if single left a pivot too small.
    fn with_enough_precision<T>(&mut self, work: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        match work(self) {
            Err(Error::Collinear { .. }) => {
                (self.precision, self.estimate) = (Precision::Double, None);
                self.last.take_if(|last| last.sums.len() > 1 + last.point.len());
                work(self)
            }
            outcome => outcome,
        }
    }
}

impl Loss for Objective<'_> {
    fn evaluate(&mut self, point: &[f64]) -> Result<Evaluation> {
        let sums = &self.evaluated(point)?.sums;
        Ok(Evaluation { value: sums[0], gradient: sums[1..=point.len()].to_vec() })
    }

    fn hessian(&mut self, point: &[f64]) -> Result<Option<Vec<f64>>> {
        let frame = self.frame;
        let sums = match self.separate_thinning() {
            _ if self.plan.hessian_thinning.is_none() => return Ok(None),
            // So near, the Hessian has changed by less than the error of its sample.
            Some(thinning) => {
                self.estimated(self.query(Quantity::Hessian, point, thinning), 4e-3)?
            }
            None => &self.evaluated(point)?.sums,
        };
        Ok(Some(assemble_hessian(sums, frame)))
    }

    fn factored_hessian(&mut self, point: &[f64], ridge: &[f64]) -> Result<Option<Cholesky>> {
        let (scores, width, len) = (self.frame.scores, self.frame.width(), self.frame.len());
        self.with_enough_precision(|this| {
            let Some(mut hessian) = this.hessian(point)? else { return Ok(None) };
            // The loss is flat when all classes move together, so curvature there changes no step.
            for column in (0..width).filter(|_| scores > 1) {
                let parameters = || (column..len).step_by(width);
                let mean =
                    parameters().map(|i| hessian[i * len + i]).sum::<f64>() / scores.pow(2) as f64;
                parameters().for_each(|i| parameters().for_each(|j| hessian[i * len + j] += mean));
            }
            hessian
                .iter_mut()
                .step_by(len + 1)
                .zip(ridge)
                .for_each(|(entry, ridge)| *entry += ridge);
            Cholesky::of_gram(hessian, len, this.precision, this.context).map(Some)
        })
    }

    fn use_exact_hessian(&mut self) -> bool {
        let Some(thinning) = self.plan.hessian_thinning else { return false };
        let was_rough =
            thinning > self.thinning || (self.is_smooth && self.precision == Precision::Single);
        if was_rough {
            self.plan.hessian_thinning = Some(1);
            (self.precision, self.last) = (Precision::Double, None);
        }
        was_rough
    }

    fn hessian_product(&mut self, point: &[f64], direction: &[f64]) -> Result<Vec<f64>> {
        self.products_in_step += 1;
        self.rows.sum(&Query { direction, ..Query::new(Quantity::HessianProduct, point) })
    }

    fn prepare_preconditioner(&mut self, point: &[f64], ridge: &[f64]) -> Result<()> {
        let products = std::mem::take(&mut self.products_in_step);
        self.products_since_blocks += products;
        let has_blocks = matches!(self.preconditioner, Some(Preconditioner::Blocks(_)));
        // Build blocks once slow steps have cost a fair part of that, so neither choice goes far
        // wrong. Stale blocks can also make steps quick but poor, so they expire in any case.
        let patience = match products {
            5.. => 0.5,
            _ if has_blocks => 2.0,
            _ => f64::INFINITY,
        };
        let due = self
            .plan
            .blocks
            .filter(|(_, cost)| self.products_since_blocks as f64 >= patience * cost);
        if due.is_none() && has_blocks {
            return Ok(());
        }
        self.preconditioner = None;
        let diagonal = self.estimated(Query::new(Quantity::Diagonal, point), 2e-2)?.to_vec();
        self.preconditioner = Some(match due {
            None => Preconditioner::diagonal(diagonal, self.frame, ridge),
            Some((thinning, _)) => self.with_enough_precision(|this| {
                this.products_since_blocks = 0;
                let query = this.query(Quantity::Block(0), point, thinning);
                Preconditioner::blocks(this.rows, query, &diagonal, this.frame, ridge, this.context)
            })?,
        });
        Ok(())
    }

    fn precondition(&self, vector: &mut [f64]) -> Result<()> {
        let apply = |preconditioner: &Preconditioner| {
            preconditioner.apply(vector, self.frame, self.context)
        };
        self.preconditioner.as_ref().map_or(Ok(()), apply)
    }

    fn restricted_hessian(
        &self,
        point: &[f64],
        coordinates: &[usize],
    ) -> Result<Box<dyn Quadratic + '_>> {
        self.rows.restricted_hessian(point, coordinates)
    }
}
