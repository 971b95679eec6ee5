//! Newton steps by conjugate gradients, from products with the Hessian.

use super::Objective;
use super::gauge::Gauge;
use crate::error::Result;
use crate::linalg::Precision;
use crate::solver::Shortcut;
use crate::solver::newton::conjugate_gradient::MOST_PRODUCTS;
use crate::solver::newton::{Equation, Step, conjugate_gradient};
use crate::solver::plan::Steps;
use crate::solver::sums::{Quantity, Query};

/// A lasso's free coordinates can be collinear. Coordinate descent takes over if so many do not suffice.
const MOST_PRODUCTS_WITH_CORNERS: usize = 60;

impl Objective<'_> {
    pub(super) fn iterative_step(&mut self, equation: Equation) -> Result<Step> {
        let Equation { point, downhill, ridge, held, care, context } = equation;
        let has_sketch = matches!(self.steps, Steps::SketchedConjugateGradients { .. });
        let query = Query {
            precision: Precision::double_if(care.is_exact || !has_sketch),
            accuracy: if care.is_exact { 0.0 } else { care.accuracy },
            caution: self.caution(care),
            ..Query::new(Quantity::HessianProduct, point)
        };
        let here = self.evaluated(point)?.clone();
        let may_reuse = !care.is_exact && Shortcut::ReusedPreconditioner.is_on();
        let is_near =
            self.preconditioned.as_ref().is_some_and(|there| here.distance(there) <= 2e-2);
        if !(may_reuse && is_near) || self.preconditioner.is_due(self.size) {
            self.preconditioner.update(self.rows, query, self.design, ridge, context)?;
            self.preconditioned = Some(here);
        }
        let has_corners = self.has_corners_in_several_scores();
        let gauge = Gauge::new(self.design, held, has_corners);
        let precondition = |vector: &mut [f64]| {
            gauge.balance(vector);
            self.preconditioner.apply(vector, self.design, context)?;
            gauge.fix(vector);
            Ok(())
        };
        let mut products = 0;
        let multiply = |direction: &[f64]| {
            products += 1;
            let mut product = self.rows.sum(&Query { direction, ..query })?;
            (0..product.len()).for_each(|i| product[i] += ridge[i] * direction[i]);
            Ok(product)
        };
        let step = conjugate_gradient::solve(
            multiply,
            precondition,
            downhill,
            care.accuracy,
            if has_corners { MOST_PRODUCTS_WITH_CORNERS } else { MOST_PRODUCTS },
        )?;
        if has_corners && !step.is_complete {
            self.steps = Steps::CoordinateDescent;
        }
        self.products += products;
        self.preconditioner.record(products);
        Ok(step)
    }
}
