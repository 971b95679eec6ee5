//! The two matrix products that the models need, register-blocked and reading [`Panels`] in place.

use crate::runtime::spans;
use crate::simd::*;

/// Sets column `k` of `out` to the dot product of each row of `tile` with `vectors[k]`.
pub(crate) fn products(tile: &Panels, vectors: &[&[f64]], out: &mut Panels) {
    vectorized!(simd => pair_up::<_, false>(simd, tile, vectors, out));
}

/// Sets column `k` of `out` to the squared distance from each row of `tile` to `vectors[k]`.
pub(crate) fn distances(tile: &Panels, vectors: &[&[f64]], out: &mut Panels) {
    vectorized!(simd => pair_up::<_, true>(simd, tile, vectors, out));
}

#[inline(always)]
fn pair_up<S: Simd, const DISTANCE: bool>(
    simd: S,
    tile: &Panels,
    vectors: &[&[f64]],
    out: &mut Panels,
) {
    out.reshape(tile.rows(), vectors.len());
    for group in 0..tile.groups() {
        let (panel, mut vectors, mut out) = (tile.group(group), vectors, out.group_mut(group));
        while !vectors.is_empty() {
            // Six vectors' sums fill twelve of AVX2's sixteen registers.
            let done = match vectors.len() {
                1 => store(out, [pair_one::<S, DISTANCE>(simd, panel, vectors[0])]),
                2 | 3 => store(out, pair_many::<S, 2, DISTANCE>(simd, panel, vectors)),
                4 | 5 | 8 => store(out, pair_many::<S, 4, DISTANCE>(simd, panel, vectors)),
                _ => store(out, pair_many::<S, 6, DISTANCE>(simd, panel, vectors)),
            };
            (vectors, out) = (&vectors[done..], &mut out[done..]);
        }
    }
}

#[inline(always)]
fn store<S: Simd, const N: usize>(out: &mut [Lanes], sums: [Vector<S>; N]) -> usize {
    for k in 0..N {
        out[k].set(sums[k]);
    }
    N
}

#[inline(always)]
fn add_term<S: Simd, const DISTANCE: bool>(sum: Vector<S>, x: Vector<S>, value: f64) -> Vector<S> {
    if DISTANCE { (x - value).mul_add(x - value, sum) } else { x.mul_add(value, sum) }
}

/// Pairs eight rows with the first `N` of `vectors`.
#[inline(always)]
pub(super) fn pair_many<S: Simd, const N: usize, const DISTANCE: bool>(
    simd: S,
    panel: &[Lanes],
    vectors: &[&[f64]],
) -> [Vector<S>; N] {
    let mut cut = [&[][..]; N];
    for k in 0..N {
        cut[k] = &vectors[k][..panel.len()];
    }
    let mut sums = [splat(simd, 0.0); N];
    for column in 0..panel.len() {
        let x = panel[column].get(simd);
        for k in 0..N {
            sums[k] = add_term::<S, DISTANCE>(sums[k], x, cut[k][column]);
        }
    }
    sums
}

/// A lone vector gives too few sums to hide latency, so its columns take turns among three.
#[inline(always)]
fn pair_one<S: Simd, const DISTANCE: bool>(simd: S, panel: &[Lanes], vector: &[f64]) -> Vector<S> {
    let (panel_runs, panel_rest) = panel.as_chunks::<3>();
    let (vector_runs, vector_rest) = vector[..panel.len()].as_chunks::<3>();
    let mut sums = [splat(simd, 0.0); 3];
    for (lanes, values) in panel_runs.iter().zip(vector_runs) {
        for turn in 0..3 {
            sums[turn] = add_term::<S, DISTANCE>(sums[turn], lanes[turn].get(simd), values[turn]);
        }
    }
    for (lanes, &value) in panel_rest.iter().zip(vector_rest) {
        sums[0] = add_term::<S, DISTANCE>(sums[0], lanes.get(simd), value);
    }
    sums[0] + (sums[1] + sums[2])
}

/// How much of a product is wanted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Whole,
    /// The lower triangle. Entries above the diagonal are left with no meaning.
    Lower,
}

