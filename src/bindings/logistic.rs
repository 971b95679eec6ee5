//! Logistic regression on data in memory.

use numpy::{PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{Array, Floats, Indices, TrainingSet, copied, flat, to_array};
use super::call::{run, run_reporting};
use super::model::{Kind, Lent, Model};
use crate::logistic::inference::{Method, Request, infer};
use crate::logistic::params::PerColumn;
use crate::logistic::path::{Fold, cross_validate};
use crate::logistic::sandwich::Sandwich;
use crate::logistic::score_count;
use crate::matrix::Tidiness;
use crate::solver::fit_side_by_side;
use crate::solver::loss::BinaryLogLoss;
use crate::{
    Convergence, Dataset, Intercept, LinearModel, LogisticParams, LogisticRegression,
    SgdLogisticRegression, SgdParams,
};

/// Python's `FitSettings`.
#[derive(FromPyObject)]
pub struct FitSettings<'py> {
    c: f64,
    l1_ratio: f64,
    fit_intercept: bool,
    penalised_intercept: Option<f64>,
    tol: f64,
    max_iter: usize,
    firth: bool,
    factors: Option<Floats<'py>>,
    bounds: Option<Floats<'py>>,
}

impl FitSettings<'_> {
    pub fn params(&self) -> LogisticParams {
        let Self { c, l1_ratio, tol, max_iter, firth, .. } = *self;
        let intercept = self.penalised_intercept.map_or(Intercept::Free, Intercept::Penalised);
        let intercept = if self.fit_intercept { intercept } else { Intercept::Absent };
        LogisticParams { c, l1_ratio, intercept, tol, max_iter, firth }
    }

    pub fn columns(&self) -> PyResult<PerColumn> {
        let factors = self.factors.as_ref().map_or(Ok(&[][..]), flat)?.to_vec();
        let ends = self.bounds.as_ref().map_or(Ok(&[][..]), flat)?;
        Ok(PerColumn { factors, bounds: ends.as_chunks().0.iter().map(|&[a, b]| (a, b)).collect() })
    }
}

fn with_offsets<'a>(data: Dataset<'a>, offsets: Option<&'a Floats>) -> PyResult<Dataset<'a>> {
    let Some(offsets) = offsets else { return Ok(data) };
    Ok(data.with_offsets(flat(offsets)?, score_count(data.n_classes()))?)
}

/// Python's `Weights`.
#[derive(FromPyObject)]
pub struct Weights<'py> {
    coefficients: Floats<'py>,
    intercepts: Floats<'py>,
}

impl Weights<'_> {
    pub fn view(&self) -> PyResult<LinearModel<'_>> {
        Ok(LinearModel {
            coefficients: flat(&self.coefficients)?.into(),
            intercepts: flat(&self.intercepts)?.into(),
        })
    }
}

/// Python's `Fitted`.
#[derive(IntoPyObject)]
pub struct Fitted<'py> {
    coefficients: Array<'py>,
    intercepts: Array<'py>,
    steps: usize,
    ending: &'static str,
}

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
    Fitted {
        coefficients: to_array(py, model.coefficients),
        intercepts: to_array(py, model.intercepts),
        steps: iterations,
        ending,
    }
}

#[pyfunction]
pub fn linear_model(py: Python, coefficients: Lent, intercepts: Floats) -> PyResult<Model> {
    Ok(Model {
        work_per_row: coefficients.bind(py).len(),
        kind: Kind::Linear { coefficients, intercepts: copied(&intercepts)? },
        tidiness: Tidiness::AsStored,
    })
}

#[pyfunction]
pub fn logistic_fit<'py>(
    py: Python<'py>,
    data: TrainingSet,
    offsets: Option<Floats>,
    settings: FitSettings,
    start: Option<Weights>,
    verbose: bool,
) -> PyResult<Fitted<'py>> {
    let mut holder = None;
    let data = with_offsets(data.view_as(&mut holder, Tidiness::Distinct)?, offsets.as_ref())?;
    let (params, columns) = (settings.params(), settings.columns()?);
    let start = start.as_ref().map(Weights::view).transpose()?;
    let fit = run_reporting(py, verbose, |context, _| {
        LogisticRegression::resume(&data, &params, &columns, start.as_ref(), context)
    })?;
    Ok(fitted(py, fit))
}

/// A fit of each two-class labelling of the same rows, which are read from the first.
#[pyfunction]
pub fn logistic_fit_side_by_side<'py>(
    py: Python<'py>,
    first: TrainingSet,
    others: Vec<TrainingSet>,
    settings: FitSettings,
) -> PyResult<Vec<Fitted<'py>>> {
    let mut holder = None;
    let mut each = vec![first.view_as(&mut holder, Tidiness::Distinct)?];
    for other in &others {
        each.push(other.labelling(each[0].x)?);
    }
    let (params, columns) = (settings.params(), settings.columns()?);
    let (loss, settings) = (&BinaryLogLoss, params.settings(&columns));
    let fits =
        run(py, |context| fit_side_by_side(&each, loss, params.intercept, &settings, context))?;
    Ok(fits.into_iter().map(|fit| fitted(py, LogisticRegression::of(fit))).collect())
}

