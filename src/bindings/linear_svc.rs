//! The linear support vector classifier. Its predictions are those of any linear model.

use pyo3::prelude::*;

use super::arrays::{TrainingSet, choice};
use super::call::run_reporting;
use super::logistic::{Fitted, fitted_model};
use crate::matrix::Tidiness;
use crate::{LinearSvc, LinearSvcKind, LinearSvcParams};

/// Python's `_Settings`.
#[derive(FromPyObject)]
pub struct LinearSvcSettings {
    machine: String,
    c: f64,
    class_weights: Option<Vec<f64>>,
    intercept_scaling: Option<f64>,
    tol: f64,
    max_iter: usize,
}

#[pyfunction]
pub fn linear_svc_fit<'py>(
    py: Python<'py>,
    data: TrainingSet,
    settings: LinearSvcSettings,
    verbose: bool,
) -> PyResult<Fitted<'py>> {
    let LinearSvcSettings { machine, c, class_weights, intercept_scaling, tol, max_iter } =
        settings;
    let kinds = [
        ("squared_hinge l2", LinearSvcKind::SquaredHinge),
        ("squared_hinge l1", LinearSvcKind::SquaredHingeL1),
        ("hinge l2", LinearSvcKind::Hinge),
        ("crammer_singer", LinearSvcKind::CrammerSinger),
    ];
    let kind = choice("machine", &machine, &kinds)?;
    let params = LinearSvcParams { kind, c, class_weights, intercept_scaling, tol, max_iter };
    let mut holder = None;
    let data = data.view_as(&mut holder, Tidiness::Distinct)?;
    let fit = run_reporting(py, verbose, |context, _| LinearSvc::fit(&data, &params, context))?;
    Ok(fitted_model(py, fit.model, fit.iterations, fit.convergence))
}
