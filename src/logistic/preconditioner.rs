//! Approximate inverses of the Hessian, which treat each score on its own.

use super::frame::{Frame, centre_over_classes};
use super::rows::{Quantity, Query, Rows};
use crate::error::Result;
use crate::linalg::{Cholesky, add_scaled, dot};
use crate::runtime::{Context, is_worth_threads};

pub(super) enum Preconditioner {
    /// The diagonal, after centring the columns under the curvature weights. It costs one pass.
    Diagonal { inverses: Vec<f64>, means: Vec<f64> },
    /// Each score's whole block. It costs many passes, and saves about nine products in ten.
    Blocks(Vec<Cholesky>),
}

impl Preconditioner {
    /// `sums` is the answer to [`Quantity::Diagonal`].
    pub fn diagonal(sums: Vec<f64>, frame: &Frame, ridge: &[f64]) -> Self {
        let mut inverses = sums;
        let mut means = inverses.split_off(frame.len());
        let (width, features) = (frame.width(), frame.features());
        let floors = floors(&inverses, width);
        for (score, (inverses, means)) in
            inverses.chunks_exact_mut(width).zip(means.chunks_exact_mut(width)).enumerate()
        {
            let ridge = &ridge[score * width..][..width];
            let pivot = inverses
                .get(features)
                .map_or(f64::INFINITY, |entry| entry + ridge[features] + floors[features]);
            for column in 0..width {
                let mean = if column < features { means[column] / pivot } else { 0.0 };
                let centred = (inverses[column] - mean * means[column]).max(0.0);
                (inverses[column], means[column]) =
                    ((centred + ridge[column] + floors[column]).recip(), mean);
            }
        }
        Self::Diagonal { inverses, means }
    }

    /// Asks `query` of each score's block. `exact` is the answer to [`Quantity::Diagonal`].
    pub fn blocks(
        rows: &dyn Rows,
        query: Query,
        exact: &[f64],
        frame: &Frame,
        ridge: &[f64],
        context: &Context,
    ) -> Result<Self> {
        let width = frame.width();
        let floors = floors(&exact[..frame.len()], width);
        let factor = |score: usize| {
            let mut block = rows.sum(&Query { quantity: Quantity::Block(score), ..query })?;
            for (column, entry) in block.iter_mut().step_by(width + 1).enumerate() {
                // A column that the sample missed still gets a fair part of its true curvature.
                let parameter = score * width + column;
                *entry = entry.max(0.5 * exact[parameter]) + ridge[parameter] + floors[column];
            }
            Cholesky::of_gram(block, width, query.precision, context)
        };
        Ok(Self::Blocks(context.map(true, 0..frame.scores, factor)?))
    }

    pub fn apply(&self, vector: &mut [f64], frame: &Frame, context: &Context) -> Result<()> {
        let (width, features) = (frame.width(), frame.features());
        match self {
            Self::Blocks(factors) => {
                let parts = factors.iter().zip(vector.chunks_exact_mut(width));
                context.for_each(
                    is_worth_threads(frame.len() * width),
                    parts,
                    |(factor, part)| {
                        factor.solve(part);
                        Ok(())
                    },
                )?;
            }
            Self::Diagonal { inverses, means } => {
                let tables = inverses.chunks_exact(width).zip(means.chunks_exact(width));
                for (part, (inverses, means)) in vector.chunks_exact_mut(width).zip(tables) {
                    let intercept = part.get(features).copied().unwrap_or(0.0);
                    add_scaled(part, -intercept, means);
                    part.iter_mut().zip(inverses).for_each(|(entry, inverse)| *entry *= inverse);
                    let shift = dot(part, means);
                    part[features..].iter_mut().for_each(|intercept| *intercept -= shift);
                }
            }
        }
        centre_over_classes(vector, width, 0..width);
        Ok(())
    }
}

/// The least curvature to assume in each column, so that rounding noise is never magnified.
fn floors(diagonal: &[f64], width: usize) -> Vec<f64> {
    let mut floors = vec![1e-290; width];
    diagonal.chunks_exact(width).for_each(|score| add_scaled(&mut floors, 1e-13, score));
    floors
}