/// Adds `leftᵀ · right` to the row-major `out`. Spare lanes must be zero on one side.
pub(crate) fn add_cross_products(left: &Panels, right: &Panels, part: Part, out: &mut [f64]) {
    /// This many columns of `right` stay in the first-level cache while `left` streams past.
    const BAND: usize = 12;
    vectorized!(simd => {
        for band in spans(0..right.columns(), BAND) {
            let first = if part == Part::Lower { band.start } else { 0 };
            for rows in spans(first..left.columns(), 3) {
                let end = if part == Part::Lower { band.end.min(rows.end) } else { band.end };
                match rows.len() {
                    1 => add_strip::<_, 1>(simd, left, right, rows.start, band.start..end, out),
                    2 => add_strip::<_, 2>(simd, left, right, rows.start, band.start..end, out),
                    _ => add_strip::<_, 3>(simd, left, right, rows.start, band.start..end, out),
                }
            }
        }
    });
}

#[inline(always)]
fn add_strip<S: Simd, const ROWS: usize>(
    simd: S,
    left: &Panels,
    right: &Panels,
    row: usize,
    mut columns: std::ops::Range<usize>,
    out: &mut [f64],
) {
    while !columns.is_empty() {
        columns.start += if columns.start + 4 <= right.columns() {
            add_block::<S, ROWS, 4>(simd, left, right, row, columns.start, out)
        } else {
            add_block::<S, ROWS, 1>(simd, left, right, row, columns.start, out)
        };
    }
}

/// Works in the machine's own vector width, so that twelve sums fit in twelve registers.
#[inline(always)]
fn add_block<S: Simd, const ROWS: usize, const COLUMNS: usize>(
    simd: S,
    left: &Panels,
    right: &Panels,
    row: usize,
    column: usize,
    out: &mut [f64],
) -> usize {
    let width = S::f64s::LEN;
    let mut sums = [[S::f64s::splat(simd, 0.0); COLUMNS]; ROWS];
    for group in 0..left.groups() {
        let lefts = &left.group(group)[row..][..ROWS];
        let rights = &right.group(group)[column..][..COLUMNS];
        for part in 0..LANES / width {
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
        let out = &mut out[(row + i) * right.columns() + column..][..COLUMNS];
        for j in 0..COLUMNS {
            out[j] += sums[i][j].reduce_sum();
        }
    }
    COLUMNS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::{Matrix, Order};

    /// Small integers keep every sum exact, whatever its order.
    fn integers(rows: usize, columns: usize) -> (Vec<f64>, Panels) {
        let mut rng = fastrand::Rng::with_seed((rows * 100 + columns) as u64);
        let values: Vec<f64> = (0..rows * columns).map(|_| rng.i32(-9..10).into()).collect();
        let mut tile = Panels::default();
        tile.load(&Matrix::new(&values, rows, columns, Order::RowMajor).unwrap(), 0..rows);
        (values, tile)
    }

    #[test]
    fn products_and_distances_equal_their_definitions() {
        for (columns, count) in
            (1..9).flat_map(|columns| (1..15).map(move |count| (columns, count)))
        {
            let ((x, tile), (y, _)) = (integers(19, columns), integers(count, columns));
            let vectors: Vec<&[f64]> = y.chunks(columns).collect();
            let (mut dots, mut squares) = (Panels::default(), Panels::default());
            products(&tile, &vectors, &mut dots);
            distances(&tile, &vectors, &mut squares);
            for (row, x) in x.chunks(columns).enumerate() {
                for (k, y) in vectors.iter().enumerate() {
                    let pairs = || x.iter().zip(*y);
                    assert_eq!(dots.cell(row, k), pairs().map(|(x, y)| x * y).sum::<f64>());
                    assert_eq!(
                        squares.cell(row, k),
                        pairs().map(|(x, y)| (x - y).powi(2)).sum::<f64>()
                    );
                }
            }
        }
    }

    #[test]
    fn cross_products_equal_their_definition() {
        for (m, n, part) in (1..30).flat_map(|n| [(31 - n, n, Part::Whole), (n, n, Part::Lower)]) {
            let ((a, left), (b, right)) = (integers(24, m), integers(24, n));
            let mut out = vec![1.0; m * n];
            add_cross_products(&left, &right, part, &mut out);
            for i in 0..m {
                for j in 0..if part == Part::Lower { i + 1 } else { n } {
                    let exact: f64 = (0..24).map(|row| a[row * m + i] * b[row * n + j]).sum();
                    assert_eq!(out[i * n + j], 1.0 + exact);
                }
            }
        }
    }
}
