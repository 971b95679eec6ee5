//! Rows that stand for all in the curvature of one score.

use crate::linalg::dot;
use crate::matrix::Matrix;
use crate::simd::{LANES, Lanes};

pub(super) struct Sample {
    /// As they are stored.
    pub rows: Vec<usize>,
    pub curvature: Vec<Lanes>,
}

impl Sample {
    /// Every row with `quota` times the mean `curvature`, and enough of the rest, raised to that,
    /// to make up their sum.
    pub fn new(x: &Matrix, curvature: &[Lanes], quota: f64) -> Self {
        let all: &[f64] = bytemuck::cast_slice(curvature);
        let quota = quota * all.iter().sum::<f64>() / all.len() as f64;
        let (mut rows, mut curvature, mut credit) = (Vec::new(), Vec::new(), 0.5);
        for (row, &value) in all.iter().enumerate().filter(|&(_, &value)| value > 0.0) {
            credit += (value / quota).min(1.0);
            if credit >= 1.0 {
                credit -= 1.0;
                curvature.resize(rows.len() / LANES + 1, Lanes::default());
                curvature[rows.len() / LANES].0[rows.len() % LANES] = value.max(quota);
                rows.push(x.stored_row(row));
            }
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
