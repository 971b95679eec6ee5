//! How the strongest columns go together, each cut into a few groups.

use crate::error::Result;
use crate::naive_bayes::weighted::axis::Axis;
use crate::naive_bayes::weighted::levels::Levels;
use crate::naive_bayes::weighted::lookup::Tables;
use crate::runtime::{Context, is_worth_threads};
use crate::sampling::in_proportion;

/// Each column is cut into so many groups, besides its gaps and its special values.
const GROUPS: usize = 12;
/// Time and room grow as the square of the columns, so only the strongest are joined.
const MOST_JOINED: usize = 32;
/// A larger table is sampled down to about so many rows.
const SAMPLE: usize = 4096;

/// Each level's group, and the upper triangle of a table of the joined columns' groups by
/// themselves, which has the `curvatures` of the rows that are in both.
pub(super) fn find(
    tables: &Tables,
    levels: &[Levels],
    curvatures: &[f64],
    context: &Context,
) -> Result<(Vec<usize>, Vec<f32>)> {
    let (order, sample) = (strongest_first(tables), sample(curvatures));
    let joined = order.len().min(MOST_JOINED);
    let threaded = is_worth_threads(sample.len() * joined * joined + 50 * tables.shares.len());
    let axes = context.map(threaded, order.iter(), |&own| Ok(Axis::new(&levels[own], GROUPS)))?;
    let (mut groups, mut count) = (vec![0; tables.shares.len()], 0);
    for (&column, axis) in order.iter().zip(&axes) {
        for (group, &own) in groups[tables.starts[column]..].iter_mut().zip(&axis.of_level) {
            *group = count + usize::from(own).min(axis.len - 1);
        }
        count += axis.len;
    }

    let mut by_row = vec![0u16; sample.len() * joined];
    for (rank, &column) in order[..joined].iter().enumerate() {
        let (of_row, groups) = (&levels[column].of_row, &groups[tables.starts[column]..]);
        for (own, &(row, _)) in by_row.chunks_exact_mut(joined).zip(&sample) {
            own[rank] = groups[of_row[row] as usize] as u16;
        }
    }
    let side: usize = axes[..joined].iter().map(|axis| axis.len).sum();
    let mut table = vec![0.0; side * side];
    let (mut rest, mut first) = (&mut table[..], 0);
    // A task has one column's lines, which fit in the nearest cache.
    let tasks = axes[..joined].iter().enumerate().map(|(rank, axis)| {
        first += axis.len;
        (rank, first - axis.len, rest.split_off_mut(..axis.len * side).unwrap_or_default())
    });
    context.for_each(threaded, tasks, |(rank, first, lines): (usize, usize, &mut [f32])| {
        for (groups, &(_, weight)) in by_row.chunks_exact(joined).zip(&sample) {
            let line = &mut lines[(usize::from(groups[rank]) - first) * side..][..side];
            groups[rank..].iter().for_each(|&group| line[usize::from(group)] += weight);
        }
        Ok(())
    })?;
    Ok((groups, table))
}

/// The columns, by the falling mean square of what they add to the scores.
fn strongest_first(tables: &Tables) -> Vec<usize> {
    let strength = |column: usize| tables.mean_square(column) as f32;
    let strengths = Vec::from_iter((0..tables.weights.len()).map(strength));
    let mut order = Vec::from_iter(0..strengths.len());
    order.sort_by(|&a, &b| strengths[b].total_cmp(&strengths[a]));
    order
}

/// Rows taken in proportion to their curvature, each with the curvature that it stands for.
fn sample(curvatures: &[f64]) -> Vec<(usize, f32)> {
    let is_whole = curvatures.len() <= SAMPLE;
    let quota = if is_whole { 0.0 } else { curvatures.iter().sum::<f64>() / SAMPLE as f64 };
    in_proportion(curvatures, quota).map(|(row, curvature)| (row, curvature as f32)).collect()
}
