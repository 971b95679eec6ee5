//! Sums over the rows of two tiles, of each column of one times each column of the other.

use std::iter::Zip;
use std::ops::Range;
use std::slice::ChunksExact;

use crate::runtime::spans;
use crate::simd::*;

type Groups<'a> = Zip<ChunksExact<'a, Lanes>, ChunksExact<'a, Lanes>>;

/// Adds `leftᵀ · right` to the row-major `out`. Spare lanes must be zero on one side.
pub(crate) fn add_cross_products(left: &Panels, right: &Panels, out: &mut [f64]) {
    /// This many columns of `left` stay in the first-level cache while `right` streams past.
    const BAND: usize = 12;
    let (groups, columns) = (left.padded_groups().zip(right.padded_groups()), right.columns());
    vectorized!(simd => {
        for band in spans(0..left.columns(), BAND) {
            let mut column = 0;
            while column < columns {
                column += match columns - column {
                    4.. => add_strip::<_, 4>(simd, &groups, band.clone(), column, (out, columns)),
                    _ => add_strip::<_, 1>(simd, &groups, band.clone(), column, (out, columns)),
                };
            }
        }
    });
}

#[inline(always)]
fn add_strip<S: Simd, const COLUMNS: usize>(
    simd: S,
    groups: &Groups,
    mut rows: Range<usize>,
    column: usize,
    (out, columns): (&mut [f64], usize),
) -> usize {
    while !rows.is_empty() {
        let (corner, out) = ((rows.start, column), (&mut *out, columns));
        rows.start += match rows.len() {
            1 => add_block::<S, 1, COLUMNS>(simd, groups, corner, out),
            2 | 4 => add_block::<S, 2, COLUMNS>(simd, groups, corner, out),
            _ => add_block::<S, 3, COLUMNS>(simd, groups, corner, out),
        };
    }
    COLUMNS
}

/// Works in the machine's own vector width, so that twelve sums fit in twelve registers.
#[inline(always)]
fn add_block<S: Simd, const ROWS: usize, const COLUMNS: usize>(
    simd: S,
    groups: &Groups,
    (row, column): (usize, usize),
    (out, columns): (&mut [f64], usize),
) -> usize {
    let width = S::f64s::LEN;
    let mut sums = [[S::f64s::splat(simd, 0.0); COLUMNS]; ROWS];
    // With the parts of a cache line in the inner loop, the compiler spills the sums.
    for part in 0..LANES / width {
        for (lefts, rights) in groups.clone() {
            let (lefts, rights) = (&lefts[row..][..ROWS], &rights[column..][..COLUMNS]);
            for j in 0..COLUMNS {
                let b = S::f64s::from_slice(simd, &rights[j].0[part * width..][..width]);
                for i in 0..ROWS {
                    let a = S::f64s::from_slice(simd, &lefts[i].0[part * width..][..width]);
                    sums[i][j] = a.mul_add(b, sums[i][j]);
                }
            }
        }
    }
    for i in 0..ROWS {
        let out = &mut out[(row + i) * columns + column..][..COLUMNS];
        for j in 0..COLUMNS {
            out[j] += sums[i][j].reduce_sum();
        }
    }
    ROWS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::products::tests::integers;

    #[test]
    fn cross_products_equal_their_definition() {
        for (m, n) in (1..30).map(|n| (31 - n, n)) {
            let ((a, left), (b, right)) = (integers(24, m), integers(24, n));
            let mut out = vec![1.0; m * n];
            add_cross_products(&left, &right, &mut out);
            for (i, j) in (0..m).flat_map(|i| (0..n).map(move |j| (i, j))) {
                let exact: f64 = (0..24).map(|row| a[row * m + i] * b[row * n + j]).sum();
                assert_eq!(out[i * n + j], 1.0 + exact);
            }
        }
    }
}
