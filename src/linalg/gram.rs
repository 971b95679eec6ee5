//! Weighted Gram matrices. Each cell is used many times, so the tile is first packed by columns.

use bytemuck::Pod;
use fearless_simd::{SimdFloatElement, f32x16};

use crate::matrix::Sparse;
use crate::runtime::spans;
use crate::simd::*;

/// The precision of the products in [`add_gram`]. Their sums over tiles are always double.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Precision {
    /// Twice as fast, and within about 1e-6 of the diagonal entries.
    Single,
    Double,
}

impl Precision {
    pub fn double_if(is_needed: bool) -> Self {
        if is_needed { Self::Double } else { Self::Single }
    }

    /// The least share of its diagonal entry that a pivot can have, and owe little to rounding.
    pub fn least_pivot(self) -> f64 {
        if self == Self::Single { 1e-4 } else { 1e-11 }
    }
}

/// Adds the lower triangle of `Σ factor · row · rowᵀ` to `out`, and leaves no meaning above it.
///
/// There is one factor for each row, and zero for each spare lane.
pub(crate) fn add_gram(
    tile: &Panels,
    factors: &[Lanes],
    precision: Precision,
    scratch: &mut Vec<Lanes>,
    out: &mut [f64],
) {
    let (low, high) = vectorized!(simd => {
        let (mut low, mut high) = (splat(simd, 0.0), splat(simd, 0.0));
        for factors in factors {
            (low, high) = (low.min(factors.get(simd)), high.max(factors.get(simd)));
        }
        (low.reduce_min(), high.reduce_max())
    });
    // Both sides share the root of each factor, so each sign needs a turn of its own.
    for unit in [low, high].into_iter().filter(|unit| unit.is_normal()) {
        let packed =
            vectorized!(simd => Packed::new(simd, tile, (factors, unit), precision, scratch));
        match precision {
            Precision::Single => vectorized!(simd => packed.add::<_, f32>(simd, out)),
            Precision::Double => vectorized!(simd => packed.add::<_, f64>(simd, out)),
        }
    }
}

/// What the bytes of [`Lanes`] are read as.
trait Element: SimdFloatElement + Pod + Into<f64> {}
impl Element for f32 {}
impl Element for f64 {}

/// Each row times `√(factor / unit)`, column after column.
#[derive(Clone, Copy)]
struct Packed<'a> {
    lanes: &'a [Lanes],
    columns: usize,
    /// The lanes of one column.
    len: usize,
    unit: f64,
}

impl<'a> Packed<'a> {
    #[inline(always)]
    fn new<S: Simd>(
        simd: S,
        tile: &Panels,
        (factors, unit): (&[Lanes], f64),
        precision: Precision,
        lanes: &'a mut Vec<Lanes>,
    ) -> Self {
        let together = if precision == Precision::Single { 2 } else { 1 };
        let (columns, len) = (tile.columns(), factors.len().div_ceil(together));
        lanes.resize(lanes.len().max(columns * (len | 1)), Lanes::default());
        let lanes = &mut lanes[..];
        for (line, factors) in factors.chunks(together).enumerate() {
            let mut shares = [splat(simd, 0.0); 2];
            for (shares, factors) in shares.iter_mut().zip(factors) {
                *shares = (factors.get(simd) * unit.recip()).max(0.0);
            }
            let (first, mut place) = (tile.group(together * line), line);
            if precision == Precision::Double {
                let roots = shares[0].sqrt();
                for x in first {
                    lanes[place].set(x.get(simd) * roots);
                    place += len | 1;
                }
                continue;
            }
            let shares = shares[0].narrow(shares[1]);
            // Products of smaller roots could be subnormal, which is slow.
            let roots = shares.simd_lt(1e-16).select(f32x16::splat(simd, 0.0), shares).sqrt();
            for (a, b) in first.iter().zip(tile.group(2 * line + factors.len() - 1)) {
                lanes[place].set((a.get(simd).narrow(b.get(simd)) * roots).bitcast());
                place += len | 1;
            }
        }
        Self { lanes, columns, len, unit }
    }

    /// An odd stride keeps neighbouring columns out of the same cache sets.
    #[inline(always)]
    fn column(&self, column: usize) -> &[Lanes] {
        &self.lanes[column.min(self.columns - 1) * (self.len | 1)..][..self.len]
    }

    #[inline(always)]
    fn add<S: Simd, E: Element>(self, simd: S, out: &mut [f64]) {
        // Each band stays in the first-level cache while the other columns stream past.
        for band in spans(0..self.columns, 9) {
            for column in (0..band.end).step_by(4) {
                let mut row = band.start.max(column / 3 * 3);
                while row < band.end {
                    self.add_block::<S, E>(simd, row, column, out);
                    row += 3;
                }
            }
        }
    }

