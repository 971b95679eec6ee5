//! Which pairs of columns the left-out residuals point to (Lou, Caruana, Gehrke and Hooker 2013).
//!
//! A pair's evidence is Pearson's statistic on a coarse table of residuals, less that of the
//! table's margins. So it does not matter whether either column says anything alone.

use super::super::axis::Axis;
use super::fold::Fold;
use crate::error::Result;
use crate::runtime::{Context, is_worth_threads};
use crate::simd::vectorized;

/// Each part of a wide table's search costs about this many passes for each column.
const PASSES_PER_COLUMN: usize = 16;
/// Fewer rows would show no pair among the many of a wide table.
const LEAST_SAMPLE: usize = 128;

pub(super) struct Ranker {
    /// For each column, how many coarse bins it has, and each row's, one fold after another.
    coarse: Vec<(usize, Vec<u8>)>,
}

#[derive(Clone, Copy)]
pub(super) struct Ranked {
    pub columns: [usize; 2],
    /// In standard deviations of what chance gives.
    pub surprise: f64,
}

impl Ranker {
    pub fn new(folds: &[Fold], axes: &[Axis], resolution: usize) -> Self {
        let most = (resolution / 4).clamp(3, 8);
        let coarsen = |(column, axis): (usize, &Axis)| {
            let merged = axis.ordered.min(most);
            let coarse = |bin: usize| match bin.checked_sub(axis.ordered) {
                Some(alone) => (merged + alone) as u8,
                None => ((2 * bin + 1) * merged / (2 * axis.ordered)) as u8,
            };
            let table = Vec::from_iter((0..axis.len).map(coarse));
            let mut by_row = Vec::new();
            for fold in folds {
                by_row.extend(fold.bins[column].iter().map(|&bin| table[usize::from(bin)]));
            }
            (merged + axis.len - axis.ordered, by_row)
        };
        Self { coarse: axes.iter().enumerate().map(coarsen).collect() }
    }

    /// The pairs that are worth ranking on all the rows, from columns in order of their strength.
    ///
    /// In a wide table, they are those of the strongest columns, and the best on a sample of rows.
    pub fn candidates(
        &self,
        strongest: &[usize],
        folds: &[Fold],
        context: &Context,
    ) -> Result<Vec<[usize; 2]>> {
        let (count, rows) = (strongest.len(), folds.iter().map(Fold::len).sum::<usize>());
        let partners =
            |second: usize| (0..second).map(move |first| [strongest[first], strongest[second]]);
        if count <= 2 * PASSES_PER_COLUMN {
            return Ok((0..count).flat_map(partners).collect());
        }
        let leading = (PASSES_PER_COLUMN * count).isqrt();
        let mut candidates = Vec::from_iter((0..leading).flat_map(partners));
        let sample = (2 * PASSES_PER_COLUMN * rows / count).min(rows);
        if sample >= LEAST_SAMPLE {
            let (mut residuals, scored) = (residuals(folds), folds[0].scored);
            residuals.truncate(sample * scored);
            let best = context.map(true, leading..count, |second| {
                let mut own = self.surprises(partners(second), &residuals, scored);
                sort(&mut own);
                Ok([own[0].columns, own[1].columns])
            })?;
            candidates.extend(best.into_iter().flatten());
        }
        Ok(candidates)
    }

    /// The pairs, best first.
    pub fn rank(
        &self,
        pairs: &[[usize; 2]],
        folds: &[Fold],
        context: &Context,
    ) -> Result<Vec<Ranked>> {
        let (residuals, scored) = (residuals(folds), folds[0].scored);
        let threaded = is_worth_threads(2 * pairs.len() * residuals.len());
        let parts = context.map(threaded, pairs.chunks(8), |pairs| {
            Ok(self.surprises(pairs.iter().copied(), &residuals, scored))
        })?;
        let mut ranked = parts.concat();
        sort(&mut ranked);
        Ok(ranked)
    }

    fn surprises(
        &self,
        pairs: impl Iterator<Item = [usize; 2]>,
        residuals: &[[f64; 2]],
        scored: usize,
    ) -> Vec<Ranked> {
        let mut sums = Vec::new();
        let rank = |columns: [usize; 2]| {
            let [(height, first), (width, second)] = columns.map(|column| &self.coarse[column]);
            sums.clear();
            sums.resize(height * width * scored, [0.0; 2]);
            let cells =
                first.iter().zip(second).map(|(&a, &b)| usize::from(a) * width + usize::from(b));
            let sums = &mut sums[..];
            vectorized!(_ => match scored {
                1 => cells.zip(residuals).for_each(#[inline(always)] |(cell, own)| add(&mut sums[cell], own)),
                _ => for (cell, own) in cells.zip(residuals.chunks_exact(scored)) {
                    for (sum, own) in sums[cell * scored..].iter_mut().zip(own) {
                        add(sum, own);
                    }
                },
            });
            Ranked { columns, surprise: surprise(sums, [*height, *width], scored) }
        };
        pairs.map(rank).collect()
    }
}

fn residuals(folds: &[Fold]) -> Vec<[f64; 2]> {
    Vec::from_iter(folds.iter().map(Fold::residuals)).concat()
}

/// Copied columns tie but for rounding, which must not decide their order.
fn sort(ranked: &mut [Ranked]) {
    ranked.sort_by(|a, b| (b.surprise as f32).total_cmp(&(a.surprise as f32)));
}

#[inline(always)]
fn add(sum: &mut [f64; 2], own: &[f64; 2]) {
    *sum = [sum[0] + own[0], sum[1] + own[1]];
}

/// The table's statistic as a normal deviate, by Wilson and Hilferty's (1931) cube root.
fn surprise(sums: &[[f64; 2]], [height, width]: [usize; 2], scored: usize) -> f64 {
    let mut margins = vec![[0.0; 2]; (height + width + 1) * scored];
    for (cell, own) in sums.chunks_exact(scored).enumerate() {
        for line in [cell / width, height + cell % width, height + width] {
            margins[line * scored..].iter_mut().zip(own).for_each(|(sum, own)| add(sum, own));
        }
    }
    let pearson = |sums: &[[f64; 2]]| {
        sums.iter().fold([0.0; 2], |[statistic, freedom], [residual, variance]| {
            let scale = 1.0 / (variance + 1.0);
            [statistic + residual * residual * scale, freedom + variance * scale]
        })
    };
    let (lines, whole) = margins.split_at((height + width) * scored);
    let (cells, lines, whole) = (pearson(sums), pearson(lines), pearson(whole));
    // The classes' residuals add up to zero.
    let free = if scored == 1 { 1.0 } else { 1.0 - 1.0 / scored as f64 };
    let [statistic, freedom] = [0, 1].map(|part| free * (cells[part] - lines[part] + whole[part]));
    // Columns that nearly fix each other fill few cells, and the margins would take all their freedom.
    let floor = (0.25 * free * cells[1]).max(0.5);
    let lacking = (floor - freedom).max(0.0);
    let (statistic, freedom) = (statistic + lacking, freedom + lacking);
    let variance = 2.0 / (9.0 * freedom);
    ((statistic / freedom).cbrt() - 1.0 + variance) / variance.sqrt()
}
