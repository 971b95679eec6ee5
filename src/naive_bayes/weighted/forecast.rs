//! Which rows a second fit answers for, since their times are beyond the training range.
//!
//! Nothing says how a curve goes on: its end is mostly the noise of a few days, and a trend may turn.
//! But it is not enough to let the curve add nothing there. The other columns were fitted beside it,
//! so those that follow the season have lost their credit to it, and the rest are too sure. Such rows
//! get a model of their own, in which a passing time keeps only its calendar, its special values and
//! its gaps. `benches/weighted_times.py` measures this on later periods.

use super::cycles::time_range;
use super::levels::Levels;
use super::lookup::{Apart, Lookup};

/// With two classes, this is log odds of 0.14. To lose them costs under 0.4 % of a log loss.
const LEAST_MEAN_SQUARE: f64 = 0.01;
/// The middle half of a lifelong time spans over four years, and over twice that of another time.
const LIFELONG_SECONDS: f64 = 4.0 * 365.25 * 86_400.0;
const LIFELONG_RATIO: f64 = 2.0;
/// Times that are later than nearly all others by this share of their range are taken for slips.
const SLIP: f64 = 0.05;

/// Whether each of a table's `times` is passing, so that new rows will soon be beyond its range.
///
/// The others are lifelong, as dates of birth are. They end as numbers do, at the end of their curve.
pub(super) fn are_passing(times: &[&Levels]) -> Vec<bool> {
    let spread = |own: &&Levels| own.knots[own.quantile(0.75)] - own.knots[own.quantile(0.25)];
    let spreads = Vec::from_iter(times.iter().map(spread));
    let least = spreads.iter().copied().filter(|&own| own > 0.0).fold(f64::INFINITY, f64::min);
    spreads.iter().map(|&own| own <= LIFELONG_SECONDS.max(LIFELONG_RATIO * least)).collect()
}

/// No later time ends the range. One mistyped year would hide the whole period up to it.
pub(super) fn latest_credible(time: &Levels) -> f64 {
    let [first, last] = time_range(time);
    last + SLIP * (last - first)
}

/// The levels of the `fitted` columns that send a row to the forecast. There may be none.
///
/// They are the unseen levels of each passing time whose curve matters. If just one's does, a row
/// with a gap or a code has no curve to read either.
pub(super) fn switches(columns: &[Levels], fitted: &Lookup) -> Vec<Apart> {
    let matters = |own: &&Levels| fitted.mean_square_with_pairs(own.source) > LEAST_MEAN_SQUARE;
    let times = Vec::from_iter(columns.iter().filter(|own| own.has_tails()).filter(matters));
    let mut switches = Vec::new();
    for time in &times {
        let apart = time.shares[time.knotted()..].iter().enumerate();
        let chosen = apart.filter(|&(_, &share)| share == 0.0 || times.len() == 1);
        switches.extend(chosen.map(|(place, _)| Apart { column: time.source, place }));
    }
    switches
}
