//! Weighted naive Bayes.

use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;

use super::arrays::{Array, Floats, Indices, TrainingSet, copied, flat, to_array};
use super::call::run;
use super::model::{Kind, Model};
use crate::error::Error;
use crate::matrix::Tidiness;
use crate::naive_bayes::weighted::{
    Apart, ColumnKind, Forecast, Lookup, Part, Silence, Tables, Tallies,
};
use crate::{Interactions, WeightedNb, WeightedNbParams};

/// About how many knots are read to find one cell's level.
const SEARCH_STEPS: usize = 10;

/// The column and the place of an [`Apart`].
type Level = (usize, usize);

fn to_apart(&(column, place): &Level) -> Apart {
    Apart { column, place }
}

fn to_level(Apart { column, place }: Apart) -> Level {
    (column, place)
}

/// Python's `Tables`.
#[derive(FromPyObject)]
pub struct TableArrays<'py> {
    intercepts: Floats<'py>,
    weights: Floats<'py>,
    is_categorical: PyReadonlyArrayDyn<'py, bool>,
    starts: Indices<'py>,
    knots: Floats<'py>,
    shares: Floats<'py>,
    evidence: Floats<'py>,
    places: Floats<'py>,
    pairs: Indices<'py>,
    pair_shares: Floats<'py>,
    pair_evidence: Floats<'py>,
    sources: Indices<'py>,
    parts: Indices<'py>,
    spans: Floats<'py>,
    zones: Floats<'py>,
    silences: Vec<(Level, Vec<usize>)>,
}

/// What fitting finds, as a dictionary of flat arrays.
#[derive(IntoPyObject)]
pub struct WeightedArrays<'py> {
    intercepts: Array<'py>,
    weights: Array<'py>,
    starts: Array<'py, usize>,
    knots: Array<'py>,
    shares: Array<'py>,
    evidence: Array<'py>,
    places: Array<'py>,
    pairs: Array<'py, usize>,
    pair_shares: Array<'py>,
    pair_evidence: Array<'py>,
    tallies: Array<'py, f32>,
    groups: Array<'py, usize>,
    overlaps: Array<'py, f32>,
    sources: Array<'py, usize>,
    parts: Array<'py, usize>,
    spans: Array<'py>,
    zones: Array<'py>,
    silences: Vec<(Level, Vec<usize>)>,
}

/// A greatest number of pairs, or a list of them.
#[derive(FromPyObject)]
pub enum Pairs {
    AtMost(usize),
    Listed(Vec<[usize; 2]>),
}

/// Python's `Settings`.
#[derive(FromPyObject)]
pub struct Settings {
    categorical: Vec<usize>,
    adjust: f64,
    pairs: Option<Pairs>,
    monotonic: Vec<(usize, i8)>,
    special_values: Vec<(usize, f64, f64)>,
    times: Vec<usize>,
    clock_changes: Vec<(usize, f64, i32)>,
}

impl From<Settings> for WeightedNbParams {
    fn from(own: Settings) -> Self {
        let span = |(column, low, high)| (column, low..=high);
        Self {
            categorical: own.categorical,
            adjust: own.adjust,
            interactions: match own.pairs {
                None => Interactions::Auto,
                Some(Pairs::AtMost(most)) => Interactions::AtMost(most),
                Some(Pairs::Listed(pairs)) => Interactions::Listed(pairs),
            },
            monotonic: own.monotonic,
            special_values: own.special_values.into_iter().map(span).collect(),
            times: own.times,
            clock_changes: own.clock_changes,
        }
    }
}

/// The main tables and then any forecast's, and the forecast's switches.
#[pyfunction]
pub fn weighted_fit<'py>(
    py: Python<'py>,
    data: TrainingSet,
    settings: Settings,
) -> PyResult<(Vec<WeightedArrays<'py>>, Vec<Level>)> {
    let mut holder = None;
    let (data, params) = (data.view(&mut holder)?, settings.into());
    let (model, tallies) =
        run(py, |context| WeightedNb::fit_with_tallies(&data, &params, context))?;
    let (switches, forecast) = model.forecast.map(|own| (own.switches, own.lookup)).unzip();
    let switches = switches.into_iter().flatten().map(to_level).collect();
    let fits = [model.main].into_iter().chain(forecast).zip(tallies);
    Ok((fits.map(|(lookup, tallies)| to_arrays(py, lookup.tables, tallies)).collect(), switches))
}

