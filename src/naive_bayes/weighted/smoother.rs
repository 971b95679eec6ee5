//! The Gaussian kernel that shares each level's rows with its neighbours.
//!
//! Normal scores set the outermost rows so far apart that each would stand alone under its kernel,
//! and the last row would decide a whole tail. So the kernel works on a scale whose tails are
//! drawn in, until it covers enough rows everywhere.

use super::levels::{Levels, MIDDLE, STEPS, STEPS_PER_UNIT};
use crate::linalg::dot;

/// A kernel in a tail covers this many observations, and half as many at the very end.
const COVERED_IN_A_TAIL: f64 = 150.0;
/// In a small table, it covers at most this share of what it does at the median.
const GREATEST_TAIL_SHARE: f64 = 0.25;

pub(super) struct Smoother {
    /// How much wider the caller wants it than the rule does.
    pub adjust: f64,
    /// In steps of the grid.
    bandwidth: f64,
    /// Where each step of the grid lies once the tails are drawn in.
    places: [usize; STEPS],
}

impl Smoother {
    /// The kernel for so many observations.
    pub fn new(size: f64, adjust: f64) -> Self {
        // Scott's rule, for scores whose standard deviation is 1.
        let bandwidth = 1.06 * size.powf(-0.2);
        let covered_at_the_median = size * bandwidth;
        let least_density = (COVERED_IN_A_TAIL / covered_at_the_median).min(GREATEST_TAIL_SHARE);
        let (mut places, mut distance) = ([MIDDLE; STEPS], 0.0);
        for step in 1..=MIDDLE {
            let score = (step as f64 - 0.5) / STEPS_PER_UNIT;
            distance += ((-0.5 * score * score).exp() / least_density).min(1.0);
            places[MIDDLE - step] -= f64::round(distance) as usize;
            places[MIDDLE + step] += f64::round(distance) as usize;
        }
        Self { adjust, bandwidth: adjust * bandwidth * STEPS_PER_UNIT, places }
    }

    /// How far a level lies from the median, in standard deviations. The gaps are at zero.
    pub fn score(&self, levels: &Levels, level: usize) -> f64 {
        let place = levels.steps.get(level).map_or(MIDDLE, |&step| self.places[step]);
        (place as f64 - MIDDLE as f64) / STEPS_PER_UNIT
    }

    /// Turns series of sums by level into sums under a kernel of height 1, and of `width` bandwidths.
    pub fn smooth(&self, levels: &Levels, sums: &[f64], width: f64) -> Vec<f64> {
        let mut sums = sums.to_vec();
        let places = Vec::from_iter(levels.steps.iter().map(|&step| self.places[step]));
        let [first, .., last] = places[..] else { return sums };
        let (span, reach) = (last - first, (width * self.bandwidth).max(f64::MIN_POSITIVE));
        // Beyond twelve bandwidths the kernel is below 1e-31, and its products could be subnormal.
        let height = |index: usize| match index.abs_diff(span) as f64 / reach {
            distance @ ..12.0 => (-0.5 * distance * distance).exp(),
            _ => 0.0,
        };
        let kernel = Vec::from_iter((0..=2 * span).map(height));
        let mut grid = vec![0.0; span + 1];
        for sums in sums.chunks_exact_mut(levels.len()) {
            grid.fill(0.0);
            sums.iter().zip(&places).for_each(|(sum, place)| grid[place - first] += sum);
            for (sum, place) in sums.iter_mut().zip(&places) {
                *sum = dot(&grid, &kernel[last - place..]);
            }
        }
        sums
    }
}
