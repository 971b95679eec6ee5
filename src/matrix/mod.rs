//! Borrowed views of the caller's data. Nothing here copies a dense array.

mod dataset;
mod sparse;

use std::borrow::Cow;
use std::ops::Range;

pub use dataset::Dataset;
pub use sparse::Sparse;
#[cfg(feature = "python")]
pub(crate) use sparse::Tidiness;
pub(crate) use sparse::in_runs;

use crate::error::{Error, Result, ensure_size};

/// How a dense array lies in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Row after row, as in C.
    RowMajor,
    /// Column after column, as in Fortran.
    ColumnMajor,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Storage<'a> {
    F64(&'a [f64], Order),
    F32(&'a [f32], Order),
    Sparse(&'a Sparse<'a>),
}

/// A read-only table of numbers: dense in either order and precision, or sparse.
#[derive(Debug, Clone, Copy)]
pub struct Matrix<'a> {
    storage: Storage<'a>,
    stored_rows: usize,
    columns: usize,
    /// The stored rows that this view shows, when it does not show them all.
    selection: Option<&'a [usize]>,
}

impl<'a> Matrix<'a> {
    /// Views `values` as `rows` by `columns`.
    pub fn new(values: &'a [f64], rows: usize, columns: usize, order: Order) -> Result<Self> {
        ensure_size("the array of values", values.len(), rows.saturating_mul(columns))?;
        Self::with_storage(Storage::F64(values, order), rows, columns)
    }

    /// Views single-precision `values`. All arithmetic on them is in double precision.
    pub fn from_f32(values: &'a [f32], rows: usize, columns: usize, order: Order) -> Result<Self> {
        ensure_size("the array of values", values.len(), rows.saturating_mul(columns))?;
        Self::with_storage(Storage::F32(values, order), rows, columns)
    }

    /// Views a sparse matrix.
    pub fn from_sparse(sparse: &'a Sparse<'a>) -> Result<Self> {
        Self::with_storage(Storage::Sparse(sparse), sparse.rows(), sparse.columns())
    }

    fn with_storage(storage: Storage<'a>, rows: usize, columns: usize) -> Result<Self> {
        if rows == 0 || columns == 0 {
            return Err(Error::Empty { rows, columns });
        }
        Ok(Self { storage, stored_rows: rows, columns, selection: None })
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.selection.map_or(self.stored_rows, <[usize]>::len)
    }

    /// The number of columns.
    #[inline]
    pub fn columns(&self) -> usize {
        self.columns
    }

