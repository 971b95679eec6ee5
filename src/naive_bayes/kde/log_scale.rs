//! A logarithmic scale for a feature whose tails no single bandwidth can cover.
//!
//! A rule fits the bandwidth to the middle half of a sample. In a long tail each value then stands
//! alone under its kernel, and the class of the nearest one outvotes every other feature. So such a
//! feature's kernels are placed on `width · asinh((x - centre) / width)`, which is linear where the
//! values crowd and logarithmic beyond (Wand, Marron and Ruppert 1991). The density is multiplied by
//! that function's slope, so it is still a density of `x`.

use std::f64::consts::LN_2;

use super::bandwidth::quantile;
use super::cap::cap;
use super::samples::{Sample, Samples};
use crate::error::Result;
use crate::memory::ensure_memory;
use crate::simd::*;

/// A tail is long if 98 % of a sample spans this many interquartile ranges. For a normal
/// distribution that is 3.4, for an exponential 4.2, and for the standard log-normal 7.
const LONG_TAIL: f64 = 8.0;
/// Fewer different values show no shape.
const FEWEST_VALUES: usize = 20;
/// With fewer different values, a spike is one of a few codes and not the foot of a tail.
const FEWEST_BESIDE_A_SPIKE: usize = 8;
/// The scale is linear over one in this many of the different values.
const LINEAR_SHARE: usize = 8;
/// A summary of blocks keeps this many different values. With more, the scale must rest on what a
/// summary keeps too, so that it is the same however the rows are cut.
pub(super) const MANY_VALUES: usize = 8192;
/// Many values are read as the means of so many bands of equal weight.
const BANDS: usize = 32;
/// Among many values, a spike weighs no more than one in this many.
const SPIKE_SHARE: usize = 256;
/// Bands whose spans differ by less than this are equally crowded.
const BAND_TOLERANCE: f64 = 0.1;
/// A narrower linear part would make the bandwidth too small to use.
const LEAST_WIDTH: f64 = 1e-280;

#[derive(Debug, Clone, Copy)]
pub(crate) struct LogScale {
    pub centre: f64,
    pub width: f64,
}

/// Whether the sample has a long tail. Beside a value that fills its middle half, any tail is long.
pub(super) fn has_long_tail(sample: Sample) -> bool {
    let size = sample.total();
    let range = |end: f64| quantile(sample, size, 1.0 - end) - quantile(sample, size, end);
    let has_values = |count: usize| sample.values.chunk_by(|a, b| a == b).nth(count - 1).is_some();
    has_values(FEWEST_BESIDE_A_SPIKE)
        && match range(0.25) {
            0.0 => true,
            middle => has_values(FEWEST_VALUES) && range(0.01) > LONG_TAIL * middle,
        }
}

/// The mean of each of [`BANDS`] stretches of equal weight, with spikes cut down.
fn band_means(values: &[f64], weights: &[f64]) -> [f64; BANDS] {
    let cap = cap(weights, SPIKE_SHARE);
    // Sums of distances keep the digits that sums of times since 1970 would lose.
    let origin = values[0].max(0.0) + values[values.len() - 1].min(0.0);
    let (mut means, mut band, mut room) = ([0.0; BANDS], 0, 1.0);
    for (value, weight) in values.iter().zip(weights) {
        let mut share = (weight / cap).min(1.0) * (BANDS as f64 / SPIKE_SHARE as f64);
        if share > room && band + 1 < BANDS {
            means[band] += room * (value - origin);
            (share, band, room) = (share - room, band + 1, 1.0);
        }
        means[band] += share * (value - origin);
        room -= share;
    }
    means.map(|mean| origin + mean)
}

impl LogScale {
    /// The scale that is linear where the different values of the only sample crowd most.
    pub(super) fn fit(pooled: &Samples) -> Result<Self> {
        let (values, weights) = pooled.get(0)?.without_ties()?;
        Ok(match pooled.are_thinned || values.len() > MANY_VALUES {
            true => Self::around(&band_means(&values, &weights), BAND_TOLERANCE),
            // Evenly spaced values tie, and rounding must not choose among them.
            false => Self::around(&values, 1e-6),
        })
    }

    /// Linear over the first stretch of rising `values` that is within `tolerance` of the shortest.
    pub(super) fn around(values: &[f64], tolerance: f64) -> Self {
        let spans = || values.iter().zip(&values[values.len() / LINEAR_SHARE..]);
        let least = spans().map(|(low, high)| high - low).fold(f64::INFINITY, f64::min);
        let first = spans().find(|&(low, high)| high - low <= (1.0 + tolerance) * least);
        let centre = first.map_or(0.0, |(low, &high)| low.midpoint(high));
        Self { centre, width: (0.5 * least).max(LEAST_WIDTH) }
    }

    pub(super) fn is_usable(self) -> bool {
        self.centre.abs() <= 1e300 && (LEAST_WIDTH..=1e300).contains(&self.width)
    }

    pub(super) fn apply(self, value: f64) -> f64 {
        let offset = value - self.centre;
        self.width
            * match offset / self.width {
                ratio if ratio.is_finite() => libm::asinh(ratio),
                ratio => (LN_2 + offset.abs().ln() - self.width.ln()).copysign(ratio),
            }
    }

    pub(super) fn log_slope(self, value: f64) -> f64 {
        self.width.ln() - self.width.hypot(value - self.centre).ln()
    }

    /// Each point on the scale, and the slope there, which is zero if the point is too far to place.
    #[inline(always)]
    pub(super) fn apply_to<S: Simd>(self, simd: S, points: Vector<S>) -> (Vector<S>, Vector<S>) {
        let ratios = (points - self.centre) / self.width;
        let roots = ratios.mul_add(ratios, 1.0).sqrt();
        ((ln(ratios.abs() + roots) * self.width).copysign(ratios), splat(simd, 1.0) / roots)
    }

    /// Sorted `values` on the scale.
    pub(super) fn apply_to_all(self, values: &[f64]) -> Result<Vec<f64>> {
        ensure_memory("the training values on a logarithmic scale", &[values.len()])?;
        // Rounding must not put two near values out of order.
        let mut last = f64::NEG_INFINITY;
        let rising = |&value: &f64| {
            last = last.max(self.apply(value));
            last
        };
        Ok(values.iter().map(rising).collect())
    }
}
