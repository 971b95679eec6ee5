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
//! - identical rows agree on their class far more often than a model of them can explain.
//!
//! Copies that differ in a few columns are [`Families`], and each is one observation too.

use rustc_hash::FxHashMap;

use super::families::{Families, for_each_row};
use super::kind::ColumnKind;
use super::levels::Levels;
use crate::error::Result;
use crate::matrix::Dataset;
use crate::naive_bayes::kde::repeats::{CHANCE, are_whole, row_hash};
use crate::runtime::Context;

/// A class with fewer different rows shows no typical weight, and no common factor.
const FEWEST_GROUPS: usize = 10;
/// A group this many times its class's upper decile is a common case, such as a row of zeros.
const CROWD: f64 = 20.0;
/// With fewer categories, a column that fixes all the others is a grouping and not the rows' names.
const FEWEST_NAMES: usize = 64;
/// One observation seldom weighs more than this many times the lightest fiftieth of them.
const WEIGHT_RANGE: f64 = 20.0;
/// Few of a survey's weights are lighter than this.
const LIGHT_WEIGHT: f64 = 5.0;
/// Fewer copies of each observation leak too little to be worth another fit.
const LEAST_COPIES: f64 = 1.5;
/// Chance seldom makes this many standard deviations more patterns unanimous than expected.
const TELLING_DEVIATIONS: f64 = 4.0;
/// No estimate of the copies leaves fewer observations than this.
const FEWEST_OBSERVATIONS: f64 = 64.0;

/// Identical rows of one class.
struct Group {
    /// Identical rows of any class have the same pattern.
    pattern: usize,
    class: usize,
    /// Any one of the rows.
    row: usize,
    rows: usize,
    weight: f64,
}

/// The training rows, gathered into groups, and what one observation of each group weighs.
pub(super) struct Observations {
    /// In the order of their patterns.
    groups: Vec<Group>,
    group_of_row: Vec<usize>,
    units: Vec<f64>,
    are_whole: bool,
    /// Whether groups are taken to hold many observations, and that is yet to be checked.
    are_counts: bool,
    families: Option<Families>,
}

