//! Running sums of 1, t and t² over a sorted sample, which give a polynomial kernel's sum at once.
//!
//! The kernel's support covers whole blocks of values, whose sums are a difference of two running
//! sums, and a part of a block at each end. The running sums start in the middle of the sample, so
//! a far value spoils none but those beyond it. A query that would lose too much to cancellation
//! is left to the tree.

use super::samples::Sample;
use super::sums::KernelPiece;
use crate::simd::*;

const BLOCK: usize = 4 * LANES;
/// Bounds the rounding of a sum, as a share of the terms that cancel in it.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

#[derive(Clone, Copy)]
pub(super) struct RunningSums<'a> {
    sample: Sample<'a>,
    /// The first value of each block.
    firsts: &'a [f64],
    /// `Σ weight · t^k` from the middle block to the start of each, negated below the middle. Here
    /// `t` is a value's distance above the middle block's first, in reaches of the kernel.
    sums: &'a [[f64; 3]],
}

/// The numbers that [`RunningSums::read`] takes.
pub(super) fn build(sample: Sample, reach: f64) -> Vec<f64> {
    let firsts = Vec::from_iter(sample.values.iter().step_by(BLOCK).copied());
    let (middle, mut sums) = (firsts.len() / 2, vec![[0.0; 3]; firsts.len()]);
    let block_sums = |block: usize| {
        vectorized!(simd => {
            let mut sums = [splat(simd, 0.0); 3];
            for start in (block * BLOCK..(block + 1) * BLOCK).step_by(LANES) {
                let (values, weights) = sample.vectors(simd, start);
                let t = (values - firsts[middle]) / reach;
                sums = [sums[0] + weights, sums[1] + weights * t, sums[2] + weights * t * t];
            }
            [sums[0].reduce_sum(), sums[1].reduce_sum(), sums[2].reduce_sum()]
        })
    };
    let (mut above, mut below) = (Compensated::default(), Compensated::default());
    for block in middle + 1..sums.len() {
        sums[block] = above.add(block_sums(block - 1));
    }
    for block in (0..middle).rev() {
        sums[block] = below.add(block_sums(block)).map(|sum| -sum);
    }
    [&firsts, sums.as_flattened()].concat()
}

/// Kahan's summation, whose error does not grow with the number of terms.
#[derive(Default)]
struct Compensated {
    sums: [f64; 3],
    excess: [f64; 3],
}

impl Compensated {
    fn add(&mut self, terms: [f64; 3]) -> [f64; 3] {
        for ((sum, excess), term) in self.sums.iter_mut().zip(&mut self.excess).zip(terms) {
            let (before, term) = (*sum, term - *excess);
            *sum += term;
            *excess = (*sum - before) - term;
        }
        self.sums
    }
}

impl<'a> RunningSums<'a> {
    pub fn read(sample: Sample<'a>, numbers: &'a [f64]) -> Option<Self> {
        let blocks = sample.len().div_ceil(BLOCK);
        let (firsts, sums) = numbers.split_at_checked(blocks)?;
        (blocks > 0 && sums.len() == 3 * blocks).then_some(Self {
            sample,
            firsts,
            sums: sums.as_chunks().0,
        })
    }

    /// The sum of `piece` over the values whose distance above its point is strictly between
    /// `ends`, if its relative error is within `tolerance`.
    pub fn sum(&self, piece: &KernelPiece, ends: [f64; 2], tolerance: f64) -> Option<f64> {
        let [head, tail] = self.end_blocks(piece.point, ends);
        let partial = vectorized!(simd => {
            let of_head = self.sum_within(simd, head, piece, ends);
            let of_tail = self.sum_within(simd, tail, piece, ends);
            if head == tail { of_head } else { of_head + of_tail }.reduce_sum()
        });
        if tail <= head + 1 {
            return Some(partial);
        }
        let (low, high, [_, linear, square]) = (self.sums[head + 1], self.sums[tail], piece.terms);
        let u = (self.firsts[self.firsts.len() / 2] - piece.point) / piece.reach;
        let (factors, far) = ([piece.at(u), linear + 2.0 * square * u, square], 1.0 + u.abs());
        let sizes = [far * far, 2.0 * far, 1.0];
        let (mut sum, mut cancelled) = (partial, 0.0);
        for k in 0..3 {
            sum += factors[k] * (high[k] - low[k]);
            cancelled += sizes[k] * (high[k].abs() + low[k].abs());
        }
        (sum.is_finite() && ROUNDING * cancelled <= tolerance * sum).then_some(sum)
    }

    /// The blocks in which `ends` fall. The two searches take turns, so that each hides the
    /// other's waits for memory.
    #[inline(always)]
    fn end_blocks(&self, point: f64, [low, high]: [f64; 2]) -> [usize; 2] {
        let (mut head, mut tail, mut len) = (0, 0, self.firsts.len());
        while len > 1 {
            let half = len / 2;
            let distance = |block: usize| self.firsts[block + half] - point;
            head = std::hint::select_unpredictable(distance(head) <= low, head + half, head);
            tail = std::hint::select_unpredictable(distance(tail) < high, tail + half, tail);
            len -= half;
        }
        [head, tail]
    }

    #[inline(always)]
    fn sum_within<S: Simd>(
        &self,
        simd: S,
        block: usize,
        piece: &KernelPiece,
        [low, high]: [f64; 2],
    ) -> Vector<S> {
        let mut sum = splat(simd, 0.0);
        for start in (block * BLOCK..self.sample.len().min((block + 1) * BLOCK)).step_by(LANES) {
            let (values, weights) = self.sample.vectors(simd, start);
            let distances = values - piece.point;
            let terms = weights * piece.at_each(distances);
            let is_within = distances.simd_gt(low) & distances.simd_lt(high);
            sum += is_within.select(terms, splat(simd, 0.0));
        }
        sum
    }
}
