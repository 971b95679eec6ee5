//! Compressed sparse rows, checked once so that no kernel needs to doubt an index.

use std::borrow::Cow;
use std::ops::Range;

use crate::error::{Error, Result};
use crate::memory::{ensure_memory, zeros};

/// A sparse matrix whose rows hold their columns in rising order, each at most once.
#[derive(Debug, Clone)]
pub struct Sparse<'a> {
    offsets: Cow<'a, [usize]>,
    indices: Cow<'a, [u32]>,
    values: Cow<'a, [f64]>,
    columns: usize,
}

impl<'a> Sparse<'a> {
    /// Takes the three arrays of the CSR format. Entries may be unsorted, and duplicates add up.
    pub fn from_rows(
        offsets: impl Into<Cow<'a, [usize]>>,
        indices: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Cow<'a, [f64]>>,
        columns: usize,
    ) -> Result<Self> {
        let sparse = Self {
            offsets: offsets.into(),
            indices: indices.into(),
            values: values.into(),
            columns,
        };
        sparse.check_structure()?;
        let is_canonical = (0..sparse.rows()).all(|row| {
            let indices = sparse.row(row).0;
            // A fold has no early exit, so it vectorises.
            indices.iter().zip(indices.iter().skip(1)).fold(true, |rising, (a, b)| rising & (a < b))
        });
        Ok(if is_canonical { sparse } else { sparse.canonical() })
    }

