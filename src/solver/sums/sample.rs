//! Rows that stand for all in the curvature of one score.

use crate::linalg::dot;
use crate::matrix::Matrix;
use crate::sampling::in_proportion;
use crate::simd::{LANES, Lanes};

pub(super) struct Sample {
    /// As they are stored.
    pub rows: Vec<usize>,
    pub curvature: Vec<Lanes>,
}

impl Sample {
    /// Rows are taken [`in_proportion`], and surely if they have `quota` times the mean `curvature`.
    pub fn new(x: &Matrix, curvature: &[Lanes], quota: f64) -> Self {
        let all: &[f64] = bytemuck::cast_slice(curvature);
        let quota = quota * all.iter().sum::<f64>() / all.len() as f64;
        let (mut rows, mut curvature) = (Vec::new(), Vec::new());
        for (row, value) in in_proportion(all, quota) {
            curvature.resize(rows.len() / LANES + 1, Lanes::default());
            curvature[rows.len() / LANES].0[rows.len() % LANES] = value;
            rows.push(x.stored_row(row));
        }
        Self { rows, curvature }
    }

    /// For a step of this `accuracy`. The more curved rows there are for each column, the less it
    /// notices any one. With few, a row that was raised would hold it back in that row's direction.
    pub fn for_products(x: &Matrix, curvature: &[Lanes], accuracy: f64) -> Self {
        let all: &[f64] = bytemuck::cast_slice(curvature);
        let curved_rows = all.iter().sum::<f64>().powi(2) / dot(all, all);
        let quota = accuracy * (curved_rows / x.columns() as f64).powi(2);
        Self::new(x, curvature, if quota.is_finite() { quota.min(1.0) } else { 0.0 })
    }
}
