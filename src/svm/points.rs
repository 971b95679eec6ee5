//! Blocks of kernel values between *sources*, named by row, and *targets*, laid out across lanes.
//!
//! Dense, sparse and precomputed data differ in this file alone.

use std::borrow::Cow;

use super::kernel::Kernel;
use crate::error::{Result, ensure_memory};
use crate::linalg::{add_scaled, distances, dot, products};
use crate::matrix::{Matrix, Order, Sparse};
use crate::runtime::{Context, spans};
use crate::simd::*;

/// Sources evaluated at once: a multiple of the product kernel's six, with results that stay in cache.
pub(super) const SOURCES: usize = 24;
const GRAM_TILE: usize = 64;

pub(super) struct Points<'a> {
    kernel: Kernel,
    store: Store<'a>,
    columns: usize,
}

enum Store<'a> {
    Dense(Cow<'a, [f64]>),
    Sparse(&'a Sparse<'a>),
    Given(Matrix<'a>),
    /// The lower triangle of the kernel matrix: some rows at a time, against all rows up to theirs.
    Gram(Vec<Panels>),
}

pub(super) enum Targets {
    Dense(Panels),
    /// The rows as an inverted index, and their squared norms.
    Sparse(Sparse<'static>, Vec<f64>),
    Rows(Vec<usize>),
}

impl<'a> Points<'a> {
    /// All stored rows of `x`. `origin`, if given, is taken from every dense row.
    pub fn new(x: &Matrix<'a>, kernel: Kernel, origin: Option<&[f64]>) -> Result<Self> {
        kernel.check()?;
        let store = if kernel == Kernel::Precomputed {
            Store::Given(*x)
        } else if let Some(sparse) = x.thinly_filled() {
            Store::Sparse(sparse)
        } else {
            ensure_memory("copies of the rows", &[4, x.rows(), x.columns()])?;
            let mut values = x.to_row_major();
            if let Some(origin) = origin {
                values
                    .to_mut()
                    .chunks_exact_mut(x.columns())
                    .for_each(|row| add_scaled(row, -1.0, origin));
            }
            Store::Dense(values)
        };
        Ok(Self { kernel, store, columns: x.columns() })
    }

    /// The same points with every kernel value among the first `rows` computed in advance.
    pub fn with_gram(&self, rows: usize, context: &Context) -> Result<Points<'static>> {
        ensure_memory("the kernel matrix", &[rows, rows / 2])?;
        let all: Vec<usize> = (0..rows).collect();
        let tile = |own: std::ops::Range<usize>| {
            let (targets, mut tile, mut block) =
                (self.targets(&all[own.clone()])?, Panels::default(), Panels::default());
            tile.reshape(own.len(), own.end);
            for sources in spans(0..own.end, SOURCES) {
                context.check()?;
                self.evaluate(&all[sources.clone()], &targets, &mut block);
                for group in 0..tile.groups() {
                    tile.group_mut(group)[sources.clone()].copy_from_slice(block.group(group));
                }
            }
            Ok(tile)
        };
        let store = Store::Gram(context.map(true, spans(0..rows, GRAM_TILE), tile)?);
        Ok(Points { kernel: Kernel::Precomputed, store, columns: rows })
    }

    /// Roughly what one kernel value costs.
    pub fn cycles(&self) -> usize {
        match &self.store {
            Store::Dense(_) => 3 + self.columns / 6,
            Store::Sparse(sparse) => 8 + sparse.values().len() / sparse.rows() / 2,
            Store::Given(_) | Store::Gram(_) => 4,
        }
    }

    /// Whether keeping a row of kernel values would save anything.
    pub fn is_worth_caching(&self) -> bool {
        self.kernel != Kernel::Precomputed && !self.is_dense_linear()
    }

    pub fn is_dense_linear(&self) -> bool {
        self.kernel == Kernel::Linear && matches!(self.store, Store::Dense(_))
    }

    /// How many targets to keep together. An inverted index has a slot for every column, so it
    /// takes enough rows to be worth that.
    pub fn block_len(&self) -> usize {
        match &self.store {
            Store::Dense(_) => tile_rows(self.columns / 4),
            Store::Sparse(sparse) => {
                (self.columns / (1 + sparse.values().len() / sparse.rows())).max(512)
            }
            Store::Given(_) | Store::Gram(_) => 256,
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

    /// Some of these points as targets.
    pub fn targets(&self, rows: &[usize]) -> Result<Targets> {
        let x = match &self.store {
            Store::Dense(values) => {
                Matrix::new(values, values.len() / self.columns, self.columns, Order::RowMajor)?
            }
            Store::Sparse(sparse) => Matrix::from_sparse(sparse)?,
            Store::Given(_) | Store::Gram(_) => return Ok(Targets::Rows(rows.to_vec())),
        };
        Ok(self.targets_from(&x.select(rows), 0..rows.len()))
    }

    /// Rows of any matrix as targets. For precomputed points, `x` must be their own matrix.
    pub fn targets_from(&self, x: &Matrix, rows: std::ops::Range<usize>) -> Targets {
        let stored = rows.clone().map(|row| x.stored_row(row));
        match (&self.store, x.sparse()) {
            (Store::Given(_) | Store::Gram(_), _) => Targets::Rows(stored.collect()),
            (Store::Sparse(_), Some(sparse)) => {
                let norms = stored.clone().map(|row| squared_norm(sparse, row)).collect();
                Targets::Sparse(sparse.transpose_rows(stored), norms)
            }
            _ => {
                let mut tile = Panels::default();
                tile.load(x, rows);
                Targets::Dense(tile)
            }
        }
    }

    /// Sets column `k` of `out` to the kernel between `sources[k]` and each target.
    pub fn evaluate(&self, sources: &[usize], targets: &Targets, out: &mut Panels) {
        match (targets, &self.store) {
            (Targets::Dense(tile), Store::Sparse(sparse)) => {
                let mut rows = vec![0.0; sources.len() * self.columns];
                for (row, &source) in rows.chunks_exact_mut(self.columns).zip(sources) {
                    sparse.entries(source).for_each(|(column, value)| row[column] = value);
                }
                self.pair_up(tile, &rows.chunks_exact(self.columns).collect::<Vec<_>>(), out);
            }
            (Targets::Dense(tile), _) => {
                self.pair_up(
                    tile,
                    &sources.iter().map(|&row| self.dense_row(row)).collect::<Vec<_>>(),
                    out,
                );
            }
            (Targets::Sparse(index, norms), Store::Sparse(sparse)) => {
                self.intersect(sparse, sources, index, norms, out)
            }
            (Targets::Rows(rows), Store::Given(x)) => {
                look_up(sources, rows, out, |source, target| x.get(target, source))
            }
            (Targets::Rows(rows), Store::Gram(tiles)) => look_up(sources, rows, out, |a, b| {
                tiles[a.max(b) / GRAM_TILE].cell(a.max(b) % GRAM_TILE, a.min(b))
            }),
            _ => unreachable!("targets come from the points that evaluate them"),
        }
        self.kernel.apply(out);
    }

    fn pair_up(&self, tile: &Panels, sources: &[&[f64]], out: &mut Panels) {
        // Distances come from differences, so that no offset can cancel them away.
        if self.kernel.needs_distances() {
            distances(tile, sources, out)
        } else {
            products(tile, sources, out)
        }
    }

    fn intersect(
        &self,
        sparse: &Sparse,
        sources: &[usize],
        index: &Sparse,
        norms: &[f64],
        out: &mut Panels,
    ) {
        out.reshape(norms.len(), sources.len());
        let mut sums = vec![0.0; out.groups() * LANES];
        for (column, &source) in sources.iter().enumerate() {
            sums.fill(0.0);
            for (feature, value) in sparse.entries(source) {
                index.entries(feature).for_each(|(target, other)| sums[target] += value * other);
            }
            if self.kernel.needs_distances() {
                let own = squared_norm(sparse, source);
                sums.iter_mut()
                    .zip(norms)
                    .for_each(|(sum, norm)| *sum = (own + norm - 2.0 * *sum).abs());
            }
            for (group, &lanes) in sums.as_chunks().0.iter().enumerate() {
                *out.at_mut(group, column) = Lanes(lanes);
            }
        }
    }
}

fn squared_norm(sparse: &Sparse, row: usize) -> f64 {
    let values = sparse.row(row).1;
    dot(values, values)
}

fn look_up(
    sources: &[usize],
    targets: &[usize],
    out: &mut Panels,
    value: impl Fn(usize, usize) -> f64,
) {
    out.reshape(targets.len(), sources.len());
    out.fill(0.0);
    for (group, targets) in targets.chunks(LANES).enumerate() {
        for (lanes, &source) in out.group_mut(group).iter_mut().zip(sources) {
            lanes.0.iter_mut().zip(targets).for_each(|(out, &target)| *out = value(source, target));
        }
    }
}
