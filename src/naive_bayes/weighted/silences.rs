//! Columns whose effects cancel, and which must therefore fall silent together.
//!
//! Assets and debts may each have a steep curve, of which only the small difference is evidence. If
//! one is a gap or a special value, the other's curve would stand alone, and be wildly sure.
//! `benches/weighted_gaps.py` measures this on real tables.

use super::levels::Levels;
use super::lookup::{Apart, Lookup, Scratch, Silence};
use super::products::Products;
use super::rows::LabelledRows;
use crate::error::Result;
use crate::linalg::{add_scaled, dot};
use crate::matrix::Dataset;
use crate::runtime::Context;

/// By how much a group's variance of the scores must be less than that of the one column.
const LEAST_CANCELLED: f64 = 0.35;
/// A column joins a group only if its effect runs against the group's with this correlation.
const CORRELATION: f64 = -0.5;
/// And only if it has this share of the group's variance.
const LEAST_SHARE: f64 = 0.05;
/// Only so many of the strongest columns are compared.
const MOST_COLUMNS: usize = 64;
/// Training rows at a level overrule its silence if they lose so many nats by it, and as many again
/// for each root of their number, since the tables were fitted to them.
const TELLING_LOSS: f64 = 2.0;

/// Gives a fit of these `columns` its silences.
pub(super) fn add(
    fitted: &mut Lookup,
    columns: &[Levels],
    (data, rows): (&Dataset, &LabelledRows),
    context: &Context,
) -> Result<()> {
    let mut kept = Vec::new();
    for group in groups(fitted, columns, rows, context)? {
        let levels = &columns[group[0]];
        // A time beyond the range is the forecast's affair.
        let codes = levels.spans.iter().take_while(|span| span[0].is_finite()).count();
        for place in (0..codes).chain([levels.spans.len()]) {
            context.check()?;
            let (level, at) = (levels.knotted() + place, Apart { column: group[0], place });
            let is_own = |&row: &usize| levels.of_row[row] as usize == level;
            let own = Vec::from_iter((0..rows.len()).filter(is_own));
            let before = loss(fitted, &own, (data, rows));
            fitted.tables.silences.push(Silence { at, columns: group.clone() });
            let margin = TELLING_LOSS * (1.0 + (levels.shares[level] * rows.size).sqrt());
            let is_better = loss(fitted, &own, (data, rows)) < before + margin;
            kept.extend(fitted.tables.silences.pop().filter(|_| is_better));
        }
    }
    fitted.tables.silences = kept;
    Ok(())
}

/// Each column of numbers that others cancel, followed by those.
fn groups(
    fitted: &Lookup,
    columns: &[Levels],
    rows: &LabelledRows,
    context: &Context,
) -> Result<Vec<Vec<usize>>> {
    // With two classes, one's scores are the other's with the sign changed.
    let (classes, repeats) = match &rows.present[..] {
        [_, second] => (std::slice::from_ref(second), 2.0),
        all => (all, 1.0),
    };
    let variance = |levels: &Levels| {
        let squares = |&class: &usize| {
            let scores = curve(fitted, levels, class);
            dot(&Vec::from_iter(scores.iter().map(|score| score * score)), &levels.shares)
        };
        repeats * classes.iter().map(squares).sum::<f64>()
    };
    let numbers = columns.iter().filter(|own| own.is_ordered()).map(|own| (own, variance(own)));
    let mut strong = Vec::from_iter(numbers.filter(|own| own.1 > LEAST_SHARE * LEAST_CANCELLED));
    strong.sort_by(|a, b| (b.1 as f32).total_cmp(&(a.1 as f32)));
    strong.truncate(MOST_COLUMNS);
    if strong.len() < 2 || strong[0].1 < LEAST_CANCELLED {
        return Ok(Vec::new());
    }

    let mut covariances = vec![0.0; strong.len().pow(2)];
    for &class in classes {
        let curves = Vec::from_iter(strong.iter().map(|own| (own.0, curve(fitted, own.0, class))));
        let sums = Products::new(&curves, |row| (0.0, rows.weights[row]), context)?;
        add_scaled(&mut covariances, repeats / rows.size, &sums.gram);
    }
    let lines = Vec::from_iter(covariances.chunks_exact(strong.len()));
    let groups = (0..strong.len()).filter_map(|first| cancelling(first, &lines));
    Ok(groups.map(|group| group.iter().map(|&own| strong[own].0.source).collect()).collect())
}

/// What each level adds to a class's score, from the mean of the numbers. Other levels add nothing.
fn curve(fitted: &Lookup, levels: &Levels, class: usize) -> Vec<f64> {
    let (tables, shares) = (&fitted.tables, &levels.shares[..levels.knotted()]);
    let (classes, weight) = (tables.intercepts.len(), tables.weights[levels.source]);
    let evidence = tables.evidence[tables.starts[levels.source] * classes + class..].iter();
    let mut scores = Vec::from_iter(evidence.step_by(classes).take(shares.len()).copied());
    let mean = dot(&scores, shares) / shares.iter().sum::<f64>();
    scores.iter_mut().for_each(|score| *score = weight * (*score - mean));
    scores.resize(levels.len(), 0.0);
    scores
}

/// Adds to the `first` column the one that runs most against the group, again and again. Returns the
/// group at its least variance, if enough has cancelled.
fn cancelling(first: usize, covariances: &[&[f64]]) -> Option<Vec<usize>> {
    let (mut group, mut with_group) = (vec![first], covariances[first].to_vec());
    let mut variance = with_group[first];
    let (mut least, mut size) = (variance - LEAST_CANCELLED, None);
    while least > 0.0 {
        let own = |column: usize| covariances[column][column];
        let may_join = |&next: &usize| !group.contains(&next) && own(next) > LEAST_SHARE * variance;
        let correlation = |next: usize| (next, with_group[next] / (variance * own(next)).sqrt());
        let others = (0..covariances.len()).filter(may_join).map(correlation);
        let against = others.filter(|own| own.1 < CORRELATION).min_by(|a, b| a.1.total_cmp(&b.1));
        let Some((next, _)) = against else { break };
        variance += 2.0 * with_group[next] + own(next);
        add_scaled(&mut with_group, 1.0, covariances[next]);
        group.push(next);
        if variance < least {
            (least, size) = (variance, Some(group.len()));
        }
    }
    Some(group[..size?].to_vec())
}

/// The summed log loss of `some` of the training rows.
fn loss(fitted: &Lookup, some: &[usize], (data, rows): (&Dataset, &LabelledRows)) -> f64 {
    let (mut cells, mut scratch) = (Vec::new(), Scratch::default());
    let of_row = |&row: &usize| {
        let mut scores = fitted.tables.intercepts.to_vec();
        let cells = data.x.read_rows(row..row + 1, &mut cells);
        fitted.for_each_effect(cells, &mut scratch, |_, class, effect| scores[class] += effect);
        let best = scores.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = scores.iter().map(|score| (score - best).exp()).sum();
        rows.weights[row] * (total.ln() + best - scores[data.class(row)])
    };
    some.iter().map(of_row).sum()
}
