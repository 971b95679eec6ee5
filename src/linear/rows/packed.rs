//! Hessian products in single precision, for many scores.
//!
//! Such a product is two matrix products, and conjugate gradients ask for hundreds. So the rows are
//! rounded and packed once, and those with almost no curvature are left out.

use crate::error::Result;
use crate::linear::design::Design;
use crate::matrix::Matrix;
use crate::memory::zeros;
use crate::runtime::{Blocks, Context, spans};
use crate::simd::*;

/// Scores lie along the lanes, padded to a multiple of this.
const SCORE_LANES: usize = 16;
/// Rows, and then columns, are taken this many at a time, so that their sums fill the registers.
const RUN: usize = 12;
const TILE: usize = 4 * RUN;
/// The most cells to pack, which then take 64 MB.
const MOST_CELLS: usize = 1 << 24;

pub(super) struct PackedRows {
    cells: Vec<f32>,
    /// The length of a row, padded with zeros.
    stride: usize,
}

/// The rows that matter at one point, and their curvature over `unit`.
pub(super) struct PackedCurvature {
    rows: Vec<usize>,
    shares: Vec<f32>,
    unit: f64,
}

impl PackedCurvature {
    pub fn new(curvature: &[Lanes], rows: usize, scores: usize) -> Self {
        let of_row = |row: usize| {
            curvature[row / LANES * scores..][..scores].iter().map(move |q| q.0[row % LANES])
        };
        let minor_part = |row| of_row(row).sum::<f64>() - of_row(row).fold(0.0, f64::max);
        let sizes = Vec::from_iter((0..rows).map(minor_part));
        let unit = (sizes.iter().sum::<f64>() / rows as f64).max(f64::MIN_POSITIVE);
        let kept = Vec::from_iter((0..rows).filter(|&row| sizes[row] > 0.01 * unit));
        let lanes = scores.next_multiple_of(SCORE_LANES);
        let mut shares = vec![0.0; kept.len() * lanes];
        for (&row, out) in kept.iter().zip(shares.chunks_exact_mut(lanes)) {
            // Products of smaller shares could be subnormal, which is slow.
            let rounded = of_row(row)
                .map(|share| if share > 1e-12 * unit { (share / unit) as f32 } else { 0.0 });
            out.iter_mut().zip(rounded).for_each(|(out, share)| *out = share);
        }
        Self { rows: kept, shares, unit }
    }
}

impl PackedRows {
    /// With few scores most lanes would be idle.
    pub fn suits(design: &Design, rows: usize) -> bool {
        !design.is_sparse
            && design.scores >= 5
            && rows * design.width().next_multiple_of(RUN) <= MOST_CELLS
    }

    pub fn new(x: &Matrix, design: &Design, context: &Context) -> Result<Self> {
        let (stride, Scaling { centres, scales }) =
            (design.width().next_multiple_of(RUN), &design.scaling);
        let mut cells = zeros(x.rows() * stride);
        context.for_each(
            true,
            Blocks::new(x.rows(), stride, 0).zip(&mut cells, stride),
            |(block, out)| {
                let mut reader = RowReader::default();
                for (rows, out) in spans(block, TILE).zip(out.chunks_mut(TILE * stride)) {
                    for (row, out) in reader
                        .read(x, rows)
                        .chunks_exact(x.columns())
                        .zip(out.chunks_exact_mut(stride))
                    {
                        let scaled = row
                            .iter()
                            .zip(centres)
                            .zip(scales)
                            .map(|((x, centre), scale)| (x - centre) * scale);
                        out.iter_mut().zip(scaled).for_each(|(out, x)| *out = x as f32);
                        out[design.features()..design.width()].fill(1.0);
                    }
                }
                Ok(())
            },
        )?;
        Ok(Self { cells, stride })
    }

