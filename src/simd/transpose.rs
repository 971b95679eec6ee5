//! Reads rows of any matrix into [`Panels`], transforming them on the way.

use std::ops::Range;

use fearless_simd::{f32x4, f64x4};

use super::*;
use crate::matrix::{Matrix, Order, Storage};

/// A transformation of each column.
pub(super) trait Map: Copy {
    fn one<S: Simd>(self, column: usize, values: Vector<S>) -> Vector<S>;

    /// The same for four adjacent columns of one row.
    fn four<S: Simd>(self, column: usize, values: f64x4<S>) -> f64x4<S>;
}

impl Map for () {
    #[inline(always)]
    fn one<S: Simd>(self, _: usize, values: Vector<S>) -> Vector<S> {
        values
    }

    #[inline(always)]
    fn four<S: Simd>(self, _: usize, values: f64x4<S>) -> f64x4<S> {
        values
    }
}

impl Map for &Scaling {
    #[inline(always)]
    fn one<S: Simd>(self, column: usize, values: Vector<S>) -> Vector<S> {
        (values - self.centres[column]) * self.scales[column]
    }

    #[inline(always)]
    fn four<S: Simd>(self, column: usize, values: f64x4<S>) -> f64x4<S> {
        let simd = values.simd;
        (values - f64::four(simd, &self.centres, column)) * f64::four(simd, &self.scales, column)
    }
}

trait Element: Copy + Into<f64> {
    fn four<S: Simd>(simd: S, values: &[Self], start: usize) -> f64x4<S>;
}

impl Element for f64 {
    #[inline(always)]
    fn four<S: Simd>(simd: S, values: &[f64], start: usize) -> f64x4<S> {
        f64x4::from_slice(simd, &values[start..start + 4])
    }
}

impl Element for f32 {
    #[inline(always)]
    fn four<S: Simd>(simd: S, values: &[f32], start: usize) -> f64x4<S> {
        let (low, high) = f32x4::from_slice(simd, &values[start..start + 4]).widen();
        low.combine(high)
    }
}

#[inline(always)]
pub(crate) fn transpose<S: Simd>([a, b, c, d]: [f64x4<S>; 4]) -> [f64x4<S>; 4] {
    let ((ac_low, ac_high), (bd_low, bd_high)) = (a.interleave(c), b.interleave(d));
    let ((first, second), (third, fourth)) =
        (ac_low.interleave(bd_low), ac_high.interleave(bd_high));
    [first, second, third, fourth]
}

/// Fills the first columns of `out`, which must already have its shape.
pub(super) fn read(out: &mut Panels, x: &Matrix, rows: Range<usize>, map: impl Map) {
    use Order::*;
    match x.storage() {
        Storage::F64(values, RowMajor) => {
            vectorized!(simd => by_rows(simd, out, values, x, rows, map))
        }
        Storage::F32(values, RowMajor) => {
            vectorized!(simd => by_rows(simd, out, values, x, rows, map))
        }
        Storage::F64(values, ColumnMajor) => {
            vectorized!(simd => by_columns(simd, out, values, x, rows, map))
        }
        Storage::F32(values, ColumnMajor) => {
            vectorized!(simd => by_columns(simd, out, values, x, rows, map))
        }
        Storage::Sparse(sparse) => {
            out.fill(0.0);
            for group in 0..out.groups() {
                let panel = &mut out.group_mut(group)[..x.columns()];
                for (lane, row) in stored_rows(x, &rows, group).into_iter().enumerate() {
                    sparse.entries(row).for_each(|(column, value)| panel[column].0[lane] = value);
                }
                vectorized!(simd => {
                    for (column, lanes) in panel.iter_mut().enumerate() {
                        lanes.set(map.one(column, lanes.get(simd)));
                    }
                });
            }
        }
    }
}

#[inline(always)]
fn address<T>(values: &[T], index: usize) -> usize {
    values.as_ptr().wrapping_add(index).addr()
}

#[inline(always)]
fn stored_rows(x: &Matrix, rows: &Range<usize>, group: usize) -> [usize; LANES] {
    let (first, mut stored) = (rows.start + group * LANES, [0; LANES]);
    if !x.is_selection() && first + LANES <= rows.end {
        return [0, 1, 2, 3, 4, 5, 6, 7].map(|lane| first + lane);
    }
    for lane in 0..LANES {
        stored[lane] = x.stored_row((first + lane).min(rows.end - 1));
    }
    stored
}

