//! The fitted classifier.

use std::sync::Arc;

use super::kernel::Kernel;
use super::model::{Machines, Voting};
use super::params::SvcParams;
use super::training::{Training, train};
use super::vectors::SupportVectors;
use crate::error::{Result, ensure_size};
use crate::matrix::{Dataset, Matrix, Sparse};
use crate::memory::{collected, ensure_memory};
use crate::response::{Respond, Response};
use crate::runtime::Context;

/// A support vector classifier. Its pairs of classes run (0, 1), (0, 2), … (1, 2), …
#[derive(Debug, Clone)]
pub struct Svc {
    machines: Machines,
    vectors: Option<Arc<SupportVectors>>,
    columns: usize,
    voting: Voting,
    steps: Vec<usize>,
    converged: bool,
}

impl Svc {
    /// Fits the model. It keeps a copy of its support vectors.
    pub fn fit(data: &Dataset, params: &SvcParams, context: &Context) -> Result<Self> {
        let Training { machines, steps, violation } = train(data, params, context)?;
        let rows = collected("a list of the support vectors", machines.support.iter().copied())?;
        let sparse = data.x.sparse().map(|sparse| copy_rows(sparse, &rows)).transpose()?;
        let vectors = match &sparse {
            _ if rows.is_empty() => None,
            Some(sparse) => Some(Matrix::from_sparse(sparse)?),
            None => Some(data.x.select(&rows)),
        };
        let model = Self::new(machines, vectors.as_ref(), data.n_features(), Voting::default())?;
        Ok(Self { steps, converged: violation < params.tol, ..model })
    }

    /// `vectors` are the support vectors, if the kernel needs them and there are any.
    pub(crate) fn new(
        machines: Machines,
        vectors: Option<&Matrix>,
        columns: usize,
        voting: Voting,
    ) -> Result<Self> {
        let vectors = machines.prepare(vectors, columns)?.map(Arc::new);
        Ok(Self { machines, vectors, columns, voting, steps: Vec::new(), converged: true })
    }

    /// The kernel, with the `gamma` that was chosen if none was given.
    pub fn kernel(&self) -> Kernel {
        self.machines.kernel
    }

    /// The training rows that are support vectors, class after class.
    pub fn support(&self) -> &[usize] {
        &self.machines.support
    }

    /// How many support vectors each class has.
    pub fn support_counts(&self) -> &[usize] {
        &self.machines.counts
    }

    /// scikit-learn's `dual_coef_`: for each of a support vector's opposing classes in order, a row
    /// over all the support vectors.
    pub fn dual_coefficients(&self) -> &[f64] {
        &self.machines.coefficients
    }

    /// The intercept of each pair.
    pub fn intercepts(&self) -> &[f64] {
        &self.machines.intercepts
    }

    /// scikit-learn's `probA_` and `probB_` for each pair, if the model is calibrated.
    pub fn sigmoids(&self) -> &[[f64; 2]] {
        &self.machines.sigmoids
    }

    /// The steps that each pair took.
    pub fn steps(&self) -> &[usize] {
        &self.steps
    }

    /// Whether every pair of classes meets its optimality conditions, to the tolerance.
    pub fn converged(&self) -> bool {
        self.converged
    }
}

pub(super) fn copy_rows(sparse: &Sparse, rows: &[usize]) -> Result<Sparse<'static>> {
    let len = rows.iter().map(|&row| sparse.row(row).0.len()).sum();
    ensure_memory("a copy of the support vectors", &[Sparse::words(2 * rows.len(), len)])?;
    let (mut offsets, mut indices, mut values) =
        (vec![0], Vec::with_capacity(len), Vec::with_capacity(len));
    for &row in rows {
        indices.extend_from_slice(sparse.row(row).0);
        values.extend_from_slice(sparse.row(row).1);
        offsets.push(values.len());
    }
    Ok(Sparse::owned(offsets, indices, values, sparse.columns()).no_tidier_than(sparse))
}

impl Respond for Svc {
    fn width(&self, response: Response) -> usize {
        self.machines.width(response, self.voting)
    }

    fn respond(
        &self,
        x: &Matrix,
        response: Response,
        out: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        ensure_size("a row of X", x.columns(), self.columns)?;
        self.machines.respond(self.vectors.as_deref(), x, (response, self.voting), out, context)
    }
}
