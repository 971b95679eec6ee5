//! Tiny predictions, for which Python's checks would take several times as long as the arithmetic.
//!
//! These functions read an estimator's `__dict__`. They answer `None` unless everything is small,
//! plain and consistent, and Python then takes the usual way, which converts and explains.

use numpy::{PyArray2, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::answer::answer;
use crate::logistic::score_count;
use crate::naive_bayes::gaussian::Gaussians;
use crate::response::{Respond, Response};
use crate::{Context, GaussianNb, LinearModel, Matrix, Order};

/// Rows times features times classes: some microseconds, so the interpreter need not be released.
const MOST_WORK: usize = 4096;

type Answer<'py> = Option<Bound<'py, PyAny>>;

struct Question<'a, 'py> {
    state: &'a Bound<'py, PyDict>,
    cells: Vec<f64>,
    features: usize,
    classes: usize,
}

impl<'a, 'py> Question<'a, 'py> {
    fn new(state: &'a Bound<'py, PyDict>, x: &Bound<'py, PyAny>) -> Option<Self> {
        let (py, x) = (state.py(), x.cast_exact::<PyUntypedArray>().ok()?);
        let classes = state.get_item(intern!(py, "classes_")).ok()??.len().ok()?;
        let features = state.get_item(intern!(py, "n_features_in_")).ok()??.extract().ok()?;
        let is_plain = x.is_c_contiguous() && x.shape().get(1..) == Some(&[features]);
        let has_names = state.contains(intern!(py, "feature_names_in_")).ok()?;
        if !is_plain || has_names || !(1..=MOST_WORK).contains(&x.len().checked_mul(classes)?) {
            return None;
        }
        let cells = match x.cast::<PyArray2<f64>>() {
            Ok(x) => x.to_vec().ok()?,
            _ => {
                x.cast::<PyArray2<f32>>().ok()?.to_vec().ok()?.into_iter().map(f64::from).collect()
            }
        };
        Some(Self { state, cells, features, classes })
    }

    /// Copying so few numbers is quicker than borrowing them.
    fn table(&self, name: &Bound<'py, PyString>, shape: &[usize]) -> Option<Vec<f64>> {
        let table = self.state.get_item(name).ok()??.cast_into::<PyArrayDyn<f64>>().ok()?;
        (table.is_c_contiguous() && table.shape() == shape).then(|| table.to_vec().ok())?
    }

    fn ask(&self, model: &impl Respond, response: Response) -> Answer<'py> {
        let rows = self.cells.len() / self.features;
        let x = Matrix::new(&self.cells, rows, self.features, Order::RowMajor).ok()?;
        let fill = |out: &mut [f64]| Ok(model.respond(&x, response, out, &Context::default())?);
        answer(self.state.py(), response, [rows, model.width(response)], fill).ok()
    }
}

#[pyfunction]
pub fn linear_shortcut<'py>(
    state: &Bound<'py, PyDict>,
    x: &Bound<'py, PyAny>,
    response: Response,
) -> Answer<'py> {
    let (py, question) = (state.py(), Question::new(state, x)?);
    let scores = score_count(question.classes);
    let model = LinearModel {
        coefficients: question.table(intern!(py, "coef_"), &[scores, question.features])?.into(),
        intercepts: question.table(intern!(py, "intercept_"), &[scores])?.into(),
    };
    question.ask(&model, response)
}

#[pyfunction]
pub fn gaussian_shortcut<'py>(
    state: &Bound<'py, PyDict>,
    x: &Bound<'py, PyAny>,
    response: Response,
) -> Answer<'py> {
    let (py, question) = (state.py(), Question::new(state, x)?);
    let shape = [question.classes, question.features];
    let means = question.table(intern!(py, "theta_"), &shape)?;
    let variances = question.table(intern!(py, "var_"), &shape)?;
    let model = GaussianNb {
        densities: Gaussians::new(&means, &variances, question.features).ok()?,
        priors: question.table(intern!(py, "class_prior_"), &shape[..1])?,
    };
    question.ask(&model, response)
}
