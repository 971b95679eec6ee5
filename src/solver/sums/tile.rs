//! A few rows of the design. Passes over rows see only this, whether they are dense or sparse.

use std::ops::Range;

use crate::linalg::{
    LongRows, Precision, SparseRows, add_cross_products, add_gram, add_sparse_gram, products,
};
use crate::matrix::{Matrix, Sparse};
use crate::simd::*;
use crate::solver::Design;
use crate::solver::cost::sums_by_lines;

/// With sparse rows, tables of parameters and sums are laid out feature after feature, so that one
/// entry of the data meets all its scores in one place.
pub(crate) struct Tile<'a> {
    design: &'a Design,
    storage: Storage<'a>,
    buffers: &'a mut Buffers,
}

enum Storage<'a> {
    Sparse(SparseRows<'a>),
    /// Dense rows that have not been loaded into the buffers, and may never need to be.
    Long(LongRows<'a>),
    Loaded,
}

#[derive(Default)]
pub(super) struct Buffers {
    dense: Panels,
    scratch: Panels,
    packed: Vec<Lanes>,
}

/// What to make of each cell before it is summed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cells {
    Plain,
    Squared,
    Absolute,
}

impl Buffers {
    fn read_as(&mut self, cells: Cells) -> &Panels {
        let Self { dense, scratch, .. } = self;
        if cells == Cells::Plain {
            return dense;
        }
        scratch.reshape(dense.rows(), dense.columns());
        vectorized!(simd => {
            for group in 0..dense.groups() {
                for (out, x) in scratch.group_mut(group).iter_mut().zip(dense.group(group)) {
                    let x = x.get(simd);
                    out.set(if cells == Cells::Squared { x * x } else { x.abs() });
                }
            }
        });
        scratch
    }
}

/// Some parameters, as the columns of a Gram matrix.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    /// Each one's score and column, in rising order.
    pub places: &'a [(usize, usize)],
    /// For sparse rows: each parameter's position among `places`, plus `first`, or `u32::MAX`.
    pub slots: &'a [u32],
    pub first: usize,
    /// Multiplies each term's column by the row's number for that score.
    pub multipliers: Option<&'a Panels>,
}

impl<'a> Tile<'a> {
    pub(super) fn load(
        x: Matrix<'a>,
        rows: Range<usize>,
        design: &'a Design,
        is_read_in_place: bool,
        buffers: &'a mut Buffers,
    ) -> Self {
        if let Some(sparse) = x.sparse().filter(|_| design.is_sparse) {
            let storage = Storage::Sparse(SparseRows { x, sparse, rows });
            return Self { design, storage, buffers };
        }
        let storage = Storage::Long(LongRows { x, scaling: &design.scaling, rows });
        let mut tile = Self { design, storage, buffers };
        if !is_read_in_place {
            tile.loaded();
        }
        tile
    }

    fn loaded(&mut self) -> &mut Buffers {
        if let Storage::Long(LongRows { x, scaling, rows }) = &self.storage {
            self.buffers.dense.load_scaled(x, rows.clone(), scaling, self.design.has_intercept());
            self.storage = Storage::Loaded;
        }
        self.buffers
    }

    pub fn scores(&self, parameters: &[f64], out: &mut Panels) {
        let (table, intercepts) = parameters.split_at(self.design.features() * self.design.scores);
        match &self.storage {
            Storage::Sparse(rows) => rows.multiply(table, self.design.scores, intercepts, out),
            Storage::Long(rows) => rows.dot(table, intercepts.iter().sum(), out),
            Storage::Loaded => {
                let vectors = Vec::from_iter(parameters.chunks_exact(self.design.width()));
                products(&self.buffers.dense, &vectors, out);
            }
        }
    }

