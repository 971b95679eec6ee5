//! Rules that choose a bandwidth from a sample, as R's `bw.nrd0`, `bw.nrd` and `bw.SJ` define them.

use std::f64::consts::PI;

use super::log_scale::{LogScale, has_long_tail};
use super::samples::{Sample, Samples};
use crate::error::{Result, ensure_size};
use crate::linalg::dot;
use crate::memory::ensure_memory;
use crate::runtime::{Context, is_worth_threads};
use crate::simd::*;

/// How the bandwidth of each class and feature is chosen.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Bandwidth {
    /// 0.9 · min(σ, IQR / 1.34) · n^(-1/5).
    Silverman,
    /// The same with 1.06 in place of 0.9.
    Scott,
    /// Sheather and Jones's solve-the-equation rule, which suits densities with several modes.
    SheatherJones,
    /// A bandwidth for each feature, class after class.
    Given(Vec<f64>),
}

impl Bandwidth {
    /// The bandwidths, class after class, and the scale of each feature that needs one.
    ///
    /// A class's `copies` are the rows that make one observation. Any `ranges` are interquartile
    /// ranges that are known better than the samples show. A feature `pooled` is of all classes.
    pub(super) fn resolve(
        &self,
        samples: &Samples,
        copies: impl FnOnce() -> Result<Vec<f64>>,
        ranges: &[Option<f64>],
        pooled: impl Fn(usize) -> Result<Samples> + Sync,
        context: &Context,
    ) -> Result<(Vec<f64>, Vec<Option<LogScale>>)> {
        let features = samples.n_features();
        if let Self::Given(bandwidths) = self {
            ensure_size("the table of bandwidths", bandwidths.len(), samples.count())?;
            return Ok((bandwidths.clone(), vec![None; features]));
        }
        let copies = copies()?;
        let cycles = if *self == Self::SheatherJones { 1000 } else { 3 };
        let threaded = is_worth_threads(cycles * samples.data.len());
        let columns = context.map(threaded, 0..features, |feature| {
            let own = (feature..samples.count()).step_by(features).map(|at| samples.get(at));
            let own: Vec<Sample> = own.collect::<Result<_>>()?;
            let range = |class: usize| ranges.get(class * features + feature).copied().flatten();
            self.resolve_feature(&own, &copies, range, || pooled(feature), context)
        })?;
        let bandwidth = |position: usize| columns[position % features].0[position / features];
        Ok((
            (0..samples.count()).map(bandwidth).collect(),
            columns.iter().map(|own| own.1).collect(),
        ))
    }

    /// The same for one feature, given each class's sample and its copies of an observation.
    fn resolve_feature(
        &self,
        samples: &[Sample],
        copies: &[f64],
        range: impl Fn(usize) -> Option<f64>,
        pooled: impl Fn() -> Result<Samples>,
        context: &Context,
    ) -> Result<(Vec<f64>, Option<LogScale>)> {
        let classes = || samples.iter().copied().zip(copies.iter().copied());
        let mut bandwidths = Vec::with_capacity(samples.len());
        for (class, (sample, copies)) in classes().enumerate() {
            if without_copies(sample, copies, |own| Ok(has_long_tail(own)))? {
                let scale = LogScale::fit(&pooled()?)?;
                return Ok((vec![shared_bandwidth(classes(), scale)?; samples.len()], Some(scale)));
            }
            bandwidths.push(without_copies(sample, copies, |own| {
                self.apply(own, range(class), context)
            })?);
        }
        let most_copies = copies.iter().copied().fold(1.0, f64::max);
        let borrowed = match bandwidths.contains(&None) {
            true => without_copies(pooled()?.get(0)?, most_copies, |all| {
                self.apply(all, None, context)
            })?,
            false => None,
        };
        // A feature that is constant everywhere has no effect, whatever its bandwidth.
        Ok((bandwidths.iter().map(|own| own.or(borrowed).unwrap_or(1.0)).collect(), None))
    }

