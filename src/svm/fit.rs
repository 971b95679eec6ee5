//! The classifier as Rust programs use it: a model that owns its vectors.

use super::kernel::Kernel;
use super::model::Voting;
use super::params::SvcParams;
use super::training::{Training, train};
use crate::error::{Result, ensure_size};
use crate::matrix::{Dataset, Matrix, Order};
use crate::memory::ensure_memory;
use crate::response::{Respond, Response};
use crate::runtime::Context;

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
