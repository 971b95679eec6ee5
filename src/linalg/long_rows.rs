//! Products of one vector with long dense rows, which are read where they lie.
//!
//! Turning such rows into a tile would take longer than the product itself.

use std::ops::Range;

use fearless_simd::f32x8;

use crate::matrix::{Matrix, Order, Storage};
use crate::simd::*;

/// Rows are taken this many at a time, so that they share the loads of all else.
const RUN: usize = 4;

/// Some rows of a row-major matrix, under a `scaling`.
#[derive(Clone)]
pub(crate) struct LongRows<'a> {
    pub x: Matrix<'a>,
    pub scaling: &'a Scaling,
    pub rows: Range<usize>,
}

/// Evaluates an expression, in vector code, with `$values` bound to the cells in their own type.
macro_rules! with_cells {
    ($x:expr, $simd:pat, $values:pat => $body:expr) => {
        match $x.storage() {
            Storage::F64($values, _) => vectorized!($simd => $body),
            Storage::F32($values, _) => vectorized!($simd => $body),
            Storage::Sparse(_) => unreachable!("long rows are dense"),
        }
    };
}

impl LongRows<'_> {
    /// Shorter rows were as quick by way of a tile.
    pub fn suits(x: &Matrix) -> bool {
        matches!(x.storage(), Storage::F64(_, Order::RowMajor) | Storage::F32(_, Order::RowMajor))
            && x.columns() >= 256
    }

    /// Sets the one column of `out` to `offset` plus the dot product of each row with `vector`.
    pub fn dot(&self, vector: &[f64], offset: f64, out: &mut Panels) {
        out.reshape(self.rows.len(), 1);
        out.fill(0.0);
        if let Some(used) = few_nonzeros(vector) {
            for (lane, row) in self.rows.clone().enumerate() {
                let terms = used.iter().map(|&j| self.cell(row, j) * vector[j]);
                *out.cell_mut(lane, 0) = terms.sum::<f64>() + offset;
            }
            return;
        }
        with_cells!(self.x, simd, values => {
            for first in (0..self.rows.len()).step_by(RUN) {
                let mut sums = [splat(simd, 0.0); RUN];
                self.for_each_run(simd, values, first, #[inline(always)] |columns, cells| {
                    let entries = load_padded(simd, &vector[columns], 0.0);
                    (0..RUN).for_each(|i| sums[i] = cells[i].mul_add(entries, sums[i]));
                });
                (0..RUN).for_each(|i| *out.cell_mut(first + i, 0) = sums[i].reduce_sum() + offset);
            }
        });
    }

    /// Adds to `out` the rows, with `power` applied to each cell, times the one column of `factors`.
    pub fn add_transposed(&self, power: impl Fn(f64) -> f64, factors: &Panels, out: &mut [f64]) {
        with_cells!(self.x, simd, values => {
            for first in (0..self.rows.len()).step_by(RUN) {
                let factors: [f64; RUN] = std::array::from_fn(|i| factors.cell(first + i, 0));
                self.for_each_run(simd, values, first, #[inline(always)] |columns, cells| {
                    let out = &mut out[columns];
                    let mut sums = load_padded(simd, out, 0.0);
                    for i in 0..RUN {
                        sums = load(simd, &cells[i].to_array().map(&power)).mul_add(factors[i], sums);
                    }
                    out.copy_from_slice(&sums.to_array()[..out.len()]);
                });
            }
        });
    }

    /// Sets `out` to some of the `columns`. A column past the last holds ones.
    pub fn gather(&self, columns: impl ExactSizeIterator<Item = usize> + Clone, out: &mut Panels) {
        out.reshape(self.rows.len(), columns.len());
        out.fill(0.0);
        for (lane, row) in self.rows.clone().enumerate() {
            for (out, j) in out.group_mut(lane / LANES).iter_mut().zip(columns.clone()) {
                out.0[lane % LANES] = if j < self.x.columns() { self.cell(row, j) } else { 1.0 };
            }
        }
    }

    #[inline(always)]
    fn cell(&self, row: usize, column: usize) -> f64 {
        (self.x.get(row, column) - self.scaling.centres[column]) * self.scaling.scales[column]
    }

    /// Visits the scaled cells of the rows from `first`, eight columns at a time. Spare rows repeat
    /// the last, and spare columns are zero.
    #[inline(always)]
    fn for_each_run<S: Simd, T: Widening>(
        &self,
        simd: S,
        values: &[T],
        first: usize,
        mut visit: impl FnMut(Range<usize>, [Vector<S>; RUN]),
    ) {
        let (len, mut rows) = (self.x.columns(), [values; RUN]);
        let (centres, scales) = (&self.scaling.centres[..len], &self.scaling.scales[..len]);
        for i in 0..RUN {
            let row = self.x.stored_row((self.rows.start + first + i).min(self.rows.end - 1));
            rows[i] = &values[row * len..][..len];
        }
        let (mut cells, whole) = ([splat(simd, 0.0); RUN], len / LANES);
        for step in 0..whole {
            let centre = load(simd, &centres.as_chunks().0[step]);
            let scale = load(simd, &scales.as_chunks().0[step]);
            for i in 0..RUN {
                cells[i] = (T::widen(simd, &rows[i].as_chunks().0[step]) - centre) * scale;
            }
            visit(LANES * step..LANES * step + LANES, cells);
        }
        if LANES * whole < len {
            for i in 0..RUN {
                let mut last = [0.0; LANES];
                for (out, j) in last.iter_mut().zip(LANES * whole..len) {
                    *out = (rows[i][j].into() - centres[j]) * scales[j];
                }
                cells[i] = load(simd, &last);
            }
            visit(LANES * whole..len, cells);
        }
    }
}

