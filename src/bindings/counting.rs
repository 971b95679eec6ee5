//! The count models. Their tables travel flattened, class after class.

use numpy::{PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{Array, Floats, TrainingSet, choice, copied, flat, listed, to_array};
use super::call::run;
use super::model::{Kind, Model};
use crate::matrix::Tidiness;
use crate::memory::ensure_memory;
use crate::naive_bayes::counting::{Counts, Vocabulary};
use crate::{CountFamily, CountNb, CountNbParams};

/// Python's `Family`.
#[derive(FromPyObject)]
struct Family {
    name: String,
    norm: bool,
    binarize: Option<f64>,
}

impl FromPyObject<'_, '_> for CountFamily {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let Family { name, norm, binarize } = object.extract()?;
        let options = [
            ("multinomial", Self::Multinomial),
            ("complement", Self::Complement { norm }),
            ("bernoulli", Self::Bernoulli { binarize }),
            ("categorical", Self::Categorical),
        ];
        choice("family", &name, &options)
    }
}

fn tidiness(family: CountFamily) -> Tidiness {
    let is_linear = family != CountFamily::Categorical && family.threshold().is_none();
    if is_linear { Tidiness::AsStored } else { Tidiness::Distinct }
}

/// Python's `Tables`.
#[derive(FromPyObject, IntoPyObject)]
pub struct CountTables<'py> {
    by_slot: Bound<'py, PyArrayDyn<f64>>,
    by_class: Array<'py>,
    /// The number of categories of each feature.
    #[pyo3(from_py_with = listed)]
    sizes: Vec<usize>,
}

impl<'py> CountTables<'py> {
    fn new(
        py: Python<'py>,
        table: Vec<f64>,
        by_class: Vec<f64>,
        sizes: Vec<usize>,
    ) -> PyResult<Self> {
        // PyO3 panics if it cannot make a list.
        ensure_memory("the number of categories of each column", &[5, sizes.len()])?;
        Ok(Self {
            by_slot: to_array(py, table).to_dyn().clone(),
            by_class: to_array(py, by_class),
            sizes,
        })
    }
}

/// The counts, and each class's weight.
#[pyfunction]
pub fn count_cells<'py>(
    py: Python<'py>,
    data: TrainingSet,
    family: CountFamily,
    #[pyo3(from_py_with = listed)] min_categories: Vec<usize>,
) -> PyResult<CountTables<'py>> {
    let mut holder = None;
    // Flags need distinct columns only for a prediction.
    let tidiness = if family.threshold().is_some() { Tidiness::AsStored } else { tidiness(family) };
    let data = data.view_as(&mut holder, tidiness)?;
    let counts = run(py, |context| Counts::of(&data, family, &min_categories, context))?;
    CountTables::new(py, counts.table.into(), counts.totals.into(), counts.sizes)
}

/// The log probabilities and the log priors. If `counts` has only some columns of a table,
/// `vocabulary` is that table's width and the sum of each of its rows.
#[pyfunction]
pub fn smooth_counts<'py>(
    py: Python<'py>,
    counts: CountTables,
    family: CountFamily,
    alpha: Floats,
    priors: Option<Vec<f64>>,
    vocabulary: Option<(usize, Vec<f64>)>,
) -> PyResult<CountTables<'py>> {
    let (table, sizes) = (counts.by_slot.try_readonly()?, counts.sizes);
    let counts =
        Counts { table: flat(&table)?.into(), totals: counts.by_class.to_vec()?.into(), sizes };
    let params = CountNbParams { family, alpha: copied(&alpha)?, priors, ..Default::default() };
    let vocabulary = vocabulary.map(|(words, sums)| Vocabulary { words, sums });
    let model = run(py, |context| CountNb::from_counts(&counts, vocabulary, &params, context))?;
    CountTables::new(py, model.log_probabilities.into(), model.log_priors.into(), counts.sizes)
}

#[pyfunction]
pub fn count_model(logs: CountTables, family: CountFamily) -> PyResult<Model> {
    let CountTables { by_slot, by_class, sizes } = logs;
    let (work_per_row, log_priors) = (by_slot.len(), by_class.to_vec()?);
    let kind = match family {
        CountFamily::Multinomial | CountFamily::Complement { .. } => {
            Kind::Multinomial { family, log_probabilities: by_slot.unbind(), log_priors }
        }
        CountFamily::Bernoulli { .. } | CountFamily::Categorical => {
            let table = copied(&by_slot.try_readonly()?)?;
            Kind::Counts(CountNb::new(family, table.into(), log_priors.into(), &sizes)?)
        }
    };
    Ok(Model { kind, work_per_row, tidiness: tidiness(family) })
}
