//! Newton steps by conjugate gradients, from products with the Hessian.

use super::Objective;
use crate::error::Result;
use crate::linalg::Precision;
use crate::solver::newton::conjugate_gradient::MOST_PRODUCTS;
use crate::solver::newton::{Equation, Step, conjugate_gradient};
use crate::solver::plan::Steps;
use crate::solver::sums::{Quantity, Query};

impl Objective<'_> {
    pub(super) fn iterative_step(&mut self, equation: Equation) -> Result<Step> {
        let Equation { point, downhill, ridge, held, care, context } = equation;
        let has_sketch = matches!(self.steps, Steps::SketchedConjugateGradients { .. });
        let query = Query {
            precision: Precision::double_if(care.is_exact || !has_sketch),
            accuracy: care.accuracy,
            caution: self.caution(care),
            ..Query::new(Quantity::HessianProduct, point)
        };
        self.preconditioner.update(self.rows, query, self.design, ridge, context)?;
        let precondition = |vector: &mut [f64]| {
            held.iter().for_each(|&i| vector[i] = 0.0);
            self.preconditioner.apply(vector, self.design, context)?;
            held.iter().for_each(|&i| vector[i] = 0.0);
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
            MOST_PRODUCTS,
        )?;
        self.products += products;
        self.preconditioner.record(products);
        Ok(step)
    }
}
