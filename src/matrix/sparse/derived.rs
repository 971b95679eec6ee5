//! Matrices that are made from a sparse one: narrowed, transposed or mapped.

use std::borrow::Cow;
use std::ops::Range;

use super::{Sparse, Tidiness};
use crate::memory::zeros;

impl Sparse<'_> {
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
}
