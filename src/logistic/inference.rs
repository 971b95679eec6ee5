//! Wald inference for an unpenalised fit: standard errors, p-values and confidence intervals.

use std::f64::consts::SQRT_2;

use super::{log_loss, score_count};
use crate::error::{Error, Result, ensure_parameter};
use crate::linalg::{Cholesky, Precision, add_scaled, dot, mirror_lower};
use crate::linear::design::{Design, Intercept};
use crate::linear::model::LinearModel;
use crate::linear::rows::hessian::HessianSum;
use crate::linear::rows::{LocalRows, Quantity, Query, Rows};
use crate::linear::separation::separates;
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::Context;
use crate::simd::{LANES, Lanes};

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
    data.x.ensure_finite(0..data.rows(), false)?;
    let (design, loss) =
        (Design::dense(&data.x, scores, request.intercept), log_loss(data.n_classes()));
    ensure_memory("the covariance of the coefficients", &[8, design.len(), design.len()])?;
    let (rows, width) = (LocalRows::new(*data, &design, &*loss, context), design.width());
    let free: Vec<usize> =
        (0..design.len()).filter(|i| scores == 1 || i / width != reference).collect();

    let mut point = design.to_point(model);
    if scores > 1 {
        let origin = point[reference * width..][..width].to_vec();
        point.chunks_exact_mut(width).for_each(|parameters| add_scaled(parameters, -1.0, &origin));
    }
    let (factor, loss) = polish(&rows, &design, &free, &mut point, context)?;
    let filling = |weights: &[f64]| {
        let outer = HessianSum::new(&design, &free, Precision::Double);
        let mut sums = rows.sum_at(&point, free.len().pow(2), |tile, state, sums| {
            state.factors.clear();
            state.factors.resize(state.slopes.groups(), Lanes::default());
            for (lane, row) in state.rows.clone().enumerate().filter(|&(_, row)| weights[row] > 0.0)
            {
                state.factors[lane / LANES].0[lane % LANES] =
                    weights[row] / data.weight(row) / data.weight(row);
            }
            outer.add_outer_products(tile, &state.slopes, &state.factors, sums);
        })?;
        mirror_lower(&mut sums, free.len());
        Ok(sums)
    };
    let products = request.sandwich.map(filling).transpose()?;
    let variance_of = |combination: Vec<f64>| {
        let mut solved = combination.clone();
        factor.solve(&mut solved);
        let Some(sums) = &products else { return dot(&solved, &combination) };
        sums.chunks_exact(free.len())
            .zip(&solved)
            .map(|(row, value)| dot(row, &solved) * value)
            .sum()
    };

    let (model, quantile) = (design.to_model(&point), normal_quantile(alpha));
    let sign = if scores == 1 && reference == 1 { -1.0 } else { 1.0 };
    let scaling = &design.scaling;
    let terms = context.map(free.len() > 64, free.iter().enumerate(), |(index, &parameter)| {
        let (score, column) = (parameter / width, parameter % width);
        let mut combination = vec![0.0; free.len()];
        combination[index] = 1.0;
        let (estimate, unit) = if column < design.features() {
            (model.coefficients[score * design.features() + column], scaling.scales[column])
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
    rows: &LocalRows,
    design: &Design,
    free: &[usize],
    point: &mut [f64],
    context: &Context,
) -> Result<(Cholesky, f64)> {
    let factor = |point: &[f64]| {
        let query = Query { coordinates: free, ..Query::new(Quantity::Hessian, point) };
        Cholesky::new(rows.sum(&query)?, free.len(), COLLINEARITY, context)
    };
    for _ in 0..4 {
        let (sums, here) = (rows.sum(&Query::new(Quantity::Gradient, point))?, factor(point)?);
        if !here.dependent().is_empty() {
            return Err(collinearity(rows, design, context)?.unwrap_or(Error::Separated));
        }
        let mut solved: Vec<f64> = free.iter().map(|i| -sums[1 + i]).collect();
        here.solve(&mut solved);
        let mut step = vec![0.0; point.len()];
        free.iter().zip(solved).for_each(|(&i, change)| step[i] = change);
        let gain = -0.5 * dot(&step, &sums[1..]) / sums[0];
        let audit = rows.sum(&Query { direction: &step, ..Query::new(Quantity::Audit, point) })?;
        if audit.last() != Some(&0.0) {
            if separates(rows, design, point)? || separates(rows, design, &step)? {
                return Err(Error::Separated);
            }
            break;
        } else if gain <= 1e-20 {
            return Ok((here, sums[0]));
        } else if !(..=1e-6).contains(&gain) {
            break;
        }
        add_scaled(point, 1.0, &step);
    }
    Err(Error::NotAtOptimum)
}

/// At zero all rows weigh the same, so a singular Hessian there is the fault of the columns.
fn collinearity(rows: &LocalRows, design: &Design, context: &Context) -> Result<Option<Error>> {
    let (width, zero) = (design.width(), vec![0.0; design.len()]);
    let mut order = Vec::from_iter(0..width);
    let hessian =
        rows.sum(&Query { coordinates: &order, ..Query::new(Quantity::Hessian, &zero) })?;
    // With the intercept first, it is never the one to blame.
    order.rotate_right(usize::from(design.has_intercept()));
    let entries = order.iter().flat_map(|i| order.iter().map(move |j| i * width + j));
    let factor =
        Cholesky::new(entries.map(|entry| hessian[entry]).collect(), width, COLLINEARITY, context)?;
    Ok(factor.dependent().first().map(|&position| {
        let others = factor.rows_explaining(position).into_iter().map(|other| order[other]);
        Error::Collinear {
            term: order[position],
            others: others.filter(|&other| other < design.features()).collect(),
        }
    }))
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
