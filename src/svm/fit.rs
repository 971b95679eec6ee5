//! The classifier as Rust programs use it: its settings, and a model that owns its vectors.

use super::calibration::Calibration;
use super::kernel::Kernel;
use super::model::Voting;
use super::training::{Training, train};
use crate::error::{Result, ensure_size};
use crate::matrix::{Dataset, Matrix, Order};
use crate::memory::ensure_memory;
use crate::response::{Respond, Response};
use crate::runtime::Context;

/// The settings of [`Svc`].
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

/// A support vector classifier.
#[derive(Debug, Clone)]
pub struct Svc {
    training: Training,
    /// The support vectors, row after row. Empty for a precomputed kernel.
    vectors: Vec<f64>,
    columns: usize,
}

impl Svc {
    /// Fits the model.
    pub fn fit(data: &Dataset, params: &SvcParams, context: &Context) -> Result<Self> {
        let training = train(data, params, context)?;
        let rows = if training.machines.kernel == Kernel::Precomputed {
            &[]
        } else {
            &*training.machines.support
        };
        ensure_memory("the support vectors", &[rows.len(), data.n_features()])?;
        let vectors = data.x.select(rows).to_row_major().into_owned();
        Ok(Self { training, vectors, columns: data.n_features() })
    }

    /// The training rows that are support vectors, class after class.
    pub fn support(&self) -> &[usize] {
        &self.training.machines.support
    }

    /// Whether every pair of classes reached the tolerance within the limit on steps.
    pub fn converged(&self) -> bool {
        self.training.converged
    }
}

impl Respond for Svc {
    fn width(&self, response: Response) -> usize {
        self.training.machines.width(response, Voting::default())
    }

    fn respond(
        &self,
        x: &Matrix,
        response: Response,
        out: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        ensure_size("a row of X", x.columns(), self.columns)?;
        let vectors = Matrix::new(
            &self.vectors,
            self.vectors.len() / self.columns,
            self.columns,
            Order::RowMajor,
        )
        .ok();
        self.training.machines.respond(
            vectors.as_ref(),
            x,
            (response, Voting::default()),
            out,
            context,
        )
    }
}
