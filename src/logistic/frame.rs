//! The coordinates in which the optimiser works: centred, scaled columns and a column of ones.
//!
//! Rows are transformed as they are read, and the penalty with them, so the objective is the same
//! while offsets and units stop mattering.

use super::model::LinearModel;
use crate::linalg::{Moment, dot};
use crate::simd::Scaling;

/// What becomes of the intercept.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Intercept {
    /// There is none.
    Absent,
    /// It is fitted without a penalty.
    Free,
    /// It is penalised like the coefficient of a column that holds this constant, as in LIBLINEAR.
    Penalised(f64),
}

/// A point in the frame holds, for each score, the coefficients and then any intercept.
#[derive(Debug, Clone)]
pub(crate) struct Frame {
    pub scaling: Scaling,
    pub has_intercept: bool,
    pub scores: usize,
    /// Whether rows are sparse and read as they are, because their scaling is already applied.
    pub is_sparse: bool,
}

impl Frame {
    pub fn unscaled(features: usize, scores: usize, has_intercept: bool) -> Self {
        let scaling = Scaling { centres: vec![0.0; features], scales: vec![1.0; features] };
        Self { scaling, has_intercept, scores, is_sparse: false }
    }

    pub fn standardised(columns: &[Moment], scores: usize, intercept: Intercept) -> Self {
        let (centres, scales) = (columns.iter())
            .map(|column| {
                // Only a free intercept can take up a shift without changing the objective.
                let centre = if intercept == Intercept::Free { column.mean } else { 0.0 };
                let spread = column.variance.sqrt().hypot(column.mean - centre);
                // Values so small that their variance underflows still show their size in the mean.
                let size = [spread, column.mean.abs()].into_iter().find(|size| size.is_normal());
                (centre, size.unwrap_or(1.0).recip())
            })
            .unzip();
        let has_intercept = intercept != Intercept::Absent;
        Self { scaling: Scaling { centres, scales }, has_intercept, scores, is_sparse: false }
    }

    pub fn features(&self) -> usize {
        self.scaling.scales.len()
    }

    /// The parameters of one score.
    pub fn width(&self) -> usize {
        self.features() + usize::from(self.has_intercept)
    }

    pub fn len(&self) -> usize {
        self.scores * self.width()
    }

    pub fn to_point(&self, model: &LinearModel) -> Vec<f64> {
        let mut point = Vec::with_capacity(self.len());
        for (coefficients, intercept) in
            model.coefficients.chunks_exact(self.features()).zip(&*model.intercepts)
        {
            point.extend(
                coefficients.iter().zip(&self.scaling.scales).map(|(value, scale)| value / scale),
            );
            point.extend(
                self.has_intercept.then(|| intercept + dot(coefficients, &self.scaling.centres)),
            );
        }
        point
    }

    pub fn to_model(&self, point: &[f64]) -> LinearModel<'static> {
        let (mut coefficients, mut intercepts) = (Vec::with_capacity(self.len()), Vec::new());
        for parameters in point.chunks_exact(self.width()) {
            let start = coefficients.len();
            coefficients.extend(
                parameters.iter().zip(&self.scaling.scales).map(|(value, scale)| value * scale),
            );
            let shift = dot(&coefficients[start..], &self.scaling.centres);
            intercepts
                .push(parameters.get(self.features()).map_or(0.0, |intercept| intercept - shift));
        }
        LinearModel { coefficients: coefficients.into(), intercepts: intercepts.into() }
    }
}

/// Shifts each of `columns` to sum to zero over the rows of a table, which changes no softmax.
pub(super) fn centre_over_classes(
    table: &mut [f64],
    width: usize,
    columns: std::ops::Range<usize>,
) {
    let classes = table.len() / width;
    if classes > 1 {
        let mut means = vec![0.0; columns.len()];
        for row in table.chunks_exact(width) {
            crate::linalg::add_scaled(&mut means, 1.0 / classes as f64, &row[columns.clone()]);
        }
        for row in table.chunks_exact_mut(width) {
            crate::linalg::add_scaled(&mut row[columns.clone()], -1.0, &means);
        }
    }
}
