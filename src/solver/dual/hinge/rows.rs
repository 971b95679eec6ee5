//! The rows as a hinge's methods read them, one at a time.

use crate::error::{Error, Result};
use crate::linalg::{Row, dot};
use crate::matrix::Matrix;
use crate::runtime::{Blocks, Context};
use crate::simd::*;

/// The rows, each followed by a constant. Weights come in sets of [`PaddedRows::width`], one a score.
pub(crate) struct PaddedRows<'a> {
    pub x: Matrix<'a>,
    /// Zero if there is no intercept.
    pub constant: f64,
    /// Without the constant.
    pub squared_norms: Vec<f64>,
}

impl<'a> PaddedRows<'a> {
    pub fn new(x: Matrix<'a>, constant: f64, context: &Context) -> Result<Self> {
        let mut squared_norms = vec![0.0; x.rows()];
        let blocks = Blocks::new(x.rows(), x.values_per_row(), 0);
        context.for_each(true, blocks.zip(&mut squared_norms, 1), |(rows, norms)| {
            let mut scratch = Vec::new();
            for (row, norm) in rows.zip(norms) {
                let (Row::Dense(values) | Row::Sparse(_, values)) =
                    Row::read(&x, x.sparse(), row, &mut scratch);
                *norm = dot(values, values);
                if !(*norm + constant * constant).is_finite() {
                    x.ensure_finite(row..row + 1, false)?;
                    return Err(Error::Overflow { what: "the length of a row" });
                }
            }
            Ok(())
        })?;
        Ok(Self { x, constant, squared_norms })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.squared_norms.len()
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.x.columns() + 1
    }

    /// A row's squared length, with its constant.
    pub fn padded_norm(&self, row: usize) -> f64 {
        self.squared_norms[row] + self.constant * self.constant
    }

    pub fn mean_squared_norm(&self) -> f64 {
        self.squared_norms.iter().map(|norm| norm / self.len() as f64).sum()
    }

    /// The weight of the constant in each set of `weights`.
    pub fn constant_weights(&self, weights: &[f64]) -> impl Iterator<Item = f64> {
        weights[self.x.columns()..].iter().step_by(self.width()).copied()
    }

    #[inline(always)]
    pub fn read<'b>(&'b self, row: usize, scratch: &'b mut Vec<f64>) -> Row<'b> {
        Row::read(&self.x, self.x.sparse(), row, scratch)
    }

    /// A row times the set of `weights` for one score.
    #[inline(always)]
    pub fn dot<S: Simd>(&self, simd: S, row: Row, weights: &[f64], score: usize) -> f64 {
        let own = &weights[score * self.width()..][..self.width()];
        row.dot(simd, own) + self.constant * own[self.x.columns()]
    }

    /// Adds `factor` times a row, with only a `share` of its constant, to the `weights` of one score.
    #[inline(always)]
    pub fn add(&self, row: Row, factor: f64, share: f64, weights: &mut [f64], score: usize) {
        if factor != 0.0 {
            let own = &mut weights[score * self.width()..][..self.width()];
            row.add_to(own, factor);
            own[self.x.columns()] += factor * (share * self.constant);
        }
    }

    /// Sets `scores` to every row times every set of `weights`.
    pub fn score(&self, weights: &[f64], scores: &mut [f64], context: &Context) -> Result<()> {
        let count = weights.len() / self.width();
        let blocks = Blocks::new(self.len(), (self.x.values_per_row() + 16) * count, 0);
        context.for_each(true, blocks.zip(scores, count), |(rows, scores)| {
            let mut scratch = Vec::new();
            vectorized!(simd => {
                for (row, scores) in rows.zip(scores.chunks_exact_mut(count)) {
                    let row = self.read(row, &mut scratch);
                    for score in 0..count {
                        scores[score] = self.dot(simd, row, weights, score);
                    }
                }
            });
            Ok(())
        })
    }

    /// Adds each row, times each of its `factors`, to `weights`.
    pub fn combine(&self, factors: &[f64], weights: &mut [f64], context: &Context) -> Result<()> {
        let (count, mut scratch) = (weights.len() / self.width(), Vec::new());
        vectorized!(_ => {
            for (row, factors) in factors.chunks_exact(count).enumerate() {
                check_now_and_then(row, context)?;
                if factors.iter().any(|&factor| factor != 0.0) {
                    let row = self.read(row, &mut scratch);
                    for score in 0..count {
                        self.add(row, factors[score], 1.0, weights, score);
                    }
                }
            }
            Ok(())
        })
    }
}

#[inline(always)]
pub(super) fn check_now_and_then(turn: usize, context: &Context) -> Result<()> {
    if turn.is_multiple_of(1024) { context.check() } else { Ok(()) }
}
