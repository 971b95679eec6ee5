//! Logistic regression on blocks elsewhere: the usual solver, with its sums fetched through Python.

use numpy::PyArrayMethods;
use pyo3::prelude::*;

use super::arrays::{Array, Floats, Input, TrainingSet, choice, flat, to_array};
use super::call::{Failure, run, run_reporting};
use super::logistic::{FitSettings, Fitted, Weights, fitted};
use crate::error::ensure_size;
use crate::linear::rows::{Extent, LocalRows, Quantity, Query, Rows};
use crate::linear::{Design, Problem};
use crate::logistic::log_loss;
use crate::simd::Scaling;
use crate::{Intercept, LogisticRegression};

const QUANTITIES: [(&str, Quantity); 9] = [
    ("gradient", Quantity::Gradient),
    ("gradient and hessian", Quantity::GradientAndHessian),
    ("hessian", Quantity::Hessian),
    ("block", Quantity::Block),
    ("product", Quantity::HessianProduct),
    ("audit", Quantity::Audit),
    ("diagonal", Quantity::Diagonal),
    ("gradient sizes", Quantity::GradientSizes),
    ("margins", Quantity::Margins),
];

/// A query with its design, which Python only carries from [`Remote`] to [`logistic_sum`].
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Message<'py> {
    quantity: String,
    thinning: usize,
    caution: f64,
    has_intercept: bool,
    coordinates: Array<'py, usize>,
    centres: Array<'py>,
    scales: Array<'py>,
    point: Array<'py>,
    direction: Array<'py>,
}

struct Remote<'a> {
    ask: &'a Py<PyAny>,
    design: &'a Design,
    rows: usize,
    failure: &'a Failure,
}

impl Rows for Remote<'_> {
    fn extent(&self) -> Extent {
        Extent { rows: self.rows, cells_per_row: self.design.width(), is_remote: true }
    }

    fn sum(&self, query: &Query) -> crate::Result<Vec<f64>> {
        let name =
            QUANTITIES.iter().find(|named| named.1 == query.quantity).map_or("", |named| named.0);
        let Scaling { centres, scales } = &self.design.scaling;
        let sums = self.failure.guard(|py| {
            let message = Message {
                quantity: name.into(),
                thinning: query.thinning,
                caution: query.caution,
                has_intercept: self.design.has_intercept(),
                coordinates: to_array(py, query.coordinates),
                centres: to_array(py, centres.as_slice()),
                scales: to_array(py, scales.as_slice()),
                point: to_array(py, query.point),
                direction: to_array(py, query.direction),
            };
            Ok(flat(&self.ask.bind(py).call1((message,))?.extract::<Floats>()?)?.to_vec())
        })?;
        ensure_size("the workers' answer", sums.len(), query.answer_len(self.design.width()))?;
        Ok(sums)
    }
}

/// The centres and then the scales that suit one block, with or without a free intercept.
#[pyfunction]
pub fn linear_scaling<'py>(py: Python<'py>, x: Input, is_centred: bool) -> PyResult<Array<'py>> {
    let intercept = if is_centred { Intercept::Free } else { Intercept::Absent };
    let Scaling { centres, scales } = Design::dense(&x.view(&mut None)?, 1, intercept).scaling;
    Ok(to_array(py, [centres, scales].concat()))
}

/// What a first pass over the blocks found.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Survey {
    /// The [`linear_scaling`] of one block.
    scaling: Vec<f64>,
    class_totals: Vec<f64>,
    rows: usize,
}

/// Fits the rows of a `survey`. `ask` adds up
/// [`logistic_sum`] over their blocks.
#[pyfunction]
pub fn logistic_fit_remote<'py>(
    py: Python<'py>,
    ask: Py<PyAny>,
    survey: Survey,
    settings: FitSettings,
    start: Option<Weights>,
    verbose: bool,
) -> PyResult<Fitted<'py>> {
    let (Survey { scaling: mut centres, class_totals, rows }, params) = (survey, settings.params());
    let columns = settings.columns()?;
    let start = start.as_ref().map(Weights::view).transpose()?;
    let scaling = Scaling { scales: centres.split_off(centres.len() / 2), centres };
    let fit = run_reporting(py, verbose, |context, failure| {
        let loss = log_loss(class_totals.len());
        let design = Design {
            scaling,
            intercept: params.intercept,
            scores: loss.scores(),
            is_sparse: false,
        };
        let remote = Remote { ask: &ask, design: &design, rows, failure };
        let mut problem = Problem::new(&remote, &design, &*loss, class_totals, context);
        problem.ensure_two_classes()?;
        problem.solve(&params.settings(&columns), start.as_ref())
    })?;
    Ok(fitted(py, LogisticRegression::of(fit)))
}

/// One block's share of the answer to a message.
#[pyfunction]
pub fn logistic_sum<'py>(
    py: Python<'py>,
    data: TrainingSet,
    message: Message,
) -> PyResult<Array<'py>> {
    let (point, direction) = (message.point.to_vec()?, message.direction.to_vec()?);
    let coordinates = message.coordinates.to_vec()?;
    let mut holder = None;
    let data = data.view(&mut holder)?;
    let scaling = Scaling { centres: message.centres.to_vec()?, scales: message.scales.to_vec()? };
    ensure_size("a row of X", data.n_features(), scaling.scales.len())?;
    let intercept = if message.has_intercept { Intercept::Free } else { Intercept::Absent };
    let query = Query {
        direction: &direction,
        coordinates: &coordinates,
        thinning: message.thinning,
        caution: message.caution,
        ..Query::new(choice("quantity", &message.quantity, &QUANTITIES)?, &point)
    };
    let sums = run(py, |context| {
        let loss = log_loss(data.n_classes());
        let design = Design { scaling, intercept, scores: loss.scores(), is_sparse: false };
        LocalRows::new(data, &design, &*loss, context).sum(&query)
    })?;
    Ok(to_array(py, sums))
}
