//! Solves with `I + Σ weight · row · rowᵀ`, whose identity leaves out the intercept.

use std::cell::Cell;

use super::axes::Axes;
use crate::error::Result;
use crate::linalg::Cholesky;
use crate::matrix::Matrix;
use crate::memory::{ensure_memory, zeros};
use crate::runtime::Context;
use crate::simd::*;
use crate::solver::newton::conjugate_gradient::{self, jacobi};
use crate::solver::sums::add_gram_of_rows;

/// The most columns for which the matrix is factored. Beyond it, conjugate gradients take over.
pub(in crate::svm) const MOST_FACTORED: usize = 2048;
/// Their products with the matrix, for one solution and for a whole fit.
const MOST_PRODUCTS: [usize; 2] = [2000, 200_000];

pub(super) struct Solver<'a> {
    axes: &'a Axes,
    context: &'a Context<'a>,
    pub weights: Vec<f64>,
    factor: Option<Cholesky>,
    products: Cell<usize>,
}

impl<'a> Solver<'a> {
    pub fn new(axes: &'a Axes, context: &'a Context<'a>) -> Self {
        Self { axes, context, weights: Vec::new(), factor: None, products: Cell::new(0) }
    }

    fn factors(&self) -> bool {
        self.axes.width() <= MOST_FACTORED + 1
    }

    /// No row should weigh more than its multiplier over this. Conjugate gradients bear less.
    pub fn least_slack(&self) -> f64 {
        if self.factors() { 1e-7 } else { 1e-4 }
    }

    pub fn is_spent(&self) -> bool {
        self.products.get() >= MOST_PRODUCTS[1]
    }

    pub fn prepare(&mut self, weights: Vec<f64>) -> Result<()> {
        (self.weights, self.factor) = (weights, None);
        if self.factors() {
            self.factor = Some(Cholesky::damped(&self.matrix()?, self.axes.width(), self.context)?);
        }
        Ok(())
    }

    pub fn solve(&self, mut vector: Vec<f64>) -> Result<Vec<f64>> {
        let Some(factor) = &self.factor else { return self.iterate(vector) };
        factor.solve(&mut vector);
        Ok(vector)
    }

    /// The lower triangle.
    fn matrix(&self) -> Result<Vec<f64>> {
        let (x, width) = (Matrix::from_sparse(&self.axes.rows)?, self.axes.width());
        ensure_memory("the curvature of the plane", &[2 * width + 512, width])?;
        let mut matrix = zeros(width * width);
        add_gram_of_rows((&x, 0..x.rows()), |row| self.weights[row], &mut matrix, self.context)?;
        matrix.iter_mut().step_by(width + 1).take(width - 1).for_each(|entry| *entry += 1.0);
        Ok(matrix)
    }

    fn product(&self, vector: &[f64]) -> Vec<f64> {
        let mut product = vector.to_vec();
        product[vector.len() - 1] = 0.0;
        vectorized!(simd => {
            for (row, weight) in self.weights.iter().enumerate() {
                let row = self.axes.row(row);
                row.add_to(&mut product, weight * row.dot(simd, vector));
            }
        });
        product
    }

    /// Conjugate gradients, scaled by the diagonal so that no column's unit matters.
    fn iterate(&self, residual: Vec<f64>) -> Result<Vec<f64>> {
        let mut diagonal = self.axes.column_sums(|row, cell| self.weights[row] * cell * cell);
        diagonal[..residual.len() - 1].iter_mut().for_each(|entry| *entry += 1.0);
        let multiply = |vector: &[f64]| {
            self.products.set(self.products.get() + 1);
            self.context.check().map(|()| self.product(vector))
        };
        Ok(conjugate_gradient::solve(
            multiply,
            jacobi(diagonal),
            &residual,
            1e-8,
            MOST_PRODUCTS[0],
        )?
        .change)
    }
}