    /// Works in the machine's own vector width, so that twelve sums fit in twelve registers.
    #[inline(always)]
    fn add_block<S: Simd, E: Element>(&self, simd: S, row: usize, column: usize, out: &mut [f64]) {
        #[inline(always)]
        fn read<S: Simd, E: Element>(simd: S, lanes: &Lanes, part: usize) -> E::Native<S> {
            let width = E::Native::<S>::LEN;
            E::Native::from_slice(simd, &bytemuck::cast_slice(&lanes.0)[part * width..][..width])
        }
        let (mut lefts, mut rights) = ([&[][..]; 3], [&[][..]; 4]);
        (0..3).for_each(|i| lefts[i] = self.column(row + i));
        (0..4).for_each(|j| rights[j] = self.column(column + j));
        let mut sums = [[E::Native::<S>::splat(simd, E::from(0u8)); 4]; 3];
        // With the parts of a cache line in the inner loop, the compiler spills the sums.
        for part in 0..size_of::<Lanes>() / size_of::<E>() / E::Native::<S>::LEN {
            for line in 0..self.len {
                for j in 0..4 {
                    let right = read::<S, E>(simd, &rights[j][line], part);
                    for i in 0..3 {
                        sums[i][j] =
                            read::<S, E>(simd, &lefts[i][line], part).mul_add(right, sums[i][j]);
                    }
                }
            }
        }
        // Only with its size known does this compile to vector instructions.
        if row.max(column) + 4 <= self.columns {
            self.add_sums::<S, E>(sums, (row, column), (3, 4), out);
        } else {
            self.add_sums::<S, E>(
                sums,
                (row, column),
                (self.columns - row, self.columns - column),
                out,
            );
        }
    }

    #[inline(always)]
    fn add_sums<S: Simd, E: Element>(
        &self,
        sums: [[E::Native<S>; 4]; 3],
        (row, column): (usize, usize),
        (rows, columns): (usize, usize),
        out: &mut [f64],
    ) {
        for i in 0..3 {
            if i < rows {
                let out = &mut out[(row + i) * self.columns + column..][..columns.min(4)];
                for j in 0..4 {
                    if j < out.len() {
                        out[j] += self.unit * sums[i][j].reduce_sum().into();
                    }
                }
            }
        }
    }
}

/// [`add_gram`] for sparse rows, whose columns must rise.
///
/// Going `by_lines` of the matrix, and not row after row, suits one that outgrows the cache.
pub(crate) fn add_sparse_gram(rows: &Sparse, factors: &[Lanes], by_lines: bool, out: &mut [f64]) {
    let size = rows.columns();
    let mut add = |row: usize, (columns, values): (&[u32], &[f64]), last: usize| {
        let out = &mut out[columns[last] as usize * size..][..size];
        let factor = factors[row / LANES].0[row % LANES] * values[last];
        for (&column, value) in columns[..=last].iter().zip(values) {
            out[column as usize] += factor * value;
        }
    };
    // Each entry gets its terms in the same order either way.
    if by_lines {
        let (lines, mut done) = (rows.transpose(), vec![0; rows.rows()]);
        for (row, _) in (0..size).flat_map(|line| lines.entries(line)) {
            add(row, rows.row(row), done[row]);
            done[row] += 1;
        }
    } else {
        for (row, cells) in (0..rows.rows()).map(|row| (row, rows.row(row))) {
            (0..cells.0.len()).for_each(|last| add(row, cells, last));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::products::tests::integers;

    #[test]
    fn a_gram_matrix_equals_its_definition_whatever_the_size_of_the_factors() {
        // Powers of four have exact roots.
        let shares = [1.0, -4.0, 0.0, 16.0, -1.0, 0.25, 4.0, 1.0];
        for precision in [Precision::Single, Precision::Double] {
            for (n, unit) in (1..30).zip([1.0, 2f64.powi(900), 2f64.powi(-900)].repeat(10)) {
                let (rows, mut out) = (LANES * (1 + n % 4), vec![0.0; n * n]);
                let (x, tile) = integers(rows, n);
                let factors = vec![Lanes(shares.map(|share| share * unit)); rows / LANES];
                add_gram(&tile, &factors, precision, &mut Vec::new(), &mut out);
                for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                    let terms = x.chunks(n).zip(shares.iter().cycle());
                    let exact: f64 = terms.map(|(x, share)| share * x[i] * x[j]).sum();
                    assert_eq!(out[i * n + j], unit * exact);
                }
            }
        }
    }

    #[test]
    fn so_does_a_sparse_one_by_rows_or_by_lines() {
        let (rows, mut rng) = (2 * LANES, fastrand::Rng::with_seed(0));
        let shares = [1.0, -4.0, 0.0, 16.0, -1.0, 0.25, 4.0, 1.0];
        for (n, by_lines) in [(40, false), (40, true)] {
            let cell = |_| if rng.u8(..4) == 0 { f64::from(rng.i8(-9..9)) } else { 0.0 };
            let (x, mut out) = (Vec::from_iter((0..rows * n).map(cell)), vec![0.0; n * n]);
            add_sparse_gram(&Sparse::from_dense(&x, n), &[Lanes(shares); 2], by_lines, &mut out);
            for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                let terms = x.chunks(n).zip(shares.iter().cycle());
                assert_eq!(
                    out[i * n + j],
                    terms.map(|(x, share)| share * x[i] * x[j]).sum::<f64>()
                );
            }
        }
    }
}