#[derive(FromPyObject)]
pub struct FoldRows<'py> {
    train: Indices<'py>,
    test: Indices<'py>,
}

#[derive(IntoPyObject)]
pub struct ScoredFit<'py> {
    fit: Fitted<'py>,
    test_loss: f64,
}

/// For each fold and setting, the fit and its mean log loss on the fold's test rows. The settings
/// share the first one's factors and bounds.
#[pyfunction]
pub fn logistic_paths<'py>(
    py: Python<'py>,
    data: TrainingSet,
    offsets: Option<Floats>,
    test_weights: Floats,
    folds: Vec<FoldRows>,
    settings: Vec<FitSettings>,
    verbose: bool,
) -> PyResult<Vec<Vec<ScoredFit<'py>>>> {
    let mut holder = None;
    let data = with_offsets(data.view_as(&mut holder, Tidiness::Distinct)?, offsets.as_ref())?;
    let columns = settings.first().map(FitSettings::columns).transpose()?.unwrap_or_default();
    let scoring = data.with_weights(flat(&test_weights)?)?;
    let folds = folds
        .iter()
        .map(|FoldRows { train, test }| Ok(Fold { train: flat(train)?, test: flat(test)? }));
    let (folds, settings) = (
        folds.collect::<PyResult<Vec<_>>>()?,
        settings.iter().map(FitSettings::params).collect::<Vec<_>>(),
    );
    let paths = run_reporting(py, verbose, |context, _| {
        cross_validate(&data, &scoring, &folds, &settings, &columns, context)
    })?;
    Ok(paths
        .into_iter()
        .map(|path| {
            path.into_iter()
                .map(|point| ScoredFit { fit: fitted(py, point.fit), test_loss: point.test_loss })
                .collect()
        })
        .collect())
}

/// Python's `_Question`.
#[derive(FromPyObject)]
pub struct Question<'py> {
    has_intercept: bool,
    constant: Option<Vec<f64>>,
    reference: usize,
    held: Vec<usize>,
    firth: bool,
    joint_tests: Vec<Vec<usize>>,
    sandwich: Option<Floats<'py>>,
    leverage_power: i32,
    clusters: Option<PyReadonlyArrayDyn<'py, u32>>,
    alpha: f64,
}

impl Question<'_> {
    fn request(&self) -> PyResult<Request<'_>> {
        let Self { has_intercept, reference, leverage_power: power, alpha, .. } = *self;
        let method = match (&self.clusters, &self.sandwich) {
            _ if self.firth => Method::Firth(&self.joint_tests),
            (Some(clusters), _) => Method::Wald(Some(Sandwich::Clusters(flat(clusters)?))),
            (None, Some(weights)) => {
                Method::Wald(Some(Sandwich::Rows { weights: flat(weights)?, power }))
            }
            (None, None) => Method::Wald(None),
        };
        let constant = self.constant.as_deref();
        Ok(Request { has_intercept, constant, reference, held: &self.held, method, alpha })
    }
}

/// The fields of [`Inference`](crate::logistic::inference::Inference), with its tables flattened.
#[derive(IntoPyObject)]
pub struct Inferred<'py> {
    terms: Array<'py>,
    covariance: Array<'py>,
    model_covariance: Option<Array<'py>>,
    joint_tests: Vec<f64>,
    log_likelihoods: [f64; 2],
    penalised_log_likelihoods: Option<[f64; 2]>,
}

#[pyfunction]
pub fn logistic_infer<'py>(
    py: Python<'py>,
    data: TrainingSet,
    offsets: Option<Floats>,
    weights: Weights,
    question: Question,
) -> PyResult<Inferred<'py>> {
    let mut holder = None;
    let data = with_offsets(data.view(&mut holder)?, offsets.as_ref())?;
    let (model, request) = (weights.view()?, question.request()?);
    let result = run(py, |context| infer(&data, &model, request, context))?;
    Ok(Inferred {
        terms: to_array(py, result.terms.into_flattened()),
        covariance: to_array(py, result.covariance),
        model_covariance: result.model_covariance.map(|table| to_array(py, table)),
        joint_tests: result.joint_tests,
        log_likelihoods: result.log_likelihoods,
        penalised_log_likelihoods: result.penalised_log_likelihoods,
    })
}

/// Python's `_Schedule`.
#[derive(FromPyObject)]
pub struct Schedule {
    learning_rate: f64,
    epochs: usize,
    batch_size: Option<usize>,
    initial_weight: f64,
    fit_intercept: bool,
    shuffle_seed: Option<u64>,
}

#[derive(IntoPyObject)]
pub struct Descended<'py> {
    coefficients: Array<'py>,
    intercepts: Array<'py>,
    /// The loss after each epoch.
    losses: Vec<f64>,
}

#[pyfunction]
pub fn sgd_fit<'py>(
    py: Python<'py>,
    data: TrainingSet,
    schedule: Schedule,
    start: Option<Weights>,
) -> PyResult<Descended<'py>> {
    let Schedule { learning_rate, epochs, batch_size, initial_weight, fit_intercept, shuffle_seed } =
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
    Ok(Descended {
        coefficients: to_array(py, fit.model.coefficients),
        intercepts: to_array(py, fit.model.intercepts),
        losses: fit.loss_curve,
    })
}
