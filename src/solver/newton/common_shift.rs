//! Moves that leave the loss as it is, and lower a lasso.
//!
//! A softmax ignores what is added to one column's coefficient in every class, so the lasso is
//! lightest when their median is zero (Friedman, Hastie and Tibshirani 2010). Coordinate descent
//! crawls along that direction, because each coordinate alone meets the full curvature.

use crate::solver::penalty::UNBOUNDED;
use crate::solver::{Penalty, Settings, Shortcut};

/// Adds such moves to the `change` from `point`, which consists of `sets` equal runs of coordinates.
pub(super) fn add_to(change: &mut [f64], point: &[f64], penalty: &Penalty, sets: usize) {
    let (width, mut targets) = (point.len() / sets, Vec::new());
    for column in (0..width).filter(|_| sets > 1 && Shortcut::CommonShift.is_on()) {
        let own = (column..point.len()).step_by(width);
        targets.clear();
        targets.extend(own.clone().map(|i| point[i] + change[i]));
        let shift = median_nearest_zero(&mut targets);
        if shift == 0.0 || own.clone().any(|i| penalty.corners(i).is_bounded()) {
            continue;
        }
        let rise = |i: usize| {
            let target = point[i] + change[i];
            penalty.corners(i).lasso_change(target, -shift)
                + penalty.ridge[i] * shift * (0.5 * shift - target)
        };
        if penalty.lasso[column] > 0.0 && own.clone().map(rise).sum::<f64>() < 0.0 {
            for i in own {
                let is_median = point[i] + change[i] == shift;
                change[i] = if is_median { -point[i] } else { change[i] - shift };
            }
        }
    }
}

/// With an even number of `scores`, either middle coefficient of a column can be its median. This
/// takes the one with the nearer neighbour, which keeps zeros and near ties as they are.
pub(crate) fn break_ties(coefficients: &mut [f64], scores: usize, settings: &Settings) {
    let (features, half, mut own) = (coefficients.len() / scores, scores / 2, Vec::new());
    let is_tied = |&j: &usize| settings.factor(j) > 0.0 && settings.bound(j) == UNBOUNDED;
    for column in (0..features).filter(|_| scores >= 4 && scores == 2 * half).filter(is_tied) {
        own.clear();
        own.extend(coefficients[column..].iter().step_by(features));
        own.sort_unstable_by(f64::total_cmp);
        let is_lower = own[half - 1] - own[half - 2] <= own[half + 1] - own[half];
        let median = own[half - usize::from(is_lower)];
        coefficients[column..].iter_mut().step_by(features).for_each(|x| *x -= median);
    }
}

fn median_nearest_zero(values: &mut [f64]) -> f64 {
    let count = values.len();
    // Most columns of a lasso are empty, and need no sort.
    if 2 * values.iter().filter(|&&value| value != 0.0).count() <= count {
        return 0.0;
    }
    values.sort_unstable_by(f64::total_cmp);
    values[(count - 1) / 2].max(0.0) + values[count / 2].min(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shifted(targets: &[f64], ridge: f64, bounds: &[(f64, f64)]) -> Vec<f64> {
        let (sets, point) = (targets.len(), vec![0.5; targets.len()]);
        let penalty = Penalty {
            lasso: vec![1.0; sets],
            ridge: vec![ridge; sets],
            bounds: bounds.repeat(sets),
        };
        let mut change = Vec::from_iter(targets.iter().map(|target| target - 0.5));
        add_to(&mut change, &point, &penalty, sets);
        change.iter().map(|change| change + 0.5).collect()
    }

    #[test]
    fn the_median_goes_to_zero_by_the_shortest_move() {
        assert_eq!(shifted(&[3.0, -1.0, 2.0], 0.0, &[]), [1.0, -3.0, 0.0]);
        assert_eq!(shifted(&[-4.0, -1.0, -2.0, 5.0], 0.0, &[]), [-3.0, 0.0, -1.0, 6.0]);
        assert_eq!(shifted(&[-4.0, -1.0, 2.0, 5.0], 0.0, &[]), [-4.0, -1.0, 2.0, 5.0]);
    }

    #[test]
    fn a_ridge_or_a_bound_can_forbid_it() {
        assert_eq!(shifted(&[1.0, -2.0, 1.0], 1.0, &[]), [1.0, -2.0, 1.0]);
        assert_eq!(shifted(&[3.0, 1.0, 2.0], 0.0, &[(0.0, 9.0)]), [3.0, 1.0, 2.0]);
    }
}
