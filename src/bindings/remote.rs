//! Logistic regression on blocks elsewhere: the usual solver, with its sums fetched through Python.

use pyo3::prelude::*;

use super::arrays::{Array, Floats, Training, choice, flat, to_array};
use super::call::{Failure, run, run_reporting};
use super::gaussian::read_moments;
use super::logistic::{Fitted, Objective, Weights, fitted};
use crate::error::ensure_size;
use crate::logistic::batch::Batch;
use crate::logistic::frame::Frame;
use crate::logistic::rows::{Quantity, Query, Rows};
use crate::logistic::score_count;
use crate::logistic::solver::Solver;
use crate::simd::Scaling;

/// The quantities by name. `score` matters to the block alone.
fn quantities(score: usize) -> [(&'static str, Quantity); 6] {
    use Quantity::*;
    [
        ("gradient", Gradient),
        ("hessian", Hessian),
        ("product", HessianProduct),
        ("diagonal", Diagonal),
        ("block", Block(score)),
        ("margins", Margins),
    ]
}

/// A query with its frame, which Python only carries from [`Remote`] to [`logistic_sum`].
#[derive(FromPyObject)]
pub struct Message<'py>(String, usize, usize, bool, [Floats<'py>; 4]);

struct Remote<'a> {
    ask: &'a Py<PyAny>,
    frame: &'a Frame,
    failure: &'a Failure,
}

impl Rows for Remote<'_> {
    fn sum(&self, query: &Query) -> crate::Result<Vec<f64>> {
        let Frame { scaling, has_intercept, scores, .. } = self.frame;
        let score = if let Quantity::Block(score) = query.quantity { score } else { 0 };
        let name = quantities(score)
            .into_iter()
            .find(|named| named.1 == query.quantity)
            .map_or("", |named| named.0);
        let sums = self.failure.guard(|py| {
            let arrays = [&scaling.centres, &scaling.scales, query.point, query.direction]
                .map(|values| to_array(py, values));
            let answer =
                self.ask
                    .bind(py)
                    .call1(((name, score, query.thinning, *has_intercept, arrays),))?;
            Ok(flat(&answer.extract::<Floats>()?)?.to_vec())
        })?;
        ensure_size(
            "the workers' answer",
            sums.len(),
            query.quantity.len(*scores, self.frame.width()),
        )
        .map(|()| sums)
    }
}

/// Fits rows whose moments, class totals and number are in `survey`. `ask` adds up
/// [`logistic_sum`] over their blocks.
#[pyfunction]
pub fn logistic_fit_remote<'py>(
    py: Python<'py>,
    ask: Py<PyAny>,
    survey: (Floats, Vec<f64>, usize),
    objective: Objective,
    start: Option<Weights>,
    verbose: bool,
) -> PyResult<Fitted<'py>> {
    let (moments, class_totals, rows) = survey;
    let (moments, params, start) = (
        read_moments(&moments)?,
        objective.params(),
        start.as_ref().map(Weights::view).transpose()?,
    );
    moments.ensure_finite()?;
    let frame =
        Frame::standardised(&moments.pooled(), score_count(class_totals.len()), params.intercept);
    let fit = run_reporting(py, verbose, |context, failure| {
        let remote = Remote { ask: &ask, frame: &frame, failure };
        let mut solver = Solver::new(&remote, &frame, rows, class_totals, context);
        solver.ensure_two_classes()?;
        solver.solve(&params, start.as_ref())
    })?;
    Ok(fitted(py, fit))
}

/// One block's share of the answer to a message.
#[pyfunction]
pub fn logistic_sum<'py>(
    py: Python<'py>,
    data: Training,
    message: Message,
) -> PyResult<Array<'py>> {
    let Message(name, score, thinning, has_intercept, [centres, scales, point, direction]) =
        &message;
    let mut holder = None;
    let data = data.view(&mut holder)?;
    let scaling = Scaling { centres: flat(centres)?.to_vec(), scales: flat(scales)?.to_vec() };
    ensure_size("a row of X", data.n_features(), scaling.scales.len())?;
    let frame = Frame {
        scaling,
        has_intercept: *has_intercept,
        scores: score_count(data.n_classes()),
        is_sparse: false,
    };
    let quantity = choice("quantity", name, &quantities(*score))?;
    let query = Query {
        direction: flat(direction)?,
        thinning: *thinning,
        ..Query::new(quantity, flat(point)?)
    };
    Ok(to_array(py, run(py, |context| Batch::new(data, &frame, context).sum(&query))?))
}
