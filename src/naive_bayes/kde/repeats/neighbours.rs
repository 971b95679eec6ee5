//! The columns in which rows that are nearly copies differ, such as an ID and a visit's number.
//!
//! A few rows, the probes, are compared with all the others. `benches/copies.py` measures the rule.

use std::collections::{BTreeMap, BTreeSet};

use super::{for_each_row, row_hash};
use crate::error::Result;
use crate::matrix::Dataset;
use crate::runtime::Context;

const PROBES: usize = 32;
/// So many probes must have a neighbour that differs in the same columns.
const FEWEST_VOTES: usize = PROBES / 8;
/// A probe keeps so many neighbours at each distance.
const MOST_NEIGHBOURS: u8 = 8;
/// Copies vary in at most so many columns.
pub(crate) const MOST_VARYING: usize = 5;
/// Most rows are out of every probe's reach after a few columns, which is checked this often.
const COLUMNS_AT_ONCE: usize = 8;

/// For each of a probe's neighbours, the columns in which it differs.
type Differences = BTreeSet<Vec<usize>>;

pub(crate) struct Neighbours {
    pub probes: Vec<Differences>,
    pub most: usize,
}

impl Neighbours {
    /// Looks among some `rows`, at least one, for copies that vary in up to `most` columns.
    pub fn find(data: &Dataset, rows: &[usize], most: usize, context: &Context) -> Result<Self> {
        let (mut chosen, mut scratch) = (Vec::new(), Vec::new());
        for probe in 0..PROBES {
            let row = rows[(2 * probe + 1) * rows.len() / (2 * PROBES)];
            chosen.extend(data.x.read_rows(row..row + 1, &mut scratch));
        }
        Self::near(&chosen, data, rows, most, context)
    }

    /// The same for probes that are `chosen` elsewhere, row after row. If too few, they repeat.
    pub fn near(
        chosen: &[f64],
        data: &Dataset,
        rows: &[usize],
        most: usize,
        context: &Context,
    ) -> Result<Self> {
        let mut probes = vec![[0; PROBES]; data.n_features()];
        for (probe, cells) in chosen.chunks(data.n_features()).cycle().take(PROBES).enumerate() {
            probes.iter_mut().zip(cells).for_each(|(own, &cell)| own[probe] = fingerprint(cell));
        }
        let mut is_listed = vec![false; data.rows()];
        rows.iter().for_each(|&row| is_listed[row] = true);
        let mut found = vec![Differences::new(); PROBES];
        let mut kept = [[0; MOST_VARYING + 2]; PROBES];
        for_each_row(data, context, |row, cells| {
            let near = is_listed[row].then(|| distances(cells, &probes, most + 1)).flatten();
            for (probe, distance) in near.into_iter().flatten().map(usize::from).enumerate() {
                if (1..=most + 1).contains(&distance) && kept[probe][distance] < MOST_NEIGHBOURS {
                    kept[probe][distance] += 1;
                    let differs = |&j: &usize| fingerprint(cells[j]) != probes[j][probe];
                    found[probe].insert((0..cells.len()).filter(differs).collect());
                }
            }
        })?;
        Ok(Self { probes: found, most })
    }

    /// Whether many rows are nearly the same as another, be that by chance or not.
    pub fn are_common(&self) -> bool {
        self.probes.iter().filter(|probe| !probe.is_empty()).count() >= FEWEST_VOTES
    }

    /// The most columns, of those that are `allowed`, in which alone rows often differ.
    pub fn varying(&self, is_allowed: impl Fn(&[usize]) -> bool) -> Option<&[usize]> {
        let mut votes = BTreeMap::<&[usize], usize>::new();
        self.probes.iter().flatten().for_each(|varying| *votes.entry(varying).or_default() += 1);
        // Coarse or dependent columns tie often too, but then rows also just miss a tie.
        let near_misses = |varying: &[usize]| {
            let misses =
                |own: &Vec<usize>| own.iter().filter(|j| !varying.contains(j)).count() == 1;
            self.probes.iter().filter(|probe| probe.iter().any(misses)).count()
        };
        let is_telling = |&(varying, votes): &(&[usize], usize)| {
            varying.len() <= self.most
                && votes >= FEWEST_VOTES
                && is_allowed(varying)
                && 2 * near_misses(varying) <= votes
        };
        let telling = votes.into_iter().filter(is_telling);
        telling.max_by_key(|&(varying, votes)| (varying.len(), votes)).map(|(varying, _)| varying)
    }
}

/// In how many columns a row differs from each probe, unless that is beyond `reach` for all.
fn distances(cells: &[f64], probes: &[[u16; PROBES]], reach: usize) -> Option<[u16; PROBES]> {
    let mut distances = [0_u16; PROBES];
    for (cells, probes) in cells.chunks(COLUMNS_AT_ONCE).zip(probes.chunks(COLUMNS_AT_ONCE)) {
        for (&cell, probes) in cells.iter().zip(probes) {
            let own = fingerprint(cell);
            for (distance, &other) in distances.iter_mut().zip(probes) {
                *distance = distance.saturating_add(u16::from(own != other));
            }
        }
        if usize::from(distances.into_iter().fold(u16::MAX, u16::min)) > reach {
            return None;
        }
    }
    Some(distances)
}

/// Short, so that a cell meets many probes at once. A rare false match costs only a vote.
fn fingerprint(cell: f64) -> u16 {
    row_hash(&[cell]) as u16
}
