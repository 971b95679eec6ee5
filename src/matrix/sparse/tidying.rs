//! Checks a caller's arrays, and sorts their rows if that is needed.

use std::borrow::Cow;
use std::ops::Range;

use super::{Sparse, Tidiness, in_runs};
use crate::error::{Error, Result};
use crate::memory::ensure_memory;
use crate::simd::vectorized;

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

    /// A copy with its rows sorted, unless they are.
    pub(crate) fn sorted_copy(&self) -> Option<Sparse<'static>> {
        (!self.is_sorted()).then(|| self.canonical())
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
