//! The Hessian as coordinate descent needs it, one column of the data at a time.

use std::sync::{Arc, OnceLock};

use super::cache::CachedCurvature;
use super::{LocalRows, Quantity, Query, Rows};
use crate::error::Result;
use crate::matrix::{Matrix, Sparse};
use crate::memory::ensure_memory;
use crate::runtime::is_worth_threads;
use crate::simd::LANES;
use crate::solver::Design;
use crate::solver::newton::Quadratic;
use crate::solver::plan::Size;

/// The data by columns. Dense columns are copied only once they enter a working set.
pub(super) struct Columns<'a> {
    x: Matrix<'a>,
    design: &'a Design,
    /// Sparse data, transposed.
    sparse: Option<Sparse<'static>>,
    /// With sparse data, only the intercept's.
    dense: Vec<OnceLock<Vec<f64>>>,
}

#[derive(Clone, Copy)]
enum ColumnValues<'a> {
    Dense(&'a [f64]),
    Sparse(&'a [u32], &'a [f64]),
}

impl<'a> Columns<'a> {
    pub fn new(x: Matrix<'a>, design: &'a Design) -> Result<Self> {
        let Some(sparse) = x.sparse().filter(|_| design.is_sparse) else {
            return Ok(Self {
                x,
                design,
                sparse: None,
                dense: vec![OnceLock::new(); design.width()],
            });
        };
        ensure_memory("the data by columns", &[2, sparse.values().len() + sparse.columns()])?;
        let rows = (0..x.rows()).map(|row| x.stored_row(row));
        let sparse = Some(sparse.transpose_part(rows, 0..x.columns()));
        Ok(Self { x, design, sparse, dense: vec![OnceLock::new()] })
    }

    fn get(&self, column: usize) -> ColumnValues<'_> {
        let is_intercept = column == self.design.features();
        if let Some(transposed) = self.sparse.as_ref().filter(|_| !is_intercept) {
            let (rows, values) = transposed.row(column);
            return ColumnValues::Sparse(rows, values);
        }
        let scaling = &self.design.scaling;
        let cell = |row| match is_intercept {
            true => 1.0,
            false => (self.x.get(row, column) - scaling.centres[column]) * scaling.scales[column],
        };
        ColumnValues::Dense(
            self.dense[column.min(self.dense.len() - 1)]
                .get_or_init(|| (0..self.x.rows()).map(cell).collect()),
        )
    }
}

impl ColumnValues<'_> {
    fn len(self) -> usize {
        let (Self::Dense(values) | Self::Sparse(_, values)) = self;
        values.len()
    }

    #[inline(always)]
    fn for_each(self, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::Dense(values) => {
                values.iter().enumerate().for_each(|(row, &value)| visit(row, value))
            }
            Self::Sparse(rows, values) => {
                rows.iter().zip(values).for_each(|(&row, &value)| visit(row as usize, value))
            }
        }
    }

    #[inline(always)]
    fn sum(self, term: impl Fn(usize, f64) -> f64) -> f64 {
        // Four sums let four cache misses be in flight.
        let mut sums = [0.0; 4];
        match self {
            Self::Dense(values) => {
                let (runs, last) = values.as_chunks::<4>();
                for (run, values) in runs.iter().enumerate() {
                    (0..4).for_each(|i| sums[i] += term(4 * run + i, values[i]));
                }
                (4 * runs.len()..).zip(last).for_each(|(row, &value)| sums[0] += term(row, value));
            }
            Self::Sparse(rows, values) => {
                let ((row_runs, last_rows), (runs, last)) =
                    (rows.as_chunks::<4>(), values.as_chunks::<4>());
                for (rows, values) in row_runs.iter().zip(runs) {
                    (0..4).for_each(|i| sums[i] += term(rows[i] as usize, values[i]));
                }
                last_rows
                    .iter()
                    .zip(last)
                    .for_each(|(&row, &value)| sums[0] += term(row as usize, value));
            }
        }
        sums.iter().sum()
    }
}

/// What ties a row's several scores together: their changes, weighted by their shares of the curvature.
///
/// A score with most of the curvature is kept apart, so that it never cancels against itself.
#[derive(Clone, Copy)]
struct Coupling {
    inverse_total: f64,
    /// The share of all but such a score.
    minor_share: f64,
    minor_change: f64,
    major_change: f64,
}

impl Coupling {
    fn new(curvatures: impl Iterator<Item = f64> + Clone) -> Self {
        let inverse_total = curvatures.clone().sum::<f64>().max(f64::MIN_POSITIVE).recip();
        let shares = curvatures.map(|curvature| curvature * inverse_total);
        let minor_share = shares.filter(|&share| share <= MAJOR).sum();
        Self { inverse_total, minor_share, minor_change: 0.0, major_change: 0.0 }
    }

    fn diagonal(&self, curvature: f64) -> f64 {
        let share = curvature * self.inverse_total;
        curvature * if share > MAJOR { self.minor_share } else { 1.0 - share }
    }

    #[inline(always)]
    fn slope(&self, curvature: f64, change: f64) -> f64 {
        let is_major = curvature * self.inverse_total > MAJOR;
        let lead = if is_major { self.minor_share * change } else { change - self.major_change };
        curvature * (lead - self.minor_change)
    }

