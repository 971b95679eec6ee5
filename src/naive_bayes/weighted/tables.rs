//! Turns what was learnt into the tables of a model, in which no evidence means the class shares.
//!
//! Any constant can move between a column's effects and the intercepts without changing a
//! prediction for known cells. But an unknown category, or a gap where training had none, adds
//! nothing, and so does depend on that constant. The intercepts are therefore made the class
//! shares, and the columns and pairs take up the difference.

use super::axis::Axis;
use super::calendar::{ClockChange, Part};
use super::learnt::Learnt;
use super::levels::Levels;
use super::lookup::Tables;
use super::pairs::Pair;
use super::rows::LabelledRows;
use super::terms::Column;
use crate::linalg::{add_scaled, dot};

/// A weight is measured against at least this strength, so that it is finite for flat densities.
const LEAST_STRENGTH: f64 = 0.01;

/// The tables, for all the caller's `classes`.
pub(super) fn tables(
    mut learnt: Learnt,
    mut pairs: Vec<Pair>,
    columns: &[Column],
    axes: &[Axis],
    zones: &[ClockChange],
    classes: usize,
) -> Tables<'static> {
    let rows = columns[0].rows;
    let of_columns =
        learnt.effects.iter_mut().zip(columns).map(|(own, column)| (own, &column.levels.shares));
    let of_pairs = pairs.iter_mut().map(|pair| (&mut pair.scores, &pair.shares));
    let terms = of_columns.chain(of_pairs).map(|(scores, shares)| Effect { scores, shares });
    rebase(&mut learnt.intercepts, &mut Vec::from_iter(terms), rows);
    let mut intercepts = vec![f64::NEG_INFINITY; classes];
    write_centred(learnt.intercepts.iter().copied(), rows, &mut intercepts);
    let levels = || columns.iter().map(|column| column.levels);
    settle_levels_apart(&mut learnt.effects, &Vec::from_iter(levels()));
    let weights = weights(&learnt, columns);
    let (mut evidence, mut starts) = (Vec::new(), vec![0]);
    for ((levels, effect), &weight) in levels().zip(&learnt.effects).zip(&weights) {
        let mut table = vec![0.0; levels.len() * classes];
        for (level, out) in table.chunks_mut(classes).enumerate().filter(|_| weight > 0.0) {
            let scores = effect[level..].iter().step_by(levels.len());
            write_centred(scores.map(|score| score / weight), rows, out);
        }
        evidence.extend(table);
        starts.push(evidence.len() / classes);
    }
    let pair_shares = Vec::from_iter(pairs.iter().flat_map(|pair| &pair.shares).copied());
    let mut pair_evidence = vec![0.0; pair_shares.len() * classes];
    let cells = pairs.iter().flat_map(|pair| (0..pair.shares.len()).map(move |cell| (pair, cell)));
    for ((pair, cell), out) in cells.zip(pair_evidence.chunks_mut(classes)) {
        write_centred(pair.scores.iter().skip(cell).step_by(pair.shares.len()).copied(), rows, out);
    }
    let has_parts = |change: &&ClockChange| {
        levels().any(|own| own.part != Part::Value && own.source as f64 == change[0])
    };
    Tables {
        intercepts: intercepts.into(),
        weights: weights.into(),
        kinds: levels().map(|levels| levels.kind).collect(),
        starts: starts.into(),
        knots: levels().flat_map(|levels| &levels.knots).copied().collect(),
        shares: levels().flat_map(|levels| &levels.shares).copied().collect(),
        evidence: evidence.into(),
        places: axes.iter().flat_map(|axis| &axis.places).copied().collect(),
        pairs: pairs.iter().map(|pair| pair.columns).collect(),
        pair_shares: pair_shares.into(),
        pair_evidence: pair_evidence.into(),
        sources: levels().map(|levels| levels.source).collect(),
        parts: levels().map(|levels| levels.part).collect(),
        spans: levels().flat_map(|levels| &levels.spans).copied().collect(),
        zones: zones.iter().filter(has_parts).copied().collect(),
        silences: Vec::new(),
    }
}

