//! Where the parts of a model lie in its flat tables, found once and checked.

use std::ops::Range;

use super::calendar::{Part, Zone};
use super::model::Tables;
use crate::error::{Error, Result, ensure_size};

#[derive(Debug, Clone)]
pub(super) struct Layout {
    /// How many of the first readings are the columns themselves.
    pub columns: usize,
    pub readings: Vec<ReadingLayout>,
    pub pairs: Vec<PairLayout>,
    /// The pairs of different columns whose readings are paired, in the order of the columns.
    pub interactions: Vec<[usize; 2]>,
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
    /// Where its table starts among the cells, and how many bins its second reading has.
    pub start: usize,
    pub width: usize,
    /// What it adds to, among the columns and then the interactions.
    pub term: usize,
}

impl Layout {
    /// The `tables` have rising starts, which end with the number of knots.
    pub fn new(tables: &Tables) -> Result<Self> {
        let Tables { weights, sources, parts, pairs, .. } = tables;
        ensure_size("the list of the readings' columns", sources.len(), weights.len())?;
        ensure_size("the list of calendar parts", parts.len(), weights.len())?;
        let columns = parts.iter().take_while(|&&part| part == Part::Value).count();
        let is_sound = |(reading, &source): (usize, &usize)| {
            source < columns && (source == reading) == (parts[reading] == Part::Value)
        };
        if !sources.iter().enumerate().all(is_sound) {
            return Err(Error::CorruptModel("a table belongs to no column"));
        }
        let (readings, grids) = (lay_out_readings(tables)?, lay_out_grids(tables)?);

        let of_columns = |pair: &[usize; 2]| {
            let [a, b] = pair.map(|reading| sources[reading]);
            [a.min(b), a.max(b)]
        };
        let mut interactions = Vec::from_iter(pairs.iter().map(of_columns).filter(|[a, b]| a != b));
        interactions.sort_unstable();
        interactions.dedup();
        let term =
            |own: [usize; 2]| interactions.binary_search(&own).map_or(own[0], |n| columns + n);
        let pair = |(own, [start, width]): (_, [usize; 2])| PairLayout {
            start,
            width,
            term: term(of_columns(own)),
        };
        let pairs = pairs.iter().zip(grids).map(pair).collect();
        Ok(Self { columns, readings, pairs, interactions })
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

/// Each pair's start and width. Checks that every place of a paired reading lies within its tables.
fn lay_out_grids(tables: &Tables) -> Result<Vec<[usize; 2]>> {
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
        grids.push([start, width]);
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
