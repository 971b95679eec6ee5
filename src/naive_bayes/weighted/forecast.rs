//! Which times a second fit must do without, to answer for rows beyond the training range.
//!
//! Nothing says how a curve goes on: its end is mostly the noise of a few days, and a trend may turn.
//! But it is not enough to let the curve add nothing there. The other columns were fitted beside it,
//! so those that follow the season have lost their credit to it, and the rest are too sure. Such rows
//! get a model of their own, in which a time keeps only its calendar, its special values and its gaps.
//! `benches/weighted_times.py` measures this on later periods.

use super::cycles::time_range;
use super::levels::Levels;
use super::lookup::Lookup;
use crate::matrix::Dataset;

/// With two classes, this is log odds of 0.14. To lose them costs under 0.4 % of a log loss.
const LEAST_MEAN_SQUARE: f64 = 0.01;
/// A time that follows another so closely leaves its range when that one does, as a delivery's does.
const COMPANION_CORRELATION: f64 = 0.7;

/// The column whose range new rows are likely to leave, among the times whose curves matter.
///
/// That is the one with the shortest range, since dates of birth or of expiry are spread more widely.
pub(super) fn clock(columns: &[Levels], fitted: &Lookup) -> Option<usize> {
    let matters = |own: &&Levels| fitted.mean_square_with_pairs(own.source) > LEAST_MEAN_SQUARE;
    let length = |own: &Levels| {
        let [first, last] = time_range(own);
        last - first
    };
    let times = columns.iter().filter(|own| own.has_tails()).filter(matters);
    times.min_by(|a, b| length(a).total_cmp(&length(b))).map(|own| own.source)
}

/// The `clock`, and the times that would take over its curve.
pub(super) fn companions(clock: usize, columns: &[Levels], data: &Dataset) -> Vec<usize> {
    let follows = |own: &&Levels| {
        own.source == clock || correlation(own, &columns[clock], data) > COMPANION_CORRELATION
    };
    columns.iter().filter(|own| own.has_tails()).filter(follows).map(|own| own.source).collect()
}

/// That of the normal scores, over the rows that have both times. It is NaN if either is constant.
fn correlation(first: &Levels, second: &Levels, data: &Dataset) -> f64 {
    let step = |own: &Levels, row: usize| Some(*own.steps.get(own.of_row[row] as usize)? as f64);
    let both = |row| Some((data.weight(row), step(first, row)?, step(second, row)?));
    let sum = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
        (0..data.rows()).filter_map(both).map(|(weight, a, b)| weight * term(a, b)).sum()
    };
    let total = sum(&|_, _| 1.0);
    let (x, y) = (sum(&|a, _| a) / total, sum(&|_, b| b) / total);
    let squares = sum(&|a, _| (a - x).powi(2)) * sum(&|_, b| (b - y).powi(2));
    sum(&|a, b| (a - x) * (b - y)) / squares.sqrt()
}
