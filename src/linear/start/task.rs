//! What every start is given.

use crate::error::Result;
use crate::linear::design::Design;
use crate::linear::loss::RowLoss;
use crate::linear::model::LinearModel;
use crate::linear::settings::Settings;
use crate::matrix::Dataset;
use crate::runtime::Context;

/// One fit of rows in memory.
#[derive(Clone, Copy)]
pub(in crate::linear) struct Task<'a> {
    pub data: &'a Dataset<'a>,
    pub design: &'a Design,
    pub loss: &'a dyn RowLoss,
    pub settings: &'a Settings<'a>,
    pub context: &'a Context<'a>,
}

/// Fits other data with the same loss and intercept, perhaps from a model.
pub(super) type FitSmaller<'a> =
    dyn FnMut(&Dataset, &Settings, Option<&LinearModel>) -> Result<LinearModel<'static>> + 'a;
