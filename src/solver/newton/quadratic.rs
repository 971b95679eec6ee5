//! The curvature of a quadratic model, as coordinate descent uses it.

use crate::error::Result;
use crate::linalg::{Cholesky, add_scaled};
use crate::runtime::Context;
use crate::simd::vectorized;

/// A symmetric matrix `H` together with a vector `v`, which starts at zero.
pub(crate) trait Quadratic {
    fn diagonal(&self, index: usize) -> f64;

    /// Entry `index` of `H v`.
    fn slope(&self, index: usize) -> f64;

    /// Adds `amount` to entry `index` of `v`.
    fn shift(&mut self, index: usize, amount: f64);

    /// Runs of indices that are quicker to visit together, if there are such.
    fn runs(&self) -> Option<Vec<Vec<usize>>> {
        None
    }

    /// Until the next call, only the run that holds this `index` is visited, if one is given.
    fn focus(&mut self, _index: Option<usize>) {}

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

    /// The inverse of a part of `H`, if factoring is quicker than iterating.
    fn inverse(&self, _part: Part) -> Result<Option<Inverse>> {
        Ok(None)
    }
}

/// The rows and columns `indices` of a matrix, with a `ridge` for each.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub indices: &'a [usize],
    pub ridge: &'a [f64],
    /// Whether iterating has failed, after which a factorisation is worth more.
    pub has_stalled: bool,
    pub context: &'a Context<'a>,
}

/// Multiplies a vector in place.
type Multiply = Box<dyn Fn(&mut [f64])>;

pub(crate) struct Inverse {
    pub apply: Multiply,
    /// If not, it serves as a preconditioner.
    pub is_exact: bool,
}

impl Part<'_> {
    /// Its inverse, given its entries without the ridge.
    pub fn invert(&self, mut matrix: Vec<f64>) -> Result<Inverse> {
        let size = self.indices.len();
        matrix.iter_mut().step_by(size + 1).zip(self.ridge).for_each(|(entry, own)| *entry += own);
        let factor = Cholesky::damped(&matrix, size, self.context)?;
        Ok(Inverse { apply: Box::new(move |vector| factor.solve(vector)), is_exact: true })
    }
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

    fn inverse(&self, part: Part) -> Result<Option<Inverse>> {
        let mut matrix = Vec::with_capacity(part.indices.len().pow(2));
        for row in part.indices.iter().map(|row| &self.matrix[row * self.product.len()..]) {
            matrix.extend(part.indices.iter().map(|&column| row[column]));
        }
        part.invert(matrix).map(Some)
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

    /// The others move as they would in the inner model, if nothing pushed the anchor.
    fn inverse(&self, part: Part) -> Result<Option<Inverse>> {
        let Ok(anchor) = part.indices.binary_search(&self.anchor) else { return Ok(None) };
        let mut ridge = part.ridge.to_vec();
        let pivot = self.pivot() + std::mem::take(&mut ridge[anchor]);
        Ok(self.inner.inverse(Part { ridge: &ridge, ..part })?.map(|inner| Inverse {
            is_exact: inner.is_exact,
            apply: Box::new(move |vector| {
                let push = std::mem::take(&mut vector[anchor]);
                (inner.apply)(vector);
                vector[anchor] = push / pivot;
            }),
        }))
    }
}
