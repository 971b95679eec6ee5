//! Standard errors, p-values and confidence intervals, for a fit with no penalty but Firth's.

use std::f64::consts::SQRT_2;

use super::diagnosis::{ensure_independent, refit_within, separation};
use super::likelihood::{Expansion, Likelihood};
use super::profile::Profiles;
use super::sandwich::Sandwich;
use crate::error::{Error, Result, ensure_parameter, ensure_size};
use crate::linalg::{Cholesky, add_scaled, dot};
use crate::matrix::Dataset;
use crate::runtime::Context;
use crate::solver::sums::{Quantity, Query, Rows};
use crate::solver::{LinearModel, separates};

/// A sandwich variance below this share of the model's own is rounding around zero.
const DEGENERATE: f64 = 1e-10;

#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(feature = "python"), expect(dead_code, reason = "only Python asks for it"))]
pub(crate) enum Method<'a> {
    /// Wald's, from the information, or from a sandwich, which does not assume that the model is right.
    Wald(Option<Sandwich<'a>>),
    /// From the profile of Firth's penalised likelihood, which also tests these sets of features.
    Firth(&'a [Vec<usize>]),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Request<'a> {
    pub has_intercept: bool,
    /// Without an intercept, any combination of the features that is 1 in every row.
    pub constant: Option<&'a [f64]>,
    /// The class against which the others are measured.
    pub reference: usize,
    /// The features whose coefficients count as known, and get no errors.
    pub held: &'a [usize],
    pub method: Method<'a>,
    /// One minus the confidence level.
    pub alpha: f64,
}

/// What cannot be known is NaN.
#[cfg_attr(not(feature = "python"), expect(dead_code, reason = "only Python asks for it"))]
pub(crate) struct Inference {
    /// For each class but the reference, and each feature and then the intercept: the estimate, its
    /// standard error, z, the p-value, and the interval's two ends.
    pub terms: Vec<[f64; 6]>,
    /// Of the terms, row after row.
    pub covariance: Vec<f64>,
    /// Beside a sandwich, the inverse of the information.
    pub model_covariance: Option<Vec<f64>>,
    /// Firth's likelihood ratio for each set of features.
    pub joint_tests: Vec<f64>,
    /// Of the model, and of the best one with only a constant and the offsets.
    pub log_likelihoods: [f64; 2],
    /// The same two with Firth's penalty.
    pub penalised_log_likelihoods: Option<[f64; 2]>,
}

#[cfg_attr(not(feature = "python"), expect(dead_code, reason = "only Python asks for it"))]
pub(crate) fn infer(
    data: &Dataset,
    model: &LinearModel,
    request: Request,
    context: &Context,
) -> Result<Inference> {
    let Request { has_intercept, reference, alpha, .. } = request;
    ensure_parameter("alpha", "between 0 and 1", alpha, alpha > 0.0 && alpha < 1.0)?;
    ensure_parameter("the reference", "a class", reference as f64, reference < data.n_classes())?;
    Likelihood::with_data(data, has_intercept, context, |likelihood| {
        let (design, width) = (likelihood.design, likelihood.design.width());
        model.ensure_shape(design.scores, design.features())?;
        if let Some(constant) = request.constant {
            ensure_size("the constant's combination", constant.len(), width)?;
        }
        let mut point = design.to_point(model);
        if design.scores > 1 {
            let origin = point[reference * width..][..width].to_vec();
            point.chunks_exact_mut(width).for_each(|own| add_scaled(own, -1.0, &origin));
        }
        let is_shown = |i: &usize| design.scores == 1 || i / width != reference;
        let shown: Vec<usize> = (0..design.len()).filter(is_shown).collect();
        let mut inference = match request.method {
            Method::Wald(sandwich) => wald(likelihood, point, &shown, request, sandwich),
            Method::Firth(sets) => firth(likelihood, point, request, sets),
        }?;
        if design.scores == 1 && reference == 1 {
            for [estimate, _, z, _, low, high] in &mut inference.terms {
                (*estimate, *z, *low, *high) = (-*estimate, -*z, -*high, -*low);
            }
        }
        Ok(inference)
    })
}

fn wald(
    likelihood: &Likelihood,
    mut point: Vec<f64>,
    shown: &[usize],
    Request { held, alpha, constant, .. }: Request,
    sandwich: Option<Sandwich>,
) -> Result<Inference> {
    let width = likelihood.design.width();
    let columns: Vec<usize> = (0..width).filter(|column| !held.contains(column)).collect();
    let is_free = |i: &usize| columns.binary_search(&(i % width)).is_ok();
    let free: Vec<usize> = shown.iter().copied().filter(is_free).collect();
    let name = "the number of coefficients that are not on a bound";
    ensure_parameter(name, "at least 1", 0.0, !free.is_empty())?;

    let (factor, loss) = polish(likelihood, &columns, &free, &mut point)?;
    let filling = sandwich.map(|units| units.filling(likelihood, &point, &free, &factor));
    let filling = filling.transpose()?;
    let (errors, covariance) = spread(likelihood, shown, &free, &factor, filling.as_deref())?;
    let plain = filling.map(|_| spread(likelihood, shown, &free, &factor, None)).transpose()?;
    let quantile = normal_quantile(alpha);
    let row = |(&parameter, error): (&usize, f64)| {
        let (term, unit) = likelihood.term(parameter);
        let estimate = unit * dot(&term, &point);
        let (z, margin) = (estimate / error, quantile * error);
        [estimate, error, z, two_tails(z), estimate - margin, estimate + margin]
    };
    Ok(Inference {
        terms: shown.iter().zip(errors).map(row).collect(),
        covariance,
        model_covariance: plain.map(|(_, covariance)| covariance),
        joint_tests: Vec::new(),
        log_likelihoods: [-loss, -null_model(likelihood, constant)?.1],
        penalised_log_likelihoods: None,
    })
}

fn firth(
    likelihood: &Likelihood,
    point: Vec<f64>,
    request: Request,
    sets: &[Vec<usize>],
) -> Result<Inference> {
    let (design, classes) = (likelihood.design, likelihood.data.n_classes());
    ensure_parameter("the number of classes", "2 with firth", classes as f64, classes == 2)?;
    let last = sets.iter().flatten().max().copied().unwrap_or(0);
    ensure_parameter("a tested feature", "a column", last as f64, last < design.len())?;
    let all = Vec::from_iter(0..design.len());
    likelihood.data.x.ensure_finite(0..likelihood.data.rows(), false)?;
    let Some(profiles) = Profiles::new(likelihood, point, normal_quantile(request.alpha))? else {
        return ensure_independent(likelihood, &all).and(Err(Error::NotAtOptimum));
    };
    let best = &profiles.best.point;
    let factor = best.augmented_information(likelihood)?;
    let (errors, covariance) = spread(likelihood, &all, &all, &factor, None)?;
    let is_large = likelihood.data.rows() * design.len().pow(2) > 2000;
    let terms = likelihood.context.map(is_large, errors.iter().enumerate(), |(i, &error)| {
        let (term, unit) = likelihood.term(i);
        let [z, low, high] = profiles.test(&term)?;
        Ok([unit * dot(&term, &best.at), error, z, two_tails(z), unit * low, unit * high])
    })?;
    let (null, null_loss) = null_model(likelihood, request.constant)?;
    let null = profiles.null(null, constant_direction(likelihood, request.constant).as_deref())?;
    // The determinant is to be that of the columns in their own units.
    let units: f64 = design.scaling.scales.iter().map(|scale| scale.ln()).sum();
    Ok(Inference {
        terms,
        covariance,
        model_covariance: None,
        joint_tests: likelihood
            .context
            .map(is_large, sets.iter(), |set| profiles.joint_test(set))?,
        log_likelihoods: [-best.loss, -null_loss],
        penalised_log_likelihoods: Some([best.value, null].map(|x| -x - units)),
    })
}

/// The standard errors and the covariance of the `shown` terms, from the factored information of the
/// `free` parameters and any sandwich's `filling`.
fn spread(
    likelihood: &Likelihood,
    shown: &[usize],
    free: &[usize],
    factor: &Cholesky,
    filling: Option<&[f64]>,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let (context, is_large) = (likelihood.context, free.len() > 64);
    // The covariance of two terms is the product of one's left side and the other's right side.
    let sides = context.map(is_large, shown.iter(), |&parameter| {
        let (term, unit) = likelihood.term(parameter);
        let mut left: Vec<f64> = free.iter().map(|&i| term[i]).collect();
        let mut right = left.clone();
        factor.solve(&mut right);
        let least = DEGENERATE * dot(&left, &right);
        if let Some(filling) = filling {
            left = filling.chunks_exact(free.len()).map(|row| dot(row, &right)).collect();
        }
        let is_known = free.contains(&parameter) && dot(&left, &right) > least;
        Ok((left, right, if is_known { unit } else { f64::NAN }))
    })?;
    let rows = context.map(is_large, 0..sides.len(), |i| {
        let entry = |j: usize| {
            let ((left, _, first), (_, right, second)) = (&sides[i.max(j)], &sides[i.min(j)]);
            first * dot(left, right) * second
        };
        Ok((0..sides.len()).map(entry).collect::<Vec<f64>>())
    })?;
    // A variance can overflow in the term's own unit where its root does not.
    let errors = sides.iter().map(|(left, right, unit)| unit * dot(left, right).sqrt());
    Ok((errors.collect(), rows.concat()))
}

/// The change of one score's parameters that adds 1 to it in every row, if there is one.
fn constant_direction(likelihood: &Likelihood, constant: Option<&[f64]>) -> Option<Vec<f64>> {
    let design = likelihood.design;
    if design.has_intercept() {
        return Some((0..design.width()).map(|j| f64::from(j == design.features())).collect());
    }
    Some(constant?.iter().zip(&design.scaling.scales).map(|(part, scale)| part / scale).collect())
}

/// The best point that adds no more than a constant to the offsets, and its loss.
fn null_model(likelihood: &Likelihood, constant: Option<&[f64]>) -> Result<(Vec<f64>, f64)> {
    let Likelihood { given, data, design, total_weight, context, .. } = likelihood;
    if !design.has_intercept()
        && let Some(direction) = constant_direction(likelihood, constant)
    {
        let (point, loss) =
            Likelihood::with_data(given, true, context, |own| null_model(own, None))?;
        let intercepts = point.iter().skip(design.features()).step_by(design.features() + 1);
        let point = intercepts.flat_map(|size| direction.iter().map(move |part| size * part));
        return Ok((point.collect(), loss));
    }
    if data.offsets().is_some() {
        let fit = refit_within(likelihood, vec![(0.0, 0.0); design.features()])?;
        let points = [design.to_point(&fit.model)];
        return Ok((points[0].clone(), likelihood.rows.losses(&points)?[0]));
    }
    let (mut point, totals) = (vec![0.0; design.len()], data.class_totals());
    if !design.has_intercept() {
        return Ok((point, total_weight * (totals.len() as f64).ln()));
    }
    let intercepts = point.iter_mut().skip(design.features()).step_by(design.width());
    intercepts.zip(likelihood.loss.best_constants(&totals)).for_each(|(own, best)| *own = best);
    let present = totals.iter().filter(|&&total| total > 0.0);
    Ok((point, present.map(|total| total * (total_weight / total).ln()).sum()))
}

/// Checks that `point` is the optimum in the `free` parameters, which lie in these `columns`, and
/// takes it there to full precision, which tiny p-values need. Returns the factored information
/// and the loss.
fn polish(
    likelihood: &Likelihood,
    columns: &[usize],
    free: &[usize],
    point: &mut [f64],
) -> Result<(Cholesky, f64)> {
    let Likelihood { rows, design, .. } = likelihood;
    let spread_out = |values: Vec<f64>| {
        let mut all = vec![0.0; design.len()];
        free.iter().zip(values).for_each(|(&i, value)| all[i] = value);
        all
    };
    for _ in 0..4 {
        let Expansion { loss, gradient, information, longest_row } = likelihood.expand(point)?;
        let factor = likelihood.factor(&information, free)?;
        let outwards = spread_out(free.iter().map(|&i| point[i]).collect());
        if !factor.dependent().is_empty() {
            ensure_independent(likelihood, columns)?;
            return Err(separation(likelihood, columns, &outwards)?);
        }
        let mut solved: Vec<f64> = free.iter().map(|&i| -gradient[i]).collect();
        factor.solve(&mut solved);
        let step = spread_out(solved);
        let gain = -0.5 * dot(&step, &gradient) / loss;
        let audit = Query { direction: &step, ..Query::new(Quantity::Audit, point) };
        let is_short = longest_row * dot(&step, &step).sqrt() <= likelihood.loss.safe_change();
        if !is_short && rows.sum(&audit)?.last() != Some(&0.0) {
            for direction in [&outwards, &step] {
                if separates(rows, design, direction)? {
                    return Err(separation(likelihood, columns, direction)?);
                }
            }
            break;
        } else if gain <= 1e-20 {
            return Ok((factor, loss));
        } else if !(..=1e-6).contains(&gain) {
            break;
        }
        add_scaled(point, 1.0, &step);
    }
    Err(Error::NotAtOptimum)
}

/// The chance that a standard normal variable is further from zero than `z`.
fn two_tails(z: f64) -> f64 {
    libm::erfc(z.abs() / SQRT_2)
}

/// The inverse of [`two_tails`].
fn normal_quantile(alpha: f64) -> f64 {
    let (mut low, mut high) = (0.0, 40.0);
    for _ in 0..64 {
        let middle = f64::midpoint(low, high);
        *(if two_tails(middle) > alpha { &mut low } else { &mut high }) = middle;
    }
    low
}
