//! With more columns than rows and a ridge, the coefficients are a combination of the rows.
//!
//! If `X Xᵀ = L Lᵀ`, then `L` is `X` in rotated columns, of which there are only as many as rows.

use super::task::FitSmaller;
use crate::error::Result;
use crate::linalg::{Cholesky, Precision, add_gram, products};
use crate::matrix::{Dataset, Matrix, Order};
use crate::runtime::{Blocks, Context, spans};
use crate::simd::*;
use crate::solver::{LinearModel, Settings};

/// The columns of `X` in one tile.
const TILE: usize = 256;

/// The lower triangle of `X Xᵀ` for all stored rows, which serves any selection of them.
pub(crate) struct RowProducts(Vec<f64>);

impl RowProducts {
    /// They cost about a pass for every thirty rows, and a fit about fifty passes.
    pub fn suit(x: &Matrix, settings: &Settings) -> bool {
        let is_wide = x.stored_rows() <= 1000 && x.columns() >= (3 * x.stored_rows()).max(200);
        is_wide && x.sparse().is_none() && settings.is_plain() && settings.l1_ratio == 0.0
    }

    pub fn of(x: &Matrix, context: &Context) -> Result<Self> {
        let (columns, stored) = (x.stored_transposed(), x.stored_rows());
        let blocks = Blocks::new(columns.rows(), stored * (1 + stored / 14), stored * stored);
        let gram = context.sum(blocks.iter(), stored * stored, |block, sums| {
            let (mut tile, mut scratch) = (Panels::default(), Vec::new());
            for span in spans(block, TILE) {
                context.check()?;
                let is_filled = |group| {
                    Lanes(std::array::from_fn(|lane| f64::from(group * LANES + lane < span.len())))
                };
                let ones = Vec::from_iter((0..span.len().div_ceil(LANES)).map(is_filled));
                tile.load(&columns, span);
                add_gram(&tile, &ones, Precision::Double, &mut scratch, sums);
            }
            Ok(())
        })?;
        Ok(Self(gram))
    }
}

pub(super) struct RowSpace {
    factor: Cholesky,
    /// `L`, with a row for each stored row.
    rotated: Vec<f64>,
    last: Option<LinearModel<'static>>,
}

impl RowSpace {
    pub fn new(x: &Matrix, RowProducts(gram): &RowProducts, context: &Context) -> Result<Self> {
        let (stored, rows) = (x.stored_rows(), x.rows());
        let entry = |a: usize, b: usize| gram[a.max(b) * stored + a.min(b)];
        let own = (0..rows * rows).map(|i| entry(x.stored_row(i / rows), x.stored_row(i % rows)));
        let factor = Cholesky::new(own.collect(), rows, Precision::Double.least_pivot(), context)?;
        let mut rotated = vec![0.0; stored * rows];
        for row in 0..rows {
            let cells = factor.lower_row(row).iter().map(|&x| if x.is_finite() { x } else { 0.0 });
            rotated[x.stored_row(row) * rows..].iter_mut().zip(cells).for_each(|(out, x)| *out = x);
        }
        Ok(Self { factor, rotated, last: None })
    }

    pub fn solve(
        &mut self,
        data: &Dataset,
        settings: &Settings,
        fit: &mut FitSmaller,
        context: &Context,
    ) -> Result<LinearModel<'static>> {
        let (x, stored) = (&data.x, data.x.stored_rows());
        let rotated = Matrix::new(&self.rotated, stored, x.rows(), Order::RowMajor)?;
        let small = fit(&data.with_values(rotated), settings, self.last.as_ref())?;
        let (mut shares, scores) = (small.coefficients.to_vec(), small.intercepts.len());
        let mut stored_shares = vec![vec![0.0; stored]; scores];
        for (shares, out) in shares.chunks_exact_mut(x.rows()).zip(&mut stored_shares) {
            self.factor.solve_transposed(shares);
            shares.iter().enumerate().for_each(|(row, share)| out[x.stored_row(row)] += share);
        }
        let (columns, shares) =
            (x.stored_transposed(), Vec::from_iter(stored_shares.iter().map(Vec::as_slice)));
        let mut by_column = vec![0.0; x.columns() * scores];
        let blocks = Blocks::new(x.columns(), stored * scores, 0);
        context.for_each(true, blocks.zip(&mut by_column, scores), |(block, out)| {
            let (mut tile, mut sums) = (Panels::default(), Panels::default());
            for (span, out) in spans(block, TILE).zip(out.chunks_mut(TILE * scores)) {
                tile.load(&columns, span);
                products(&tile, &shares, &mut sums);
                sums.write_rows(out);
            }
            Ok(())
        })?;
        let coefficients = crate::linalg::transposed(&by_column, x.columns()).into();
        Ok(LinearModel { coefficients, intercepts: self.last.insert(small).intercepts.clone() })
    }
}
