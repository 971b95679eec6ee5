//! The columns in which the optimiser works: centred, scaled, and followed by a column of ones.
//!
//! Rows are transformed as they are read, and the penalty with them, so the objective is the same
//! while offsets and units stop mattering.

use super::model::LinearModel;
use crate::linalg::{add_scaled, dot};
use crate::matrix::{Matrix, Sparse};
use crate::simd::Scaling;

/// Any centre and scale of about the right size will do, so a few rows are enough.
const SAMPLED_ROWS: usize = 15;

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

/// A point holds, for each score, the coefficients and then any intercept.
#[derive(Debug, Clone)]
pub(crate) struct Design {
    pub scaling: Scaling,
    pub intercept: Intercept,
    pub scores: usize,
    /// Whether rows are sparse and read as they are, because their scaling is already applied.
    pub is_sparse: bool,
}

impl Design {
    pub fn unscaled(x: &Matrix, scores: usize, intercept: Intercept) -> Self {
        let scaling = Scaling { centres: vec![0.0; x.columns()], scales: vec![1.0; x.columns()] };
        Self { scaling, intercept, scores, is_sparse: x.thinly_filled().is_some() }
    }

    /// The design for `x`, with a copy of its storage to read instead if that had to be centred.
    pub fn of<'a>(
        x: &Matrix<'a>,
        scores: usize,
        intercept: Intercept,
    ) -> (Self, Option<Sparse<'a>>) {
        let Some(sparse) = x.thinly_filled() else {
            return (Self::dense(x, scores, intercept), None);
        };
        let mut design = Self::unscaled(x, scores, intercept);
        let offsets = sparse.offsets_of((0..x.rows()).map(|row| x.stored_row(row)));
        if intercept != Intercept::Free || offsets.is_empty() {
            return (design, None);
        }
        offsets.into_iter().for_each(|(column, value)| design.scaling.centres[column] = value);
        let centred = sparse.map(|column, value| value - design.scaling.centres[column]);
        (design, Some(centred))
    }

    /// The design in which `x` is read as dense rows.
    pub fn dense(x: &Matrix, scores: usize, intercept: Intercept) -> Self {
        let count = x.rows().min(SAMPLED_ROWS);
        let (mut rng, stride) = (fastrand::Rng::with_seed(0), x.rows() / count);
        let rows: Vec<usize> =
            (0..count).map(|i| i * x.rows() / count + rng.usize(..stride)).collect();
        let mut cells = vec![0.0; count];
        let place = |column| {
            cells.iter_mut().zip(&rows).for_each(|(cell, &row)| *cell = x.get(row, column));
            // Only a free intercept can take up a shift without changing the objective.
            let centre = if intercept == Intercept::Free { centre_of(&mut cells) } else { 0.0 };
            (centre, scale_of(&mut cells, centre))
        };
        let (centres, scales) = (0..x.columns()).map(place).unzip();
        Self { scaling: Scaling { centres, scales }, intercept, scores, is_sparse: false }
    }

    pub fn features(&self) -> usize {
        self.scaling.scales.len()
    }

    pub fn has_intercept(&self) -> bool {
        self.intercept != Intercept::Absent
    }

    /// The parameters of one score.
    pub fn width(&self) -> usize {
        self.features() + usize::from(self.has_intercept())
    }

    pub fn len(&self) -> usize {
        self.scores * self.width()
    }

    /// The largest size that each column has, over the scores of a `table` of parameters.
    pub fn largest_by_column(&self, table: &[f64]) -> Vec<f64> {
        let mut largest = vec![0.0; self.width()];
        for own in table.chunks_exact(self.width()) {
            largest.iter_mut().zip(own).for_each(|(largest, x)| *largest = x.abs().max(*largest));
        }
        largest
    }

    pub fn to_point(&self, model: &LinearModel) -> Vec<f64> {
        let (mut point, Scaling { centres, scales }) =
            (Vec::with_capacity(self.len()), &self.scaling);
        let sets = model.coefficients.chunks_exact(self.features()).zip(&*model.intercepts);
        for (coefficients, intercept) in sets {
            point.extend(coefficients.iter().zip(scales).map(|(value, scale)| value / scale));
            point.extend(self.has_intercept().then(|| intercept + dot(coefficients, centres)));
        }
        point
    }

    pub fn to_model(&self, point: &[f64]) -> LinearModel<'static> {
        let (mut coefficients, mut intercepts) = (Vec::with_capacity(self.len()), Vec::new());
        let Scaling { centres, scales } = &self.scaling;
        for parameters in point.chunks_exact(self.width()) {
            let start = coefficients.len();
            coefficients.extend(parameters.iter().zip(scales).map(|(value, scale)| value * scale));
            let shift = dot(&coefficients[start..], centres);
            intercepts.push(parameters.get(self.features()).map_or(0.0, |own| own - shift));
        }
        LinearModel { coefficients: coefficients.into(), intercepts: intercepts.into() }
    }

    /// How far rounding may move a score when the centres are folded into the model's intercepts.
    pub fn rounding(&self, model: &LinearModel) -> f64 {
        let shift = |coefficients: &[f64]| -> f64 {
            coefficients.iter().zip(&self.scaling.centres).map(|(a, b)| (a * b).abs()).sum()
        };
        0.5 * f64::EPSILON
            * model.coefficients.chunks_exact(self.features()).map(shift).fold(0.0, f64::max)
    }
}

/// The median, which a far cell cannot drag away from the others.
///
/// If most cells hold a far code, centring on it would round the real values away. Zero rounds nothing.
fn centre_of(cells: &mut [f64]) -> f64 {
    let median = *cells.select_nth_unstable_by(cells.len() / 2, f64::total_cmp).1;
    let mut tiny = cells.iter().filter(|cell| cell.abs() < 1e-6 * median.abs());
    let has_variety = tiny.next().is_some_and(|first| tiny.any(|other| other != first));
    if has_variety { 0.0 } else { median }
}

/// A power of two, by which scaling is exact, that brings the usual distance from `centre` near one.
fn scale_of(cells: &mut [f64], centre: f64) -> f64 {
    let (mut exponents, mut count, mut largest) = (0, 0, i32::MIN);
    for distance in cells.iter().map(|cell| cell - centre).filter(|distance| distance.is_normal()) {
        let exponent = libm::ilogb(distance);
        (exponents, count, largest) = (exponents + exponent, count + 1, largest.max(exponent));
    }
    let exponent = match count {
        0 if centre.is_normal() => libm::ilogb(centre),
        0 => -1,
        // Squares of the largest distance must stay in range.
        _ => (exponents / count).max(largest - 400),
    };
    libm::scalbn(1.0, -1 - exponent.clamp(-1000, 1000))
}

/// Shifts each column of a table with rows of `width` to sum to zero, unless it has one row.
pub(super) fn centre_over_scores(table: &mut [f64], width: usize) {
    let scores = table.len() / width;
    if scores > 1 {
        let mut means = vec![0.0; width];
        table.chunks_exact(width).for_each(|row| add_scaled(&mut means, 1.0 / scores as f64, row));
        table.chunks_exact_mut(width).for_each(|row| add_scaled(row, -1.0, &means));
    }
}
