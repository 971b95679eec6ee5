//! How much weight makes one independent observation, which is what a fit must leave out.
//!
//! A row with a fractional weight is one observation. A whole weight is the same as so many
//! identical rows. In a table of counts, each of those is an observation. But they may be copies of
//! one, as survey weights and oversampling make them, and copies would vouch for each other.
//!
//! Four things give copies away:
//! - the columns are too fine for rows to coincide by chance;
//! - the rows are listed as a sample is, and not as a table is;
//! - all the counts have a common factor;
//! - rows come in [`clumps`], and agree on their class far more often than a model can explain.
//!
//! Copies that differ in a few columns are [`Families`]. If the other columns are coarse, they are
//! found as [`clumps`] or [`runs`], and are
//! [`suspects`] until their [`counts`] show one of the last two signs. `benches/copies.py` measures
//! all these rules.

mod clumps;
mod counts;
mod runs;
mod suspects;

use rustc_hash::FxHashMap;

use super::families::{Families, Kinship};
use super::kind::ColumnKind;
use super::levels::Levels;
use crate::error::Result;
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::naive_bayes::kde::repeats::{CHANCE, are_whole, for_each_row, row_hash};
use crate::runtime::Context;
use clumps::Clumps;
use counts::{Counts, Tally, observations_in};
use suspects::Suspects;

/// A class with fewer different rows shows no typical weight, and no common factor.
const FEWEST_GROUPS: usize = 10;
/// A group or a family this many times the upper decile of its kind is a common case, such as a row of zeros.
pub(super) const CROWD: f64 = 20.0;
/// With fewer categories, a column that fixes all the others is a grouping and not the rows' names.
const FEWEST_NAMES: usize = 64;
/// Few of a survey's weights are lighter than this.
const LIGHT_WEIGHT: f64 = 5.0;
/// Fewer copies of each observation leak too little to be worth another fit.
const LEAST_COPIES: f64 = 1.5;
/// No estimate of the copies leaves fewer observations than this.
const FEWEST_OBSERVATIONS: f64 = 64.0;
/// What the patterns, and then the families made of them, take for each row.
const CLUMP_WORDS: usize = 24;

/// Identical rows of one class.
struct Group {
    /// Identical rows of any class have the same pattern.
    pattern: u64,
    class: usize,
    /// Any one of the rows.
    row: usize,
    rows: usize,
    weight: f64,
}

/// Counts that are taken as separate observations, until a model of them says otherwise.
enum Doubt {
    Groups(Counts),
    Families(Suspects),
}

/// The training rows, gathered into groups, and what one observation of each group weighs.
pub(super) struct Observations {
    /// In the order of their patterns.
    groups: Vec<Group>,
    group_of_row: Vec<usize>,
    units: Vec<f64>,
    are_whole: bool,
    doubt: Option<Doubt>,
    families: Option<Families>,
}

impl Observations {
    pub fn new(data: &Dataset, levels: &[Levels], context: &Context) -> Result<Self> {
        let (groups, group_of_row) = gather(data, context)?;
        let (are_whole, units) = (are_whole(data), vec![0.0; groups.len()]);
        let rows = Vec::from_iter(groups.iter().map(|group| group.row));
        let kinship = Families::find(data, &rows, levels, context)?;
        let may_clump = matches!(kinship, Kinship::Unclear);
        let families = if let Kinship::Found(families) = kinship { Some(families) } else { None };
        let mut found = Self { groups, group_of_row, units, are_whole, doubt: None, families };
        if found.groups.len() < data.rows() || data.is_weighted() || found.families.is_some() {
            found.weigh_groups(data, levels);
        }
        if may_clump {
            found.look_for_clumps(data, &rows, levels, context)?;
        }
        Ok(found)
    }

