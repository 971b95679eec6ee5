//! The count models. Their tables travel flattened, class after class.

use pyo3::prelude::*;

use super::answer::answer;
use super::arrays::{Array, Floats, Input, TrainingSet, choice, flat, to_array};
use super::call::run;
use crate::matrix::Tidiness;
use crate::naive_bayes::counting::{Contrast, Counts};
use crate::response::{Respond, Response};
use crate::{CountFamily, CountNb, CountNbParams};

impl FromPyObject<'_, '_> for CountFamily {
    type Error = PyErr;

    /// Reads Python's `Family`.
    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (name, norm, binarize): (String, bool, Option<f64>) = object.extract()?;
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

/// Python's `Tables`: a number for each class and slot, one for each class, and the number of
/// categories of each feature.
#[derive(FromPyObject)]
pub struct Tables<'py>(Floats<'py>, Floats<'py>, Vec<usize>);

/// The counts, each class's weight, and the number of categories of each feature.
#[pyfunction]
pub fn count_cells<'py>(
    py: Python<'py>,
    data: TrainingSet,
    family: CountFamily,
    min_categories: Vec<usize>,
) -> PyResult<(Array<'py>, Array<'py>, Vec<usize>)> {
    let mut holder = None;
    let data = data.view_as(&mut holder, tidiness(family))?;
    let counts = run(py, |context| Counts::of(&data, family, &min_categories, context))?;
    Ok((to_array(py, counts.table), to_array(py, counts.totals), counts.sizes))
}

/// The log probabilities and the log priors.
#[pyfunction]
pub fn smooth_counts<'py>(
    py: Python<'py>,
    counts: Tables,
    family: CountFamily,
    alpha: Floats,
    priors: Option<Vec<f64>>,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let Tables(table, totals, sizes) = counts;
    let counts = Counts { table: flat(&table)?.into(), totals: flat(&totals)?.into(), sizes };
    let params =
        CountNbParams { family, alpha: flat(&alpha)?.to_vec(), priors, ..Default::default() };
    let model = run(py, |_| CountNb::from_counts(&counts, &params))?;
    Ok((to_array(py, model.log_probabilities), to_array(py, model.log_priors)))
}

/// The weights and baselines that spare a prediction a pass over the vocabulary.
#[pyfunction]
pub fn bernoulli_contrast<'py>(
    py: Python<'py>,
    log_chances: Floats,
    features: usize,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let log_chances = flat(&log_chances)?;
    let contrast = run(py, |_| Contrast::of_flags(log_chances, features.max(1)))?;
    Ok((to_array(py, contrast.weights), to_array(py, contrast.baselines.as_flattened())))
}

#[pyfunction]
pub fn count_respond<'py>(
    py: Python<'py>,
    logs: Tables,
    family: CountFamily,
    contrast: Option<(Floats, Floats)>,
    x: Input,
    response: Response,
) -> PyResult<Bound<'py, PyAny>> {
    let contrast = match &contrast {
        Some((weights, baselines)) => Some(Contrast {
            weights: flat(weights)?.into(),
            baselines: flat(baselines)?.as_chunks().0.into(),
        }),
        None => None,
    };
    let Tables(table, priors, sizes) = &logs;
    let model = CountNb::new(family, flat(table)?.into(), flat(priors)?.into(), sizes, contrast)?;
    let mut holder = None;
    let x = x.view_as(&mut holder, tidiness(family))?;
    answer(py, response, [x.rows(), model.width(response)], |out| {
        run(py, |context| model.respond(&x, response, out, context))
    })
}
