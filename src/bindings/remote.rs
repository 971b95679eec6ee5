//! Linear models on blocks elsewhere: the usual solver, with its sums fetched through Python.

use std::sync::Mutex;

use numpy::PyArrayMethods;
use pyo3::prelude::*;

use super::arrays::{Array, Floats, Input, TrainingSet, choice, flat, to_array};
use super::call::{Failure, run, run_reporting};
use super::logistic::{FitSettings, Fitted, Weights, fitted_model};
use crate::error::ensure_size;
use crate::linalg::dot;
use crate::linear::loss::SquaredHingeLoss;
use crate::linear::rows::{Extent, LocalRows, Quantity, Query, Rows};
use crate::linear::{Design, Problem, RowLoss};
use crate::logistic::log_loss;
use crate::memory::ensure_memory;
use crate::runtime::lock;
use crate::simd::Scaling;
use crate::{Error, Intercept};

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

#[derive(Clone, Copy)]
pub enum Loss {
    Log,
    SquaredHinge,
}

impl FromPyObject<'_, '_> for Loss {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let options = [("log", Self::Log), ("squared_hinge", Self::SquaredHinge)];
        choice("loss", &object.extract::<String>()?, &options)
    }
}

impl Loss {
    fn of(self, classes: usize) -> crate::Result<Box<dyn RowLoss>> {
        match self {
            _ if classes < 2 => Err(Error::TooFewClasses { found: classes }),
            Self::Log => Ok(log_loss(classes)),
            Self::SquaredHinge => {
                ensure_size("the classes of one machine", classes, 2)?;
                Ok(Box::new(SquaredHingeLoss))
            }
        }
    }
}

/// How every block is to be read.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Columns<'py> {
    centres: Array<'py>,
    scales: Array<'py>,
    is_sparse: bool,
    cells_per_row: usize,
}

/// A query, which Python only carries from [`Remote`] to [`remote_sum`].
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Message<'py> {
    quantity: String,
    thinning: usize,
    caution: f64,
    has_intercept: bool,
    coordinates: Array<'py, usize>,
    point: Array<'py>,
    /// Nothing if it is the point.
    direction: Option<Array<'py>>,
}

struct Remote<'a> {
    ask: &'a Py<PyAny>,
    design: &'a Design,
    extent: Extent,
    /// The loss's [`RowLoss::safe_change`].
    safe_change: f64,
    failure: &'a Failure,
    /// The last point whose Hessian came with its gradient, and that answer.
    last: Mutex<Option<(Vec<f64>, Vec<f64>)>>,
}

impl Remote<'_> {
    /// The answer, if it follows from the last one. Workers always sum in double precision.
    fn recall(&self, query: &Query) -> Option<Vec<f64>> {
        let (last, len) = (lock(&self.last), query.point.len());
        let (_, sums) = last.as_ref().filter(|last| last.0 == query.point)?;
        let (fourth_powers, hessian) = sums[1 + len..].split_first()?;
        let row = |&i: &usize| query.coordinates.iter().map(move |&j| hessian[i * len + j]);
        let is_safe = |part| fourth_powers.powf(0.25) * dot(part, part).sqrt() <= self.safe_change;
        match query.quantity {
            Quantity::GradientAndHessian => Some(sums.clone()),
            Quantity::Hessian => Some(query.coordinates.iter().flat_map(row).collect()),
            Quantity::Audit if query.direction.chunks_exact(self.design.width()).all(is_safe) => {
                let product = hessian.chunks_exact(len).map(|row| dot(row, query.direction));
                Some(product.chain([0.0]).collect())
            }
            _ => None,
        }
    }

    fn fetch(&self, query: &Query) -> crate::Result<Vec<f64>> {
        let name =
            QUANTITIES.iter().find(|named| named.1 == query.quantity).map_or("", |named| named.0);
        let sums = self.failure.guard(|py| {
            let message = Message {
                quantity: name.into(),
                thinning: query.thinning,
                caution: query.caution,
                has_intercept: self.design.has_intercept(),
                coordinates: to_array(py, query.coordinates),
                point: to_array(py, query.point),
                direction: (query.direction != query.point).then(|| to_array(py, query.direction)),
            };
            Ok(flat(&self.ask.bind(py).call1((message,))?.extract::<Floats>()?)?.to_vec())
        })?;
        ensure_size("the workers' answer", sums.len(), query.answer_len(self.design.width()))?;
        Ok(sums)
    }
}

impl Rows for Remote<'_> {
    fn extent(&self) -> Extent {
        self.extent
    }

    fn sum(&self, query: &Query) -> crate::Result<Vec<f64>> {
        let is_plain = query.caution == 0.0 && query.thinning == 1;
        if is_plain && let Some(sums) = self.recall(query) {
            return Ok(sums);
        }
        let sums = self.fetch(query)?;
        if is_plain && query.quantity == Quantity::GradientAndHessian {
            *lock(&self.last) = Some((query.point.to_vec(), sums.clone()));
        }
        Ok(sums)
    }
}

/// Raises at the first cell that is NaN or infinite.
#[pyfunction]
pub fn check_finite(py: Python, x: Input) -> PyResult<()> {
    let mut holder = None;
    let x = x.view(&mut holder)?;
    run(py, |_| x.ensure_finite(0..x.rows(), false))
}

