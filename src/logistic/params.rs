//! The parameters of a fit.

use super::log_loss;
use crate::error::Result;
use crate::matrix::Dataset;
use crate::runtime::Context;
use crate::solver::{Fit, Intercept, LinearModel, Problem, Settings};

/// The settings of [`LogisticRegression`](crate::LogisticRegression).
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
    /// Whether to apply Firth's correction, which needs two classes and an infinite `c`.
    pub firth: bool,
}

impl Default for LogisticParams {
    fn default() -> Self {
        Self {
            c: 1.0,
            l1_ratio: 0.0,
            intercept: Intercept::Free,
            tol: 1e-4,
            max_iter: 100,
            firth: false,
        }
    }
}

/// What [`Settings`] takes for each feature. Either may be empty.
#[derive(Debug, Default)]
pub(crate) struct PerColumn {
    pub factors: Vec<f64>,
    pub bounds: Vec<(f64, f64)>,
}

impl LogisticParams {
    pub(crate) fn settings<'a>(
        &self,
        PerColumn { factors, bounds }: &'a PerColumn,
    ) -> Settings<'a> {
        let Self { c, l1_ratio, tol, max_iter, .. } = *self;
        Settings { c, l1_ratio, factors, bounds, tol, max_iter }
    }

    /// The core's fit, which knows nothing of Firth's correction.
    pub(super) fn solve(
        &self,
        data: &Dataset,
        columns: &PerColumn,
        start: Option<&LinearModel>,
        context: &Context,
    ) -> Result<Fit> {
        let loss = log_loss(data.n_classes());
        Problem::with_data(data, &*loss, self.intercept, context, |problem| {
            problem.ensure_two_classes()?;
            problem.fit(&self.settings(columns), start)
        })
    }
}
