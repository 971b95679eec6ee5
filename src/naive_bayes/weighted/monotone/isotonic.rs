//! The nearest sequence that never falls.

/// Replaces `values` by it, in squares under positive `weights`, by pooling adjacent violators.
pub(super) fn make_rising(values: &mut [f64], weights: &[f64]) {
    // Each pool's mean, weight and first position.
    let mut pools: Vec<(f64, f64, usize)> = Vec::with_capacity(values.len());
    for (position, (&value, &weight)) in values.iter().zip(weights).enumerate() {
        let mut pool = (value, weight, position);
        while let Some((mean, weight, start)) = pools.pop_if(|last| last.0 > pool.0) {
            let total = weight + pool.1;
            pool = (mean + (pool.0 - mean) * (pool.1 / total), total, start);
        }
        pools.push(pool);
    }
    let mut end = values.len();
    for (mean, _, start) in pools.into_iter().rev() {
        values[start..end].fill(mean);
        end = start;
    }
}
