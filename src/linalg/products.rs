//! Each row of a tile against some vectors: dot products and distances, blocked in registers.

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
    let mut first = 0;
    while first < vectors.len() {
        // Six vectors' sums fill twelve of AVX2's sixteen registers.
        first += match vectors.len() - first {
            1 => pair_groups::<S, 1, DISTANCE>(simd, tile, vectors, first, out),
            2 | 3 => pair_groups::<S, 2, DISTANCE>(simd, tile, vectors, first, out),
            4 | 5 | 8 => pair_groups::<S, 4, DISTANCE>(simd, tile, vectors, first, out),
            _ => pair_groups::<S, 6, DISTANCE>(simd, tile, vectors, first, out),
        };
    }
}

/// Pairs every group with `N` of the vectors from `first`, and returns `N`.
#[inline(always)]
fn pair_groups<S: Simd, const N: usize, const DISTANCE: bool>(
    simd: S,
    tile: &Panels,
    vectors: &[&[f64]],
    first: usize,
    out: &mut Panels,
) -> usize {
    let (columns, mut cut) = (tile.columns(), [&[][..]; N]);
    for k in 0..N {
        cut[k] = &vectors[first + k][..columns];
    }
    for (panel, out) in tile.padded_groups().zip(out.padded_groups_mut()) {
        let (panel, out) = (&panel[..columns], &mut out[first..][..N]);
        if N == 1 {
            out[0].set(pair_one::<S, DISTANCE>(simd, panel, cut[0]));
        } else {
            let sums = pair_many::<S, N, DISTANCE>(simd, panel, &cut);
            for k in 0..N {
                out[k].set(sums[k]);
            }
        }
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

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::linalg::sparse_products;
    use crate::matrix::{Matrix, Order, Sparse};

    /// Small integers keep every sum exact, whatever its order.
    pub fn integers(rows: usize, columns: usize) -> (Vec<f64>, Panels) {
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
            let ((x, tile), (y, _)) = (integers(43, columns), integers(count, columns));
            let vectors: Vec<&[f64]> = y.chunks(columns).collect();
            let (mut dots, mut squares) = (Panels::default(), Panels::default());
            products(&tile, &vectors, &mut dots);
            distances(&tile, &vectors, &mut squares);
            let (mut same_dots, rows) = (Panels::default(), Vec::from_iter(0..count));
            sparse_products(&tile, &Sparse::from_dense(&y, columns), &rows, &mut same_dots);
            for (row, x) in x.chunks(columns).enumerate() {
                for (k, y) in vectors.iter().enumerate() {
                    let pairs = || x.iter().zip(*y);
                    assert_eq!(same_dots.cell(row, k), dots.cell(row, k));
                    assert_eq!(dots.cell(row, k), pairs().map(|(x, y)| x * y).sum::<f64>());
                    assert_eq!(
                        squares.cell(row, k),
                        pairs().map(|(x, y)| (x - y).powi(2)).sum::<f64>()
                    );
                }
            }
        }
    }
}
