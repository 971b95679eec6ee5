//! A row's Hessian with respect to its scores, from one weighted number `q` for each score.
//!
//! With one score the Hessian is `q`. With several it is `diag(q) - q qᵀ / Σ q`, which is zero when
//! all scores move together. The functions here take each group's `q`, one group after another, and
//! stay accurate when one `q` dwarfs the rest, as it does for a row that is classified well.

use super::Labels;
use crate::response::largest;
use crate::simd::*;

/// Sets `out` to a curvature under which moving a row by its distance from the boundary costs about
/// `caution`. With several scores, that distance is the lag behind the largest.
pub(crate) fn set_caution(scores: &Panels, labels: &Labels, caution: f64, out: &mut [Lanes]) {
    vectorized!(simd => {
        for (group, out) in out.chunks_exact_mut(scores.columns()).enumerate() {
            let (scores, zero) = (scores.group(group), splat(simd, 0.0));
            let boundary = if scores.len() > 1 { largest(simd, scores) } else { zero };
            let cost = labels.weights(group).get(simd).simd_gt(0.0).select(zero + caution, zero);
            for (out, score) in out.iter_mut().zip(scores) {
                let distance = score.get(simd) - boundary;
                out.set(cost / distance.mul_add(distance, 1.0));
            }
        }
    });
}

/// Sets `out`, which has its shape, to the Hessian's diagonal.
pub(crate) fn diagonal(curvature: &[Lanes], out: &mut Panels) {
    let count = out.columns();
    vectorized!(simd => {
        for (group, shares) in curvature.chunks_exact(count).take(out.groups()).enumerate() {
            let out = out.group_mut(group);
            if count == 1 {
                out[0] = shares[0];
                continue;
            }
            // The sum of the others is that of those before, and of those after.
            let (mut before, mut after) = (splat(simd, 0.0), splat(simd, 0.0));
            for (out, share) in out.iter_mut().zip(shares) {
                out.set(before);
                before += share.get(simd);
            }
            let inverse = before.max(f64::MIN_POSITIVE).recip();
            for (out, share) in out.iter_mut().zip(shares).rev() {
                out.set(share.get(simd) * ((out.get(simd) + after) * inverse));
                after += share.get(simd);
            }
        }
    });
}

/// Each row's sum over its `scores`.
pub(crate) fn totals(curvature: &[Lanes], scores: usize) -> Vec<Lanes> {
    let mut totals = vec![Lanes::default(); curvature.len() / scores];
    vectorized!(simd => {
        for (total, shares) in totals.iter_mut().zip(curvature.chunks_exact(scores)) {
            shares.iter().for_each(|share| total.add(share.get(simd)));
        }
    });
    totals
}

/// One score's entry of the diagonal, without reading the others. Tiny entries lose their digits.
pub(crate) fn score_diagonal(curvature: &[Lanes], totals: &[Lanes], score: usize) -> Vec<Lanes> {
    let scores = curvature.len() / totals.len();
    let mut entries = Vec::from_iter(curvature[score..].iter().step_by(scores).copied());
    vectorized!(simd => {
        for (entry, total) in entries.iter_mut().zip(totals).filter(|_| scores > 1) {
            let (share, total) = (entry.get(simd), total.get(simd));
            entry.set(share * ((total - share) / total.max(f64::MIN_POSITIVE)));
        }
    });
    entries
}

/// Multiplies changes of the scores by the Hessian.
pub(crate) fn multiply(curvature: &[Lanes], changes: &mut Panels) {
    let count = changes.columns();
    vectorized!(simd => {
        for (group, shares) in curvature.chunks_exact(count).take(changes.groups()).enumerate() {
            let changes = changes.group_mut(group);
            if let [change] = changes {
                change.set(change.get(simd) * shares[0].get(simd));
                continue;
            }
            // Changes are measured from that of the score with the largest share.
            let zero = splat(simd, 0.0);
            let (mut total, mut largest, mut origin, mut mean) = (zero, zero, zero, zero);
            for (change, share) in changes.iter().zip(shares) {
                origin = share.get(simd).simd_gt(largest).select(change.get(simd), origin);
                (total, largest) = (total + share.get(simd), largest.max(share.get(simd)));
            }
            for (change, share) in changes.iter().zip(shares) {
                mean = (change.get(simd) - origin).mul_add(share.get(simd), mean);
            }
            mean /= total.max(f64::MIN_POSITIVE);
            for (change, share) in changes.iter_mut().zip(shares) {
                change.set((change.get(simd) - origin - mean) * share.get(simd));
            }
        }
    });
}

/// Solves `(1 + stiffness · Hessian) · x = changes` in place, for one group.
#[inline(always)]
pub(crate) fn solve_shifted<S: Simd>(
    simd: S,
    shares: &[Lanes],
    stiffness: Vector<S>,
    changes: &mut [Lanes],
) {
    let (mut total, mut mean) = (splat(simd, f64::MIN_POSITIVE), splat(simd, 0.0));
    if shares.len() > 1 {
        for (change, share) in changes.iter().zip(shares) {
            let part = share.get(simd) / share.get(simd).mul_add(stiffness, 1.0);
            (total, mean) = (total + part, change.get(simd).mul_add(part, mean));
        }
        mean /= total;
    }
    for (change, share) in changes.iter_mut().zip(shares) {
        change.set(mean + (change.get(simd) - mean) / share.get(simd).mul_add(stiffness, 1.0));
    }
}

/// Sets `parts`, which has its shape, and `factors`, so that the entry between two different scores
/// is the row's factor times their two parts. Parts below `least` become zero.
pub(crate) fn coupling(
    curvature: &[Lanes],
    least: f64,
    parts: &mut Panels,
    factors: &mut Vec<Lanes>,
) {
    factors.resize(parts.groups(), Lanes::default());
    vectorized!(simd => {
        for (group, (shares, factor)) in curvature.chunks_exact(parts.columns()).zip(factors).enumerate() {
            let mut total = splat(simd, 0.0);
            for share in shares {
                total += share.get(simd);
            }
            factor.set(-total);
            let inverse = total.max(f64::MIN_POSITIVE).recip();
            for (out, share) in parts.group_mut(group).iter_mut().zip(shares) {
                let part = share.get(simd) * inverse;
                out.set(part.simd_lt(least).select(splat(simd, 0.0), part));
            }
        }
    });
}