    pub(crate) fn storage(&self) -> Storage<'a> {
        self.storage
    }

    pub(crate) fn sparse(&self) -> Option<&'a Sparse<'a>> {
        match self.storage {
            Storage::Sparse(sparse) => Some(sparse),
            _ => None,
        }
    }

    /// The sparse storage, unless rows are so short or so full that dense tiles are quicker.
    pub(crate) fn thinly_filled(&self) -> Option<&'a Sparse<'a>> {
        self.sparse().filter(|_| self.columns > 48.max(6 * self.values_per_row()))
    }

    /// Whether [`Self::to_row_major`] needs no copy.
    pub(crate) fn lies_by_rows(&self) -> bool {
        matches!(self.storage, Storage::F64(_, Order::RowMajor)) && self.selection.is_none()
    }

    /// All rows, one after another, borrowed if they lie so.
    pub(crate) fn to_row_major(self) -> Cow<'a, [f64]> {
        match self.storage {
            Storage::F64(values, _) if self.lies_by_rows() => values.into(),
            _ => {
                let mut copy = Vec::new();
                self.copy_rows(0..self.rows(), &mut copy);
                copy.into()
            }
        }
    }

    /// A square matrix read in column-major order, which transposes it if it was row-major.
    pub(crate) fn read_by_columns(self) -> Self {
        let storage = match self.storage {
            Storage::F64(values, _) => Storage::F64(values, Order::ColumnMajor),
            Storage::F32(values, _) => Storage::F32(values, Order::ColumnMajor),
            sparse => sparse,
        };
        Self { storage, ..self }
    }

    /// The transpose of all the stored rows of a dense matrix.
    pub(crate) fn stored_transposed(&self) -> Self {
        let order = if self.is_column_major() { Order::RowMajor } else { Order::ColumnMajor };
        let storage = match self.storage {
            Storage::F64(values, _) => Storage::F64(values, order),
            Storage::F32(values, _) => Storage::F32(values, order),
            Storage::Sparse(_) => unreachable!("a sparse matrix has a transpose of its own"),
        };
        Self { storage, stored_rows: self.columns, columns: self.stored_rows, selection: None }
    }

    pub(crate) fn stored_rows(&self) -> usize {
        self.stored_rows
    }

    /// Where a row of this view lies in the storage.
    #[inline]
    pub(crate) fn stored_row(&self, row: usize) -> usize {
        self.selection.map_or(row, |rows| rows[row])
    }

    /// Where the first of `rows` is stored, if they are `N` and lie one after another.
    #[inline(always)]
    pub(crate) fn adjacent<const N: usize>(&self, rows: Range<usize>) -> Option<usize> {
        let Some(selection) = self.selection else {
            return (rows.len() == N).then_some(rows.start);
        };
        let stored: &[usize; N] = selection[rows].try_into().ok()?;
        // A fold has no early exit, so it vectorises.
        (0..N).fold(true, |all, i| all & (stored[i] == stored[0] + i)).then_some(stored[0])
    }

    pub(crate) fn is_column_major(&self) -> bool {
        matches!(
            self.storage,
            Storage::F64(_, Order::ColumnMajor) | Storage::F32(_, Order::ColumnMajor)
        )
    }

    pub(crate) fn is_selection(&self) -> bool {
        self.selection.is_some()
    }

    /// A view of the given *stored* rows, in that order.
    pub(crate) fn select<'b>(&self, stored_rows: &'b [usize]) -> Matrix<'b>
    where
        'a: 'b,
    {
        Matrix { selection: Some(stored_rows), ..*self }
    }

    /// The same rows of `sparse`, which has the shape of this view's storage.
    pub(crate) fn with_sparse<'b>(&self, sparse: &'b Sparse<'b>) -> Matrix<'b>
    where
        'a: 'b,
    {
        Matrix { storage: Storage::Sparse(sparse), ..*self }
    }

    /// The values that a row holds on average, which is what a pass over it costs.
    pub(crate) fn values_per_row(&self) -> usize {
        self.sparse().map_or(self.columns, |sparse| sparse.values().len() / self.stored_rows + 1)
    }

    #[inline]
    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        let row = self.stored_row(row);
        let position = |order| match order {
            Order::RowMajor => row * self.columns + column,
            Order::ColumnMajor => column * self.stored_rows + row,
        };
        match self.storage {
            Storage::F64(values, order) => values[position(order)],
            Storage::F32(values, order) => values[position(order)].into(),
            Storage::Sparse(sparse) => sparse.get(row, column),
        }
    }

    /// The given rows, one after another: in place if they lie so, and otherwise in `scratch`.
    #[inline]
    pub(crate) fn read_rows<'b>(&self, rows: Range<usize>, scratch: &'b mut Vec<f64>) -> &'b [f64]
    where
        'a: 'b,
    {
        if let Storage::F64(values, Order::RowMajor) = self.storage
            && (self.selection.is_none() || rows.len() == 1)
        {
            return &values[self.stored_row(rows.start) * self.columns..]
                [..rows.len() * self.columns];
        }
        self.copy_rows(rows, scratch);
        scratch
    }

    fn copy_rows(&self, rows: Range<usize>, scratch: &mut Vec<f64>) {
        scratch.resize(rows.len() * self.columns, 0.0);
        match self.storage {
            Storage::F64(values, order) => self.copy_dense(values, order, rows, scratch),
            Storage::F32(values, order) => self.copy_dense(values, order, rows, scratch),
            Storage::Sparse(sparse) => {
                scratch.fill(0.0);
                for (row, out) in rows.zip(scratch.chunks_exact_mut(self.columns)) {
                    sparse.entries(self.stored_row(row)).for_each(|(column, x)| out[column] += x);
                }
            }
        }
    }

    fn copy_dense<T: Copy + Into<f64>>(
        &self,
        values: &[T],
        order: Order,
        rows: Range<usize>,
        out: &mut [f64],
    ) {
        let columns = self.columns;
        for (row, out) in rows.zip(out.chunks_exact_mut(columns)) {
            let row = self.stored_row(row);
            match order {
                Order::RowMajor => copy(values[row * columns..].iter(), out),
                Order::ColumnMajor => copy(values[row..].iter().step_by(self.stored_rows), out),
            }
        }
    }

    /// Visits the cells of a row that are stored and not zero, in order.
    #[inline(always)]
    pub(crate) fn for_each_nonzero(
        &self,
        row: usize,
        scratch: &mut Vec<f64>,
        mut visit: impl FnMut(usize, f64),
    ) {
        let mut visit = |(column, value): (usize, f64)| {
            if value != 0.0 {
                visit(column, value);
            }
        };
        match self.sparse() {
            Some(sparse) => sparse.entries(self.stored_row(row)).for_each(&mut visit),
            None => {
                self.read_rows(row..row + 1, scratch).iter().copied().enumerate().for_each(visit)
            }
        }
    }

    /// Fills `out` with one column, from the row `first` on.
    pub(crate) fn read_column(&self, first: usize, column: usize, out: &mut [f64]) {
        let (start, step) = match self.is_column_major() {
            true => (column * self.stored_rows + first, 1),
            false => (first * self.columns + column, self.columns),
        };
        match (self.storage, self.selection) {
            (Storage::F64(values, _), None) => copy(values[start..].iter().step_by(step), out),
            (Storage::F32(values, _), None) => copy(values[start..].iter().step_by(step), out),
            _ => (first..).zip(out).for_each(|(row, out)| *out = self.get(row, column)),
        }
    }

    /// A copy of one whole column.
    pub(crate) fn column(&self, column: usize) -> Vec<f64> {
        let mut cells = vec![0.0; self.rows()];
        self.read_column(0, column, &mut cells);
        cells
    }

    /// Names the first cell of `rows` that is infinite, or NaN unless `missing_allowed`.
    ///
    /// Kernels do not test each cell. They notice a result that is not finite and then ask here.
    pub(crate) fn ensure_finite(&self, rows: Range<usize>, missing_allowed: bool) -> Result<()> {
        let mut scratch = Vec::new();
        for shown in rows {
            let row = self.stored_row(shown);
            let check = |(column, value): (usize, f64)| match value {
                _ if value.is_infinite() => Err(Error::Infinite { row, column }),
                _ if value.is_nan() && !missing_allowed => Err(Error::Missing { row, column }),
                _ => Ok(()),
            };
            if let Some(sparse) = self.sparse() {
                sparse.entries(row).try_for_each(check)?;
            } else {
                let values = self.read_rows(shown..shown + 1, &mut scratch);
                // A fold has no early exit, so it vectorises.
                if !values.iter().fold(true, |all, value| all & value.is_finite()) {
                    values.iter().copied().enumerate().try_for_each(check)?;
                }
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn copy<'a, T: Copy + Into<f64> + 'a>(values: impl Iterator<Item = &'a T>, out: &mut [f64]) {
    out.iter_mut().zip(values).for_each(|(out, &value)| *out = value.into());
}
