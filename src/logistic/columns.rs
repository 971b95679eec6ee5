//! The Hessian as coordinate descent needs it, one column of the data at a time.

use std::ops::Range;
use std::sync::OnceLock;

use super::frame::Frame;
use super::loss::Curvature;
use crate::error::Result;
use crate::matrix::{Dataset, Matrix, Sparse};
use crate::memory::ensure_memory;
use crate::optim::Quadratic;
use crate::runtime::{Context, is_worth_threads, thread_limit};

/// The data by columns. Dense columns are copied only once they enter a working set.
pub(super) struct Columns<'a> {
    x: Matrix<'a>,
    frame: &'a Frame,
    /// Sparse data transposed, in bands that each name their first column.
    bands: Vec<(usize, Sparse<'static>)>,
    dense: Vec<OnceLock<Vec<f64>>>,
}

#[derive(Clone, Copy)]
enum Column<'a> {
    Dense(&'a [f64]),
    Sparse(&'a [u32], &'a [f64]),
}

impl<'a> Columns<'a> {
    pub fn new(x: Matrix<'a>, frame: &'a Frame, context: &Context) -> Result<Self> {
        let Some(sparse) = x.sparse().filter(|_| frame.is_sparse) else {
            return Ok(Self {
                x,
                frame,
                bands: Vec::new(),
                dense: vec![OnceLock::new(); frame.width()],
            });
        };
        let transpose = |columns: Range<usize>| {
            let rows = (0..x.rows()).map(|row| x.stored_row(row));
            Ok((columns.start, sparse.transpose_part(rows, columns)))
        };
        let threaded = is_worth_threads(8 * sparse.values().len());
        let bands =
            context.map(threaded, bands(sparse, thread_limit().min(4)).into_iter(), transpose)?;
        Ok(Self { x, frame, bands, dense: vec![OnceLock::new()] })
    }

    fn get(&self, column: usize) -> Column<'_> {
        let is_intercept = column == self.frame.features();
        let band = self.bands.iter().rfind(|(first, _)| *first <= column && !is_intercept);
        if let Some((first, transposed)) = band {
            let (rows, values) = transposed.row(column - first);
            return Column::Sparse(rows, values);
        }
        let scaling = &self.frame.scaling;
        let cell = |row| match is_intercept {
            true => 1.0,
            false => (self.x.get(row, column) - scaling.centres[column]) * scaling.scales[column],
        };
        Column::Dense(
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

impl Column<'_> {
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

/// One row and one score: a weight in the Hessian, and how far the score has moved.
#[derive(Clone, Copy)]
struct Cell {
    curvature: f64,
    change: f64,
}

/// Keeps the change of every score, so that moving a coordinate costs one pass down its column.
pub(super) struct ColumnHessian<'a> {
    /// Each coordinate's score, column and diagonal entry.
    coordinates: Vec<(usize, Column<'a>, f64)>,
    cells: Vec<Vec<Cell>>,
    /// For a softmax: each row's inverse weight, and its mean change under its probabilities.
    means: Option<Vec<(f64, f64)>>,
}

impl<'a> ColumnHessian<'a> {
    pub fn new(
        columns: &'a Columns,
        coordinates: &[usize],
        data: &Dataset,
        curvature: &Curvature,
        context: &Context,
    ) -> Result<Self> {
        let (rows, scores, width) = (data.rows(), columns.frame.scores, columns.frame.width());
        let copies = coordinates.len().min(columns.dense.len());
        ensure_memory("the columns of the working set", &[rows, 2 * scores + copies])?;
        let means = (scores > 1)
            .then(|| (0..rows).map(|row| (data.weight(row).recip(), 0.0)).collect::<Vec<_>>());
        let cell = |row, score| {
            let weight = if scores > 1 { data.weight(row) } else { 1.0 };
            Cell { curvature: weight * curvature.at(row, score), change: 0.0 }
        };
        let cells: Vec<Vec<Cell>> =
            (0..scores).map(|score| (0..rows).map(|row| cell(row, score)).collect()).collect();
        let describe = |&coordinate: &usize| {
            let (score, column) = (coordinate / width, columns.get(coordinate % width));
            let diagonal = column.sum(|row, value| {
                let curvature = cells[score][row].curvature;
                value
                    * value
                    * means
                        .as_ref()
                        .map_or(curvature, |means| curvature * (1.0 - curvature * means[row].0))
            });
            (score, column, diagonal.max(0.0))
        };
        let threaded = is_worth_threads(rows * data.x.values_per_row());
        let described = context.map(threaded, coordinates.chunks(32), |run| {
            Ok(run.iter().map(describe).collect::<Vec<_>>())
        })?;
        Ok(Self { coordinates: described.concat(), cells, means })
    }
}

impl Quadratic for ColumnHessian<'_> {
    fn diagonal(&self, index: usize) -> f64 {
        self.coordinates[index].2
    }

    fn slope(&self, index: usize) -> f64 {
        let (score, column, _) = self.coordinates[index];
        let cells = &self.cells[score][..];
        match self.means.as_deref() {
            None => column.sum(|row, value| value * cells[row].curvature * cells[row].change),
            Some(means) => column.sum(|row, value| {
                value * cells[row].curvature * (cells[row].change - means[row].1)
            }),
        }
    }

    fn shift(&mut self, index: usize, amount: f64) {
        let (score, column, _) = self.coordinates[index];
        let cells = &mut self.cells[score][..];
        match self.means.as_deref_mut() {
            None => column.for_each(|row, value| cells[row].change += amount * value),
            Some(means) => column.for_each(|row, value| {
                cells[row].change += amount * value;
                means[row].1 += amount * value * cells[row].curvature * means[row].0;
            }),
        }
    }

    fn reset(&mut self) {
        self.cells.iter_mut().flatten().for_each(|cell| cell.change = 0.0);
        self.means.iter_mut().flatten().for_each(|mean| mean.1 = 0.0);
    }
}
