//! The curvature of a quadratic model, as coordinate descent uses it.

use crate::error::Result;
use crate::linalg::add_scaled;
use crate::simd::vectorized;

/// A symmetric matrix `H` together with a vector `v`, which starts at zero.
pub(crate) trait Quadratic {
    fn diagonal(&self, index: usize) -> f64;

    /// Entry `index` of `H v`.
    fn slope(&self, index: usize) -> f64;

    /// Adds `amount` to entry `index` of `v`.
    fn shift(&mut self, index: usize, amount: f64);

    /// Sets `v` to zero.
    fn reset(&mut self);

    /// The rows and columns `indices` of `H` times `vector`, if there is a quicker way than by `v`.
    fn product(&self, _indices: &[usize], _vector: &[f64]) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }

    /// Whether `H` is stored as a matrix.
    fn is_matrix(&self) -> bool {
        false
    }

    /// The rows and columns `indices` of `H`, if factoring those is quicker than iterating, which
    /// is likelier once that `has_stalled`.
    fn part(&self, indices: &[usize], has_stalled: bool) -> Result<Option<Vec<f64>>>;
}

pub(crate) struct Explicit {
    matrix: Vec<f64>,
    product: Vec<f64>,
}

impl Explicit {
    pub fn new(matrix: Vec<f64>) -> Self {
        Self { product: vec![0.0; matrix.len().isqrt()], matrix }
    }
}

impl Quadratic for Explicit {
    fn diagonal(&self, index: usize) -> f64 {
        self.matrix[index * (self.product.len() + 1)]
    }

    fn slope(&self, index: usize) -> f64 {
        self.product[index]
    }

    fn shift(&mut self, index: usize, amount: f64) {
        let row = &self.matrix[index * self.product.len()..];
        vectorized!(_ => add_scaled(&mut self.product, amount, row));
    }

    fn reset(&mut self) {
        self.product.fill(0.0);
    }

    fn is_matrix(&self) -> bool {
        true
    }

    fn part(&self, indices: &[usize], _: bool) -> Result<Option<Vec<f64>>> {
        let mut part = Vec::with_capacity(indices.len().pow(2));
        for row in indices.iter().map(|row| &self.matrix[row * self.product.len()..]) {
            part.extend(indices.iter().map(|&column| row[column]));
        }
        Ok(Some(part))
    }
}

/// The same model in coordinates where each move also makes the best move of one free coordinate.
///
/// For an intercept this centres the columns without filling them, and so removes the near
/// collinearity that slows coordinate descent most on counts and other positive data.
pub(super) struct Decoupled<'a> {
    inner: Box<dyn Quadratic + 'a>,
    anchor: usize,
    /// How far the anchor moves back for a unit move of each coordinate.
    pub shares: Vec<f64>,
    anchor_change: f64,
    /// The sum of each coordinate's change times its share.
    carried: f64,
}

impl<'a> Decoupled<'a> {
    pub fn new(mut inner: Box<dyn Quadratic + 'a>, len: usize, anchor: usize) -> Self {
        inner.shift(anchor, inner.diagonal(anchor).recip());
        let shares =
            (0..len).map(|index| if index == anchor { 0.0 } else { inner.slope(index) }).collect();
        inner.reset();
        Self { inner, anchor, shares, anchor_change: 0.0, carried: 0.0 }
    }

    fn pivot(&self) -> f64 {
        self.inner.diagonal(self.anchor)
    }
}

impl Quadratic for Decoupled<'_> {
    fn diagonal(&self, index: usize) -> f64 {
        let whole = self.inner.diagonal(index);
        (whole - self.pivot() * self.shares[index].powi(2)).max(1e-9 * whole)
    }

    fn slope(&self, index: usize) -> f64 {
        if index == self.anchor {
            return self.pivot() * self.anchor_change;
        }
        self.inner.slope(index) - self.pivot() * self.shares[index] * self.carried
    }

    fn shift(&mut self, index: usize, amount: f64) {
        if index == self.anchor {
            self.anchor_change += amount;
        } else {
            self.inner.shift(index, amount);
            self.carried += amount * self.shares[index];
        }
    }

    fn reset(&mut self) {
        self.inner.reset();
        (self.anchor_change, self.carried) = (0.0, 0.0);
    }

    fn part(&self, indices: &[usize], has_stalled: bool) -> Result<Option<Vec<f64>>> {
        let Some(mut part) = self.inner.part(indices, has_stalled)? else { return Ok(None) };
        let shares: Vec<f64> = indices.iter().map(|&index| self.shares[index]).collect();
        let anchor = indices.iter().position(|&index| index == self.anchor);
        for (position, row) in part.chunks_exact_mut(indices.len().max(1)).enumerate() {
            add_scaled(row, -self.pivot() * shares[position], &shares);
            match anchor {
                Some(anchor) if anchor == position => row.fill(0.0),
                Some(anchor) => row[anchor] = 0.0,
                None => {}
            }
        }
        Ok(Some(part))
    }
}
