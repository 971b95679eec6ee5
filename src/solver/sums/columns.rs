//! The Hessian as coordinate descent needs it, one column of the data at a time.

use std::ops::Range;
use std::sync::OnceLock;

use crate::error::Result;
use crate::matrix::{Matrix, Sparse};
use crate::memory::ensure_memory;
use crate::runtime::{Context, is_worth_threads, thread_limit};
use crate::simd::{LANES, Lanes};
use crate::solver::Design;
use crate::solver::newton::Quadratic;

/// The data by columns. Dense columns are copied only once they enter a working set.
pub(super) struct Columns<'a> {
    x: Matrix<'a>,
    design: &'a Design,
    /// Sparse data transposed, in bands that each name their first column.
    bands: Vec<(usize, Sparse<'static>)>,
    dense: Vec<OnceLock<Vec<f64>>>,
}

#[derive(Clone, Copy)]
enum ColumnValues<'a> {
    Dense(&'a [f64]),
    Sparse(&'a [u32], &'a [f64]),
}

impl<'a> Columns<'a> {
    pub fn new(x: Matrix<'a>, design: &'a Design, context: &Context) -> Result<Self> {
        let Some(sparse) = x.sparse().filter(|_| design.is_sparse) else {
            return Ok(Self {
                x,
                design,
                bands: Vec::new(),
                dense: vec![OnceLock::new(); design.width()],
            });
        };
        let transpose = |columns: Range<usize>| {
            let rows = (0..x.rows()).map(|row| x.stored_row(row));
            Ok((columns.start, sparse.transpose_part(rows, columns)))
        };
        let threaded = is_worth_threads(8 * sparse.values().len());
        let count = if sparse.is_sorted() { thread_limit().min(4) } else { 1 };
        let bands = context.map(threaded, bands(sparse, count).into_iter(), transpose)?;
        Ok(Self { x, design, bands, dense: vec![OnceLock::new()] })
    }

    fn get(&self, column: usize) -> ColumnValues<'_> {
        let is_intercept = column == self.design.features();
        let band = self.bands.iter().rfind(|(first, _)| *first <= column && !is_intercept);
        if let Some((first, transposed)) = band {
            let (rows, values) = transposed.row(column - first);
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

/// Ranges of columns that hold about equally many entries, judged from some rows.
fn bands(sparse: &Sparse, count: usize) -> Vec<Range<usize>> {
    let rows = (0..sparse.rows()).step_by(1 + sparse.rows() / 64);
    let mut sample: Vec<u32> = rows.flat_map(|row| sparse.row(row).0).copied().collect();
    sample.sort_unstable();
    let edge = |band: usize| match sample.get(sample.len() * band / count) {
        _ if band == 0 => 0,
        Some(&column) => column as usize,
        None => sparse.columns(),
    };
    (0..count).map(|band| edge(band)..edge(band + 1)).collect()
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

/// The same Hessian from a pass over the rows, on some of its coordinates.
pub(super) trait ByRows {
    /// See [`Quadratic::part`].
    fn part(&self, indices: &[usize], has_stalled: bool) -> Result<Option<Vec<f64>>>;

    fn product(&self, indices: &[usize], vector: &[f64]) -> Result<Vec<f64>>;

    /// About how many cells of columns could be visited in the time of a product.
    fn cells_per_product(&self) -> usize;
}

/// Keeps the change of every score, so that moving a coordinate costs one pass down its column.
pub(super) struct ColumnHessian<'a> {
    /// Each coordinate's score, column and diagonal entry.
    coordinates: Vec<(usize, ColumnValues<'a>, f64)>,
    /// For each score, a cell for each row.
    cells: Vec<Vec<Cell>>,
    /// One for each row, or none if there is one score.
    couplings: Vec<Coupling>,
    by_rows: Box<dyn ByRows + 'a>,
}

impl<'a> ColumnHessian<'a> {
    pub fn new(
        columns: &'a Columns,
        coordinates: &[usize],
        curvature: &[Lanes],
        by_rows: Box<dyn ByRows + 'a>,
        context: &Context,
    ) -> Result<Self> {
        let (rows, scores, width) =
            (columns.x.rows(), columns.design.scores, columns.design.width());
        let copies = coordinates.len().min(columns.dense.len());
        ensure_memory("the columns of the working set", &[rows, 2 * scores + 4 + copies])?;
        let at = |row: usize, score: usize| curvature[row / LANES * scores + score].0[row % LANES];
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
        let described = context.map(threaded, coordinates.chunks(32), |run| {
            Ok(run.iter().map(describe).collect::<Vec<_>>())
        })?;
        Ok(Self { coordinates: described.concat(), cells, couplings, by_rows })
    }
}

impl Quadratic for ColumnHessian<'_> {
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
        self.by_rows.part(indices, has_stalled)
    }

    fn product(&self, indices: &[usize], vector: &[f64]) -> Result<Option<Vec<f64>>> {
        let cells: usize = indices.iter().map(|&index| self.coordinates[index].1.len()).sum();
        let is_quicker = 2 * cells > self.by_rows.cells_per_product();
        is_quicker.then(|| self.by_rows.product(indices, vector)).transpose()
    }

    fn reset(&mut self) {
        self.cells.iter_mut().flatten().for_each(|cell| cell.change = 0.0);
        self.couplings.iter_mut().for_each(|c| (c.minor_change, c.major_change) = (0.0, 0.0));
    }
}
