//! The losses, each written as the maximum of `gain(β) - β · scores` over a row's multipliers.

/// What a loss needs to know of a row.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Label {
    pub class: usize,
    /// C times the row's weight.
    pub cost: f64,
}

pub(crate) trait Margin: Sync {
    /// How many scores, and multipliers, a row has.
    fn scores(&self) -> usize;

    /// The slope of the gain at zero.
    fn target(&self, label: Label, score: usize) -> f64;

    /// How sharply the gain bends, in a row of this `cost`.
    fn softness(&self, _cost: f64) -> f64 {
        0.0
    }

    /// The loss, times the row's cost.
    fn loss(&self, label: Label, scores: &[f64]) -> f64;

    /// How far `gain(β) - β · scores` falls short of the loss.
    fn gap(&self, label: Label, scores: &[f64], multipliers: &[f64]) -> f64 {
        let terms = multipliers.iter().zip(scores).enumerate();
        let bound: f64 =
            terms.map(|(k, (beta, score))| beta * (self.target(label, k) - score)).sum();
        self.loss(label, scores) - bound
    }

    /// Completes a proximal step of length `step`, which has reached `point`: for a plain hinge,
    /// moves it to the nearest multipliers that are allowed.
    fn project(&self, label: Label, step: f64, point: &mut [f64]);

    /// Visits orthogonal vectors, as (score, entry) pairs, whose outer products add up to the
    /// derivative of that projection where it gives `multipliers`.
    fn free_directions(
        &self,
        label: Label,
        step: f64,
        multipliers: &[f64],
        visit: impl FnMut(&[(usize, f64)]),
    );
}

/// `max(0, 1 - y · score)`, where y is 1 for this class and -1 for the rest.
pub(crate) struct Hinge(pub usize);

impl Margin for Hinge {
    #[inline(always)]
    fn scores(&self) -> usize {
        1
    }

    #[inline(always)]
    fn target(&self, label: Label, _score: usize) -> f64 {
        if label.class == self.0 { 1.0 } else { -1.0 }
    }

    #[inline(always)]
    fn loss(&self, label: Label, scores: &[f64]) -> f64 {
        label.cost * (1.0 - self.target(label, 0) * scores[0]).max(0.0)
    }

    #[inline(always)]
    fn project(&self, label: Label, _step: f64, point: &mut [f64]) {
        let sign = self.target(label, 0);
        point[0] = sign * (sign * point[0]).max(0.0).min(label.cost);
    }

    fn free_directions(
        &self,
        label: Label,
        _step: f64,
        multipliers: &[f64],
        mut visit: impl FnMut(&[(usize, f64)]),
    ) {
        if multipliers[0] != 0.0 && multipliers[0].abs() < label.cost {
            visit(&[(0, 1.0)]);
        }
    }
}

/// The square of a [`Hinge`].
pub(crate) struct Squared(pub Hinge);

impl Margin for Squared {
    #[inline(always)]
    fn scores(&self) -> usize {
        1
    }

    #[inline(always)]
    fn target(&self, label: Label, score: usize) -> f64 {
        self.0.target(label, score)
    }

    fn softness(&self, cost: f64) -> f64 {
        0.5 / cost
    }

    #[inline(always)]
    fn loss(&self, label: Label, scores: &[f64]) -> f64 {
        label.cost * (1.0 - self.target(label, 0) * scores[0]).max(0.0).powi(2)
    }

    #[inline(always)]
    fn gap(&self, label: Label, scores: &[f64], multipliers: &[f64]) -> f64 {
        let (beta, slope) = (multipliers[0], self.target(label, 0) - scores[0]);
        let bound = if beta == 0.0 { 0.0 } else { beta * (slope - beta / (4.0 * label.cost)) };
        self.loss(label, scores) - bound
    }

    #[inline(always)]
    fn project(&self, label: Label, step: f64, point: &mut [f64]) {
        let sign = self.target(label, 0);
        let shrunk = sign * point[0] * (label.cost / (label.cost + 0.5 * step));
        point[0] = sign * shrunk.max(0.0);
    }

    fn free_directions(
        &self,
        label: Label,
        step: f64,
        multipliers: &[f64],
        mut visit: impl FnMut(&[(usize, f64)]),
    ) {
        if multipliers[0] != 0.0 {
            visit(&[(0, (label.cost / (label.cost + 0.5 * step)).sqrt())]);
        }
    }
}

