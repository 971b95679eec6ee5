//! How the finished model meets its training rows, which is all that its intervals need.
//!
//! Weights that depend on the class move only the intercepts, so each class's typical weight is
//! divided out of the rows and of the odds. Two rows of a rare class then still count as two.

use std::ops::Range;

use super::axis::Axis;
use super::kind::Between;
use super::levels::Levels;
use super::model::Tables;
use super::rows::LabelledRows;
use crate::error::Result;
use crate::linalg::add_scaled;
use crate::runtime::{Blocks, Context, spans};

/// The overlaps cut each column into so many groups, besides its gaps.
const GROUPS: usize = 12;
/// The overlaps take time and room as the square of their columns, so they have only the strongest.
const MOST_JOINED: usize = 32;
/// Beyond about so many rows, the overlaps are those of a sample.
const SAMPLE: f64 = 8192.0;
/// A level with fewer observations could tell whose class it holds.
const CROWD: f64 = 5.0;
const TILE_ROWS: usize = 256;

pub(crate) struct Tallies {
    /// For each level and then each cell of a pair: every class's weight, its expected weight and
    /// the variance of that, and lastly the sum of the observations' squared weights.
    pub sums: Vec<f32>,
    /// Each level's group. The groups of the strongest column come first.
    pub groups: Vec<usize>,
    /// For each two groups of the strongest columns, the curvature of the rows that are in both.
    pub overlaps: Vec<f32>,
}

impl Tallies {
    pub(super) fn new(
        tables: &Tables,
        (levels, axes): (&[Levels], &[Axis]),
        rows: &LabelledRows,
        context: &Context,
    ) -> Result<Self> {
        let pass = Pass { tables, levels, axes, rows, units: typical_weights(tables, rows) };
        let (width, terms) = (pass.width(), levels.len() + 3 * tables.pairs.len());
        let len = width * (tables.shares.len() + tables.pair_shares.len());
        let mut curvatures = vec![0.0; rows.len()];
        let blocks = Blocks::new(rows.len(), terms * (10 + 2 * width), len);
        let mut sums = context.sum(blocks.zip(&mut curvatures, 1), len, |(own, out), sums| {
            for (tile, out) in spans(own, TILE_ROWS).zip(out.chunks_mut(TILE_ROWS)) {
                context.check()?;
                pass.add(tile, sums, out);
            }
            Ok(())
        })?;
        for column in (0..levels.len()).filter(|&column| tables.weights[column] == 0.0) {
            let own = tables.starts[column] * width..tables.starts[column + 1] * width;
            pool_the_rare(&mut sums[own], width);
        }

        let order = strongest_first(tables);
        let (mut groups, mut count, mut side) = (vec![0; tables.shares.len()], 0, 0);
        for (rank, &column) in order.iter().enumerate() {
            let axis = Axis::new(&levels[column], GROUPS);
            for (group, &own) in groups[tables.starts[column]..].iter_mut().zip(&axis.of_level) {
                *group = count + usize::from(own).min(axis.len - 1);
            }
            count += axis.len;
            side = if rank < MOST_JOINED { count } else { side };
        }
        let joined = order.iter().take(MOST_JOINED);
        let joined = Vec::from_iter(joined.map(|&j| (&levels[j], &groups[tables.starts[j]..])));
        let overlaps = overlaps(&joined, side, &curvatures);
        Ok(Self { sums: sums.into_iter().map(|sum| sum as f32).collect(), groups, overlaps })
    }
}

struct Pass<'a> {
    tables: &'a Tables<'a>,
    levels: &'a [Levels],
    axes: &'a [Axis],
    rows: &'a LabelledRows,
    /// The [`typical_weights`].
    units: Vec<f64>,
}

