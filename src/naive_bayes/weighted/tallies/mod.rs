//! How the finished model meets its training rows, which is all that its intervals need.
//!
//! Weights that depend on the class move only the intercepts, so each class's typical weight is
//! divided out of the rows and of the odds. Two rows of a rare class then still count as two.

mod overlaps;

use std::ops::Range;

use super::axis::Axis;
use super::kind::Between;
use super::levels::Levels;
use super::lookup::Tables;
use super::rows::LabelledRows;
use crate::error::Result;
use crate::linalg::add_scaled;
use crate::memory::ensure_memory;
use crate::runtime::{Context, is_worth_threads, spans};

/// A level with fewer observations could tell whose class it holds.
const CROWD: f64 = 5.0;
/// The rows that one task scores.
const TILE_ROWS: usize = 512;
/// The parts of a batch of rows fill so many chunks, and stay in the cache for all the terms.
const BATCH_CHUNKS: usize = 1 << 13;

/// Sums are added so many at a time. Those of two classes fit in one.
const CHUNK: usize = 8;
type Chunk = [f64; CHUNK];

#[cfg_attr(not(feature = "python"), expect(dead_code, reason = "only Python asks for it"))]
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
        let (width, chunks) = (pass.width(), pass.chunks());
        let cells = tables.shares.len() + tables.pair_shares.len();
        ensure_memory("a table of levels by classes", &[2 * CHUNK, chunks, cells])?;
        let mut by_term = vec![Vec::new(); levels.len() + tables.pairs.len()];
        let threaded = is_worth_threads(10 * rows.len() * chunks * by_term.len());

        let batch_rows = (BATCH_CHUNKS / chunks).max(2 * TILE_ROWS).min(rows.len());
        let mut parts = vec![[0.0; CHUNK]; batch_rows * chunks];
        let mut curvatures = vec![0.0; rows.len()];
        for batch in spans(0..rows.len(), batch_rows) {
            let outs = curvatures[batch.clone()].chunks_mut(TILE_ROWS);
            let outs = parts.chunks_mut(TILE_ROWS * chunks).zip(outs);
            let tiles = spans(batch.clone(), TILE_ROWS).zip(outs);
            context.for_each(threaded, tiles, |(tile, (parts, curvatures))| {
                pass.write_parts(tile, parts, curvatures);
                Ok(())
            })?;
            context.for_each(threaded, by_term.iter_mut().enumerate(), |(term, sums)| {
                pass.add(term, batch.clone(), &parts, sums);
                Ok(())
            })?;
        }

        let mut sums = Vec::with_capacity(cells * width);
        for (term, mut own) in by_term.into_iter().enumerate() {
            if tables.weights.get(term) == Some(&0.0) {
                pool_the_rare(own.as_flattened_mut(), CHUNK * chunks, width);
            }
            for cell in own.chunks_exact(chunks) {
                sums.extend(cell.as_flattened()[..width].iter().map(|&sum| sum as f32));
            }
        }
        let (groups, overlaps) = overlaps::find(tables, levels, &curvatures, context)?;
        Ok(Self { sums, groups, overlaps })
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

    fn chunks(&self) -> usize {
        self.width().div_ceil(CHUNK)
    }

    /// Writes what each row of a `tile` adds to the sums of its levels, and its curvature.
    fn write_parts(&self, tile: Range<usize>, parts: &mut [Chunk], curvatures: &mut [f64]) {
        let (classes, len, leads) = (self.units.len(), tile.len(), self.leads(tile.clone()));
        // These make the odds those of classes that all have the same typical weight.
        let bases = self.tables.intercepts.iter().zip(&self.units);
        let bases = Vec::from_iter(bases.map(|(intercept, unit)| intercept - unit.ln()));
        let outs = parts.chunks_exact_mut(self.chunks()).zip(curvatures);
        for ((place, row), (parts, curvature)) in tile.enumerate().zip(outs) {
            let (observed, rest) = parts.as_flattened_mut().split_at_mut(classes);
            let (expected, rest) = rest.split_at_mut(classes);
            let (mut best, mut total) = (f64::NEG_INFINITY, 0.0);
            for (class, (score, base)) in expected.iter_mut().zip(&bases).enumerate() {
                *score = base + leads[class * len + place];
                best = best.max(*score);
            }
            for score in expected.iter_mut() {
                *score = (*score - best).exp();
                total += *score;
            }
            let own = self.rows.present[self.rows.classes[row] as usize];
            let (scale, per_odds) = (self.units[own].recip(), total.recip());
            let weight = self.rows.weights[row] * scale;
            for class in 0..classes {
                let chance = expected[class] * per_odds;
                observed[class] = weight * f64::from(class == own);
                expected[class] = weight * chance;
                rest[class] = weight * chance * (1.0 - chance).max(0.0);
                *curvature += rest[class];
            }
            rest[classes] = weight * self.rows.observations[row] * scale;
        }
    }

    /// For one class after another, what the terms add to each row's log odds against the first.
    fn leads(&self, tile: Range<usize>) -> Vec<f64> {
        let Tables { weights, starts, evidence, pairs, pair_evidence, .. } = self.tables;
        let classes = self.units.len();
        let mut leads = vec![0.0; classes * tile.len()];
        let of_row = |column: usize| &self.levels[column].of_row[tile.clone()];
        for (column, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight != 0.0) {
            let table = &evidence[starts[column] * classes..];
            for (class, leads) in leads.chunks_exact_mut(tile.len()).enumerate().skip(1) {
                for (lead, &level) in leads.iter_mut().zip(of_row(column)) {
                    let first = level as usize * classes;
                    *lead += weight * (table[first + class] - table[first]);
                }
            }
        }
        let mut start = 0;
        for &[first, second] in pairs.iter() {
            let (across, down) = (&self.axes[first], &self.axes[second]);
            for (row, (&a, &b)) in of_row(first).iter().zip(of_row(second)).enumerate() {
                let spots = [across.places[a as usize], down.places[b as usize]].map(Between::bins);
                let [Some(a), Some(b)] = spots else { continue };
                let at = |line: usize, bin: usize, class: usize| {
                    pair_evidence[(start + line * down.len + bin) * classes + class]
                };
                let line = |own, class| b.blend(at(own, b.below, class), at(own, b.above, class));
                let score = |class| a.blend(line(a.below, class), line(a.above, class));
                let base = score(0);
                (1..classes)
                    .for_each(|class| leads[class * tile.len() + row] += score(class) - base);
            }
            start += across.len * down.len;
        }
        leads
    }

    /// Adds the `parts` of a `batch` of rows to the `sums` of a column, or else of a pair.
    fn add(&self, term: usize, batch: Range<usize>, parts: &[Chunk], sums: &mut Vec<Chunk>) {
        let (chunks, of_row) = (self.chunks(), |j: usize| &self.levels[j].of_row[batch.clone()]);
        if let Some(levels) = self.levels.get(term) {
            sums.resize(levels.len() * chunks, [0.0; CHUNK]);
            return scatter(of_row(term).iter().map(|&level| level as usize), parts, chunks, sums);
        }
        let [first, second] = self.tables.pairs[term - self.levels.len()];
        let (across, down) = (&self.axes[first], &self.axes[second]);
        sums.resize(across.len * down.len * chunks, [0.0; CHUNK]);
        let cell = |(&a, &b): (&u32, &u32)| {
            usize::from(across.of_level[a as usize]) * down.len
                + usize::from(down.of_level[b as usize])
        };
        scatter(of_row(first).iter().zip(of_row(second)).map(cell), parts, chunks, sums);
    }
}

