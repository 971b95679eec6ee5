//! A column cut into levels: its categories, or narrow bands of its ranks, and lastly its gaps.
//!
//! Numbers are placed on a grid of the normal scores of their ranks. A ratio of densities is the
//! same on any such scale, but on this one a single bandwidth suits a skewed column, and a kernel
//! sum is a short convolution.

use std::f64::consts::FRAC_1_SQRT_2;
use std::sync::LazyLock;

use crate::error::Result;
use crate::linalg::dot;
use crate::matrix::Dataset;
use crate::naive_bayes::kde::samples::{Sample, Samples};
use crate::runtime::Context;

/// A step is half the bandwidth of a million rows.
const STEPS_PER_UNIT: f64 = 32.0;
/// The step of the median. The grid ends five standard deviations either side.
const MIDDLE: usize = 160;
const STEPS: usize = 2 * MIDDLE + 1;

/// The share of a normal distribution that lies below the upper edge of each step but the last.
static EDGES: LazyLock<[f64; STEPS - 1]> = LazyLock::new(|| {
    let edge = |step| normal_score(step) + 0.5 / STEPS_PER_UNIT;
    std::array::from_fn(|step| 0.5 * libm::erfc(-edge(step) * FRAC_1_SQRT_2))
});

fn normal_score(step: usize) -> f64 {
    (step as f64 - MIDDLE as f64) / STEPS_PER_UNIT
}

pub(super) struct Levels {
    /// The value that stands for each level. They rise, and end with NaN for the gaps.
    pub knots: Vec<f64>,
    /// Each level's share of the weight.
    pub shares: Vec<f64>,
    pub of_row: Vec<u32>,
    /// Where each level of numbers is on the grid. Categories have no order, and so no steps.
    steps: Vec<usize>,
    /// Whether each category is held by a single row, as in a column of names.
    pub is_lone: Vec<bool>,
}

impl Levels {
    pub fn new(
        data: &Dataset,
        column: usize,
        is_categorical: bool,
        context: &Context,
    ) -> Result<Self> {
        let sorted = Samples::pooled(data, column, context)?;
        let (mut knots, mut tops, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        if is_categorical {
            knots.extend_from_slice(sorted.get(0)?.values);
            knots.dedup();
            tops.clone_from(&knots);
        } else {
            for RankBand { step, low, high } in bands(sorted.get(0)?) {
                knots.push(low.midpoint(high));
                tops.push(high);
                steps.push(step);
            }
        }
        knots.push(f64::NAN);

        let level_of = |row| match data.x.get(row, column) {
            value if value.is_nan() => tops.len() as u32,
            value => tops.partition_point(|&top| top < value) as u32,
        };
        let of_row: Vec<u32> = (0..data.rows()).map(level_of).collect();
        let (mut shares, mut holders) = (vec![0.0; knots.len()], vec![0usize; knots.len()]);
        for (row, &level) in of_row.iter().enumerate() {
            shares[level as usize] += data.weight(row);
            holders[level as usize] += 1;
        }
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        let is_lone = holders.iter().map(|&holders| is_categorical && holders == 1).collect();
        Ok(Self { knots, shares, of_row, steps, is_lone })
    }

    pub fn len(&self) -> usize {
        self.knots.len()
    }

    /// Whether the column is numbers that vary.
    pub fn is_ordered(&self) -> bool {
        self.steps.len() > 1
    }

    /// The normal score of a level, or zero for the gaps.
    #[inline]
    pub fn score(&self, level: usize) -> f64 {
        self.steps.get(level).map_or(0.0, |&step| normal_score(step))
    }

    /// Turns series of sums by level into sums under a Gaussian of height 1.
    pub fn smooth(&self, sums: &[f64], bandwidth: f64) -> Vec<f64> {
        let mut sums = sums.to_vec();
        let [first, .., last] = self.steps[..] else { return sums };
        let (span, reach) = (last - first, (bandwidth * STEPS_PER_UNIT).max(f64::MIN_POSITIVE));
        // Beyond twelve bandwidths the kernel is below 1e-31, and its products could be subnormal.
        let height = |index: usize| match index.abs_diff(span) as f64 / reach {
            distance @ ..12.0 => (-0.5 * distance * distance).exp(),
            _ => 0.0,
        };
        let kernel = Vec::from_iter((0..=2 * span).map(height));
        let mut grid = vec![0.0; span + 1];
        for sums in sums.chunks_exact_mut(self.len()) {
            sums.iter().zip(&self.steps).for_each(|(&sum, step)| grid[step - first] = sum);
            for (sum, step) in sums.iter_mut().zip(&self.steps) {
                *sum = dot(&grid, &kernel[last - step..]);
            }
        }
        sums
    }
}

/// The values whose ranks fall on one step of the grid.
struct RankBand {
    step: usize,
    low: f64,
    high: f64,
}

/// Tied values share their middle rank.
fn bands(sample: Sample) -> Vec<RankBand> {
    let (total, mut bands) = (sample.total(), Vec::<RankBand>::new());
    let (mut start, mut below, mut step) = (0, 0.0, 0);
    for ties in sample.values.chunk_by(|a, b| a == b) {
        let weight = sample.slice(start..start + ties.len()).total();
        while EDGES.get(step).is_some_and(|edge| edge * total < below + 0.5 * weight) {
            step += 1;
        }
        match bands.last_mut() {
            Some(band) if band.step == step => band.high = ties[0],
            _ => bands.push(RankBand { step, low: ties[0], high: ties[0] }),
        }
        (start, below) = (start + ties.len(), below + weight);
    }
    bands
}
