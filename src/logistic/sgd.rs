//! Plain gradient descent on the log loss: `w += rate · Σ (y - p) · x` over each batch.

use super::{log_loss, score_count};
use crate::error::{Error, Result, ensure_parameter, ensure_positive};
use crate::linalg::{Row, add_scaled};
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::Context;
use crate::simd::*;
use crate::solver::sums::{LocalRows, Quantity, Query, Rows};
use crate::solver::{Design, Intercept, LinearModel};

/// The settings of [`SgdLogisticRegression`].
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct SgdParams {
    /// The factor on the gradient, which is summed over a batch and not averaged.
    pub learning_rate: f64,
    /// Passes over the data.
    pub epochs: usize,
    /// Rows in a step, or `None` for all of them.
    pub batch_size: Option<usize>,
    /// Where every coefficient starts. Intercepts start at zero.
    pub initial_weight: f64,
    /// Whether to learn an intercept.
    pub fit_intercept: bool,
    /// Seeds a new order of the rows for each epoch. `None` keeps their order.
    pub shuffle_seed: Option<u64>,
}

impl Default for SgdParams {
    fn default() -> Self {
        Self {
            learning_rate: 1e-4,
            epochs: 100,
            batch_size: Some(1),
            initial_weight: 0.0,
            fit_intercept: true,
            shuffle_seed: Some(0),
        }
    }
}

/// Logistic regression without a penalty, by gradient steps of a fixed size.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SgdLogisticRegression {
    /// The coefficients, which also make the predictions.
    pub model: LinearModel<'static>,
    /// The mean log loss on the training rows after each epoch.
    pub loss_curve: Vec<f64>,
}

impl SgdLogisticRegression {
    /// Fits the model.
    pub fn fit(data: &Dataset, params: &SgdParams, context: &Context) -> Result<Self> {
        Self::resume(data, params, None, context)
    }

    pub(crate) fn resume(
        data: &Dataset,
        params: &SgdParams,
        start: Option<&LinearModel>,
        context: &Context,
    ) -> Result<Self> {
        ensure_positive("learning_rate", params.learning_rate)?;
        ensure_parameter("batch_size", "at least 1", 0.0, params.batch_size != Some(0))?;
        let total_weight: f64 = data.class_totals().iter().sum();
        match data.n_classes() {
            found @ ..2 => return Err(Error::TooFewClasses { found }),
            _ if total_weight == 0.0 => return Err(Error::NoWeight),
            classes => ensure_memory("the coefficients", &[2, classes, data.n_features()])?,
        }
        let intercept = if params.fit_intercept { Intercept::Free } else { Intercept::Absent };
        let loss = log_loss(data.n_classes());
        let design = Design::unscaled(&data.x, loss.scores(), intercept);
        let mut point = if let Some(model) = start {
            model.ensure_shape(design.scores, design.features())?;
            design.to_point(model)
        } else {
            let is_intercept = |i| i % design.width() == design.features();
            (0..design.len())
                .map(|i| if is_intercept(i) { 0.0 } else { params.initial_weight })
                .collect()
        };

        let all_rows = LocalRows::new(*data, &design, &*loss, context);
        let batch_size = params.batch_size.filter(|&size| size < data.rows());
        let words = batch_size.map_or(0, |size| data.rows() + size * design.scores);
        ensure_memory("the order of the rows", &[words + 12 * design.len()])?;
        let mut order: Vec<usize> = (0..batch_size.map_or(0, |_| data.rows())).collect();
        let mut rng = params.shuffle_seed.map(fastrand::Rng::with_seed);
        let (mut loss_curve, mut sums) = (Vec::new(), None);
        for epoch in 1..=params.epochs {
            let evaluate = |point: &[f64]| all_rows.sum(&Query::new(Quantity::Gradient, point));
            if let Some(size) = batch_size {
                rng.iter_mut().for_each(|rng| rng.shuffle(&mut order));
                for rows in order.chunks(
                    size * ((1 << 20) / (size * design.scores * data.x.values_per_row())).max(1),
                ) {
                    context.check()?;
                    vectorized!(simd => descend(simd, data, rows, size, params.learning_rate, &mut point));
                }
            } else {
                let before = sums.map_or_else(|| evaluate(&point), Ok)?;
                add_scaled(&mut point, -params.learning_rate, &before[1..]);
            }
            let after = evaluate(&point)?;
            if !after[0].is_finite() || !point.iter().all(|value| value.is_finite()) {
                data.x.ensure_finite(0..data.rows(), false)?;
                return Err(Error::Diverged { epoch });
            }
            loss_curve.push(after[0] / total_weight);
            sums = Some(after);
        }
        Ok(Self { model: design.to_model(&point), loss_curve })
    }
}

/// Takes one step for each `size` of `rows`.
#[inline(always)]
fn descend<S: Simd>(
    simd: S,
    data: &Dataset,
    rows: &[usize],
    size: usize,
    rate: f64,
    point: &mut [f64],
) {
    let (count, features) = (score_count(data.n_classes()), data.n_features());
    let width = point.len() / count;
    let (mut scratch, mut errors) = (Vec::new(), vec![0.0; size * count]);
    let sparse = data.x.thinly_filled();
    for batch in rows.chunks(size) {
        for (&row, errors) in batch.iter().zip(errors.chunks_exact_mut(count)) {
            let x = Row::read(&data.x, sparse, row, &mut scratch);
            for (score, parameters) in errors.iter_mut().zip(point.chunks_exact(width)) {
                *score = x.dot(simd, parameters) + parameters.get(features).unwrap_or(&0.0);
            }
            scores_to_errors(errors, data.class(row));
        }
        for (&row, errors) in batch.iter().zip(errors.chunks_exact(count)) {
            let x = Row::read(&data.x, sparse, row, &mut scratch);
            for (error, parameters) in errors.iter().zip(point.chunks_exact_mut(width)) {
                let step = rate * data.weight(row) * error;
                x.add_to(parameters, step);
                parameters[features..].iter_mut().for_each(|intercept| *intercept += step);
            }
        }
    }
}

/// Turns one row's scores into `y - p`.
#[inline(always)]
fn scores_to_errors(scores: &mut [f64], class: usize) {
    if let [score] = scores {
        *score = class as f64 - 1.0 / (1.0 + (-*score).exp());
        return;
    }
    let largest = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    scores.iter_mut().for_each(|score| *score = (*score - largest).exp());
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= -total);
    scores[class] += 1.0;
}
