//! Compressed sparse rows, checked once so that no kernel needs to doubt an index.

mod derived;
mod tidying;

use std::borrow::Cow;

use rustc_hash::FxHashMap;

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
    /// The 8-byte words that a matrix takes.
    pub(crate) fn words(rows: usize, entries: usize) -> usize {
        rows + entries + entries / 2
    }

    /// Whether a slot for every column would cost more than sorting the entries.
    fn is_mostly_empty(&self) -> bool {
        self.columns > 16 * self.indices.len()
    }

    pub(crate) fn is_sorted(&self) -> bool {
        self.tidiness == Tidiness::Sorted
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
