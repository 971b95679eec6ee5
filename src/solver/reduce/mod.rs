//! Starts from another problem with the same optimum: a smaller one, or the dual.
//!
//! They change the speed alone: the whole problem still needs its own certificate, and if rounding
//! has spoiled the start, Newton steps go on from it.

mod copies;
mod row_space;
mod screening;
mod task;

pub(crate) use row_space::RowProducts;
pub(super) use task::Task;

use super::dual::smooth;
use super::dual::smooth::Reach;
use super::newton::Smooth;
use super::{LinearModel, Penalty, Settings};
use crate::error::Result;
use crate::matrix::Dataset;
use copies::Copies;
use row_space::RowSpace;
use screening::Screening;
use task::FitSmaller;

pub(super) struct Start {
    pub model: LinearModel<'static>,
    /// The steps that led to what seems to be the optimum. Without any, it is only a start.
    pub steps: usize,
}

/// The other problems of some data, each prepared when it is first needed.
#[derive(Default)]
pub(super) struct Shortcuts<'a> {
    row_products: Option<&'a RowProducts>,
    row_space: Option<RowSpace>,
    copies: Option<Option<Copies>>,
    /// Whether the dual has been too slow, as it would be again with a weaker penalty.
    has_dual_crawled: bool,
}

impl<'a> Shortcuts<'a> {
    /// With the products of the stored rows, if other selections of them need those too.
    pub fn sharing(row_products: Option<&'a RowProducts>) -> Self {
        Self { row_products, ..Self::default() }
    }

    /// Takes the one route that the shape of the task suits, if any does.
    ///
    /// `start` is the best point so far, and `null` the best without features.
    pub fn find(
        &mut self,
        task: Task,
        penalty: &Penalty,
        [start, null]: [&[f64]; 2],
        objective: &mut dyn Smooth,
        fit: impl Fn(&Dataset, &Settings, Option<&LinearModel>) -> Result<Start>,
    ) -> Result<Option<Start>> {
        let Task { data, settings, .. } = task;
        if !settings.is_plain() {
            return Ok(None);
        }
        if smooth::suits(task) && !self.has_dual_crawled {
            let reach = smooth::solve(task, &task.design.to_model(null).intercepts)?;
            self.has_dual_crawled = !matches!(reach, Reach::Done(_));
            match reach {
                Reach::Done(model) => return Ok(Some(Start { model, steps: 1 })),
                Reach::Near(model) if start == null => return Ok(Some(Start { model, steps: 0 })),
                _ => {}
            }
        }
        let mut steps = 0;
        let fit: &mut FitSmaller = &mut |data, settings, start| {
            fit(data, settings, start)
                .inspect(|found| steps += found.steps)
                .map(|found| found.model)
        };
        let model = if Screening::suits(task) {
            Some(Screening { task, penalty }.solve(start, objective, fit)?)
        } else if RowProducts::suit(&data.x, settings) {
            Some(self.row_space(task)?.solve(data, settings, fit, task.context)?)
        } else {
            let copies = self.copies.get_or_insert_with(|| Copies::find(&data.x));
            copies.as_mut().map(|copies| copies.solve(data, settings, fit)).transpose()?
        };
        Ok(model.map(|model| Start { model, steps }))
    }

    fn row_space(&mut self, Task { data, context, .. }: Task) -> Result<&mut RowSpace> {
        let space = match (self.row_space.take(), self.row_products) {
            (Some(space), _) => space,
            (None, Some(products)) => RowSpace::new(&data.x, products, context)?,
            (None, None) => RowSpace::new(&data.x, &RowProducts::of(&data.x, context)?, context)?,
        };
        Ok(self.row_space.insert(space))
    }
}
