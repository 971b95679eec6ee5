//! Makes a model of two classes monotone in some columns, whatever the other columns hold.
//!
//! The model is first fitted freely, and its tables are then put in [`order`]. Under a true constraint
//! that removes only noise. Under a false one it removes evidence that the other columns leaned on,
//! so they are then fitted to the free model's probabilities, which are calibrated and hold no label.
//! `benches/weighted_options.py` measures both cases.

mod isotonic;
mod order;

use super::axis::Axis;
use super::learnt::Learnt;
use super::pairs::{Pair, add_to_levels, smoothed};
use super::rows::LabelledRows;
use super::terms::{Column, PRIOR_CURVATURE};
use crate::error::Result;
use crate::linalg::add_scaled;
use crate::memory::ensure_memory;
use crate::runtime::Context;
use crate::simd::*;
pub(super) use order::Order;

const MOST_SWEEPS: usize = 8;
/// The sweeps end when the loss changes by less than this share.
const LEAST_GAIN: f64 = 1e-3;
const MOST_HALVINGS: usize = 5;
/// A column moves only as far as its residuals are so many standard deviations beyond chance.
const TELLING_DEVIATIONS: f64 = 2.0;
/// The share of an axis over which a step's kernel falls by a factor of e.
const WIDTH: f64 = 0.04;
/// A row that the model is sure of still has this curvature.
const LEAST_CURVATURE: f64 = 1e-6;
/// The odds of a further logit would overflow.
const FARTHEST: f64 = 700.0;

pub(super) fn enforce(
    orders: &[Order],
    (learnt, pairs): (&mut Learnt, &mut [Pair]),
    (columns, axes): (&[Column], &[Axis]),
    context: &Context,
) -> Result<()> {
    let rows = columns[0].rows;
    if orders.is_empty() || rows.n_classes() < 2 {
        return Ok(());
    }
    ensure_memory("the scores of a monotone fit", &[rows.len(), 6])?;
    let mut fit = Imitation::new(rows, logits(learnt, pairs, columns, axes, context)?);
    let mut last_loss = fit.loss;
    let by_level = |fit: &Imitation, column: usize| {
        let levels = columns[column].levels;
        fit.curvatures(levels.len(), |row| levels.of_row[row] as usize)
    };
    let weights = Vec::from_iter(orders.iter().map(|order| by_level(&fit, order.column)));
    let by_cell = |pair: &Pair| fit.curvatures(pair.scores.len(), cell_of(pair, columns, axes));
    order::project(
        orders,
        &weights,
        &mut learnt.effects,
        pairs,
        by_cell,
        (columns, axes),
        context,
    )?;
    fit.take(logits(learnt, pairs, columns, axes, context)?);

    for sweep in 0..MOST_SWEEPS {
        if (fit.loss - last_loss).abs() < LEAST_GAIN * fit.loss {
            break;
        }
        last_loss = fit.loss;
        if sweep == 0 {
            fit.rescale(learnt, pairs);
        }
        for (column, (Column { levels, .. }, axis)) in columns.iter().zip(axes).enumerate() {
            context.check()?;
            let level = |row: usize| levels.of_row[row] as usize;
            let Some(step) = fit.newton_step(axis, level) else { continue };
            let (effect, mut change) = (&mut learnt.effects[column], vec![0.0; levels.len()]);
            add_to_levels(&mut change, &step, axis);
            if let Some(order) = orders.iter().find(|order| order.column == column) {
                add_scaled(&mut change, 1.0, effect);
                order.project(&mut change, &by_level(&fit, column), pairs, levels, axes);
                add_scaled(&mut change, -1.0, effect);
            }
            add_scaled(effect, fit.advance(|row, _| change[level(row)]), &change);
        }
        fit.rescale(learnt, pairs);
    }
    // The steps keep the order only to within rounding.
    for (order, weights) in orders.iter().zip(&weights) {
        let (effect, levels) = (&mut learnt.effects[order.column], columns[order.column].levels);
        order.project(effect, weights, pairs, levels, axes);
    }
    Ok(())
}

fn logits(
    learnt: &Learnt,
    pairs: &[Pair],
    columns: &[Column],
    axes: &[Axis],
    context: &Context,
) -> Result<Vec<f64>> {
    let mut logits = vec![learnt.intercepts[0]; columns[0].rows.len()];
    for (column, effect) in columns.iter().zip(&learnt.effects) {
        context.check()?;
        let levels = &column.levels.of_row;
        logits.iter_mut().zip(levels).for_each(|(sum, &level)| *sum += effect[level as usize]);
    }
    for pair in pairs {
        context.check()?;
        let cell = cell_of(pair, columns, axes);
        logits.iter_mut().enumerate().for_each(|(row, sum)| *sum += pair.scores[cell(row)]);
    }
    Ok(logits)
}

/// Each row's cell in a pair's table.
fn cell_of<'a>(
    pair: &Pair,
    columns: &'a [Column],
    axes: &'a [Axis],
) -> impl Fn(usize) -> usize + use<'a> {
    let sides = pair.columns.map(|own| (&columns[own].levels.of_row, &axes[own]));
    move |row| {
        let [a, b] = sides.map(|(levels, axis)| usize::from(axis.of_level[levels[row] as usize]));
        a * sides[1].1.len + b
    }
}

/// A model's scores of the training rows, and its log loss against the free model's probabilities.
struct Imitation<'a> {
    rows: &'a LabelledRows,
    targets: Vec<f64>,
    logits: Vec<f64>,
    chances: Vec<f64>,
    loss: f64,
}

