//! A column cut into levels: its categories, or narrow bands of its ranks; then any special values
//! and tails of time, which stand apart; and lastly its gaps.
//!
//! Numbers are placed on a grid of the normal scores of their ranks. A ratio of densities is the
//! same on any such scale, but on this one a single bandwidth suits a skewed column, and a kernel
//! sum is a short convolution.
//!
//! A class may have a stretch of values to itself that is narrower than a band. So bands also end
//! where such a stretch does.

use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::Range;
use std::sync::LazyLock;

use super::calendar::Part;
use super::kind::{ColumnKind, first_span};
use crate::error::{Error, Result};
use crate::linalg::dot;
use crate::matrix::{Dataset, Matrix, Order};
use crate::naive_bayes::kde::samples::{Sample, Samples};
use crate::runtime::Context;

/// A step is half the bandwidth of a million rows.
pub(super) const STEPS_PER_UNIT: f64 = 32.0;
/// The step of the median. The grid ends five standard deviations either side.
pub(super) const MIDDLE: usize = 160;
pub(super) const STEPS: usize = 2 * MIDDLE + 1;

/// Fewer values of a rare class can lie side by side by chance.
const SHORTEST_STRETCH: usize = 4;

/// The share of a normal distribution that lies below the upper edge of each step but the last.
static EDGES: LazyLock<[f64; STEPS - 1]> = LazyLock::new(|| {
    let edge = |step| normal_score(step) + 0.5 / STEPS_PER_UNIT;
    std::array::from_fn(|step| 0.5 * libm::erfc(-edge(step) * FRAC_1_SQRT_2))
});

fn normal_score(step: usize) -> f64 {
    (step as f64 - MIDDLE as f64) / STEPS_PER_UNIT
}

pub(super) struct Levels {
    /// The column that is read, and what is read from it.
    pub source: usize,
    pub part: Part,
    pub kind: ColumnKind,
    /// The value that stands for each level. They rise, and end with NaN for each span and the gaps.
    pub knots: Vec<f64>,
    /// The lowest and highest cell of each level that stands apart. Some may hold no rows.
    pub spans: Vec<[f64; 2]>,
    /// Each level's share of the weight.
    pub shares: Vec<f64>,
    pub of_row: Vec<u32>,
    /// Where each level of numbers is on the grid. Categories have no order, and so no steps.
    pub steps: Vec<usize>,
    /// The runs of levels that hold all the values of one class, and none of any other.
    pub stretches: Vec<Range<usize>>,
}