    /// Adds to `out` the rows weighted by each column of `factors`.
    pub fn add_weighted_rows(&mut self, cells: Cells, factors: &Panels, out: &mut [f64]) {
        if let Storage::Loaded = self.storage {
            return add_cross_products(factors, self.buffers.read_as(cells), out);
        }
        let (table, intercepts) = out.split_at_mut(self.design.features() * factors.columns());
        match cells {
            Cells::Plain => self.add_in_place(|x| x, factors, table),
            Cells::Squared => self.add_in_place(|x| x * x, factors, table),
            Cells::Absolute => self.add_in_place(f64::abs, factors, table),
        }
        for (score, intercept) in intercepts.iter_mut().enumerate() {
            let totals = factors.padded_groups().map(|group| group[score].0.iter().sum::<f64>());
            *intercept += totals.sum::<f64>();
        }
    }

    fn add_in_place(&self, power: impl Fn(f64) -> f64, factors: &Panels, table: &mut [f64]) {
        match &self.storage {
            Storage::Sparse(rows) => rows.add_transposed(power, factors, table),
            Storage::Long(rows) => rows.add_transposed(power, factors, table),
            Storage::Loaded => {}
        }
    }

    /// Each row's cells, taken as positive, times `vector`.
    pub fn absolute_scores(&mut self, vector: &[f64]) -> Vec<f64> {
        if let Storage::Sparse(rows) = &self.storage {
            let intercept: f64 = vector[self.design.features()..].iter().sum();
            let score = |(columns, values): (&[u32], &[f64])| -> f64 {
                columns
                    .iter()
                    .zip(values)
                    .map(|(&column, x)| x.abs() * vector[column as usize])
                    .sum()
            };
            return rows.iter().map(|(_, row)| score(row) + intercept).collect();
        }
        let mut out = Panels::default();
        products(self.loaded().read_as(Cells::Absolute), &[vector], &mut out);
        (0..out.rows()).map(|row| out.cell(row, 0)).collect()
    }

    /// Visits the column and value of each cell of one row, apart from zeros that are not stored.
    #[inline]
    pub fn for_each_cell(&mut self, lane: usize, mut visit: impl FnMut(usize, f64)) {
        if let Storage::Sparse(SparseRows { x, sparse, rows }) = &self.storage {
            let ones = (self.design.features()..self.design.width()).map(|column| (column, 1.0));
            let cells = sparse.entries(x.stored_row(rows.start + lane)).chain(ones);
            return cells.for_each(|(column, x)| visit(column, x));
        }
        let cells = self.loaded().dense.group(lane / LANES).iter();
        cells.enumerate().for_each(|(column, x)| visit(column, x.0[lane % LANES]));
    }

    /// Sets the one column of `out` to `rowᵀ · matrix · row`, for a matrix as wide as the design.
    pub fn quadratic_forms(&mut self, matrix: &[f64], out: &mut Panels) {
        let lines: Vec<&[f64]> = matrix.chunks_exact(self.design.width()).collect();
        if let Storage::Sparse(SparseRows { rows, .. }) = &self.storage {
            out.reshape(rows.len(), 1);
            out.fill(0.0);
            for lane in 0..rows.len() {
                let (sum, mut cells) = (out.cell_mut(lane, 0), Vec::new());
                self.for_each_cell(lane, |column, x| cells.push((column, x)));
                for &(i, a) in &cells {
                    cells.iter().for_each(|&(j, b)| *sum += a * lines[i][j] * b);
                }
            }
            return;
        }
        let Buffers { dense, scratch, .. } = self.loaded();
        products(dense, &lines, scratch);
        out.reshape(dense.rows(), 1);
        vectorized!(simd => {
            for group in 0..dense.groups() {
                let mut sum = splat(simd, 0.0);
                for (x, product) in dense.group(group).iter().zip(scratch.group(group)) {
                    sum = x.get(simd).mul_add(product.get(simd), sum);
                }
                out.at_mut(group, 0).set(sum);
            }
        });
    }

