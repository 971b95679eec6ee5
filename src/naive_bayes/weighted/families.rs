//! Finds families: rows that are copies but for a few columns, such as an ID and a visit's number.
//!
//! A few rows are compared with all the others, to see in which columns their neighbours differ. Only
//! if that is often the same few columns are all the rows gathered by the rest.

use std::collections::{BTreeMap, BTreeSet};

use super::levels::Levels;
use crate::error::Result;
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::naive_bayes::kde::repeats::{CHANCE, row_hash};
use crate::runtime::{Context, spans};
use crate::simd::tile_rows;

/// So many rows are compared with all the others.
const PROBES: usize = 32;
/// So many of them must have a neighbour that differs in the same columns.
const FEWEST_VOTES: usize = PROBES / 8;
/// A probe keeps so many neighbours at each distance.
const MOST_NEIGHBOURS: u8 = 8;
/// A family varies in at most so many columns, and in at most half of them.
const MOST_VARYING: usize = 3;
/// A family with more than one in so many of the rows is a common case, such as a row of zeros.
const FEWEST_FAMILIES: usize = 64;
/// Families of a smaller mean size leak too little to matter.
const LEAST_SIZE: f64 = 1.25;
/// With a lower correlation of its classes, a family can be worth more than four observations.
const LEAST_AGREEMENT: f64 = 0.25;
/// What gathering and weighing the families take for each row.
const FAMILY_WORDS: usize = 16;

/// For each of a probe's neighbours, the columns in which it differs.
type Differences = BTreeSet<Vec<usize>>;

pub(super) struct Families {
    /// The columns in which a family's rows may differ.
    pub varying: Vec<usize>,
    /// The family of each of the different rows, as the position of one of its members.
    pub of_group: Vec<usize>,
}

impl Families {
    /// `rows` has one of each group of identical rows of a class, in a random order.
    pub fn find(
        data: &Dataset,
        rows: &[usize],
        levels: &[Levels],
        context: &Context,
    ) -> Result<Option<Self>> {
        let ties = Vec::from_iter(levels.iter().map(Levels::chance_of_a_tie));
        // How many families the other columns can keep apart.
        let room = |varying: &[usize]| {
            let rest = (0..ties.len()).filter(|column| !varying.contains(column));
            CHANCE / rest.map(|column| ties[column]).product::<f64>()
        };
        let is_fine_without = |varying: &[usize]| room(varying) >= FEWEST_FAMILIES as f64;
        let varied = || (0..levels.len()).filter(|&column| levels[column].held() > 1);
        let most = MOST_VARYING.min(varied().count() / 2);
        let coarsest = varied().max_by(|&a, &b| ties[a].total_cmp(&ties[b]));
        if rows.len() < 2 * FEWEST_FAMILIES || most == 0 || !is_fine_without(coarsest.as_slice()) {
            return Ok(None);
        }
        let probes = neighbours(data, rows, most + 1, context)?;
        let mut votes = BTreeMap::<&Vec<usize>, usize>::new();
        probes.iter().flatten().for_each(|varying| *votes.entry(varying).or_default() += 1);
        // Columns that depend on each other tie often too, but then rows also just miss a tie.
        let near_misses = |varying: &[usize]| {
            let misses =
                |own: &Vec<usize>| own.iter().filter(|j| !varying.contains(j)).count() == 1;
            probes.iter().filter(|probe| probe.iter().any(misses)).count()
        };
        let is_telling = |&(varying, votes): &(&Vec<usize>, usize)| {
            varying.len() <= most
                && votes >= FEWEST_VOTES
                && is_fine_without(varying)
                && 2 * near_misses(varying) <= votes
        };
        let telling = votes.into_iter().filter(is_telling);
        match telling.max_by_key(|&(varying, votes)| (varying.len(), votes)) {
            Some((varying, _)) => Self::gather(data, rows, varying, room(varying), context),
            None => Ok(None),
        }
    }

