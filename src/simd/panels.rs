//! The one layout that dense kernels read: a cache-sized tile of rows, eight rows to a vector.
//!
//! Loading a tile is where order, precision and row selection end, so each kernel is written once.
//! Every row keeps to its own lane, so its result does not depend on the rows around it.

use std::ops::Range;

use fearless_simd::f64x2;

use super::*;
use crate::matrix::{Matrix, Order, Storage};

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
        vectorized!(simd => self.read(simd, x, rows));
    }

    /// Loads and scales `rows` of `x`, and follows them with a column that holds `constant`.
    pub fn load_scaled(
        &mut self,
        x: &Matrix,
        rows: Range<usize>,
        scaling: &Scaling,
        constant: Option<f64>,
    ) {
        self.reshape(rows.len(), x.columns() + usize::from(constant.is_some()));
        vectorized!(simd => {
            self.read(simd, x, rows);
            for group in 0..self.groups() {
                let (features, rest) = self.group_mut(group).split_at_mut(x.columns());
                let maps = scaling.centres.iter().zip(&scaling.scales);
                for (lanes, (&centre, &scale)) in features.iter_mut().zip(maps) {
                    lanes.set((lanes.get(simd) - centre) * scale);
                }
                rest.fill(Lanes([constant.unwrap_or_default(); LANES]));
            }
        });
    }

    #[inline(always)]
    fn read<S: Simd>(&mut self, simd: S, x: &Matrix, rows: Range<usize>) {
        match x.storage() {
            Storage::F64(values, Order::RowMajor) => self.read_row_major(simd, values, x, rows),
            Storage::F32(values, Order::RowMajor) => self.read_row_major(simd, values, x, rows),
            Storage::F64(values, Order::ColumnMajor) => self.read_column_major(values, x, rows),
            Storage::F32(values, Order::ColumnMajor) => self.read_column_major(values, x, rows),
            Storage::Sparse(sparse) => {
                self.fill(0.0);
                for lane in 0..self.groups() * LANES {
                    let row = x.stored_row((rows.start + lane).min(rows.end - 1));
                    for (column, value) in sparse.entries(row) {
                        *self.cell_mut(lane, column) = value;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn read_row_major<S: Simd, T: Copy + Into<f64>>(
        &mut self,
        simd: S,
        values: &[T],
        x: &Matrix,
        rows: Range<usize>,
    ) {
        let columns = x.columns();
        for group in 0..self.groups() {
            let mut sources = [values; LANES];
            for (lane, source) in sources.iter_mut().enumerate() {
                let row = (rows.start + group * LANES + lane).min(rows.end - 1);
                *source = &values[x.stored_row(row) * columns..][..columns];
            }
            let upcoming = (rows.start + (group + 1 + 64 / columns) * LANES).min(x.rows() - 1);
            let upcoming = x.stored_row(upcoming) * columns;
            let (pairs, last) = self.group_mut(group)[..columns].as_chunks_mut::<2>();
            for (pair, [even, odd]) in pairs.iter_mut().enumerate() {
                prefetch(values, upcoming + 2 * pair * LANES);
                prefetch(values, upcoming + (2 * pair + 1) * LANES);
                let mut read = [f64x2::splat(simd, 0.0); LANES];
                for lane in 0..LANES {
                    let [a, b] = sources[lane].as_chunks().0[pair];
                    read[lane] = f64x2::load_array(simd, [a.into(), b.into()]);
                }
                let [a, b, c, d, e, f, g, h] = read;
                even.set(
                    a.zip_low(b).combine(c.zip_low(d)).combine(e.zip_low(f).combine(g.zip_low(h))),
                );
                odd.set(
                    a.zip_high(b)
                        .combine(c.zip_high(d))
                        .combine(e.zip_high(f).combine(g.zip_high(h))),
                );
            }
            if let [last] = last {
                for lane in 0..LANES {
                    last.0[lane] = sources[lane][columns - 1].into();
                }
            }
        }
    }

    #[inline(always)]
    fn read_column_major<T: Copy + Into<f64>>(
        &mut self,
        values: &[T],
        x: &Matrix,
        rows: Range<usize>,
    ) {
        let adjacent_groups = if x.is_selection() { 0 } else { rows.len() / LANES };
        for (column, values) in values.chunks_exact(x.stored_rows()).enumerate() {
            for group in 0..adjacent_groups {
                let source = &values[rows.start + group * LANES..][..LANES];
                let out = self.at_mut(group, column);
                for lane in 0..LANES {
                    out.0[lane] = source[lane].into();
                }
            }
            for lane in adjacent_groups * LANES..self.groups() * LANES {
                let row = x.stored_row((rows.start + lane).min(rows.end - 1));
                *self.cell_mut(lane, column) = values[row].into();
            }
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
