//! How heavy a lasso the regression needs.
//!
//! Among hundreds of columns of noise some always look useful, and a light lasso lets them in. But a
//! heavy one costs wide tables that do have a signal, so it is kept for tables that show none.

use super::rows::LabelledRows;
use crate::linalg::{add_scaled, dot};

/// Chosen on the tuning tables of `benches/quality.py`.
const LIGHT: f64 = 0.5;
/// In units of the columns' freedom, the mean gain of noise is about 0.25.
const TELLING_MEAN: f64 = 0.55;
/// In the same units, the best gain of d columns of noise is seldom above 2.3 ln d.
const TELLING_BEST: f64 = 3.3;
/// Below this share of both marks, a table is taken as noise.
const SILENT: f64 = 0.7;

/// The lasso for first-round `terms`, shaped (columns, scores, rows), with this `ridge`.
pub(super) fn lasso(terms: &[f64], rows: &LabelledRows, ridge: f64) -> f64 {
    let (mut sum, mut best, mut freedom, mut variance) = (0.0, 0.0f64, f64::MIN_POSITIVE, 0.0);
    let terms = terms.chunks_exact(rows.n_scores() * rows.len());
    let columns = terms.len() as f64;
    for term in terms {
        let (slope, curvature) = derivatives_at_the_shares(term, rows);
        // What one Newton step on this term alone would gain.
        let gain = 0.5 * slope.max(0.0).powi(2) / (curvature + ridge);
        (sum, best) = (sum + gain, best.max(gain));
        freedom += curvature / (curvature + ridge);
        variance += (curvature + ridge) / columns;
    }
    let log = columns.ln().max(0.5);
    let signal = (sum / TELLING_MEAN).max(columns * best / (TELLING_BEST * log)) / freedom;
    // The universal threshold of Donoho and Johnstone (1994), which noise seldom passes.
    let heavy = (2.0 * variance * log).sqrt();
    match signal < 1.0 {
        true => heavy * (LIGHT / heavy).powf((signal - SILENT).max(0.0) / (1.0 - SILENT)),
        false => LIGHT,
    }
}

/// The log-likelihood's slope along a term, and the size of its curvature.
fn derivatives_at_the_shares(term: &[f64], rows: &LabelledRows) -> (f64, f64) {
    let LabelledRows { classes, weights, shares, .. } = rows;
    let (mut means, mut slope, mut curvature) = (vec![0.0; rows.len()], 0.0, 0.0);
    for (class, scores) in (1..).zip(term.chunks_exact(rows.len())) {
        let share = shares[class as usize];
        add_scaled(&mut means, share, scores);
        for ((score, weight), &own) in scores.iter().zip(weights).zip(classes) {
            slope += weight * score * (f64::from(own == class) - share);
            curvature += weight * share * score * score;
        }
    }
    means.iter_mut().for_each(|mean| *mean *= *mean);
    (slope, (curvature - dot(&means, weights)).max(0.0))
}
