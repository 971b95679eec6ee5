//! Predictions from any mixture of families of densities.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::answer::answer;
use super::arrays::{Array, Floats, Indices, Input, Output, TrainingSet, flat, to_array};
use super::call::run;
use super::kde::EstimateArrays;
use crate::naive_bayes::discrete::{Categoricals, Poissons};
use crate::naive_bayes::gaussian::Gaussians;
use crate::naive_bayes::kde::{Aids, Estimate};
use crate::naive_bayes::{Densities, posterior};
use crate::response::Response;
use crate::{Context, Matrix};

/// A family's name and then its arrays, as a tuple.
pub enum Family<'py> {
    Gaussian(Floats<'py>, Floats<'py>),
    Kde(Box<EstimateArrays<'py>>, Floats<'py>, Indices<'py>),
    Categorical(Floats<'py>, Vec<usize>),
    Poisson(Floats<'py>),
}

impl<'py> FromPyObject<'_, 'py> for Family<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let tuple = object.cast::<PyTuple>()?;
        let item = |index| tuple.get_borrowed_item(index);
        Ok(match item(0)?.extract()? {
            "gaussian" => Self::Gaussian(item(1)?.extract()?, item(2)?.extract()?),
            "kde" => {
                Self::Kde(Box::new(item(1)?.extract()?), item(2)?.extract()?, item(3)?.extract()?)
            }
            "categorical" => Self::Categorical(item(1)?.extract()?, item(2)?.extract()?),
            _ => Self::Poisson(item(1)?.extract()?),
        })
    }
}

/// A family without its ties to the interpreter.
enum Detached<'a> {
    Ready(Box<dyn Densities + 'a>),
    Kde(Box<Estimate<'a>>, Aids<'a>),
}

impl Family<'_> {
    fn detach(&self) -> PyResult<Detached<'_>> {
        let axis = |array: &Floats, axis| array.shape().get(axis).copied().unwrap_or(0);
        Ok(Detached::Ready(match self {
            Self::Gaussian(means, variances) => {
                Box::new(Gaussians::new(flat(means)?, flat(variances)?, axis(means, 1))?)
            }
            Self::Categorical(table, sizes) => {
                Box::new(Categoricals::new(flat(table)?, sizes, axis(table, 0))?)
            }
            Self::Poisson(rates) => Box::new(Poissons::new(flat(rates)?, axis(rates, 1))?),
            Self::Kde(estimate, data, ends) => {
                let aids = Aids { data: flat(data)?.into(), ends: flat(ends)?.into() };
                return Ok(Detached::Kde(Box::new(estimate.view()?), aids));
            }
        }))
    }
}

fn with_parts(
    py: Python,
    parts: &[(Family, Input)],
    work: impl FnOnce(&[posterior::Part], &Context) -> crate::Result<()> + Send,
) -> PyResult<()> {
    let mut holders = vec![None; parts.len()];
    let detached = parts
        .iter()
        .zip(&mut holders)
        .map(|((family, x), holder)| Ok((family.detach()?, x.view(holder)?)));
    let detached: Vec<(Detached, Matrix)> = detached.collect::<PyResult<_>>()?;
    let detached = &detached;
    run(py, |context| {
        let mut kernels: Vec<_> = detached.iter().map(|_| None).collect();
        let mut parts: Vec<posterior::Part> = Vec::new();
        for ((family, x), kernel) in detached.iter().zip(&mut kernels) {
            parts.push(match family {
                Detached::Ready(densities) => (&**densities, *x),
                Detached::Kde(estimate, aids) => {
                    (kernel.insert(estimate.densities(aids, context)?), *x)
                }
            });
        }
        work(&parts, context)
    })
}

#[pyfunction]
pub fn bayes_respond<'py>(
    py: Python<'py>,
    parts: Vec<(Family, Input)>,
    priors: Floats,
    response: Response,
) -> PyResult<Bound<'py, PyAny>> {
    let (priors, rows) = (flat(&priors)?, parts.first().map_or(0, |(_, x)| x.rows()));
    answer(py, response, [rows, response.width(priors.len(), priors.len())], |out| {
        with_parts(py, &parts, |parts, context| {
            posterior::respond(parts, priors, response, out, context)
        })
    })
}

#[pyfunction]
pub fn bayes_explain(py: Python, part: (Family, Input), mut out: Output) -> PyResult<()> {
    let out = out.as_slice_mut()?;
    with_parts(py, &[part], |parts, context| posterior::explain(parts[0], out, context))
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
