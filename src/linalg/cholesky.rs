//! The Cholesky factorisation, eight rows at a time.

use super::products::pair_many;
use super::{add_scaled, dot_with};
use crate::error::{Error, Result};
use crate::runtime::{Context, spans};
use crate::simd::*;

/// The lower-triangular `L` with `L Lᵀ = A`, without the rows and columns that depend on others.
#[derive(Debug, Clone)]
pub(crate) struct Cholesky {
    /// A dependent row has infinity on the diagonal, which gives it no part in anything after it.
    lower: Vec<f64>,
    size: usize,
    dependent: Vec<usize>,
}

impl Cholesky {
    /// Factors the row-major `matrix`, of which only the lower triangle is read.
    ///
    /// A row is dependent if the rows above it leave no more than the share `tolerance` of its
    /// diagonal entry unexplained.
    pub fn new(matrix: Vec<f64>, size: usize, tolerance: f64, context: &Context) -> Result<Self> {
        let mut factor = Self { lower: matrix, size, dependent: Vec::new() };
        let mut panel = vec![Lanes::default(); size];
        for rows in spans(0..size, LANES) {
            if rows.start >= 256 {
                context.check()?;
            }
            vectorized!(simd => {
                factor.eliminate(simd, rows.clone(), &mut panel[..rows.start]);
                factor.finish(simd, rows, tolerance);
            });
        }
        Ok(factor)
    }

    /// Factors `matrix` with its diagonal raised by as little as leaves no row dependent.
    pub fn damped(matrix: &[f64], size: usize, context: &Context) -> Result<Self> {
        for damping in [1e-14, 1e-12, 1e-9, 1e-6, 1e-2, size as f64] {
            let mut damped = matrix.to_vec();
            for entry in damped.iter_mut().step_by(size + 1) {
                *entry = if *entry > 1e-280 { *entry * (1.0 + damping) } else { 1.0 };
            }
            let factor = Self::new(damped, size, damping / 8.0 / (1.0 + damping), context)?;
            if factor.dependent.is_empty() {
                return Ok(factor);
            }
        }
        Err(Error::Overflow { what: "the curvature of the loss" })
    }

    /// The dependent rows, in rising order. A solution is zero there.
    pub fn dependent(&self) -> &[usize] {
        &self.dependent
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[f64] {
        &self.lower[row * self.size..][..self.size]
    }

    /// Computes `rows` of the factor to the left of their diagonal block.
    #[inline(always)]
    fn eliminate<S: Simd>(&mut self, simd: S, rows: std::ops::Range<usize>, panel: &mut [Lanes]) {
        for (lane, row) in rows.clone().enumerate() {
            for (lanes, &value) in panel.iter_mut().zip(self.row(row)) {
                lanes.0[lane % LANES] = value;
            }
        }
        for first in (0..panel.len()).step_by(4) {
            let above =
                [self.row(first), self.row(first + 1), self.row(first + 2), self.row(first + 3)];
            let known = pair_many::<S, 4, false>(simd, &panel[..first], &above);
            for step in 0..4 {
                let mut rest = panel[first + step].get(simd) - known[step];
                for column in first..first + step {
                    rest = panel[column].get(simd).mul_add(-above[step][column], rest);
                }
                panel[first + step].set(rest * above[step][first + step].recip());
            }
        }
        for (lane, row) in rows.enumerate() {
            for (value, lanes) in self.lower[row * self.size..].iter_mut().zip(&*panel) {
                *value = lanes.0[lane % LANES];
            }
        }
    }

    /// Computes the diagonal block of `rows`.
    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, rows: std::ops::Range<usize>, tolerance: f64) {
        for row in rows.clone() {
            for column in rows.start..=row {
                let entry = self.row(row)[column];
                let rest = entry - dot_with(simd, &self.row(row)[..column], self.row(column));
                self.lower[row * self.size + column] = if column < row {
                    rest / self.row(column)[column]
                } else if rest > tolerance * entry {
                    rest.sqrt()
                } else {
                    self.dependent.push(row);
                    f64::INFINITY
                };
            }
        }
    }

