//! The fitted tables, and the predictions that are read from them.

use std::borrow::Cow;

use super::calendar::{ClockChange, Part};
use super::kind::{Between, ColumnKind, first_span};
use super::layout::{Layout, ReadingLayout};
use crate::error::{Error, Result, ensure_size};
use crate::matrix::Matrix;
use crate::memory::ensure_memory;
use crate::response::{Respond, Response, Workload};
use crate::runtime::Context;
use crate::simd::{Panels, tile_rows};

/// About what finding one cell's level costs.
const SEARCH_CYCLES: usize = 40;
const NOT_FINITE: Error = Error::CorruptModel("a weight, an intercept or a table is not finite");

/// Everything that defines a [`WeightedNb`].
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
}

/// Kernel naive Bayes with a learnt weight for each column, whose probabilities can be trusted.
///
/// ```
/// use ferrofit::{Classifier, Context, Dataset, Matrix, Order, WeightedNb, WeightedNbParams};
///
/// // The first column tells the classes apart, and the second is constant.
/// let cells: Vec<f64> = (0..40).flat_map(|row| [f64::from(row), 1.0]).collect();
/// let classes: Vec<u32> = (0..40).map(|row| row / 20).collect();
/// let x = Matrix::new(&cells, 40, 2, Order::RowMajor)?;
///
/// let (data, context) = (Dataset::new(x, &classes, 2)?, Context::default());
/// let model = WeightedNb::fit(&data, &WeightedNbParams::default(), &context)?;
/// assert_eq!(model.predict(&x, &context)?, classes);
/// assert_eq!(model.weights()[1], 0.0);
/// # Ok::<(), ferrofit::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct WeightedNb<'a> {
    pub(crate) tables: Tables<'a>,
    layout: Layout,
}

impl<'a> WeightedNb<'a> {
    /// Checks the shapes. The tables may be long, so their values are checked as they are used.
    pub(crate) fn new(tables: Tables<'a>) -> Result<Self> {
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
        Ok(Self { layout: Layout::new(&tables)?, tables })
    }

    /// How strongly each column counts, where 1 is as strongly as in plain naive Bayes.
    pub fn weights(&self) -> &[f64] {
        &self.tables.weights[..self.layout.columns]
    }

    /// Each class's score before any evidence, which gives the classes' shares of the training weight.
    pub fn intercepts(&self) -> &[f64] {
        &self.tables.intercepts
    }

    /// The pairs of columns that the model has learnt, in the order of the columns.
    pub fn interactions(&self) -> &[[usize; 2]] {
        &self.layout.interactions
    }

    /// What each column, and then each pair, adds to each class's score, shaped (rows, classes, terms).
    pub fn feature_evidence(&self, x: &Matrix, context: &Context) -> Result<Vec<f64>> {
        let (classes, terms) = (self.intercepts().len(), x.columns() + self.interactions().len());
        ensure_memory("a table of rows by classes by columns", &[x.rows(), classes, terms])?;
        let mut out = vec![0.0; x.rows() * classes * terms];
        self.workload(x, classes * terms)?.run(
            &mut out,
            context,
            |rows, out, (scratch, spots)| {
                x.ensure_finite(rows.clone(), true)?;
                let cells = x.read_rows(rows, scratch).chunks_exact(x.columns());
                for (cells, out) in cells.zip(out.chunks_exact_mut(classes * terms)) {
                    self.for_each_effect(cells, spots, |term, class, effect| {
                        out[class * terms + term] += effect
                    });
                }
                if out.iter().all(|effect| effect.is_finite()) { Ok(()) } else { Err(NOT_FINITE) }
            },
        )?;
        Ok(out)
    }

    fn workload(&self, x: &Matrix, width: usize) -> Result<Workload> {
        ensure_size("a row of X", x.columns(), self.weights().len())?;
        let classes = self.intercepts().len();
        Ok(Workload {
            rows: x.rows(),
            width,
            tile_rows: tile_rows(x.columns() + classes),
            cycles_per_row: self.layout.readings.len() * (SEARCH_CYCLES + 2 * classes)
                + self.layout.pairs.len() * (10 + 4 * classes),
        })
    }

    /// Gives `take` each term, class and evidence of one row. A value that has no level gives none,
    /// and nor do its pairs. `spots` is room for where the cells lie among their bins.
    #[inline]
    fn for_each_effect(
        &self,
        cells: &[f64],
        spots: &mut Vec<Option<Between>>,
        mut take: impl FnMut(usize, usize, f64),
    ) {
        let Tables { kinds, knots, spans, evidence, weights, places, pairs, pair_evidence, .. } =
            &self.tables;
        let classes = self.intercepts().len();
        spots.clear();
        for (reading, own) in self.layout.readings.iter().enumerate() {
            let (start, cell) = (own.knots.start, self.read(own, cells[own.source]));
            let (knots, spans) = (&knots[own.knots.clone()], &spans[own.spans.clone()]);
            let found = kinds[reading].locate(knots, spans, cell);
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
                &pair_evidence[(layout.start + a * layout.width + b) * classes..][..classes]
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

impl Respond for WeightedNb<'_> {
    fn width(&self, response: Response) -> usize {
        response.width(self.intercepts().len(), self.intercepts().len())
    }

    fn respond(
        &self,
        x: &Matrix,
        response: Response,
        out: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        let workload = self.workload(x, self.width(response))?;
        workload.run(out, context, |rows, out, (cells, spots, scores): &mut (_, _, Panels)| {
            x.ensure_finite(rows.clone(), true)?;
            scores.reshape(rows.len(), self.intercepts().len());
            scores.fill(0.0);
            for (row, cells) in x.read_rows(rows, cells).chunks_exact(x.columns()).enumerate() {
                self.for_each_effect(cells, spots, |_, class, effect| {
                    *scores.cell_mut(row, class) += effect
                });
            }
            if !scores.is_finite() {
                return Err(NOT_FINITE);
            }
            for group in 0..scores.groups() {
                for (lanes, intercept) in scores.group_mut(group).iter_mut().zip(self.intercepts())
                {
                    lanes.0.iter_mut().for_each(|score| *score += intercept);
                }
            }
            response.write(scores, out);
            Ok(())
        })
    }
}
