//! What a column says about the classes, as log odds against the first class.
//!
//! A term is a table of those scores by class and level, which is what predictions use. Making one
//! also writes each training row's scores to `out`, one class after another. Where the table is
//! made of sums over rows, a row's scores come from the sums without that row, so that the
//! regression meets the term as new rows will.

use super::levels::Levels;
use super::panels::{read_column, set_column};
use super::rows::LabelledRows;
use super::smoother::Smoother;
use crate::linalg::dot;
use crate::runtime::spans;
use crate::simd::*;

/// Added to each class's count and to the count expected of it, so that a few rows prove little.
const PRIOR_COUNT: f64 = 1.0;
/// No class's density counts as less than this share of the classes' mean, which bounds evidence.
const DENSITY_FLOOR: f64 = 0.02;
/// Added to the curvature behind a correction: as much as eight rows at even odds have.
pub(super) const PRIOR_CURVATURE: f64 = 2.0;
/// The bandwidth of [`Term::Detail`], as a share of the others'.
const DETAIL_BANDWIDTH: f64 = 0.25;
/// Chance seldom takes a column's gain this many standard deviations above zero.
const TELLING_DEVIATIONS: f64 = 4.0;
/// A stretch gains less than this once its class is the likeliest there.
const LEAST_STRETCH_GAIN: f64 = 1.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Term {
    /// Naive Bayes's evidence: the log ratio of the classes' densities.
    Densities,
    /// What an earlier fit gets wrong around each level, as a Newton step (Friedman 2001).
    Correction,
    /// A correction with a narrow kernel, for values that stand apart from their neighbours.
    Detail,
    /// A straight line on the kernel's scale. A kernel flattens a slope, and this restores it.
    Trend,
    /// A correction without a kernel, for a class that begins or ends abruptly.
    ByLevel,
}

/// The levels that a [`Term::ByLevel`] corrects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    AllLevels,
    /// The noise of the other levels would drown a rare class.
    Stretches,
}

/// One column of the training set.
#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    pub levels: &'a Levels,
    pub rows: &'a LabelledRows,
    pub smoother: &'a Smoother,
    /// What each row's observation adds to the weight at the row's level.
    pub left_out: &'a [f64],
}

