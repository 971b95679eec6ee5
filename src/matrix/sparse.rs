//! Compressed sparse rows, checked once so that no kernel needs to doubt an index.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::memory::{ensure_memory, zeros};
use crate::simd::vectorized;

/// What a computation needs of the entries within each row.
///
/// Vectorisers leave their rows unsorted, and sorting them costs many times a pass over them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tidiness {
    /// Any order, and a column may repeat. This is enough for whatever is linear in the cells.
    AsStored,
    /// Any order, with each column at most once.
    Distinct,
    /// Columns rise.
    Sorted,
}

/// A sparse matrix, stored row after row.
#[derive(Debug, Clone)]
pub struct Sparse<'a> {
    offsets: Cow<'a, [usize]>,
    indices: Cow<'a, [u32]>,
    values: Cow<'a, [f64]>,
    columns: usize,
    /// [`Tidiness::Sorted`], unless whoever made the matrix asked for less.
    tidiness: Tidiness,
}

impl<'a> Sparse<'a> {
    /// Takes the three arrays of the CSR format. Entries may be unsorted, and duplicates add up.
    pub fn from_rows(
        offsets: impl Into<Cow<'a, [usize]>>,
        indices: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Cow<'a, [f64]>>,
        columns: usize,
    ) -> Result<Self> {
        Self::tidied(offsets.into(), indices.into(), values.into(), columns, Tidiness::Sorted)
    }

    /// Checks the arrays, and copies them only if they are less tidy than is asked.
    pub(crate) fn tidied(
        offsets: Cow<'a, [usize]>,
        indices: Cow<'a, [u32]>,
        values: Cow<'a, [f64]>,
        columns: usize,
        tidiness: Tidiness,
    ) -> Result<Self> {
        let sparse = Self { offsets, indices, values, columns, tidiness };
        sparse.check_structure()?;
        let mut is_sorted = tidiness > Tidiness::AsStored;
        for first in (0..sparse.rows()).step_by(64) {
            let rows = first..sparse.rows().min(first + 64);
            sparse.check_indices(rows.clone())?;
            is_sorted = is_sorted && sparse.rises_within(rows);
        }
        Ok(match tidiness {
            _ if is_sorted => Self { tidiness: Tidiness::Sorted, ..sparse },
            Tidiness::AsStored => sparse,
            Tidiness::Distinct if !sparse.is_mostly_empty() && !sparse.has_repeats() => sparse,
            _ => {
                let longest = sparse.offsets.windows(2).map(|ends| ends[1] - ends[0]).max();
                let copy = Self::words(sparse.rows(), sparse.values.len());
                ensure_memory("a sorted copy of X", &[copy + 4 * longest.unwrap_or(0)])?;
                sparse.canonical()
            }
        })
    }

    /// The 8-byte words that a matrix takes.
    pub(crate) fn words(rows: usize, entries: usize) -> usize {
        rows + entries + entries / 2
    }

    fn check_indices(&self, rows: Range<usize>) -> Result<()> {
        let indices = &self.indices[self.offsets[rows.start]..self.offsets[rows.end]];
        // A fold has no early exit, so it vectorises.
        let largest = vectorized!(_ => indices.iter().copied().fold(0, u32::max));
        match indices.is_empty() || (largest as usize) < self.columns {
            true => Ok(()),
            false => Err(Error::CorruptSparse("an index is outside its shape")),
        }
    }

    /// Short rows are slow to visit, so this counts the falls, and then those where a row begins.
    fn rises_within(&self, rows: Range<usize>) -> bool {
        let (all, offsets) = (&*self.indices, &self.offsets[rows.start..=rows.end]);
        let indices = &all[offsets[0]..offsets[rows.len()]];
        let pairs = indices.iter().zip(indices.get(1..).unwrap_or_default());
        let falls = pairs.fold(0u32, |falls, (a, b)| falls.wrapping_add(u32::from(a >= b)));
        let starts = offsets.windows(2).filter(|ends| offsets[0] < ends[0] && ends[0] < ends[1]);
        let expected = starts.filter(|ends| all[ends[0] - 1] >= all[ends[0]]).count();
        falls as usize == expected && indices.len() <= u32::MAX as usize
    }

