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
    for first in (0..columns).step_by(2 * LANES) {
        if first + LANES < columns {
            strip::<S, f32x16<S>>(simd, left, right, (first, columns), out);
        } else {
            strip::<S, f32x8<S>>(simd, left, right, (first, columns), out);
        }
    }
}

/// One vector's width of `right` stays in the first-level cache while `left` streams past.
#[inline(always)]
fn strip<S: Simd, V: SimdFloat<S, Element = f32>>(
    simd: S,
    left: &[f32],
    right: &[f32],
    (first, columns): (usize, usize),
    out: &mut [f32],
) {
    let depth = right.len() / columns;
    for (left, out) in left.chunks(BAND * depth).zip(out.chunks_mut(BAND * columns)) {
        // A short band repeats its first row.
        let mut rows = [&left[..depth]; BAND];
        (1..left.len() / depth).for_each(|i| rows[i] = &left[i * depth..]);
        (0..BAND).for_each(|i| rows[i] = &rows[i][..depth]);
        let mut sums = [V::splat(simd, 0.0); BAND];
        for (k, right) in (0..depth).zip(right.chunks_exact(columns)) {
            let entries = V::from_slice(simd, &right[first..][..V::LEN]);
            for i in 0..BAND {
                sums[i] = entries.mul_add(rows[i][k], sums[i]);
            }
        }
        for i in 0..BAND {
            if let Some(out) = out.get_mut(i * columns + first..i * columns + first + V::LEN) {
                sums[i].store_slice(out);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::products::tests::integers;

    #[test]
    fn a_single_product_equals_its_definition() {
        for (rows, depth, columns) in (1..20).map(|n| (n, 21 - n, LANES * (1 + n % 5))) {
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
