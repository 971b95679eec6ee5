//! A copy of sparse rows that is quick to sweep: it keeps what ties one row to another.

use crate::matrix::{Matrix, Sparse};
use crate::memory::zeros;

pub(super) struct SharedColumns {
    /// The columns that two rows or more have, commonest first, so that those share cache lines.
    pub cells: Sparse<'static>,
    /// Each row's sum of squares in those columns, and in the rest.
    pub squares: Vec<[f64; 2]>,
}

impl SharedColumns {
    /// Copies the rows of `x`, whose storage is `sparse`, in the order in which it shows them, and
    /// multiplies the columns by any `scales`.
    pub fn of(x: &Matrix, sparse: &Sparse, scales: &[f64]) -> Self {
        let rows = || (0..x.rows()).map(|row| sparse.row(x.stored_row(row)));
        let mut counts = vec![0u8; x.columns()];
        for &column in rows().flat_map(|(columns, _)| columns) {
            counts[column as usize] = counts[column as usize].saturating_add(1);
        }
        // A counting sort. Columns of one row are all given the place after the last.
        let mut next = [0u32; 256];
        counts.iter().for_each(|&count| next[usize::from(count)] += 1);
        let width =
            next[2..].iter_mut().rev().fold(0, |sum, own| sum + std::mem::replace(own, sum));
        let place = |count: u8| {
            let next = &mut next[usize::from(count)];
            if count < 2 { width } else { std::mem::replace(next, *next + 1) }
        };
        let places = Vec::from_iter(counts.into_iter().map(place));

        let room = rows().map(|(columns, _)| columns.len()).sum::<usize>();
        let (mut indices, mut values, mut len) = (zeros(room), zeros(room), 0);
        let (mut offsets, mut squares) = (vec![0], Vec::with_capacity(x.rows()));
        for (columns, cells) in rows() {
            let mut sums = [0.0; 2];
            // Writing every cell, and keeping some, has no branch to mispredict.
            for (&column, &cell) in columns.iter().zip(cells) {
                let place = places[column as usize];
                let cell = scales.get(column as usize).map_or(cell, |scale| cell * scale);
                (indices[len], values[len]) = (place, cell);
                len += usize::from(place < width);
                let shared = f64::from(place < width) * cell * cell;
                sums = [sums[0] + shared, sums[1] + (cell * cell - shared)];
            }
            offsets.push(len);
            squares.push(sums);
        }
        indices.truncate(len);
        values.truncate(len);
        Self { cells: Sparse::unsorted(offsets, indices, values, width.max(1) as usize), squares }
    }
}
