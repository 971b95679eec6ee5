//! Reads rows of any matrix into [`Panels`], transforming them on the way, and writes them back.

use std::ops::Range;

use fearless_simd::{f32x4, f64x4, mask64x4};

use super::*;
use crate::matrix::{Matrix, Order, Storage};

/// A transformation of each column.
pub(super) trait Map: Copy {
    fn apply<S: Simd>(self, column: usize, values: Vector<S>) -> Vector<S>;

    /// The map of four columns from `start`, which then need no bounds checks.
    fn four(self, start: usize) -> Self;
}

impl Map for () {
    #[inline(always)]
    fn apply<S: Simd>(self, _: usize, values: Vector<S>) -> Vector<S> {
        values
    }

    #[inline(always)]
    fn four(self, _: usize) {}
}

/// The centres and the scales.
impl Map for (&[f64], &[f64]) {
    #[inline(always)]
    fn apply<S: Simd>(self, column: usize, values: Vector<S>) -> Vector<S> {
        (values - self.0[column]) * self.1[column]
    }

    #[inline(always)]
    fn four(self, start: usize) -> Self {
        (&self.0[start..start + 4], &self.1[start..start + 4])
    }
}

trait Transposable: Copy + Into<f64> {
    fn four<S: Simd>(simd: S, values: &[Self], start: usize) -> f64x4<S>;
}

impl Transposable for f64 {
    #[inline(always)]
    fn four<S: Simd>(simd: S, values: &[f64], start: usize) -> f64x4<S> {
        f64x4::from_slice(simd, &values[start..start + 4])
    }
}

impl Transposable for f32 {
    #[inline(always)]
    fn four<S: Simd>(simd: S, values: &[f32], start: usize) -> f64x4<S> {
        let (low, high) = f32x4::from_slice(simd, &values[start..start + 4]).widen();
        low.combine(high)
    }
}

/// Written as shuffles within and of whole halves. Any other kind is slow on AMD's processors.
#[inline(always)]
pub(crate) fn transpose<S: Simd>([a, b, c, d]: [f64x4<S>; 4]) -> [f64x4<S>; 4] {
    #[inline(always)]
    fn zip_within_halves<S: Simd>(a: f64x4<S>, b: f64x4<S>) -> (f64x4<S>, f64x4<S>) {
        let (mixed, even) = (a.slide_within_blocks::<1>(b), mask64x4::from_bitmask(a.simd, 0b0101));
        (even.select(a, mixed), even.select(mixed, b))
    }
    let [a, b, c, d] = [a.split(), b.split(), c.split(), d.split()];
    let (first, second) = zip_within_halves(a.0.combine(c.0), b.0.combine(d.0));
    let (third, fourth) = zip_within_halves(a.1.combine(c.1), b.1.combine(d.1));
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
                        lanes.set(map.apply(column, lanes.get(simd)));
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
fn gather<S: Simd, T: Transposable>(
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
fn narrow<S: Simd, T: Transposable, const COLUMNS: usize>(
    simd: S,
    panel: &mut [Lanes],
    values: &[T],
    map: impl Map,
) {
    let values = &values[..LANES * COLUMNS];
    for column in 0..COLUMNS {
        panel[column].set(
            map.apply(column, gather(simd, &values[column..], [0, 1, 2, 3, 4, 5, 6, 7], COLUMNS)),
        );
    }
}

#[inline(always)]
fn by_rows<S: Simd, T: Transposable>(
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
                        lanes.set(
                            map.apply(column, gather(simd, &values[column..], stored, columns)),
                        );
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
                    halves[half][lane] = T::four(simd, sources[4 * half + lane], start);
                }
                halves[half] = transpose(halves[half]);
            }
            for (offset, lanes) in panel[start..start + 4].iter_mut().enumerate() {
                prefetch(address(values, upcoming + (4 * step + offset) * LANES));
                lanes.set(
                    map.four(start).apply(offset, halves[0][offset].combine(halves[1][offset])),
                );
            }
        }
    }
}

#[inline(always)]
fn by_columns<S: Simd, T: Transposable>(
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
            out.at_mut(group, column).set(map.apply(column, read));
        }
    }
    for group in adjacent_groups..out.groups() {
        let stored = stored_rows(x, &rows, group);
        for (column, values) in columns() {
            out.at_mut(group, column).set(map.apply(column, gather(simd, values, stored, 1)));
        }
    }
}

/// Writes one group to `out`, row after row, for as many rows as it has room.
#[inline(always)]
pub(super) fn write<S: Simd>(simd: S, panel: &[Lanes], out: &mut [f64]) {
    let columns = panel.len();
    match panel {
        _ if out.len() < LANES * columns => scatter(panel, out),
        // With their width known, these compile to a few shuffles.
        [_] => scatter(panel, &mut out[..LANES]),
        [_, _] => scatter(panel, &mut out[..2 * LANES]),
        [_, _, _] => scatter(panel, &mut out[..3 * LANES]),
        _ => {
            for step in 0..columns.div_ceil(4) {
                let start = (4 * step).min(columns - 4);
                let [a, b, c, d] = [0, 1, 2, 3].map(|offset| &panel[start + offset].0);
                for first in [0, 4] {
                    let (a, b) = (f64::four(simd, a, first), f64::four(simd, b, first));
                    let (c, d) = (f64::four(simd, c, first), f64::four(simd, d, first));
                    for (lane, row) in transpose([a, b, c, d]).into_iter().enumerate() {
                        row.store_slice(&mut out[(first + lane) * columns + start..][..4]);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn scatter(panel: &[Lanes], out: &mut [f64]) {
    for (lane, out) in out.chunks_exact_mut(panel.len()).enumerate() {
        out.iter_mut().zip(panel).for_each(|(out, lanes)| *out = lanes.0[lane]);
    }
}
