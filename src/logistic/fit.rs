//! The settings of a fit, the penalty that they define, and its result.

use super::frame::{Frame, Intercept};
use super::model::LinearModel;
use super::solver::with_solver;
use crate::error::{Result, ensure_non_negative, ensure_parameter, ensure_positive};
use crate::matrix::Dataset;
use crate::optim::Penalty;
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
    /// The objective ends within about `tol²` of its minimum, relatively.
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
    pub(super) fn penalty(&self, frame: &Frame) -> Result<Penalty> {
        ensure_parameter("C", "above zero", self.c, self.c > 0.0)?;
        ensure_parameter(
            "l1_ratio",
            "between 0 and 1",
            self.l1_ratio,
            (0.0..=1.0).contains(&self.l1_ratio),
        )?;
        ensure_non_negative("tol", self.tol)?;
        let mut scales = frame.scaling.scales.clone();
        match self.intercept {
            Intercept::Absent => {}
            Intercept::Free => scales.push(0.0),
            Intercept::Penalised(constant) => {
                ensure_positive("intercept_scaling", constant)?;
                scales.push(constant.recip());
            }
        }
        // Beyond the cap, a coefficient is zero to all intents.
        let weights = |share: f64, power| {
            let weight = |scale: &f64| {
                ((share / self.c).min(1e290) * scale * scale.powi(power - 1)).min(1e290)
            };
            scales.iter().map(weight).collect::<Vec<_>>().repeat(frame.scores)
        };
        Ok(Penalty { lasso: weights(self.l1_ratio, 1), ridge: weights(1.0 - self.l1_ratio, 2) })
    }
}

/// How a fit ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Convergence {
    /// At the optimum.
    Reached,
    /// Short of the optimum, usually at the limit on iterations.
    Unfinished,
    /// There is no penalty and the classes are separated, so no finite optimum exists.
    Separated,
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
        with_solver(data, params.intercept, context, |solver| {
            solver.ensure_two_classes()?;
            solver.solve(params, start)
        })
    }
}