impl Pass<'_> {
    /// How many sums a level has.
    fn width(&self) -> usize {
        3 * self.units.len() + 1
    }

    /// Adds a `tile` of rows to the `sums`, and writes each row's curvature.
    fn add(&self, tile: Range<usize>, sums: &mut [f64], curvatures: &mut [f64]) {
        let (classes, width) = (self.units.len(), self.width());
        let (mut scores, mut parts) = (self.scores(tile.clone()), vec![0.0; tile.len() * width]);
        let by_row = scores.chunks_exact_mut(classes).zip(parts.chunks_exact_mut(width));
        for ((row, (odds, parts)), curvature) in tile.clone().zip(by_row).zip(curvatures) {
            let best = odds.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            odds.iter_mut().for_each(|score| *score = (*score - best).exp());
            let (total, own) = (odds.iter().sum::<f64>(), self.rows.classes[row] as usize);
            let own = self.rows.present[own];
            let weight = self.rows.weights[row] / self.units[own];
            parts[own] = weight;
            for (class, odds) in odds.iter().enumerate() {
                let chance = odds / total;
                parts[classes + class] = weight * chance;
                parts[2 * classes + class] = weight * chance * (1.0 - chance);
            }
            parts[3 * classes] = weight * self.rows.observations[row] / self.units[own];
            *curvature = parts[2 * classes..3 * classes].iter().sum();
        }

        let mut add = |cell: usize, parts: &[f64]| {
            sums[cell * width..][..width].iter_mut().zip(parts).for_each(|(sum, own)| *sum += own)
        };
        for (levels, start) in self.levels.iter().zip(self.tables.starts.iter()) {
            for (&level, parts) in levels.of_row[tile.clone()].iter().zip(parts.chunks_exact(width))
            {
                add(start + level as usize, parts);
            }
        }
        let mut start = self.tables.shares.len();
        for &[first, second] in self.tables.pairs.iter() {
            for (row, parts) in tile.clone().zip(parts.chunks_exact(width)) {
                let bin = |j: usize| usize::from(self.axes[j].of_level[self.level(j, row)]);
                add(start + bin(first) * self.axes[second].len + bin(second), parts);
            }
            start += self.axes[first].len * self.axes[second].len;
        }
    }

    fn level(&self, column: usize, row: usize) -> usize {
        self.levels[column].of_row[row] as usize
    }

    /// Each row's score for each class, as if all the classes had the same typical weight.
    fn scores(&self, tile: Range<usize>) -> Vec<f64> {
        let Tables { intercepts, weights, starts, evidence, pairs, pair_evidence, .. } =
            self.tables;
        let classes = intercepts.len();
        let base = intercepts.iter().zip(&self.units).map(|(score, unit)| score - unit.ln());
        let mut scores = Vec::from_iter(base).repeat(tile.len());
        let add = |scores: &mut [f64], weight: f64, table: &[f64], cell: usize| {
            let own = &table[cell * classes..][..classes];
            scores.iter_mut().zip(own).for_each(|(score, own)| *score += weight * own);
        };
        for (column, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight != 0.0) {
            for (row, scores) in tile.clone().zip(scores.chunks_exact_mut(classes)) {
                add(scores, weight, evidence, starts[column] + self.level(column, row));
            }
        }
        let mut start = 0;
        for &[first, second] in pairs.iter() {
            let width = self.axes[second].len;
            for (row, scores) in tile.clone().zip(scores.chunks_exact_mut(classes)) {
                let spot = |j: usize| Between::bins(self.axes[j].places[self.level(j, row)]);
                let (Some(a), Some(b)) = (spot(first), spot(second)) else { continue };
                for (line, share) in [(a.below, 1.0 - a.fraction), (a.above, a.fraction)] {
                    let line = start + line * width;
                    add(scores, share * (1.0 - b.fraction), pair_evidence, line + b.below);
                    add(scores, share * b.fraction, pair_evidence, line + b.above);
                }
            }
            start += self.axes[first].len * width;
        }
        scores
    }
}

/// The mean weight of an observation of each class, or 1 for a class that has none.
fn typical_weights(tables: &Tables, rows: &LabelledRows) -> Vec<f64> {
    let mut sums = vec![(0.0, 0.0); tables.intercepts.len()];
    for ((&class, weight), own) in rows.classes.iter().zip(&rows.weights).zip(&rows.observations) {
        let (total, squares) = &mut sums[rows.present[class as usize]];
        (*total, *squares) = (*total + weight, *squares + weight * own);
    }
    let means = sums.into_iter().map(|(total, squares)| squares / total);
    means.map(|mean: f64| if mean.is_normal() { mean } else { 1.0 }).collect()
}

/// The rare levels of an ignored column, such as names, share their sums, and so reveal no class.
fn pool_the_rare(sums: &mut [f64], width: usize) {
    let weight = |own: &[f64]| own[..width / 3].iter().sum::<f64>();
    let is_rare = |own: &[f64]| weight(own).powi(2) < CROWD * own[width - 1];
    let mut pool = vec![0.0; width];
    for own in sums.chunks_exact(width).filter(|own| is_rare(own)) {
        add_scaled(&mut pool, 1.0, own);
    }
    for own in sums.chunks_exact_mut(width).filter(|own| is_rare(own)) {
        let share = weight(own) / weight(&pool);
        own.iter_mut().zip(&pool).for_each(|(sum, all)| *sum = share * all);
    }
}

/// The columns, by the falling mean square of what they add to the scores.
fn strongest_first(tables: &Tables) -> Vec<usize> {
    let strength = |column: usize| {
        let by_level = tables.evidence.chunks_exact(tables.intercepts.len()).zip(&*tables.shares);
        let own = by_level.take(tables.starts[column + 1]).skip(tables.starts[column]);
        let squares = own.map(|(own, share)| share * own.iter().map(|x| x * x).sum::<f64>());
        (tables.weights[column].powi(2) * squares.sum::<f64>()) as f32
    };
    let strengths = Vec::from_iter((0..tables.weights.len()).map(strength));
    let mut order = Vec::from_iter(0..strengths.len());
    order.sort_by(|&a, &b| strengths[b].total_cmp(&strengths[a]));
    order
}

/// The upper triangle of a table with `side` groups each way, from the `joined` columns' levels and
/// those levels' groups. A sample takes each row in proportion to its curvature.
fn overlaps(joined: &[(&Levels, &[usize])], side: usize, curvatures: &[f64]) -> Vec<f32> {
    let is_sampled = curvatures.len() as f64 > SAMPLE;
    let step = if is_sampled { curvatures.iter().sum::<f64>() / SAMPLE } else { 0.0 };
    let (mut table, mut groups, mut waiting) = (vec![0.0f32; side * side], Vec::new(), 0.0);
    for (row, &curvature) in curvatures.iter().enumerate() {
        waiting += curvature;
        if waiting < step {
            continue;
        }
        waiting = if step > 0.0 { waiting % step } else { 0.0 };
        groups.clear();
        groups.extend(joined.iter().map(|(levels, own)| own[levels.of_row[row] as usize]));
        for (rank, &first) in groups.iter().enumerate() {
            let line = &mut table[first * side..][..side];
            groups[rank..].iter().for_each(|&second| line[second] += curvature.max(step) as f32);
        }
    }
    table
}
