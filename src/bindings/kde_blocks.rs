//! Kernel density estimates from the summaries of blocks.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use super::arrays::{Array, Floats, TrainingSet, flat, to_array};
use super::call::run;
use super::kde::{BandwidthChoice, SampleArrays};
use crate::error::{Error, ensure_size};
use crate::memory::ensure_memory;
use crate::naive_bayes::kde::blocks::summary::{Summary, merge, summarise};
use crate::naive_bayes::kde::blocks::{Findings, quartiles, rows};

/// Python's `Summaries`, for each class and feature in turn.
#[derive(FromPyObject)]
pub struct SummaryArrays<'py> {
    /// The values of a summary, and then their weights.
    points: Floats<'py>,
    /// Its length, its norm and its two widest runs, shaped (classes, features, 4).
    facts: Floats<'py>,
}

impl SummaryArrays<'_> {
    fn features(&self) -> usize {
        self.facts.shape().get(1).map_or(1, |&features| features.max(1))
    }

    fn summaries(&self) -> PyResult<Vec<Summary>> {
        let mut points = flat(&self.points)?;
        ensure_memory("a copy of the summaries", &[points.len() + 3 * self.facts.len()])?;
        let summary = |&[len, norm, widest, widest_on_log_scale]: &[f64; 4]| {
            let mut next = || points.split_off(..len as usize).map(<[f64]>::to_vec);
            Some(Summary { values: next()?, weights: next()?, norm, widest, widest_on_log_scale })
        };
        let summaries: Option<_> = flat(&self.facts)?.as_chunks().0.iter().map(summary).collect();
        Ok(summaries.ok_or(Error::CorruptModel("a summary lies outside the array of points"))?)
    }
}

/// The `points` and the `facts`.
type Flattened<'py> = (Array<'py>, Array<'py>);

fn flattened<'py>(py: Python<'py>, summaries: &[Summary]) -> PyResult<Flattened<'py>> {
    let points = Vec::from_iter(summaries.iter().flat_map(|own| [&own.values[..], &own.weights]));
    ensure_memory("a copy of the summaries", &[points.iter().map(|own| own.len()).sum()])?;
    let facts =
        |own: &Summary| [own.values.len() as f64, own.norm, own.widest, own.widest_on_log_scale];
    Ok((
        to_array(py, points.concat()),
        to_array(py, Vec::from_iter(summaries.iter().flat_map(facts))),
    ))
}

#[pyfunction]
pub fn kde_summarise<'py>(
    py: Python<'py>,
    data: TrainingSet,
    fineness: Vec<usize>,
) -> PyResult<Flattened<'py>> {
    let mut holder = None;
    let data = data.view(&mut holder)?;
    ensure_size("the list of finenesses", fineness.len(), data.n_features())?;
    flattened(py, &run(py, |context| summarise(&data, &fineness, context))?)
}

#[pyfunction]
pub fn kde_merge<'py>(
    py: Python<'py>,
    parts: Vec<SummaryArrays>,
    fineness: Vec<usize>,
) -> PyResult<Flattened<'py>> {
    for part in &parts {
        ensure_size("the list of finenesses", fineness.len(), part.features())?;
        ensure_size("a table of summaries", part.facts.len(), parts[0].facts.len())?;
    }
    let parts: Vec<_> = parts.iter().map(SummaryArrays::summaries).collect::<PyResult<_>>()?;
    flattened(py, &run(py, |context| merge(&parts, &fineness, context))?)
}

#[pyfunction]
pub fn kde_brackets<'py>(py: Python<'py>, summaries: SummaryArrays) -> PyResult<Array<'py>> {
    Ok(to_array(py, Vec::from_iter(summaries.summaries()?.iter().flat_map(quartiles::brackets))))
}

#[pyfunction]
pub fn kde_near_quartiles<'py>(
    py: Python<'py>,
    data: TrainingSet,
    brackets: Floats,
) -> PyResult<Flattened<'py>> {
    let mut holder = None;
    let (data, brackets) = (data.view(&mut holder)?, flat(&brackets)?.as_chunks().0);
    flattened(py, &run(py, |context| quartiles::near(&data, brackets, context))?)
}

#[pyfunction]
pub fn kde_neighbours(
    py: Python,
    data: TrainingSet,
    probes: Floats,
) -> PyResult<rows::Differences> {
    let mut holder = None;
    let (data, probes) = (data.view(&mut holder)?, flat(&probes)?);
    run(py, |context| rows::differences(&data, probes, context))
}

#[pyfunction]
pub fn kde_varying(neighbours: rows::Differences, features: usize) -> Vec<usize> {
    rows::varying(neighbours, features)
}

#[pyfunction]
pub fn kde_lowest_hashes<'py>(
    py: Python<'py>,
    data: TrainingSet,
    most: usize,
) -> PyResult<Option<Vec<Array<'py, u64>>>> {
    let mut holder = None;
    let data = data.view(&mut holder)?;
    let classes = run(py, |context| rows::lowest_hashes(&data, most, context))?;
    Ok(classes.map(|classes| classes.into_iter().map(|own| to_array(py, own)).collect()))
}

#[pyfunction]
pub fn kde_copies(
    totals: Vec<f64>,
    different: Vec<f64>,
    shared: Vec<f64>,
) -> PyResult<Option<Vec<f64>>> {
    ensure_size("the list of different rows", different.len(), totals.len())?;
    ensure_size("the list of shared rows", shared.len(), totals.len())?;
    Ok(rows::copies(&totals, &different, &shared))
}

/// What `kde_fit` returns, and the coarseness of each summary.
#[pyfunction]
pub fn kde_fit_summaries<'py>(
    py: Python<'py>,
    summaries: SummaryArrays,
    near_quartiles: Option<SummaryArrays>,
    copies: Option<Vec<f64>>,
    bandwidth: BandwidthChoice,
    adjust: f64,
) -> PyResult<(SampleArrays<'py>, Array<'py>)> {
    let findings = Findings {
        features: summaries.features(),
        summaries: &summaries.summaries()?,
        near_quartiles: &near_quartiles.map_or(Ok(Vec::new()), |near| near.summaries())?,
        copies: copies.as_deref(),
    };
    let params = bandwidth.params(adjust)?;
    let (values, estimate) = run(py, |context| findings.fit(&params, context))?;
    let coarseness = to_array(py, findings.coarseness(&estimate));
    Ok((SampleArrays::new(py, values, estimate), coarseness))
}
