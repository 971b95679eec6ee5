//! Whether the hour, the weekday or the month has an effect that comes back.
//!
//! Rows of one day share its noise, so leaving a row out cannot tell a weekday's effect from that of
//! the Mondays that happened. Here whole cycles are the replicates: a two-way analysis of variance
//! sets a part's effect against how much it differs from one day, week or year to another.
//! `benches/weighted_times.py` measures how often effects and noise pass.

use super::calendar::Part;
use super::levels::Levels;
use super::rows::LabelledRows;
use crate::linalg::dot;
use crate::matrix::Dataset;

/// The cycles are dealt into so many blocks in turn. A prime keeps them apart from any rhythm.
const BLOCKS: usize = 13;
/// Blocks and values are nearly balanced, so that their effects soon settle.
const SWEEPS: usize = 20;
/// With a lower ratio of mean squares, an effect is estimated with more error than it has size.
const LEAST_RATIO: f64 = 2.0;
/// Chance seldom takes that ratio so many standard deviations above 1.
const TELLING_DEVIATIONS: f64 = 2.5;
/// So much of the weight at each end of time, where stray dates lie, cannot tilt the trend.
const STRAYS: f64 = 0.01;
/// Squares below this, for weights that add up to 1, are rounding.
const ROUNDING: f64 = 1e-12;

/// The training rows in a table of blocks by the values of a part.
pub(super) struct Cycles {
    width: usize,
    /// Beyond the table for a row without a time.
    cell_of_row: Vec<u16>,
    /// Each cell's weight.
    weights: Vec<f64>,
    total: f64,
    /// Each cell's mean time, from the first.
    times: Vec<f64>,
}

/// A table of means, taken apart.
struct Analysis {
    /// For each value of the part.
    effects: Vec<f64>,
    explained: f64,
    /// For each cell, times the root of its share.
    residuals: Vec<f64>,
}

impl Cycles {
    /// `locals` are the rows' local times, and `levels` are those of their column.
    pub fn new(part: Part, locals: &[Option<i64>], levels: &Levels, data: &Dataset) -> Self {
        let [first, last] = time_range(levels);
        let width = part.count();
        let (mut weights, mut times) = (vec![0.0; BLOCKS * width], vec![0.0; BLOCKS * width]);
        let cell = |(row, local): (usize, &Option<i64>)| {
            let Some(local) = *local else { return u16::MAX };
            let block = part.cycle(local).rem_euclid(BLOCKS as i64) as usize;
            let cell = block * width + part.of(local) as usize;
            weights[cell] += data.weight(row);
            let time = ((local as f64).clamp(first, last) - first) / (last - first).max(1.0);
            times[cell] += data.weight(row) * time;
            cell as u16
        };
        let cell_of_row = locals.iter().enumerate().map(cell).collect();
        let total = weights.iter().sum();
        Self { width, cell_of_row, times: means(&times, &weights), weights, total }
    }

    /// Whether the classes' shares follow the part from cycle to cycle.
    pub fn recur(&self, data: &Dataset) -> bool {
        let cells = self.weights.len();
        let held = |weights: &[f64]| weights.iter().filter(|&&own| own > 0.0).count() as f64;
        let (blocks, values) = (self.by_block(|_| 1.0).1, self.by_value(|_| 1.0).1);
        let between = held(&values) - 1.0;
        let spare_cells = held(&self.weights) - held(&blocks) - between;
        let within = spare_cells.min(between * (self.replicates() - 1.0)) - 1.0;
        if between < 1.0 || within < 1.0 {
            return false;
        }
        let mut counts = vec![0.0; data.n_classes() * cells];
        for (row, cell) in self.timed_rows() {
            counts[data.class(row) * cells + cell] += data.weight(row);
        }
        // A steady trend looks like an effect within each cycle, but so does taking one from a jump.
        [0.0, 1.0].into_iter().all(|trend| self.is_telling(&counts, trend, [between, within]))
    }

    /// Kish's effective number of blocks for a value. Quiet years cannot vouch for one busy year.
    fn replicates(&self) -> f64 {
        let typical_shares = self.by_value(|cell| self.weights[cell] / self.total).0;
        typical_shares.iter().sum::<f64>().recip()
    }

    /// The test on each class's `counts` by cell, given the degrees of freedom for two classes.
    fn is_telling(&self, counts: &[f64], trend: f64, [between, within]: [f64; 2]) -> bool {
        let (mut explained, mut squares, mut lagged, mut scores) = (0.0, ROUNDING, 0.0, -1.0);
        for counts in counts.chunks_exact(self.weights.len()) {
            let share = counts.iter().sum::<f64>() / self.total;
            if share.is_normal() {
                let own = self.analyse(means(counts, &self.weights), trend);
                let neighbours = |line: &[f64]| dot(&line[1..], &line[..line.len() - 1]);
                explained += own.explained / share;
                squares += dot(&own.residuals, &own.residuals) / share;
                lagged += own.residuals.chunks(self.width).map(neighbours).sum::<f64>() / share;
                scores += 1.0;
            }
        }
        // Noise that lasts from one value to the next has fewer degrees of freedom.
        let correlation = (lagged / squares).max(0.0).powi(2);
        let free = scores * (1.0 - correlation) / (1.0 + correlation);
        let ratio = (explained / between) / (squares / within);
        ratio > LEAST_RATIO && deviate(ratio, free * between, free * within) > TELLING_DEVIATIONS
    }

