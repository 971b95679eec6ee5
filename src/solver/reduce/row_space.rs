//! With more columns than rows and a ridge, the coefficients are a combination of the rows.
//!
//! Let `W` hold the reciprocals of the penalty factors. If `X W Xᵀ = L Lᵀ`, then `L` is `X` in rotated
//! columns, of which there are only as many as rows. A column without a penalty or with a bound
//! has zero in `W`, and is carried along beside `L`.

use std::sync::Arc;

use crate::error::Result;
use crate::linalg::{Cholesky, Precision, products, transposed};
use crate::matrix::{Dataset, Matrix, Order};
use crate::memory::ensure_memory;
use crate::runtime::{Blocks, Context, spans, thread_limit};
use crate::simd::*;
use crate::solver::penalty::UNBOUNDED;
use crate::solver::plan::gram_cycles;
use crate::solver::problem::Task;
use crate::solver::sums::add_gram_of_rows;
use crate::solver::{Fit, LinearModel, Settings};

/// A column's entry of `W`.
fn weight(settings: &Settings, column: usize) -> f64 {
    let is_rotated = settings.factor(column) > 0.0 && settings.bound(column) == UNBOUNDED;
    if is_rotated { settings.factor(column).recip() } else { 0.0 }
}

/// Hands `work` the transpose of all the stored rows.
fn with_columns<T>(x: &Matrix, work: impl FnOnce(&Matrix) -> Result<T>) -> Result<T> {
    let Some(sparse) = x.sparse() else { return work(&x.stored_transposed()) };
    ensure_memory("the data by columns", &[2, sparse.values().len() + x.columns()])?;
    work(&Matrix::from_sparse(&sparse.transpose())?)
}

/// The lower triangle of `X W Xᵀ` for all stored rows, which serves any selection of them.
#[derive(Clone)]
pub(crate) struct RowProducts(Arc<Vec<f64>>);

impl RowProducts {
    pub fn of(x: &Matrix, settings: &Settings, context: &Context) -> Result<Self> {
        let len = x.stored_rows().pow(2);
        let blocks =
            Blocks::new(x.columns(), x.stored_rows() + gram_cycles(None, len) as usize, len);
        ensure_memory("the products of the rows", &[2 + thread_limit(), len])?;
        let gram = with_columns(x, |columns| {
            context.sum(blocks.iter(), len, |block, gram| {
                add_gram_of_rows((columns, block), |j| weight(settings, j), gram, context)
            })
        });
        Ok(Self(Arc::new(gram?)))
    }
}

pub(crate) struct RowSpace {
    factor: Cholesky,
    carried: Vec<usize>,
    /// `L` and then the carried columns, with a row for each stored row.
    cells: Vec<f64>,
    last: Option<LinearModel<'static>>,
}

impl RowSpace {
    pub fn new(task: Task, RowProducts(gram): &RowProducts) -> Result<Self> {
        let (x, stored, rows) = (&task.data.x, task.data.x.stored_rows(), task.data.rows());
        let carried = Vec::from_iter((0..x.columns()).filter(|&j| weight(task.settings, j) == 0.0));
        ensure_memory("the rotated columns", &[stored, 2 * rows + carried.len()])?;
        let entry = |a: usize, b: usize| gram[a.max(b) * stored + a.min(b)];
        let own = (0..rows * rows).map(|i| entry(x.stored_row(i / rows), x.stored_row(i % rows)));
        let factor =
            Cholesky::new(own.collect(), rows, Precision::Double.least_pivot(), task.context)?;
        let mut cells = vec![0.0; stored * (rows + carried.len())];
        for row in 0..rows {
            let out = &mut cells[x.stored_row(row) * (rows + carried.len())..];
            let rotated =
                factor.lower_row(row).iter().map(|&x| if x.is_finite() { x } else { 0.0 });
            out.iter_mut().zip(rotated).for_each(|(out, x)| *out = x);
            out[rows..].iter_mut().zip(&carried).for_each(|(out, &j)| *out = x.get(row, j));
        }
        Ok(Self { factor, carried, cells, last: None })
    }

    /// Starts from its own last fit, since rotating another start would cost more than it saves.
    pub fn solve(&mut self, task: Task) -> Result<Fit> {
        let Task { data: Dataset { x, .. }, settings, context, .. } = task;
        let (rows, stored, scores) = (x.rows(), x.stored_rows(), task.design.scores);
        let terms = self.carried.iter().map(|&j| (settings.factor(j), settings.bound(j)));
        let (factors, bounds): (Vec<_>, Vec<_>) =
            std::iter::repeat_n((1.0, UNBOUNDED), rows).chain(terms).unzip();
        let smaller = Matrix::new(&self.cells, stored, factors.len(), Order::RowMajor)?;
        let mut fit = task.fit_columns(smaller, (&factors, &bounds), self.last.as_ref())?;
        let sets = self.last.insert(fit.model.clone()).coefficients.chunks_exact(factors.len());

        let mut shares = vec![vec![0.0; stored]; scores];
        for (mut own, out) in sets.clone().map(|own| own[..rows].to_vec()).zip(&mut shares) {
            self.factor.solve_transposed(&mut own);
            own.iter().enumerate().for_each(|(row, share)| out[x.stored_row(row)] += share);
        }
        let (shares, mut sums) =
            (Vec::from_iter(shares.iter().map(Vec::as_slice)), vec![0.0; x.columns() * scores]);
        let blocks = Blocks::new(x.columns(), stored * scores, 0).zip(&mut sums, scores);
        with_columns(x, |columns| {
            context.for_each(true, blocks, |(block, out)| {
                let (mut tile, mut sums) = (Panels::default(), Panels::default());
                for (span, out) in spans(block, 256).zip(out.chunks_mut(256 * scores)) {
                    tile.load(columns, span);
                    products(&tile, &shares, &mut sums);
                    sums.write_rows(out);
                }
                Ok(())
            })
        })?;
        let mut coefficients = transposed(&sums, x.columns());
        for (out, own) in coefficients.chunks_exact_mut(x.columns()).zip(sets) {
            out.iter_mut().enumerate().for_each(|(j, out)| *out *= weight(settings, j));
            self.carried.iter().zip(&own[rows..]).for_each(|(&j, &value)| out[j] = value);
        }
        fit.model.coefficients = coefficients.into();
        Ok(fit)
    }
}
