//! A fitted model of any kind, as Python holds it between predictions.

use numpy::{PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::answer::answer;
use super::arrays::{Array, FEW_CELLS, Input, flat, to_array};
use super::call::run;
use crate::matrix::Tidiness;
use crate::naive_bayes::mixed::MixedNb;
use crate::response::{Respond, Response};
use crate::{Context, CountFamily, CountNb, GaussianNb, KernelNb, LinearModel, Svc, WeightedNb};

/// Work below this takes some microseconds, which is less than winning the interpreter back may.
const BRIEF_WORK: usize = 1 << 15;

/// An estimator's own array. It may be huge or mapped from a file, so each call borrows it.
pub type Lent = Py<PyArrayDyn<f64>>;

pub(crate) enum Kind {
    Linear {
        coefficients: Lent,
        intercepts: Vec<f64>,
    },
    /// A count model that predicts straight from its table.
    Multinomial {
        family: CountFamily,
        log_probabilities: Lent,
        log_priors: Vec<f64>,
    },
    Counts(CountNb<'static>),
    Gaussian(GaussianNb),
    Kernel(KernelNb<Lent>),
    Mixed(MixedNb<Lent>),
    Weighted(WeightedNb<'static>),
    Svc(Svc),
}

#[pyclass(frozen, module = "ferrofit._ferrofit")]
pub(crate) struct Model {
    pub kind: Kind,
    /// Roughly how many stored numbers the prediction of one dense row reads.
    pub work_per_row: usize,
    /// What the model needs of sparse rows.
    pub tidiness: Tidiness,
}

#[pymethods]
impl Model {
    fn respond<'py>(
        &self,
        py: Python<'py>,
        x: Input,
        response: Response,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut holder = None;
        let x = x.view_as(&mut holder, self.tidiness)?;
        let ask = |model: &dyn Respond| {
            answer(py, response, [x.rows(), model.width(response)], |out| {
                match x.rows().saturating_mul(self.work_per_row) {
                    ..BRIEF_WORK => Ok(model.respond(&x, response, out, &Context::default())?),
                    _ => run(py, |context| model.respond(&x, response, out, context)),
                }
            })
        };
        match &self.kind {
            Kind::Linear { coefficients, intercepts } => borrow(py, Some(coefficients), |table| {
                ask(&LinearModel { coefficients: table.into(), intercepts: intercepts.into() })
            }),
            Kind::Multinomial { family, log_probabilities, log_priors } => {
                borrow(py, Some(log_probabilities), |table| {
                    ask(&CountNb::new(*family, table.into(), log_priors.into(), &[])?)
                })
            }
            Kind::Counts(model) => ask(model),
            Kind::Gaussian(model) => ask(model),
            Kind::Kernel(model) => borrow(py, self.values(), |values| ask(&model.holding(values))),
            Kind::Mixed(model) => borrow(py, self.values(), |values| ask(&model.holding(values))),
            Kind::Weighted(model) => ask(model),
            Kind::Svc(model) => ask(model),
        }
    }

    /// What each cell adds to each class's score, flattened from (rows, classes, columns).
    fn explain<'py>(&self, py: Python<'py>, x: Input) -> PyResult<Array<'py>> {
        let mut holder = None;
        let x = x.view(&mut holder)?;
        let terms = borrow(py, self.values(), |values| match &self.kind {
            Kind::Gaussian(model) => run(py, |context| model.feature_log_likelihood(&x, context)),
            Kind::Kernel(model) => {
                run(py, |context| model.holding(values).feature_log_likelihood(&x, context))
            }
            Kind::Mixed(model) => {
                run(py, |context| model.holding(values).feature_log_likelihood(&x, context))
            }
            Kind::Weighted(model) => run(py, |context| model.feature_evidence(&x, context)),
            _ => Err(PyTypeError::new_err("this model has no evidence for each cell")),
        })?;
        Ok(to_array(py, terms))
    }
}

impl Model {
    /// The training values of a model with kernel densities.
    fn values(&self) -> Option<&Lent> {
        match &self.kind {
            Kind::Kernel(model) => Some(&model.values),
            Kind::Mixed(model) => model.kde.as_ref().map(|kde| &kde.values),
            _ => None,
        }
    }
}

fn borrow<T>(
    py: Python,
    array: Option<&Lent>,
    work: impl FnOnce(&[f64]) -> PyResult<T>,
) -> PyResult<T> {
    match array.map(|array| array.bind(py)) {
        Some(array) if array.len() <= FEW_CELLS && array.is_c_contiguous() => {
            work(&array.to_vec()?)
        }
        Some(array) => work(flat(&array.try_readonly()?)?),
        None => work(&[]),
    }
}
