//! Finds the columns in which copies may differ, where the others are so coarse that rows tie anyway.
//!
//! Take the rows that tie in all columns but one. If they are separate observations, that column
//! scatters them as chance would, and its *dispersion* is 1. If they come in copies, it is about the
//! number of copies, unless the column varies among them. So the columns that name the rows are set
//! aside, and then those of the least dispersion, until the rows clump in all that are left.

use rustc_hash::{FxHashMap, FxHashSet};

use super::super::kind::ColumnKind;
use super::super::levels::Levels;
use super::LEAST_COPIES;
use crate::error::Result;
use crate::matrix::Dataset;
use crate::naive_bayes::kde::repeats::{MOST_VARYING, row_hash};
use crate::runtime::Context;

/// In a column of names, at least this share of the rows are different.
const NAMED: f64 = 0.75;
/// With fewer ties for each row, more columns may be keeping copies apart.
const FEW_TIES: f64 = 0.25;
/// Besides the names, so many columns are set aside, such as a visit's number and its day.
const MOST_STEPS: usize = 2;
/// A dispersion is rough, so the copies may be this many times as many.
const SLACK: f64 = 2.0;

pub(super) struct Clumps {
    /// The columns in which the rows of a clump may differ.
    pub varying: Vec<usize>,
    /// A number for each row, which those of a clump share.
    pub keys: Vec<u64>,
    /// The most copies of an observation that the clumps leave room for.
    pub most_copies: f64,
}

impl Clumps {
    /// `rows` has one of each group of identical rows of a class, and `counts` its observations.
    pub fn find(
        (rows, counts): (&[usize], &[f64]),
        names: &[usize],
        levels: &[Levels],
        context: &Context,
    ) -> Result<Option<Self>> {
        let is_left = |column: &usize| levels[*column].held() > 1 && !names.contains(column);
        let (mut varying, mut rest) =
            (names.to_vec(), Vec::from_iter((0..levels.len()).filter(is_left)));
        let keys_of_rest = keys(levels, &rest, context)?;
        let pattern =
            |(&row, &count): (&usize, &f64)| Pattern { key: keys_of_rest[row], row, count };
        let mut patterns = merged(rows.iter().zip(counts).map(pattern));
        let total: f64 = counts.iter().sum();
        let mut most_copies = f64::INFINITY;
        while rest.len() > 1 {
            let squares: f64 = patterns.iter().map(|own| own.count * own.count).sum();
            let steps = varying.len() - names.len();
            let is_last = steps == MOST_STEPS || (steps > 0 && squares >= (1.0 + FEW_TIES) * total);
            // No dispersion exceeds the size of a row's pattern.
            if is_last && squares < LEAST_COPIES * total {
                return Ok(None);
            }
            let mut dispersions = Vec::new();
            for &column in &rest {
                context.check()?;
                let own = dispersion(&patterns, column, &levels[column], (total, squares));
                if is_last && own < LEAST_COPIES {
                    return Ok(None);
                }
                dispersions.push(own);
            }
            let least = dispersions.iter().copied().fold(f64::INFINITY, f64::min);
            if least >= LEAST_COPIES {
                most_copies = SLACK * least;
                break;
            }
            // Of two columns, each scatters the other alike, and the finer tells more observations apart.
            if rest.len() == 2 {
                dispersions =
                    rest.iter().map(|&column| -levels[column].chance_of_a_tie()).collect();
            }
            let position =
                (0..rest.len()).min_by(|&a, &b| dispersions[a].total_cmp(&dispersions[b]));
            let column = rest.remove(position.unwrap_or(0));
            patterns = merged(patterns.iter().map(|own| own.without(column, &levels[column])));
            varying.push(column);
        }
        let keys = keys(levels, &rest, context)?;
        Ok((!rest.is_empty()).then_some(Self { varying, keys, most_copies }))
    }
}

/// The columns in which most of the `rows` are different, unless they are too many for copies.
pub(super) fn names(
    data: &Dataset,
    rows: &[usize],
    levels: &[Levels],
    context: &Context,
) -> Result<Option<Vec<usize>>> {
    let mut names = Vec::new();
    for (column, own) in levels.iter().enumerate() {
        context.check()?;
        names.extend(holds_names(data, rows, column, own).then_some(column));
        if names.len() > MOST_VARYING {
            return Ok(None);
        }
    }
    Ok(Some(names))
}

/// A number for each row, which rows share if they have the same levels in these `columns`.
fn keys(levels: &[Levels], columns: &[usize], context: &Context) -> Result<Vec<u64>> {
    let mut keys = vec![0_u64; levels[0].of_row.len()];
    for &column in columns {
        context.check()?;
        for (key, &level) in keys.iter_mut().zip(&levels[column].of_row) {
            *key = key.wrapping_add(part_of_key(column, level));
        }
    }
    Ok(keys)
}

fn part_of_key(column: usize, level: u32) -> u64 {
    (fastrand::Rng::with_seed(column as u64).u64(..) | 1).wrapping_mul(level.into())
}

#[derive(Clone, Copy)]
struct Pattern {
    key: u64,
    /// Any one of its rows.
    row: usize,
    count: f64,
}

impl Pattern {
    fn without(self, column: usize, levels: &Levels) -> Self {
        Self { key: self.key.wrapping_sub(part_of_key(column, levels.of_row[self.row])), ..self }
    }
}

/// Each pattern once, in the order of their rows, so that passes read the columns in order.
fn merged(patterns: impl ExactSizeIterator<Item = Pattern>) -> Vec<Pattern> {
    let mut found = FxHashMap::with_capacity_and_hasher(patterns.len(), Default::default());
    for own in patterns {
        found.entry(own.key).or_insert(Pattern { count: 0.0, ..own }).count += own.count;
    }
    let mut found = Vec::from_iter(found.into_values());
    found.sort_unstable_by_key(|own| own.row);
    found
}

/// The ties in all columns beyond those that a `column` of chance would leave, over their number
/// for separate observations. The patterns' counts have this `total` and sum of `squares`.
fn dispersion(
    patterns: &[Pattern],
    column: usize,
    levels: &Levels,
    (total, squares): (f64, f64),
) -> f64 {
    let mut others = FxHashMap::with_capacity_and_hasher(patterns.len(), Default::default());
    let (mut by_level, mut wider_squares) = (vec![0.0; levels.len()], 0.0);
    for own in patterns {
        let count: &mut f64 = others.entry(own.without(column, levels).key).or_default();
        wider_squares += own.count * (2.0 * *count + own.count);
        *count += own.count;
        by_level[levels.of_row[own.row] as usize] += own.count;
    }
    let tie = by_level.iter().map(|count| count * count).sum::<f64>() / (total * total);
    (squares - tie * wider_squares) / (total * (1.0 - tie))
}

fn holds_names(data: &Dataset, rows: &[usize], column: usize, levels: &Levels) -> bool {
    let fewest = (NAMED * rows.len() as f64).max(super::FEWEST_NAMES as f64);
    if levels.kind == ColumnKind::Category || levels.held() < super::FEWEST_NAMES {
        return levels.held() as f64 >= fewest;
    }
    let cells = data.x.column(column);
    let mut seen = FxHashSet::with_capacity_and_hasher(rows.len(), Default::default());
    let repeats = rows.iter().filter(|&&row| !seen.insert(row_hash(&[cells[row]])));
    { repeats }.nth((rows.len() as f64 - fewest).max(0.0) as usize).is_none()
}
