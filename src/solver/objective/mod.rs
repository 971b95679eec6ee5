//! The loss as the Newton loop sees it: exact values and gradients, and steps from cheap curvature.
//!
//! Curvature only sets how fast the steps converge. So it is sampled, rounded to single precision and
//! reused at nearby points, until the Newton loop asks for more care.

mod direct;
mod gauge;
mod iterative;
mod preconditioner;
mod stiff_rows;

use super::loss::RowLoss;
use super::newton::{
    Audit, Care, Equation, Evaluation, Explicit, Quadratic, Smooth, Step, Structure,
};
use super::null_model::NullModel;
use super::plan::{Size, Steps};
use super::sums::{Quantity, Query, Rows};
use super::{Design, Penalty, Shortcut, separates};
use crate::error::Result;
use crate::linalg::Precision;
use preconditioner::Preconditioner;

pub(crate) struct Objective<'a> {
    pub rows: &'a dyn Rows,
    design: &'a Design,
    pub loss: &'a dyn RowLoss,
    pub size: Size,
    steps: Steps,
    /// Estimate the loss itself from one row in this many.
    thinning: usize,
    /// Whether the penalty lets each column's coefficients for all scores move together.
    is_shiftable: Vec<bool>,
    last: Option<Evaluated>,
    /// An approximate Hessian, and where it was taken.
    reusable: Option<(Evaluated, Vec<f64>)>,
    /// Whether single precision has proved too little for the Hessian.
    needs_double: bool,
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
        Self {
            rows,
            design,
            loss,
            size: Size { rows: rows.size().rows / thinning, ..rows.size() },
            steps: Steps::Cholesky,
            thinning,
            is_shiftable: Vec::new(),
            last: None,
            reusable: None,
            needs_double: !Shortcut::SingleHessian.is_on(),
            is_near_the_end: false,
            audit_thinning: 1,
            preconditioner: Preconditioner::default(),
            preconditioned: None,
            products: 0,
        }
    }

    pub fn prepare_for(&mut self, penalty: &Penalty, steps: Steps) {
        let columns = 0..if self.design.scores > 1 { self.design.width() } else { 0 };
        self.is_shiftable = columns.map(|column| !penalty.has_corners(column)).collect();
        (self.steps, self.products, self.preconditioned) = (steps, 0, None);
    }

    /// The loss and the penalty.
    pub fn value(&mut self, point: &[f64], penalty: &Penalty) -> Result<f64> {
        self.last.take_if(|last| last.is_estimate);
        Ok(self.evaluated(point)?.sums[0] + penalty.value(point))
    }

    /// `start`, or the null model if that is better.
    pub fn better_of(
        &mut self,
        start: Vec<f64>,
        null: &NullModel,
        penalty: &Penalty,
    ) -> Result<Vec<f64>> {
        let is_low = |value: f64| value <= null.loss * (1.0 + 1e-12);
        // The penalty alone may settle it, without a pass.
        let is_better = start == null.point
            || (is_low(penalty.value(&start)) && is_low(self.value(&start, penalty)?));
        Ok(if is_better { start } else { null.point.clone() })
    }

    /// Whether steps come from a Hessian as a matrix, and not from the rows' cached curvature.
    fn forms_a_matrix(&self) -> bool {
        matches!(self.steps, Steps::FusedCholesky | Steps::Cholesky)
            || (self.steps == Steps::CoordinateDescent && self.size.suits_cholesky())
    }

    fn has_corners_in_several_scores(&self) -> bool {
        self.is_shiftable.contains(&false)
    }

    fn hessian_thinning(&self, count: usize, care: Care) -> usize {
        let is_sampled = !care.is_exact && Shortcut::SampledHessian.is_on();
        if is_sampled { self.size.hessian_thinning(count) } else { 1 }
    }

    fn caution(&self, care: Care) -> f64 {
        care.caution / self.rows.size().rows as f64
    }

    /// The answer to `query` on this objective's rows, thinned further by `thinning`, and scaled up.
    fn thinned(&self, query: Query, thinning: usize) -> Result<Vec<f64>> {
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
                let quantity = match self.steps {
                    Steps::FusedCholesky => Quantity::GradientAndHessian,
                    _ => Quantity::Gradient,
                };
                let caches_curvature = !self.forms_a_matrix();
                let precision = Precision::double_if(self.needs_double || self.is_near_the_end);
                let query = Query { caches_curvature, precision, ..Query::new(quantity, point) };
                let sums = self.thinned(query, 1)?;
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
        if is_known
            || self.steps != (Steps::SketchedConjugateGradients { estimates_gradients: true })
        {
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
        let thinning = if is_exact { 1 } else { self.size.certificate_thinning(coordinates.len()) };
        self.audit_thinning = thinning;
        let mut hessian =
            self.rows.sum(&Query { thinning, ..Query::hessian(point, coordinates) })?;
        self.regularise(&mut hessian, coordinates, ridge);
        Ok(hessian)
    }

    fn audit(&mut self, point: &[f64], direction: &[f64]) -> Result<Audit> {
        let thinning = self.audit_thinning;
        let query = Query { direction, thinning, ..Query::new(Quantity::Audit, point) };
        let mut product = self.rows.sum(&query)?;
        Ok(Audit { is_admissible: product.pop() == Some(0.0), product })
    }

    fn structure(&self) -> Structure {
        let has_flat_rows = !self.loss.has_endless_tail();
        Structure { rank: self.rows.size().rows, shiftable_sets: self.design.scores, has_flat_rows }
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

    fn newton_step(&mut self, equation: Equation) -> Result<Step> {
        let is_due = self.size.is_factoring_due(self.products, equation.care);
        if self.forms_a_matrix() || (is_due && !self.has_corners_in_several_scores()) {
            self.direct_step(equation)
        } else {
            self.iterative_step(equation)
        }
    }

    fn care_when_holding(&self, care: Care) -> Option<Care> {
        match self.steps {
            Steps::CoordinateDescent => None,
            // Which coordinates are held shows only in a close solve. Slow progress comes from those,
            // and not from the sketch.
            Steps::SketchedConjugateGradients { .. } => {
                Some(Care { accuracy: 0.1 * care.accuracy, is_exact: false, ..care })
            }
            _ => (!care.is_exact).then_some(care),
        }
    }

    fn quadratic(
        &mut self,
        point: &[f64],
        coordinates: &[usize],
        care: Care,
    ) -> Result<Box<dyn Quadratic + '_>> {
        let query = Query { caution: self.caution(care), ..Query::hessian(point, coordinates) };
        let size = coordinates.len();
        if !self.size.sweeps_a_matrix(size) {
            return self.rows.hessian_by_columns(&query);
        }
        let thinning = self.hessian_thinning(size, care);
        let mut matrix = self.thinned(query, thinning)?;
        // A column that the sample missed has no curvature there, so its step would have no end.
        if thinning > 1 && matrix.iter().step_by(size + 1).any(|&entry| entry == 0.0) {
            matrix = self.thinned(query, 1)?;
        }
        Ok(Box::new(Explicit::new(matrix)))
    }
}
