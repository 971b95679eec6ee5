//! Moves that leave the loss as it is, and lower the penalty.
//!
//! A softmax ignores what is added to one column's coefficient in every class, so a lasso is lightest
//! when their median is zero, and a ridge when their mean is (Friedman, Hastie and Tibshirani 2010).
//! Coordinate descent crawls along that direction, because each coordinate alone meets the full curvature.

use crate::solver::penalty::{Corners, UNBOUNDED};
use crate::solver::{Penalty, Settings, Shortcut};

/// Adds such moves to the `change` from `point`, which consists of `sets` equal runs of coordinates.
pub(super) fn add_to(change: &mut [f64], point: &[f64], penalty: &Penalty, sets: usize) {
    let (width, mut targets) = (point.len() / sets, Vec::new());
    let is_wanted = sets > 1 && Shortcut::CommonShift.is_on();
    for column in (0..width).filter(|&column| is_wanted && penalty.has_corners(column)) {
        let own = (column..point.len()).step_by(width);
        targets.clear();
        targets.extend(own.clone().map(|i| point[i] + change[i]));
        let shift = best_shift(&mut targets, penalty.corners(column), penalty.ridge[column]);
        for i in own.filter(|_| shift != 0.0) {
            let is_median = point[i] + change[i] == shift;
            change[i] = if is_median { -point[i] } else { change[i] - shift };
        }
    }
}

/// What to take from all `values` for the least penalty. It is the median of the values and of the
/// points where the penalty would be flat with none, one, two and so on below (Li and Osher 2009).
fn best_shift(values: &mut Vec<f64>, Corners { lasso, low, high }: Corners, ridge: f64) -> f64 {
    let count = values.len();
    // Most columns of a lasso are empty, and need no more work.
    if 2 * values.iter().filter(|&&value| value != 0.0).count() <= count {
        return 0.0;
    }
    let least = values.iter().fold(f64::MIN, |least, value| least.max(value - high));
    let most = values.iter().fold(f64::MAX, |most, value| most.min(value - low));
    let mean = if ridge > 0.0 { values.iter().sum::<f64>() / count as f64 } else { 0.0 };
    values.extend((0..=count).map(|below| match lasso * (count as f64 - 2.0 * below as f64) {
        0.0 => mean,
        pull => mean + pull / (ridge * count as f64),
    }));
    values.select_nth_unstable_by(count, f64::total_cmp).1.max(least).min(most)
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
    fn a_ridge_or_a_bound_shortens_it() {
        // The lasso gains 1 for each unit of shift, and this ridge costs 4 times the shift.
        assert_eq!(shifted(&[1.0, -2.0, 1.0], 4.0 / 3.0, &[]), [0.75, -2.25, 0.75]);
        assert_eq!(shifted(&[3.0, 1.0, 2.0], 0.0, &[(0.0, 9.0)]), [2.0, 0.0, 1.0]);
    }
}
