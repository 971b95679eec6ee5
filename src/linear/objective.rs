//! The loss as the optimiser sees it: exact values and gradients, and steps from cheap curvature.
//!
//! Curvature only sets how fast the steps converge. So it is sampled, rounded to single precision and
//! reused at nearby points, until the optimiser asks for more care.

use super::design::{Design, centre_over_scores};
use super::loss::RowLoss;
use super::method::{Costs, lengthening};
use super::preconditioner::Preconditioner;
use super::rows::{Quantity, Query, Rows};
use super::separation::separates;
use crate::error::Result;
use crate::linalg::{Cholesky, Precision, dot};
use crate::optim::conjugate_gradient::{self, System};
use crate::optim::{Audit, Care, Evaluation, Explicit, Penalty, Quadratic, Smooth, Step, StepKind};
use crate::runtime::Context;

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
    /// A rough Hessian, and where it was taken.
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
                let keeps_curvature = !self.costs.solves_directly();
                let precision =
                    if self.is_near_the_end { Precision::Double } else { self.precision };
                let query = Query { keeps_curvature, precision, ..Query::new(quantity, point) };
                Evaluated { point: point.to_vec(), sums: self.estimated(query, 1)?, precision }
            }
        };
        Ok(self.last.insert(last))
    }

    /// Adds the ridge. Where a column's coefficients can move together, the loss is flat, the optimum
    /// has them sum to zero, and so the ridge acts on their differences alone. That leaves the matrix
    /// singular, so it also gets a stiffness that changes no difference between them.
    fn regularise(&self, hessian: &mut [f64], coordinates: &[usize], ridge: &[f64]) {
        let (size, width, scores) = (coordinates.len(), self.design.width(), self.design.scores);
        coordinates.iter().enumerate().for_each(|(a, &i)| hessian[a * (size + 1)] += ridge[i]);
        for &column in coordinates.iter().filter(|&&i| self.is_shiftable.get(i) == Some(&true)) {
            let find = |score| coordinates.binary_search(&(score * width + column)).ok();
            let Some(own) = (0..scores).map(find).collect::<Option<Vec<usize>>>() else { continue };
            let diagonal: Vec<f64> = own.iter().map(|a| hessian[a * (size + 1)]).collect();
            let total = diagonal.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            for (&a, first) in own.iter().zip(&diagonal) {
                for (&b, second) in own.iter().zip(&diagonal) {
                    hessian[a * size + b] +=
                        first * (second / total) - ridge[column] / scores as f64;
                }
            }
        }
    }

    /// A Hessian that is good enough for `care`, and the precision of its products.
    fn rough_hessian(
        &mut self,
        point: &[f64],
        all: &[usize],
        care: Care,
    ) -> Result<(Vec<f64>, Precision)> {
        let query = Query {
            coordinates: all,
            caution: self.caution(care),
            ..Query::new(Quantity::Hessian, point)
        };
        if care.is_exact || care.caution > 0.0 {
            return Ok((self.estimated(query, 1)?, Precision::Double));
        }
        let here = self.evaluated(point)?.clone();
        // So near, the Hessian has changed by less than the error of a sample.
        let estimate = match self.estimate.take() {
            Some(estimate) if here.distance(&estimate.0) <= 4e-3 => estimate,
            _ => {
                let query = Query { precision: self.precision, ..query };
                (here, self.estimated(query, self.costs.hessian_thinning(all.len()))?)
            }
        };
        Ok((self.estimate.insert(estimate).1.clone(), self.precision))
    }

    fn direct_step(
        &mut self,
        point: &[f64],
        downhill: Vec<f64>,
        ridge: &[f64],
        care: Care,
        context: &Context,
    ) -> Result<Step> {
        let (len, all) = (point.len(), Vec::from_iter(0..point.len()));
        let is_sampled =
            !(self.costs.brings_hessian() || care.is_exact) && self.costs.hessian_thinning(len) > 1;
        let Evaluated { sums, precision, .. } = self.evaluated(point)?;
        let is_wanted = care.caution == 0.0 && !(care.is_exact && *precision == Precision::Single);
        let (value, brought) = (sums[0], sums[1 + len..].split_first().filter(|_| is_wanted));
        let longest_row =
            brought.map_or(f64::INFINITY, |(fourth_powers, _)| fourth_powers.powf(0.25));
        let (mut hessian, precision) = match brought {
            Some((_, hessian)) => (hessian.to_vec(), *precision),
            None => self.rough_hessian(point, &all, care)?,
        };
        self.regularise(&mut hessian, &all, ridge);
        for &i in &self.held {
            (0..len).for_each(|j| (hessian[i * len + j], hessian[j * len + i]) = (0.0, 0.0));
            hessian[i * (len + 1)] = 1.0;
        }
        let sound = Cholesky::new(hessian.clone(), len, precision.least_pivot(), context)?;
        let is_sound = sound.dependent().is_empty();
        if !is_sound && precision == Precision::Single {
            (self.precision, self.estimate) = (Precision::Double, None);
            self.last.take_if(|last| last.sums.len() > 1 + len);
            return self.direct_step(point, downhill, ridge, care, context);
        }
        let mut step = downhill.clone();
        if is_sound { sound } else { Cholesky::damped(&hessian, len, context)? }.solve(&mut step);
        let gain = 0.5 * dot(&step, &downhill) / value;
        self.is_near_the_end = care.is_exact || gain <= 5e-4;
        centre_over_scores(&mut step, self.design.width());
        let is_short =
            |part: &[f64]| longest_row * dot(part, part).sqrt() <= self.loss.safe_change();
        let is_certain = is_sound && step.chunks_exact(self.design.width()).all(is_short);
        if !is_certain && !care.is_exact && self.loss.has_endless_tail() {
            step.iter_mut().for_each(|change| *change *= lengthening(gain));
        }
        let kind = match () {
            () if is_certain => StepKind::Certain,
            () if is_sampled => StepKind::Sampled,
            () => StepKind::Direct,
        };
        Ok(Step::complete(step, kind))
    }
}