impl Observations {
    pub fn new(data: &Dataset, levels: &[Levels], context: &Context) -> Result<Self> {
        let (groups, group_of_row) = gather(data, context)?;
        let (are_whole, units) = (are_whole(data), vec![0.0; groups.len()]);
        let rows = Vec::from_iter(groups.iter().map(|group| group.row));
        let families = Families::find(data, &rows, levels, context)?;
        let has_families = families.is_some();
        let mut found =
            Self { groups, group_of_row, units, are_whole, are_counts: false, families };
        if found.groups.len() == data.rows() && !data.is_weighted() && !has_families {
            return Ok(found);
        }
        let mut weights = vec![Vec::new(); data.n_classes()];
        found.groups.iter().for_each(|group| weights[group.class].push(group.weight));
        if has_families || !found.coincide_by_chance(&weights, levels) {
            found.take_groups_as_copies(weights);
        } else if are_whole && found.lists_a_sample(data, levels) {
            found.are_whole = false;
        } else if are_whole {
            found.are_counts = true;
            found.take_common_factors(&weights);
        }
        Ok(found)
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

    fn take_common_factors(&mut self, weights: &[Vec<f64>]) {
        // A table whose rows were given round totals by design has common factors too.
        let mut totals = Vec::from_iter(self.patterns().map(total));
        totals.sort_unstable_by(f64::total_cmp);
        totals.dedup();
        let is_telling = |own: &Vec<f64>| own.len() >= 2 * FEWEST_GROUPS;
        let is_sample = totals.len() > 2 && self.groups.len() >= 3 * FEWEST_GROUPS;
        let pooled = if is_sample { common_factor(&weights.concat()) } else { 1.0 };
        let factor = |own| if is_sample && is_telling(own) { common_factor(own) } else { pooled };
        let factors = Vec::from_iter(weights.iter().map(factor));
        self.units = self.groups.iter().map(|group| factors[group.class]).collect();
    }

    /// Checks counts against a model of them, and returns whether they proved to be copies.
    ///
    /// `chances` writes a row's probability of each `present` class. Rows of one pattern that all have the same
    /// class are no surprise if the model expects it. If they do surprise, the counts' variance over
    /// that of independent rows is the size of an observation, as in Wedderburn's (1974)
    /// quasi-likelihood.
    pub fn revise(&mut self, present: &[usize], chances: impl Fn(usize, &mut [f64])) -> bool {
        if !std::mem::take(&mut self.are_counts) {
            return false;
        }
        let position = |group: &Group| present.partition_point(|&class| class < group.class);
        let mut factors = vec![1.0; present.len()];
        self.groups
            .iter()
            .zip(&self.units)
            .for_each(|(group, &unit)| factors[position(group)] = unit);
        let count = |group: &Group| group.weight / factors[position(group)];
        let (mut surprise, mut noise, mut squares, mut variance) = (0.0, 0.0, 0.0, 0.0);
        let mut shares = vec![0.0; present.len()];
        for groups in self.patterns() {
            let size: f64 = groups.iter().map(count).sum();
            if size == 1.0 {
                continue;
            }
            chances(groups[0].row, &mut shares);
            shares.iter_mut().zip(&factors).for_each(|(share, factor)| *share /= factor);
            let sum: f64 = shares.iter().sum();
            shares.iter_mut().for_each(|share| *share /= sum);
            let unanimous: f64 = shares.iter().map(|share| share.powf(size)).sum();
            surprise += f64::from(groups.len() == 1) - unanimous;
            noise += unanimous * (1.0 - unanimous);
            variance += size * shares.iter().map(|share| share * (1.0 - share)).sum::<f64>();
            groups.iter().for_each(|group| shares[position(group)] -= count(group) / size);
            squares += shares.iter().map(|error| (size * error).powi(2)).sum::<f64>();
        }
        if surprise < TELLING_DEVIATIONS * (1.0 + noise.max(0.0)).sqrt() {
            return false;
        }
        // A model that is too simple is surprised too. But then some groups are small, or patterns
        // still hold crowds of observations, which copies would not make unanimous.
        let mut counts = Vec::from_iter(self.groups.iter().map(count));
        let total: f64 = counts.iter().sum();
        let largest = (WEIGHT_RANGE * quantile(&mut counts, 0.02)).min(total / FEWEST_OBSERVATIONS);
        let copies = (squares / variance).min(largest);
        if copies < LEAST_COPIES || total / copies > CROWD * self.patterns().count() as f64 {
            return false;
        }
        // Leaving out too little leaks and too much does not, so in doubt a group is fewer observations.
        for (unit, group) in self.units.iter_mut().zip(&self.groups) {
            *unit = group.weight / (count(group) / copies + 0.25).floor().max(1.0);
        }
        true
    }
}

/// The groups, and the group of each row.
fn gather(data: &Dataset, context: &Context) -> Result<(Vec<Group>, Vec<usize>)> {
    let mut keys = Vec::with_capacity(data.rows());
    for_each_row(data, context, |row, cells| keys.push((row_hash(cells), data.class(row), row)))?;
    keys.sort_unstable_by_key(|&(hash, class, _)| (hash, class));
    let (mut groups, mut group_of_row) = (Vec::with_capacity(keys.len()), vec![0; keys.len()]);
    for (pattern, identical) in keys.chunk_by(|a, b| a.0 == b.0).enumerate() {
        for members in identical.chunk_by(|a, b| a.1 == b.1) {
            let (_, class, row) = members[0];
            members.iter().for_each(|&(.., row)| group_of_row[row] = groups.len());
            let weight = members.iter().map(|&(.., row)| data.weight(row)).sum();
            groups.push(Group { pattern, class, row, rows: members.len(), weight });
        }
    }
    Ok((groups, group_of_row))
}

fn total(groups: &[Group]) -> f64 {
    groups.iter().map(|group| group.weight).sum()
}

/// The value that has this share of the others below it.
fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = (share * (values.len() - 1) as f64) as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// Euclid's algorithm, on whole numbers.
fn common_factor(counts: &[f64]) -> f64 {
    counts.iter().fold(0.0, |mut factor, &count| {
        let mut rest = count;
        while rest > 0.0 {
            (factor, rest) = (rest, factor % rest);
        }
        factor
    })
}
