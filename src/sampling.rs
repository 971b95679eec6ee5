//! Systematic sampling in proportion to size, which needs no random numbers.

/// Every position whose size reaches the `quota`, and enough of the rest, raised to that, to make up
/// their sum. Each comes with the size that it stands for.
pub(crate) fn in_proportion(sizes: &[f64], quota: f64) -> impl Iterator<Item = (usize, f64)> {
    let mut credit = 0.5;
    sizes.iter().enumerate().filter(|&(_, &size)| size > 0.0).filter_map(
        move |(position, &size)| {
            credit += (size / quota).min(1.0);
            (credit >= 1.0).then(|| {
                credit -= 1.0;
                (position, size.max(quota))
            })
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_keeps_the_large_and_the_sum() {
        let mut rng = fastrand::Rng::with_seed(0);
        let sizes = Vec::from_iter((0..1000).map(|_| (10.0 * rng.f64().powi(6)).floor()));
        for quota in [0.0, 0.5, 3.0, 50.0] {
            let sample = Vec::from_iter(in_proportion(&sizes, quota));
            let error = sample.iter().map(|own| own.1).sum::<f64>() - sizes.iter().sum::<f64>();
            assert!(error.abs() <= 0.5 * quota + 1e-9);
            let mut large = sizes.iter().copied().enumerate().filter(|own| own.1 > quota);
            assert!(large.all(|own| sample.contains(&own)));
        }
    }
}