impl Smooth for Objective<'_> {
    fn evaluate(&mut self, point: &[f64]) -> Result<Evaluation> {
        let sums = &self.evaluated(point)?.sums;
        Ok(Evaluation { value: sums[0], gradient: sums[1..=point.len()].to_vec() })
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
        let query =
            Query { caution: self.caution(care), ..Query::new(Quantity::HessianProduct, point) };
        let precision = if care.is_exact { Precision::Double } else { Precision::Single };
        let (query, here) = (Query { precision, ..query }, self.evaluated(point)?.clone());
        let is_near = |there: &Evaluated| here.distance(there) <= 2e-2 && !care.is_exact;
        if !self.preconditioned.as_ref().is_some_and(is_near)
            || self.preconditioner.is_due(self.costs)
        {
            self.preconditioner.update(
                self.rows,
                query,
                self.design,
                ridge,
                self.costs,
                context,
            )?;
            self.preconditioned = Some(here);
        }
        let mut system = NewtonSystem { objective: self, query, ridge, context, products: 0 };
        let step = conjugate_gradient::solve(&mut system, downhill, care.accuracy)?;
        let products = system.products;
        self.products += products;
        self.preconditioner.record(products);
        Ok(step)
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
        Ok(Box::new(Explicit::new(self.estimated(query, thinning)?)))
    }
}

struct NewtonSystem<'a, 'b> {
    objective: &'a Objective<'b>,
    query: Query<'a>,
    ridge: &'a [f64],
    context: &'a Context<'a>,
    products: usize,
}

impl System for NewtonSystem<'_, '_> {
    fn multiply(&mut self, direction: &[f64]) -> Result<Vec<f64>> {
        self.products += 1;
        let mut product = self.objective.rows.sum(&Query { direction, ..self.query })?;
        product
            .iter_mut()
            .zip(self.ridge)
            .zip(direction)
            .for_each(|((sum, ridge), x)| *sum += ridge * x);
        Ok(product)
    }

    fn precondition(&self, vector: &mut [f64]) -> Result<()> {
        let Objective { preconditioner, design, held, .. } = self.objective;
        held.iter().for_each(|&i| vector[i] = 0.0);
        preconditioner.apply(vector, design, self.context)?;
        held.iter().for_each(|&i| vector[i] = 0.0);
        Ok(())
    }
}
