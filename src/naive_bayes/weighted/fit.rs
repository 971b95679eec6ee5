//! The course of a fit.

use super::axis::Axis;
use super::boosting::boost;
use super::calendar::ClockChange;
use super::forecast;
use super::learnt::Learnt;
use super::levels::Levels;
use super::lookup::Lookup;
use super::model::{Forecast, WeightedNb};
use super::monotone::{self, Order};
use super::observations::Observations;
use super::readings::Readings;
use super::rows::LabelledRows;
use super::settings::{Interactions, WeightedNbParams, orders};
use super::silences;
use super::smoother::Smoother;
use super::tables::tables;
use super::tallies::Tallies;
use super::terms::Column;
use crate::error::{Error, Result, ensure_parameter, ensure_positive};
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::{Context, is_worth_threads};

/// What sorting a column, and finding identical rows, take for each row.
const BOOKKEEPING_WORDS: usize = 14;

impl WeightedNb<'static> {
    /// Fits the model. A NaN cell is a gap, which is evidence like any other value.
    pub fn fit(data: &Dataset, params: &WeightedNbParams, context: &Context) -> Result<Self> {
        Ok(Self::fit_with_tallies(data, params, context)?.0)
    }

    /// Also returns the tallies of the main tables, and of any forecast's.
    pub(crate) fn fit_with_tallies(
        data: &Dataset,
        params: &WeightedNbParams,
        context: &Context,
    ) -> Result<(Self, Vec<Tallies>)> {
        ensure_positive("adjust", params.adjust)?;
        let mut interactions = params.interactions.tidied(data.n_features())?;
        let zones = params.zones();
        let declared = params.declared(data.n_features(), &zones)?;
        let (orders, classes) = (orders(&declared), data.n_classes());
        let holds = orders.is_empty() || classes <= 2;
        ensure_parameter(
            "the number of classes",
            "2 under a monotonic constraint",
            classes as f64,
            holds,
        )?;
        data.x.ensure_finite(0..data.rows(), true)?;
        let present = data.class_totals().iter().filter(|&&total| total > 0.0).count();
        let scores = present.checked_sub(1).ok_or(Error::NoWeight)?;
        // Four terms and a level for each cell, and each row's probabilities and derivatives.
        let words_per_row = (4 * scores + 1) * data.n_features() + 3 * present + BOOKKEEPING_WORDS;
        ensure_memory("a list of the rows", &[data.rows()])?;
        let counted = data.weighted_rows();
        let data = &counted.as_ref().map_or(*data, |rows| data.select(rows));
        ensure_memory("a table of rows by columns by classes", &[data.rows(), words_per_row])?;

        let threaded = is_worth_threads(20 * data.rows() * words_per_row);
        let mut readings = Readings::new(data, &declared, threaded, context)?;
        if let Interactions::Listed(pairs) = &mut interactions {
            *pairs = readings.pairs(pairs);
        }
        let level_count = readings.levels.iter().map(Levels::len).sum();
        ensure_memory("a table of levels by classes", &[6, level_count, data.n_classes()])?;
        let mut observations = Observations::new(data, readings.columns(), context)?;
        let (adjust, orders, zones) = (params.adjust, &orders[..], &zones[..]);
        let fit = Fit { data, adjust, orders, zones, threaded, context };
        let (main, tallies) = fit.tables(&readings, &mut observations, &interactions)?;
        let switches = forecast::switches(readings.columns(), &main);
        if switches.is_empty() {
            return Ok((Self::new(main, None)?, vec![tallies]));
        }
        readings.levels.iter_mut().filter(|own| own.has_tails()).for_each(Levels::flatten);
        let (lookup, more) = fit.tables(&readings, &mut observations, &interactions)?;
        Ok((Self::new(main, Some(Forecast { switches, lookup }))?, vec![tallies, more]))
    }
}

/// What the main fit and the forecast's have in common.
struct Fit<'a> {
    data: &'a Dataset<'a>,
    adjust: f64,
    orders: &'a [Order],
    zones: &'a [ClockChange],
    threaded: bool,
    context: &'a Context<'a>,
}

impl Fit<'_> {
    fn tables(
        &self,
        readings: &Readings,
        observations: &mut Observations,
        interactions: &Interactions,
    ) -> Result<(Lookup<'static>, Tallies)> {
        let (&Self { data, threaded, context, .. }, levels) = (self, &readings.levels);
        // A second turn is taken only if the first model shows that the counts hold copies.
        loop {
            let rows = &LabelledRows::new(data, &observations.by_row(data));
            let smoother = &Smoother::new(rows.size, self.adjust);
            let parts = Vec::from_iter(levels.iter().map(|own| {
                let shares = observations.shares_at_level(own.source, own)?;
                Some(Vec::from_iter(shares.iter().zip(&rows.observations).map(|(a, b)| a * b)))
            }));
            let columns = Vec::from_iter(levels.iter().zip(&parts).map(|(levels, part)| {
                let left_out = part.as_ref().unwrap_or(&rows.observations);
                Column { levels, rows, smoother, left_out }
            }));
            let mut learnt = match rows.n_classes() {
                1 => Learnt::nothing(columns.len()),
                _ => Learnt::fit(&columns, rows, threaded, context)?,
            };
            // Pairs come after this check, since they could learn the copies and so hide them.
            if observations.revise(&rows.present, |row, out| learnt.chances(&columns, row, out)) {
                continue;
            }
            let resolution = Axis::resolution(rows.size);
            let axes = Vec::from_iter(levels.iter().map(|own| Axis::new(own, resolution)));
            let mut pairs =
                boost(&mut learnt, (&columns, &axes), observations, interactions, context)?;
            readings.transfer_cycles(&mut learnt.effects, rows);
            monotone::enforce(self.orders, (&mut learnt, &mut pairs), (&columns, &axes), context)?;
            let tables = tables(learnt, pairs, &columns, &axes, self.zones, data.n_classes());
            let tallies = Tallies::new(&tables, (levels, &axes), rows, context)?;
            let mut lookup = Lookup::new(tables)?;
            silences::add(&mut lookup, readings.columns(), (data, rows), context)?;
            return Ok((lookup, tallies));
        }
    }
}
