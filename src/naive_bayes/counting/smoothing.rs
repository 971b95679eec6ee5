//! From counts to log probabilities. Where `alpha = 0` leaves 0 / 0, its limit is taken.

use std::borrow::Cow;

use super::counts::Counts;
use super::family::{CountFamily, starts};
use crate::error::{Error, Result, ensure_non_negative, ensure_positive, ensure_size};
use crate::linalg::add_scaled;
use crate::simd::*;

/// scikit-learn's `feature_log_prob_`, class after class. `alpha` is one number, or one a slot.
pub(super) fn log_probabilities(
    counts: &Counts,
    family: CountFamily,
    alpha: &[f64],
) -> Result<Vec<f64>> {
    let width = counts.table.len() / counts.totals.len();
    if alpha.len() != 1 {
        ensure_size("alpha", alpha.len(), width)?;
    }
    alpha.iter().try_for_each(|&alpha| ensure_non_negative("alpha", alpha))?;
    let counted = match family {
        CountFamily::Complement { .. } => complements(&counts.table, width).into(),
        _ => Cow::Borrowed(&*counts.table),
    };
    let (starts, mut table) = (starts(&counts.sizes), Vec::with_capacity(counted.len()));
    for (class, (own, &total)) in counted.chunks_exact(width).zip(&*counts.totals).enumerate() {
        match *alpha {
            [alpha] => table.extend(own.iter().map(|count| count + alpha)),
            _ => table.extend(own.iter().zip(alpha).map(|(count, alpha)| count + alpha)),
        }
        let row = &mut table[class * width..];
        match family {
            CountFamily::Multinomial => to_log_shares(row)?,
            CountFamily::Complement { norm } => to_complement_weights(row, norm)?,
            CountFamily::Bernoulli { .. } => to_log_chances(row, total, alpha)?,
            CountFamily::Categorical => {
                starts.windows(2).try_for_each(|ends| to_log_shares(&mut row[ends[0]..ends[1]]))?;
            }
        }
    }
    Ok(table)
}

/// The logarithms of the given priors, which need not sum to 1, or else of the classes' shares.
pub(super) fn log_priors(given: Option<&[f64]>, totals: &[f64]) -> Result<Vec<f64>> {
    let total: f64 = totals.iter().sum();
    if total == 0.0 {
        return Err(Error::NoWeight);
    }
    if !total.is_finite() {
        return Err(Error::Overflow { what: "the sum of the weights" });
    }
    let Some(priors) = given else {
        return Ok(totals.iter().map(|weight| weight.ln() - total.ln()).collect());
    };
    ensure_size("the array of priors", priors.len(), totals.len())?;
    priors.iter().try_for_each(|&prior| ensure_non_negative("a prior", prior))?;
    ensure_positive("the sum of the priors", priors.iter().sum())?;
    Ok(priors.iter().map(|prior| prior.ln()).collect())
}

/// Replaces each count by the logarithm of its share of them all. Zeros alone share equally.
pub(crate) fn to_log_shares(counts: &mut [f64]) -> Result<()> {
    let total = vectorized!(simd => {
        let (vectors, rest) = counts.as_chunks();
        let mut sums = load_padded(simd, rest, 0.0);
        for counts in vectors {
            sums += load(simd, counts);
        }
        sums.reduce_sum()
    });
    if !total.is_finite() {
        return Err(Error::Overflow { what: "the sum of a class's counts" });
    }
    if total == 0.0 {
        counts.fill(-(counts.len() as f64).ln());
    } else {
        to_logs_over(counts, total);
    }
    Ok(())
}

/// Replaces each value by `ln(value / whole)`.
fn to_logs_over(values: &mut [f64], whole: f64) {
    let exact = |value: &mut f64| *value = value.ln() - whole.ln();
    let (vectors, rest) = values.as_chunks_mut();
    vectorized!(simd => {
        for values in vectors {
            let shares = load(simd, values) / whole;
            if shares.simd_ge(f64::MIN_POSITIVE).all_true() {
                ln(shares).store_array(values);
            } else {
                values.iter_mut().for_each(exact);
            }
        }
    });
    rest.iter_mut().for_each(exact);
}

/// For each class, the counts of all the others.
fn complements(table: &[f64], width: usize) -> Vec<f64> {
    let mut all = vec![0.0; width];
    table.chunks_exact(width).for_each(|row| add_scaled(&mut all, 1.0, row));
    let mut complements = Vec::with_capacity(table.len());
    for row in table.chunks_exact(width) {
        complements.extend(all.iter().zip(row).map(|(all, own)| all - own));
    }
    complements
}

fn to_complement_weights(counts: &mut [f64], norm: bool) -> Result<()> {
    to_log_shares(counts)?;
    let divisor = if norm { counts.iter().sum() } else { -1.0 };
    if divisor == f64::NEG_INFINITY || divisor == 0.0 {
        // Infinite weights share everything, and so does the weight of a lone feature.
        let sharers = counts.iter().filter(|&&log| log == divisor).count() as f64;
        counts.iter_mut().for_each(|log| *log = f64::from(*log == divisor) / sharers);
    } else {
        counts.iter_mut().for_each(|log| *log /= divisor);
    }
    Ok(())
}

/// Replaces smoothed counts by the log probability that a row of the class has each feature.
fn to_log_chances(counts: &mut [f64], total: f64, alpha: &[f64]) -> Result<()> {
    // With one alpha, the whole row has one denominator.
    let len = if alpha.len() == 1 { counts.len() } else { 1 };
    for (counts, alpha) in counts.chunks_mut(len).zip(alpha) {
        match total + 2.0 * alpha {
            0.0 => counts.fill(0.5f64.ln()),
            f64::INFINITY => {
                return Err(Error::Overflow { what: "the smoothed weight of a class" });
            }
            whole => to_logs_over(counts, whole),
        }
    }
    // Weighted counts and their total are summed in different orders.
    const ROUNDING: f64 = 1e-9;
    if counts.iter().fold(false, |any, &log| any | (log > 0.0)) {
        if let Some(column) = counts.iter().position(|&log| log > ROUNDING) {
            return Err(Error::NotBinary { column });
        }
        counts.iter_mut().for_each(|log| *log = log.min(0.0));
    }
    Ok(())
}
