//! Smaller problems with the same optimum, or one near it.
//!
//! They change the speed alone: the whole problem still needs its own certificate, and if rounding
//! has spoiled their answer, Newton steps go on from it.

mod copies;
mod row_space;
mod screening;

pub(crate) use row_space::RowProducts;
pub(super) use screening::screen;

use super::Penalty;
use super::newton::{Limits, minimize};
use super::null_model::NullModel;
use super::objective::Objective;
use super::problem::Task;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::runtime::Context;
use copies::Copies;
use row_space::RowSpace;

/// What the reductions of some rows keep from one fit to the next.
#[derive(Default)]
pub(crate) struct Reductions {
    /// The products of the stored rows, if other selections of them need those too.
    pub row_products: Option<RowProducts>,
    row_space: Option<RowSpace>,
    copies: Option<Copies>,
}

impl Reductions {
    pub fn row_space(&mut self, task: Task) -> Result<&mut RowSpace> {
        let Task { data, settings, context, .. } = task;
        let space = match (self.row_space.take(), &self.row_products) {
            (Some(space), _) => space,
            (None, Some(products)) => RowSpace::new(task, products)?,
            (None, None) => RowSpace::new(task, &RowProducts::of(&data.x, settings, context)?)?,
        };
        Ok(self.row_space.insert(space))
    }

    pub fn copies(&mut self, x: &Matrix, context: &Context) -> Result<&Copies> {
        let copies = self.copies.take().map_or_else(|| Copies::find(x, context), Ok)?;
        Ok(self.copies.insert(copies))
    }
}

/// About the optimum of a `sample` that stands for rows of this `weight`, or `start` if that is nearer.
pub(super) fn fit_subsample(
    (mut sample, weight): (Objective, f64),
    penalty: &Penalty,
    null: &NullModel,
    start: Vec<f64>,
    context: &Context,
) -> Result<Vec<f64>> {
    let start = sample.better_of(start, null, penalty)?;
    let before = sample.value(&start, penalty)?;
    let limits = Limits { tolerance: 1.0, max_iterations: 8, negligible: 0.0, is_proved: false };
    let found = minimize(&mut sample, penalty, start.clone(), limits, &context.quiet())?;
    // On the sample, even the true optimum falls short by half a row for each parameter.
    let by_chance = weight / sample.size.rows as f64 * start.len() as f64;
    let is_near =
        start != null.point && before - sample.value(&found.last_evaluated, penalty)? < by_chance;
    Ok(if is_near { start } else { found.point })
}
