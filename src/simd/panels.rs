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
        super::transpose::read(self, x, rows, scaling);
        for group in 0..if with_ones { self.groups() } else { 0 } {
            *self.at_mut(group, x.columns()) = Lanes([1.0; LANES]);
        }
    }

    /// Multiplies each row by its factor, and spare lanes by zero.
    pub fn scale_rows(&mut self, factors: &[f64]) {
        vectorized!(simd => {
            for (group, factors) in factors.chunks(LANES).enumerate() {
                let factors = load_padded(simd, factors, 0.0);
                for lanes in self.group_mut(group) {
                    lanes.set(lanes.get(simd) * factors);
                }
            }
        });
    }

    /// Writes the cells to `out`, row after row.
    #[inline(always)]
    pub fn write_rows(&self, out: &mut [f64]) {
        for (group, out) in out.chunks_mut(LANES * self.columns).enumerate() {
            let rows = (self.rows - group * LANES).min(LANES);
            for (column, lanes) in self.group(group).iter().enumerate() {
                for lane in 0..rows {
                    out[lane * self.columns + column] = lanes.0[lane];
                }
            }
        }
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