    /// The earlier rows that take a real part in the combination that gives `row`.
    pub fn rows_explaining(&self, row: usize) -> Vec<usize> {
        let norm = |entries: &[f64]| super::dot(entries, entries).sqrt();
        let mut shares = self.row(row)[..row].to_vec();
        let length = norm(&shares);
        self.solve_transposed(&mut shares);
        (0..row).filter(|&k| shares[k].abs() * norm(&self.row(k)[..=k]) > 1e-5 * length).collect()
    }

    /// A row of `L`, up to its diagonal.
    pub fn lower_row(&self, row: usize) -> &[f64] {
        &self.row(row)[..=row]
    }

    /// Replaces `vector` by `L⁻ᵀ vector`.
    #[inline(always)]
    pub fn solve_transposed(&self, vector: &mut [f64]) {
        for row in (0..vector.len()).rev() {
            let value = vector[row] / self.row(row)[row];
            vector[row] = value;
            add_scaled(&mut vector[..row], -value, self.row(row));
        }
    }

    /// Replaces `vector` by `A⁻¹ vector`.
    pub fn solve(&self, vector: &mut [f64]) {
        vectorized!(simd => {
            for row in 0..self.size {
                let known = dot_with(simd, &vector[..row], self.row(row));
                vector[row] = (vector[row] - known) / self.row(row)[row];
            }
            self.solve_transposed(vector);
        });
    }

    /// `A⁻¹`, row after row.
    pub fn inverse(&self, context: &Context) -> Result<Vec<f64>> {
        let mut inverse = vec![0.0; self.size * self.size];
        context.for_each(
            self.size > 64,
            inverse.chunks_mut(self.size).enumerate(),
            |(i, row)| {
                row[i] = 1.0;
                self.solve(row);
                Ok(())
            },
        )?;
        Ok(inverse)
    }

    /// The logarithm of the determinant of `A`, which is minus infinity if a row is dependent.
    pub fn log_determinant(&self) -> f64 {
        let halves = self.lower.iter().step_by(self.size + 1).map(|pivot| pivot.ln());
        if self.dependent.is_empty() { 2.0 * halves.sum::<f64>() } else { f64::NEG_INFINITY }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::dot;

    fn gram(vectors: &[Vec<f64>]) -> Vec<f64> {
        vectors.iter().flat_map(|a| vectors.iter().map(|b| dot(a, b))).collect()
    }

    fn random_vectors(count: usize) -> Vec<Vec<f64>> {
        let mut rng = fastrand::Rng::with_seed(1);
        (0..count).map(|_| (0..2 * count + 3).map(|_| rng.f64() - 0.5).collect()).collect()
    }

    #[test]
    fn solving_undoes_the_product() {
        for size in 1..40 {
            let matrix = gram(&random_vectors(size));
            let truth: Vec<f64> = (0..size).map(|i| i as f64 - 3.0).collect();
            let mut vector: Vec<f64> = matrix.chunks(size).map(|row| dot(row, &truth)).collect();
            Cholesky::new(matrix, size, 1e-12, &Context::default()).unwrap().solve(&mut vector);
            assert!(vector.iter().zip(&truth).all(|(a, b)| (a - b).abs() < 1e-10));
        }
    }

    #[test]
    fn a_dependent_row_is_named_with_its_sources() {
        let mut vectors = random_vectors(12);
        vectors[10] = vectors[1].iter().zip(&vectors[9]).map(|(a, b)| 2.0 * a - b).collect();
        vectors[3] = vectors[2].clone();
        let matrix = gram(&vectors);
        let factor = Cholesky::new(matrix.clone(), 12, 1e-12, &Context::default()).unwrap();
        assert_eq!(factor.dependent(), [3, 10]);
        assert_eq!([factor.rows_explaining(3), factor.rows_explaining(10)], [vec![2], vec![1, 9]]);
        let mut vector = matrix[11 * 12..].to_vec();
        factor.solve(&mut vector);
        assert!(vector.iter().enumerate().all(|(i, x)| (x - f64::from(i == 11)).abs() < 1e-10));
    }
}
