//! The log loss and its derivatives with respect to the scores, accurate when they are tiny.

use std::ops::Range;

use crate::matrix::Dataset;
use crate::response::largest;
use crate::simd::*;

/// The class and weight of each row of a tile. Spare lanes weigh nothing.
#[derive(Default)]
pub(super) struct Labels(Panels);

impl Labels {
    pub fn load(&mut self, data: &Dataset, rows: Range<usize>) {
        self.0.reshape(rows.len(), 2);
        vectorized!(_ => {
            for (group, start) in rows.clone().step_by(LANES).enumerate() {
                let (classes, weights) = data.labels::<LANES>(start..rows.end.min(start + LANES));
                self.0.group_mut(group).copy_from_slice(&[Lanes(classes), Lanes(weights)]);
            }
        });
    }

    #[inline(always)]
    pub fn classes(&self, group: usize) -> &Lanes {
        self.0.at(group, 0)
    }

    #[inline(always)]
    pub fn weights(&self, group: usize) -> &Lanes {
        self.0.at(group, 1)
    }
}

/// What [`differentiate`] gives for every row at `point`, group after group.
pub(super) struct Curvature {
    pub point: Vec<f64>,
    pub lanes: Vec<Lanes>,
    pub scores: usize,
}

impl Curvature {
    /// Compares bits, so that even a point with a NaN equals itself.
    pub fn is_at(&self, point: &[f64]) -> bool {
        bytemuck::cast_slice::<f64, u64>(&self.point) == bytemuck::cast_slice::<f64, u64>(point)
    }

    pub fn at(&self, row: usize, score: usize) -> f64 {
        self.lanes[row / LANES * self.scores + score].0[row % LANES]
    }

    /// The weighted second derivative of a row's loss in one score.
    pub fn diagonal(&self, data: &Dataset, row: usize, score: usize) -> f64 {
        let value = self.at(row, score);
        if self.scores == 1 { value } else { data.weight(row) * value * (1.0 - value) }
    }

    pub fn starting_at(&self, row: usize) -> &[Lanes] {
        &self.lanes[row / LANES * self.scores..]
    }
}

/// Returns the weighted loss, and turns `scores` into its gradient.
///
/// `curvature` receives the weighted second derivative for one score, and the probabilities for
/// several.
pub(super) fn differentiate(scores: &mut Panels, labels: &Labels, curvature: &mut Panels) -> f64 {
    curvature.reshape(scores.rows(), scores.columns());
    vectorized!(simd => match scores.columns() {
        1 => binary(simd, scores, labels, curvature),
        _ => softmax(simd, scores, labels, curvature),
    })
}

#[inline(always)]
fn binary<S: Simd>(simd: S, scores: &mut Panels, labels: &Labels, curvature: &mut Panels) -> f64 {
    // Two short loops overlap their iterations better than one long one.
    for group in 0..scores.groups() {
        curvature.at_mut(group, 0).set(exp(-scores.at(group, 0).get(simd).abs()));
    }
    let mut loss = splat(simd, 0.0);
    for group in 0..scores.groups() {
        let (weight, odds) = (labels.weights(group).get(simd), curvature.at(group, 0).get(simd));
        let sign = labels.classes(group).get(simd).mul_add(-2.0, 1.0);
        let mistake = sign * scores.at(group, 0).get(simd);
        let likely = (odds + 1.0).recip();
        let unlikely = odds * likely;
        loss = weight.mul_add(mistake.max(0.0) + ln_1p(odds, likely), loss);
        scores.at_mut(group, 0).set(sign * weight * mistake.simd_gt(0.0).select(likely, unlikely));
        curvature.at_mut(group, 0).set(weight * likely * unlikely);
    }
    loss.reduce_sum()
}

#[inline(always)]
fn softmax<S: Simd>(
    simd: S,
    scores: &mut Panels,
    labels: &Labels,
    probabilities: &mut Panels,
) -> f64 {
    let zero = splat(simd, 0.0);
    let mut loss = zero;
    for group in 0..scores.groups() {
        let (scores, probabilities) = (scores.group_mut(group), probabilities.group_mut(group));
        let (classes, weight) = (labels.classes(group).get(simd), labels.weights(group).get(simd));
        let largest = largest(simd, scores);
        // The true class is kept apart, because 1 - p would lose a small loss to rounding.
        let (mut shortfall, mut own, mut others) = (zero, zero, zero);
        for (class, (score, probability)) in scores.iter().zip(probabilities.iter_mut()).enumerate()
        {
            let (shifted, is_own) = (score.get(simd) - largest, classes.simd_eq(class as f64));
            let odds = exp(shifted);
            (shortfall, own) = (is_own.select(-shifted, shortfall), is_own.select(odds, own));
            others += is_own.select(zero, odds);
            probability.set(odds);
        }
        let inverse = (own + others).recip();
        loss = weight.mul_add(shortfall + ln_1p(others + (own - 1.0), inverse), loss);
        for (class, (score, probability)) in scores.iter_mut().zip(probabilities).enumerate() {
            let odds = probability.get(simd);
            score.set(classes.simd_eq(class as f64).select(-others, odds) * (weight * inverse));
            probability.set(odds * inverse);
        }
    }
    loss.reduce_sum()
}

/// Sets `out`, which has its shape, to the Hessian's diagonal, given each group's `curvature`.
pub(super) fn diagonal(out: &mut Panels, labels: &Labels, curvature: &[Lanes]) {
    let count = out.columns();
    vectorized!(simd => {
        for (group, curvature) in curvature.chunks_exact(count).take(out.groups()).enumerate() {
            let weight = labels.weights(group).get(simd);
            for (out, value) in out.group_mut(group).iter_mut().zip(curvature) {
                let value = value.get(simd);
                out.set(if count == 1 { value } else { weight * value * (-value + 1.0) });
            }
        }
    });
}

/// Multiplies changes of the scores by the loss's Hessian, given each group's `curvature`.
pub(super) fn curve(changes: &mut Panels, labels: &Labels, curvature: &[Lanes]) {
    let count = changes.columns();
    vectorized!(simd => {
        for (group, curvature) in curvature.chunks_exact(count).take(changes.groups()).enumerate() {
            let changes = changes.group_mut(group);
            if let [change] = changes {
                change.set(change.get(simd) * curvature[0].get(simd));
                continue;
            }
            let mut mean = splat(simd, 0.0);
            for (change, probability) in changes.iter().zip(curvature) {
                mean = change.get(simd).mul_add(probability.get(simd), mean);
            }
            let weight = labels.weights(group).get(simd);
            for (change, probability) in changes.iter_mut().zip(curvature) {
                change.set((change.get(simd) - mean) * probability.get(simd) * weight);
            }
        }
    });
}
