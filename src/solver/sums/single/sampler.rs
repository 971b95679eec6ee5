//! Which rows and shares a sketch keeps. Each has a chance in proportion to what it says about its
//! score, and is divided by that chance.

use std::ops::Range;

use super::sketch::{Part, SampledRow, Share};
use super::{SingleRows, Sketch};
use crate::error::Result;
use crate::runtime::{Blocks, Context};
use crate::simd::*;
use crate::solver::loss::curvature;
use crate::solver::newton::Care;

/// Products of smaller shares could be subnormal, which is slow.
const LEAST_SHARE: f64 = 1e-12;
/// A sampled row keeps each share above one part in so many of its curvature.
const LEAST_DRAWS: f64 = 16.0;

impl Sketch {
    /// Samples `curvature`, which has each group's scores one group after another.
    pub fn new(
        curvature: &[Lanes],
        rows: &SingleRows,
        accuracy: f64,
        context: &Context,
    ) -> Result<Self> {
        let scores = rows.design.scores;
        let blocks = Blocks::new(rows.leverages.len(), 10 * scores, scores);
        let groups = |block: Range<usize>| {
            let own = curvature[block.start / LANES * scores..].chunks_exact(scores);
            own.zip(rows.leverages[block].chunks(LANES))
        };
        let totals = context.sum(blocks.iter(), scores, |block, totals| {
            let (mut diagonal, mut sums) = (Panels::default(), vec![Lanes::default(); scores]);
            diagonal.reshape(LANES, scores);
            for (shares, leverages) in groups(block) {
                curvature::diagonal(shares, &mut diagonal);
                vectorized!(simd => {
                    let leverages = widened(simd, leverages);
                    for (sum, entry) in sums.iter_mut().zip(diagonal.group(0)) {
                        sum.add(entry.get(simd) * leverages);
                    }
                });
            }
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total = sum.0.iter().sum());
            Ok(())
        })?;
        let unit = (totals.iter().sum::<f64>() / rows.leverages.len() as f64).max(1e-290);
        let draws = draws_per_score(rows.design.width(), accuracy);
        let rates = Vec::from_iter(totals.iter().map(|total| draws / total.max(1e-290)));
        let parts = context.map(true, blocks.iter(), |block| {
            let mut sampler = Sampler {
                rates: &rates,
                unit,
                rng: fastrand::Rng::with_seed(block.start as u64),
                part: Part::default(),
                drawn: Default::default(),
            };
            for ((shares, leverages), first) in groups(block.clone()).zip(block.step_by(LANES)) {
                vectorized!(simd => sampler.draw(simd, first, shares, widened(simd, leverages)));
            }
            Ok(sampler.part)
        })?;
        Ok(Self { parts, unit })
    }
}

/// A step from m draws leaves about `width` / m of the gap, so the last steps get more.
fn draws_per_score(width: usize, accuracy: f64) -> f64 {
    (5.0 * width as f64 + 2500.0) * (Care::LOOSEST / accuracy).sqrt().clamp(1.0, 4.0)
}

#[inline(always)]
fn widened<S: Simd>(simd: S, values: &[f32]) -> Vector<S> {
    load(simd, &std::array::from_fn(|lane| values.get(lane).map_or(0.0, |&x| x.into())))
}

struct Sampler<'a> {
    /// For each score, the draws that a unit of curvature earns.
    rates: &'a [f64],
    /// [`Sketch::unit`].
    unit: f64,
    rng: fastrand::Rng,
    part: Part,
    /// The shares drawn so far from each of eight rows.
    drawn: [Vec<Share>; LANES],
}

impl Sampler<'_> {
    /// Samples eight rows, and then the shares of those that it took.
    #[inline(always)]
    fn draw<S: Simd>(&mut self, simd: S, first: usize, shares: &[Lanes], leverages: Vector<S>) {
        let zero = splat(simd, 0.0);
        let (mut largest, mut leader, mut leading_rate) = (zero, zero, zero);
        let (mut others, mut draws, mut leading_draws) = (zero, zero, zero);
        for (score, (share, &rate)) in shares.iter().zip(self.rates).enumerate() {
            let (share, leads) = (share.get(simd), share.get(simd).simd_gt(largest));
            others += share.min(largest);
            draws += leads.select(leading_draws, share * rate);
            leading_draws = leads.select(share * rate, leading_draws);
            leader = leads.select(zero + score as f64, leader);
            leading_rate = leads.select(zero + rate, leading_rate);
            largest = largest.max(share);
        }
        let chances = (others.mul_add(leading_rate, draws) * leverages).min(1.0);
        let mut dice = || load(simd, &std::array::from_fn(|_| self.rng.f64()));
        let (is_taken, mut credit) = (dice().simd_lt(chances), dice());
        if !is_taken.any_true() {
            return;
        }
        let boost = is_taken.select(chances.recip(), zero);
        // The rarer a row's draws, the more their sum strays from that of its shares.
        let least_rate = is_taken.select((largest + others).recip() * LEAST_DRAWS, zero);
        let (weight, least_share) = (leverages * boost, LEAST_SHARE * self.unit);
        let least_rate = least_rate.max(weight * leading_rate);
        for (score, (share, &rate)) in shares.iter().zip(self.rates).enumerate() {
            let is_minor = !leader.simd_eq(score as f64) & share.get(simd).simd_gt(least_share);
            let share = is_minor.select(share.get(simd), zero);
            let chance = (share * (weight * rate).max(least_rate)).min(1.0);
            credit += chance;
            let is_drawn = credit.simd_ge(1.0);
            credit = is_drawn.select(credit - 1.0, credit);
            let values = (share * boost / (chance * self.unit)).to_array();
            for lane in lanes_in(is_drawn.to_bitmask()) {
                self.drawn[lane].push(Share { score: score as u32, value: values[lane] as f32 });
            }
        }
        let (leader, largest) = (leader.to_array(), (largest * boost / self.unit).to_array());
        for (lane, drawn) in
            self.drawn.iter_mut().enumerate().filter(|(_, drawn)| !drawn.is_empty())
        {
            let Part { rows, shares } = &mut self.part;
            let others: f64 = drawn.iter().map(|share| f64::from(share.value)).sum();
            let (start, inverse) = (shares.len(), (largest[lane] + others).recip() as f32);
            shares.push(Share { score: leader[lane] as u32, value: 0.0 });
            shares.append(drawn);
            rows.push(SampledRow { row: first + lane, shares: start..shares.len(), inverse });
        }
    }
}
