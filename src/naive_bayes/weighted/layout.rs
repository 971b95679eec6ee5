//! Where the parts of a model lie in its flat tables, found once and checked.

use std::ops::Range;

use super::calendar::{Part, Zone};
use super::lookup::Tables;
use crate::error::{Error, Result, ensure_size};

#[derive(Debug, Clone)]
pub(super) struct Layout {
    /// How many of the first readings are the columns themselves.
    pub columns: usize,
    pub readings: Vec<ReadingLayout>,
    pub pairs: Vec<PairLayout>,
}

#[derive(Debug, Clone)]
pub(super) struct ReadingLayout {
    pub source: usize,
    pub part: Part,
    pub zone: Zone,
    /// The levels that have a knot, which are its first.
    pub knots: Range<usize>,
    pub spans: Range<usize>,
}

#[derive(Debug, Clone)]
pub(super) struct PairLayout {
    /// The columns of its readings, the lower first.
    columns: [usize; 2],
    pub cells: Range<usize>,
    /// How many bins its second reading has.
    pub width: usize,
    /// What it adds to, among the columns and then the interactions.
    pub term: usize,
}

impl Layout {
    /// The `tables` have rising starts, which end with the number of knots.
    pub fn new(tables: &Tables) -> Result<Self> {
        let Tables { weights, sources, parts, .. } = tables;
        ensure_size("the list of the readings' columns", sources.len(), weights.len())?;
        ensure_size("the list of calendar parts", parts.len(), weights.len())?;
        let columns = parts.iter().take_while(|&&part| part == Part::Value).count();
        let is_sound = |(reading, &source): (usize, &usize)| {
            source < columns && (source == reading) == (parts[reading] == Part::Value)
        };
        if !sources.iter().enumerate().all(is_sound) {
            return Err(Error::CorruptModel("a table belongs to no column"));
        }
        Ok(Self { columns, readings: lay_out_readings(tables)?, pairs: lay_out_pairs(tables)? })
    }

    /// The columns of each pair of readings, the lower first, unless they are one column's.
    pub fn interactions(&self) -> impl Iterator<Item = [usize; 2]> {
        self.pairs.iter().map(|pair| pair.columns).filter(|[a, b]| a != b)
    }

    /// Gives each pair its term, given all the model's `interactions`.
    pub fn number_terms(&mut self, interactions: &[[usize; 2]]) {
        for PairLayout { columns, term, .. } in &mut self.pairs {
            *term = interactions.binary_search(columns).map_or(columns[0], |n| self.columns + n);
        }
    }
}

fn lay_out_readings(tables: &Tables) -> Result<Vec<ReadingLayout>> {
    let Tables { starts, knots, sources, parts, spans, zones, .. } = tables;
    let (mut readings, mut spanned) = (Vec::new(), 0);
    for ((run, &source), &part) in starts.windows(2).zip(sources.iter()).zip(parts.iter()) {
        let (start, gaps) = (run[0], run[1] - 1);
        let apart = knots[start..gaps].iter().rev().take_while(|knot| knot.is_nan()).count();
        let zone = Zone::of(source, if part == Part::Value { &[] } else { zones })
            .ok_or(Error::CorruptModel("a zone's changes are out of order or too large"))?;
        let (knots, spans) = (start..gaps - apart, spanned..spanned + apart);
        readings.push(ReadingLayout { source, part, zone, knots, spans });
        spanned += apart;
    }
    ensure_size("the list of spans", spans.len(), spanned)?;
    Ok(readings)
}

/// Checks that every place of a paired reading lies within its tables.
fn lay_out_pairs(tables: &Tables) -> Result<Vec<PairLayout>> {
    let Tables { intercepts, starts, knots, places, pairs, pair_shares, pair_evidence, .. } =
        tables;
    ensure_size("the list of places", places.len(), knots.len())?;
    let bins = |reading: usize| {
        let own = &places[*starts.get(reading)?..*starts.get(reading.checked_add(1)?)?];
        let mut known = own.iter().filter(|place| !place.is_nan());
        let last = known.try_fold(0.0, |last: f64, &place| {
            (0.0..256.0).contains(&place).then_some(last.max(place))
        })?;
        (last.fract() == 0.0).then_some(last as usize + 1)
    };
    let (mut grids, mut start) = (Vec::new(), 0);
    for &[first, second] in pairs.iter() {
        let (Some(height), Some(width)) = (bins(first), bins(second)) else {
            return Err(Error::CorruptModel("a pair's column has no place in its table"));
        };
        let [a, b] = [first, second].map(|reading| tables.sources[reading]);
        let (columns, cells) = ([a.min(b), a.max(b)], start..start + height * width);
        grids.push(PairLayout { columns, cells, width, term: a });
        start += height * width;
    }
    ensure_size("the list of the pairs' shares", pair_shares.len(), start)?;
    ensure_size(
        "the table of the pairs' evidence",
        pair_evidence.len(),
        start.saturating_mul(intercepts.len()),
    )?;
    Ok(grids)
}
