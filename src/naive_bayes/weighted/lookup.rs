//! The tables of one fit, and how a row finds its evidence in them.

use std::borrow::Cow;

use super::calendar::{ClockChange, Part};
use super::kind::{Between, ColumnKind, first_span};
use super::layout::{Layout, PairLayout, ReadingLayout};
use crate::error::{Error, Result, ensure_size};
use crate::linalg::dot;

/// About what finding one cell's level costs.
const SEARCH_CYCLES: usize = 40;
pub(super) const NOT_FINITE: Error =
    Error::CorruptModel("a weight, an intercept or a table is not finite");

/// All the evidence of one fit.
///
/// It has a table for each reading: first the columns themselves, and then calendar parts of times.
#[derive(Debug, Clone)]
pub(crate) struct Tables<'a> {
    pub intercepts: Cow<'a, [f64]>,
    /// For each reading, the weight of its column.
    pub weights: Cow<'a, [f64]>,
    pub kinds: Cow<'a, [ColumnKind]>,
    /// Where each reading's levels start, and lastly how many levels there are.
    pub starts: Cow<'a, [usize]>,
    /// The value at each level. A reading's knots rise, and end with NaN for each span and its gaps.
    pub knots: Cow<'a, [f64]>,
    /// Each level's share of the training weight.
    pub shares: Cow<'a, [f64]>,
    /// Each level's evidence for each class.
    pub evidence: Cow<'a, [f64]>,
    /// Where each level lies among its reading's bins, of which the greatest place is the last.
    /// A level whose place is NaN has no part in pairs.
    pub places: Cow<'a, [f64]>,
    /// Of readings.
    pub pairs: Cow<'a, [[usize; 2]]>,
    /// For one pair after another, each cell's share of the training weight. A cell's second bin
    /// changes fastest.
    pub pair_shares: Cow<'a, [f64]>,
    /// Each of those cells' evidence for each class.
    pub pair_evidence: Cow<'a, [f64]>,
    /// The column of each reading, and what is read from it.
    pub sources: Cow<'a, [usize]>,
    pub parts: Cow<'a, [Part]>,
    /// The lowest and highest cell of each level that stands apart. A special value's are finite,
    /// and the times before and after the training range have an infinite end.
    pub spans: Cow<'a, [[f64; 2]]>,
    pub zones: Cow<'a, [ClockChange]>,
    pub silences: Vec<Silence>,
}

/// One of a column's levels that have no knot. Their places count its spans, and lastly its gaps.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Apart {
    pub column: usize,
    pub place: usize,
}

/// A row that is `at` this level gets no evidence from these `columns`, alone or in pairs.
#[derive(Debug, Clone)]
pub(crate) struct Silence {
    pub at: Apart,
    pub columns: Vec<usize>,
}

/// Room for the work on one row.
#[derive(Default)]
pub(super) struct Scratch {
    /// Where each reading lies among its bins.
    spots: Vec<Option<Between>>,
    /// By column, or empty if none is.
    is_silent: Vec<bool>,
}

impl Tables<'_> {
    /// The mean over the training rows of the squares that a reading adds to the classes' scores.
    pub(super) fn mean_square(&self, reading: usize) -> f64 {
        let (classes, levels) = (self.intercepts.len(), &self.starts[reading..][..2]);
        let (evidence, shares) =
            (&self.evidence[levels[0] * classes..], &self.shares[levels[0]..levels[1]]);
        self.weights[reading].powi(2) * mean_square(evidence, shares, classes)
    }
}

fn mean_square(evidence: &[f64], shares: &[f64], classes: usize) -> f64 {
    evidence.chunks_exact(classes).zip(shares).map(|(own, share)| share * dot(own, own)).sum()
}

#[derive(Debug, Clone)]
pub(crate) struct Lookup<'a> {
    pub tables: Tables<'a>,
    pub(super) layout: Layout,
}

impl<'a> Lookup<'a> {
    /// Checks the shapes. The tables may be long, so their values are checked as they are used.
    pub fn new(tables: Tables<'a>) -> Result<Self> {
        let Tables { intercepts, weights, kinds, starts, knots, shares, evidence, .. } = &tables;
        ensure_size("the list of column kinds", kinds.len(), weights.len())?;
        ensure_size("the list of table starts", starts.len(), weights.len() + 1)?;
        ensure_size("the list of knots", knots.len(), starts[weights.len()])?;
        ensure_size("the list of shares", shares.len(), knots.len())?;
        let cells = knots.len().saturating_mul(intercepts.len());
        ensure_size("the table of evidence", evidence.len(), cells)?;
        if !starts.is_sorted_by(|a, b| a < b) {
            return Err(Error::CorruptModel("a column has no levels"));
        }
        // Minus infinity is the intercept of a class that had no weight.
        let mut possible =
            intercepts.iter().filter(|&&value| value != f64::NEG_INFINITY).peekable();
        if possible.peek().is_none() || !possible.all(|value| value.is_finite()) {
            return Err(NOT_FINITE);
        }
        let own = Self { layout: Layout::new(&tables)?, tables };
        let is_sound = |Silence { at, columns }: &Silence| {
            own.has(*at) && columns.iter().all(|&column| column < own.layout.columns)
        };
        match own.tables.silences.iter().all(is_sound) {
            true => Ok(own),
            false => Err(Error::CorruptModel("a silence is of no column or level")),
        }
    }

