//! Blocks of kernel values between *sources*, named by row, and *targets*, laid out across lanes.
//!
//! The solver and the kernel cache see only [`Points`], whether data is dense, sparse or precomputed.

use std::borrow::Cow;
use std::sync::Arc;

use super::compact::{Compact, intersect, mend_distances, squared_norm};
use super::given;
use super::gram::Gram;
use super::kernel::Kernel;
use crate::error::Result;
use crate::linalg::{add_scaled, distances, dot, products, sparse_products};
use crate::matrix::{Matrix, Order, Sparse};
use crate::memory::{collected, ensure_memory};
use crate::runtime::{Context, spans};
use crate::simd::*;

/// Sources evaluated at once: a multiple of the product kernel's six, with results that stay in cache.
pub(super) const SOURCES: usize = 24;

pub(super) struct Points<'a> {
    kernel: Kernel,
    store: Store<'a>,
    columns: usize,
    /// What was taken from every dense row, if anything.
    origin: Vec<f64>,
    /// Dense rows again without their zeros, if skipping those pays.
    thinned: Option<Arc<Sparse<'static>>>,
}

enum Store<'a> {
    Dense(Cow<'a, [f64]>),
    Sparse(Arc<Compact>),
    Given(Matrix<'a>),
    Gram(&'a Gram),
}

pub(super) enum Targets {
    /// The rows, and their squared norms if the sources are thinned.
    Dense(Panels, Panels),
    /// The rows as an inverted index, and their squared norms.
    Sparse(Sparse<'static>, Panels),
    /// The rows of given kernel values, or the places in a Gram matrix.
    Rows(Vec<usize>),
}

impl Targets {
    fn indexing(
        sparse: &Sparse,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
        squared_norms: impl Iterator<Item = f64>,
    ) -> Self {
        let mut norms = Panels::default();
        norms.reshape(rows.len(), 1);
        squared_norms.enumerate().for_each(|(lane, norm)| *norms.cell_mut(lane, 0) = norm);
        Self::Sparse(sparse.transpose_part(rows, 0..sparse.columns()), norms)
    }
}

impl<'a> Points<'a> {
    /// All stored rows of `x`. `origin`, if given, is taken from every dense row.
    pub fn new(x: &Matrix<'a>, kernel: Kernel, origin: Option<Vec<f64>>) -> Result<Self> {
        kernel.check()?;
        let store = if kernel == Kernel::Precomputed {
            Store::Given(*x)
        } else if let Some(sparse) = x.thinly_filled() {
            // Distances ignore a shift, and with Σ β = 0 it moves only a linear kernel's intercept.
            let allows_shifts = kernel.needs_distances() || kernel == Kernel::Linear;
            Store::Sparse(Compact::new(sparse, allows_shifts)?.into())
        } else {
            if origin.is_some() || !x.lies_by_rows() {
                ensure_memory("a copy of the rows", &[x.rows(), x.columns()])?;
            }
            let mut values = x.to_row_major();
            if let Some(origin) = &origin {
                values
                    .to_mut()
                    .chunks_exact_mut(x.columns())
                    .for_each(|row| add_scaled(row, -1.0, origin));
            }
            Store::Dense(values)
        };
        let origin = origin.unwrap_or_default();
        Ok(Self { kernel, store, columns: x.columns(), origin, thinned: None })
    }

    /// The points without their borrow, unless they are kernel values.
    pub fn into_owned(self) -> Result<Option<Points<'static>>> {
        let store = match self.store {
            Store::Dense(Cow::Owned(values)) => Store::Dense(values.into()),
            Store::Dense(values) => {
                Store::Dense(collected("a copy of the rows", values.iter().copied())?.into())
            }
            Store::Sparse(compact) => Store::Sparse(compact),
            Store::Given(_) | Store::Gram(_) => return Ok(None),
        };
        let Self { kernel, columns, origin, thinned, .. } = self;
        Ok(Some(Points { kernel, store, columns, origin, thinned }))
    }

    /// The rows, if they are dense.
    pub fn dense(&self) -> Option<Matrix<'_>> {
        let Store::Dense(values) = &self.store else { return None };
        Matrix::new(values, values.len() / self.columns, self.columns, Order::RowMajor).ok()
    }

    /// The rows, dense or sparse, if the kernel is their dot product.
    pub fn linear_rows(&self) -> Option<Matrix<'_>> {
        match &self.store {
            _ if self.kernel != Kernel::Linear => None,
            Store::Sparse(compact) => Matrix::from_sparse(&compact.rows).ok(),
            _ => self.dense(),
        }
    }

    /// Prepares for so many targets. Images and indicators are mostly zeros, which can be skipped.
    pub fn expecting(mut self, targets: usize) -> Result<Self> {
        /// Below this `gamma · ‖x‖²`, a distance from dot products costs a kernel under 1e-14.
        const LARGEST_NORM: f64 = 32.0;
        let Store::Dense(values) = &self.store else { return Ok(self) };
        let is_harmless = |row: &[f64]| match self.kernel {
            Kernel::Rbf { gamma } => gamma * dot(row, row) <= LARGEST_NORM,
            kernel => kernel != Kernel::Linear,
        };
        if targets >= 64
            && (32..u32::MAX as usize).contains(&self.columns)
            && values.iter().filter(|&&value| value != 0.0).count() <= values.len() / 3
            && values.chunks_exact(self.columns).all(is_harmless)
        {
            let words = Sparse::words(values.len() / self.columns, values.len() / 3);
            ensure_memory("a copy of the rows without their zeros", &[words])?;
            self.thinned = Some(Sparse::from_dense(values, self.columns).into());
        }
        Ok(self)
    }

    /// The same points under a kernel that differs only in its coefficients.
    pub fn with_kernel(&self, kernel: Kernel) -> Points<'_> {
        let store = match &self.store {
            Store::Dense(values) => Store::Dense(Cow::Borrowed(values)),
            Store::Sparse(compact) => Store::Sparse(Arc::clone(compact)),
            Store::Given(x) => Store::Given(*x),
            Store::Gram(gram) => Store::Gram(gram),
        };
        Points {
            kernel,
            store,
            origin: self.origin.clone(),
            thinned: self.thinned.clone(),
            ..*self
        }
    }

    /// What `kernel` makes of the products or distances among `rows`. With [`Kernel::Precomputed`],
    /// those are kept as they are.
    pub fn gram(&self, rows: &[usize], kernel: Kernel, context: &Context) -> Result<Gram> {
        let words_of = |targets| self.target_words(targets);
        Gram::new(rows, words_of, context, |mut band| {
            let (targets, mut values) =
                (self.targets(&rows[band.rows.clone()])?, Panels::default());
            for sources in spans(0..band.rows.end, SOURCES) {
                context.check()?;
                self.measure(&rows[sources.clone()], &targets, &mut values);
                kernel.apply(&mut values);
                band.fill(sources.start, &values);
            }
            Ok(())
        })
    }

    /// Points whose kernel values are what `kernel` makes of the entries of `gram`.
    pub fn of_gram(gram: &'a Gram, kernel: Kernel) -> Self {
        Self { kernel, store: Store::Gram(gram), columns: 0, origin: Vec::new(), thinned: None }
    }

    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// Whether looking values up in a Gram matrix would be much quicker than computing them.
    pub fn is_worth_a_gram(&self) -> bool {
        self.is_worth_caching() && self.kernel != Kernel::Linear && self.cycles() >= 10
    }

    /// Roughly what one kernel value costs.
    pub fn cycles(&self) -> usize {
        match &self.store {
            Store::Dense(_) => {
                3 + self
                    .thinned
                    .as_ref()
                    .map_or(self.columns / 6, |rows| rows.values().len() / rows.rows() / 3)
            }
            Store::Sparse(compact) => 8 + compact.values_per_row() / 2,
            Store::Given(_) | Store::Gram(_) => 4,
        }
    }

    /// The 8-byte words that so many of these points take as targets.
    pub fn target_words(&self, targets: usize) -> usize {
        match &self.store {
            Store::Dense(_) => (targets + LANES) * (self.columns + 2),
            Store::Sparse(compact) => {
                let slots = targets.div_ceil(self.block_len()) * compact.rows.columns();
                Sparse::words(targets + slots, targets * (1 + compact.values_per_row()))
            }
            Store::Given(_) | Store::Gram(_) => targets,
        }
    }

    /// The most words that [`Self::targets_from`] needs for a row of `x`.
    pub fn words_per_row_of(&self, x: &Matrix) -> usize {
        match &self.store {
            Store::Dense(_) => self.columns + self.columns / 4,
            Store::Sparse(compact) => 5 * x.values_per_row() + compact.rows.columns() / LANES,
            Store::Given(_) | Store::Gram(_) => 1,
        }
    }

    /// Whether keeping a row of kernel values would save anything.
    pub fn is_worth_caching(&self) -> bool {
        !matches!(self.store, Store::Given(_) | Store::Gram(_)) && !self.is_dense_linear()
    }

    pub fn is_dense_linear(&self) -> bool {
        self.kernel == Kernel::Linear && matches!(self.store, Store::Dense(_))
    }

    /// How many targets to keep together. An inverted index has a slot for every column, so it
    /// takes enough rows to be worth that.
    pub fn block_len(&self) -> usize {
        match &self.store {
            Store::Dense(_) => tile_rows(self.columns / 4),
            Store::Sparse(compact) => {
                (compact.rows.columns() / (1 + compact.values_per_row())).max(512)
            }
            Store::Given(_) => 1024,
            Store::Gram(_) => 256,
        }
        .next_multiple_of(LANES)
    }

    fn dense_row(&self, row: usize) -> &[f64] {
        match &self.store {
            Store::Dense(values) => &values[row * self.columns..][..self.columns],
            _ => &[],
        }
    }

    /// `Σ weight · row` over dense rows, whose weights must sum to zero.
    ///
    /// Measuring from the first row then changes nothing, and keeps a large offset out of the sum.
    pub fn combine(&self, terms: impl Iterator<Item = (usize, f64)>) -> Vec<f64> {
        let (mut sum, mut origin) = (vec![0.0; self.columns], None);
        for (row, weight) in terms {
            let (row, origin) = (self.dense_row(row), *origin.get_or_insert(self.dense_row(row)));
            sum.iter_mut()
                .zip(row)
                .zip(origin)
                .for_each(|((sum, x), origin)| *sum += weight * (x - origin));
        }
        sum
    }

    /// The columns of the table, of which sparse points keep only those in use.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The table's number for a column of [`Self::linear_rows`], and what was taken from its cells.
    pub fn original_column(&self, column: usize) -> (usize, f64) {
        match &self.store {
            Store::Sparse(compact) => compact.original_column(column),
            _ => (column, self.origin[column]),
        }
    }

    /// The length of what was taken from the rows.
    pub fn offset(&self) -> f64 {
        match &self.store {
            Store::Sparse(compact) => compact.origin.iter().fold(0.0, |sum, own| own.1.hypot(sum)),
            _ => dot(&self.origin, &self.origin).sqrt(),
        }
    }

    /// `Σ weight · row` times what was taken from the rows, which a linear kernel then lacks.
    pub fn shift(&self, terms: &[(usize, f64)]) -> f64 {
        let Store::Sparse(compact) = &self.store else {
            return dot(&self.combine(terms.iter().copied()), &self.origin);
        };
        let slope = |column| -> f64 {
            terms.iter().map(|&(row, weight)| weight * compact.rows.get(row, column)).sum()
        };
        let shift = |&(column, centre)| compact.position(column).map_or(0.0, slope) * centre;
        compact.origin.iter().map(shift).sum()
    }

    /// Some of these points as targets.
    pub fn targets(&self, rows: &[usize]) -> Result<Targets> {
        let x = match &self.store {
            Store::Dense(values) => {
                Matrix::new(values, values.len() / self.columns, self.columns, Order::RowMajor)?
            }
            Store::Sparse(compact) => {
                let norms = rows.iter().map(|&row| squared_norm(&compact.rows, row));
                return Ok(Targets::indexing(&compact.rows, rows.iter().copied(), norms));
            }
            Store::Given(_) => return Ok(Targets::Rows(rows.to_vec())),
            Store::Gram(gram) => {
                return Ok(Targets::Rows(rows.iter().map(|&row| gram.place(row)).collect()));
            }
        };
        Ok(self.targets_from(&x.select(rows), 0..rows.len()))
    }

    /// Rows of any matrix as targets. For precomputed points, `x` must be their own matrix.
    pub fn targets_from(&self, x: &Matrix, rows: std::ops::Range<usize>) -> Targets {
        match &self.store {
            Store::Given(_) | Store::Gram(_) => {
                Targets::Rows(rows.map(|row| x.stored_row(row)).collect())
            }
            Store::Sparse(compact) => {
                let (rows, norms) = compact.convert(x, rows, self.kernel.needs_distances());
                Targets::indexing(&rows, 0..norms.len(), norms.into_iter())
            }
            Store::Dense(_) => {
                let (mut tile, mut norms) = (Panels::default(), Panels::default());
                tile.load(x, rows);
                if self.thinned.is_some() {
                    distances(&tile, &[&vec![0.0; self.columns]], &mut norms);
                }
                Targets::Dense(tile, norms)
            }
        }
    }

    /// Sets column `k` of `out` to the kernel between `sources[k]` and each target.
    pub fn evaluate(&self, sources: &[usize], targets: &Targets, out: &mut Panels) {
        self.measure(sources, targets, out);
        self.kernel.apply(out);
    }

    /// As [`Self::evaluate`], for the products or squared distances that the kernel is a function of.
    pub fn measure(&self, sources: &[usize], targets: &Targets, out: &mut Panels) {
        match (targets, &self.store) {
            (Targets::Dense(tile, norms), _) => match &self.thinned {
                Some(sparse) => {
                    sparse_products(tile, sparse, sources, out);
                    self.products_to_distances(sparse, sources, norms, out);
                }
                None => {
                    let rows: Vec<&[f64]> =
                        sources.iter().map(|&row| self.dense_row(row)).collect();
                    // Distances come from differences, so that no offset can cancel them away.
                    let pair_up = if self.kernel.needs_distances() { distances } else { products };
                    pair_up(tile, &rows, out);
                }
            },
            (Targets::Sparse(index, norms), Store::Sparse(compact)) => {
                let rows = &compact.rows;
                intersect(rows, sources, index, out);
                self.products_to_distances(rows, sources, norms, out);
                if let Kernel::Rbf { gamma } = self.kernel {
                    mend_distances(rows, sources, index, gamma, out);
                }
            }
            (Targets::Rows(rows), Store::Given(x)) => given::look_up(x, sources, rows, out),
            (Targets::Rows(places), Store::Gram(gram)) => gram.look_up(sources, places, out),
            _ => unreachable!("targets come from the points that evaluate them"),
        }
    }

    fn products_to_distances(
        &self,
        sparse: &Sparse,
        sources: &[usize],
        norms: &Panels,
        out: &mut Panels,
    ) {
        for (column, &source) in
            sources.iter().enumerate().filter(|_| self.kernel.needs_distances())
        {
            let own = squared_norm(sparse, source);
            vectorized!(simd => {
                for group in 0..out.groups() {
                    let (value, norms) = (out.at_mut(group, column), norms.at(group, 0).get(simd));
                    value.set(value.get(simd).mul_add(-2.0, norms + own).abs());
                }
            });
        }
    }
}
