//! Logistic regression on data in memory.

use pyo3::prelude::*;

use super::answer::answer;
use super::arrays::{Array, Floats, Indices, Input, TrainingSet, flat, to_array};
use super::call::{run, run_reporting};
use crate::logistic::inference::{Request, infer};
use crate::logistic::path::{Fold, cross_validate};
use crate::matrix::Tidiness;
use crate::response::{Respond, Response};
use crate::{
    Convergence, Intercept, LinearModel, LogisticParams, LogisticRegression, SgdLogisticRegression,
    SgdParams,
};

/// Python's `FitSettings`.
#[derive(FromPyObject)]
pub struct FitSettings {
    c: f64,
    l1_ratio: f64,
    fit_intercept: bool,
    penalised_intercept: Option<f64>,
    tol: f64,
    max_iter: usize,
}

impl FitSettings {
    pub fn params(&self) -> LogisticParams {
        let Self { c, l1_ratio, tol, max_iter, .. } = *self;
        let intercept = self.penalised_intercept.map_or(Intercept::Free, Intercept::Penalised);
        let intercept = if self.fit_intercept { intercept } else { Intercept::Absent };
        LogisticParams { c, l1_ratio, intercept, tol, max_iter }
    }
}

/// Coefficients and intercepts.
#[derive(FromPyObject)]
pub struct Weights<'py>(Floats<'py>, Floats<'py>);

impl Weights<'_> {
    pub fn view(&self) -> PyResult<LinearModel<'_>> {
        Ok(LinearModel { coefficients: flat(&self.0)?.into(), intercepts: flat(&self.1)?.into() })
    }
}

/// Coefficients, intercepts, iterations, and how the fit ended.
pub type Fitted<'py> = (Array<'py>, Array<'py>, usize, &'static str);

pub fn fitted(py: Python<'_>, fit: LogisticRegression) -> Fitted<'_> {
    fitted_model(py, fit.model, fit.iterations, fit.convergence)
}

pub fn fitted_model<'py>(
    py: Python<'py>,
    model: LinearModel,
    iterations: usize,
    convergence: Convergence,
) -> Fitted<'py> {
    let ending = match convergence {
        Convergence::Reached => "reached",
        Convergence::Unfinished => "unfinished",
        Convergence::Separated => "separated",
        Convergence::Imprecise => "imprecise",
    };
    (to_array(py, model.coefficients), to_array(py, model.intercepts), iterations, ending)
}

#[pyfunction]
pub fn linear_respond<'py>(
    py: Python<'py>,
    weights: Weights,
    x: Input,
    response: Response,
) -> PyResult<Bound<'py, PyAny>> {
    let mut holder = None;
    let (model, x) = (weights.view()?, x.view_as(&mut holder, Tidiness::AsStored)?);
    answer(py, response, [x.rows(), model.width(response)], |out| {
        run(py, |context| model.respond(&x, response, out, context))
    })
}

#[pyfunction]
pub fn logistic_fit<'py>(
    py: Python<'py>,
    data: TrainingSet,
    settings: FitSettings,
    start: Option<Weights>,
    verbose: bool,
) -> PyResult<Fitted<'py>> {
    let mut holder = None;
    let (data, params, start) = (
        data.view(&mut holder)?,
        settings.params(),
        start.as_ref().map(Weights::view).transpose()?,
    );
    let fit = run_reporting(py, verbose, |context, _| {
        LogisticRegression::resume(&data, &params, start.as_ref(), context)
    })?;
    Ok(fitted(py, fit))
}

/// For each fold and setting, the fit and its mean log loss on the fold's test rows.
#[pyfunction]
pub fn logistic_paths<'py>(
    py: Python<'py>,
    data: TrainingSet,
    test_weights: Floats,
    folds: Vec<(Indices, Indices)>,
    settings: Vec<FitSettings>,
    verbose: bool,
) -> PyResult<Vec<Vec<(Fitted<'py>, f64)>>> {
    let mut holder = None;
    let data = data.view(&mut holder)?;
    let scoring = data.with_weights(flat(&test_weights)?)?;
    let folds =
        folds.iter().map(|(train, test)| Ok(Fold { train: flat(train)?, test: flat(test)? }));
    let (folds, settings) = (
        folds.collect::<PyResult<Vec<_>>>()?,
        settings.iter().map(FitSettings::params).collect::<Vec<_>>(),
    );
    let paths = run_reporting(py, verbose, |context, _| {
        cross_validate(&data, &scoring, &folds, &settings, context)
    })?;
    Ok(paths
        .into_iter()
        .map(|path| {
            path.into_iter().map(|point| (fitted(py, point.fit), point.test_loss)).collect()
        })
        .collect())
}

/// The table of terms, flattened, then the log-likelihood, AIC and BIC.
#[pyfunction]
pub fn logistic_infer<'py>(
    py: Python<'py>,
    data: TrainingSet,
    weights: Weights,
    fit_intercept: bool,
    reference: usize,
    sandwich: Option<Floats>,
    alpha: f64,
) -> PyResult<(Array<'py>, f64, f64, f64)> {
    let mut holder = None;
    let (data, model) = (data.view(&mut holder)?, weights.view()?);
    let intercept = if fit_intercept { Intercept::Free } else { Intercept::Absent };
    let sandwich = sandwich.as_ref().map(flat).transpose()?;
    let result = run(py, |context| {
        infer(&data, &model, Request { intercept, reference, sandwich, alpha }, context)
    })?;
    Ok((to_array(py, result.terms.into_flattened()), result.log_likelihood, result.aic, result.bic))
}

/// Python's `_Schedule`.
#[derive(FromPyObject)]
pub struct Schedule(f64, usize, Option<usize>, f64, bool, Option<u64>);

/// Coefficients, intercepts and the loss after each epoch.
#[pyfunction]
pub fn sgd_fit<'py>(
    py: Python<'py>,
    data: TrainingSet,
    schedule: Schedule,
    start: Option<Weights>,
) -> PyResult<(Array<'py>, Array<'py>, Vec<f64>)> {
    let Schedule(learning_rate, epochs, batch_size, initial_weight, fit_intercept, shuffle_seed) =
        schedule;
    let params = SgdParams {
        learning_rate,
        epochs,
        batch_size,
        initial_weight,
        fit_intercept,
        shuffle_seed,
    };
    let mut holder = None;
    let (data, start) = (data.view(&mut holder)?, start.as_ref().map(Weights::view).transpose()?);
    let fit =
        run(py, |context| SgdLogisticRegression::resume(&data, &params, start.as_ref(), context))?;
    Ok((to_array(py, fit.model.coefficients), to_array(py, fit.model.intercepts), fit.loss_curve))
}
