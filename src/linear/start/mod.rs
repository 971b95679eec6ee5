//! Starts from another problem with the same optimum: a smaller one, or the dual.
//!
//! They change the speed alone: the whole problem still needs its own certificate, and if rounding
//! has spoiled the start, Newton steps go on from it.

mod copies;
mod dual;
mod row_space;
mod screening;
mod shared_columns;

use copies::Copies;
pub(super) use dual::{DualStart, Swept};
pub(crate) use row_space::RowProducts;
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
pub(super) struct Reductions<'a> {
    /// Those of the stored rows, if other problems on them need these too.
    pub row_products: Option<&'a RowProducts>,
    /// Whether a dual start has been too slow, as it would be again with a weaker penalty.
    pub has_dual_crawled: bool,
    row_space: Option<RowSpace>,
    copies: Option<Option<Copies>>,
}

impl Reductions<'_> {
    /// The optimum by way of a smaller problem, if the shape of `data` offers one.
    pub fn solve(
        &mut self,
        data: &Dataset,
        settings: &Settings,
        fit: &mut FitSmaller,
        context: &Context,
    ) -> Result<Option<LinearModel<'static>>> {
        if !settings.is_plain() {
            return Ok(None);
        }
        if RowProducts::suit(&data.x, settings) {
            let space = match (self.row_space.take(), self.row_products) {
                (Some(space), _) => space,
                (None, Some(products)) => RowSpace::new(&data.x, products, context)?,
                (None, None) => {
                    RowSpace::new(&data.x, &RowProducts::of(&data.x, context)?, context)?
                }
            };
            return self.row_space.insert(space).solve(data, settings, fit, context).map(Some);
        }
        let copies = self.copies.get_or_insert_with(|| Copies::find(&data.x));
        copies.as_mut().map(|copies| copies.solve(data, settings, fit)).transpose()
    }
}
