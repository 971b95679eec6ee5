//! A sparse stand-in for the curvature of many scores, and its products in single precision.
//!
//! Most rows could be mistaken for only a few classes. So a sketch keeps each row's larger shares of
//! curvature, and a sample of the rest, scaled up to stand for them all. A product then costs what the
//! sampled shares cost, and is still that of a positive semidefinite matrix.

use std::ops::Range;

use super::table::Table;
use super::{Run, Scratch, SingleRows};
use crate::error::Result;
use crate::runtime::{Blocks, Context};
use crate::simd::*;
use crate::solver::Design;

pub(crate) struct Sketch {
    pub(super) parts: Vec<Part>,
    /// What the shares are measured in.
    pub(super) unit: f64,
}

/// What is sampled of some consecutive rows.
#[derive(Default)]
pub(super) struct Part {
    pub(super) rows: Vec<SampledRow>,
    pub(super) shares: Vec<Share>,
}

pub(super) struct SampledRow {
    pub(super) row: usize,
    /// The first is that of the leading score, and is not used: it can dwarf the rest.
    pub(super) shares: Range<usize>,
    /// One over the sum of all the shares.
    pub(super) inverse: f32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Share {
    pub(super) score: u32,
    pub(super) value: f32,
}

impl Sketch {
    /// The sketched Hessian times `direction`. It is not finite if a cell is too large.
    pub fn product(
        &self,
        rows: &SingleRows,
        direction: &[f64],
        context: &Context,
    ) -> Result<Vec<f64>> {
        let (width, runs) = (rows.design.width(), rows.runs());
        let size = direction.iter().fold(f64::MIN_POSITIVE, |size, x| x.abs().max(size));
        let (mut table, inverse) = (Table::new(rows.design.scores, runs), size.recip());
        for (score, own) in direction.chunks_exact(width).enumerate() {
            let out = table.row_mut(score);
            out.iter_mut().zip(own).for_each(|(out, x)| *out = (x * inverse) as f32);
        }
        self.sum(rows, 1, size, context, |cells, shares, inverse, factors, sums| {
            vectorized!(simd => {
                table.dots(simd, cells, |place| shares[place].score as usize, factors);
                apply_curvature(shares, inverse, factors);
                for (share, &factor) in shares.iter().zip(&*factors) {
                    sums.add::<_, false>(simd, share.score as usize, factor, cells);
                }
            })
        })
    }

    /// The sketched Hessian's diagonal, then the rows weighted as they are in it.
    pub fn diagonal(&self, rows: &SingleRows, context: &Context) -> Result<Vec<f64>> {
        self.sum(rows, 2, 1.0, context, |cells, shares, inverse, _, sums| {
            let others: f32 = shares[1..].iter().map(|share| share.value).sum();
            vectorized!(simd => {
                for (place, share) in shares.iter().enumerate() {
                    let (score, value) = (share.score as usize, if place == 0 { others } else { share.value });
                    let factor = value * (1.0 - value * inverse).max(0.0);
                    sums.add::<_, true>(simd, score, factor, cells);
                    sums.add::<_, false>(simd, rows.design.scores + score, factor, cells);
                }
            })
        })
    }

    /// Sums so many `tables` of parameters over the sampled rows, and multiplies them by `scale`.
    ///
    /// `add` gets a row's cells, its shares, the inverse of their sum, and room for a number a share.
    fn sum(
        &self,
        rows: &SingleRows,
        tables: usize,
        scale: f64,
        context: &Context,
        add: impl Fn(&[Run], &[Share], f32, &mut [f32], &mut Table) + Sync,
    ) -> Result<Vec<f64>> {
        let (Design { scores, .. }, width) = (rows.design, rows.design.width());
        let (len, shares) =
            (tables * scores * width, self.parts.iter().map(|part| part.shares.len()).sum());
        let tasks = Blocks::new(shares, 20 + width / 3, len).iter().len().max(1);
        let tasks = self.parts.chunks(self.parts.len().div_ceil(tasks));
        context.sum(tasks, len, |parts, totals| {
            let (mut sums, mut scratch) =
                (Table::new(tables * scores, rows.runs()), Scratch::default());
            let mut factors = vec![0.0; *scores];
            for part in parts {
                context.check()?;
                for sampled in &part.rows {
                    let (cells, shares) = (
                        rows.read(sampled.row..sampled.row + 1, &mut scratch),
                        &part.shares[sampled.shares.clone()],
                    );
                    add(cells, shares, sampled.inverse, &mut factors[..shares.len()], &mut sums);
                }
            }
            for (score, totals) in totals.chunks_exact_mut(width).enumerate() {
                let own = sums.row(score);
                totals
                    .iter_mut()
                    .zip(own)
                    .for_each(|(out, &sum)| *out = f64::from(sum) * scale * self.unit);
            }
            Ok(())
        })
    }
}

/// Turns the `changes` of a row's sampled scores into those of their slopes.
///
/// They are measured from the leading score's, whose share then has no need to be known.
#[inline(always)]
fn apply_curvature(shares: &[Share], inverse: f32, changes: &mut [f32]) {
    let ([_, shares @ ..], [leading, changes @ ..]) = (shares, changes) else { return };
    let mut mean = 0.0;
    for (change, share) in changes.iter_mut().zip(shares) {
        *change -= *leading;
        mean += *change * share.value;
    }
    *leading = 0.0;
    for (change, share) in changes.iter_mut().zip(shares) {
        *change = (*change - mean * inverse) * share.value;
        *leading -= *change;
    }
}
