//! From counts to log probabilities. Where `alpha = 0` leaves 0 / 0, its limit is taken.

use std::borrow::Cow;

use super::counts::Counts;
use super::family::{CountFamily, starts};
use crate::error::{Error, Result, ensure_non_negative, ensure_positive, ensure_size};
use crate::linalg::add_scaled;
use crate::memory::zeros;
use crate::runtime::{Context, is_worth_threads};
use crate::simd::*;

/// What the shares of a class's words depend on besides their own counts. With it, any few columns
/// of a table can be smoothed alone.
pub(crate) struct Vocabulary {
    pub words: usize,
    /// The sum of each class's counts.
    pub sums: Vec<f64>,
}

impl Vocabulary {
    /// For each class, the sum over all the others. A difference could cancel.
    fn complement(mut self) -> Self {
        let (own, mut before, mut after) = (self.sums.clone(), 0.0, 0.0);
        for (sum, own) in self.sums.iter_mut().zip(&own) {
            (*sum, before) = (before, before + own);
        }
        for (sum, own) in self.sums.iter_mut().zip(&own).rev() {
            (*sum, after) = (*sum + after, after + own);
        }
        self
    }
}

/// scikit-learn's `feature_log_prob_`, class after class. `alpha` is one number, or one a slot.
pub(super) fn log_probabilities(
    counts: &Counts,
    family: CountFamily,
    alpha: &[f64],
    vocabulary: Option<Vocabulary>,
    context: &Context,
) -> Result<Vec<f64>> {
    let width = counts.table.len() / counts.totals.len();
    if alpha.len() != 1 {
        ensure_size("alpha", alpha.len(), width)?;
    }
    alpha.iter().try_for_each(|&alpha| ensure_non_negative("alpha", alpha))?;
    let is_threaded = is_worth_threads(4 * counts.table.len());
    let sums = context.map(is_threaded, counts.table.chunks_exact(width), sum_of_counts)?;
    let vocabulary = vocabulary.unwrap_or(Vocabulary { words: width, sums });
    ensure_size("the sums of the counts", vocabulary.sums.len(), counts.totals.len())?;
    let (counted, Vocabulary { words, sums }) = match family {
        CountFamily::Complement { .. } => {
            (complements(&counts.table, width).into(), vocabulary.complement())
        }
        _ => (Cow::Borrowed(&*counts.table), vocabulary),
    };
    let added = if let [alpha] = alpha { alpha * words as f64 } else { sum(alpha) };
    let (starts, mut table) = (starts(&counts.sizes), zeros(counted.len()));
    let rows = table.chunks_exact_mut(width).zip(counted.chunks_exact(width)).enumerate();
    context.for_each(is_threaded, rows, |(class, (row, own))| {
        let cells = row.iter_mut().zip(own);
        vectorized!(_ => match *alpha {
            [alpha] => cells.for_each(|(cell, count)| *cell = count + alpha),
            _ => cells.zip(alpha).for_each(|((cell, count), alpha)| *cell = count + alpha),
        });
        match family {
            CountFamily::Multinomial => to_log_shares_of(row, sums[class] + added, words),
            CountFamily::Complement { norm } => to_log_shares_of(row, sums[class] + added, words)
                .map(|()| to_complement_weights(row, norm)),
            CountFamily::Bernoulli { .. } => to_log_chances(row, counts.totals[class], alpha),
            CountFamily::Categorical => {
                starts.windows(2).try_for_each(|ends| to_log_shares(&mut row[ends[0]..ends[1]]))
            }
        }
    })?;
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

/// Refuses counts that no fit could have made.
pub(super) fn sum_of_counts(counts: &[f64]) -> Result<f64> {
    let is_sound = vectorized!(_ => counts.iter().fold(true, |all, &count| all & (count >= 0.0)));
    if is_sound { Ok(sum(counts)) } else { Err(Error::CorruptModel("a count is negative or NaN")) }
}

fn sum(counts: &[f64]) -> f64 {
    vectorized!(simd => {
        let (vectors, rest) = counts.as_chunks();
        let mut sums = load_padded(simd, rest, 0.0);
        for counts in vectors {
            sums += load(simd, counts);
        }
        sums.reduce_sum()
    })
}

/// Replaces each count by the logarithm of its share of them all. Zeros alone share equally.
pub(crate) fn to_log_shares(counts: &mut [f64]) -> Result<()> {
    to_log_shares_of(counts, sum(counts), counts.len())
}

/// The same for some of the counts of `words`, which add up to `total`.
fn to_log_shares_of(counts: &mut [f64], total: f64, words: usize) -> Result<()> {
    if !total.is_finite() {
        return Err(Error::Overflow { what: "the sum of a class's counts" });
    }
    if total == 0.0 {
        counts.fill(-(words as f64).ln());
    } else {
        to_logs_over(counts, total);
    }
    Ok(())
}

/// Replaces each value by `ln(value / whole)`, with the same bits wherever the value stands.
fn to_logs_over(values: &mut [f64], whole: f64) {
    let (vectors, rest) = values.as_chunks_mut();
    vectorized!(simd => {
        for values in vectors {
            *values = logs_over(load(simd, values), whole);
        }
        if !rest.is_empty() {
            let logs = logs_over(load_padded(simd, rest, whole), whole);
            rest.copy_from_slice(&logs[..rest.len()]);
        }
    });
}

#[inline(always)]
fn logs_over<S: Simd>(values: Vector<S>, whole: f64) -> [f64; LANES] {
    let shares = values / whole;
    let mut logs = ln(shares).to_array();
    for lane in lanes_in((!shares.simd_ge(f64::MIN_POSITIVE)).to_bitmask()) {
        logs[lane] = values[lane].ln() - whole.ln();
    }
    logs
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

fn to_complement_weights(logs: &mut [f64], norm: bool) {
    let divisor = if norm { logs.iter().sum() } else { -1.0 };
    if divisor == f64::NEG_INFINITY || divisor == 0.0 {
        // Infinite weights share everything, and so does the weight of a lone feature.
        let sharers = logs.iter().filter(|&&log| log == divisor).count() as f64;
        logs.iter_mut().for_each(|log| *log = f64::from(*log == divisor) / sharers);
    } else {
        logs.iter_mut().for_each(|log| *log /= divisor);
    }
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