    pub(super) fn has(&self, Apart { column, place }: Apart) -> bool {
        column < self.layout.columns && place <= self.layout.readings[column].spans.len()
    }

    /// About what one row costs.
    pub fn cycles(&self) -> usize {
        let classes = self.tables.intercepts.len();
        self.layout.readings.len() * (SEARCH_CYCLES + 2 * classes)
            + self.layout.pairs.len() * (10 + 4 * classes)
    }

    /// The sum of [`Tables::mean_square`] and its like for each pair that has the reading.
    pub(super) fn mean_square_with_pairs(&self, reading: usize) -> f64 {
        let Tables { intercepts, pairs, pair_shares, pair_evidence, .. } = &self.tables;
        let of_pair = |(_, PairLayout { cells, .. }): (_, &PairLayout)| {
            let evidence = &pair_evidence[cells.start * intercepts.len()..];
            mean_square(evidence, &pair_shares[cells.clone()], intercepts.len())
        };
        let own = pairs.iter().zip(&self.layout.pairs).filter(|(pair, _)| pair.contains(&reading));
        self.tables.mean_square(reading) + own.map(of_pair).sum::<f64>()
    }

    /// Whether a row is at this level.
    #[inline]
    pub(super) fn is_at(&self, Apart { column, place }: Apart, cells: &[f64]) -> bool {
        let spans = &self.tables.spans[self.layout.readings[column].spans.clone()];
        let gap = cells[column].is_nan().then_some(spans.len());
        first_span(spans, cells[column]).or(gap) == Some(place)
    }

    /// Gives `take` each term, class and evidence of one row. A value that has no level gives none,
    /// and nor do its pairs.
    #[inline]
    pub(super) fn for_each_effect(
        &self,
        cells: &[f64],
        Scratch { spots, is_silent }: &mut Scratch,
        mut take: impl FnMut(usize, usize, f64),
    ) {
        let Tables { kinds, knots, spans, evidence, weights, places, pairs, pair_evidence, .. } =
            &self.tables;
        let classes = self.tables.intercepts.len();
        spots.clear();
        is_silent.clear();
        for silence in self.tables.silences.iter().filter(|own| self.is_at(own.at, cells)) {
            is_silent.resize(cells.len(), false);
            silence.columns.iter().for_each(|&column| is_silent[column] = true);
        }
        for (reading, own) in self.layout.readings.iter().enumerate() {
            let (start, cell) = (own.knots.start, self.read(own, cells[own.source]));
            let (knots, spans) = (&knots[own.knots.clone()], &spans[own.spans.clone()]);
            let found = kinds[reading].locate(knots, spans, cell);
            let found = found.filter(|_| is_silent.get(own.source) != Some(&true));
            if !pairs.is_empty() {
                let place =
                    |own: Between| own.blend(places[start + own.below], places[start + own.above]);
                spots.push(found.map(place).and_then(Between::bins));
            }
            let Some(found) = found else { continue };
            let at = |level: usize| &evidence[(start + level) * classes..][..classes];
            for (class, (&low, &high)) in at(found.below).iter().zip(at(found.above)).enumerate() {
                take(own.source, class, weights[reading] * found.blend(low, high));
            }
        }
        for (&[first, second], layout) in pairs.iter().zip(&self.layout.pairs) {
            let (Some(first), Some(second)) = (spots[first], spots[second]) else { continue };
            let at = |a: usize, b: usize| {
                &pair_evidence[(layout.cells.start + a * layout.width + b) * classes..][..classes]
            };
            let line = |a| {
                at(a, second.below)
                    .iter()
                    .zip(at(a, second.above))
                    .map(|(&low, &high)| second.blend(low, high))
            };
            for (class, (low, high)) in line(first.below).zip(line(first.above)).enumerate() {
                take(layout.term, class, first.blend(low, high));
            }
        }
    }

    /// A reading of a cell. A gap and a special value have gaps for calendar parts.
    #[inline]
    fn read(&self, reading: &ReadingLayout, cell: f64) -> f64 {
        if reading.part == Part::Value || cell.is_nan() {
            return cell;
        }
        let spans = &self.tables.spans[self.layout.readings[reading.source].spans.clone()];
        match first_span(spans, cell).map(|span| spans[span]) {
            Some([low, high]) if low.is_finite() && high.is_finite() => f64::NAN,
            _ => reading.part.of(reading.zone.local(cell)) as f64,
        }
    }
}