    /// Keeps the doubt about whole rows only if they clump, and else turns it to parts of rows.
    fn look_for_clumps(
        &mut self,
        data: &Dataset,
        rows: &[usize],
        levels: &[Levels],
        context: &Context,
    ) -> Result<()> {
        ensure_memory("the patterns of the rows", &[data.rows(), CLUMP_WORDS])?;
        let Some(names) = clumps::names(data, rows, levels, context)? else { return Ok(()) };
        let counts = Vec::from_iter((0..rows.len()).map(|group| self.count(group)));
        let clumps = Clumps::find((rows, &counts), &names, levels, context)?;
        if let Some(whole) = clumps.as_ref().filter(|own| own.varying.is_empty()) {
            if let Some(Doubt::Groups(counts)) = &mut self.doubt {
                counts.most_copies = whole.most_copies;
            }
            return Ok(());
        }
        let mut found = Vec::new();
        for &column in names.iter().filter(|&&column| levels[column].is_ordered()) {
            context.check()?;
            found.extend(runs::find(data, rows, levels, column));
        }
        self.doubt =
            found.into_iter().chain(clumps).min_by_key(|own| own.varying.len()).map(|own| {
                Doubt::Families(Suspects::new(
                    (&self.groups, &counts),
                    own,
                    levels,
                    data.n_classes(),
                ))
            });
        Ok(())
    }

    fn weigh_groups(&mut self, data: &Dataset, levels: &[Levels]) {
        let mut weights = vec![Vec::new(); data.n_classes()];
        self.groups.iter().for_each(|group| weights[group.class].push(group.weight));
        if self.families.is_some() || !self.coincide_by_chance(&weights, levels) {
            self.take_groups_as_copies(weights);
        } else if self.are_whole && self.lists_a_sample(data, levels) {
            self.are_whole = false;
        } else if self.are_whole {
            let tally =
                |&Group { pattern, class, weight, .. }| Tally { pattern, class, count: weight };
            let counts = Counts::new(self.groups.iter().map(tally).collect(), data.n_classes());
            self.units = self.groups.iter().map(|group| counts.factors[group.class]).collect();
            self.doubt = Some(Doubt::Groups(counts));
        }
    }

    /// How many observations a group holds. Without a unit, each of its rows is one.
    fn count(&self, group: usize) -> f64 {
        let (Group { rows, weight, .. }, unit) = (&self.groups[group], self.units[group]);
        if unit > 0.0 { (weight / unit).round().max(1.0) } else { *rows as f64 }
    }

    /// The weight of one observation of each row.
    pub fn by_row(&self, data: &Dataset) -> Vec<f64> {
        if let Some(families) = &self.families {
            return self.family_weights(families, |_| 0);
        }
        let least = |row| if self.are_whole { 1.0 } else { data.weight(row) };
        let rows = self.group_of_row.iter().enumerate();
        rows.map(|(row, &group)| self.units[group].max(least(row))).collect()
    }

    /// The share of each row's observation that is in the row's own category, if that can be below 1.
    ///
    /// Numbers have no such share, since a kernel reaches the other levels too.
    pub fn shares_at_level(&self, column: usize, levels: &Levels) -> Option<Vec<f64>> {
        let families = self.families.as_ref()?;
        (levels.kind == ColumnKind::Category && families.varying.contains(&column)).then(|| {
            let parts = self.family_weights(families, |row| levels.of_row[row]);
            let wholes = self.family_weights(families, |_| 0);
            parts.iter().zip(wholes).map(|(part, whole)| part / whole).collect()
        })
    }

    /// A number for each row, which identical rows of one class share.
    pub fn group_of_row(&self) -> &[usize] {
        &self.group_of_row
    }

    /// A number for each group, which a family shares, if the table has families.
    pub fn family_of_group(&self) -> Option<&[usize]> {
        self.families.as_ref().map(|families| &families.of_group[..])
    }

    /// For each row, what its family weighs in the row's own class and `level`.
    fn family_weights(&self, families: &Families, level: impl Fn(usize) -> u32) -> Vec<f64> {
        let key = |group: usize| {
            let Group { class, row, .. } = self.groups[group];
            (families.of_group[group], class, level(row))
        };
        let mut sums = FxHashMap::<_, f64>::default();
        for (group, unit) in self.units.iter().enumerate() {
            *sums.entry(key(group)).or_default() += unit;
        }
        self.group_of_row.iter().map(|&group| sums[&key(group)]).collect()
    }

    fn patterns(&self) -> impl Iterator<Item = &[Group]> {
        self.groups.chunk_by(|a, b| a.pattern == b.pattern)
    }

