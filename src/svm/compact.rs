//! Wide sparse rows in the coordinates that a kernel needs: no empty columns, and no large offsets.

use std::ops::Range;

use crate::error::Result;
use crate::matrix::{Matrix, Sparse};
use crate::memory::ensure_memory;

/// Sparse rows with their used columns renumbered from zero.
pub(super) struct Compact {
    pub rows: Sparse<'static>,
    /// The original number of each column, in rising order.
    used: Vec<u32>,
    /// What was taken from each original column that had an offset.
    pub origin: Vec<(usize, f64)>,
}

impl Compact {
    /// Offsets are removed only if the kernel `allows_shifts`.
    pub fn new(sparse: &Sparse, allows_shifts: bool) -> Result<Self> {
        let copy = Sparse::words(sparse.rows(), sparse.values().len());
        let slots = sparse.columns().min(16 * sparse.values().len());
        ensure_memory("a copy of the rows", &[copy + slots + 12 * sparse.row(0).0.len()])?;
        let origin = if allows_shifts { sparse.offsets_of(0..sparse.rows()) } else { Vec::new() };
        let (rows, used) = sparse.without_empty_columns();
        let mut compact = Self { rows, used, origin };
        if !compact.origin.is_empty() {
            ensure_memory("a centred copy of the rows", &[copy])?;
            let centre = |column: usize| compact.centre(compact.used[column] as usize);
            compact.rows = compact.rows.map(|column, value| value - centre(column)).into_owned();
        }
        Ok(compact)
    }

    fn centre(&self, column: usize) -> f64 {
        let place = self.origin.binary_search_by_key(&column, |entry| entry.0);
        place.map_or(0.0, |place| self.origin[place].1)
    }

    /// The new number of an original column, if any row uses it.
    pub fn position(&self, column: usize) -> Option<usize> {
        self.used.binary_search(&(column as u32)).ok()
    }

    /// Other rows in these columns, with their squared norms over all columns.
    pub fn convert(
        &self,
        x: &Matrix,
        rows: Range<usize>,
        is_shifted: bool,
    ) -> (Sparse<'static>, Vec<f64>) {
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        let (mut norms, mut entries, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
        for row in rows {
            entries.clear();
            x.for_each_nonzero(row, &mut scratch, |column, value| entries.push((column, value)));
            entries.sort_unstable_by_key(|entry| entry.0);
            for &(column, centre) in self.origin.iter().filter(|_| is_shifted) {
                match entries.binary_search_by_key(&column, |entry| entry.0) {
                    Ok(place) => entries[place].1 -= centre,
                    Err(place) => entries.insert(place, (column, -centre)),
                }
            }
            norms.push(entries.iter().map(|(_, value)| value * value).sum());
            for &(column, value) in &entries {
                if let Some(position) = self.position(column) {
                    indices.push(position as u32);
                    values.push(value);
                }
            }
            offsets.push(values.len());
        }
        (Sparse::owned(offsets, indices, values, self.rows.columns()), norms)
    }
}
