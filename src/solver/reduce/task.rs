//! What every start is given.

use crate::error::Result;
use crate::matrix::Dataset;
use crate::runtime::Context;
use crate::solver::loss::RowLoss;
use crate::solver::{Design, LinearModel, Settings};

/// One fit of rows in memory.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub data: &'a Dataset<'a>,
    pub design: &'a Design,
    pub loss: &'a dyn RowLoss,
    pub settings: &'a Settings<'a>,
    pub context: &'a Context<'a>,
}

/// Fits other data with the same loss and intercept, perhaps from a model.
pub(super) type FitSmaller<'a> =
    dyn FnMut(&Dataset, &Settings, Option<&LinearModel>) -> Result<LinearModel<'static>> + 'a;
