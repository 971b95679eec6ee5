//! The one layout that dense kernels read: a cache-sized tile of rows, eight rows to a vector.
//!
//! Loading a tile is where order, precision and row selection end, so each kernel is written once.
//! Every row keeps to its own lane, so its result does not depend on the rows around it.

use std::ops::Range;

use super::*;
use crate::matrix::Matrix;

/// How many rows of this width to load at a time.
pub(crate) fn tile_rows(columns: usize) -> usize {
    let least = if columns > 1 << 14 { LANES } else { 64 };
    (4096 / columns.max(1)).clamp(least, 256).next_multiple_of(LANES)
}

/// The same for a tile that is used once, beside `extra` numbers a row. Long rows fetch well one by
/// one, so a few of them will do, and those stay in the cache.
pub(crate) fn streamed_rows(x: &Matrix, extra: usize) -> usize {
    let is_long = x.columns() > 512 && !x.is_column_major();
    if is_long { 2 * LANES } else { tile_rows(x.columns() + extra) }
}

/// The map `(x - centre) · scale`, for each column.
#[derive(Debug, Clone)]
pub(crate) struct Scaling {
    pub centres: Vec<f64>,
    pub scales: Vec<f64>,
}

/// Groups of eight rows, each stored as one [`Lanes`] a column.
#[derive(Debug, Clone, Default)]
pub(crate) struct Panels {
    data: Vec<Lanes>,
    rows: usize,
    columns: usize,
    /// The address of the rows after those loaded, and how many cache lines to fetch for each group.
    pub(super) next_rows: (usize, usize),
}

impl Panels {
    /// Changes the shape. What the cells then hold is unspecified.
    #[inline]
    pub fn reshape(&mut self, rows: usize, columns: usize) {
        (self.rows, self.columns) = (rows, columns);
        let len = self.groups() * self.stride();
        if self.data.len() < len {
            self.data.resize(len, Lanes::default());
        }
    }

    #[inline]
    pub fn fill(&mut self, value: f64) {
        let len = self.groups() * self.stride();
        self.data[..len].fill(Lanes([value; LANES]));
    }

    /// An odd stride keeps one column of successive groups out of the same cache set.
    #[inline(always)]
    fn stride(&self) -> usize {
        self.columns | 1
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn groups(&self) -> usize {
        self.rows.div_ceil(LANES)
    }

    #[inline(always)]
    pub fn group(&self, group: usize) -> &[Lanes] {
        &self.data[group * self.stride()..][..self.columns]
    }

    #[inline(always)]
    pub fn group_mut(&mut self, group: usize) -> &mut [Lanes] {
        let start = group * self.stride();
        &mut self.data[start..][..self.columns]
    }

    /// Each group, perhaps followed by a spare column.
    #[inline(always)]
    pub fn padded_groups(&self) -> std::slice::ChunksExact<'_, Lanes> {
        self.data[..self.groups() * self.stride()].chunks_exact(self.stride())
    }

    #[inline(always)]
    pub fn padded_groups_mut(&mut self) -> std::slice::ChunksExactMut<'_, Lanes> {
        let (groups, stride) = (self.groups(), self.stride());
        self.data[..groups * stride].chunks_exact_mut(stride)
    }

    /// Starts fetching part of the next tile, so that memory stays busy while this group is used.
    #[inline(always)]
    pub fn look_ahead(&self, group: usize) {
        let (address, lines) = self.next_rows;
        (group * lines..(group + 1) * lines)
            .for_each(|line| prefetch(address.wrapping_add(64 * line)));
    }

    /// One group's vector of one column.
    #[inline(always)]
    pub fn at(&self, group: usize, column: usize) -> &Lanes {
        &self.data[group * self.stride() + column]
    }

    #[inline(always)]
    pub fn at_mut(&mut self, group: usize, column: usize) -> &mut Lanes {
        let position = group * self.stride() + column;
        &mut self.data[position]
    }

    #[inline(always)]
    pub fn cell(&self, row: usize, column: usize) -> f64 {
        self.at(row / LANES, column).0[row % LANES]
    }

    #[inline(always)]
    pub fn cell_mut(&mut self, row: usize, column: usize) -> &mut f64 {
        &mut self.at_mut(row / LANES, column).0[row % LANES]
    }

    /// Loads `rows` of `x`. Spare lanes repeat the last row, so they are as finite as the rest.
    pub fn load(&mut self, x: &Matrix, rows: Range<usize>) {
        self.reshape(rows.len(), x.columns());
        super::transpose::read(self, x, rows, ());
    }

    /// Loads and scales `rows` of `x`, and follows them with a column of ones if `with_ones`.
    pub fn load_scaled(
        &mut self,
        x: &Matrix,
        rows: Range<usize>,
        scaling: &Scaling,
        with_ones: bool,
    ) {
        self.reshape(rows.len(), x.columns() + usize::from(with_ones));
        super::transpose::read(self, x, rows, (&scaling.centres[..], &scaling.scales[..]));
        for group in 0..if with_ones { self.groups() } else { 0 } {
            *self.at_mut(group, x.columns()) = Lanes([1.0; LANES]);
        }
    }

    /// Writes the cells to `out`, row after row.
    pub fn write_rows(&self, out: &mut [f64]) {
        vectorized!(simd => {
            for (group, out) in out.chunks_mut(LANES * self.columns).enumerate() {
                super::transpose::write(simd, self.group(group), out);
            }
        });
    }

    /// Whether no cell is infinite or NaN.
    pub fn is_finite(&self) -> bool {
        vectorized!(simd => {
            let mut probe = splat(simd, 0.0);
            for group in 0..self.groups() {
                for lanes in self.group(group) {
                    probe = lanes.get(simd).mul_add(0.0, probe);
                }
            }
            probe.reduce_sum() == 0.0
        })
    }
}

/// Reads tiles row after row, as [`Matrix::read_rows`] does, but quickly from any layout.
#[derive(Default)]
pub(crate) struct RowReader {
    tile: Panels,
    rows: Vec<f64>,
}

impl RowReader {
    pub fn read<'a>(&'a mut self, x: &Matrix<'a>, rows: Range<usize>) -> &'a [f64] {
        if !x.is_column_major() {
            return x.read_rows(rows, &mut self.rows);
        }
        self.rows.resize(rows.len() * x.columns(), 0.0);
        self.tile.load(x, rows);
        self.tile.write_rows(&mut self.rows);
        &self.rows
    }
}
