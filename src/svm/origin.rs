//! The point from which the linear kernel measures its rows.
//!
//! With Σ β = 0, a shift of the rows moves only the intercept, and centred rows lose no digits.

use crate::error::Result;
use crate::linalg::Moments;
use crate::matrix::Dataset;
use crate::runtime::Context;

const SAMPLE: usize = 31;

/// Each column's mean, unless far cells have drawn it away from most of the rows.
pub(super) fn central_point(data: &Dataset, context: &Context) -> Result<Vec<f64>> {
    let means = Moments::of(data, false, context)?.pooled();
    let counted = (0..data.rows()).filter(|&row| data.weight(row) > 0.0);
    let stride = counted.clone().count().div_ceil(SAMPLE).max(1);
    let sample: Vec<usize> = counted.step_by(stride).collect();
    let mut cells = Vec::new();
    let centre = |column: usize| {
        // No cell of such a column is far.
        if means[column].variance <= 100.0 {
            return means[column].mean;
        }
        cells.clear();
        cells.extend(sample.iter().map(|&row| data.x.get(row, column)));
        let middle = median(&mut cells);
        cells.iter_mut().for_each(|cell| *cell = (*cell - middle).abs());
        let reach = 1.0 + 3.0 * median(&mut cells);
        means[column].mean.max(middle - reach).min(middle + reach)
    };
    Ok((0..means.len()).map(centre).collect())
}

pub(super) fn median(values: &mut [f64]) -> f64 {
    *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}
