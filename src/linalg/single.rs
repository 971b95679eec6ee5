//! A matrix product in single precision, for operands that fit in the second-level cache.

use fearless_simd::{f32x8, f32x16};

use crate::simd::*;

/// The rows of the result that are summed at once. With AVX2 they fill twelve registers.
const BAND: usize = 6;

/// Sets `out` to `left · right`. All are row-major, and the rows of `right` are whole vectors.
pub(crate) fn single_product(left: &[f32], right: &[f32], columns: usize, out: &mut [f32]) {
    vectorized!(simd => multiply(simd, left, right, columns, out));
}

#[inline(always)]
fn multiply<S: Simd>(simd: S, left: &[f32], right: &[f32], columns: usize, out: &mut [f32]) {
    let mut first = 0;
    while first < columns {
        let place = (first, columns);
        first += match columns - first {
            // With AVX-512 one vector gives only six sums, too few to hide their latency.
            32.. if S::f32s::LEN == 16 => strip::<S, f32x16<S>, 2>(simd, left, right, place, out),
            16.. => strip::<S, f32x16<S>, 1>(simd, left, right, place, out),
            _ => strip::<S, f32x8<S>, 1>(simd, left, right, place, out),
        };
    }
}

/// Multiplies by `N` vectors' width of `right`, and returns that width. The strip stays in the
/// cache while `left` streams past.
#[inline(always)]
fn strip<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    simd: S,
    left: &[f32],
    right: &[f32],
    (first, columns): (usize, usize),
    out: &mut [f32],
) -> usize {
    let (depth, width) = (right.len() / columns, N * V::LEN);
    for (left, out) in left.chunks(BAND * depth).zip(out.chunks_mut(BAND * columns)) {
        // A short band repeats its first row.
        let mut rows = [&left[..depth]; BAND];
        (1..left.len() / depth).for_each(|i| rows[i] = &left[i * depth..]);
        (0..BAND).for_each(|i| rows[i] = &rows[i][..depth]);
        let mut sums = [[V::splat(simd, 0.0); N]; BAND];
        for (k, right) in (0..depth).zip(right.chunks_exact(columns)) {
            let right = &right[first..][..width];
            for n in 0..N {
                let entries = V::from_slice(simd, &right[n * V::LEN..][..V::LEN]);
                for i in 0..BAND {
                    sums[i][n] = entries.mul_add(rows[i][k], sums[i][n]);
                }
            }
        }
        for i in 0..BAND {
            if let Some(out) = out.get_mut(i * columns + first..i * columns + first + width) {
                for n in 0..N {
                    sums[i][n].store_slice(&mut out[n * V::LEN..][..V::LEN]);
                }
            }
        }
    }
    width
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::products::tests::integers;

    #[test]
    fn a_single_product_equals_its_definition() {
        for (rows, depth, columns) in (1..20).map(|n| (n, 21 - n, LANES * (1 + n % 9))) {
            let single = |values: Vec<f64>| Vec::from_iter(values.iter().map(|&x| x as f32));
            let (a, b) = (single(integers(rows, depth).0), single(integers(depth, columns).0));
            let mut out = vec![f32::NAN; rows * columns];
            single_product(&a, &b, columns, &mut out);
            for (i, j) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
                let exact: f32 = (0..depth).map(|k| a[i * depth + k] * b[k * columns + j]).sum();
                assert_eq!(out[i * columns + j], exact);
            }
        }
    }
}
