//! The curvature of a quadratic model, as coordinate descent uses it.

use crate::linalg::add_scaled;

/// A symmetric matrix `H` together with a vector `v`, which starts at zero.
pub(crate) trait Quadratic {
    fn diagonal(&self, index: usize) -> f64;

    /// Entry `index` of `H v`.
    fn slope(&self, index: usize) -> f64;

    /// Adds `amount` to entry `index` of `v`.
    fn shift(&mut self, index: usize, amount: f64);

    /// Sets `v` to zero.
    fn reset(&mut self);
}

pub(super) struct Explicit {
    matrix: Vec<f64>,
    product: Vec<f64>,
}

impl Explicit {
    /// The rows and columns `indices` of a square matrix of this `size`.
    pub fn new(whole: &[f64], size: usize, indices: &[usize]) -> Self {
        let rows = indices.iter().map(|row| &whole[row * size..]);
        let matrix = rows.flat_map(|row| indices.iter().map(|&column| row[column])).collect();
        Self { matrix, product: vec![0.0; indices.len()] }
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
        add_scaled(&mut self.product, amount, row);
    }

    fn reset(&mut self) {
        self.product.fill(0.0);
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
}
