//! The ways in which the columns are read: each as it is, and a time also by its calendar parts.
//!
//! The rest of the fit takes every reading for a column. Only the model adds a column's together.

use super::calendar::{Part, Zone};
use super::cycles::Cycles;
use super::forecast;
use super::kind::ColumnKind;
use super::levels::Levels;
use super::rows::LabelledRows;
use crate::error::Result;
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::Context;

/// What reading a time takes for each row, beside the levels of its parts.
const TIME_WORDS: usize = 8;

/// What the settings say about one column.
#[derive(Clone)]
pub(super) struct Declared {
    pub kind: ColumnKind,
    /// The lowest and highest cell of each special value.
    pub codes: Vec<[f64; 2]>,
    /// If its cells are times.
    pub zone: Option<Zone>,
    /// Whether the second class's odds must rise with it (1), or fall (-1), or are free (0).
    pub sign: i8,
}

pub(super) struct Readings {
    /// The columns, and then the calendar parts that recur.
    pub levels: Vec<Levels>,
    /// For each of those parts.
    cycles: Vec<Cycles>,
}

impl Readings {
    pub fn new(
        data: &Dataset,
        declared: &[Declared],
        threaded: bool,
        context: &Context,
    ) -> Result<Self> {
        let times = declared.iter().filter(|own| own.zone.is_some()).count();
        ensure_memory("the calendar parts of times", &[data.rows(), times, TIME_WORDS])?;
        let mut levels = context.map(threaded, declared.iter().enumerate(), |(column, own)| {
            match own.codes.is_empty() {
                true => Levels::new(data, column, own.kind, context),
                false => {
                    Levels::with_codes(data, column, &data.x.column(column), &own.codes, context)
                }
            }
        })?;
        let is_timed =
            |(levels, own): &(&mut Levels, &Declared)| own.zone.is_some() && levels.knotted() > 0;
        let times = Vec::from_iter(levels.iter_mut().zip(declared).filter(is_timed));
        let are_passing = forecast::are_passing(&Vec::from_iter(times.iter().map(|own| &*own.0)));
        let parts =
            context.map(threaded, times.into_iter().zip(are_passing), |(time, is_passing)| {
                read_time(data, time, is_passing, context)
            })?;
        let (parts, cycles): (Vec<_>, _) = parts.into_iter().flatten().unzip();
        levels.extend(parts);
        Ok(Self { levels, cycles })
    }

    /// The readings that are the columns themselves.
    pub fn columns(&self) -> &[Levels] {
        &self.levels[..self.levels.len() - self.cycles.len()]
    }

    /// Every pair of readings of these pairs of columns.
    pub fn pairs(&self, pairs: &[[usize; 2]]) -> Vec<[usize; 2]> {
        let of = |column: usize| {
            let parts = self.columns().len()..self.levels.len();
            [column].into_iter().chain(parts.filter(move |&own| self.levels[own].source == column))
        };
        let readings = |&[a, b]: &[usize; 2]| {
            of(a).flat_map(move |a| of(b).map(move |b| [a.min(b), a.max(b)]))
        };
        pairs.iter().flat_map(readings).collect()
    }

    /// Gives each calendar part all that recurs with it, from the `effects` of all the readings.
    pub fn transfer_cycles(&self, effects: &mut [Vec<f64>], rows: &LabelledRows) {
        let (columns, parts) = self.levels.split_at(self.columns().len());
        let (of_columns, of_parts) = effects.split_at_mut(columns.len());
        for ((part, effect), cycles) in parts.iter().zip(of_parts).zip(&self.cycles) {
            let time = (&columns[part.source], &mut of_columns[part.source][..]);
            cycles.transfer(time, (part, effect), rows);
        }
    }
}

/// Gives a passing time's `levels` their tails, and returns those of its calendar parts that recur.
fn read_time(
    data: &Dataset,
    (levels, Declared { codes, zone, sign, .. }): (&mut Levels, &Declared),
    is_passing: bool,
    context: &Context,
) -> Result<Vec<(Levels, Cycles)>> {
    // A calendar goes round, and so has no part in an order.
    let Some(zone) = zone.as_ref().filter(|_| *sign == 0) else { return Ok(Vec::new()) };
    let (column, mut cells) = (levels.source, data.x.column(levels.source));
    let is_time = |row: usize| (levels.of_row[row] as usize) < levels.knotted();
    let locals = Vec::from_iter((0..cells.len()).map(|n| is_time(n).then(|| zone.local(cells[n]))));
    if is_passing {
        let (latest, mut slips) = (forecast::latest_credible(levels), 0);
        let times = cells.iter().zip(&locals).filter_map(|(&cell, local)| local.and(Some(cell)));
        let widen = |[first, last]: [f64; 2], time: f64| [first.min(time), last.max(time)];
        let range = times.filter(|&time| time <= latest).fold([f64::MAX, f64::MIN], widen);
        for (cell, _) in
            cells.iter_mut().zip(&locals).filter(|own| own.1.is_some() && *own.0 > latest)
        {
            (*cell, slips) = (range[1], slips + 1);
        }
        if slips > 0 {
            *levels = Levels::with_codes(data, column, &cells, codes, context)?;
        }
        levels.add_tails(range);
    }

    let mut parts = Vec::new();
    for part in [Part::Hour, Part::Weekday, Part::Month] {
        context.check()?;
        let cycles = Cycles::new(part, &locals, levels, data);
        if cycles.recur(data) {
            let value = |local: &Option<i64>| local.map_or(f64::NAN, |own| part.of(own) as f64);
            let kind =
                if part == Part::Weekday { ColumnKind::Category } else { ColumnKind::Number };
            let own = Levels::of_cells(data, column, locals.iter().map(value), kind, context)?;
            parts.push((Levels { part, ..own }, cycles));
        }
    }
    Ok(parts)
}
