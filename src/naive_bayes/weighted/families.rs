//! Finds families: rows that are copies but for a few columns, such as an ID and a visit's number.
//!
//! Only if [`Neighbours`] often differ in the same few columns are all the rows gathered by the rest.
//! `benches/copies.py` measures the thresholds.

use super::levels::Levels;
use super::observations::{CROWD, quantile};
use crate::error::Result;
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::naive_bayes::kde::repeats::{
    CHANCE, MOST_VARYING, Neighbours, for_each_row, hash_without,
};
use crate::runtime::Context;

/// Fewer families cannot be told from the categories of a column.
const FEWEST_FAMILIES: usize = 16;
/// Families of a smaller mean size leak too little to matter.
const LEAST_SIZE: f64 = 1.25;
/// With a lower correlation of its classes, a family can be worth more than four observations.
const LEAST_AGREEMENT: f64 = 0.25;
/// What gathering and weighing the families take for each row.
const FAMILY_WORDS: usize = 16;

pub(super) enum Kinship {
    Found(Families),
    /// Rows are often nearly the same, but chance could have made them so.
    Unclear,
    Unrelated,
}

pub(super) struct Families {
    /// The columns in which a family's rows may differ.
    pub varying: Vec<usize>,
    /// The family of each of the different rows, as a number below theirs.
    pub of_group: Vec<usize>,
}

impl Families {
    /// `rows` has one of each group of identical rows of a class, in a random order.
    pub fn find(
        data: &Dataset,
        rows: &[usize],
        levels: &[Levels],
        context: &Context,
    ) -> Result<Kinship> {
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
        if rows.len() < 4 * FEWEST_FAMILIES || most == 0 || !is_fine_without(coarsest.as_slice()) {
            return Ok(Kinship::Unclear);
        }
        let neighbours = Neighbours::find(data, rows, most, context)?;
        if let Some(varying) = neighbours.varying(is_fine_without)
            && let Some(families) = Self::gather(data, rows, varying, room(varying), context)?
        {
            return Ok(Kinship::Found(families));
        }
        Ok(if neighbours.are_common() { Kinship::Unclear } else { Kinship::Unrelated })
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
        let mut hashes = Vec::with_capacity(data.rows());
        for_each_row(data, context, |_, cells| hashes.push(hash_without(cells, varying)))?;
        let key = |(group, &row): (usize, &usize)| (hashes[row], data.class(row), group);
        let mut keys = Vec::from_iter(rows.iter().enumerate().map(key));
        keys.sort_unstable();

        let (mut of_group, mut copies, mut impurity) = (Vec::from_iter(0..rows.len()), 0.0, 0.0);
        let families = || keys.chunk_by(|a, b| a.0 == b.0);
        let mut sizes = Vec::from_iter(families().map(|family| family.len() as f64));
        let crowd = CROWD * quantile(&mut sizes, 0.9);
        for family in families().filter(|own| (own.len() as f64) < crowd) {
            family.iter().for_each(|&(.., group)| of_group[group] = family[0].2);
            let squares = family.chunk_by(|a, b| a.1 == b.1).map(|own| (own.len() as f64).powi(2));
            copies += family.len() as f64 - 1.0;
            impurity += family.len() as f64 - squares.sum::<f64>() / family.len() as f64;
        }
        let (total, mut counts) = (rows.len() as f64, vec![0.0; data.n_classes()]);
        rows.iter().for_each(|&row| counts[data.class(row)] += 1.0);
        let by_chance = 1.0 - counts.iter().map(|count| (count / total).powi(2)).sum::<f64>();
        let are_copies = total >= LEAST_SIZE * (total - copies)
            && (FEWEST_FAMILIES as f64..=room).contains(&(sizes.len() as f64))
            && impurity < (1.0 - LEAST_AGREEMENT) * by_chance * copies;
        Ok(are_copies.then(|| Self { varying: varying.to_vec(), of_group }))
    }
}
