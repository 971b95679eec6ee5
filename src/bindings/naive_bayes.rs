//! Priors, the discrete distributions, and the model that mixes all the families.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use super::arrays::{Array, Floats, TrainingSet, choice, copied, flat, to_array};
use super::call::run;
use super::model::{Kind, Model};
use crate::matrix::Tidiness;
use crate::naive_bayes::discrete::{Categoricals, Poissons};
use crate::naive_bayes::mixed::{Distribution, MixedNb, Parametric};

impl FromPyObject<'_, '_> for Distribution {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let options = [
            ("gaussian", Self::Gaussian),
            ("kde", Self::Kde),
            ("categorical", Self::Categorical),
            ("poisson", Self::Poisson),
        ];
        choice("distribution", object.extract()?, &options)
    }
}

/// `members` are the models of the Gaussian and of the kernel columns, where there are any.
#[pyfunction]
pub fn mixed_model(
    py: Python,
    distributions: Vec<Distribution>,
    members: Vec<Py<Model>>,
    log_chances: Floats,
    sizes: Vec<usize>,
    rates: Floats,
    priors: Floats,
) -> PyResult<Model> {
    let mut parametric = Parametric { gaussian: None, categorical: None, poisson: None };
    let (mut kde, mut work_per_row) = (None, distributions.len() * priors.len());
    for member in members.iter().map(Py::get) {
        work_per_row += member.work_per_row;
        match &member.kind {
            Kind::Gaussian(model) => parametric.gaussian = Some(model.clone()),
            Kind::Kernel(model) => kde = Some(model.holding(model.values.clone_ref(py))),
            _ => {}
        }
    }
    if !sizes.is_empty() {
        let table = copied(&log_chances)?;
        parametric.categorical = Some(Categoricals::new(table, &sizes, priors.len())?);
    }
    if let &[_, columns @ (1..)] = rates.shape() {
        parametric.poisson = Some(Poissons::new(flat(&rates)?, columns)?);
    }
    let model = MixedNb::new(&distributions, parametric, kde, copied(&priors)?)?;
    Ok(Model { kind: Kind::Mixed(model), work_per_row, tidiness: Tidiness::Sorted })
}

#[pyfunction]
pub fn class_priors<'py>(
    py: Python<'py>,
    given: Option<Floats>,
    totals: Floats,
) -> PyResult<Array<'py>> {
    Ok(to_array(
        py,
        crate::naive_bayes::class_priors(given.as_ref().map(flat).transpose()?, flat(&totals)?)?,
    ))
}

#[pyfunction]
pub fn categorical_fit<'py>(
    py: Python<'py>,
    data: TrainingSet,
    sizes: Vec<usize>,
    alpha: f64,
) -> PyResult<Array<'py>> {
    let mut holder = None;
    let data = data.view(&mut holder)?;
    Ok(to_array(py, run(py, |context| Categoricals::fit(&data, &sizes, alpha, context))?))
}

#[pyfunction]
pub fn poisson_fit<'py>(py: Python<'py>, data: TrainingSet, alpha: f64) -> PyResult<Array<'py>> {
    let mut holder = None;
    let data = data.view(&mut holder)?;
    Ok(to_array(py, run(py, |context| Poissons::fit(&data, alpha, context))?))
}
