//! Products, factorisations and column statistics, all sequential unless given a context.

mod cholesky;
mod cross_products;
mod gram;
mod long_rows;
mod moments;
mod products;
mod row;
mod scorer;
mod single;
mod sparse;
mod sparse_cholesky;

pub(crate) use cholesky::Cholesky;
pub(crate) use cross_products::add_cross_products;
pub(crate) use gram::{Precision, add_gram, add_sparse_gram};
pub(crate) use long_rows::LongRows;
pub(crate) use moments::{Moment, Moments};
pub(crate) use products::{distances, products};
pub(crate) use row::Row;
pub(crate) use scorer::Scorer;
pub(crate) use single::single_product;
pub(crate) use sparse::{SparseRows, sparse_products};
pub(crate) use sparse_cholesky::SparseCholesky;

use crate::memory::zeros;
use crate::runtime::spans;
use crate::simd::*;

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    vectorized!(simd => dot_with(simd, a, b))
}

#[inline(always)]
pub(crate) fn dot_with<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let ((a_vectors, a_rest), (b_vectors, b_rest)) = (a.as_chunks(), b[..a.len()].as_chunks());
    let mut sums = [splat(simd, 0.0); 2];
    for (a, b) in a_vectors.iter().zip(b_vectors) {
        // Swapping the sums lets two additions be in flight.
        sums = [sums[1], load(simd, a).mul_add(load(simd, b), sums[0])];
    }
    let mut sum = (sums[0] + sums[1]).reduce_sum();
    for (a, b) in a_rest.iter().zip(b_rest) {
        sum += a * b;
    }
    sum
}

/// `target += factor · source`.
#[inline(always)]
pub(crate) fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}

/// Reorders a table of `rows` rows so that its columns become rows.
pub(crate) fn transposed(table: &[f64], rows: usize) -> Vec<f64> {
    let (columns, mut out) = (table.len() / rows, zeros(table.len()));
    for band in spans(0..rows, 32) {
        for part in spans(0..columns, 32) {
            for row in band.clone() {
                let outs = out[part.start * rows + row..].iter_mut().step_by(rows);
                outs.zip(&table[row * columns..][part.clone()]).for_each(|(out, &x)| *out = x);
            }
        }
    }
    out
}

/// Copies the lower triangle of a square matrix over the upper.
pub(crate) fn mirror_lower(matrix: &mut [f64], size: usize) {
    // Bands of columns keep the writes within a few cache lines.
    for first in (0..size).step_by(LANES) {
        for row in first..size {
            for column in first..row.min(first + LANES) {
                matrix[column * size + row] = matrix[row * size + column];
            }
        }
    }
}