    /// `None` if the sample does not vary.
    fn apply(&self, sample: Sample, range: Option<f64>, context: &Context) -> Result<Option<f64>> {
        if sample.span() == 0.0 {
            return Ok(None);
        }
        let size = sample.total();
        let deviation = standard_deviation(sample, size);
        let range = range.unwrap_or_else(|| interquartile_range(sample, size));
        // Interpolating within tied values can leave rounding noise in place of a zero range.
        let spread = |normal_range: f64| match range > 1e-14 * quantile(sample, size, 0.5).abs() {
            true => deviation.min(range / normal_range),
            false => deviation,
        };
        let bandwidth = match self {
            Self::Scott => 1.06 * spread(1.34) * size.powf(-0.2),
            Self::SheatherJones => sheather_jones(sample, size, spread(1.349), context)?,
            _ => 0.9 * spread(1.34) * size.powf(-0.2),
        };
        Ok(Some(bandwidth.max(1e-290)))
    }
}

/// Runs `work` on the sample, with so many `copies` counting as one observation.
pub(super) fn without_copies<T>(
    sample: Sample,
    copies: f64,
    work: impl Fn(Sample) -> Result<T>,
) -> Result<T> {
    if copies == 1.0 {
        return work(sample);
    }
    ensure_memory("the weights of a sample", &[sample.len()])?;
    let copies = copies.min(0.5 * sample.total());
    let weights = Vec::from_iter(sample.entries().map(|(_, weight)| weight / copies));
    work(Sample { weights: Some(&weights), ..sample })
}

/// Silverman's rule for the classes' mean standard deviation on the `scale`, and their mean size.
///
/// A long tail often comes with a spike, whose height would differ by class if the bandwidth did.
fn shared_bandwidth<'a>(
    classes: impl Iterator<Item = (Sample<'a>, f64)>,
    scale: LogScale,
) -> Result<f64> {
    let mut measures = Vec::new();
    for (sample, copies) in classes {
        let values = &scale.apply_to_all(sample.values)?;
        let measure = |own: Sample| Ok((own.total(), standard_deviation(own, own.total())));
        measures.push(without_copies(Sample { values, ..sample }, copies, measure)?);
    }
    let total: f64 = measures.iter().map(|&(size, _)| size).sum();
    let deviation: f64 = measures.iter().map(|(size, deviation)| size / total * deviation).sum();
    Ok((0.9 * deviation * (total / measures.len() as f64).powf(-0.2)).max(1e-290))
}

/// With the n - 1 divisor. Values are measured in spans so that their squares cannot overflow.
fn standard_deviation(sample: Sample, size: f64) -> f64 {
    let (middle, span) = (sample.values[sample.len() / 2], sample.span().max(f64::MIN_POSITIVE));
    // The mean and the mean square of the deviations from `centre`.
    let moments = |centre: f64| {
        vectorized!(simd => {
            let (mut sum, mut squares) = (splat(simd, 0.0), splat(simd, 0.0));
            for start in (0..sample.len()).step_by(LANES) {
                let (values, weights) = sample.vectors(simd, start);
                let deviations = (values - middle).mul_add(span.recip(), -centre);
                sum += weights * size.recip() * deviations;
                squares += weights * size.recip() * deviations * deviations;
            }
            (sum.reduce_sum(), squares.reduce_sum())
        })
    };
    let variance = moments(moments(0.0).0).1;
    span * (variance * size / (size - 1.0).max(1.0)).sqrt()
}

pub(super) fn interquartile_range(sample: Sample, size: f64) -> f64 {
    quantile(sample, size, 0.75) - quantile(sample, size, 0.25)
}

