//! Wald inference for an unpenalised fit: standard errors, p-values and confidence intervals.

use std::f64::consts::SQRT_2;

use super::batch::Batch;
use super::frame::{Frame, Intercept};
use super::model::LinearModel;
use super::rows::{Quantity, Query, Rows, assemble_hessian};
use super::score_count;
use super::solver::separates;
use crate::error::{Error, Result, ensure_parameter};
use crate::linalg::{Cholesky, Moments, add_scaled, dot};
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::Context;

/// A term is collinear if the others explain all but this share of its variance.
const COLLINEARITY: f64 = 1e-12;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Request<'a> {
    pub intercept: Intercept,
    /// The class against which the others are measured.
    pub reference: usize,
    /// Use the sandwich estimator (HC0), which does not assume that the model is right, and weigh
    /// each row's squared gradient by this.
    pub sandwich: Option<&'a [f64]>,
    /// One minus the confidence level.
    pub alpha: f64,
}

pub(crate) struct Inference {
    /// For each class but the reference, and each feature and then the intercept: the estimate, its
    /// standard error, z, the p-value, the interval's two ends, and the odds ratio.
    pub terms: Vec<[f64; 7]>,
    pub log_likelihood: f64,
    pub aic: f64,
    pub bic: f64,
}

pub(crate) fn infer(
    data: &Dataset,
    model: &LinearModel,
    request: Request,
    context: &Context,
) -> Result<Inference> {
    let (scores, Request { reference, alpha, .. }) = (score_count(data.n_classes()), request);
    ensure_parameter("alpha", "between 0 and 1", alpha, alpha > 0.0 && alpha < 1.0)?;
    ensure_parameter("the reference", "a class", reference as f64, reference < data.n_classes())?;
    model.ensure_shape(scores, data.n_features())?;
    let frame = Frame::standardised(
        &Moments::of(data, false, context)?.pooled(),
        scores,
        request.intercept,
    );
    ensure_memory("the covariance of the coefficients", &[8, frame.len(), frame.len()])?;
    let (batch, width) = (Batch::new(*data, &frame, context), frame.width());
    let free: Vec<usize> =
        (0..frame.len()).filter(|i| scores == 1 || i / width != reference).collect();

    let mut point = frame.to_point(model);
    if scores > 1 {
        let origin = point[reference * width..][..width].to_vec();
        point.chunks_exact_mut(width).for_each(|parameters| add_scaled(parameters, -1.0, &origin));
    }
    let (factor, loss) = polish(&batch, &frame, &free, &mut point, context)?;
    let filling = |weights| {
        let batch = Batch::new(data.with_weights(weights)?, &frame, context);
        batch.sum(&Query::new(Quantity::GradientProducts, &point))
    };
    let products = request.sandwich.map(filling).transpose()?;
    let variance_of = |combination: Vec<f64>| {
        let mut solved = combination.clone();
        factor.solve(&mut solved);
        let Some(sums) = &products else { return dot(&solved, &combination) };
        let entry = |a: usize, b: usize| {
            let ((k, l), (i, j)) = ((a.max(b) / width, a.min(b) / width), (a % width, b % width));
            sums[1 + frame.len() + ((k * (k + 1) / 2 + l) * width + i.max(j)) * width + i.min(j)]
        };
        let row =
            |a: usize| free.iter().zip(&solved).map(|(&b, value)| entry(a, b) * value).sum::<f64>();
        free.iter().zip(&solved).map(|(&a, value)| row(a) * value).sum()
    };

    let (model, quantile) = (frame.to_model(&point), normal_quantile(alpha));
    let sign = if scores == 1 && reference == 1 { -1.0 } else { 1.0 };
    let scaling = &frame.scaling;
    let terms = context.map(free.len() > 64, free.iter().enumerate(), |(index, &parameter)| {
        let (score, column) = (parameter / width, parameter % width);
        let mut combination = vec![0.0; free.len()];
        combination[index] = 1.0;
        let (estimate, unit) = if column < frame.features() {
            (model.coefficients[score * frame.features() + column], scaling.scales[column])
        } else {
            (0..column).for_each(|j| {
                combination[index - column + j] = -scaling.centres[j] * scaling.scales[j]
            });
            (model.intercepts[score], 1.0)
        };
        let (estimate, error) =
            (sign * estimate, unit * variance_of(combination).max(f64::MIN_POSITIVE).sqrt());
        let (z, margin) = (estimate / error, quantile * error);
        Ok([
            estimate,
            error,
            z,
            libm::erfc(z.abs() / SQRT_2),
            estimate - margin,
            estimate + margin,
            estimate.exp(),
        ])
    })?;
    let (count, size) = (free.len() as f64, data.class_totals().iter().sum::<f64>());
    Ok(Inference {
        terms,
        log_likelihood: -loss,
        aic: 2.0 * (loss + count),
        bic: 2.0 * loss + count * size.ln(),
    })
}

/// Checks that `point` is the optimum, and takes it there to full precision, which tiny p-values
/// need. Returns the factored Hessian and the loss.
fn polish(
    batch: &Batch,
    frame: &Frame,
    free: &[usize],
    point: &mut [f64],
    context: &Context,
) -> Result<(Cholesky, f64)> {
    let factor = |sums: &[f64]| {
        let whole = assemble_hessian(sums, frame);
        let entries = free.iter().flat_map(|i| free.iter().map(move |j| i * frame.len() + j));
        Cholesky::new(
            entries.map(|entry| whole[entry]).collect(),
            free.len(),
            COLLINEARITY,
            context,
        )
    };
    // At zero all rows weigh the same, so a singular Hessian there is the fault of the columns.
    factor(&batch.sum(&Query::new(Quantity::Hessian, &vec![0.0; point.len()]))?)?;
    for _ in 0..4 {
        let sums = batch.sum(&Query::new(Quantity::Hessian, point))?;
        let factor = factor(&sums).map_err(|error| {
            if matches!(error, Error::Collinear { .. }) { Error::Separated } else { error }
        })?;
        let mut solved: Vec<f64> = free.iter().map(|i| -sums[1 + i]).collect();
        factor.solve(&mut solved);
        let mut step = vec![0.0; point.len()];
        free.iter().zip(solved).for_each(|(&i, change)| step[i] = change);
        let gain = -0.5 * dot(&step, &sums[1..]) / sums[0];
        if separates(batch, point, &step)? {
            return Err(Error::Separated);
        } else if gain <= 1e-20 {
            return Ok((factor, sums[0]));
        } else if !(..=1e-6).contains(&gain) {
            break;
        }
        add_scaled(point, 1.0, &step);
    }
    Err(Error::NotAtOptimum)
}

/// The `z` beyond which a normal distribution has `alpha` in its two tails together.
fn normal_quantile(alpha: f64) -> f64 {
    let (mut low, mut high) = (0.0, 40.0);
    for _ in 0..64 {
        let middle = f64::midpoint(low, high);
        *(if libm::erfc(middle / SQRT_2) > alpha { &mut low } else { &mut high }) = middle;
    }
    low
}
