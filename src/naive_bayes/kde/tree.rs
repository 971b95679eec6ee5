//! A binary tree of moments over a sorted sample, which sums whole stretches of kernels at once.
//!
//! A node's moments are `Σ weight · t^k`, with its values mapped onto `t` in [-1, 1]. They give a
//! polynomial kernel exactly, and a Gaussian by its Hermite series with a bound on the remainder.

use std::f64::consts::SQRT_2;
use std::ops::Range;

use super::samples::Sample;
use super::sums::{KernelPiece, QueryPoint};
use crate::simd::*;

pub(super) const TERMS: usize = 12;
pub(super) type Powers = [f64; TERMS];

/// Values in a leaf. Leaves store nothing, so the tree takes under a fifth of the sample's room.
const LEAF: usize = 64;

pub(super) fn node_count(values: usize) -> usize {
    values.div_ceil(LEAF).saturating_sub(1)
}

/// `Σ weight · position(value)^k` for each `k`, where `position` is `value · slope` after `origin`
/// is taken off, plus `offset`.
#[inline(always)]
pub(super) fn power_sums<S: Simd>(
    simd: S,
    sample: Sample,
    origin: f64,
    slope: f64,
    offset: f64,
) -> Powers {
    let mut sums = [splat(simd, 0.0); TERMS];
    for start in (0..sample.len()).step_by(LANES) {
        let (values, weights) = sample.vectors(simd, start);
        let t = (values - origin).mul_add(slope, offset);
        let mut powers = [weights, weights * t];
        for pair in sums.as_chunks_mut::<2>().0 {
            *pair = [pair[0] + powers[0], pair[1] + powers[1]];
            powers = [powers[0] * (t * t), powers[1] * (t * t)];
        }
    }
    let mut totals = [0.0; TERMS];
    for k in 0..TERMS {
        totals[k] = sums[k].reduce_sum();
    }
    totals
}

/// A stretch of whole leaves.
#[derive(Clone, Copy)]
struct Node {
    first: usize,
    end: usize,
}

impl Node {
    fn root(sample: Sample) -> Self {
        Self { first: 0, end: sample.len().div_ceil(LEAF) }
    }

    /// Where the node's moments are stored, and its two halves. `None` for a leaf.
    fn split(self) -> Option<(usize, [Self; 2])> {
        let middle = self.first.midpoint(self.end);
        (middle > self.first)
            .then(|| (middle - 1, [Self { end: middle, ..self }, Self { first: middle, ..self }]))
    }

    fn range(self, sample: Sample) -> Range<usize> {
        self.first * LEAF..sample.len().min(self.end * LEAF)
    }

    fn ends(self, sample: Sample) -> [f64; 2] {
        let range = self.range(sample);
        [sample.values[range.start], sample.values[range.end - 1]]
    }

    fn centre_and_radius(self, sample: Sample) -> (f64, f64) {
        let [low, high] = self.ends(sample);
        let centre = low.midpoint(high);
        (centre, (centre - low).max(high - centre).max(f64::MIN_POSITIVE))
    }
}

/// Fills `nodes`, which must number [`node_count`].
pub(super) fn build(sample: Sample, nodes: &mut [Powers]) {
    build_node(sample, Node::root(sample), nodes);
}

fn build_node(sample: Sample, node: Node, nodes: &mut [Powers]) {
    let Some((index, halves)) = node.split() else { return };
    let (centre, radius) = node.centre_and_radius(sample);
    for half in halves {
        build_node(sample, half, nodes);
    }
    let (Some((left, _)), Some((right, _))) = (halves[0].split(), halves[1].split()) else {
        let values = sample.slice(node.range(sample));
        nodes[index] = vectorized!(simd => power_sums(simd, values, centre, radius.recip(), 0.0));
        return;
    };
    let [left, right] = [(halves[0], left), (halves[1], right)].map(|(half, index)| {
        let (half_centre, half_radius) = half.centre_and_radius(sample);
        rescaled(nodes[index], half_radius / radius, (half_centre - centre) / radius)
    });
    nodes[index] = std::array::from_fn(|k| left[k] + right[k]);
}

/// The moments of `slope · t + offset`, from those of `t`.
fn rescaled(mut moments: Powers, slope: f64, offset: f64) -> Powers {
    let mut result = [0.0; TERMS];
    for k in 0..TERMS {
        result[k] = moments[0];
        for j in 0..TERMS - 1 {
            moments[j] = slope * moments[j + 1] + offset * moments[j];
        }
    }
    result
}

