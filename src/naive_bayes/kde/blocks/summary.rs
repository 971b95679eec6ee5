//! A sample of bounded size that stands for one of any size, and merges with others.
//!
//! A sample of few different values is kept whole. A larger one is cut into runs, and each run gives
//! way to the two points of its Gaussian quadrature (Golub and Welsch 1969). They have the run's
//! weight and first three moments, however often this is repeated. So the variance stays exact, and
//! a kernel sum errs by the fourth power of a run's width in bandwidths.
//!
//! The bandwidth and the scale are not yet known, so a run is short in three ways at once: in plain
//! width, in width on a logarithmic scale, and in weight. Spikes, isolated values and both extremes
//! stay as they are.

use std::ops::Range;

use super::super::cap::cap;
use super::super::gather::gather;
use super::super::log_scale::{LogScale, MANY_VALUES};
use super::super::samples::Sample;
use crate::error::Result;
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::{Context, is_worth_threads, thread_limit};

/// The most runs that each of the three limits makes. Each run leaves two points.
const RUNS_BY_WIDTH: usize = MANY_VALUES / 4;
const RUNS_BY_LOG_WIDTH: usize = MANY_VALUES / 16;
pub(super) const RUNS_BY_WEIGHT: usize = MANY_VALUES / 8;
/// So many values show where a sample crowds.
const CROWD_PROBES: usize = 256;

/// Rising values with positive weights.
#[derive(Debug, Clone, Default)]
pub(crate) struct Summary {
    pub values: Vec<f64>,
    pub weights: Vec<f64>,
    /// The root of the sum of the rows' squared weights.
    pub norm: f64,
    /// The widest run that was ever thinned, or zero if this is the sample itself.
    pub widest: f64,
    /// The same, as a share of the run's distance from where the values crowd.
    pub widest_on_log_scale: f64,
}

/// A summary of each class and feature. A feature's `fineness` multiplies the points that it keeps.
pub(crate) fn summarise(
    data: &Dataset,
    fineness: &[usize],
    context: &Context,
) -> Result<Vec<Summary>> {
    let features = data.n_features();
    ensure_memory("a table of classes by features", &[40, data.n_classes(), features])?;
    let gathered = gather(data, 0..features, data.n_classes(), true, context)?;
    let longest = gathered.places.iter().map(|place| place[1]).max().unwrap_or(0);
    ensure_memory("the summaries", &[2 * gathered.values.len() + 6 * longest * thread_limit()])?;
    let threaded = is_worth_threads(20 * gathered.values.len());
    context.map(threaded, gathered.places.iter().enumerate(), |(position, &place)| {
        let sample = Sample::at(&gathered.values, place)?;
        let (values, weights) = sample.without_ties()?;
        let norm = sample.total() / gathered.effective_sizes[position].max(1.0).sqrt();
        let summary = Summary { values, weights, norm, ..Summary::default() };
        Ok(summary.thinned(fineness[position % features]))
    })
}

/// The summaries of all the `parts`' rows together. Each part has as many.
pub(crate) fn merge(
    parts: &[Vec<Summary>],
    fineness: &[usize],
    context: &Context,
) -> Result<Vec<Summary>> {
    let points: usize = parts.iter().flatten().map(|summary| summary.values.len()).sum();
    ensure_memory("merging the summaries", &[8, points])?;
    context.map(is_worth_threads(60 * points), 0..parts.first().map_or(0, Vec::len), |position| {
        let own = Vec::from_iter(parts.iter().map(|part| &part[position]));
        Ok(Summary::joined(&own)?.thinned(fineness[position % fineness.len()]))
    })
}

impl Summary {
    /// From values and their weights, in any order.
    pub(super) fn of(mut points: Vec<[f64; 2]>) -> Self {
        // This sort merges the stretches that are already in order.
        points.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let room = || Vec::with_capacity(points.len());
        let mut summary = Self { values: room(), weights: room(), ..Self::default() };
        points.into_iter().for_each(|[value, weight]| summary.push(value, weight));
        summary
    }

    pub(super) fn joined(parts: &[&Self]) -> Result<Self> {
        let count = parts.iter().map(|part| part.values.len()).sum();
        ensure_memory("merging the summaries", &[8, count])?;
        let mut points = Vec::with_capacity(count);
        for Self { values, weights, .. } in parts {
            points.extend(values.iter().zip(weights).map(|(&value, &weight)| [value, weight]));
        }
        let mut whole = Self::of(points);
        for part in parts {
            whole.norm = whole.norm.hypot(part.norm);
            whole.widest = whole.widest.max(part.widest);
            whole.widest_on_log_scale = whole.widest_on_log_scale.max(part.widest_on_log_scale);
        }
        Ok(whole)
    }