impl<'a> Imitation<'a> {
    fn new(rows: &'a LabelledRows, logits: Vec<f64>) -> Self {
        let targets = logits.iter().map(|logit| 1.0 / (1.0 + (-logit).exp())).collect();
        let mut own = Self { rows, targets, logits: vec![], chances: vec![], loss: 0.0 };
        own.take(logits);
        own
    }

    fn take(&mut self, logits: Vec<f64>) {
        (self.chances, self.loss) = self.judge(&logits);
        self.logits = logits;
    }

    /// The probabilities and the loss that some logits would give.
    fn judge(&self, logits: &[f64]) -> (Vec<f64>, f64) {
        let (mut chances, mut losses) = (vec![0.0; logits.len()], Lanes::default());
        vectorized!(simd => {
            for (start, out) in (0..).step_by(LANES).zip(chances.chunks_mut(LANES)) {
                let logit = load_padded(simd, &logits[start..], 0.0).max(-FARTHEST).min(FARTHEST);
                let target = load_padded(simd, &self.targets[start..], 0.0);
                let weight = load_padded(simd, &self.rows.weights[start..], 0.0);
                let (total, mut own) = (exp(-logit) + 1.0, Lanes::default());
                losses.add(weight * (ln(total) + logit - target * logit));
                own.set(splat(simd, 1.0) / total);
                out.iter_mut().zip(own.0).for_each(|(out, chance)| *out = chance);
            }
        });
        (chances, losses.0.iter().sum())
    }

    /// Adds as much of a `change`, given each row and its logit, as lowers the loss. Returns that share.
    fn advance(&mut self, change: impl Fn(usize, f64) -> f64) -> f64 {
        for length in (0..=MOST_HALVINGS).map(|halvings| 0.5_f64.powi(halvings as i32)) {
            let moved = |(row, &logit): (usize, &f64)| logit + length * change(row, logit);
            let logits = Vec::from_iter(self.logits.iter().enumerate().map(moved));
            let (chances, loss) = self.judge(&logits);
            if loss <= (1.0 + 1e-12) * self.loss {
                (self.logits, self.chances, self.loss) = (logits, chances, loss);
                return length;
            }
        }
        0.0
    }

    /// A row's weighted residual and curvature.
    #[inline]
    fn derivatives(&self, row: usize) -> [f64; 2] {
        let (chance, weight) = (self.chances[row], self.rows.weights[row]);
        [self.targets[row] - chance, (chance * (1.0 - chance)).max(LEAST_CURVATURE)]
            .map(|own| weight * own)
    }

    /// The curvature in each of `len` cells. An empty one has a little.
    fn curvatures(&self, len: usize, cell: impl Fn(usize) -> usize) -> Vec<f64> {
        let mut sums = vec![LEAST_CURVATURE; len];
        (0..self.rows.len()).for_each(|row| sums[cell(row)] += self.derivatives(row)[1]);
        sums
    }

    /// A Newton step on the intercept, and on one factor for all the tables.
    fn rescale(&mut self, learnt: &mut Learnt, pairs: &mut [Pair]) {
        let mut sums = [[0.0; 2]; 3];
        for (row, logit) in self.logits.iter().enumerate() {
            for (sums, power) in sums.iter_mut().zip([1.0, *logit, logit * logit]) {
                sums.iter_mut()
                    .zip(self.derivatives(row))
                    .for_each(|(sum, own)| *sum += power * own);
            }
        }
        let [[residual, curvature], [slope, moment], [_, squares]] = sums;
        let centre = moment / curvature;
        let growth = (slope - centre * residual) / (squares - centre * moment + PRIOR_CURVATURE);
        // A negative factor would turn the order round.
        let growth = growth.clamp(-1.0, 1.0);
        let shift = residual / curvature - growth * centre;
        let length = self.advance(|_, logit| shift + growth * logit);
        let tables = learnt.effects.iter_mut().chain(pairs.iter_mut().map(|pair| &mut pair.scores));
        let scores = tables.flatten().chain(&mut learnt.intercepts);
        scores.for_each(|score| *score *= 1.0 + length * growth);
        learnt.intercepts[0] += length * shift;
    }

    /// A smoothed step by bin, shrunk as James and Stein do, since lost evidence is noise to the rest.
    fn newton_step(&self, axis: &Axis, level: impl Fn(usize) -> usize) -> Option<Vec<f64>> {
        let [mut residuals, mut curvatures, mut variances] = [(); 3].map(|()| vec![0.0; axis.len]);
        for row in 0..self.rows.len() {
            let (bin, [residual, curvature]) =
                (usize::from(axis.of_level[level(row)]), self.derivatives(row));
            residuals[bin] += residual;
            curvatures[bin] += curvature;
            variances[bin] +=
                residual * self.rows.observations[row] * (self.targets[row] - self.chances[row]);
        }
        let ratio =
            |(residual, variance): (&f64, &f64)| residual * residual / (variance + LEAST_CURVATURE);
        let statistic: f64 = residuals.iter().zip(&variances).map(ratio).sum();
        let by_chance = axis.len as f64 + TELLING_DEVIATIONS * (2.0 * axis.len as f64).sqrt();
        (statistic > by_chance).then(|| {
            let [residuals, curvatures] =
                [residuals, curvatures].map(|own| smoothed(&own, axis, WIDTH));
            let step = |(residual, curvature): (&f64, &f64)| {
                (1.0 - by_chance / statistic) * residual / (curvature + PRIOR_CURVATURE)
            };
            residuals.iter().zip(&curvatures).map(step).collect()
        })
    }
}
