//! Sums over the rows of a tile of one column times another, blocked in registers.

use std::iter::Zip;
use std::ops::Range;
use std::slice::ChunksExact;

use bytemuck::Pod;
use fearless_simd::SimdFloatElement;

use crate::runtime::spans;
use crate::simd::*;

/// The precision of the products in [`add_gram`]. Their sums over tiles are always double.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Precision {
    /// Twice as fast, and within about 1e-6 of the diagonal entries.
    Single,
    Double,
}

/// Adds `leftᵀ · right` to the row-major `out`. Spare lanes must be zero on one side.
pub(crate) fn add_cross_products(left: &Panels, right: &Panels, out: &mut [f64]) {
    Product { left, right, is_lower: false, factor: 1.0 }.add::<f64>(out);
}

/// Adds the lower triangle of `Σ factor · row · rowᵀ` to `out`, and leaves no meaning above it.
///
/// There is one factor for each row, zero for spare lanes. In single precision none is negative.
pub(crate) fn add_gram(
    tile: &Panels,
    factors: &[Lanes],
    precision: Precision,
    scratch: &mut Panels,
    out: &mut [f64],
) {
    if precision == Precision::Single {
        let factor = vectorized!(simd => narrow(simd, tile, factors, scratch));
        return Product { left: scratch, right: scratch, is_lower: true, factor }.add::<f32>(out);
    }
    scratch.reshape(tile.rows(), tile.columns());
    vectorized!(simd => {
        for (group, factors) in factors.iter().enumerate() {
            for (out, x) in scratch.group_mut(group).iter_mut().zip(tile.group(group)) {
                out.set(x.get(simd) * factors.get(simd));
            }
        }
    });
    Product { left: scratch, right: tile, is_lower: true, factor: 1.0 }.add::<f64>(out);
}

/// Packs `row · √(factor / largest factor)` sixteen rows to a group, and returns that largest.
#[inline(always)]
fn narrow<S: Simd>(simd: S, tile: &Panels, factors: &[Lanes], out: &mut Panels) -> f64 {
    let mut largest = splat(simd, f64::MIN_POSITIVE);
    for factors in factors {
        largest = largest.max(factors.get(simd));
    }
    let largest = largest.reduce_max();
    out.reshape(factors.len().div_ceil(2) * LANES, tile.columns());
    for (pair, factors) in factors.chunks(2).enumerate() {
        let mut roots = [splat(simd, 0.0); 2];
        for (root, factors) in roots.iter_mut().zip(factors) {
            let shares = factors.get(simd) * largest.recip();
            // Products of smaller roots could be subnormal, which is slow.
            *root = shares.simd_lt(1e-16).select(*root, shares.sqrt());
        }
        let groups = tile.group(2 * pair).iter().zip(tile.group(2 * pair + factors.len() - 1));
        for (out, (a, b)) in out.group_mut(pair).iter_mut().zip(groups) {
            out.set((a.get(simd) * roots[0]).narrow(b.get(simd) * roots[1]).bitcast());
        }
    }
    largest
}

struct Product<'a> {
    left: &'a Panels,
    right: &'a Panels,
    is_lower: bool,
    factor: f64,
}

type Groups<'a> = Zip<ChunksExact<'a, Lanes>, ChunksExact<'a, Lanes>>;

/// What the bytes of [`Lanes`] are read as.
trait Element: SimdFloatElement + Pod + Into<f64> {}
impl Element for f32 {}
impl Element for f64 {}

impl Product<'_> {
    fn add<E: Element>(&self, out: &mut [f64]) {
        /// This many columns of `left` stay in the first-level cache while `right` streams past.
        const BAND: usize = 12;
        let groups = self.left.padded_groups().zip(self.right.padded_groups());
        vectorized!(simd => {
            for band in spans(0..self.left.columns(), BAND) {
                let (mut column, columns) = (0, self.right.columns());
                while column < if self.is_lower { band.end } else { columns } {
                    let rows = if self.is_lower { band.start.max(column) } else { band.start }..band.end;
                    column += match columns - column {
                        4.. => self.add_strip::<_, E, 4>(simd, &groups, rows, column, out),
                        _ => self.add_strip::<_, E, 1>(simd, &groups, rows, column, out),
                    };
                }
            }
        });
    }

    #[inline(always)]
    fn add_strip<S: Simd, E: Element, const COLUMNS: usize>(
        &self,
        simd: S,
        groups: &Groups,
        mut rows: Range<usize>,
        column: usize,
        out: &mut [f64],
    ) -> usize {
        while !rows.is_empty() {
            rows.start += match rows.len() {
                1 => self.add_block::<S, E, 1, COLUMNS>(simd, groups, rows.start, column, out),
                2 | 4 => self.add_block::<S, E, 2, COLUMNS>(simd, groups, rows.start, column, out),
                _ => self.add_block::<S, E, 3, COLUMNS>(simd, groups, rows.start, column, out),
            };
        }
        COLUMNS
    }

    /// Works in the machine's own vector width, so that twelve sums fit in twelve registers.
    #[inline(always)]
    fn add_block<S: Simd, E: Element, const ROWS: usize, const COLUMNS: usize>(
        &self,
        simd: S,
        groups: &Groups,
        row: usize,
        column: usize,
        out: &mut [f64],
    ) -> usize {
        #[inline(always)]
        fn part<S: Simd, E: Element>(simd: S, lanes: &Lanes, part: usize) -> E::Native<S> {
            let len = E::Native::<S>::LEN;
            E::Native::from_slice(simd, &bytemuck::cast_slice(&lanes.0)[part * len..][..len])
        }
        let mut sums = [[E::Native::<S>::splat(simd, E::from(0u8)); COLUMNS]; ROWS];
        // With the parts of a cache line in the inner loop, the compiler spills the sums.
        for index in 0..size_of::<Lanes>() / size_of::<E>() / E::Native::<S>::LEN {
            for (lefts, rights) in groups.clone() {
                let (lefts, rights) = (&lefts[row..][..ROWS], &rights[column..][..COLUMNS]);
                for j in 0..COLUMNS {
                    let b = part::<S, E>(simd, &rights[j], index);
                    for i in 0..ROWS {
                        sums[i][j] = part::<S, E>(simd, &lefts[i], index).mul_add(b, sums[i][j]);
                    }
                }
            }
        }
        for i in 0..ROWS {
            let out = &mut out[(row + i) * self.right.columns() + column..][..COLUMNS];
            for j in 0..COLUMNS {
                out[j] += self.factor * sums[i][j].reduce_sum().into();
            }
        }
        ROWS
    }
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

    #[test]
    fn a_gram_matrix_equals_its_definition_whatever_the_size_of_the_factors() {
        // Powers of four have exact roots.
        let shares = [1.0, 4.0, 0.0, 16.0, 1.0, 0.25, 4.0, 1.0];
        for precision in [Precision::Single, Precision::Double] {
            for (n, unit) in (1..30).zip([1.0, 2f64.powi(900), 2f64.powi(-900)].repeat(10)) {
                let (rows, mut out) = (LANES * (1 + n % 4), vec![0.0; n * n]);
                let (x, tile) = integers(rows, n);
                let factors = vec![Lanes(shares.map(|share| share * unit)); rows / LANES];
                add_gram(&tile, &factors, precision, &mut Panels::default(), &mut out);
                for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                    let terms = x.chunks(n).zip(shares.iter().cycle());
                    let exact: f64 = terms.map(|(x, share)| share * x[i] * x[j]).sum();
                    assert_eq!(out[i * n + j], unit * exact);
                }
            }
        }
    }
}