    /// Whether a slot for every column would cost more than sorting the entries.
    fn is_mostly_empty(&self) -> bool {
        self.columns > 16 * self.indices.len()
    }

    fn has_repeats(&self) -> bool {
        // Narrow marks stay in the cache, at the price of new ones when they run out.
        (0..self.rows()).step_by(u16::MAX.into()).any(|first| {
            let mut marks = vec![0u16; self.columns];
            (first..self.rows()).zip(1..=u16::MAX).any(|(row, mark)| {
                let ((indices, values), mut repeats) = (self.row(row), false);
                in_runs(indices, values, |column, _| {
                    repeats |= std::mem::replace(&mut marks[column], mark) == mark;
                });
                repeats
            })
        })
    }

    pub(crate) fn is_sorted(&self) -> bool {
        self.tidiness == Tidiness::Sorted
    }

    /// A copy with its rows sorted, unless they are.
    pub(crate) fn sorted_copy(&self) -> Option<Sparse<'static>> {
        (!self.is_sorted()).then(|| self.canonical())
    }

    /// The cells of a row-major table that are not zero.
    pub(crate) fn from_dense(cells: &[f64], columns: usize) -> Sparse<'static> {
        let count = cells.iter().filter(|&&cell| cell != 0.0).count();
        let (mut offsets, mut indices, mut values) =
            (vec![0; cells.len() / columns + 1], vec![0; count + 1], vec![0.0; count + 1]);
        let mut len = 0;
        for (row, end) in cells.chunks_exact(columns).zip(&mut offsets[1..]) {
            // Writing every cell, and keeping some, has no branch to mispredict.
            for (column, &cell) in row.iter().enumerate() {
                (indices[len], values[len]) = (column as u32, cell);
                len += usize::from(cell != 0.0);
            }
            *end = len;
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
        ensure_memory("a sparse matrix this wide", &[2, self.columns])
    }

    fn canonical(&self) -> Sparse<'static> {
        let len = self.values.len();
        let (mut indices, mut values) = (Vec::with_capacity(len), Vec::with_capacity(len));
        let (mut offsets, mut entries) = (Vec::with_capacity(self.offsets.len()), Vec::new());
        offsets.push(0);
        for row in 0..self.rows() {
            entries.clear();
            entries.extend(self.entries(row));
            entries.sort_unstable_by_key(|entry| entry.0);
            for duplicates in entries.chunk_by(|a, b| a.0 == b.0) {
                indices.push(duplicates[0].0 as u32);
                values.push(duplicates.iter().map(|entry| entry.1).sum());
            }
            offsets.push(values.len());
        }
        Sparse::owned(offsets, indices, values, self.columns)
    }

    /// Takes arrays that are known to be sound and in order.
    pub(crate) fn owned(
        offsets: Vec<usize>,
        indices: Vec<u32>,
        values: Vec<f64>,
        columns: usize,
    ) -> Self {
        let (offsets, indices, values) = (offsets.into(), indices.into(), values.into());
        Self { offsets, indices, values, columns, tidiness: Tidiness::Sorted }
    }

    /// Takes sound arrays whose rows have each column at most once, in any order.
    pub(crate) fn unsorted(
        offsets: Vec<usize>,
        indices: Vec<u32>,
        values: Vec<f64>,
        columns: usize,
    ) -> Self {
        Self { tidiness: Tidiness::Distinct, ..Self::owned(offsets, indices, values, columns) }
    }

    /// The same matrix, known to be no tidier than `other`.
    pub(crate) fn no_tidier_than(self, other: &Sparse) -> Self {
        Self { tidiness: self.tidiness.min(other.tidiness), ..self }
    }

    pub(crate) fn into_owned(self) -> Sparse<'static> {
        let Self { offsets, indices, values, columns, tidiness } = self;
        let (offsets, indices) = (offsets.into_owned(), indices.into_owned());
        Sparse { tidiness, ..Sparse::owned(offsets, indices, values.into_owned(), columns) }
    }

    /// The three arrays of the CSR format, in the order of [`Self::from_rows`].
    #[cfg(feature = "python")]
    pub(crate) fn into_arrays(self) -> (Vec<usize>, Vec<u32>, Vec<f64>) {
        (self.offsets.into_owned(), self.indices.into_owned(), self.values.into_owned())
    }

    /// The matrix with the columns in use renumbered from zero, and their old numbers.
    pub(crate) fn without_empty_columns(&self) -> (Sparse<'static>, Vec<u32>) {
        let (used, indices) = if !self.is_mostly_empty() {
            let (mut slots, mut used) = (vec![0; self.columns], Vec::new());
            self.indices.iter().for_each(|&index| slots[index as usize] = 1);
            for (column, slot) in slots.iter_mut().enumerate().filter(|(_, slot)| **slot == 1) {
                *slot = used.len() as u32;
                used.push(column as u32);
            }
            (used, self.indices.iter().map(|&index| slots[index as usize]).collect())
        } else {
            let mut used = self.indices.to_vec();
            used.sort_unstable();
            used.dedup();
            let position = |index: &u32| used.partition_point(|other| other < index) as u32;
            let indices = self.indices.iter().map(position).collect();
            (used, indices)
        };
        let columns = used.len().max(1);
        let narrow = Sparse::owned(self.offsets.to_vec(), indices, self.values.to_vec(), columns);
        (narrow.no_tidier_than(self), used)
    }

    /// The columns that stay near one value in all of `rows`, each with that value.
    ///
    /// Centring would fill a sparse matrix. But only a column without zeros can have an offset that
    /// is large beside its spread, and such a column can be shifted in place.
    pub(crate) fn offsets_of(&self, rows: impl Iterator<Item = usize>) -> Vec<(usize, f64)> {
        let mut rows = rows.map(|row| self.entries(row));
        let mut near: FxHashMap<usize, f64> = rows.next().into_iter().flatten().collect();
        let mut kept = Vec::from_iter(near.clone());
        for entries in rows {
            kept.clear();
            kept.extend(entries.filter_map(|(column, value)| {
                let &first = near.get(&column)?;
                ((value - first).abs() < 0.5 * first.abs()).then_some((column, first))
            }));
            if kept.is_empty() {
                break;
            } else if kept.len() < near.len() {
                near = kept.iter().copied().collect();
            }
        }
        kept.sort_unstable_by_key(|entry| entry.0);
        kept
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
        debug_assert!(self.tidiness == Tidiness::Sorted || columns.len() == self.columns);
        let entries = |row| {
            let (indices, values) = self.row(row);
            // Counting vectorises, and beats a search on rows of the usual length.
            let below = |edge: usize| match edge {
                0 => 0,
                _ if edge == self.columns => indices.len(),
                _ => indices.iter().map(|&index| u32::from(index < edge as u32)).sum::<u32>()
                    as usize,
            };
            let (start, end) = (below(columns.start), below(columns.end));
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
        let transposed = Sparse::owned(offsets, indices, values, count as usize);
        // Transposing sorts the entries, but keeps their repeats.
        if self.tidiness == Tidiness::AsStored {
            transposed.no_tidier_than(self)
        } else {
            transposed
        }
    }

    /// The entries that `map` keeps, in the columns that it gives them, which must keep their order.
    pub(crate) fn filter_map(
        &self,
        columns: usize,
        map: impl Fn(usize, f64) -> Option<(usize, f64)>,
    ) -> Sparse<'static> {
        let (mut offsets, len) = (vec![0], self.values.len());
        let (mut indices, mut values) = (Vec::with_capacity(len), Vec::with_capacity(len));
        for row in 0..self.rows() {
            for (column, value) in
                self.entries(row).filter_map(|(column, value)| map(column, value))
            {
                indices.push(column as u32);
                values.push(value);
            }
            offsets.push(values.len());
        }
        Sparse::owned(offsets, indices, values, columns).no_tidier_than(self)
    }

    /// The same pattern of entries, each replaced by `map(column, value)`.
    pub(crate) fn map(&self, map: impl Fn(usize, f64) -> f64) -> Sparse<'_> {
        let entries = self.indices.iter().zip(self.values.iter());
        Sparse {
            offsets: Cow::Borrowed(&self.offsets),
            indices: Cow::Borrowed(&self.indices),
            values: entries.map(|(&column, &value)| map(column as usize, value)).collect(),
            columns: self.columns,
            tidiness: self.tidiness,
        }
    }

    /// Some rows alone, with each stored value replaced by `map(value)`.
    pub(crate) fn map_rows(&self, rows: Range<usize>, map: impl Fn(f64) -> f64) -> Sparse<'_> {
        let entries = self.offsets[rows.start]..self.offsets[rows.end];
        let offsets = &self.offsets[rows.start..=rows.end];
        Sparse {
            offsets: offsets.iter().map(|offset| offset - entries.start).collect(),
            indices: Cow::Borrowed(&self.indices[entries.clone()]),
            values: self.values[entries].iter().map(|&value| map(value)).collect(),
            columns: self.columns,
            tidiness: self.tidiness,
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
        self.row_reader()(row)
    }

    /// [`Self::row`] for a tight loop, which then keeps the three arrays in registers.
    #[inline(always)]
    pub(crate) fn row_reader<'b>(&'b self) -> impl Fn(usize) -> (&'b [u32], &'b [f64]) {
        let (offsets, indices, values) = (&*self.offsets, &*self.indices, &*self.values);
        move |row| {
            (&indices[offsets[row]..offsets[row + 1]], &values[offsets[row]..offsets[row + 1]])
        }
    }

    #[inline]
    pub(crate) fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let (indices, values) = self.row(row);
        indices.iter().zip(values).map(|(&column, &value)| (column as usize, value))
    }

    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        if self.tidiness < Tidiness::Sorted {
            return self.entries(row).filter(|entry| entry.0 == column).map(|entry| entry.1).sum();
        }
        let (indices, values) = self.row(row);
        indices.binary_search(&(column as u32)).map_or(0.0, |entry| values[entry])
    }
}