    /// The families that ignore these columns, if they are large, fit the `room` and agree on a class.
    fn gather(
        data: &Dataset,
        rows: &[usize],
        varying: &[usize],
        room: f64,
        context: &Context,
    ) -> Result<Option<Self>> {
        ensure_memory("the families of rows", &[data.rows(), FAMILY_WORDS])?;
        let (mut hashes, mut rest) = (Vec::with_capacity(data.rows()), Vec::new());
        for_each_row(data, context, |_, cells| {
            cells.clone_into(&mut rest);
            varying.iter().for_each(|&column| rest[column] = 0.0);
            hashes.push(row_hash(&rest));
        })?;
        let key = |(group, &row): (usize, &usize)| (hashes[row], data.class(row), group);
        let mut keys = Vec::from_iter(rows.iter().enumerate().map(key));
        keys.sort_unstable();

        let (mut of_group, mut copies, mut impurity) = (Vec::from_iter(0..rows.len()), 0.0, 0.0);
        let families = keys.chunk_by(|a, b| a.0 == b.0);
        for family in families.filter(|own| own.len() * FEWEST_FAMILIES <= rows.len()) {
            family.iter().for_each(|&(.., group)| of_group[group] = family[0].2);
            let squares = family.chunk_by(|a, b| a.1 == b.1).map(|own| (own.len() as f64).powi(2));
            copies += family.len() as f64 - 1.0;
            impurity += family.len() as f64 - squares.sum::<f64>() / family.len() as f64;
        }
        let (total, mut counts) = (rows.len() as f64, vec![0.0; data.n_classes()]);
        rows.iter().for_each(|&row| counts[data.class(row)] += 1.0);
        let by_chance = 1.0 - counts.iter().map(|count| (count / total).powi(2)).sum::<f64>();
        let are_copies = total >= LEAST_SIZE * (total - copies)
            && total - copies <= room
            && impurity < (1.0 - LEAST_AGREEMENT) * by_chance * copies;
        Ok(are_copies.then(|| Self { varying: varying.to_vec(), of_group }))
    }
}

/// For each probe, the `rows` that differ from it in some columns, but no more than `reach`.
fn neighbours(
    data: &Dataset,
    rows: &[usize],
    reach: usize,
    context: &Context,
) -> Result<Vec<Differences>> {
    let (mut probes, mut scratch) = (vec![[0; PROBES]; data.n_features()], Vec::new());
    for (probe, &row) in rows[..PROBES].iter().enumerate() {
        let cells = data.x.read_rows(row..row + 1, &mut scratch);
        probes.iter_mut().zip(cells).for_each(|(own, &cell)| own[probe] = fingerprint(cell));
    }
    let mut is_listed = vec![false; data.rows()];
    rows.iter().for_each(|&row| is_listed[row] = true);
    let (mut found, mut kept) = (vec![Differences::new(); PROBES], [[0; MOST_VARYING + 2]; PROBES]);
    for_each_row(data, context, |row, cells| {
        let mut distances = [0_u16; PROBES];
        for (&cell, probes) in cells.iter().zip(&probes) {
            let own = fingerprint(cell);
            for (distance, &other) in distances.iter_mut().zip(probes) {
                *distance = distance.saturating_add(u16::from(own != other));
            }
        }
        if !is_listed[row] || usize::from(distances.into_iter().fold(u16::MAX, u16::min)) > reach {
            return;
        }
        for (probe, distance) in distances.into_iter().map(usize::from).enumerate() {
            if (1..=reach).contains(&distance) && kept[probe][distance] < MOST_NEIGHBOURS {
                kept[probe][distance] += 1;
                let differs = |&column: &usize| fingerprint(cells[column]) != probes[column][probe];
                found[probe].insert((0..cells.len()).filter(differs).collect());
            }
        }
    })?;
    Ok(found)
}

/// Short, so that a cell meets many probes at once. A rare false match costs only a vote.
fn fingerprint(cell: f64) -> u16 {
    row_hash(&[cell]) as u16
}

pub(super) fn for_each_row(
    data: &Dataset,
    context: &Context,
    mut visit: impl FnMut(usize, &[f64]),
) -> Result<()> {
    let mut scratch = Vec::new();
    for rows in spans(0..data.rows(), tile_rows(data.n_features())) {
        context.check()?;
        let cells = data.x.read_rows(rows.clone(), &mut scratch).chunks_exact(data.n_features());
        rows.zip(cells).for_each(|(row, cells)| visit(row, cells));
    }
    Ok(())
}