impl Column<'_> {
    /// The term [`Term::Densities`], given [`LabelledRows::indicators`].
    ///
    /// The class shares keep the row that is left out. Otherwise they would differ by its class,
    /// and a column that says nothing would give the label away.
    pub fn densities(self, indicators: &[f64], out: &mut [f64]) -> Vec<f64> {
        let counts = self.smoother.smooth(self.levels, &self.sums_by_level(indicators), 1.0);
        self.leave_out(&counts, indicators, out, |tile| log_ratios(tile, &self.rows.shares))
    }

    /// The terms that follow an earlier fit.
    pub fn later_terms(self) -> &'static [Term] {
        match self.levels.is_ordered() {
            true => &[Term::Correction, Term::Detail, Term::Trend],
            false => &[Term::Correction],
        }
    }

    /// The [`Column::later_terms`], given [`LabelledRows::derivatives`] and the strength of a trend.
    pub fn corrections(self, derivatives: &[f64], strength: f64, out: &mut [f64]) -> Vec<Vec<f64>> {
        let sums = self.sums_by_level(derivatives);
        let outs = out.chunks_exact_mut(self.rows.len() * self.rows.n_scores());
        let correction = |width, out| {
            let sums = self.smoother.smooth(self.levels, &sums, width);
            self.leave_out(&sums, derivatives, out, newton_steps)
        };
        let table = |(term, out)| match term {
            Term::Trend => self.trend(&sums, strength, out),
            Term::Detail => correction(DETAIL_BANDWIDTH, out),
            _ => correction(1.0, out),
        };
        self.later_terms().iter().copied().zip(outs).map(table).collect()
    }

    /// The term [`Term::ByLevel`], given [`LabelledRows::derivatives`]. A stretch is one level.
    pub fn by_level(self, derivatives: &[f64], scope: Scope, out: &mut [f64]) -> Vec<f64> {
        let mut sums = self.sums_by_level(derivatives);
        for sums in sums.chunks_exact_mut(self.levels.len()) {
            for stretch in &self.levels.stretches {
                let total = sums[stretch.clone()].iter().sum();
                sums[stretch.clone()].fill(total);
            }
        }
        let mut table = self.leave_out(&sums, derivatives, out, newton_steps);
        if scope == Scope::Stretches {
            let Levels { stretches, of_row, .. } = self.levels;
            let counts = |level| f64::from(stretches.iter().any(|own| own.contains(&level)));
            let counts = Vec::from_iter((0..self.levels.len()).map(counts));
            table.iter_mut().zip(counts.iter().cycle()).for_each(|(score, count)| *score *= count);
            for (score, &level) in out.iter_mut().zip(of_row.iter().cycle()) {
                *score *= counts[level as usize];
            }
        }
        table
    }

    /// About how much [`Column::by_level`] would lower the loss, if that is worth a round.
    ///
    /// It is the sum over pairs of different observations at a level of their residuals' product.
    /// It must be above chance and the `least`, but a stretch is a whole class, and counts however rare.
    pub fn gain(self, derivatives: &[f64], least: f64) -> Option<(f64, Scope)> {
        let weights = &self.rows.weights;
        let (residuals, curvatures) = derivatives.split_at(derivatives.len() / 2);
        let (mut gain, mut in_stretches, mut variance) = (0.0, 0.0, 0.0);
        let gain_of = |[sum, squares, curvature]: [f64; 3]| {
            0.5 * (sum * sum - squares) / (curvature + PRIOR_CURVATURE)
        };
        // With two classes, one's residuals are the other's with the sign changed.
        let classes = if self.rows.n_classes() == 2 { 1 } else { self.rows.n_classes() };
        for (residuals, curvatures) in
            residuals.chunks(weights.len()).zip(curvatures.chunks(weights.len())).take(classes)
        {
            let mut sums = vec![[0.0; 3]; self.levels.len()];
            for (row, &level) in self.levels.of_row.iter().enumerate() {
                let ([sum, squares, curvature], own) =
                    (&mut sums[level as usize], weights[row] * residuals[row]);
                *sum += own;
                *squares += own * self.left_out[row] * residuals[row];
                *curvature += weights[row] * curvatures[row];
            }
            for stretch in &self.levels.stretches {
                for level in stretch.start + 1..stretch.end {
                    let own = std::mem::take(&mut sums[level]);
                    sums[stretch.start].iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
                }
                in_stretches += gain_of(sums[stretch.start]);
            }
            for level @ [.., curvature] in sums {
                gain += gain_of(level);
                variance += 0.5 * (curvature / (curvature + PRIOR_CURVATURE)).powi(2);
            }
        }
        // A caller who asks for smoother effects gets fewer abrupt ones.
        let caution = self.smoother.adjust.max(1.0).powi(2);
        if gain / caution > least && gain > TELLING_DEVIATIONS * variance.sqrt() {
            return Some((gain, Scope::AllLevels));
        }
        (in_stretches / caution > LEAST_STRETCH_GAIN).then_some((in_stretches, Scope::Stretches))
    }

    /// How far a table sets the classes apart, as a root mean square over the training rows.
    pub fn strength(self, table: &[f64]) -> f64 {
        let at = |level| variance(table.iter().skip(level).step_by(self.levels.len()));
        dot(&Vec::from_iter((0..self.levels.len()).map(at)), &self.levels.shares).sqrt()
    }

    /// Each level's place on the kernel's scale, on which a trend is straight.
    pub fn line(self) -> Vec<f64> {
        (0..self.levels.len()).map(|level| self.smoother.score(self.levels, level)).collect()
    }

    /// Writes each training row's scores in a `table` that was not made of sums over rows.
    pub fn read(self, table: &[f64], out: &mut [f64]) {
        let outs = out.chunks_exact_mut(self.rows.len());
        for (scores, out) in table.chunks_exact(self.levels.len()).zip(outs) {
            let cells = out.iter_mut().zip(&self.levels.of_row);
            cells.for_each(|(out, &level)| *out = scores[level as usize]);
        }
    }

    /// The line along which the earlier fit would improve, scaled to about `strength`.
    fn trend(self, sums: &[f64], strength: f64, out: &mut [f64]) -> Vec<f64> {
        let scores = self.line();
        let squares = Vec::from_iter(scores.iter().map(|score| score * score));
        let (residuals, curvatures) = sums.split_at(sums.len() / 2);
        let steps: Vec<f64> = (residuals.chunks(scores.len()).zip(curvatures.chunks(scores.len())))
            .map(|(residuals, curvatures)| {
                dot(residuals, &scores) / (dot(curvatures, &squares) + PRIOR_CURVATURE)
            })
            .collect();
        let slopes = Vec::from_iter(steps[1..].iter().map(|step| step - steps[0]));
        let (length, mut table) = (variance(slopes.iter()).sqrt(), Vec::new());
        for slope in slopes {
            let slope = if length > 0.0 { strength * (slope / length) } else { 0.0 };
            table.extend(scores.iter().map(|score| slope * score));
        }
        self.read(&table, out);
        table
    }

    /// The weighted sums by level of each series in `by_row`, one after another.
    fn sums_by_level(self, by_row: &[f64]) -> Vec<f64> {
        let series = by_row.chunks_exact(self.rows.len());
        let mut sums = vec![0.0; series.len() * self.levels.len()];
        let (mut outs, cells) = (sums.chunks_exact_mut(self.levels.len()).zip(series), || {
            self.levels.of_row.iter().map(|&level| level as usize).zip(&self.rows.weights)
        });
        // A sum waits for the one before it at its level, so two series take as long as one.
        while let Some((sums, values)) = outs.next() {
            let Some((more_sums, more)) = outs.next() else {
                cells()
                    .zip(values)
                    .for_each(|((level, weight), value)| sums[level] += weight * value);
                break;
            };
            for ((level, weight), (value, other)) in cells().zip(values.iter().zip(more)) {
                sums[level] += weight * value;
                more_sums[level] += weight * other;
            }
        }
        sums
    }

    /// Applies `to_scores` to each level's `sums`, and for each row to its level's sums less what one
    /// observation of it added.
    fn leave_out(
        self,
        sums: &[f64],
        by_row: &[f64],
        out: &mut [f64],
        to_scores: impl Fn(&mut Panels),
    ) -> Vec<f64> {
        let (Levels { of_row, .. }, levels) = (self.levels, self.levels.len());
        let (mut tile, width) = (Panels::default(), sums.len() / levels);
        let mut rest = Vec::new();
        for rows in spans(0..self.rows.len(), tile_rows(width)) {
            let left_out = &self.left_out[rows.clone()];
            tile.reshape(rows.len(), width);
            let series = sums.chunks_exact(levels).zip(by_row.chunks_exact(self.rows.len()));
            for (index, (sums, own)) in series.enumerate() {
                let cells = of_row[rows.clone()].iter().zip(&own[rows.clone()]).zip(left_out);
                rest.clear();
                rest.extend(
                    cells.map(|((&level, own), weight)| sums[level as usize] - weight * own),
                );
                set_column(&mut tile, index, &rest);
            }
            to_scores(&mut tile);
            for (score, out) in out.chunks_exact_mut(self.rows.len()).enumerate() {
                read_column(&tile, 1 + score, &mut out[rows.clone()]);
            }
        }
        tile.reshape(levels, width);
        for (index, sums) in sums.chunks_exact(levels).enumerate() {
            set_column(&mut tile, index, sums);
        }
        to_scores(&mut tile);
        let cells = 0..self.rows.n_scores() * levels;
        cells.map(|cell| tile.cell(cell % levels, 1 + cell / levels)).collect()
    }
}

