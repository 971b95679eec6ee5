//! Shares a budget among items by their size, with no more than one share for any.

use crate::simd::*;

/// The size at which `sizes`, each cut down to it, add up to `shares` times it.
///
/// So a spike or a far outlier takes one share, however large it is. This is Newton's method on a
/// concave sum, which falls to the root and ends there.
pub(super) fn cap(sizes: &[f64], shares: usize) -> f64 {
    let mut cap = f64::INFINITY;
    loop {
        let (sum_below, count_above) = vectorized!(simd => {
            let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
            let (mut sum, mut count) = (zero, zero);
            for start in (0..sizes.len()).step_by(LANES) {
                let sizes = load_padded(simd, &sizes[start..], 0.0);
                let is_below = sizes.simd_lt(cap);
                sum += is_below.select(sizes, zero);
                count += is_below.select(zero, one);
            }
            (sum.reduce_sum(), count.reduce_sum())
        });
        match sum_below / (shares as f64 - count_above) {
            next if 0.0 < next && next < cap => cap = next,
            _ => return cap,
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn large_items_take_one_share_each() {
        let sizes = [vec![1.0; 80], vec![1e6, 1e300]].concat();
        assert_eq!(super::cap(&sizes, 10), 10.0);
    }
}
