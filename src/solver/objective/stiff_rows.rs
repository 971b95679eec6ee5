//! A preconditioner for wide sparse rows: a diagonal, plus the few rows that have most curvature.
//!
//! Under a weak ridge, rows on the boundary each add a large eigenvalue, which costs conjugate
//! gradients a product. Woodbury's identity removes them all at once (Gertz and Griffin 2010).

use crate::error::Result;
use crate::linalg::SparseCholesky;
use crate::matrix::Sparse;
use crate::runtime::Context;

/// The other rows are fewer than the columns, so in most directions they have less than their diagonal.
const SHARE_OF_THE_REST: f64 = 0.1;
/// With a smaller diagonal beside the stiff rows, the identity would cancel to rounding.
const LEAST_SHARE: f64 = 1e-9;

pub(super) struct StiffRows {
    /// The inverse roots of the diagonal.
    scales: Vec<f64>,
    /// The rows, with their columns scaled by those.
    rows: Sparse<'static>,
    factor: SparseCholesky,
}

impl StiffRows {
    /// The Gram matrix of `rows` is a part of the Hessian, whose own `diagonal` is without the `ridge`.
    pub fn new(
        rows: &Sparse,
        diagonal: &[f64],
        ridge: impl Fn(usize) -> f64,
        context: &Context,
    ) -> Result<Option<Self>> {
        let mut scales = diagonal.to_vec();
        for (column, value) in (0..rows.rows()).flat_map(|row| rows.entries(row)) {
            scales[column] -= value * value;
        }
        for (i, rest) in scales.iter_mut().enumerate() {
            let entry = (SHARE_OF_THE_REST * *rest).max(LEAST_SHARE * diagonal[i]) + ridge(i);
            *rest = entry.sqrt().recip();
        }
        let rows = rows.map(|column, value| scales[column] * value).into_owned();
        let factor = SparseCholesky::of_gram(&rows, &vec![1.0; rows.rows()], rows.rows(), context)?;
        Ok(factor.map(|factor| Self { scales, rows, factor }))
    }

    pub fn apply(&self, vector: &mut [f64]) {
        let scale = |all: &mut [f64]| all.iter_mut().zip(&self.scales).for_each(|(x, s)| *x *= s);
        scale(vector);
        let product = |row| self.rows.entries(row).map(|(i, value)| value * vector[i]).sum();
        let mut shares: Vec<f64> = (0..self.rows.rows()).map(product).collect();
        self.factor.solve(&mut shares);
        for (row, share) in shares.into_iter().enumerate() {
            self.rows.entries(row).for_each(|(i, value)| vector[i] -= share * value);
        }
        scale(vector);
    }
}