/// Raises unless two classes have weight.
#[pyfunction]
pub fn check_class_totals(totals: Vec<f64>) -> PyResult<()> {
    match totals.iter().filter(|&&total| total > 0.0).count() {
        0 => Err(Error::NoWeight.into()),
        1 => Err(Error::TooFewClasses { found: 1 }.into()),
        _ => Ok(()),
    }
}

/// The columns that suit a sample of the rows.
#[pyfunction]
pub fn sample_columns<'py>(
    py: Python<'py>,
    x: Input,
    settings: FitSettings,
) -> PyResult<Columns<'py>> {
    let mut holder = None;
    let x = x.view(&mut holder)?;
    let (design, _) = Design::of(&x, 1, settings.params().intercept);
    Ok(Columns {
        cells_per_row: if design.is_sparse { x.values_per_row() } else { design.width() },
        is_sparse: design.is_sparse,
        centres: to_array(py, design.scaling.centres),
        scales: to_array(py, design.scaling.scales),
    })
}

/// Fits a sample of the rows.
#[pyfunction]
pub fn sample_fit<'py>(
    py: Python<'py>,
    data: TrainingSet,
    loss: Loss,
    settings: FitSettings,
) -> PyResult<Fitted<'py>> {
    let mut holder = None;
    let (data, params, per_column) =
        (data.view(&mut holder)?, settings.params(), settings.columns()?);
    let fit = run(py, |context| {
        let loss = loss.of(data.n_classes())?;
        Problem::with_data(&data, &*loss, params.intercept, context, |problem| {
            problem.solve(&params.settings(&per_column), None)
        })
    })?;
    Ok(fitted_model(py, fit.model, fit.iterations, fit.convergence))
}

/// What the first read of the blocks found.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Survey<'py> {
    columns: Columns<'py>,
    class_totals: Vec<f64>,
    rows: usize,
}

/// Fits the rows of a `survey`. `ask` adds up [`remote_sum`] over their blocks.
#[pyfunction]
pub fn remote_fit<'py>(
    py: Python<'py>,
    ask: Py<PyAny>,
    survey: Survey,
    loss: Loss,
    settings: FitSettings,
    start: Option<Weights>,
    verbose: bool,
) -> PyResult<Fitted<'py>> {
    let Survey { columns, class_totals, rows } = survey;
    let Columns { centres, scales, is_sparse, cells_per_row } = columns;
    let scaling = Scaling { centres: centres.to_vec()?, scales: scales.to_vec()? };
    let (params, per_column) = (settings.params(), settings.columns()?);
    let start = start.as_ref().map(Weights::view).transpose()?;
    let fit = run_reporting(py, verbose, |context, failure| {
        let loss = loss.of(class_totals.len())?;
        let design =
            Design { scaling, intercept: params.intercept, scores: loss.scores(), is_sparse };
        ensure_memory("the coefficients", &[16, design.scores, design.width()])?;
        let extent = Extent { rows, cells_per_row, is_remote: true };
        let remote = Remote {
            ask: &ask,
            design: &design,
            extent,
            safe_change: loss.safe_change(),
            failure,
            last: Mutex::default(),
        };
        let mut problem = Problem::new(&remote, &design, &*loss, class_totals, context);
        problem.solve(&params.settings(&per_column), start.as_ref())
    })?;
    Ok(fitted_model(py, fit.model, fit.iterations, fit.convergence))
}

/// One block's share of the answer to a message. Without `scaling`, which is the centres and the
/// scales, its rows are read as they are.
#[pyfunction]
pub fn remote_sum<'py>(
    py: Python<'py>,
    data: TrainingSet,
    loss: Loss,
    scaling: Option<(Array, Array)>,
    message: Message,
) -> PyResult<Array<'py>> {
    let (point, coordinates) = (message.point.to_vec()?, message.coordinates.to_vec()?);
    let direction = message.direction.map(|direction| direction.to_vec()).transpose()?;
    let query = Query {
        direction: direction.as_ref().unwrap_or(&point),
        coordinates: &coordinates,
        thinning: message.thinning,
        caution: message.caution,
        ..Query::new(choice("quantity", &message.quantity, &QUANTITIES)?, &point)
    };
    let mut holder = None;
    let data = data.view(&mut holder)?;
    let loss = loss.of(data.n_classes())?;
    let intercept = if message.has_intercept { Intercept::Free } else { Intercept::Absent };
    let mut design = Design::unscaled(&data.x, loss.scores(), intercept);
    design.is_sparse = scaling.is_none() && data.x.sparse().is_some();
    if let Some((centres, scales)) = scaling {
        design.scaling = Scaling { centres: centres.to_vec()?, scales: scales.to_vec()? };
        ensure_size("a row of X", data.n_features(), design.features())?;
    }
    let sums = run(py, |context| {
        let weighted_rows = data.weighted_rows();
        match weighted_rows.as_ref().map_or(data, |rows| data.select(rows)) {
            counted if counted.rows() == 0 => Ok(vec![0.0; query.answer_len(design.width())]),
            counted => LocalRows::new(counted, &design, &*loss, context).sum(&query),
        }
    })?;
    Ok(to_array(py, sums))
}