/// The hinge of the row's own score over its best rival's, among this many classes (Crammer and
/// Singer 2001). Rivals' multipliers are at most zero, and the row's own, at most its cost, brings
/// their sum to zero.
pub(crate) struct CrammerSinger(pub usize);

impl Margin for CrammerSinger {
    #[inline(always)]
    fn scores(&self) -> usize {
        self.0
    }

    #[inline(always)]
    fn target(&self, label: Label, score: usize) -> f64 {
        if label.class == score { 1.0 } else { 0.0 }
    }

    fn loss(&self, label: Label, scores: &[f64]) -> f64 {
        let rivals = scores[..label.class].iter().chain(&scores[label.class + 1..]);
        let best = rivals.copied().fold(f64::NEG_INFINITY, f64::max);
        label.cost * (1.0 + best - scores[label.class]).max(0.0)
    }

    /// Every entry falls by one threshold and is then clipped. Their sum is concave in that
    /// threshold and linear in pieces, so Newton's method finds its zero exactly.
    fn project(&self, label: Label, _step: f64, point: &mut [f64]) {
        let own = std::mem::replace(&mut point[label.class], f64::INFINITY);
        let (mut threshold, mut is_capped) = (own, false);
        loop {
            let below = point.iter().filter(|&&entry| entry < threshold);
            let (count, sum) =
                below.fold((0.0, 0.0), |(count, sum), entry| (count + 1.0, sum + entry));
            if count == 0.0 {
                break;
            }
            let (free, capped) = ((own + sum) / (count + 1.0), (label.cost + sum) / count);
            is_capped = capped < free;
            match free.min(capped) {
                next if next < threshold => threshold = next,
                _ => break,
            }
        }
        point.iter_mut().for_each(|entry| *entry = (*entry - threshold).min(0.0));
        let mut total = -point.iter().sum::<f64>();
        // The bound on the objective holds only if rounding breaks no constraint.
        if total > 0.0 && (is_capped || total > label.cost) {
            point.iter_mut().for_each(|entry| *entry = *entry / total * label.cost);
            total = label.cost;
        }
        point[label.class] = total;
    }

    fn free_directions(
        &self,
        label: Label,
        _step: f64,
        multipliers: &[f64],
        mut visit: impl FnMut(&[(usize, f64)]),
    ) {
        if multipliers[label.class] == 0.0 {
            return;
        }
        let is_free = |&k: &usize| multipliers[k] != 0.0 && multipliers[k] < label.cost;
        let mut free: Vec<_> = (0..self.0).filter(is_free).map(|score| (score, 0.0)).collect();
        visit_contrasts(&mut free, &mut visit);
    }
}

/// The Haar basis of the vectors that sum to zero: each half against the other, and so on down.
fn visit_contrasts(entries: &mut [(usize, f64)], visit: &mut impl FnMut(&[(usize, f64)])) {
    if entries.len() < 2 {
        return;
    }
    let (half, len) = (entries.len() / 2, entries.len() as f64);
    let (left, right) = (half as f64, len - half as f64);
    entries[..half].iter_mut().for_each(|entry| entry.1 = (right / (left * len)).sqrt());
    entries[half..].iter_mut().for_each(|entry| entry.1 = -(left / (right * len)).sqrt());
    visit(entries);
    visit_contrasts(&mut entries[..half], visit);
    visit_contrasts(&mut entries[half..], visit);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_projection_is_allowed_and_no_corner_lies_beyond_it() {
        let mut rng = fastrand::Rng::with_seed(0);
        for classes in (2..9).cycle().take(700) {
            let label = Label { class: rng.usize(..classes), cost: 2.0 * rng.f64() };
            let point: Vec<f64> = (0..classes).map(|_| 4.0 * rng.f64() - 2.0).collect();
            let mut nearest = point.clone();
            CrammerSinger(classes).project(label, 1.0, &mut nearest);
            assert!(nearest.iter().sum::<f64>().abs() < 1e-14);
            for rival in 0..classes {
                assert!(nearest[rival] <= if rival == label.class { label.cost } else { 0.0 });
                let mut corner = vec![0.0; classes];
                corner[label.class] += label.cost;
                corner[rival] -= label.cost;
                let terms =
                    (0..classes).map(|k| (point[k] - nearest[k]) * (corner[k] - nearest[k]));
                assert!(terms.sum::<f64>() < 1e-13);
            }
        }
    }
}
