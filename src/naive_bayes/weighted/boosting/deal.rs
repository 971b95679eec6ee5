//! Deals the observations into folds, at random but by their contents alone.
//!
//! So neither the order of the rows nor that of the columns changes a fit. Copies of one
//! observation stay together, and the observations of a count part as separate rows would.

use rustc_hash::FxHashMap;

use super::super::levels::Levels;
use super::super::observations::Observations;
use super::super::terms::Column;
use super::by_fold::FOLDS;
use crate::error::Result;
use crate::memory::ensure_memory;
use crate::runtime::{Context, is_worth_threads};

/// The observations of some identical rows that fell to one fold.
pub(super) struct Hand {
    pub group: usize,
    /// Any one of the rows.
    pub row: usize,
    pub weight: f64,
    /// The weight of one observation.
    pub unit: f64,
}

pub(super) struct Deal {
    /// In a random order.
    pub hands: [Vec<Hand>; FOLDS],
    /// The columns that vary, in an order that their contents decide.
    pub order: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
struct Group {
    row: usize,
    weight: f64,
    count: f64,
}

impl Deal {
    pub fn new(columns: &[Column], observations: &Observations, context: &Context) -> Result<Self> {
        let (rows, group_of_row) = (columns[0].rows, observations.group_of_row());
        ensure_memory("the rows of each fold", &[rows.len(), 8 + 8 * FOLDS])?;
        let mut groups = vec![Group::default(); group_of_row.iter().max().map_or(0, |n| n + 1)];
        for (row, &group) in group_of_row.iter().enumerate() {
            let Group { weight, count: squares, .. } = groups[group];
            let count = squares + rows.weights[row] * rows.observations[row];
            groups[group] = Group { row, weight: weight + rows.weights[row], count };
        }
        // Kish's number of observations. A family's groups of one class are parts of the same ones.
        let families = observations.family_of_group();
        let family = |index: usize, row: usize| families.map(|own| (own[index], rows.classes[row]));
        let mut totals = FxHashMap::<_, f64>::default();
        for (index, Group { row, weight, .. }) in groups.iter().enumerate() {
            family(index, *row)
                .into_iter()
                .for_each(|key| *totals.entry(key).or_default() += weight);
        }
        for (index, Group { row, weight, count }) in groups.iter_mut().enumerate() {
            let whole = family(index, *row).map_or(*weight, |key| totals[&key]);
            *count = (whole * *weight / count.max(f64::MIN_POSITIVE) + 0.25).floor().max(1.0);
        }
        // Passes over the columns then read them in order.
        let mut groups = Vec::from_iter(groups.into_iter().enumerate());
        groups.sort_unstable_by_key(|(_, group)| group.row);

        let threaded = is_worth_threads(4 * groups.len() * columns.len());
        let signatures = context.map(threaded, columns.iter(), |column| {
            let level = numbered(column.levels);
            let part = |(_, Group { row, count, .. }): &(usize, Group)| {
                mix_pair(rows.classes[*row], level(*row)).wrapping_mul(*count as u64)
            };
            Ok(groups.iter().map(part).fold(0, u64::wrapping_add))
        })?;
        let mut order =
            Vec::from_iter((0..columns.len()).filter(|&j| columns[j].levels.held() > 1));
        order.sort_by_key(|&column| signatures[column]);

        let start = |(index, (_, group)): (usize, &(usize, Group))| {
            (mix(rows.classes[group.row].into()), index)
        };
        let mut keys = Vec::from_iter(groups.iter().enumerate().map(start));
        for (rank, &column) in (1..).zip(&order) {
            context.check()?;
            let level = numbered(columns[column].levels);
            for ((key, _), (_, group)) in keys.iter_mut().zip(&groups) {
                *key = key.wrapping_add(mix_pair(rank, level(group.row)));
            }
        }
        let weight = |index: usize| groups[index].1.weight;
        keys.sort_unstable_by(|a, b| {
            let family = |index: usize| families.map(|own| own[groups[index].0]);
            let by_weight = a.0.cmp(&b.0).then_with(|| weight(a.1).total_cmp(&weight(b.1)));
            by_weight.then_with(|| family(a.1).cmp(&family(b.1)))
        });

        let mut hands: [Vec<Hand>; FOLDS] = Default::default();
        let mut family_seeds = vec![None; families.map_or(0, <[usize]>::len)];
        for (seed, (_, index)) in (0..).step_by(3).zip(keys) {
            let (group, Group { row, weight, count }) = groups[index];
            let each = weight / count;
            // A family follows its first member, and its rows vary as one.
            let (seed, unit) = families.map_or((seed, each), |families| {
                (*family_seeds[families[group]].get_or_insert(seed), rows.observations[row])
            });
            let [left, right] = halves(count, seed);
            let counts = halves(left, seed + 1).into_iter().chain(halves(right, seed + 2));
            for (hands, count) in hands.iter_mut().zip(counts).filter(|(_, count)| *count > 0.0) {
                hands.push(Hand { group, row, weight: each * count, unit });
            }
        }
        Ok(Self { hands, order })
    }
}

/// Each row's level, as if the empty levels before the gaps were not there to change the deal.
fn numbered(levels: &Levels) -> impl Fn(usize) -> u32 {
    let last = levels.held() as u32 - 1;
    move |row| levels.of_row[row].min(last)
}

/// The heads and tails of `count` coins. Beyond 64, those of 64 are scaled to the right variance.
fn halves(count: f64, seed: u64) -> [f64; 2] {
    let coins = mix(seed).unbounded_shr(64 - count.min(64.0) as u32);
    let heads = match f64::from(coins.count_ones()) {
        heads if count <= 64.0 => heads,
        heads => (0.5 * count + (heads - 32.0) * count.sqrt() / 8.0).floor(),
    };
    [heads, count - heads]
}

fn mix_pair(high: u32, low: u32) -> u64 {
    mix(u64::from(high) << 32 | u64::from(low))
}

/// SplitMix64 (Steele, Lea and Flood 2014), which the parity reference can repeat.
fn mix(seed: u64) -> u64 {
    let bits = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
