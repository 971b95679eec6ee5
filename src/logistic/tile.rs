//! A few rows in the optimiser's frame. Dense and sparse data differ in this file alone.

use std::ops::Range;

use super::frame::Frame;
use crate::linalg::{Part, add_cross_products, add_scaled, products};
use crate::matrix::{Matrix, Sparse};
use crate::simd::*;

pub(super) struct Tile<'a> {
    x: Matrix<'a>,
    frame: &'a Frame,
    sparse: Option<&'a Sparse<'a>>,
    rows: Range<usize>,
    dense: Panels,
    scratch: Panels,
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
    pub fn new(x: Matrix<'a>, frame: &'a Frame) -> Self {
        let sparse = x.sparse().filter(|_| frame.is_sparse);
        Self { x, frame, sparse, rows: 0..0, dense: Panels::default(), scratch: Panels::default() }
    }

    pub fn load(&mut self, rows: Range<usize>) {
        if self.sparse.is_none() {
            self.dense.load_scaled(
                &self.x,
                rows.clone(),
                &self.frame.scaling,
                self.frame.has_intercept,
            );
        }
        self.rows = rows;
    }

    pub fn dense(&self) -> &Panels {
        &self.dense
    }

    pub fn scores(&self, parameters: &[f64], out: &mut Panels) {
        let Some(sparse) = self.sparse else {
            return products(
                &self.dense,
                &parameters.chunks_exact(self.frame.width()).collect::<Vec<_>>(),
                out,
            );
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
                    *out.cell_mut(lane, 0) = sparse.dot(row, parameters) + intercepts.first().unwrap_or(&0.0);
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
                self.multiply_dense(|dense, group, column| *dense.at(group, column));
            }
            return add_cross_products(
                factors,
                if SQUARED { &self.scratch } else { &self.dense },
                Part::Whole,
                out,
            );
        };
        let count = self.frame.scores;
        let (out, intercepts) = out.split_at_mut(self.frame.features() * count);
        let mut row_factors = vec![0.0; count];
        vectorized!(_ => {
            for (lane, row) in self.rows.clone().enumerate() {
                row_factors.iter_mut().enumerate().for_each(|(score, factor)| *factor = factors.cell(lane, score));
                add_scaled(intercepts, 1.0, &row_factors);
                let entries = sparse.entries(self.x.stored_row(row));
                let entries = entries.map(|(column, value)| (column, if SQUARED { value * value } else { value }));
                if let [factor] = row_factors[..] {
                    entries.for_each(|(column, value)| out[column] += factor * value);
                } else {
                    for (column, value) in entries {
                        add_scaled(&mut out[column * count..][..count], value, &row_factors);
                    }
                }
            }
        });
    }

    /// Adds the lower triangle of `Σ factor · row · rowᵀ`, given each group's factors. Dense only.
    pub fn add_gram(&mut self, factors: impl Fn(usize) -> Lanes, out: &mut [f64]) {
        let factors: Vec<Lanes> = (0..self.dense.groups()).map(factors).collect();
        self.multiply_dense(|_, group, _| factors[group]);
        add_cross_products(&self.scratch, &self.dense, Part::Lower, out);
    }

    /// Fills the scratch space with the dense cells times `factor`.
    fn multiply_dense(&mut self, factor: impl Fn(&Panels, usize, usize) -> Lanes) {
        let Self { dense, scratch, .. } = self;
        scratch.reshape(dense.rows(), dense.columns());
        vectorized!(simd => {
            for group in 0..dense.groups() {
                for (column, (out, x)) in scratch.group_mut(group).iter_mut().zip(dense.group(group)).enumerate() {
                    out.set(x.get(simd) * factor(dense, group, column).get(simd));
                }
            }
        });
    }
}