fn to_arrays<'py>(py: Python<'py>, tables: Tables, tallies: Tallies) -> WeightedArrays<'py> {
    WeightedArrays {
        intercepts: to_array(py, tables.intercepts),
        weights: to_array(py, tables.weights),
        starts: to_array(py, tables.starts),
        knots: to_array(py, tables.knots),
        shares: to_array(py, tables.shares),
        evidence: to_array(py, tables.evidence),
        places: to_array(py, tables.places),
        pairs: to_array(py, tables.pairs.concat()),
        pair_shares: to_array(py, tables.pair_shares),
        pair_evidence: to_array(py, tables.pair_evidence),
        tallies: to_array(py, tallies.sums),
        groups: to_array(py, tallies.groups),
        overlaps: to_array(py, tallies.overlaps),
        sources: to_array(py, tables.sources),
        parts: to_array(py, Vec::from_iter(tables.parts.iter().map(|&part| part as usize))),
        spans: to_array(py, tables.spans.concat()),
        zones: to_array(py, tables.zones.concat()),
        silences: tables.silences.into_iter().map(|own| (to_level(own.at), own.columns)).collect(),
    }
}

#[pyfunction]
pub fn weighted_model(
    tables: TableArrays,
    forecast: Option<(Vec<Level>, TableArrays)>,
) -> PyResult<Model> {
    let forecast = match forecast {
        Some((levels, tables)) => Some(Forecast {
            switches: levels.iter().map(to_apart).collect(),
            lookup: to_lookup(&tables)?,
        }),
        None => None,
    };
    let model = WeightedNb::new(to_lookup(&tables)?, forecast)?;
    let classes = model.intercepts().len();
    let Tables { weights, pairs, spans, .. } = &model.main.tables;
    let work_per_row =
        weights.len() * (SEARCH_STEPS + classes) + pairs.len() * 4 * classes + spans.len();
    Ok(Model { kind: Kind::Weighted(model), work_per_row, tidiness: Tidiness::Sorted })
}

fn to_lookup(tables: &TableArrays) -> PyResult<Lookup<'static>> {
    let kind =
        |&is_category: &bool| if is_category { ColumnKind::Category } else { ColumnKind::Number };
    let part = |&number: &usize| {
        Part::ALL.get(number).copied().ok_or(Error::CorruptModel("a calendar part is unknown"))
    };
    let silence = |(at, columns): &(Level, Vec<usize>)| Silence {
        at: to_apart(at),
        columns: columns.clone(),
    };
    Ok(Lookup::new(Tables {
        intercepts: copied(&tables.intercepts)?.into(),
        weights: copied(&tables.weights)?.into(),
        kinds: flat(&tables.is_categorical)?.iter().map(kind).collect(),
        starts: copied(&tables.starts)?.into(),
        knots: copied(&tables.knots)?.into(),
        shares: copied(&tables.shares)?.into(),
        evidence: copied(&tables.evidence)?.into(),
        places: copied(&tables.places)?.into(),
        pairs: copied(&tables.pairs)?.as_chunks().0.to_vec().into(),
        pair_shares: copied(&tables.pair_shares)?.into(),
        pair_evidence: copied(&tables.pair_evidence)?.into(),
        sources: copied(&tables.sources)?.into(),
        parts: flat(&tables.parts)?.iter().map(part).collect::<Result<_, _>>()?,
        spans: copied(&tables.spans)?.as_chunks().0.to_vec().into(),
        zones: copied(&tables.zones)?.as_chunks().0.to_vec().into(),
        silences: tables.silences.iter().map(silence).collect(),
    })?)
}
