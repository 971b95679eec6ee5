//! Where a zero is evidence, a row is scored by how it differs from a row of zeros.

use std::f64::consts::LN_2;

use crate::error::{Error, Result};
use crate::simd::*;

#[derive(Debug, Clone)]
pub(super) struct Contrast {
    /// What each slot adds to the log likelihood of a row of zeros, class after class.
    pub weights: Vec<f64>,
    /// For each class: that log likelihood without its infinite terms, and their number.
    pub baselines: Vec<[f64; 2]>,
}

impl Contrast {
    /// From the log probability that each of `width` features is present.
    pub fn of_flags(log_chances: &[f64], width: usize) -> Result<Self> {
        if !log_chances.iter().fold(true, |all, &log| all & (log <= 0.0)) {
            return Err(Error::CorruptModel("a log probability is above zero or NaN"));
        }
        let mut weights = log_chances.to_vec();
        let baselines: Vec<_> = weights.chunks_exact_mut(width).map(to_log_odds).collect();
        Ok(Self { weights, baselines })
    }

    /// From the log probabilities of categories, unless some category zero is impossible.
    pub fn of_categories(log_chances: &[f64], starts: &[usize]) -> Option<Self> {
        let (mut weights, mut baselines) = (log_chances.to_vec(), Vec::new());
        for row in weights.chunks_exact_mut(*starts.last()?) {
            let mut baseline = 0.0;
            for ends in starts.windows(2) {
                let of_zero = row[ends[0]];
                row[ends[0]..ends[1]].iter_mut().for_each(|log| *log -= of_zero);
                baseline += of_zero;
            }
            baselines.push(baseline.is_finite().then_some([baseline, 0.0])?);
        }
        Some(Self { weights, baselines })
    }
}

/// Replaces each `ln p` by `ln p - ln(1 - p)`, and returns the baseline: the sum of `ln(1 - p)`.
fn to_log_odds(logs: &mut [f64]) -> [f64; 2] {
    let (mut sum, mut certain) = (0.0, 0.0);
    let mut exact = |log: &mut f64| {
        let of_absence = if *log > -LN_2 { (-log.exp_m1()).ln() } else { (-log.exp()).ln_1p() };
        *log -= of_absence;
        if of_absence.is_finite() { sum += of_absence } else { certain += 1.0 }
    };
    let (vectors, rest) = logs.as_chunks_mut();
    rest.iter_mut().for_each(&mut exact);
    let of_rare = vectorized!(simd => {
        let mut sums = splat(simd, 0.0);
        for logs in vectors {
            let vector = load(simd, logs);
            if vector.simd_gt(-LN_2).any_true() {
                logs.iter_mut().for_each(&mut exact);
                continue;
            }
            let negated = -exp(vector);
            let of_absence = ln_1p(negated, (negated + 1.0).recip());
            (vector - of_absence).store_array(logs);
            sums += of_absence;
        }
        sums.reduce_sum()
    });
    [sum + of_rare, certain]
}