    /// The Hessian times `direction`, to about six digits. It is not finite if a cell is too large.
    pub fn product(
        &self,
        curvature: &PackedCurvature,
        direction: &[f64],
        scores: usize,
        context: &Context,
    ) -> Result<Vec<f64>> {
        let (width, lanes) = (direction.len() / scores, scores.next_multiple_of(SCORE_LANES));
        let size = direction.iter().fold(f64::MIN_POSITIVE, |size, x| x.abs().max(size));
        let (mut table, inverse) = (vec![0.0; self.stride * lanes], size.recip());
        for (score, own) in direction.chunks_exact(width).enumerate() {
            table[score..]
                .iter_mut()
                .step_by(lanes)
                .zip(own)
                .for_each(|(out, x)| *out = (x * inverse) as f32);
        }
        let blocks = Blocks::new(curvature.rows.len(), self.stride * lanes / 12, table.len() / 2);
        let sums = context.sum(blocks.iter(), table.len(), |block, total| {
            let (mut changes, mut sums) = (vec![0.0; TILE * lanes], vec![0.0; table.len()]);
            for span in spans(block, TILE) {
                context.check()?;
                let row = |i: usize| {
                    &self.cells[curvature.rows[span.start + i.min(span.len() - 1)] * self.stride..]
                        [..self.stride]
                };
                let (rows, shares) = (
                    std::array::from_fn(row),
                    &curvature.shares[span.start * lanes..span.end * lanes],
                );
                vectorized!(simd => add_tile(simd, &rows, shares, &table, &mut changes, &mut sums));
            }
            total.iter_mut().zip(sums).for_each(|(total, sum)| *total = sum.into());
            Ok(())
        })?;
        let entry =
            |score: usize, column: usize| sums[column * lanes + score] * (size * curvature.unit);
        Ok((0..scores)
            .flat_map(|score| (0..width).map(move |column| entry(score, column)))
            .collect())
    }
}

#[inline(always)]
fn add_tile<S: Simd>(
    simd: S,
    rows: &[&[f32]; TILE],
    shares: &[f32],
    table: &[f32],
    changes: &mut [f32],
    sums: &mut [f32],
) {
    let (lanes, step) = (changes.len() / TILE, S::f32s::LEN);
    let used = shares.len() / lanes;
    for (run, out) in rows
        .as_chunks::<RUN>()
        .0
        .iter()
        .zip(changes.chunks_exact_mut(RUN * lanes))
        .take(used.div_ceil(RUN))
    {
        let stride = table.len() / lanes;
        let run = run.map(|row| &row[..stride]);
        for first in (0..lanes).step_by(step) {
            let mut totals = [S::f32s::splat(simd, 0.0); RUN];
            for column in 0..stride {
                let entries = S::f32s::from_slice(simd, &table[column * lanes + first..][..step]);
                for i in 0..RUN {
                    totals[i] = entries.mul_add(run[i][column], totals[i]);
                }
            }
            (0..RUN).for_each(|i| totals[i].store_slice(&mut out[i * lanes + first..][..step]));
        }
    }
    for (changes, shares) in changes.chunks_exact_mut(lanes).zip(shares.chunks_exact(lanes)) {
        let (mut total, mut mean) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 0.0));
        for (changes, shares) in changes.chunks_exact(step).zip(shares.chunks_exact(step)) {
            total += S::f32s::from_slice(simd, shares);
            mean =
                S::f32s::from_slice(simd, shares).mul_add(S::f32s::from_slice(simd, changes), mean);
        }
        let mean = mean.reduce_sum() / total.reduce_sum();
        changes
            .iter_mut()
            .zip(shares)
            .for_each(|(change, share)| *change = (*change - mean) * share);
    }
    for (run, out) in sums.chunks_exact_mut(RUN * lanes).enumerate() {
        for first in (0..lanes).step_by(step) {
            let mut totals = [S::f32s::splat(simd, 0.0); RUN];
            (0..RUN).for_each(|i| {
                totals[i] = S::f32s::from_slice(simd, &out[i * lanes + first..][..step])
            });
            for (row, changes) in rows.iter().zip(changes.chunks_exact(lanes)).take(used) {
                let (cells, changes) = (
                    &row[run * RUN..][..RUN],
                    S::f32s::from_slice(simd, &changes[first..][..step]),
                );
                for i in 0..RUN {
                    totals[i] = changes.mul_add(cells[i], totals[i]);
                }
            }
            (0..RUN).for_each(|i| totals[i].store_slice(&mut out[i * lanes + first..][..step]));
        }
    }
}
