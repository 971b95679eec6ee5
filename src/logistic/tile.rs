//! A few rows in the optimiser's frame. Dense and sparse data differ in this file alone.

use std::ops::Range;

use super::frame::Frame;
use crate::linalg::{Precision, add_cross_products, add_gram, add_scaled, products};
use crate::matrix::{Matrix, Sparse};
use crate::simd::*;

pub(super) struct Tile<'a> {
    x: Matrix<'a>,
    frame: &'a Frame,
    sparse: Option<&'a Sparse<'a>>,
    rows: Range<usize>,
    dense: &'a mut Panels,
    scratch: &'a mut Panels,
}

/// Reorders a table of `rows` rows so that its columns become rows.
pub(super) fn transposed(table: &[f64], rows: usize) -> Vec<f64> {
    let columns = table.len() / rows;
    (0..columns)
        .flat_map(|column| (0..rows).map(move |row| table[row * columns + column]))
        .collect()
}

impl<'a> Tile<'a> {
    /// With sparse rows, tables of parameters and sums are laid out feature after feature, so
    /// that one entry of the data meets all its scores in one place.
    pub fn load(
        x: Matrix<'a>,
        rows: Range<usize>,
        frame: &'a Frame,
        [dense, scratch]: &'a mut [Panels; 2],
    ) -> Self {
        let sparse = x.sparse().filter(|_| frame.is_sparse);
        if sparse.is_none() {
            dense.load_scaled(&x, rows.clone(), &frame.scaling, frame.has_intercept);
        }
        Self { x, frame, sparse, rows, dense, scratch }
    }

    pub fn scores(&self, parameters: &[f64], out: &mut Panels) {
        let Some(sparse) = self.sparse else {
            let vectors: Vec<&[f64]> = parameters.chunks_exact(self.frame.width()).collect();
            return products(self.dense, &vectors, out);
        };
        let count = self.frame.scores;
        out.reshape(self.rows.len(), count);
        out.fill(0.0);
        let intercepts = &parameters[self.frame.features() * count..];
        let mut sums = vec![0.0; count];
        vectorized!(_ => {
            for (lane, row) in self.rows.clone().enumerate() {
                let row = self.x.stored_row(row);
                if count == 1 {
                    let intercept = intercepts.first().unwrap_or(&0.0);
                    *out.cell_mut(lane, 0) = sparse.dot(row, parameters) + intercept;
                    continue;
                }
                sums.fill(0.0);
                add_scaled(&mut sums, 1.0, intercepts);
                for (column, value) in sparse.entries(row) {
                    add_scaled(&mut sums, value, &parameters[column * count..][..count]);
                }
                sums.iter().enumerate().for_each(|(score, &sum)| *out.cell_mut(lane, score) = sum);
            }
        });
    }

    /// Adds to `out` the rows, or their squares, weighted by each column of `factors`.
    pub fn add_weighted_rows<const SQUARED: bool>(&mut self, factors: &Panels, out: &mut [f64]) {
        let Some(sparse) = self.sparse else {
            if SQUARED {
                self.square();
            }
            return add_cross_products(
                factors,
                if SQUARED { self.scratch } else { self.dense },
                out,
            );
        };
        let count = self.frame.scores;
        let (out, intercepts) = out.split_at_mut(self.frame.features() * count);
        let mut own = vec![0.0; count];
        vectorized!(_ => {
            for (lane, row) in self.rows.clone().enumerate() {
                let row = self.x.stored_row(row);
                if count == 1 {
                    let factor = factors.cell(lane, 0);
                    intercepts.iter_mut().for_each(|intercept| *intercept += factor);
                    sparse.add_row::<SQUARED>(row, factor, out);
                    continue;
                }
                (0..count).for_each(|score| own[score] = factors.cell(lane, score));
                add_scaled(intercepts, 1.0, &own);
                for (column, value) in sparse.entries(row) {
                    let value = if SQUARED { value * value } else { value };
                    add_scaled(&mut out[column * count..][..count], value, &own);
                }
            }
        });
    }

    /// Adds the lower triangle of `Σ factor · row · rowᵀ`. Dense only.
    pub fn add_gram(&mut self, factors: &[Lanes], precision: Precision, out: &mut [f64]) {
        add_gram(self.dense, factors, precision, self.scratch, out);
    }

    fn square(&mut self) {
        let Self { dense, scratch, .. } = self;
        scratch.reshape(dense.rows(), dense.columns());
        vectorized!(simd => {
            for group in 0..dense.groups() {
                for (out, x) in scratch.group_mut(group).iter_mut().zip(dense.group(group)) {
                    out.set(x.get(simd) * x.get(simd));
                }
            }
        });
    }
}