/// Visits a row's entries, for work that writes where they point.
///
/// Reading eight entries before any write keeps each read from waiting on the write before it.
#[inline(always)]
pub(crate) fn in_runs(indices: &[u32], values: &[f64], mut visit: impl FnMut(usize, f64)) {
    let ((index_runs, last_indices), (value_runs, last_values)) =
        (indices.as_chunks::<8>(), values.as_chunks::<8>());
    for (&indices, &values) in index_runs.iter().zip(value_runs) {
        for turn in 0..8 {
            visit(indices[turn] as usize, values[turn]);
        }
    }
    for (&index, &value) in last_indices.iter().zip(last_values) {
        visit(index as usize, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_in_any_order_with_repeats_add_up() {
        let mut rng = fastrand::Rng::with_seed(0);
        for rows in (1..150).chain([2; 200]) {
            // One row at most is out of order, so that it alone must be noticed.
            let (jumbled, mut offsets, mut indices) = (rng.usize(..rows), vec![0], Vec::new());
            for row in 0..rows {
                for column in 0..4 {
                    let column = if row == jumbled { rng.u32(..4) } else { column };
                    indices.extend(rng.bool().then_some(column));
                }
                offsets.push(indices.len());
            }
            let [as_stored, distinct, sorted] =
                [Tidiness::AsStored, Tidiness::Distinct, Tidiness::Sorted].map(|tidiness| {
                    let values = vec![1.0; indices.len()].into();
                    Sparse::tidied((&offsets).into(), (&indices).into(), values, 4, tidiness)
                        .unwrap()
                });
            assert_eq!(distinct.values().len(), sorted.values().len());
            for (row, column) in (0..rows).flat_map(|row| (0..4).map(move |column| (row, column))) {
                let own = &indices[offsets[row]..offsets[row + 1]];
                let count = own.iter().filter(|&&index| index as usize == column).count();
                for sparse in [&as_stored, &distinct, &sorted] {
                    assert_eq!(sparse.get(row, column), count as f64);
                }
            }
        }
    }
}