impl Levels {
    pub fn new(data: &Dataset, column: usize, kind: ColumnKind, context: &Context) -> Result<Self> {
        let sorted = Samples::pooled(data, column, context)?;
        let cells = data.x.column(column);
        let (mut knots, mut tops, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        let mut stretches = Vec::new();
        match kind {
            ColumnKind::Category => {
                knots.extend(sorted.get(0)?.values.chunk_by(|a, b| a == b).map(|ties| ties[0]));
                tops.clone_from(&knots);
            }
            ColumnKind::Number => {
                let sample = sorted.get(0)?;
                stretches = one_class_stretches(sample, &cells, data);
                for RankBand { step, low, high } in bands(sample, &stretches) {
                    knots.push(low.midpoint(high));
                    tops.push(high);
                    steps.push(step);
                }
            }
        }
        knots.push(f64::NAN);

        let level_of = |value: f64| match value.is_nan() {
            true => tops.len(),
            false => tops.partition_point(|&top| top < value),
        };
        let values = sorted.get(0)?.values;
        let to_levels =
            |own: &Range<usize>| level_of(values[own.start])..level_of(values[own.end - 1]) + 1;
        let stretches = stretches.iter().map(to_levels).collect();
        let of_row: Vec<u32> = cells.iter().map(|&cell| level_of(cell) as u32).collect();
        let (shares, part, spans) = (shares(&of_row, knots.len(), data), Part::Value, Vec::new());
        Ok(Self { source: column, part, kind, knots, spans, shares, of_row, steps, stretches })
    }

    /// The levels of other `cells` than the column has, one for each row.
    pub fn of_cells(
        data: &Dataset,
        source: usize,
        cells: impl Iterator<Item = f64>,
        kind: ColumnKind,
        context: &Context,
    ) -> Result<Self> {
        let mut stored = vec![f64::NAN; data.x.stored_rows()];
        cells.enumerate().for_each(|(row, cell)| stored[data.x.stored_row(row)] = cell);
        let x = Matrix::new(&stored, stored.len(), 1, Order::ColumnMajor)?;
        match Self::new(&data.with_values(x), 0, kind, context) {
            Err(Error::ColumnOverflow { .. }) => Err(Error::ColumnOverflow { column: source }),
            levels => Ok(Self { source, ..levels? }),
        }
    }

    /// Numbers, among whose ranks the cells in the spans of `codes` do not count.
    pub fn with_codes(
        data: &Dataset,
        source: usize,
        cells: &[f64],
        codes: &[[f64; 2]],
        context: &Context,
    ) -> Result<Self> {
        let plain = cells.iter().map(|&cell| first_span(codes, cell).map_or(cell, |_| f64::NAN));
        let mut own = Self::of_cells(data, source, plain, ColumnKind::Number, context)?;
        let first = own.steps.len() as u32;
        for (level, &cell) in own.of_row.iter_mut().zip(cells).filter(|own| *own.0 == first) {
            *level += first_span(codes, cell).unwrap_or(codes.len()) as u32;
        }
        own.knots.resize(own.len() + codes.len(), f64::NAN);
        Ok(Self { shares: shares(&own.of_row, own.len(), data), spans: codes.to_vec(), ..own })
    }

    /// Adds a level for the times before the `first`, and one for those after the `last`.
    pub fn add_tails(&mut self, [first, last]: [f64; 2]) {
        let gaps = self.len() - 1;
        // With room to spare, since a time in another unit may be rounded otherwise.
        self.spans.extend([
            [f64::NEG_INFINITY, (first - 1.5).min(first.next_down())],
            [(last + 1.5).max(last.next_up()), f64::INFINITY],
        ]);
        self.knots.extend([f64::NAN; 2]);
        self.shares.splice(gaps..gaps, [0.0; 2]);
        self.of_row.iter_mut().filter(|level| **level as usize == gaps).for_each(|own| *own += 2);
    }

    /// Whether there are levels before and after the training range.
    pub fn has_tails(&self) -> bool {
        self.spans.last().is_some_and(|span| span[1] == f64::INFINITY)
    }

    /// Gives all the times of a column that [`Self::has_tails`] one level, within its range or not.
    pub fn flatten(&mut self) {
        let (knotted, gaps) = (self.knotted(), self.len() - 1);
        for level in &mut self.of_row {
            let tails = if *level as usize == gaps { 2 } else { 0 };
            *level = level.saturating_sub(knotted as u32 - 1) - tails;
        }
        self.shares.drain(gaps - 2..gaps);
        let timed = self.shares[..knotted].iter().sum();
        self.shares.splice(..knotted, [timed]);
        self.knots.truncate(gaps - 1);
        self.knots.drain(1..knotted);
        self.spans.truncate(self.spans.len() - 2);
        (self.steps, self.stretches) = (vec![MIDDLE], Vec::new());
    }

    /// How many of the first levels have a knot.
    pub fn knotted(&self) -> usize {
        self.len() - self.spans.len() - 1
    }

    /// The first level with a knot that brings those levels to this share of their weight.
    pub fn quantile(&self, share: f64) -> usize {
        let shares = &self.shares[..self.knotted()];
        // Shares that are equal but for rounding must fall on the same side.
        let mut rest = (share - 1e-9) * shares.iter().sum::<f64>();
        let is_reached = |own: &f64| {
            rest -= own;
            rest <= 0.0
        };
        shares.iter().position(is_reached).unwrap_or(0)
    }

    pub fn len(&self) -> usize {
        self.knots.len()
    }

    /// Whether the column is numbers that vary.
    pub fn is_ordered(&self) -> bool {
        self.steps.len() > 1
    }

    /// How many levels hold any rows.
    pub fn held(&self) -> usize {
        self.len() - self.shares[self.knotted()..].iter().filter(|&&share| share == 0.0).count()
    }

    /// The probability that two rows have the same level.
    pub fn chance_of_a_tie(&self) -> f64 {
        dot(&self.shares, &self.shares)
    }
}

fn shares(of_row: &[u32], len: usize, data: &Dataset) -> Vec<f64> {
    let mut shares = vec![0.0; len];
    for (row, &level) in of_row.iter().enumerate() {
        shares[level as usize] += data.weight(row);
    }
    let total: f64 = shares.iter().sum();
    // However light its rows, a level that holds any has a share.
    for share in shares.iter_mut().filter(|share| **share > 0.0) {
        *share = (*share / total).max(f64::MIN_POSITIVE);
    }
    shares
}

/// The values whose ranks fall on one step of the grid.
struct RankBand {
    step: usize,
    low: f64,
    high: f64,
}

/// Where in the sorted `sample` of the `cells` a class has all its values, and no other has any.
fn one_class_stretches(sample: Sample, cells: &[f64], data: &Dataset) -> Vec<Range<usize>> {
    let mut classes = vec![(f64::INFINITY, f64::NEG_INFINITY, 0.0); data.n_classes()];
    for (row, &cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_nan()) {
        let (low, high, weight) = &mut classes[data.class(row)];
        *weight += data.weight(row);
        if cell < *low || cell > *high {
            (*low, *high) = (low.min(cell), high.max(cell));
        }
    }
    let (total, all) = (sample.total(), classes.iter().map(|class| class.2).sum::<f64>());
    let stretch = |&(low, high, weight): &(f64, f64, f64)| {
        let start = sample.values.partition_point(|&value| value < low);
        let range = start..start + sample.values[start..].partition_point(|&value| value <= high);
        let own = sample.slice(range.clone());
        let is_long = own.values.chunk_by(|a, b| a == b).nth(SHORTEST_STRETCH - 1).is_some();
        (is_long && own.total() / total <= (1.0 + 1e-9) * weight / all).then_some(range)
    };
    classes.iter().filter_map(stretch).collect()
}

/// Tied values share their middle rank. The values either side of a stretch's end get a band each,
/// so that a table can change between them.
fn bands(sample: Sample, stretches: &[Range<usize>]) -> Vec<RankBand> {
    let mut ends = Vec::from_iter(stretches.iter().flat_map(|own| [own.start, own.end]));
    ends.sort_unstable_by(|a, b| b.cmp(a));
    let (total, mut bands) = (sample.total(), Vec::<RankBand>::new());
    let (mut start, mut below, mut step, mut was_at_end) = (0, 0.0, 0, false);
    for ties in sample.values.chunk_by(|a, b| a == b) {
        let weight = sample.slice(start..start + ties.len()).total();
        while EDGES.get(step).is_some_and(|edge| edge * total < below + 0.5 * weight) {
            step += 1;
        }
        while ends.pop_if(|end| *end < start).is_some() {}
        let is_at_end = ends.last().is_some_and(|&end| end <= start + ties.len());
        match bands.last_mut() {
            Some(band) if band.step == step && !is_at_end && !was_at_end => band.high = ties[0],
            _ => bands.push(RankBand { step, low: ties[0], high: ties[0] }),
        }
        (start, below, was_at_end) = (start + ties.len(), below + weight, is_at_end);
    }
    bands
}