/// Adds each row's `parts` to the `sums` of its cell. Both have so many `chunks` each.
fn scatter(cells: impl Iterator<Item = usize>, parts: &[Chunk], chunks: usize, sums: &mut [Chunk]) {
    let add = |sum: &mut Chunk, part: &Chunk| *sum = std::array::from_fn(|i| sum[i] + part[i]);
    if chunks == 1 {
        return cells.zip(parts).for_each(|(cell, part)| add(&mut sums[cell], part));
    }
    for (cell, parts) in cells.zip(parts.chunks_exact(chunks)) {
        sums[cell * chunks..].iter_mut().zip(parts).for_each(|(sum, part)| add(sum, part));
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
///
/// A level has `width` sums, and starts a `stride` after the one before it.
fn pool_the_rare(sums: &mut [f64], stride: usize, width: usize) {
    let weight = |own: &[f64]| own[..width / 3].iter().sum::<f64>();
    let is_rare = |own: &[f64]| weight(own).powi(2) < CROWD * own[width - 1];
    let mut pool = vec![0.0; stride];
    for own in sums.chunks_exact(stride).filter(|own| is_rare(own)) {
        add_scaled(&mut pool, 1.0, own);
    }
    for own in sums.chunks_exact_mut(stride).filter(|own| is_rare(own)) {
        let share = weight(own) / weight(&pool);
        own.iter_mut().zip(&pool).for_each(|(sum, all)| *sum = share * all);
    }
}