/// Turns each class's kernel count into the log of its density over the first class's.
fn log_ratios(tile: &mut Panels, shares: &[f64]) {
    vectorized!(simd => {
        for group in 0..tile.groups() {
            let counts = tile.group_mut(group);
            let (mut total, mut floor) = (splat(simd, 0.0), splat(simd, 0.0));
            for count in counts.iter_mut() {
                count.set(count.get(simd).max(0.0));
                total += count.get(simd);
            }
            for (count, &share) in counts.iter_mut().zip(shares) {
                count.set((count.get(simd) + PRIOR_COUNT) / (total * share + PRIOR_COUNT));
                floor += count.get(simd) * (DENSITY_FLOOR / shares.len() as f64);
            }
            let first = counts[0].get(simd) + floor;
            for density in &mut counts[1..] {
                density.set(ln((density.get(simd) + floor) / first));
            }
        }
    });
}

/// Turns each class's residual, given each one's curvature after those, into its step less the
/// first class's.
fn newton_steps(tile: &mut Panels) {
    let classes = tile.columns() / 2;
    let damping = (classes - 1) as f64 / classes as f64;
    vectorized!(simd => {
        for group in 0..tile.groups() {
            let (steps, curvatures) = tile.group_mut(group).split_at_mut(classes);
            for (step, curvature) in steps.iter_mut().zip(curvatures) {
                step.set(step.get(simd) * damping / (curvature.get(simd).max(0.0) + PRIOR_CURVATURE));
            }
            let first = steps[0].get(simd);
            for step in &mut steps[1..] {
                step.add(-first);
            }
        }
    });
}

/// The variance over the classes of these scores and the first class's zero.
fn variance<'a>(scores: impl Iterator<Item = &'a f64>) -> f64 {
    let add =
        |(count, sum, squares): (f64, f64, f64), x: &f64| (count + 1.0, sum + x, squares + x * x);
    let (count, sum, squares) = scores.fold((1.0, 0.0, 0.0), add);
    (squares / count - (sum / count).powi(2)).max(0.0)
}
