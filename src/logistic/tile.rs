//! A few rows in the optimiser's frame. Passes over rows see only this, dense or sparse.

use std::ops::Range;

use super::frame::Frame;
use crate::linalg::{Precision, SparseRows, add_cross_products, add_gram, products};
use crate::matrix::Matrix;
use crate::simd::*;

pub(super) struct Tile<'a> {
    frame: &'a Frame,
    sparse: Option<SparseRows<'a>>,
    buffers: &'a mut Buffers,
}

#[derive(Default)]
pub(super) struct Buffers {
    dense: Panels,
    scratch: Panels,
    packed: Vec<Lanes>,
}

impl<'a> Tile<'a> {
    /// With sparse rows, tables of parameters and sums are laid out feature after feature, so
    /// that one entry of the data meets all its scores in one place.
    pub fn load(
        x: Matrix<'a>,
        rows: Range<usize>,
        frame: &'a Frame,
        buffers: &'a mut Buffers,
    ) -> Self {
        let sparse = x.sparse().filter(|_| frame.is_sparse);
        if sparse.is_none() {
            buffers.dense.load_scaled(&x, rows.clone(), &frame.scaling, frame.has_intercept);
        }
        Self { frame, sparse: sparse.map(|sparse| SparseRows { x, sparse, rows }), buffers }
    }

    pub fn scores(&self, parameters: &[f64], out: &mut Panels) {
        if let Some(rows) = &self.sparse {
            let (table, intercepts) =
                parameters.split_at(self.frame.features() * self.frame.scores);
            return rows.multiply(table, self.frame.scores, intercepts, out);
        }
        let vectors: Vec<&[f64]> = parameters.chunks_exact(self.frame.width()).collect();
        products(&self.buffers.dense, &vectors, out);
    }

    /// Adds to `out` the rows, or their squares, weighted by each column of `factors`.
    pub fn add_weighted_rows<const SQUARED: bool>(&mut self, factors: &Panels, out: &mut [f64]) {
        if let Some(rows) = &self.sparse {
            let (table, intercepts) = out.split_at_mut(self.frame.features() * self.frame.scores);
            rows.add_transposed::<SQUARED>(factors, table);
            for (score, intercept) in intercepts.iter_mut().enumerate() {
                let totals =
                    factors.padded_groups().map(|group| group[score].0.iter().sum::<f64>());
                *intercept += totals.sum::<f64>();
            }
        } else if SQUARED {
            self.square();
            add_cross_products(factors, &self.buffers.scratch, out);
        } else {
            add_cross_products(factors, &self.buffers.dense, out);
        }
    }

    /// Adds the lower triangle of `Σ factor · row · rowᵀ`.
    pub fn add_gram(&mut self, factors: &[Lanes], precision: Precision, out: &mut [f64]) {
        match &self.sparse {
            Some(rows) => rows.add_gram(factors, out),
            None => {
                add_gram(&self.buffers.dense, factors, precision, &mut self.buffers.packed, out)
            }
        }
    }

    /// The same for the dense columns of some `parameters`. If each group has `multipliers`, one for each
    /// score, a column is first multiplied by that of its parameter.
    pub fn add_gram_of(
        &mut self,
        parameters: &[usize],
        multipliers: Option<&[Lanes]>,
        factors: &[Lanes],
        out: &mut [f64],
    ) {
        let (Buffers { dense, scratch, packed }, width) = (&mut *self.buffers, self.frame.width());
        let places: Vec<_> = parameters.iter().map(|i| (i / width, i % width)).collect();
        scratch.reshape(dense.rows(), places.len());
        vectorized!(simd => {
            for (group, out) in scratch.padded_groups_mut().enumerate() {
                for (out, &(score, column)) in out.iter_mut().zip(&places) {
                    *out = *dense.at(group, column);
                    if let Some(multipliers) = multipliers {
                        out.set(out.get(simd) * multipliers[group * self.frame.scores + score].get(simd));
                    }
                }
            }
        });
        add_gram(scratch, factors, Precision::Double, packed, out);
    }

    fn square(&mut self) {
        let Buffers { dense, scratch, .. } = self.buffers;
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
