//! The scale of the data, on which a default grid is centred.

use crate::error::{Error, Result};
use crate::matrix::{Dataset, Matrix, Order};
use crate::memory::ensure_memory;
use crate::runtime::Context;
use crate::simd::Panels;
use crate::svm::fit::copy_rows;
use crate::svm::kernel::Kernel;
use crate::svm::origin::median;
use crate::svm::points::Points;
use crate::svm::training::ensure_finite;

const SAMPLE: usize = 200;

/// The median squared distance between unequal rows, in a sample. Far cells do not move it.
pub(crate) fn typical_squared_distance(data: &Dataset, context: &Context) -> Result<f64> {
    ensure_finite(data, context)?;
    let counted = (0..data.rows()).filter(|&row| data.weight(row) > 0.0);
    let stride = counted.clone().count().div_ceil(SAMPLE).max(1);
    let rows: Vec<usize> = counted.step_by(stride).collect();
    if rows.is_empty() {
        return Err(Error::NoWeight);
    }
    let (sparse, dense);
    let sample = if let Some(all) = data.x.thinly_filled() {
        sparse = copy_rows(all, &rows)?;
        Matrix::from_sparse(&sparse)?
    } else {
        ensure_memory("a sample of the rows", &[3, rows.len(), data.n_features()])?;
        dense = data.x.select(&rows).to_row_major();
        Matrix::new(&dense, rows.len(), data.n_features(), Order::RowMajor)?
    };
    let points = Points::new(&sample, Kernel::Rbf { gamma: 1.0 }, None)?;
    let (all, mut table) = (Vec::from_iter(0..rows.len()), Panels::default());
    points.measure(&all, &points.targets(&all)?, &mut table);
    let pairs = all.iter().flat_map(|&a| (0..a).map(move |b| (a, b)));
    // Dot products can leave equal sparse rows a rounding error apart.
    let is_unequal =
        |&(a, b): &(usize, usize)| sample.sparse().is_none_or(|x| x.row(a) != x.row(b));
    let mut distances: Vec<f64> = pairs.filter(is_unequal).map(|(a, b)| table.cell(a, b)).collect();
    distances.retain(|&distance| distance > 1e-280);
    let typical = if distances.is_empty() { 1.0 } else { median(&mut distances) };
    if typical < 1e280 {
        Ok(typical)
    } else {
        Err(Error::Overflow { what: "a distance between rows" })
    }
}
