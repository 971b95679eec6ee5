//! Weighted naive Bayes.

use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;

use super::answer::answer;
use super::arrays::{Array, Floats, Indices, Input, TrainingSet, flat, to_array};
use super::call::run;
use crate::naive_bayes::weighted::Tables;
use crate::response::{Respond, Response};
use crate::{WeightedNb, WeightedNbParams};

/// Python's `Tables`.
#[derive(FromPyObject)]
pub struct TableArrays<'py> {
    intercepts: Floats<'py>,
    weights: Floats<'py>,
    is_categorical: PyReadonlyArrayDyn<'py, bool>,
    starts: Indices<'py>,
    knots: Floats<'py>,
    shares: Floats<'py>,
    evidence: Floats<'py>,
}

impl TableArrays<'_> {
    fn model(&self) -> PyResult<WeightedNb<'_>> {
        Ok(WeightedNb::new(Tables {
            intercepts: flat(&self.intercepts)?.into(),
            weights: flat(&self.weights)?.into(),
            is_categorical: flat(&self.is_categorical)?.into(),
            starts: flat(&self.starts)?.into(),
            knots: flat(&self.knots)?.into(),
            shares: flat(&self.shares)?.into(),
            evidence: flat(&self.evidence)?.into(),
        })?)
    }
}

/// What fitting finds, as a dictionary of flat arrays.
#[derive(IntoPyObject)]
pub struct FittedArrays<'py> {
    intercepts: Array<'py>,
    weights: Array<'py>,
    starts: Array<'py, usize>,
    knots: Array<'py>,
    shares: Array<'py>,
    evidence: Array<'py>,
}

#[pyfunction]
pub fn weighted_fit<'py>(
    py: Python<'py>,
    data: TrainingSet,
    categorical: Vec<usize>,
    adjust: f64,
) -> PyResult<FittedArrays<'py>> {
    let mut holder = None;
    let (data, params) = (data.view(&mut holder)?, WeightedNbParams { categorical, adjust });
    let tables = run(py, |context| WeightedNb::fit(&data, &params, context))?.tables;
    Ok(FittedArrays {
        intercepts: to_array(py, tables.intercepts),
        weights: to_array(py, tables.weights),
        starts: to_array(py, tables.starts),
        knots: to_array(py, tables.knots),
        shares: to_array(py, tables.shares),
        evidence: to_array(py, tables.evidence),
    })
}

#[pyfunction]
pub fn weighted_respond<'py>(
    py: Python<'py>,
    tables: TableArrays,
    x: Input,
    response: Response,
) -> PyResult<Bound<'py, PyAny>> {
    let mut holder = None;
    let (model, x) = (tables.model()?, x.view(&mut holder)?);
    answer(py, response, [x.rows(), model.width(response)], |out| {
        run(py, |context| model.respond(&x, response, out, context))
    })
}

#[pyfunction]
pub fn weighted_explain<'py>(
    py: Python<'py>,
    tables: TableArrays,
    x: Input,
) -> PyResult<Array<'py>> {
    let mut holder = None;
    let (model, x) = (tables.model()?, x.view(&mut holder)?);
    Ok(to_array(py, run(py, |context| model.feature_evidence(&x, context))?))
}
