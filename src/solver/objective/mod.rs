//! The loss as the optimiser sees it: exact values and gradients, and steps from cheap curvature.
//!
//! Curvature only sets how fast the steps converge. So it is sampled, rounded to single precision and
//! reused at nearby points, until the optimiser asks for more care.

mod direct;
mod iterative;
mod preconditioner;

use super::cost::Costs;
use super::loss::RowLoss;
use super::newton::{Audit, Care, Evaluation, Explicit, Quadratic, Smooth, Step};
use super::sums::{Quantity, Query, Rows};
use super::{Design, Penalty, separates};
use crate::error::Result;
use crate::linalg::Precision;
use crate::runtime::Context;
use preconditioner::Preconditioner;

pub(super) struct Objective<'a> {
    rows: &'a dyn Rows,
    design: &'a Design,
    loss: &'a dyn RowLoss,
    costs: Costs,
    /// Estimate the loss itself from one row in this many.
    thinning: usize,
    /// Whether the penalty lets each column's coefficients for all scores move together.
    is_shiftable: Vec<bool>,
    /// Whether steps can come from linear solves, and not only from coordinate descent.
    is_smooth: bool,
    /// The coordinates that the step being sought may not move.
    held: Vec<usize>,
    last: Option<Evaluated>,
    /// An approximate Hessian, and where it was taken.
    estimate: Option<(Evaluated, Vec<f64>)>,
    precision: Precision,
    /// Whether the next step may be the last, which only a Hessian in double precision can certify.
    is_near_the_end: bool,
    audit_thinning: usize,
    preconditioner: Preconditioner,
    /// Where that was last brought up to date.
    preconditioned: Option<Evaluated>,
    /// The Hessian products so far.
    products: usize,
}

/// A point, with the answer to [`Quantity::Gradient`] or [`Quantity::GradientAndHessian`] there.
#[derive(Clone)]
struct Evaluated {
    point: Vec<f64>,
    sums: Vec<f64>,
    precision: Precision,
    /// Whether the answer is that to [`Quantity::SingleGradient`] instead.
    is_estimate: bool,
}

impl Evaluated {
    fn evaluation(&self) -> Evaluation {
        Evaluation { value: self.sums[0], gradient: self.sums[1..=self.point.len()].to_vec() }
    }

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
        design: &'a Design,
        loss: &'a dyn RowLoss,
        thinning: usize,
    ) -> Self {
        let mut extent = rows.extent();
        extent.rows /= thinning;
        Self {
            rows,
            design,
            loss,
            costs: Costs::new(design, extent),
            thinning,
            is_shiftable: Vec::new(),
            is_smooth: true,
            held: Vec::new(),
            last: None,
            estimate: None,
            precision: Precision::Single,
            is_near_the_end: false,
            audit_thinning: 1,
            preconditioner: Preconditioner::default(),
            preconditioned: None,
            products: 0,
        }
    }

    pub fn prepare_for(&mut self, penalty: &Penalty) {
        let columns = 0..if self.design.scores > 1 { self.design.width() } else { 0 };
        self.is_shiftable = columns.map(|column| !penalty.has_corners(column)).collect();
        self.is_smooth = penalty.is_smooth() || (self.design.scores == 1 && !penalty.has_lasso());
        (self.products, self.preconditioned) = (0, None);
    }

    fn caution(&self, care: Care) -> f64 {
        care.caution / self.rows.extent().rows as f64
    }

    /// The answer to `query` on this objective's rows, thinned further by `thinning`, and scaled up.
    fn estimated(&self, query: Query, thinning: usize) -> Result<Vec<f64>> {
        let thinning = thinning * self.thinning;
        let mut sums = self.rows.sum(&Query { thinning, ..query })?;
        if thinning > 1 {
            sums.iter_mut().for_each(|sum| *sum *= thinning as f64);
        }
        Ok(sums)
    }

    fn evaluated(&mut self, point: &[f64]) -> Result<&Evaluated> {
        let last = match self.last.take() {
            Some(last) if last.point == point => last,
            _ => {
                let brings_hessian = self.is_smooth && self.costs.brings_hessian();
                let quantity =
                    if brings_hessian { Quantity::GradientAndHessian } else { Quantity::Gradient };
                let caches_curvature = !self.costs.solves_directly();
                let precision =
                    if self.is_near_the_end { Precision::Double } else { self.precision };
                let query = Query { caches_curvature, precision, ..Query::new(quantity, point) };
                let sums = self.estimated(query, 1)?;
                Evaluated { point: point.to_vec(), sums, precision, is_estimate: false }
            }
        };
        Ok(self.last.insert(last))
    }
}

