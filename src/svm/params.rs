//! The settings of a fit.

use super::calibration::Calibration;
use super::kernel::Kernel;

/// The settings of [`Svc`](crate::Svc).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SvcParams {
    /// The cost of a unit of margin violation.
    pub c: f64,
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