    #[inline(always)]
    fn shift(&mut self, curvature: f64, change: f64) {
        let share = curvature * self.inverse_total;
        *(if share > MAJOR { &mut self.major_change } else { &mut self.minor_change }) +=
            share * change;
    }
}

/// At most one score can have more than this share.
const MAJOR: f64 = 0.6;

/// A row's two numbers share a cache line, because sparse columns visit rows at random.
#[derive(Clone, Copy)]
struct Cell {
    curvature: f64,
    change: f64,
}

/// Keeps the change of every score, so that moving a coordinate costs one pass down its column.
pub(super) struct ColumnHessian<'a, 'b> {
    /// Each coordinate's score, column and diagonal entry.
    coordinates: Vec<(usize, ColumnValues<'a>, f64)>,
    /// For each score, a cell for each row.
    cells: Vec<Vec<Cell>>,
    /// One for each row, or none if there is one score.
    couplings: Vec<Coupling>,
    /// Work on many coordinates at once goes by the rows, and names them by their places in the point.
    source: &'a LocalRows<'b>,
    places: Vec<usize>,
    cached: Arc<CachedCurvature>,
}

impl<'a, 'b> ColumnHessian<'a, 'b> {
    pub fn new(source: &'a LocalRows<'b>, columns: &'a Columns, query: &Query) -> Result<Self> {
        let (Size { rows, scores, width, .. }, coordinates) = (source.size(), query.coordinates);
        let cached = source.curvature(query)?;
        let copies = coordinates.len().min(columns.dense.len());
        ensure_memory("the columns of the working set", &[rows, 2 * scores + 4 + copies])?;
        let at =
            |row: usize, score: usize| cached.lanes[row / LANES * scores + score].0[row % LANES];
        let coupling = |row| Coupling::new((0..scores).map(move |score| at(row, score)));
        let couplings: Vec<Coupling> =
            (0..if scores > 1 { rows } else { 0 }).map(coupling).collect();
        let cell = |row, score| Cell { curvature: at(row, score), change: 0.0 };
        let cells: Vec<Vec<Cell>> =
            (0..scores).map(|score| (0..rows).map(|row| cell(row, score)).collect()).collect();
        let describe = |&coordinate: &usize| {
            let (score, column) = (coordinate / width, columns.get(coordinate % width));
            let cells = &cells[score][..];
            let diagonal = match &couplings[..] {
                [] => column.sum(|row, value| value * value * cells[row].curvature),
                couplings => column.sum(|row, value| {
                    value * value * couplings[row].diagonal(cells[row].curvature)
                }),
            };
            (score, column, diagonal)
        };
        let threaded = is_worth_threads(rows * columns.x.values_per_row());
        let described = source.context.map(threaded, coordinates.chunks(32), |run| {
            Ok(run.iter().map(describe).collect::<Vec<_>>())
        })?;
        let (places, coordinates) = (coordinates.to_vec(), described.concat());
        Ok(Self { coordinates, cells, couplings, source, places, cached })
    }

    fn query(&self, quantity: Quantity) -> Query<'_> {
        Query { caution: self.cached.caution, ..Query::new(quantity, &self.cached.point) }
    }
}

impl Quadratic for ColumnHessian<'_, '_> {
    fn diagonal(&self, index: usize) -> f64 {
        self.coordinates[index].2
    }

    fn slope(&self, index: usize) -> f64 {
        let (score, column, _) = self.coordinates[index];
        let cells = &self.cells[score][..];
        match &self.couplings[..] {
            [] => column.sum(|row, value| value * cells[row].curvature * cells[row].change),
            couplings => column.sum(|row, value| {
                value * couplings[row].slope(cells[row].curvature, cells[row].change)
            }),
        }
    }

    fn shift(&mut self, index: usize, amount: f64) {
        let (score, column, _) = self.coordinates[index];
        let cells = &mut self.cells[score][..];
        match &mut self.couplings[..] {
            [] => column.for_each(|row, value| cells[row].change += amount * value),
            couplings => column.for_each(|row, value| {
                cells[row].change += amount * value;
                couplings[row].shift(cells[row].curvature, amount * value);
            }),
        }
    }

    fn part(&self, indices: &[usize], has_stalled: bool) -> Result<Option<Vec<f64>>> {
        let coordinates = &Vec::from_iter(indices.iter().map(|&index| self.places[index]));
        let query = Query { coordinates, ..self.query(Quantity::Hessian) };
        let is_quicker = self.source.size().factors_a_face(indices.len(), has_stalled);
        is_quicker.then(|| self.source.sum(&query)).transpose()
    }

    fn product(&self, indices: &[usize], vector: &[f64]) -> Result<Option<Vec<f64>>> {
        let cells: usize = indices.iter().map(|&index| self.coordinates[index].1.len()).sum();
        if !self.source.size().multiplies_by_rows(cells) {
            return Ok(None);
        }
        let direction = &mut vec![0.0; self.cached.point.len()];
        indices.iter().zip(vector).for_each(|(&index, &x)| direction[self.places[index]] = x);
        let product =
            self.source.sum(&Query { direction, ..self.query(Quantity::HessianProduct) })?;
        Ok(Some(indices.iter().map(|&index| product[self.places[index]]).collect()))
    }

    fn reset(&mut self) {
        self.cells.iter_mut().flatten().for_each(|cell| cell.change = 0.0);
        self.couplings.iter_mut().for_each(|c| (c.minor_change, c.major_change) = (0.0, 0.0));
    }
}
