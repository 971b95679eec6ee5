//! Linear models on blocks elsewhere: the usual solver, with its sums fetched through Python.

use numpy::PyArrayMethods;
use pyo3::prelude::*;

use super::arrays::{Array, Floats, Input, TrainingSet, choice, flat, to_array};
use super::call::{Failure, run, run_reporting};
use super::logistic::{FitSettings, Fitted, Weights, fitted_model};
use crate::error::{ensure_size, ensure_two_classes};
use crate::logistic::log_loss;
use crate::simd::Scaling;
use crate::solver::loss::{RowLoss, SquaredHingeLoss};
use crate::solver::plan::Size;
use crate::solver::sums::{LocalRows, Quantity, Query, Recalling, Rows};
use crate::solver::{Design, Problem};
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
pub struct ColumnReading<'py> {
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
    size: Size,
    failure: &'a Failure,
}

impl Rows for Remote<'_> {
    fn size(&self) -> Size {
        self.size
    }

    fn sum(&self, query: &Query) -> crate::Result<Vec<f64>> {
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
    Ok(ensure_two_classes(totals)?)
}

/// The columns that suit a sample of the rows.
#[pyfunction]
pub fn sample_columns<'py>(
    py: Python<'py>,
    x: Input,
    settings: FitSettings,
) -> PyResult<ColumnReading<'py>> {
    let mut holder = None;
    let x = x.view(&mut holder)?;
    let (design, _) = Design::of(&x, 1, settings.params().intercept)?;
    Ok(ColumnReading {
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
    columns: ColumnReading<'py>,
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
    let ColumnReading { centres, scales, is_sparse, cells_per_row } = columns;
    let scaling = Scaling { centres: centres.to_vec()?, scales: scales.to_vec()? };
    let (params, per_column) = (settings.params(), settings.columns()?);
    let start = start.as_ref().map(Weights::view).transpose()?;
    let fit = run_reporting(py, verbose, |context, failure| {
        let loss = loss.of(class_totals.len())?;
        let design =
            Design { scaling, intercept: params.intercept, scores: loss.scores(), is_sparse };
        let size = Size {
            rows,
            stored_rows: rows,
            columns: design.features(),
            width: design.width(),
            scores: design.scores,
            sparse_cells: is_sparse.then_some(cells_per_row),
            is_remote: true,
        };
        let remote = Remote { ask: &ask, design: &design, size, failure };
        let rows = Recalling::new(&remote, &*loss);
        let mut problem = Problem::new((&rows, None), &design, &*loss, class_totals, context)?;
        problem.fit(&params.settings(&per_column), start.as_ref())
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
