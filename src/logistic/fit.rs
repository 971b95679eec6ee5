//! A fit, and its result.

use super::firth;
use super::params::{LogisticParams, PerColumn};
use crate::error::{Result, ensure_parameter};
use crate::matrix::Dataset;
use crate::runtime::Context;
use crate::solver::{Convergence, Fit, LinearModel};

/// A logistic regression: binary for two classes, and softmax for more.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LogisticRegression {
    /// The coefficients, which also make the predictions.
    pub model: LinearModel<'static>,
    /// The Newton steps taken.
    pub iterations: usize,
    /// How the fit ended.
    pub convergence: Convergence,
}

impl LogisticRegression {
    /// Fits the model, choosing a method from the shape of the problem.
    pub fn fit(data: &Dataset, params: &LogisticParams, context: &Context) -> Result<Self> {
        Self::resume(data, params, &PerColumn::default(), None, context)
    }

    pub(crate) fn resume(
        data: &Dataset,
        params: &LogisticParams,
        columns: &PerColumn,
        start: Option<&LinearModel>,
        context: &Context,
    ) -> Result<Self> {
        let bounded = columns.bounds.len();
        let is_possible = !params.firth || bounded == 0;
        ensure_parameter("the number of bounds", "0 with firth", bounded as f64, is_possible)?;
        Ok(Self::of(match params.firth {
            true => firth::fit(data, params, start, context)?,
            false => params.solve(data, columns, start, context)?,
        }))
    }

    pub(crate) fn of(Fit { model, iterations, convergence }: Fit) -> Self {
        Self { model, iterations, convergence }
    }
}