    pub(super) fn sample(&self) -> Sample<'_> {
        Sample { values: &self.values, weights: Some(&self.weights) }
    }

    pub(super) fn is_thinned(&self) -> bool {
        self.widest > 0.0
    }

    /// Kish's effective number of rows.
    pub(super) fn effective_size(&self) -> f64 {
        (self.sample().total() / self.norm).powi(2)
    }

    pub(super) fn thinned(self, fineness: usize) -> Self {
        let values = &self.values[..];
        if values.len() <= fineness * MANY_VALUES {
            return self;
        }
        let probes = Vec::from_iter(values.iter().copied().step_by(values.len() / CROWD_PROBES));
        let LogScale { centre, width } = LogScale::around(&probes, 0.0);
        let log_width = |low: f64, high: f64| {
            let (below, above) = ((low - centre).abs(), (high - centre).abs());
            let ratio = (high - low) / (width + if below < above { below } else { above });
            // Any larger gap is cut anyway, and this one cannot overflow.
            if ratio < 1e3 { ratio } else { 1e3 }
        };
        let mut costs = vec![0.0; values.len()];
        charge(&mut costs, values, |low, high| high - low, fineness * RUNS_BY_WIDTH);
        charge(&mut costs, values, log_width, fineness * RUNS_BY_LOG_WIDTH);
        charge(&mut costs, &self.weights, |a, b| 0.5 * a + 0.5 * b, fineness * RUNS_BY_WEIGHT);
        // The extremes are runs of their own.
        [0, values.len() - 2, values.len() - 1].into_iter().for_each(|end| costs[end] = 1.0);

        let room = || Vec::with_capacity(fineness * MANY_VALUES);
        let mut thin = Self { values: room(), weights: room(), ..self };
        let (mut start, mut spent) = (0, 0.0);
        for (last, cost) in costs.into_iter().enumerate() {
            spent += cost;
            if spent < 1.0 {
                continue;
            }
            let run = start..last + 1;
            if run.len() <= 2 {
                run.for_each(|index| thin.push(values[index], self.weights[index]));
            } else {
                let (low, high) = (values[start], values[last]);
                thin.widest = thin.widest.max(high - low);
                thin.widest_on_log_scale = thin.widest_on_log_scale.max(log_width(low, high));
                self.quadrature(run).into_iter().for_each(|(value, own)| thin.push(value, own));
            }
            (start, spent) = (last + 1, 0.0);
        }
        thin
    }

    /// Two points within the `run` that have its weight and its first three moments.
    fn quadrature(&self, run: Range<usize>) -> [(f64, f64); 2] {
        let sample = self.sample().slice(run);
        let (low, high, span) = (sample.values[0], sample.values[sample.len() - 1], sample.span());
        // Distances are measured in spans, so that their cubes cannot overflow.
        let per_span = span.recip();
        let [total, first, second, third] =
            sample.entries().fold([0.0; 4], |[total, first, second, third], (value, weight)| {
                let place = (value - low) * per_span;
                let (once, square) = (weight * place, place * place);
                [total + weight, first + once, second + weight * square, third + once * square]
            });
        let [mean, second, third] = [first, second, third].map(|sum| sum / total);
        let variance = second - mean * mean;
        let shift = 0.5 * (third - mean * (3.0 * variance + mean * mean)) / variance;
        let radius = (variance + shift * shift).sqrt();
        let upper = 0.5 * (1.0 - shift / radius);
        let at = |place: f64| (low + place * span).max(low).min(high);
        if 0.0 < upper && upper < 1.0 {
            let middle = mean + shift;
            [(at(middle - radius), (1.0 - upper) * total), (at(middle + radius), upper * total)]
        } else {
            // Rounding has left the run no spread.
            [(at(mean), total), (high, 0.0)]
        }
    }

    /// Adds a value that is no lower than the last.
    #[inline(always)]
    fn push(&mut self, value: f64, weight: f64) {
        match self.weights.last_mut() {
            Some(last) if self.values.last() == Some(&value) => *last += weight,
            _ if weight > 0.0 => {
                self.values.push(value);
                self.weights.push(weight);
            }
            _ => {}
        }
    }
}

/// Adds to the cost of each step between two `items`, so that their `size` makes so many `runs`.
fn charge(costs: &mut [f64], items: &[f64], size: impl Fn(f64, f64) -> f64, runs: usize) {
    let sizes = Vec::from_iter(items.iter().zip(&items[1..]).map(|(&a, &b)| size(a, b)));
    let price = cap(&sizes, runs).recip().min(f64::MAX);
    costs.iter_mut().zip(sizes).for_each(|(cost, size)| *cost += size * price);
}