    /// Moves what recurs in the effect of a `time` to that of its `part`, where it outlasts the range.
    ///
    /// A few years' curve can follow the seasons itself, and the regression gives it a share of them.
    pub fn transfer(
        &self,
        (time, time_effect): (&Levels, &mut [f64]),
        (part, part_effect): (&Levels, &mut [f64]),
        rows: &LabelledRows,
    ) {
        let parts = part_effect.chunks_exact_mut(part.len());
        for (of_time, of_part) in time_effect.chunks_exact_mut(time.len()).zip(parts) {
            let mean_by = |len: usize, term: &dyn Fn(usize, usize) -> (usize, f64)| {
                let (mut sums, mut weights) = (vec![0.0; len], vec![0.0; len]);
                for (row, cell) in self.timed_rows() {
                    let (place, value) = term(row, cell);
                    sums[place] += rows.weights[row] * value;
                    weights[place] += rows.weights[row];
                }
                means(&sums, &weights)
            };
            let curve = |row: usize, cell| (cell, of_time[time.of_row[row] as usize]);
            let effects = self.analyse(mean_by(self.weights.len(), &curve), 1.0).effects;
            for (levels, scores, sign) in [(time, of_time, -1.0), (part, of_part, 1.0)] {
                let own =
                    |row: usize, cell| (levels.of_row[row] as usize, effects[cell % self.width]);
                let changes = mean_by(levels.len(), &own);
                scores.iter_mut().zip(changes).for_each(|(score, change)| *score += sign * change);
            }
        }
    }

    /// Each row that has a time, and its cell.
    fn timed_rows(&self) -> impl Iterator<Item = (usize, usize)> {
        let cells = self.cell_of_row.iter().map(|&cell| usize::from(cell)).enumerate();
        cells.filter(|&(_, cell)| cell < self.weights.len())
    }

    /// First takes out this share of the straight `trend` from cycle to cycle.
    fn analyse(&self, mut table: Vec<f64>, trend: f64) -> Analysis {
        let shares = Vec::from_iter(self.weights.iter().map(|weight| weight / self.total));
        let product = |a: &[f64], b: &[f64]| -> f64 {
            a.iter().zip(b).zip(&shares).map(|((a, b), share)| a * b * share).sum()
        };
        let mut times = self.times.clone();
        self.centre_values(&mut times);
        let slope = trend * product(&times, &table) / (product(&times, &times) + ROUNDING);
        table.iter_mut().zip(&self.times).for_each(|(own, time)| *own -= slope * time);

        self.centre_blocks(&mut table);
        let (before, mut effects) = (product(&table, &table), vec![0.0; self.width]);
        for _ in 0..SWEEPS {
            let means = self.centre_values(&mut table);
            effects.iter_mut().zip(means).for_each(|(effect, mean)| *effect += mean);
            self.centre_blocks(&mut table);
        }
        let residuals = table.iter().zip(&shares).map(|(own, share)| own * share.sqrt()).collect();
        Analysis { effects, explained: before - product(&table, &table), residuals }
    }

    fn centre_blocks(&self, table: &mut [f64]) {
        let (means, _) = self.by_block(|cell| table[cell]);
        table.iter_mut().enumerate().for_each(|(cell, own)| *own -= means[cell / self.width]);
    }

    fn centre_values(&self, table: &mut [f64]) -> Vec<f64> {
        let (means, _) = self.by_value(|cell| table[cell]);
        table.iter_mut().zip(means.iter().cycle()).for_each(|(own, mean)| *own -= mean);
        means
    }

    fn by_block(&self, value: impl Fn(usize) -> f64) -> (Vec<f64>, Vec<f64>) {
        self.by_line(BLOCKS, |cell| cell / self.width, value)
    }

    fn by_value(&self, value: impl Fn(usize) -> f64) -> (Vec<f64>, Vec<f64>) {
        self.by_line(self.width, |cell| cell % self.width, value)
    }

    /// The mean of the cells' values in each of `len` lines, and each line's weight.
    fn by_line(
        &self,
        len: usize,
        line: impl Fn(usize) -> usize,
        value: impl Fn(usize) -> f64,
    ) -> (Vec<f64>, Vec<f64>) {
        let (mut sums, mut weights) = (vec![0.0; len], vec![0.0; len]);
        for (cell, weight) in self.weights.iter().enumerate() {
            sums[line(cell)] += weight * value(cell);
            weights[line(cell)] += weight;
        }
        (means(&sums, &weights), weights)
    }
}

/// The first and the last time, without the [`STRAYS`].
pub(super) fn time_range(levels: &Levels) -> [f64; 2] {
    [STRAYS, 1.0 - STRAYS].map(|share| levels.knots[levels.quantile(share)])
}

fn means(sums: &[f64], weights: &[f64]) -> Vec<f64> {
    let mean = |(sum, &weight): (&f64, &f64)| if weight > 0.0 { sum / weight } else { 0.0 };
    sums.iter().zip(weights).map(mean).collect()
}

/// A ratio of mean squares as a normal deviate, by Paulson's (1942) cube root.
fn deviate(ratio: f64, between: f64, within: f64) -> f64 {
    let ([first, second], root) = ([between, within].map(|free| 2.0 / (9.0 * free)), ratio.cbrt());
    ((1.0 - second) * root - (1.0 - first)) / (first + second * root * root).sqrt()
}
