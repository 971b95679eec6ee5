//! The data by columns, as coordinate descent reads it.

use std::sync::OnceLock;

use crate::error::Result;
use crate::matrix::{Matrix, Sparse};
use crate::memory::ensure_memory;
use crate::solver::Design;

/// Dense columns are copied only once they enter a working set.
pub(super) struct Columns<'a> {
    x: Matrix<'a>,
    design: &'a Design,
    /// Sparse data, transposed.
    sparse: Option<Sparse<'static>>,
    /// With sparse data, only the intercept's.
    dense: Vec<OnceLock<Vec<f64>>>,
}

#[derive(Clone, Copy)]
pub(super) enum Column<'a> {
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

    /// How many of so many columns would be copied on being read.
    pub fn copies(&self, count: usize) -> usize {
        count.min(self.dense.len())
    }

    pub fn get(&self, column: usize) -> Column<'_> {
        let is_intercept = column == self.design.features();
        if let Some(transposed) = self.sparse.as_ref().filter(|_| !is_intercept) {
            let (rows, values) = transposed.row(column);
            return Column::Sparse(rows, values);
        }
        let scaling = &self.design.scaling;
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

impl Column<'_> {
    pub fn len(self) -> usize {
        let (Self::Dense(values) | Self::Sparse(_, values)) = self;
        values.len()
    }

    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize, f64)) {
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
    pub fn sum(self, term: impl Fn(usize, f64) -> f64) -> f64 {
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
