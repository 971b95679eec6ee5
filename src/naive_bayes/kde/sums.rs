//! Kernel sums taken value by value: the definition that the faster paths must match.

use super::samples::Sample;
use crate::simd::*;

/// A point at which Gaussian kernels are summed.
///
/// Every term is divided by the kernel of the nearest value, so a far tail cannot underflow.
#[derive(Debug, Clone, Copy)]
pub(super) struct QueryPoint {
    pub point: f64,
    /// 1 / (√2 · bandwidth): in this unit a kernel is `exp(-distance²)`.
    pub scale: f64,
    /// The squared distance to the nearest value.
    pub nearest: f64,
}

impl QueryPoint {
    #[inline(always)]
    pub fn distance(&self, value: f64) -> f64 {
        (value - self.point) * self.scale
    }

    pub fn sum(&self, sample: Sample) -> f64 {
        vectorized!(simd => {
            let (values, last_values) = sample.values.as_chunks();
            let mut sum = splat(simd, 0.0);
            if let Some(weights) = sample.weights {
                for (values, weights) in values.iter().zip(weights.as_chunks().0) {
                    sum = self.kernels(load(simd, values)).mul_add(load(simd, weights), sum);
                }
            } else {
                // Two at a time, because one exponential is too long a chain to fill the core.
                let (pairs, odd) = values.as_chunks();
                for [a, b] in pairs {
                    sum += self.kernels(load(simd, a)) + self.kernels(load(simd, b));
                }
                for values in odd {
                    sum += self.kernels(load(simd, values));
                }
            }
            if !last_values.is_empty() {
                let last = sample.slice(values.len() * LANES..sample.len());
                let weights = last.weights.map_or(splat(simd, 1.0), |weights| load_padded(simd, weights, 0.0));
                sum = self.kernels(load_padded(simd, last_values, f64::INFINITY)).mul_add(weights, sum);
            }
            sum.reduce_sum()
        })
    }

    #[inline(always)]
    fn kernels<S: Simd>(&self, values: Vector<S>) -> Vector<S> {
        let distance = (values - self.point) * self.scale;
        // Not fused: the nearest value must give exactly zero, however far away it is.
        exp(-(distance * distance) + self.nearest)
    }
}

/// The piece `constant + linear · u + square · u²` of a kernel, with `u = (value - point) / reach`.
#[derive(Debug, Clone, Copy)]
pub(super) struct KernelPiece {
    pub point: f64,
    pub reach: f64,
    pub terms: [f64; 3],
}

impl KernelPiece {
    #[inline(always)]
    pub fn at(&self, u: f64) -> f64 {
        self.terms[0] + u * (self.terms[1] + u * self.terms[2])
    }

    /// The piece at values that lie these `distances` above the point.
    #[inline(always)]
    pub fn at_each<S: Simd>(&self, distances: Vector<S>) -> Vector<S> {
        let u = distances * self.reach.recip();
        u.mul_add(self.terms[2], self.terms[1]).mul_add(u, self.terms[0])
    }

    pub fn sum(&self, sample: Sample) -> f64 {
        vectorized!(simd => {
            let mut sum = splat(simd, 0.0);
            for start in (0..sample.len()).step_by(LANES) {
                let (values, weights) = sample.vectors(simd, start);
                sum += weights * self.at_each(values - self.point);
            }
            sum.reduce_sum()
        })
    }
}
