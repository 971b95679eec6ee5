//! The ways in which the columns are read: each as it is, and a time also by its calendar parts.
//!
//! The rest of the fit takes every reading for a column. Only the model adds a column's together.

use super::calendar::{Part, Zone};
use super::cycles::Cycles;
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
        let by_column = context.map(threaded, declared.iter().enumerate(), |(column, own)| {
            read(data, column, own, context)
        })?;
        let (mut levels, parts): (Vec<_>, Vec<_>) = by_column.into_iter().unzip();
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

/// A column's levels, and those of its calendar parts that recur.
fn read(
    data: &Dataset,
    column: usize,
    Declared { kind, codes, zone, sign }: &Declared,
    context: &Context,
) -> Result<(Levels, Vec<(Levels, Cycles)>)> {
    if codes.is_empty() && zone.is_none() {
        return Ok((Levels::new(data, column, *kind, context)?, Vec::new()));
    }
    let mut cells = vec![0.0; data.rows()];
    data.x.read_column(0, column, &mut cells);
    let mut levels = Levels::with_codes(data, column, &cells, codes, context)?;
    // A calendar goes round, and so has no part in an order.
    let Some(zone) = zone.as_ref().filter(|_| *sign == 0) else { return Ok((levels, Vec::new())) };

    let is_time = |row: usize| (levels.of_row[row] as usize) < levels.steps.len();
    let locals = Vec::from_iter((0..cells.len()).map(|n| is_time(n).then(|| zone.local(cells[n]))));
    let times = (0..cells.len()).filter(|&row| is_time(row)).map(|row| [cells[row]; 2]);
    let Some(range) = times.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]) else {
        return Ok((levels, Vec::new()));
    };
    levels.add_tails(range);

    let mut parts = Vec::new();
    for part in [Part::Hour, Part::Weekday, Part::Month] {
        context.check()?;
        let cycles = Cycles::new(part, &locals, &levels, data);
        if cycles.recur(data) {
            let value = |local: &Option<i64>| local.map_or(f64::NAN, |own| part.of(own) as f64);
            let kind =
                if part == Part::Weekday { ColumnKind::Category } else { ColumnKind::Number };
            let own = Levels::of_cells(data, column, locals.iter().map(value), kind, context)?;
            parts.push((Levels { part, ..own }, cycles));
        }
    }
    Ok((levels, parts))
}
