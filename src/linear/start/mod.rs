//! Starts from a smaller problem with the same optimum.
//!
//! They change the speed alone: the whole problem still needs its own certificate, and if rounding
//! has spoiled the start, Newton steps go on from it.

mod copies;
mod row_space;
mod screening;

use copies::Copies;
use row_space::RowSpace;
pub(super) use screening::Screening;

use super::model::LinearModel;
use super::settings::Settings;
use crate::error::Result;
use crate::matrix::Dataset;
use crate::runtime::Context;

/// Fits other data with the same loss and intercept, perhaps from a model.
pub(super) type FitSmaller<'a> =
    dyn FnMut(&Dataset, &Settings, Option<&LinearModel>) -> Result<LinearModel<'static>> + 'a;

/// The smaller problems of some data, each prepared when it is first needed.
#[derive(Default)]
pub(super) struct Reductions {
    row_space: Option<RowSpace>,
    copies: Option<Option<Copies>>,
}

impl Reductions {
    /// The optimum by way of a smaller problem, if the shape of `data` offers one.
    pub fn solve(
        &mut self,
        data: &Dataset,
        settings: &Settings,
        fit: &mut FitSmaller,
        context: &Context,
    ) -> Result<Option<LinearModel<'static>>> {
        if !(settings.factors.is_empty() && settings.bounds.is_empty() && settings.c.is_finite()) {
            return Ok(None);
        }
        if settings.l1_ratio == 0.0 && RowSpace::suits(&data.x) {
            let space =
                self.row_space.take().map_or_else(|| RowSpace::new(&data.x, context), Ok)?;
            return self.row_space.insert(space).solve(data, settings, fit, context).map(Some);
        }
        let copies = self.copies.get_or_insert_with(|| Copies::find(&data.x));
        copies.as_mut().map(|copies| copies.solve(data, settings, fit)).transpose()
    }
}