impl Smooth for Objective<'_> {
    fn evaluate(&mut self, point: &[f64]) -> Result<Evaluation> {
        self.last.take_if(|last| last.is_estimate);
        Ok(self.evaluated(point)?.evaluation())
    }

    fn estimate(&mut self, point: &[f64]) -> Result<Option<Evaluation>> {
        let is_known = self.last.as_ref().is_some_and(|last| last.point == point);
        if is_known || !self.is_smooth || !self.costs.estimates_gradients() {
            return Ok(None);
        }
        let query = Query { caches_curvature: true, ..Query::new(Quantity::SingleGradient, point) };
        let sums = self.rows.sum(&query)?;
        let is_finite = sums.iter().all(|sum| sum.is_finite());
        let (point, precision) = (point.to_vec(), Precision::Single);
        self.last = is_finite.then_some(Evaluated { point, sums, precision, is_estimate: true });
        Ok(self.last.as_ref().map(Evaluated::evaluation))
    }

    fn hessian(
        &mut self,
        point: &[f64],
        coordinates: &[usize],
        ridge: &[f64],
        is_exact: bool,
    ) -> Result<Vec<f64>> {
        let thinning =
            if is_exact { 1 } else { self.costs.certificate_thinning(coordinates.len()) };
        self.audit_thinning = thinning;
        let mut hessian = self.rows.sum(&Query {
            coordinates,
            thinning,
            ..Query::new(Quantity::Hessian, point)
        })?;
        self.regularise(&mut hessian, coordinates, ridge);
        Ok(hessian)
    }

    fn audit(&mut self, point: &[f64], direction: &[f64]) -> Result<Audit> {
        let query = Query {
            direction,
            thinning: self.audit_thinning,
            ..Query::new(Quantity::Audit, point)
        };
        let mut product = self.rows.sum(&query)?;
        Ok(Audit { is_admissible: product.pop() == Some(0.0), product })
    }

    fn rank(&self) -> usize {
        self.rows.extent().rows
    }

    fn shiftable_sets(&self) -> usize {
        self.design.scores
    }

    fn gradient_sizes(&mut self, point: &[f64]) -> Result<Vec<f64>> {
        self.rows.sum(&Query::new(Quantity::GradientSizes, point))
    }

    fn recedes(&mut self, direction: &[f64]) -> Result<bool> {
        // Intercepts alone separate nothing, though that of a class without rows can fall for ever.
        let (width, features) = (self.design.width(), self.design.features());
        let moves_a_feature =
            direction.chunks_exact(width).any(|own| own[..features].iter().any(|&x| x != 0.0));
        Ok(moves_a_feature
            && self.loss.has_endless_tail()
            && separates(self.rows, self.design, direction)?)
    }

    fn newton_step(
        &mut self,
        point: &[f64],
        downhill: Vec<f64>,
        ridge: &[f64],
        care: Care,
        context: &Context,
    ) -> Result<Step> {
        // Once products have cost more than the matrix would, conjugate gradients have had their chance.
        let patience = if care.is_exact { 1.0 } else { 8.0 };
        if self.costs.solves_directly()
            || self.products as f64 > patience * self.costs.matrix(point.len(), 1)
        {
            return self.direct_step(point, downhill, ridge, care, context);
        }
        self.iterative_step(point, downhill, ridge, care, context)
    }

    fn held_step(
        &mut self,
        point: &[f64],
        downhill: Vec<f64>,
        ridge: &[f64],
        held: &[usize],
        care: Care,
        context: &Context,
    ) -> Result<Option<Step>> {
        // With several scores, a solve takes each column's coefficients as free to move together.
        // And a matrix that must be formed anyway serves coordinate descent as well.
        if self.design.scores > 1 || (self.costs.solves_directly() && !self.costs.brings_hessian())
        {
            return Ok(None);
        }
        self.held = held.to_vec();
        let step = self.newton_step(point, downhill, ridge, care, context);
        self.held.clear();
        step.map(Some)
    }

    fn quadratic(
        &mut self,
        point: &[f64],
        coordinates: &[usize],
        care: Care,
    ) -> Result<Box<dyn Quadratic + '_>> {
        let query = Query {
            coordinates,
            caution: self.caution(care),
            ..Query::new(Quantity::Hessian, point)
        };
        let size = coordinates.len();
        if !self.costs.sweeps_a_matrix(size) {
            return self.rows.hessian_by_columns(&query, self.costs.largest_faces());
        }
        let thinning = if care.is_exact { 1 } else { self.costs.hessian_thinning(size) };
        let mut matrix = self.estimated(query, thinning)?;
        // A column that the sample missed has no curvature there, so its step would have no end.
        if thinning > 1 && matrix.iter().step_by(size + 1).any(|&entry| entry == 0.0) {
            matrix = self.estimated(query, 1)?;
        }
        Ok(Box::new(Explicit::new(matrix)))
    }
}
