//! Boosts what the weighed columns still get wrong: pairs of columns, and with many classes the
//! columns too.
//!
//! The rows are [`deal`]t into four folds. Four models start from the left-out scores of the
//! regression, and each learns without one [`fold`]. They take their [`steps`] together, one table at
//! a time, and the fit keeps their mean. The [`course`] lets a table rest once the left-out rows gain
//! nothing from it, and the [`search`] brings in new pairs by a [`ranking`] of their residuals.
//!
//! The constants here were chosen on the tuning tables of `benches/quality.py`.

mod by_fold;
mod course;
mod deal;
mod fold;
mod ranking;
mod search;
mod steps;

use super::axis::Axis;
use super::calendar::Part;
use super::learnt::Learnt;
use super::observations::Observations;
use super::pairs::{Pair, add_to_levels};
use super::settings::Interactions;
use super::terms::Column;
use crate::error::Result;
use crate::linalg::add_scaled;
use crate::memory::ensure_memory;
use crate::runtime::Context;
use course::{Course, Found};
use steps::Grid;

/// Each pair costs a prediction about as much as a column does.
const MOST_PAIRS: usize = 100;

/// Adds to the columns' effects in `learnt`, and returns the pairs.
pub(super) fn boost(
    learnt: &mut Learnt,
    (columns, axes): (&[Column], &[Axis]),
    observations: &Observations,
    interactions: &Interactions,
    context: &Context,
) -> Result<Vec<Pair>> {
    let rows = columns[0].rows;
    let (most, listed) = match interactions {
        Interactions::Auto => (MOST_PAIRS, &[][..]),
        Interactions::AtMost(most) => (*most, &[][..]),
        Interactions::Listed(pairs) => (0, &pairs[..]),
    };
    let is_refined = rows.n_classes() > 2 && !rows.are_few();
    let has_pairs = rows.n_classes() > 1 && columns.len() > 1 && (most > 0 || !listed.is_empty());
    let mut found = Found::default();
    if is_refined || has_pairs {
        let mut course = Course::new(learnt, columns, axes, observations, context)?;
        if is_refined {
            course.refine_columns(learnt)?;
        }
        match listed {
            _ if !has_pairs => {}
            [] => search::search(&mut course, most, learnt)?,
            _ => course.fit_listed(listed)?,
        }
        found = course.found;
    }

    let Found { mut tables, mut offsets } = found;
    for scores in tables.values_mut().chain([&mut offsets]).filter(|_| rows.n_classes() > 2) {
        let cells = || scores.chunks_exact(rows.n_classes());
        let against_first = |class| cells().map(move |own| own[class] - own[0]);
        *scores = (1..rows.n_classes()).flat_map(against_first).collect();
    }
    add_scaled(&mut learnt.intercepts, 1.0, &offsets);
    let is_of_columns = |pair: &&[usize; 2]| columns[pair[1]].levels.part == Part::Value;
    for &pair in listed.iter().filter(is_of_columns) {
        let cells = Grid::new(pair, axes).cells();
        ensure_memory("the pairs' tables", &[3 * listed.len(), cells, rows.n_classes()])?;
        tables.entry(pair).or_insert_with(|| vec![0.0; cells * rows.n_scores()]);
    }
    let mut pairs = Vec::new();
    for (pair, scores) in tables {
        context.check()?;
        match pair {
            [a, b] if a == b => add_to_levels(&mut learnt.effects[a], &scores, &axes[a]),
            _ => pairs.push(Pair::purified(pair, scores, columns, axes, &mut learnt.effects)),
        }
    }
    Ok(pairs)
}
