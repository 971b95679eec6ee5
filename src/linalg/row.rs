//! One row of a matrix, for methods that visit rows one at a time.

use super::sparse::sparse_dot;
use super::{add_scaled, dot_with};
use crate::matrix::{Matrix, Sparse, in_runs};
use crate::simd::Simd;

/// Work on a sparse row costs what its entries cost.
#[derive(Clone, Copy)]
pub(crate) enum Row<'a> {
    Dense(&'a [f64]),
    Sparse(&'a [u32], &'a [f64]),
}

impl<'a> Row<'a> {
    /// Reads from `sparse`, which is the storage of `x`, if it is given.
    #[inline(always)]
    pub fn read(
        x: &Matrix<'a>,
        sparse: Option<&'a Sparse>,
        row: usize,
        scratch: &'a mut Vec<f64>,
    ) -> Self {
        let Some(sparse) = sparse else { return Self::Dense(x.read_rows(row..row + 1, scratch)) };
        let (indices, values) = sparse.row(x.stored_row(row));
        Self::Sparse(indices, values)
    }

    #[inline(always)]
    pub fn dot<S: Simd>(self, simd: S, vector: &[f64]) -> f64 {
        match self {
            Self::Dense(values) => dot_with(simd, values, vector),
            Self::Sparse(indices, values) => sparse_dot(indices, values, vector),
        }
    }

    /// `target += factor · row`.
    #[inline(always)]
    pub fn add_to(self, target: &mut [f64], factor: f64) {
        match self {
            Self::Dense(values) => add_scaled(target, factor, values),
            Self::Sparse(indices, values) => {
                in_runs(indices, values, |column, x| target[column] += factor * x);
            }
        }
    }
}