    /// The cells of a row-major table that are not zero.
    pub(crate) fn from_dense(cells: &[f64], columns: usize) -> Sparse<'static> {
        let count = cells.iter().filter(|&&cell| cell != 0.0).count();
        let (mut offsets, mut indices, mut values) =
            (vec![0], vec![0; count + 1], vec![0.0; count + 1]);
        let mut len = 0;
        for row in cells.chunks_exact(columns) {
            // Writing every cell, and keeping some, has no branch to mispredict.
            for (column, &cell) in row.iter().enumerate() {
                (indices[len], values[len]) = (column as u32, cell);
                len += usize::from(cell != 0.0);
            }
            offsets.push(len);
        }
        indices.pop();
        values.pop();
        Sparse::owned(offsets, indices, values, columns)
    }

    fn check_structure(&self) -> Result<()> {
        let corrupt = |cause| Err(Error::CorruptSparse(cause));
        if self.indices.len() != self.values.len() {
            return corrupt("its indices and values differ in number");
        }
        if self.offsets.first() != Some(&0) || !self.offsets.is_sorted() {
            return corrupt("its index pointer does not rise from zero");
        }
        if self.offsets.last() != Some(&self.values.len()) {
            return corrupt("its index pointer does not end at the number of values");
        }
        if self.rows().max(self.columns) >= u32::MAX as usize {
            return corrupt("it has 2^32 or more rows or columns");
        }
        let largest = self.indices.iter().copied().fold(0, u32::max);
        if !self.indices.is_empty() && largest as usize >= self.columns {
            return corrupt("an index is outside its shape");
        }
        ensure_memory("a sparse matrix this wide", &[2, self.columns])
    }

    fn canonical(&self) -> Sparse<'static> {
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        let mut entries = Vec::new();
        for row in 0..self.rows() {
            entries.clear();
            entries.extend(self.entries(row));
            entries.sort_by_key(|entry| entry.0);
            for duplicates in entries.chunk_by(|a, b| a.0 == b.0) {
                indices.push(duplicates[0].0 as u32);
                values.push(duplicates.iter().map(|entry| entry.1).sum());
            }
            offsets.push(values.len());
        }
        Sparse::owned(offsets, indices, values, self.columns)
    }

    fn owned(offsets: Vec<usize>, indices: Vec<u32>, values: Vec<f64>, columns: usize) -> Self {
        Self { offsets: offsets.into(), indices: indices.into(), values: values.into(), columns }
    }

    /// Swaps rows and columns. Read CSC arrays with [`Sparse::from_rows`], then call this.
    pub fn transpose(&self) -> Sparse<'static> {
        self.transpose_part(0..self.rows(), 0..self.columns)
    }

    /// The transpose of the given rows and columns alone, each numbered from zero.
    pub(crate) fn transpose_part(
        &self,
        rows: impl Iterator<Item = usize> + Clone,
        columns: Range<usize>,
    ) -> Sparse<'static> {
        let entries = |row| {
            let (indices, values) = self.row(row);
            let [start, end] = [columns.start, columns.end]
                .map(|edge| indices.partition_point(|&index| (index as usize) < edge));
            let places = indices[start..end].iter().map(|&index| index as usize - columns.start);
            places.zip(&values[start..end])
        };
        let mut offsets = vec![0; columns.len() + 1];
        for row in rows.clone() {
            entries(row).for_each(|(column, _)| offsets[column + 1] += 1);
        }
        // Each slot first holds the start of the previous column, and advances to its end.
        let mut total = 0;
        for offset in &mut offsets[1..] {
            total += std::mem::replace(offset, total);
        }
        let (mut indices, mut values, mut count) = (zeros(total), zeros(total), 0);
        for row in rows {
            for (column, &value) in entries(row) {
                let next = &mut offsets[column + 1];
                (indices[*next], values[*next]) = (count, value);
                *next += 1;
            }
            count += 1;
        }
        Sparse::owned(offsets, indices, values, count as usize)
    }

    /// The same pattern of entries, each replaced by `map(column, value)`.
    pub(crate) fn map(&self, map: impl Fn(usize, f64) -> f64) -> Sparse<'_> {
        let entries = self.indices.iter().zip(self.values.iter());
        Sparse {
            offsets: Cow::Borrowed(&self.offsets),
            indices: Cow::Borrowed(&self.indices),
            values: entries.map(|(&column, &value)| map(column as usize, value)).collect(),
            columns: self.columns,
        }
    }

    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(crate) fn columns(&self) -> usize {
        self.columns
    }

    pub(crate) fn values(&self) -> &[f64] {
        &self.values
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let span = self.offsets[row]..self.offsets[row + 1];
        (&self.indices[span.clone()], &self.values[span])
    }

    #[inline]
    pub(crate) fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let (indices, values) = self.row(row);
        indices.iter().zip(values).map(|(&column, &value)| (column as usize, value))
    }

    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        let (indices, values) = self.row(row);
        indices.binary_search(&(column as u32)).map_or(0.0, |entry| values[entry])
    }

    /// The product of a row and a dense vector.
    #[inline]
    pub(crate) fn dot(&self, row: usize, dense: &[f64]) -> f64 {
        let (indices, values) = self.row(row);
        let ((index_runs, last_indices), (value_runs, last_values)) =
            (indices.as_chunks::<4>(), values.as_chunks::<4>());
        // Four sums hide the latency of the additions.
        let mut sums = [0.0; 4];
        for (indices, values) in index_runs.iter().zip(value_runs) {
            for i in 0..4 {
                sums[i] += values[i] * dense[indices[i] as usize];
            }
        }
        for (&index, value) in last_indices.iter().zip(last_values) {
            sums[0] += value * dense[index as usize];
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }

    /// Adds a row, or its squares, times `factor` to a dense vector.
    #[inline(never)]
    pub(crate) fn add_row<const SQUARED: bool>(&self, row: usize, factor: f64, dense: &mut [f64]) {
        let (indices, values) = self.row(row);
        let mut add = |indices: &[u32], values: &[f64]| {
            for (&index, &value) in indices.iter().zip(values) {
                dense[index as usize] += if SQUARED { factor * value } else { factor } * value;
            }
        };
        let ((index_runs, last_indices), (value_runs, last_values)) =
            (indices.as_chunks::<4>(), values.as_chunks::<4>());
        index_runs.iter().zip(value_runs).for_each(|(indices, values)| add(indices, values));
        add(last_indices, last_values);
    }
}