/// Leaves no evidence to the gaps, special values and times that training never saw.
///
/// What a calendar part says of the rows without a time goes to their own levels in its column.
fn settle_levels_apart(effects: &mut [Vec<f64>], readings: &[&Levels]) {
    for (reading, part) in readings.iter().enumerate().filter(|own| own.1.part != Part::Value) {
        let (column, (before, rest)) = (readings[part.source], effects.split_at_mut(reading));
        let of_column = before[part.source].chunks_exact_mut(column.len());
        for (scores, of_part) in of_column.zip(rest[0].chunks_exact_mut(part.len())) {
            let gap = std::mem::take(&mut of_part[part.len() - 1]);
            scores[column.knotted()..].iter_mut().for_each(|score| *score += gap);
        }
    }
    for (effect, levels) in effects.iter_mut().zip(readings) {
        let by_level = effect.iter_mut().zip(levels.shares.iter().cycle());
        by_level.filter(|own| *own.1 == 0.0).for_each(|(score, _)| *score = 0.0);
    }
}

/// For each reading, how strong all those of its column are, beside their plain densities.
fn weights(learnt: &Learnt, columns: &[Column]) -> Vec<f64> {
    let mut strengths = vec![[0.0_f64; 2]; columns.len()];
    for ((column, effect), plain) in
        columns.iter().zip(&learnt.effects).zip(&learnt.plain_strengths)
    {
        let [own, densities] = &mut strengths[column.levels.source];
        (*own, *densities) = (own.hypot(column.strength(effect)), densities.hypot(*plain));
    }
    let by_reading = columns.iter().map(|column| strengths[column.levels.source]);
    by_reading.map(|[own, densities]| own / densities.max(LEAST_STRENGTH)).collect()
}

/// Scores that add up to zero treat all classes alike.
fn write_centred(scores: impl Iterator<Item = f64> + Clone, rows: &LabelledRows, out: &mut [f64]) {
    let mean = scores.clone().sum::<f64>() / rows.n_classes() as f64;
    for (&class, score) in rows.present.iter().zip([0.0].into_iter().chain(scores)) {
        out[class] = score - mean;
    }
}

/// A column's or a pair's scores by class and cell, and each cell's share of the weight.
struct Effect<'a> {
    scores: &'a mut [f64],
    shares: &'a [f64],
}

/// Moves the intercepts to the log odds of the class shares.
///
/// Each effect is first given a mean of zero. What then remains of an intercept is there because
/// the scores vary, so the effects share it in proportion to their variances.
fn rebase(intercepts: &mut [f64], effects: &mut [Effect], rows: &LabelledRows) {
    let (classes, prior) = (rows.n_classes(), rows.log_odds());
    let mut variances = Vec::new();
    for effect in effects.iter_mut() {
        for (scores, intercept) in
            effect.scores.chunks_mut(effect.shares.len()).zip(&mut *intercepts)
        {
            let mean = dot(scores, effect.shares);
            scores.iter_mut().for_each(|score| *score -= mean);
            *intercept += mean;
        }
        variances.push(class_variances(effect, &rows.shares));
    }
    let mut rest = [&[0.0], &*intercepts].concat();
    add_scaled(&mut rest[1..], -1.0, &prior);
    let typical = dot(&rest, &rows.shares);
    let totals = Vec::from_iter((0..classes).map(|c| variances.iter().map(|own| own[c]).sum()));
    if !totals.iter().copied().all(f64::is_normal) {
        return;
    }
    for (effect, own) in effects.iter_mut().zip(&variances) {
        let part = |class: usize| (rest[class] - typical) * (own[class] / totals[class]);
        for (class, scores) in (1..).zip(effect.scores.chunks_mut(effect.shares.len())) {
            let change = part(class) - part(0);
            scores.iter_mut().for_each(|score| *score += change);
        }
    }
    intercepts.copy_from_slice(&prior);
}

/// The mean square of each class's score, less that of the average class.
fn class_variances(effect: &Effect, class_shares: &[f64]) -> Vec<f64> {
    let len = effect.shares.len();
    let mut average = vec![0.0; len];
    for (scores, &share) in effect.scores.chunks(len).zip(&class_shares[1..]) {
        add_scaled(&mut average, share, scores);
    }
    let first = vec![0.0; len];
    let variance = |scores: &[f64]| -> f64 {
        let cells = scores.iter().zip(&average).zip(effect.shares);
        cells.map(|((score, average), share)| share * (score - average).powi(2)).sum()
    };
    first.chunks(len).chain(effect.scores.chunks(len)).map(variance).collect()
}
