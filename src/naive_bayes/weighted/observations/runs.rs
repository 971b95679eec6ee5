//! Finds copies by a running number, such as a row's ID or its time, in which they follow each other.
//!
//! That shows them however coarse the other columns are. It must, since a pair of such a number and a
//! coarse column tells the observations apart.

use super::super::levels::Levels;
use super::LEAST_COPIES;
use super::clumps::Clumps;
use crate::matrix::Dataset;
use crate::naive_bayes::kde::repeats::MOST_VARYING;

/// So many rows, those with the lowest numbers, show which columns last from one row to the next.
const SAMPLE: usize = 1000;

/// The runs along one column of `numbers`, if all but a few of the columns last.
pub(super) fn find(
    data: &Dataset,
    rows: &[usize],
    levels: &[Levels],
    numbers: usize,
) -> Option<Clumps> {
    let cells = data.x.column(numbers);
    let mut order = Vec::from_iter(rows.iter().map(|&row| (cells[row], row)));
    order.retain(|(cell, _)| !cell.is_nan());
    let by_number = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0);
    let len = order.len().min(SAMPLE);
    order.select_nth_unstable_by(len.checked_sub(1)?, by_number);
    order[..len].sort_unstable_by(by_number);
    let lasts = |&column: &usize| {
        let (own, mut counts) = (&levels[column], vec![0.0; levels[column].len()]);
        let level = |&(_, row): &(f64, usize)| own.of_row[row] as usize;
        order[..len].iter().for_each(|row| counts[level(row)] += 1.0);
        let by_chance = len as f64 - counts.iter().map(|n| n * n).sum::<f64>() / len as f64;
        let changes = order[..len].windows(2).filter(|two| level(&two[0]) != level(&two[1]));
        column != numbers && LEAST_COPIES * changes.count() as f64 <= by_chance
    };
    let varied = (0..levels.len()).filter(|&column| levels[column].held() > 1);
    let (lasting, varying): (Vec<_>, Vec<_>) = varied.partition(lasts);
    if lasting.is_empty() || varying.len() > MOST_VARYING {
        return None;
    }
    order[len..].sort_unstable_by(by_number);
    let tie = |a: &(f64, usize), b: &(f64, usize)| {
        lasting.iter().all(|&j| levels[j].of_row[a.1] == levels[j].of_row[b.1])
    };
    // A row without a number is a run of its own.
    let mut keys = Vec::from_iter((0..data.rows() as u64).map(|row| u64::MAX - row));
    for (key, run) in (0..).zip(order.chunk_by(tie)) {
        run.iter().for_each(|&(_, row)| keys[row] = key);
    }
    Some(Clumps { varying, keys, most_copies: f64::INFINITY })
}
