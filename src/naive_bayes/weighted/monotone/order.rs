//! Tables that are in order, and the nearest such to those of a free fit.
//!
//! From each level of a column to the next, its own table must rise by at least as much as all its
//! pairs can fall together, each on its worst line. A pair with an unknown cell adds nothing, so none
//! is counted on to rise. Predictions interpolate in straight lines, which keeps the order between
//! the levels. Gaps and special values stand outside it.

use super::super::axis::Axis;
use super::super::levels::Levels;
use super::super::pairs::Pair;
use super::super::terms::Column;
use super::isotonic::make_rising;
use crate::error::Result;
use crate::linalg::add_scaled;
use crate::runtime::Context;

/// A pair of two ordered columns is put in order along each in turn, so many times.
const TURNS: usize = 12;
/// Where a pair's fall cancels its column's rise, this much at each level outweighs their rounding.
const MARGIN: f64 = 1e-10;
/// A curve of times is level over this share of its rows at each end. Its end stands for all later
/// times, and must not be the noise of a few days.
const LEVEL_END: f64 = 0.1;

/// A column in which the second class's odds must never fall, or never rise.
pub(in super::super) struct Order {
    pub column: usize,
    /// 1 or -1.
    pub sign: f64,
    pub is_time: bool,
}

impl Order {
    /// Moves the column's `effect` to the nearest, under these `weights`, that makes up for the `pairs`.
    pub(super) fn project(
        &self,
        effect: &mut [f64],
        weights: &[f64],
        pairs: &[Pair],
        levels: &Levels,
        axes: &[Axis],
    ) {
        let (axis, len) = (&axes[self.column], levels.knotted());
        let mut floor = vec![0.0; len];
        if let Some(falls) = self.total_falls(pairs, axes) {
            for (level, (bin, share)) in level_steps(axis, len).enumerate() {
                floor[level + 1] = floor[level] + share * falls[bin] + MARGIN;
            }
        }
        let mut rest =
            Vec::from_iter((0..len).map(|level| self.sign * effect[level] - floor[level]));
        make_rising(&mut rest, weights);
        if self.is_time && len > 0 {
            let [low, high] =
                [LEVEL_END, 1.0 - LEVEL_END].map(|share| rest[levels.quantile(share)]);
            rest.iter_mut().for_each(|own| *own = own.max(low).min(high));
        }
        (0..len).for_each(|level| effect[level] = self.sign * (rest[level] + floor[level]));
    }

    /// The cells of each line of a pair along the column's ordered bins, if the pair has the column.
    fn lines(
        &self,
        pair: &Pair,
        axes: &[Axis],
    ) -> Option<impl Iterator<Item = Vec<usize>> + use<>> {
        let side = pair.columns.iter().position(|&own| own == self.column)?;
        let (strides, ordered) = ([axes[pair.columns[1]].len, 1], axes[self.column].ordered);
        let line = move |other: usize| {
            (0..ordered).map(|bin| bin * strides[side] + other * strides[1 - side]).collect()
        };
        Some((0..axes[pair.columns[1 - side]].len).map(line))
    }

    /// The most that a pair falls from each of the column's bins to the next.
    fn falls(&self, pair: &Pair, axes: &[Axis]) -> Option<Vec<f64>> {
        let lines = self.lines(pair, axes)?;
        let mut falls = vec![0.0_f64; axes[self.column].ordered];
        for line in lines {
            for (fall, cells) in falls.iter_mut().zip(line.windows(2)) {
                *fall = fall.max(self.sign * (pair.scores[cells[0]] - pair.scores[cells[1]]));
            }
        }
        Some(falls)
    }

    fn total_falls(&self, pairs: &[Pair], axes: &[Axis]) -> Option<Vec<f64>> {
        pairs.iter().filter_map(|pair| self.falls(pair, axes)).reduce(|mut total, own| {
            add_scaled(&mut total, 1.0, &own);
            total
        })
    }

    /// For each bin, what the column's `effect` rises by for each unit that its pairs fall by.
    fn cover(&self, effect: &[f64], pairs: &[Pair], levels: &Levels, axes: &[Axis]) -> Vec<f64> {
        let falls = self.total_falls(pairs, axes).unwrap_or_default();
        let mut rises = vec![0.0; axes[self.column].ordered];
        for (level, (bin, share)) in level_steps(&axes[self.column], levels.knotted()).enumerate() {
            rises[bin] += f64::from(share > 0.0) * self.sign * (effect[level + 1] - effect[level]);
        }
        rises.iter().zip(falls).map(|(rise, fall)| rise / (fall + MARGIN)).collect()
    }
}

/// Puts all the tables in order. `by_level` and `by_cell` say how dear a change to each score is.
///
/// Each column's rise is shared among its pairs by their need, and a line may fall by that share.
pub(super) fn project(
    orders: &[Order],
    by_level: &[Vec<f64>],
    effects: &mut [Vec<f64>],
    pairs: &mut [Pair],
    by_cell: impl Fn(&Pair) -> Vec<f64>,
    (columns, axes): (&[Column], &[Axis]),
    context: &Context,
) -> Result<()> {
    let mut covers = Vec::new();
    for (order, weights) in orders.iter().zip(by_level) {
        let (effect, levels) = (&mut effects[order.column], columns[order.column].levels);
        order.project(effect, weights, &[], levels, axes);
        covers.push(order.cover(effect, pairs, levels, axes));
    }
    for pair in pairs.iter_mut() {
        context.check()?;
        let mut sides = Vec::new();
        for (order, cover) in orders.iter().zip(&covers) {
            let Some((falls, lines)) = order.falls(pair, axes).zip(order.lines(pair, axes)) else {
                continue;
            };
            let mut allowed = vec![0.0];
            for (fall, cover) in falls.iter().zip(cover) {
                allowed.push(allowed[allowed.len() - 1] + fall * cover);
            }
            sides.push((order.sign, allowed, Vec::from_iter(lines)));
        }
        let weights = if sides.is_empty() { Vec::new() } else { by_cell(pair) };
        let turns = if sides.len() == 2 { TURNS } else { 1 };
        for (sign, allowed, lines) in sides.iter().cycle().take(turns * sides.len()) {
            for line in lines {
                let own =
                    line.iter().zip(allowed).map(|(&cell, rise)| sign * pair.scores[cell] + rise);
                let mut total = Vec::from_iter(own);
                make_rising(&mut total, &Vec::from_iter(line.iter().map(|&cell| weights[cell])));
                for ((&cell, rise), total) in line.iter().zip(allowed).zip(total) {
                    pair.scores[cell] = sign * (total - rise);
                }
            }
        }
    }
    for (order, weights) in orders.iter().zip(by_level) {
        let (effect, levels) = (&mut effects[order.column], columns[order.column].levels);
        order.project(effect, weights, pairs, levels, axes);
    }
    Ok(())
}

/// From each of the first `len` levels to the next: the bin that it leaves, and by what share of one.
fn level_steps(axis: &Axis, len: usize) -> impl Iterator<Item = (usize, f64)> {
    axis.places[..len].windows(2).map(|places| (places[0] as usize, places[1] - places[0]))
}
