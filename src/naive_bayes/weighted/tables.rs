//! Turns what was learnt into the tables of a model, in which no evidence means the class shares.
//!
//! Any constant can move between a column's effects and the intercepts without changing a
//! prediction for known cells. But an unknown category, or a gap where training had none, adds
//! nothing, and so does depend on that constant. The intercepts are therefore made the class
//! shares, and the columns take up the difference.

use super::learnt::Learnt;
use super::levels::Levels;
use super::model::Tables;
use super::rows::LabelledRows;
use super::terms::Column;
use crate::linalg::{add_scaled, dot};

/// A weight is measured against at least this strength, so that it is finite for flat densities.
const LEAST_STRENGTH: f64 = 0.01;

/// The tables, for all the caller's `classes`.
pub(super) fn tables(
    mut learnt: Learnt,
    columns: &[Column],
    rows: &LabelledRows,
    classes: usize,
) -> Tables<'static> {
    rebase(&mut learnt, columns, rows);
    let mut intercepts = vec![f64::NEG_INFINITY; classes];
    write_centred(learnt.intercepts.iter().copied(), rows, &mut intercepts);
    let (mut weights, mut evidence, mut starts) = (Vec::new(), Vec::new(), vec![0]);
    for ((column, effect), plain) in columns.iter().zip(&learnt.effects).zip(learnt.plain_strengths)
    {
        let (weight, len) =
            (column.strength(effect) / plain.max(LEAST_STRENGTH), column.levels.len());
        let mut table = vec![0.0; len * classes];
        for (level, out) in table.chunks_mut(classes).enumerate().filter(|_| weight > 0.0) {
            write_centred(effect[level..].iter().step_by(len).map(|x| x / weight), rows, out);
        }
        weights.push(weight);
        evidence.extend(table);
        starts.push(evidence.len() / classes);
    }
    let levels = || columns.iter().map(|column| column.levels);
    Tables {
        intercepts: intercepts.into(),
        weights: weights.into(),
        kinds: levels().map(|levels| levels.kind).collect(),
        starts: starts.into(),
        knots: levels().flat_map(|levels| &levels.knots).copied().collect(),
        shares: levels().flat_map(|levels| &levels.shares).copied().collect(),
        evidence: evidence.into(),
    }
}

/// Scores that add up to zero treat all classes alike.
fn write_centred(scores: impl Iterator<Item = f64> + Clone, rows: &LabelledRows, out: &mut [f64]) {
    let mean = scores.clone().sum::<f64>() / rows.n_classes() as f64;
    for (&class, score) in rows.present.iter().zip([0.0].into_iter().chain(scores)) {
        out[class] = score - mean;
    }
}

/// Moves the intercepts to the log odds of the class shares.
///
/// Each column is first given a mean of zero. What then remains of an intercept is there because
/// the scores vary, so the columns share it in proportion to their variances.
fn rebase(learnt: &mut Learnt, columns: &[Column], rows: &LabelledRows) {
    let (classes, prior) = (rows.n_classes(), rows.log_odds());
    let mut rest = [&[0.0], &learnt.intercepts[..]].concat();
    add_scaled(&mut rest[1..], -1.0, &prior);
    let mut variances = Vec::new();
    for (Column { levels, .. }, effect) in columns.iter().zip(&mut learnt.effects) {
        for (scores, rest) in effect.chunks_mut(levels.len()).zip(&mut rest[1..]) {
            let mean = dot(scores, &levels.shares);
            shift(scores, levels, -mean);
            *rest += mean;
        }
        variances.push(class_variances(effect, levels, &rows.shares));
    }
    let typical = dot(&rest, &rows.shares);
    let totals = Vec::from_iter((0..classes).map(|c| variances.iter().map(|own| own[c]).sum()));
    if !totals.iter().copied().all(f64::is_normal) {
        return;
    }
    for ((column, effect), own) in columns.iter().zip(&mut learnt.effects).zip(&variances) {
        let part = |class: usize| (rest[class] - typical) * (own[class] / totals[class]);
        for (class, scores) in (1..).zip(effect.chunks_mut(column.levels.len())) {
            shift(scores, column.levels, part(class) - part(0));
        }
    }
    learnt.intercepts = prior;
}

/// Adds to the levels that hold any rows. The others get no evidence.
fn shift(scores: &mut [f64], levels: &Levels, change: f64) {
    for (score, &share) in scores.iter_mut().zip(&levels.shares) {
        *score = if share > 0.0 { *score + change } else { 0.0 };
    }
}

/// The mean square of each class's score, less that of the average class.
fn class_variances(effect: &[f64], levels: &Levels, shares: &[f64]) -> Vec<f64> {
    let mut average = vec![0.0; levels.len()];
    for (scores, &share) in effect.chunks(levels.len()).zip(&shares[1..]) {
        add_scaled(&mut average, share, scores);
    }
    let first = vec![0.0; levels.len()];
    let variance = |scores: &[f64]| -> f64 {
        let cells = scores.iter().zip(&average).zip(&levels.shares);
        cells.map(|((score, average), share)| share * (score - average).powi(2)).sum()
    };
    first.chunks(levels.len()).chain(effect.chunks(levels.len())).map(variance).collect()
}
