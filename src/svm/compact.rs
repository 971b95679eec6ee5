//! Wide sparse rows in the coordinates that a kernel needs: no empty columns, and no large offsets.

use std::ops::Range;

use crate::error::Result;
use crate::linalg::dot;
use crate::matrix::{Matrix, Sparse};
use crate::memory::ensure_memory;
use crate::simd::*;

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
            let centre = |column: usize| compact.original_column(column).1;
            compact.rows = compact.rows.map(|column, value| value - centre(column)).into_owned();
        }
        Ok(compact)
    }

    pub fn values_per_row(&self) -> usize {
        self.rows.values().len() / self.rows.rows()
    }

    fn centre(&self, column: usize) -> f64 {
        let place = self.origin.binary_search_by_key(&column, |entry| entry.0);
        place.map_or(0.0, |place| self.origin[place].1)
    }

    /// The original number of a column, and what was taken from it.
    pub fn original_column(&self, position: usize) -> (usize, f64) {
        let column = self.used[position] as usize;
        (column, self.centre(column))
    }

    /// The new number of an original column, if any row uses it.
    pub fn position(&self, column: usize) -> Option<usize> {
        self.used.binary_search(&(column as u32)).ok()
    }

    /// Other rows in these columns, with their squared norms over all columns. One more column
    /// holds the length of what lies outside them.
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
            let mut outside = 0.0;
            for &(column, value) in &entries {
                if let Some(position) = self.position(column) {
                    indices.push(position as u32);
                    values.push(value);
                } else {
                    outside += value * value;
                }
            }
            if outside > 0.0 {
                indices.push(self.rows.columns() as u32);
                values.push(outside.sqrt());
            }
            offsets.push(values.len());
        }
        (Sparse::owned(offsets, indices, values, self.rows.columns() + 1), norms)
    }
}

pub(super) fn squared_norm(sparse: &Sparse, row: usize) -> f64 {
    let values = sparse.row(row).1;
    dot(values, values)
}

/// The dot products of some rows with those of an inverted `index`.
pub(super) fn intersect(sparse: &Sparse, sources: &[usize], index: &Sparse, out: &mut Panels) {
    out.reshape(index.columns(), sources.len());
    let mut sums = vec![0.0; out.groups() * LANES];
    for (column, &source) in sources.iter().enumerate() {
        sums.fill(0.0);
        for (feature, value) in sparse.entries(source) {
            index.entries(feature).for_each(|(target, other)| sums[target] += value * other);
        }
        for (group, &lanes) in sums.as_chunks().0.iter().enumerate() {
            *out.at_mut(group, column) = Lanes(lanes);
        }
    }
}

/// Computes again, from differences, the squared distances that dot products have cancelled away.
///
/// Those lie between rows that share a far cell. The targets are an inverted `index`.
pub(super) fn mend_distances(
    sparse: &Sparse,
    sources: &[usize],
    index: &Sparse,
    gamma: f64,
    out: &mut Panels,
) {
    /// Below this `gamma · ‖x‖²`, dot products cost a kernel under 1e-10.
    const LARGEST_NORM: f64 = 1e5;
    let mut targets = None;
    for (column, &source) in sources.iter().enumerate() {
        let norm = squared_norm(sparse, source);
        if gamma * norm <= LARGEST_NORM {
            continue;
        }
        for target in 0..index.columns() {
            // A larger distance has a kernel of zero, whatever its rounding.
            if out.cell(target, column) < 50.0 / gamma + 1e-12 * norm {
                let targets = targets.get_or_insert_with(|| index.transpose());
                let shared = sparse.entries(source).filter(|entry| entry.1 != 0.0);
                let rest =
                    targets.entries(target).filter(|entry| sparse.get(source, entry.0) == 0.0);
                let gaps = shared.map(|(feature, x)| x - targets.get(target, feature));
                *out.cell_mut(target, column) =
                    gaps.chain(rest.map(|entry| entry.1)).map(|x| x * x).sum();
            }
        }
    }
}