    /// At least the sum of the rows' lengths to the fourth power, whose root bounds the longest.
    pub fn fourth_powers(&mut self) -> f64 {
        if let Storage::Sparse(rows) = &self.storage {
            let square = |values| 1.0 + crate::linalg::dot(values, values);
            return rows.iter().map(|(_, (_, values))| square(values).powi(2)).sum();
        }
        let dense = &self.loaded().dense;
        vectorized!(simd => {
            let mut sum = splat(simd, 0.0);
            for group in 0..dense.groups() {
                let mut square = splat(simd, 0.0);
                for x in dense.group(group) {
                    square = x.get(simd).mul_add(x.get(simd), square);
                }
                sum = square.mul_add(square, sum);
            }
            sum.reduce_sum()
        })
    }

    /// Adds the lower triangle of `Σ factor · terms · termsᵀ` to `out`.
    pub(super) fn add_gram(
        &mut self,
        terms: Terms,
        factors: &[Lanes],
        precision: Precision,
        out: &mut [f64],
    ) {
        if terms.multipliers.is_some() {
            self.loaded();
        }
        let (Buffers { dense, scratch, packed }, places) = (&mut *self.buffers, terms.places);
        if let Storage::Sparse(rows) = &self.storage {
            let terms = sparse_terms(rows, self.design, terms, factors);
            return add_sparse_gram(&terms, factors, sums_by_lines(out.len()), out);
        } else if let Storage::Long(rows) = &self.storage {
            rows.gather(places.iter().map(|place| place.1), scratch);
            return add_gram(scratch, factors, precision, packed, out);
        } else if terms.multipliers.is_none() && places.len() == dense.columns() {
            return add_gram(dense, factors, precision, packed, out);
        }
        scratch.reshape(dense.rows(), places.len());
        vectorized!(simd => {
            for (group, out) in scratch.padded_groups_mut().enumerate() {
                let cells = dense.group(group);
                match terms.multipliers.map(|multipliers| multipliers.group(group)) {
                    None => out.iter_mut().zip(places).for_each(|(out, place)| *out = cells[place.1]),
                    Some(multipliers) => {
                        for (out, &(score, column)) in out.iter_mut().zip(places) {
                            out.set(cells[column].get(simd) * multipliers[score].get(simd));
                        }
                    }
                }
            }
        });
        add_gram(scratch, factors, precision, packed, out);
    }
}

/// The terms that each row has, numbered by their positions among `places`.
fn sparse_terms(
    rows: &SparseRows,
    design: &Design,
    terms: Terms,
    factors: &[Lanes],
) -> Sparse<'static> {
    let (width, mut entries) = (design.width(), Vec::new());
    let scores = terms.places.first().zip(terms.places.last());
    let scores = scores.map_or(0..0, |(lowest, highest)| lowest.0..highest.0 + 1);
    let room = rows.rows.len() * scores.len() * rows.x.values_per_row();
    let (mut offsets, mut positions, mut values) =
        (vec![0], Vec::with_capacity(room), Vec::with_capacity(room));
    for (lane, (columns, cells)) in rows.iter() {
        entries.clear();
        // Rows outside a margin have no curvature.
        for score in scores.clone().filter(|_| factors[lane / LANES].0[lane % LANES] != 0.0) {
            let multiplier = terms.multipliers.map_or(1.0, |all| all.cell(lane, score));
            let slots = &terms.slots[score * width..][..width];
            let ones = (design.features()..width).map(|column| (column, 1.0));
            for (column, value) in
                columns.iter().map(|&j| j as usize).zip(cells.iter().copied()).chain(ones)
            {
                if slots[column] != u32::MAX {
                    entries.push((slots[column] - terms.first as u32, multiplier * value));
                }
            }
        }
        if !entries.is_sorted_by_key(|entry| entry.0) {
            entries.sort_unstable_by_key(|entry| entry.0);
        }
        positions.extend(entries.iter().map(|entry| entry.0));
        values.extend(entries.iter().map(|entry| entry.1));
        offsets.push(values.len());
    }
    Sparse::owned(offsets, positions, values, terms.places.len())
}