#[inline(always)]
fn gather<S: Simd, T: Element>(
    simd: S,
    values: &[T],
    rows: [usize; LANES],
    stride: usize,
) -> Vector<S> {
    let mut gathered = [0.0; LANES];
    for lane in 0..LANES {
        gathered[lane] = values[rows[lane] * stride].into();
    }
    load(simd, &gathered)
}

/// Eight adjacent rows. With their width known, the gather compiles to a few shuffles.
#[inline(always)]
fn narrow<S: Simd, T: Element, const COLUMNS: usize>(
    simd: S,
    panel: &mut [Lanes],
    values: &[T],
    map: impl Map,
) {
    let values = &values[..LANES * COLUMNS];
    for column in 0..COLUMNS {
        panel[column].set(
            map.one(column, gather(simd, &values[column..], [0, 1, 2, 3, 4, 5, 6, 7], COLUMNS)),
        );
    }
}

#[inline(always)]
fn by_rows<S: Simd, T: Element>(
    simd: S,
    out: &mut Panels,
    values: &[T],
    x: &Matrix,
    rows: Range<usize>,
    map: impl Map,
) {
    let columns = x.columns();
    let next = x.stored_row(rows.end.min(x.rows() - 1));
    out.next_rows = (address(values, next * columns), (columns * size_of::<T>() / 16).min(32));
    let rows_ahead = LANES * (1 + 128 / columns);
    for group in 0..out.groups() {
        let (stored, panel) = (stored_rows(x, &rows, group), &mut out.group_mut(group)[..columns]);
        if columns < 4 {
            let are_adjacent = !x.is_selection() && stored[LANES - 1] == stored[0] + LANES - 1;
            let adjacent = &values[stored[0] * columns..];
            match columns {
                1 if are_adjacent => narrow::<S, T, 1>(simd, panel, adjacent, map),
                2 if are_adjacent => narrow::<S, T, 2>(simd, panel, adjacent, map),
                3 if are_adjacent => narrow::<S, T, 3>(simd, panel, adjacent, map),
                _ => {
                    for (column, lanes) in panel.iter_mut().enumerate() {
                        lanes
                            .set(map.one(column, gather(simd, &values[column..], stored, columns)));
                    }
                }
            }
            continue;
        }
        let upcoming =
            x.stored_row((rows.start + group * LANES + rows_ahead).min(x.rows() - 1)) * columns;
        let mut sources = [values; LANES];
        for lane in 0..LANES {
            sources[lane] = &values[stored[lane] * columns..][..columns];
        }
        for step in 0..columns.div_ceil(4) {
            // The last step overlaps the one before it.
            let start = (4 * step).min(columns - 4);
            let mut halves = [[f64x4::splat(simd, 0.0); 4]; 2];
            for half in 0..2 {
                for lane in 0..4 {
                    halves[half][lane] =
                        map.four(start, T::four(simd, sources[4 * half + lane], start));
                }
                halves[half] = transpose(halves[half]);
            }
            for (offset, lanes) in panel[start..start + 4].iter_mut().enumerate() {
                prefetch(address(values, upcoming + (4 * step + offset) * LANES));
                lanes.set(halves[0][offset].combine(halves[1][offset]));
            }
        }
    }
}

#[inline(always)]
fn by_columns<S: Simd, T: Element>(
    simd: S,
    out: &mut Panels,
    values: &[T],
    x: &Matrix,
    rows: Range<usize>,
    map: impl Map,
) {
    let adjacent_groups = if x.is_selection() { 0 } else { rows.len() / LANES };
    let columns = || values.chunks_exact(x.stored_rows()).enumerate();
    for (column, values) in columns() {
        for group in 0..adjacent_groups {
            let start = rows.start + group * LANES;
            prefetch(address(values, start + 2 * x.stored_rows()));
            let read = T::four(simd, values, start).combine(T::four(simd, values, start + 4));
            out.at_mut(group, column).set(map.one(column, read));
        }
    }
    for group in adjacent_groups..out.groups() {
        let stored = stored_rows(x, &rows, group);
        for (column, values) in columns() {
            out.at_mut(group, column).set(map.one(column, gather(simd, values, stored, 1)));
        }
    }
}
