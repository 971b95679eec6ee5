//! The columns in which the optimiser works: centred, scaled, and followed by a column of ones.
//!
//! Rows are transformed as they are read, and the penalty with them, so the objective is the same
//! while offsets and units stop mattering.

use super::LinearModel;
use super::plan::Size;
use crate::error::Result;
use crate::linalg::{add_scaled, dot};
use crate::matrix::{Matrix, Sparse};
use crate::memory::ensure_memory;
use crate::runtime::spans;
use crate::simd::*;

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

    /// The design for `x`, with a copy of its storage to read instead if that had to be centred or sorted.
    pub fn of<'a>(
        x: &Matrix<'a>,
        scores: usize,
        intercept: Intercept,
    ) -> Result<(Self, Option<Sparse<'a>>)> {
        let ensure_copy =
            || ensure_memory("a copy of X", &[2, x.stored_rows(), 1 + x.values_per_row()]);
        let Some(sparse) = x.thinly_filled() else {
            // Dense columns are looked up cell by cell, which needs sorted rows.
            x.sparse().filter(|sparse| !sparse.is_sorted()).map_or(Ok(()), |_| ensure_copy())?;
            let sorted = x.sparse().and_then(Sparse::sorted_copy);
            let read = sorted.as_ref().map_or(*x, |sorted| x.with_sparse(sorted));
            return Ok((Self::dense(&read, scores, intercept), sorted));
        };
        let mut design = Self::unscaled(x, scores, intercept);
        let offsets = sparse.offsets_of((0..x.rows()).map(|row| x.stored_row(row)));
        if intercept != Intercept::Free || offsets.is_empty() {
            return Ok((design, None));
        }
        ensure_copy()?;
        offsets.into_iter().for_each(|(column, value)| design.scaling.centres[column] = value);
        let centred = sparse.map(|column, value| value - design.scaling.centres[column]);
        Ok((design, Some(centred)))
    }

    /// The design in which `x` is read as dense rows.
    pub fn dense(x: &Matrix, scores: usize, intercept: Intercept) -> Self {
        let count = x.rows().min(SAMPLED_ROWS);
        let (mut rng, stride) = (fastrand::Rng::with_seed(0), x.rows() / count);
        let rows: Vec<usize> =
            (0..count).map(|i| i * x.rows() / count + rng.usize(..stride)).collect();
        let mut scaling = Scaling { centres: Vec::new(), scales: Vec::new() };
        let mut sample = vec![Lanes::default(); count];
        for columns in spans(0..x.columns(), LANES) {
            for (cells, &row) in sample.iter_mut().zip(&rows) {
                cells.0.iter_mut().zip(columns.clone()).for_each(|(out, j)| *out = x.get(row, j));
            }
            let medians = medians(&mut sample);
            for lane in 0..columns.len() {
                let cells = sample.iter().map(|cells| cells.0[lane]);
                // Only a free intercept can take up a shift without changing the objective.
                let is_centred =
                    intercept == Intercept::Free && !is_far_code(medians.0[lane], cells.clone());
                let centre = if is_centred { medians.0[lane] } else { 0.0 };
                scaling.centres.push(centre);
                scaling.scales.push(scale_of(cells, centre));
            }
        }
        Self { scaling, intercept, scores, is_sparse: false }
    }

    pub fn size(&self, x: &Matrix) -> Size {
        let sparse_cells = self.is_sparse.then(|| x.values_per_row());
        Size { sparse_cells, ..Size::of(x, self.scores, self.has_intercept()) }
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

/// The median of each lane, which a far cell cannot drag away from the others. Reorders `cells`.
fn medians(cells: &mut [Lanes]) -> Lanes {
    let middle = cells.len() / 2;
    // Exchanges never branch. Selecting in each column took a seventh of a fit of 200 × 20,000.
    vectorized!(simd => {
        for top in (middle..cells.len()).rev() {
            let mut largest = cells[top].get(simd);
            for cell in &mut cells[..top] {
                let (value, is_larger) = (cell.get(simd), cell.get(simd).simd_gt(largest));
                cell.set(is_larger.select(largest, value));
                largest = is_larger.select(value, largest);
            }
            cells[top].set(largest);
        }
    });
    cells[middle]
}

/// If most cells hold a far code, centring on it would round the real values away.
fn is_far_code(median: f64, cells: impl Iterator<Item = f64>) -> bool {
    let mut tiny = cells.filter(|cell| cell.abs() < 1e-6 * median.abs());
    tiny.next().is_some_and(|first| tiny.any(|other| other != first))
}

/// A power of two, by which scaling is exact, that brings the usual distance from `centre` near one.
fn scale_of(cells: impl Iterator<Item = f64>, centre: f64) -> f64 {
    let (mut exponents, mut count, mut largest) = (0, 0, i32::MIN);
    for distance in cells.map(|cell| cell - centre).filter(|distance| distance.is_normal()) {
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
