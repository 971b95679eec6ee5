//! Newton steps by conjugate gradients, from products with the Hessian.

use super::{Evaluated, Objective};
use crate::error::Result;
use crate::linalg::Precision;
use crate::runtime::Context;
use crate::solver::newton::conjugate_gradient::System;
use crate::solver::newton::{Care, Step, conjugate_gradient};
use crate::solver::sums::{Quantity, Query};

impl Objective<'_> {
    pub(super) fn iterative_step(
        &mut self,
        point: &[f64],
        downhill: Vec<f64>,
        ridge: &[f64],
        care: Care,
        context: &Context,
    ) -> Result<Step> {
        let query =
            Query { caution: self.caution(care), ..Query::new(Quantity::HessianProduct, point) };
        let precision = if care.is_exact { Precision::Double } else { Precision::Single };
        let (query, here) =
            (Query { precision, accuracy: care.accuracy, ..query }, self.evaluated(point)?.clone());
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
        // A step from the sketch is most of an exact one, for a small part of its price.
        let sketched = Query { precision: Precision::Single, ..query };
        let mut system =
            NewtonSystem { objective: self, query: sketched, ridge, context, products: 0 };
        let guess = (care.is_exact && self.rows.extent().has_sketch)
            .then(|| conjugate_gradient::solve(&mut system, downhill.clone(), None, care.accuracy))
            .transpose()?;
        system.query = query;
        let guess = guess.map(|step| step.change);
        let step = conjugate_gradient::solve(&mut system, downhill, guess, care.accuracy)?;
        let products = system.products;
        self.products += products;
        self.preconditioner.record(products);
        Ok(step)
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
