//! Newton-type minimisation of a smooth convex loss plus an elastic-net penalty.
//!
//! One loop, in [`minimize`], takes steps from one of three methods: a Cholesky solve when the
//! Hessian is at hand, conjugate gradients when it is not, and coordinate descent when the penalty
//! has an L1 part. They know the loss only as a [`Loss`], but the loop's step lengths and its test
//! for stopping are tuned to the log loss.

mod conjugate_gradient;
mod coordinate_descent;
mod newton;
mod quadratic;

pub(crate) use newton::{Settings, minimize};
pub(crate) use quadratic::{Explicit, Quadratic};

use crate::error::Result;
use crate::linalg::Cholesky;

#[derive(Debug, Clone)]
pub(crate) struct Evaluation {
    pub value: f64,
    pub gradient: Vec<f64>,
}

/// A smooth convex function. Its value and gradient are exact, and its curvature need not be.
pub(crate) trait Loss {
    fn evaluate(&mut self, point: &[f64]) -> Result<Evaluation>;

    /// The whole Hessian, or `None` if there are too many parameters for that to pay.
    fn hessian(&mut self, point: &[f64]) -> Result<Option<Vec<f64>>>;

    /// That Hessian with `ridge` on its diagonal, factored.
    fn factored_hessian(&mut self, point: &[f64], ridge: &[f64]) -> Result<Option<Cholesky>>;

    /// Stops approximating the Hessian. Returns whether that changes anything.
    fn use_exact_hessian(&mut self) -> bool;

    fn hessian_product(&mut self, point: &[f64], direction: &[f64]) -> Result<Vec<f64>>;

    /// Readies [`Loss::precondition`] for the Hessian at `point` with `ridge` on its diagonal.
    fn prepare_preconditioner(&mut self, point: &[f64], ridge: &[f64]) -> Result<()>;

    /// Multiplies `vector` by an approximate inverse of that matrix.
    fn precondition(&self, vector: &mut [f64]) -> Result<()>;

    /// The Hessian at `point` for `coordinates` alone, when [`Loss::hessian`] gives none.
    fn restricted_hessian(
        &self,
        point: &[f64],
        coordinates: &[usize],
    ) -> Result<Box<dyn Quadratic + '_>>;
}

/// `Σ lasso[i] · |x[i]| + ridge[i] · x[i]² / 2`.
#[derive(Debug, Clone)]
pub(crate) struct Penalty {
    pub lasso: Vec<f64>,
    pub ridge: Vec<f64>,
}

impl Penalty {
    pub fn is_smooth(&self) -> bool {
        self.lasso.iter().all(|&weight| weight == 0.0)
    }

    fn value(&self, point: &[f64]) -> f64 {
        let terms = point.iter().zip(self.lasso.iter().zip(&self.ridge));
        terms.map(|(x, (lasso, ridge))| lasso * x.abs() + 0.5 * ridge * x * x).sum()
    }

    /// What `step` adds to the L1 part, summed term by term so that a small change survives.
    fn lasso_change(&self, point: &[f64], step: &[f64]) -> f64 {
        let terms = point.iter().zip(step).zip(&self.lasso);
        terms.map(|((&x, &step), lasso)| lasso * magnitude_change(x, step)).sum()
    }
}

/// `|x + step| - |x|`, exact unless the sign changes.
fn magnitude_change(x: f64, step: f64) -> f64 {
    if x * (x + step) > 0.0 { x.signum() * step } else { (x + step).abs() - x.abs() }
}
