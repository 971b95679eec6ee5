//! The rows of a dense design in single precision, for work that needs only six digits.

mod gradient;
mod sampler;
mod sketch;
mod table;

use std::ops::Range;

pub(super) use sketch::Sketch;

use crate::error::Result;
use crate::matrix::Matrix;
use crate::memory::{ensure_memory, zeros};
use crate::runtime::{Blocks, Context, spans};
use crate::simd::*;
use crate::solver::Design;

/// Consecutive cells of one row. The last run of a row ends in zeros.
type Run = [f32; LANES];

/// The most runs to store, which then take 64 MB. Later rows are rounded whenever they are read.
const MOST_STORED: usize = 1 << 21;

pub(super) struct SingleRows<'a> {
    x: Matrix<'a>,
    pub design: &'a Design,
    stored: Vec<Run>,
    /// How much each row says about the columns, beside the others: about 1, and more for a row with
    /// a rare or far cell, which a sample should not miss.
    pub leverages: Vec<f32>,
}

#[derive(Default)]
struct Scratch {
    exact: Vec<f64>,
    rounded: Vec<Run>,
}

impl<'a> SingleRows<'a> {
    pub fn new(x: Matrix<'a>, design: &'a Design, context: &Context) -> Result<Self> {
        Self::storing(MOST_STORED, x, design, context)
    }

    fn storing(most: usize, x: Matrix<'a>, design: &'a Design, context: &Context) -> Result<Self> {
        let mut rows = Self { x, design, stored: Vec::new(), leverages: Vec::new() };
        let (runs, count) = (rows.runs(), x.rows().min(most / rows.runs()));
        ensure_memory("the rows in single precision", &[count * runs * LANES / 2 + x.rows()])?;
        let mut stored = zeros(count * runs);
        let blocks = Blocks::new(count, design.width(), 0).zip(&mut stored, runs);
        context.for_each(true, blocks, |(block, out)| {
            let (mut reader, tile) = (RowReader::default(), streamed_rows(&x, 0));
            for (span, out) in spans(block, tile).zip(out.chunks_mut(tile * runs)) {
                rows.round(reader.read(&x, span), out);
            }
            Ok(())
        })?;
        rows.stored = stored;
        rows.leverages = rows.measure_leverages(context)?;
        Ok(rows)
    }

    /// The runs of one row.
    pub fn runs(&self) -> usize {
        self.design.width().div_ceil(LANES)
    }

    /// Some rows, one after another.
    #[inline(always)]
    fn read<'b>(&'b self, rows: Range<usize>, scratch: &'b mut Scratch) -> &'b [Run] {
        if let Some(stored) = self.stored.get(rows.start * self.runs()..rows.end * self.runs()) {
            return stored;
        }
        scratch.rounded.resize(rows.len() * self.runs(), Run::default());
        self.round(self.x.read_rows(rows, &mut scratch.exact), &mut scratch.rounded);
        &scratch.rounded
    }

    fn round(&self, rows: &[f64], out: &mut [Run]) {
        let (Scaling { centres, scales }, features) = (&self.design.scaling, self.x.columns());
        vectorized!(_ => {
            for (cells, out) in rows.chunks_exact(features).zip(out.chunks_exact_mut(self.runs())) {
                let (out, ones) = out.as_flattened_mut()[..self.design.width()].split_at_mut(features);
                for (((out, cell), centre), scale) in out.iter_mut().zip(cells).zip(centres).zip(scales) {
                    *out = ((cell - centre) * scale) as f32;
                }
                ones.fill(1.0);
            }
        });
    }

    fn measure_leverages(&self, context: &Context) -> Result<Vec<f32>> {
        let (rows, width) = (self.x.rows(), self.design.width());
        let blocks = Blocks::new(rows, width, width);
        let squares = context.sum(blocks.iter(), self.runs() * LANES, |block, sums| {
            let mut scratch = Scratch::default();
            for row in block {
                let cells = self.read(row..row + 1, &mut scratch).as_flattened();
                vectorized!(_ => {
                    sums.iter_mut().zip(cells).for_each(|(sum, &x)| *sum += f64::from(x).powi(2));
                });
            }
            Ok(())
        })?;
        let share = |&sum: &f64| if sum > 0.0 { rows as f64 / width as f64 / sum } else { 0.0 };
        let shares = Vec::from_iter(squares.iter().map(share));
        let mut leverages = vec![0.0; rows];
        context.for_each(true, blocks.zip(&mut leverages, 1), |(block, out)| {
            let mut scratch = Scratch::default();
            for (row, out) in block.zip(out) {
                let runs = self.read(row..row + 1, &mut scratch).iter().zip(shares.as_chunks().0);
                let relative_square = vectorized!(simd => {
                    let mut sum = splat(simd, 0.0);
                    for (cells, shares) in runs {
                        let cells = load(simd, &cells.map(f64::from));
                        sum = (cells * cells).mul_add(load(simd, shares), sum);
                    }
                    sum.reduce_sum()
                });
                // The intercept counts on every row alike.
                *out = 0.5 + 0.5 * relative_square as f32;
            }
            Ok(())
        })?;
        Ok(leverages)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Order;
    use crate::solver::Intercept;

    #[test]
    fn rows_read_alike_whether_or_not_they_are_stored() {
        let cells = Vec::from_iter((0..20 * 9).map(f64::from));
        let x = Matrix::new(&cells, 20, 9, Order::RowMajor).unwrap();
        let design = Design::unscaled(&x, 5, Intercept::Free);
        for most in [0, 11, 40] {
            let rows = SingleRows::storing(most, x, &design, &Context::default()).unwrap();
            let mut scratch = Scratch::default();
            for span in [0..3, 4..7, 19..20, 0..20] {
                let cell = |i: usize| match i % 16 {
                    column @ ..9 => (i / 16 * 9 + column) as f32,
                    column => f32::from(column == 9),
                };
                let expected = Vec::from_iter((16 * span.start..16 * span.end).map(cell));
                assert_eq!(rows.read(span, &mut scratch).as_flattened(), expected);
            }
        }
    }
}
