//! Probabilities from decision values.
//!
//! A sigmoid is fitted to held-out decisions for each pair of classes (Platt 1999; Lin, Lin and Weng
//! 2007), and the pairs are coupled by the second method of Wu, Lin and Weng (2004).

use super::pairs;
use crate::error::Result;
use crate::linalg::Cholesky;
use crate::runtime::Context;

/// How probabilities are estimated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Calibration {
    /// Platt scaling. The most probable class can differ from the predicted one.
    Platt,
    /// Sigmoids that pass through one half at the boundary, so that the two always agree.
    Consistent,
}

/// A held-out row's decision value, whether it is of the pair's first class, and its weight.
pub(super) struct Outcome {
    pub decision: f64,
    pub is_first: bool,
    pub weight: f64,
}

/// `[a, b]` such that the first class has probability `1 / (1 + exp(a · decision + b))`.
pub(super) fn fit_sigmoid(outcomes: &[Outcome], calibration: Calibration) -> [f64; 2] {
    // Weights are scaled to a mean of one, because the targets below count rows.
    let mean_weight =
        outcomes.iter().map(|outcome| outcome.weight).sum::<f64>() / outcomes.len() as f64;
    let count = |is_first| {
        outcomes
            .iter()
            .filter(|o| o.is_first == is_first)
            .map(|o| o.weight / mean_weight)
            .sum::<f64>()
    };
    let (firsts, seconds) = (count(true), count(false));
    if firsts == 0.0 || seconds == 0.0 {
        // The decision is a constant ±1 in favour of the class that has rows.
        return [-30.0, 0.0];
    }
    // Platt's targets stop short of 0 and 1, which keeps the slope finite on separable data.
    let target =
        |is_first| if is_first { (firsts + 1.0) / (firsts + 2.0) } else { 1.0 / (seconds + 2.0) };
    let scale =
        outcomes.iter().map(|outcome| outcome.decision.abs()).fold(f64::MIN_POSITIVE, f64::max);
    let rows: Vec<[f64; 3]> = outcomes
        .iter()
        .map(|o| [o.decision / scale, target(o.is_first), o.weight / mean_weight])
        .collect();
    let mean_target = (firsts * target(true) + seconds * target(false)) / (firsts + seconds);
    let flat = (mean_target / (1.0 - mean_target)).ln();

    // A probability must never fall as the decision rises. If it would, the best fit is flat.
    match (calibration, minimise(&rows, (calibration == Calibration::Platt).then_some(flat))) {
        (Calibration::Platt, [slope, intercept]) if slope > 0.0 => [-slope / scale, -intercept],
        (Calibration::Platt, _) => [0.0, -flat],
        (Calibration::Consistent, [slope, _]) => [-slope.max(1e-3) / scale, 0.0],
    }
}

/// Newton's method on the cross-entropy of `slope · x + intercept`, for rows `[x, target, weight]`.
fn minimise(rows: &[[f64; 3]], intercept: Option<f64>) -> [f64; 2] {
    let evaluate = |[slope, intercept]: [f64; 2]| {
        let mut sums = [0.0, 0.0, 0.0, 1e-12, 0.0, 1e-12];
        for &[x, target, weight] in rows {
            let z = slope * x + intercept;
            let odds = (-z.abs()).exp();
            let (error, curvature) = (
                if z > 0.0 { 1.0 } else { odds } / (1.0 + odds) - target,
                odds / (1.0 + odds).powi(2),
            );
            let terms = [
                z.max(0.0) + odds.ln_1p() - target * z,
                error * x,
                error,
                curvature * x * x,
                curvature * x,
                curvature,
            ];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
        }
        sums
    };
    let mut point = [0.0, intercept.unwrap_or(0.0)];
    let mut sums = evaluate(point);
    for _ in 0..100 {
        let [loss, gx, g1, hxx, hx1, h11] = sums;
        let step = match intercept {
            Some(_) => [hx1 * g1 - h11 * gx, hx1 * gx - hxx * g1]
                .map(|entry| entry / (hxx * h11 - hx1 * hx1)),
            None => [-gx / hxx, 0.0],
        };
        if -(step[0] * gx + step[1] * g1) <= 1e-12 * loss {
            break;
        }
        let trials =
            (0..40).map(|halvings| [0, 1].map(|i| point[i] + step[i] * 0.5f64.powi(halvings)));
        let Some(better) =
            trials.map(|trial| (trial, evaluate(trial))).find(|(_, sums)| sums[0] < loss)
        else {
            break;
        };
        (point, sums) = better;
    }
    point
}

