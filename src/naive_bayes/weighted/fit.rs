//! The settings, and the course of a fit.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::axis::Axis;
use super::boosting::boost;
use super::calendar::{ClockChange, Zone};
use super::kind::ColumnKind;
use super::learnt::Learnt;
use super::levels::Levels;
use super::model::WeightedNb;
use super::monotone::{self, Order};
use super::observations::Observations;
use super::readings::{Declared, Readings};
use super::rows::LabelledRows;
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

/// Which pairs of columns a [`WeightedNb`] learns.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interactions {
    /// Those that pay on left-out rows.
    #[default]
    Auto,
    /// At most so many of those. With none, the model is additive.
    AtMost(usize),
    /// These, by the columns' positions.
    Listed(Vec<[usize; 2]>),
}

impl Interactions {
    /// The same, with any listed pairs checked, and each once in the order of the columns.
    fn tidied(&self, columns: usize) -> Result<Self> {
        let Self::Listed(listed) = self else { return Ok(self.clone()) };
        let mut pairs = Vec::from_iter(listed.iter().map(|&[a, b]| [a.min(b), a.max(b)]));
        for &[first, second] in &pairs {
            let holds = first < second && second < columns;
            ensure_parameter("a pair's column", "another column of X", second as f64, holds)?;
        }
        let mut seen = BTreeSet::new();
        pairs.retain(|&pair| seen.insert(pair));
        Ok(Self::Listed(pairs))
    }
}

/// The settings of [`WeightedNb`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct WeightedNbParams {
    /// The columns whose values name categories, and so have no order.
    pub categorical: Vec<usize>,
    /// A multiplier for the bandwidth.
    pub adjust: f64,
    /// The pairs of columns to learn.
    pub interactions: Interactions,
    /// With two classes: a column of numbers, and 1 if the second class's probability must never
    /// fall as it rises, or -1 if that must never rise.
    pub monotonic: Vec<(usize, i8)>,
    /// A column of numbers, and the cells that are one code in it, with evidence of its own.
    pub special_values: Vec<(usize, RangeInclusive<f64>)>,
    /// The columns of seconds since 1970, whose hour, weekday and month count where they pay.
    pub times: Vec<usize>,
    /// A column of times, an instant, and how many seconds its clocks are ahead of UTC from then on.
    /// A column's instants rise, and its first offset also holds before them.
    pub clock_changes: Vec<(usize, f64, i32)>,
}

impl Default for WeightedNbParams {
    fn default() -> Self {
        Self {
            categorical: Vec::new(),
            adjust: 1.0,
            interactions: Interactions::Auto,
            monotonic: Vec::new(),
            special_values: Vec::new(),
            times: Vec::new(),
            clock_changes: Vec::new(),
        }
    }
}

impl WeightedNbParams {
    /// The settings by column, checked.
    fn declared(&self, columns: usize, zones: &[ClockChange]) -> Result<Vec<Declared>> {
        let plain = Declared { kind: ColumnKind::Number, codes: Vec::new(), zone: None, sign: 0 };
        let mut declared = vec![plain; columns];
        for &column in &self.categorical {
            let exists = column < columns;
            ensure_parameter("a categorical column", "a column of X", column as f64, exists)?;
            declared[column].kind = ColumnKind::Category;
        }
        for &(column, sign) in &self.monotonic {
            ensure_parameter(
                "a monotonic constraint",
                "1 or -1",
                sign.into(),
                matches!(sign, 1 | -1),
            )?;
            numbers(&mut declared, column, "a monotonic column")?.sign = sign;
        }
        for (column, span) in &self.special_values {
            let [low, high] = [*span.start(), *span.end()];
            let is_sound = low.is_finite() && high.is_finite() && low <= high;
            ensure_parameter("a special value", "a finite range", low, is_sound)?;
            numbers(&mut declared, *column, "a column with special values")?
                .codes
                .push([low, high]);
        }
        for &column in &self.times {
            let (zone, wanted) =
                (Zone::of(column, zones), "one with rising instants and offsets within a day");
            ensure_parameter("a column with clock changes", wanted, column as f64, zone.is_some())?;
            numbers(&mut declared, column, "a column of times")?.zone = zone;
        }
        Ok(declared)
    }

    fn zones(&self) -> Vec<ClockChange> {
        let row =
            |&(column, since, offset): &(usize, f64, i32)| [column as f64, since, offset.into()];
        self.clock_changes.iter().map(row).collect()
    }
}

fn orders(declared: &[Declared]) -> Vec<Order> {
    let order = |(column, own): (usize, &Declared)| Order {
        column,
        sign: own.sign.into(),
        is_time: own.zone.is_some(),
    };
    declared.iter().enumerate().filter(|(_, own)| own.sign != 0).map(order).collect()
}

/// The settings of a column that must hold numbers, for the sake of `role`.
fn numbers<'a>(
    declared: &'a mut [Declared],
    column: usize,
    role: &'static str,
) -> Result<&'a mut Declared> {
    let holds = declared.get(column).is_some_and(|own| own.kind == ColumnKind::Number);
    ensure_parameter(role, "a column of X that is not categorical", column as f64, holds)?;
    Ok(&mut declared[column])
}

impl WeightedNb<'static> {
    /// Fits the model. A NaN cell is a gap, which is evidence like any other value.
    pub fn fit(data: &Dataset, params: &WeightedNbParams, context: &Context) -> Result<Self> {
        Ok(Self::fit_with_tallies(data, params, context)?.0)
    }

    pub(crate) fn fit_with_tallies(
        data: &Dataset,
        params: &WeightedNbParams,
        context: &Context,
    ) -> Result<(Self, Tallies)> {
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
        let readings = Readings::new(data, &declared, threaded, context)?;
        let levels = &readings.levels;
        if let Interactions::Listed(pairs) = &mut interactions {
            *pairs = readings.pairs(pairs);
        }
        let level_count = levels.iter().map(Levels::len).sum();
        ensure_memory("a table of levels by classes", &[6, level_count, data.n_classes()])?;
        let mut observations = Observations::new(data, readings.columns(), context)?;
        // A second turn is taken only if the first model shows that the counts hold copies.
        loop {
            let rows = &LabelledRows::new(data, &observations.by_row(data));
            let smoother = &Smoother::new(rows.size, params.adjust);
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
                boost(&mut learnt, (&columns, &axes), &observations, &interactions, context)?;
            readings.transfer_cycles(&mut learnt.effects, rows);
            monotone::enforce(&orders, (&mut learnt, &mut pairs), (&columns, &axes), context)?;
            let model =
                Self::new(tables(learnt, pairs, &columns, &axes, &zones, data.n_classes()))?;
            let tallies = Tallies::new(&model.tables, (levels, &axes), rows, context)?;
            return Ok((model, tallies));
        }
    }
}
