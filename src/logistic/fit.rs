//! The parameters of a fit, and its result.

use super::log_loss;
use crate::error::Result;
use crate::linear::design::Intercept;
use crate::linear::model::LinearModel;
use crate::linear::problem::Convergence;
use crate::linear::{Fit, Problem, Settings};
use crate::matrix::Dataset;
use crate::runtime::Context;

/// The settings of [`LogisticRegression`].
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct LogisticParams {
    /// The weight of the loss against the penalty. Infinity means no penalty.
    pub c: f64,
    /// The penalty is `l1_ratio · ‖w‖₁ + (1 - l1_ratio) · ‖w‖² / 2`.
    pub l1_ratio: f64,
    /// What becomes of the intercept.
    pub intercept: Intercept,
    /// The objective ends within `tol²` of its minimum, relatively.
    pub tol: f64,
    /// The most Newton steps.
    pub max_iter: usize,
}

impl Default for LogisticParams {
    fn default() -> Self {
        Self { c: 1.0, l1_ratio: 0.0, intercept: Intercept::Free, tol: 1e-4, max_iter: 100 }
    }
}

impl LogisticParams {
    pub(crate) fn settings(&self) -> Settings<'static> {
        let Self { c, l1_ratio, tol, max_iter, .. } = *self;
        Settings { c, l1_ratio, factors: &[], bounds: &[], tol, max_iter }
    }
}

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
        Self::resume(data, params, None, context)
    }

    pub(crate) fn resume(
        data: &Dataset,
        params: &LogisticParams,
        start: Option<&LinearModel>,
        context: &Context,
    ) -> Result<Self> {
        let loss = log_loss(data.n_classes());
        Problem::with_data(data, &*loss, params.intercept, context, |problem| {
            problem.ensure_two_classes()?;
            problem.solve(&params.settings(), start).map(Self::of)
        })
    }

    pub(crate) fn of(Fit { model, iterations, convergence }: Fit) -> Self {
        Self { model, iterations, convergence }
    }
}