/// Where `vector` is not zero, if fetching those cells alone is quicker than streaming whole rows.
fn few_nonzeros(vector: &[f64]) -> Option<Vec<usize>> {
    let (few, mut used) = (vector.len() / 32, Vec::new());
    for (run, first) in vector.chunks(16).zip((0..).step_by(16)) {
        // A fold has no early exit, so it vectorises.
        if run.iter().fold(0, |bits, entry| bits | entry.to_bits()) != 0 {
            used.extend((first..first + run.len()).filter(|&j| vector[j] != 0.0));
        }
        if used.len() > few {
            return None;
        }
    }
    Some(used)
}

trait Widening: Copy + Into<f64> {
    fn widen<S: Simd>(simd: S, values: &[Self; LANES]) -> Vector<S>;
}

impl Widening for f64 {
    #[inline(always)]
    fn widen<S: Simd>(simd: S, values: &[f64; LANES]) -> Vector<S> {
        load(simd, values)
    }
}

impl Widening for f32 {
    #[inline(always)]
    fn widen<S: Simd>(simd: S, values: &[f32; LANES]) -> Vector<S> {
        let (low, high) = f32x8::from_slice(simd, values).widen();
        low.combine(high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::products::tests::integers;

    #[test]
    fn products_equal_their_definitions_in_either_precision() {
        for (count, columns) in (1..12).zip(45..) {
            let (cells, mut vector) = (integers(count + 2, columns).0, integers(1, columns).0);
            if count % 3 == 0 {
                vector[..columns - 1].fill(0.0);
            }
            let narrow = Vec::from_iter(cells.iter().map(|&cell| cell as f32));
            let scales = Vec::from_iter((0..columns).map(|j| 0.5f64.powi(j as i32 % 3)));
            let scaling = Scaling { centres: integers(2, columns).0[..columns].to_vec(), scales };
            let cell = |i: usize, j: usize| {
                (cells[(i + 2) * columns + j] - scaling.centres[j]) * scaling.scales[j]
            };
            for x in [
                Matrix::new(&cells, count + 2, columns, Order::RowMajor).unwrap(),
                Matrix::from_f32(&narrow, count + 2, columns, Order::RowMajor).unwrap(),
            ] {
                let rows = LongRows { x, scaling: &scaling, rows: 2..count + 2 };
                let (mut dots, mut factors) = (Panels::default(), Panels::default());
                rows.dot(&vector, 3.0, &mut dots);
                factors.reshape(count, 1);
                for i in 0..count {
                    let exact: f64 = (0..columns).map(|j| cell(i, j) * vector[j]).sum();
                    assert_eq!(dots.cell(i, 0), exact + 3.0);
                    *factors.cell_mut(i, 0) = i as f64 - 2.0;
                }
                let mut sums = vec![1.0; columns];
                rows.add_transposed(f64::abs, &factors, &mut sums);
                for j in 0..columns {
                    let exact: f64 = (0..count).map(|i| cell(i, j).abs() * (i as f64 - 2.0)).sum();
                    assert_eq!(sums[j], exact + 1.0);
                }
            }
        }
    }
}