    /// Whether the columns are too coarse to tell rows apart, or classes often share a row.
    fn coincide_by_chance(&self, weights: &[Vec<f64>], levels: &[Levels]) -> bool {
        let mut shared = vec![0.0; weights.len()];
        let mixed = self.patterns().filter(|groups| groups.len() > 1);
        mixed.flatten().for_each(|group| shared[group.class] += 1.0);
        let is_shared = |(count, own): (&f64, &Vec<f64>)| {
            own.len() >= FEWEST_GROUPS && *count > CHANCE * own.len() as f64
        };
        if weights.iter().all(|own| own.len() < FEWEST_GROUPS)
            || shared.iter().zip(weights).any(is_shared)
        {
            return true;
        }
        let (varied, has_key) =
            (|| levels.iter().filter(|own| own.held() > 1), self.has_key(levels));
        if has_key && self.patterns().count() >= FEWEST_NAMES && varied().count() > 1 {
            return false;
        }
        // Columns that a key fixes are no further chance to differ.
        let free = varied().filter(|own| !has_key || own.kind == ColumnKind::Number);
        self.groups.len() as f64 * free.map(Levels::chance_of_a_tie).product::<f64>() > CHANCE
    }

    /// Whether one column of categories fixes all the others.
    fn has_key(&self, levels: &[Levels]) -> bool {
        let patterns = self.patterns().count();
        levels.iter().any(|own| own.kind == ColumnKind::Category && own.held() == patterns)
    }

    /// Whether heavy rows are listed as a survey lists them, and not as a table of counts.
    ///
    /// A model of a key can explain any counts, so [`Self::revise`] is blind to its copies. But a
    /// table without small counts lists a pattern equally often for each class, and a sample does not.
    fn lists_a_sample(&self, data: &Dataset, levels: &[Levels]) -> bool {
        let light = (0..data.rows()).filter(|&row| data.weight(row) < LIGHT_WEIGHT).count();
        if light as f64 > CHANCE * data.rows() as f64
            || (data.rows() as f64) < FEWEST_OBSERVATIONS
            || !self.has_key(levels)
        {
            return false;
        }
        let mixed = || self.patterns().filter(|groups| groups.len() > 1);
        let uneven = mixed().filter(|groups| groups.iter().any(|own| own.rows != groups[0].rows));
        2 * uneven.count() > mixed().count()
    }

    fn take_groups_as_copies(&mut self, mut weights: Vec<Vec<f64>>) {
        let mut all = weights.concat();
        let pooled = quantile(&mut all, 0.9);
        let upper = |own: &mut Vec<f64>| match own.len() {
            FEWEST_GROUPS.. => quantile(own, 0.9),
            _ => pooled,
        };
        let uppers = Vec::from_iter(weights.iter_mut().map(upper));
        for (unit, group) in self.units.iter_mut().zip(&self.groups) {
            let upper = uppers[group.class];
            *unit = if group.weight < CROWD * upper { group.weight } else { upper };
        }
    }

    /// Checks counts against a model of them, and returns whether they proved to be copies.
    ///
    /// `chances` writes a row's probability of each `present` class.
    pub fn revise(&mut self, present: &[usize], chances: impl Fn(usize, &mut [f64])) -> bool {
        let observations = match self.doubt.take() {
            None => None,
            Some(Doubt::Groups(counts)) => {
                let copies =
                    counts.copies(present, |own, out| chances(self.groups[own.start].row, out));
                let each = |copies| {
                    (0..self.groups.len())
                        .map(|group| observations_in(self.count(group), copies))
                        .collect()
                };
                copies.map(each)
            }
            Some(Doubt::Families(suspects)) => {
                let observations;
                (self.families, observations) = suspects.into_families(present, chances).unzip();
                observations
            }
        };
        let Some(observations) = observations else { return false };
        self.units = self.groups.iter().zip(observations).map(|(own, n)| own.weight / n).collect();
        true
    }
}

/// The groups, and the group of each row.
fn gather(data: &Dataset, context: &Context) -> Result<(Vec<Group>, Vec<usize>)> {
    let mut keys = Vec::with_capacity(data.rows());
    for_each_row(data, context, |row, cells| keys.push((row_hash(cells), data.class(row), row)))?;
    keys.sort_unstable_by_key(|&(hash, class, _)| (hash, class));
    let (mut groups, mut group_of_row) = (Vec::with_capacity(keys.len()), vec![0; keys.len()]);
    for members in keys.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        let (pattern, class, row) = members[0];
        members.iter().for_each(|&(.., row)| group_of_row[row] = groups.len());
        let weight = members.iter().map(|&(.., row)| data.weight(row)).sum();
        groups.push(Group { pattern, class, row, rows: members.len(), weight });
    }
    Ok((groups, group_of_row))
}

/// The value that has this share of the others below it.
pub(super) fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = (share * (values.len() - 1) as f64) as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}
