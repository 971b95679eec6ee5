//! The loss and its gradient from products in single precision, which take half the time.

use std::ops::Range;

use super::{Scratch, SingleRows};
use crate::error::Result;
use crate::linalg::single_product;
use crate::matrix::{Dataset, Matrix, Order};
use crate::simd::*;
use crate::solver::loss::RowLoss;
use crate::solver::sums::pass::TileState;

/// The rows of one product. They stay in the second-level cache for the product back.
pub(crate) const TILE_ROWS: usize = 192;

pub(crate) struct SingleGradient<'a> {
    rows: &'a SingleRows<'a>,
    /// The parameters in single precision, with a row for each column.
    table: Vec<Lanes>,
}

#[derive(Default)]
pub(crate) struct GradientBuffers {
    pub state: TileState,
    scratch: Scratch,
    left: Vec<f32>,
    product: Vec<f32>,
}

impl<'a> SingleGradient<'a> {
    pub fn new(rows: &'a SingleRows<'a>, point: &[f64]) -> Self {
        let lanes = rows.design.scores.next_multiple_of(LANES);
        let mut table = vec![Lanes::default(); rows.runs() * lanes / 2];
        let cells: &mut [f32] = bytemuck::cast_slice_mut(&mut table);
        for (score, own) in point.chunks_exact(rows.design.width()).enumerate() {
            for (column, &parameter) in own.iter().enumerate() {
                cells[column * lanes + score] = parameter as f32;
            }
        }
        Self { rows, table }
    }

    /// Adds the loss of `span`, and then its gradient, to `sums`. Leaves its curvature in the state.
    pub fn add(
        &self,
        (data, loss): (&Dataset, &dyn RowLoss),
        span: Range<usize>,
        GradientBuffers { state, scratch, left, product }: &mut GradientBuffers,
        sums: &mut [f64],
    ) -> Result<()> {
        let (scores, stride) = (self.rows.design.scores, self.rows.runs() * LANES);
        let (count, lanes) = (span.len(), scores.next_multiple_of(LANES));
        let cells = self.rows.read(span.clone(), scratch).as_flattened();
        product.resize((count * lanes).max(scores * stride), 0.0);
        single_product(
            cells,
            bytemuck::cast_slice(&self.table),
            lanes,
            &mut product[..count * lanes],
        );
        left.clear();
        product.chunks_exact(lanes).take(count).for_each(|row| left.extend(&row[..scores]));
        state.slopes.load(&Matrix::from_f32(left, count, scores, Order::RowMajor)?, 0..count);
        state.rows = span;
        sums[0] += state.differentiate_scores((data, loss), 0.0);

        let unit = narrow_columns(&state.slopes, left);
        single_product(left, cells, stride, &mut product[..scores * stride]);
        let width = self.rows.design.width();
        vectorized!(_ => {
            for (sums, own) in sums[1..].chunks_exact_mut(width).zip(product.chunks_exact(stride)) {
                sums.iter_mut().zip(own).for_each(|(sum, &term)| *sum += unit * f64::from(term));
            }
        });
        Ok(())
    }
}

/// Sets `out` to the columns of `tile`, one after another, in the unit that is returned.
fn narrow_columns(tile: &Panels, out: &mut Vec<f32>) -> f64 {
    vectorized!(simd => {
        let mut largest = splat(simd, f64::MIN_POSITIVE);
        for group in 0..tile.groups() {
            for lanes in tile.group(group) {
                largest = largest.max(lanes.get(simd).abs());
            }
        }
        let (unit, rows) = (largest.reduce_max(), tile.rows());
        out.resize(rows * tile.columns(), 0.0);
        for (column, out) in out.chunks_exact_mut(rows).enumerate() {
            for (group, out) in out.chunks_mut(LANES).enumerate() {
                let shares = tile.at(group, column).get(simd) * unit.recip();
                // Products of smaller shares could be subnormal, which is slow.
                let shares = shares.abs().simd_lt(1e-20).select(splat(simd, 0.0), shares);
                out.iter_mut().zip(shares.to_array()).for_each(|(out, x)| *out = x as f32);
            }
        }
        unit
    })
}