/// Fills `out` with the probability of each class, from one row's decision for each pair.
pub(super) fn couple(
    decisions: &[f64],
    sigmoids: &[[f64; 2]],
    out: &mut [f64],
    context: &Context,
) -> Result<()> {
    let classes = out.len();
    let chances = decisions.iter().zip(sigmoids).map(|(decision, [a, b])| {
        let against = (a * decision + b).clamp(-16.0, 16.0).exp();
        (1.0 / (1.0 + against), against / (1.0 + against))
    });
    // Minimise Σ (second · p[i] - first · p[j])² with Σ p = 1. The ones make the matrix definite.
    let mut matrix = if classes > 2 { vec![1.0; classes * classes] } else { Vec::new() };
    for ((i, j), (first, second)) in pairs(classes).zip(chances) {
        if classes == 2 {
            out.copy_from_slice(&[first, second]);
            return Ok(());
        }
        matrix[i * classes + i] += second * second;
        matrix[j * classes + j] += first * first;
        matrix[j * classes + i] -= first * second;
    }
    out.fill(1.0);
    Cholesky::damped(&matrix, classes, context)?.solve(out);
    out.iter_mut().for_each(|chance| *chance = chance.max(1e-15));
    let total: f64 = out.iter().sum();
    out.iter_mut().for_each(|chance| *chance /= total);
    Ok(())
}

/// Makes `winner` the most probable class by the least change: it shares evenly with those above it.
pub(super) fn favour(winner: usize, probabilities: &mut [f64]) {
    const LEAD: f64 = 1e-9;
    let mut rivals: Vec<usize> =
        (0..probabilities.len()).filter(|&class| class != winner).collect();
    rivals.sort_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a]));
    let (mut total, mut pooled) = (probabilities[winner], 0);
    while pooled < rivals.len()
        && probabilities[rivals[pooled]] >= total / (pooled + 1) as f64 * (1.0 - 1e-3 * LEAD)
    {
        total += probabilities[rivals[pooled]];
        pooled += 1;
    }
    let share = total / (pooled + 1) as f64;
    rivals[..pooled].iter().for_each(|&class| probabilities[class] = share * (1.0 - LEAD));
    probabilities[winner] = share * (1.0 + LEAD * pooled as f64);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coupling_recovers_probabilities_that_the_pairs_agree_with() {
        for truth in [&[0.7, 0.3][..], &[0.5, 0.2, 0.3], &[0.9, 1e-4, 0.06, 0.03, 0.0099]] {
            let odds = |(i, j): (usize, usize)| f64::ln(truth[i] / truth[j]);
            // The sigmoid undoes this scale and shift.
            let decisions = Vec::from_iter(pairs(truth.len()).map(|pair| (odds(pair) + 0.3) / 2.0));
            let (sigmoids, mut out) = (vec![[-2.0, 0.3]; decisions.len()], vec![0.0; truth.len()]);
            couple(&decisions, &sigmoids, &mut out, &Context::default()).unwrap();
            assert!(out.iter().zip(truth).all(|(a, b)| (a - b).abs() < 1e-12), "{out:?}");
        }
    }

    #[test]
    fn a_sigmoid_through_two_points_meets_platts_targets() {
        let outcome = |&(decision, is_first)| Outcome { decision, is_first, weight: 1.0 };
        let rows = [[(3.0, true)].repeat(8), [(-1.0, false)].repeat(3)].concat();
        let [a, b] = fit_sigmoid(&Vec::from_iter(rows.iter().map(outcome)), Calibration::Platt);
        for (decision, target) in [(3.0, 9.0 / 10.0), (-1.0, 1.0 / 5.0)] {
            assert!((1.0 / (1.0 + f64::exp(a * decision + b)) - target).abs() < 1e-6);
        }
    }

    #[test]
    fn favouring_levels_the_winner_with_those_above_it() {
        let mut probabilities = [0.5, 0.1, 0.3, 0.1];
        favour(2, &mut probabilities);
        assert!(probabilities[2] > probabilities[0]);
        assert!(probabilities.iter().zip([0.4, 0.1, 0.4, 0.1]).all(|(a, b)| (a - b).abs() < 1e-8));
    }
}
