//! The settings of a fit.

use super::calibration::Calibration;
use super::decomposition::Controls;
use super::kernel::Kernel;
use crate::error::{Result, ensure_parameter, ensure_positive};

/// The settings of [`Svc`](crate::Svc).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SvcParams {
    /// The cost of a unit of margin violation.
    pub c: f64,
    /// Takes the place of `c`: at most this share of the rows' weight violates the margin, and at
    /// least this share is in support vectors.
    pub nu: Option<f64>,
    /// `None` is the RBF kernel with the [`Kernel::scaled_gamma`] of the rows that have weight.
    pub kernel: Option<Kernel>,
    /// A factor on `c` for each class.
    pub class_weights: Option<Vec<f64>>,
    /// The largest violation of the optimality conditions to accept.
    pub tol: f64,
    /// Whether to set aside variables that have settled at a bound.
    pub shrinking: bool,
    /// Mebibytes for kernel values, over all threads.
    pub cache_size: f64,
    /// The most steps for one pair of classes. `None` is ten million, or 100 a row if that is more.
    /// A step moves two rows, or with the linear kernel may move the whole plane.
    pub max_iter: Option<usize>,
    /// How to estimate probabilities, if at all.
    pub calibration: Option<Calibration>,
    /// Seeds the calibration folds.
    pub seed: u64,
}

impl Default for SvcParams {
    fn default() -> Self {
        Self {
            c: 1.0,
            nu: None,
            kernel: None,
            class_weights: None,
            tol: 1e-3,
            shrinking: true,
            cache_size: 200.0,
            max_iter: None,
            calibration: None,
            seed: 0,
        }
    }
}

impl SvcParams {
    pub(super) fn check(&self) -> Result<()> {
        ensure_parameter("C", "above zero", self.c, self.c > 0.0)?;
        if let Some(nu) = self.nu {
            ensure_parameter("nu", "above 0 and at most 1", nu, nu > 0.0 && nu <= 1.0)?;
        }
        ensure_positive("tol", self.tol)?;
        ensure_positive("cache_size", self.cache_size)
    }

    pub(super) fn cache_bytes(&self) -> f64 {
        self.cache_size * 1048576.0
    }

    /// For a problem of so many `rows`, with a `budget` of bytes.
    pub(super) fn controls(&self, rows: usize, budget: usize) -> Controls {
        let max_steps = self.max_iter.unwrap_or((100 * rows).max(10_000_000));
        Controls { tolerance: self.tol, shrinking: self.shrinking, budget, max_steps }
    }
}
