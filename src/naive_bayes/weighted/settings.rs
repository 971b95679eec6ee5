//! What the caller asks of a fit, and its checks.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::calendar::{ClockChange, Zone};
use super::kind::ColumnKind;
use super::monotone::Order;
use super::readings::Declared;
use crate::error::{Result, ensure_parameter};

/// Which pairs of columns a [`WeightedNb`](super::WeightedNb) learns.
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
    pub(super) fn tidied(&self, columns: usize) -> Result<Self> {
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

/// The settings of [`WeightedNb`](super::WeightedNb).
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
    pub(super) fn declared(&self, columns: usize, zones: &[ClockChange]) -> Result<Vec<Declared>> {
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

    pub(super) fn zones(&self) -> Vec<ClockChange> {
        let row =
            |&(column, since, offset): &(usize, f64, i32)| [column as f64, since, offset.into()];
        self.clock_changes.iter().map(row).collect()
    }
}

pub(super) fn orders(declared: &[Declared]) -> Vec<Order> {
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
