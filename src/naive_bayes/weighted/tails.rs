//! What a time says before and after the training range.
//!
//! Rows of one day share its weather and its news, so the end of a curve is mostly noise that will
//! not last, and a swing is as likely to turn as to go on. A tail therefore has no evidence, unless
//! the whole curve drifts one way, and for longer than a season could. Then it keeps part of the
//! level at which that end has stayed for a while.
//! `benches/weighted_times.py` measures this on later periods.

use super::cycles::time_range;
use super::isotonic::make_rising;
use super::levels::Levels;
use crate::linalg::{add_scaled, dot};

/// The curve is judged by its means over so many spells of equal weight.
const SPELLS: usize = 16;
/// Fewer different times often lie in order by chance.
const FEWEST_TIMES: usize = 6;
/// The share of a curve's variance that is a drift, where a tail starts to count and counts fully.
const DRIFT: [f64; 2] = [0.85, 0.95];
/// A drift of under about two years may be part of one year's swing.
const FEWEST_SECONDS: f64 = 700.0 * 86_400.0;
/// Half a level has three quarters of its gain if the drift lasts, and a quarter of its harm if not.
const KEPT: f64 = 0.5;

/// Fills in the tails of an `effect` by class and level.
pub(super) fn extend(effect: &mut [f64], levels: &Levels) {
    let Some(tails) = levels.tails().filter(|_| levels.steps.len() >= FEWEST_TIMES) else { return };
    let [first, last] = time_range(levels);
    if last - first < FEWEST_SECONDS {
        return;
    }
    let shares = &levels.shares[..levels.steps.len()];
    let mut curves = vec![[0.0; SPELLS]];
    curves.extend(effect.chunks_exact(levels.len()).map(|scores| by_spell(scores, shares)));
    // Measured from their mean, all classes are treated alike.
    let mut mean = [0.0; SPELLS];
    curves.iter().for_each(|curve| add_scaled(&mut mean, 1.0 / curves.len() as f64, curve));
    curves.iter_mut().for_each(|curve| add_scaled(curve, -1.0, &mean));

    let squares: f64 = curves.iter().map(squares_about_the_mean).sum();
    let drift = curves.iter().map(squares_of_drift).sum::<f64>() / squares.max(f64::MIN_POSITIVE);
    let trust = KEPT * ((drift - DRIFT[0]) / (DRIFT[1] - DRIFT[0])).clamp(0.0, 1.0);
    for (level, start) in tails.into_iter().zip([0, SPELLS - 3]) {
        let median = |curve: &[f64; SPELLS]| {
            let [a, b, c] = [0, 1, 2].map(|spell| curve[start + spell]);
            a.min(b).max(a.max(b).min(c))
        };
        for (scores, curve) in effect.chunks_exact_mut(levels.len()).zip(&curves[1..]) {
            scores[level] = trust * (median(curve) - median(&curves[0]));
        }
    }
}

fn by_spell(scores: &[f64], shares: &[f64]) -> [f64; SPELLS] {
    let (total, mut start, mut means) = (shares.iter().sum::<f64>(), 0.0, [0.0; SPELLS]);
    for (score, share) in scores.iter().zip(shares) {
        let end = start + share / total * SPELLS as f64;
        for (spell, mean) in (0..).map(f64::from).zip(&mut means) {
            *mean += score * (f64::min(end, spell + 1.0) - f64::max(start, spell)).max(0.0);
        }
        start = end;
    }
    means
}

fn squares_about_the_mean(curve: &[f64; SPELLS]) -> f64 {
    let mean = curve.iter().sum::<f64>() / SPELLS as f64;
    let centred = curve.map(|score| score - mean);
    dot(&centred, &centred)
}

/// How much of those squares a rising or a falling curve can explain.
fn squares_of_drift(curve: &[f64; SPELLS]) -> f64 {
    let explained = |sign: f64| {
        let mut fitted = curve.map(|score| sign * score);
        make_rising(&mut fitted, &[1.0; SPELLS]);
        squares_about_the_mean(&fitted)
    };
    explained(1.0).max(explained(-1.0))
}