#[derive(Clone, Copy)]
pub(super) struct Tree<'a> {
    pub sample: Sample<'a>,
    pub nodes: &'a [Powers],
}

impl Tree<'_> {
    /// The exact sum of `piece` over the values in `range`.
    pub fn quadratic_sum(&self, piece: &KernelPiece, range: &Range<usize>) -> f64 {
        self.quadratic_sum_in(Node::root(self.sample), piece, range)
    }

    fn quadratic_sum_in(&self, node: Node, piece: &KernelPiece, range: &Range<usize>) -> f64 {
        let own = node.range(self.sample);
        let shared = own.start.max(range.start)..own.end.min(range.end);
        match node.split() {
            _ if shared.is_empty() => 0.0,
            None => piece.sum(self.sample.slice(shared)),
            Some((index, _)) if shared == own => {
                let (centre, radius) = node.centre_and_radius(self.sample);
                let (u, spread) = ((centre - piece.point) / piece.reach, radius / piece.reach);
                let ([_, linear, square], moments) = (piece.terms, &self.nodes[index]);
                moments[0] * piece.at(u)
                    + spread
                        * (moments[1] * (linear + 2.0 * square * u) + spread * moments[2] * square)
            }
            Some((_, halves)) => {
                halves.iter().map(|&half| self.quadratic_sum_in(half, piece, range)).sum()
            }
        }
    }

    /// The Gaussian sum over at least the values in `range`, within a relative error of `tolerance`.
    pub fn gaussian_sum(&self, query: &QueryPoint, range: Range<usize>, tolerance: f64) -> f64 {
        let mut walk = Walk { tree: *self, query, range, tolerance, sum: 0.0, error: 0.0 };
        walk.visit(Node::root(self.sample));
        walk.sum
    }
}

/// Visits near nodes first, so that the sum so far says how little the far ones matter.
struct Walk<'a> {
    tree: Tree<'a>,
    query: &'a QueryPoint,
    range: Range<usize>,
    tolerance: f64,
    sum: f64,
    /// A bound on the error so far.
    error: f64,
}

impl Walk<'_> {
    fn visit(&mut self, node: Node) {
        let sample = self.tree.sample;
        let own = node.range(sample);
        let shared = own.start.max(self.range.start)..own.end.min(self.range.end);
        match node.split() {
            _ if shared.is_empty() => {}
            None => self.sum += self.query.sum(sample.slice(shared)),
            Some((index, [left, right])) => {
                if !self.expand(node, &self.tree.nodes[index]) {
                    let right_is_nearer = self.query.point > left.ends(sample)[1];
                    for half in if right_is_nearer { [right, left] } else { [left, right] } {
                        self.visit(half);
                    }
                }
            }
        }
    }

    /// Adds the node's series to the sum, if its remainder is small enough.
    fn expand(&mut self, node: Node, moments: &Powers) -> bool {
        const FACTORIAL_12: f64 = 479_001_600.0;
        let (centre, radius) = node.centre_and_radius(self.tree.sample);
        let (distance, radius) = (self.query.distance(centre), radius * self.query.scale);
        // In bandwidths, the twelfth Hermite polynomial at y is at most (y² + 4.7)^6.
        let growth = 2.0 * radius * radius * (2.0 * (distance.abs() + radius).powi(2) + 4.7);
        if growth > 25.0 {
            return false;
        }
        let at_centre = (self.query.nearest - distance * distance).exp();
        let closest = (distance.abs() - radius).max(0.0);
        let at_closest = (self.query.nearest - closest * closest).exp();
        let error = moments[0] * at_closest * growth.powi(6) / FACTORIAL_12;

        let (y, step) = (-SQRT_2 * distance, SQRT_2 * radius);
        let (mut previous, mut current, mut series) = (0.0, 1.0, 0.0);
        for (k, moment) in moments.iter().enumerate() {
            series += current * moment;
            (previous, current) =
                (current, (y * current - step * previous) * (step / (k + 1) as f64));
        }
        let sum = self.sum + (at_centre * series).max(0.0);
        // No node may spend more than a small part of what is allowed, or later ones would starve.
        let allowed = self.tolerance * (sum - error);
        let is_accurate = error <= allowed / 8.0 && self.error + error <= allowed;
        if is_accurate {
            (self.sum, self.error) = (sum, self.error + error);
        }
        is_accurate
    }
}
