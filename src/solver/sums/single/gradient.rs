//! The loss and its gradient from products in single precision, which take half the time.

use super::Scratch;
use crate::error::Result;
use crate::linalg::single_product;
use crate::matrix::{Matrix, Order};
use crate::runtime::spans;
use crate::simd::*;
use crate::solver::plan::Size;
use crate::solver::sums::pass::{Load, TileState};
use crate::solver::sums::{LocalRows, Query, Rows};

/// The rows of one product. They stay in the second-level cache for the product back.
const TILE_ROWS: usize = 192;

impl LocalRows<'_> {
    pub(in crate::solver::sums) fn single_gradient(&self, query: &Query) -> Result<Vec<f64>> {
        let (rows, Size { scores, width, .. }) = (self.single_rows()?, self.size());
        let (lanes, stride) = (scores.next_multiple_of(LANES), rows.runs() * LANES);
        // The parameters in single precision, with a row for each column.
        let mut table = vec![Lanes::default(); rows.runs() * lanes / 2];
        let table: &mut [f32] = bytemuck::cast_slice_mut(&mut table);
        for (i, &parameter) in query.point.iter().enumerate() {
            table[i % width * lanes + i / width] = parameter as f32;
        }
        let load = Load::of_vectors(1 + query.point.len());
        self.sum_and_cache(&self.data, query, load, |block, sums, cache| {
            let (mut state, mut scratch) = (TileState::default(), Scratch::default());
            let (mut left, mut product) = (Vec::new(), vec![0.0; (TILE_ROWS * lanes).max(scores * stride)]);
            for span in spans(block, TILE_ROWS) {
                self.context.check()?;
                let (count, cells) = (span.len(), rows.read(span.clone(), &mut scratch).as_flattened());
                single_product(cells, table, lanes, &mut product[..count * lanes]);
                left.clear();
                product.chunks_exact(lanes).take(count).for_each(|row| left.extend(&row[..scores]));
                state.slopes.load(&Matrix::from_f32(&left, count, scores, Order::RowMajor)?, 0..count);
                state.rows = span;
                sums[0] += state.differentiate_scores((&self.data, self.loss), 0.0);
                cache(&state.curvature);

                let unit = narrow_columns(&state.slopes, &mut left);
                single_product(&left, cells, stride, &mut product[..scores * stride]);
                vectorized!(_ => {
                    for (sums, own) in sums[1..].chunks_exact_mut(width).zip(product.chunks_exact(stride)) {
                        sums.iter_mut().zip(own).for_each(|(sum, &term)| *sum += unit * f64::from(term));
                    }
                });
            }
            Ok(())
        })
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