/// The usual interpolated quantile (R's type 7), with weights counting as repeats.
///
/// Lay the values along a line, each as long as its weight. The quantile is their mean over the
/// unit of length that starts at `level · (size - 1)`.
pub(super) fn quantile(sample: Sample, size: f64, level: f64) -> f64 {
    let start = level * (size - 1.0);
    let first = if sample.weights.is_none() { start as usize } else { 0 };
    let (mut end, mut quantile) = (first as f64 + sample.weight(first), sample.values[first]);
    for index in first + 1..sample.len() {
        let share_above = (start - end + 1.0).min(1.0);
        if share_above <= 0.0 {
            break;
        }
        let step = share_above * (sample.values[index] - sample.values[index - 1]);
        quantile = if share_above == 1.0 { sample.values[index] } else { quantile + step };
        end += sample.weight(index);
    }
    quantile
}

/// Solves equation 12 of Sheather and Jones (1991), in units of `spread`.
fn sheather_jones(sample: Sample, size: f64, spread: f64, context: &Context) -> Result<f64> {
    let curvature = |pilot: f64| {
        pair_mean(sample, size, pilot * spread, |z2| (z2 - 6.0) * z2 + 3.0) / pilot.powi(5)
    };
    let pilot = 1.23 * size.powf(-1.0 / 9.0);
    let hermite_6 = |z2: f64| ((z2 - 15.0) * z2 + 45.0) * z2 - 15.0;
    let roughness = -pair_mean(sample, size, pilot * spread, hermite_6) / pilot.powi(7);
    let factor = 1.357 * (curvature(1.24 * size.powf(-1.0 / 7.0)) / roughness).powf(1.0 / 7.0);
    let implied =
        |h: f64| (2.0 * PI.sqrt() * size * curvature(factor * h.powf(5.0 / 7.0))).powf(-0.2);

    // The implied bandwidth rises more slowly than h, so iterating from above finds the largest root.
    let mut bandwidth = 1.144 * size.powf(-0.2);
    for _ in 0..100 {
        context.check()?;
        let next = implied(bandwidth);
        if !next.is_normal() || (std::mem::replace(&mut bandwidth, next) / next - 1.0).abs() < 1e-5
        {
            break;
        }
    }
    Ok(bandwidth * spread)
}

/// The mean over pairs of values, `z` pilot bandwidths apart, of `hermite(z²)` times the normal
/// density at `z`.
///
/// The values are shared out linearly among narrow bins. Long gaps are closed up, so heavy tails
/// cost neither accuracy nor memory.
fn pair_mean(sample: Sample, size: f64, pilot: f64, hermite: impl Fn(f64) -> f64) -> f64 {
    const BINS_PER_PILOT: f64 = 24.0;
    const REACH: usize = 7 * BINS_PER_PILOT as usize;
    let term = |lag: usize| {
        let z2 = (lag as f64 / BINS_PER_PILOT).powi(2);
        hermite(z2) * (-0.5 * z2).exp() * if lag == 0 { 1.0 } else { 2.0 }
    };
    let terms: Vec<f64> = (0..REACH).map(term).collect();
    let pair_sum = |bins: &[f64], count: usize| -> f64 {
        let filled = (0..count).filter(|&bin| bins[bin] != 0.0);
        filled.map(|bin| bins[bin] * dot(&bins[bin..bins.len().min(bin + REACH)], &terms)).sum()
    };
    let (mut sum, mut bins, mut origin, mut dropped) = (0.0, Vec::new(), sample.values[0], 0.0);
    for (value, weight) in sample.entries() {
        let mut position = (value - origin) / pilot * BINS_PER_PILOT - dropped;
        if !(0.0..=(bins.len() + REACH) as f64).contains(&position) {
            sum += pair_sum(&bins, bins.len());
            bins.clear();
            (origin, position, dropped) = (value, 0.0, 0.0);
        }
        let bin = position as usize;
        bins.resize(bins.len().max(bin + 2), 0.0);
        bins[bin] += weight / size * (bin as f64 + 1.0 - position);
        bins[bin + 1] += weight / size * (position - bin as f64);
        if bin > 64 * REACH {
            let finished = bin - REACH;
            sum += pair_sum(&bins, finished);
            bins.drain(..finished);
            dropped += finished as f64;
        }
    }
    (sum + pair_sum(&bins, bins.len())) / (2.0 * PI).sqrt() * size / (size - 1.0).max(1.0)
}
