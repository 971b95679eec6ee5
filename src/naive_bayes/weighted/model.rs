//! The fitted tables, and the predictions that are read from them.

use std::borrow::Cow;

use super::kind::{Between, ColumnKind};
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
#[derive(Debug, Clone)]
pub(crate) struct Tables<'a> {
    pub intercepts: Cow<'a, [f64]>,
    pub weights: Cow<'a, [f64]>,
    pub kinds: Cow<'a, [ColumnKind]>,
    /// Where each column's levels start, and lastly how many levels there are.
    pub starts: Cow<'a, [usize]>,
    /// The value at each level. A column's knots rise, and end with NaN for its gaps.
    pub knots: Cow<'a, [f64]>,
    /// Each level's share of the training weight.
    pub shares: Cow<'a, [f64]>,
    /// Each level's evidence for each class.
    pub evidence: Cow<'a, [f64]>,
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
}

impl<'a> WeightedNb<'a> {
    /// Checks the shapes. The tables may be long, so their values are checked as they are used.
    pub(crate) fn new(tables: Tables<'a>) -> Result<Self> {
        let Tables { intercepts, weights, kinds, starts, knots, shares, evidence } = &tables;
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
        Ok(Self { tables })
    }

    /// How strongly each column counts, where 1 is as strongly as in plain naive Bayes.
    pub fn weights(&self) -> &[f64] {
        &self.tables.weights
    }

    /// Each class's score before any evidence, which gives the classes' shares of the training weight.
    pub fn intercepts(&self) -> &[f64] {
        &self.tables.intercepts
    }

    /// What each cell adds to each class's score, shaped (rows, classes, columns).
    pub fn feature_evidence(&self, x: &Matrix, context: &Context) -> Result<Vec<f64>> {
        let (classes, columns) = (self.intercepts().len(), x.columns());
        ensure_memory("a table of rows by classes by columns", &[x.rows(), classes, columns])?;
        let mut out = vec![0.0; x.rows() * classes * columns];
        self.workload(x, classes * columns)?.run(&mut out, context, |rows, out, scratch| {
            x.ensure_finite(rows.clone(), true)?;
            let cells = x.read_rows(rows, scratch).chunks_exact(columns);
            for (cells, out) in cells.zip(out.chunks_exact_mut(classes * columns)) {
                for (column, &cell) in cells.iter().enumerate() {
                    for (class, effect) in self.effects(column, cell).enumerate() {
                        out[class * columns + column] = effect;
                    }
                }
            }
            if out.iter().all(|effect| effect.is_finite()) { Ok(()) } else { Err(NOT_FINITE) }
        })?;
        Ok(out)
    }

    fn workload(&self, x: &Matrix, width: usize) -> Result<Workload> {
        ensure_size("a row of X", x.columns(), self.weights().len())?;
        let classes = self.intercepts().len();
        Ok(Workload {
            rows: x.rows(),
            width,
            tile_rows: tile_rows(x.columns() + classes),
            cycles_per_row: x.columns() * (SEARCH_CYCLES + 2 * classes),
        })
    }

    /// A cell's weighted evidence for each class, or none at all for a value that has no level.
    #[inline]
    fn effects(&self, column: usize, cell: f64) -> impl Iterator<Item = f64> {
        let Tables { kinds, starts, knots, evidence, weights, .. } = &self.tables;
        let (classes, weight) = (self.intercepts().len(), weights[column]);
        let at = |level: usize| &evidence[(starts[column] + level) * classes..][..classes];
        let knots = &knots[starts[column]..starts[column + 1] - 1];
        let (lows, highs, fraction) = match kinds[column].locate(knots, cell) {
            Some(Between { below, above, fraction }) => (at(below), at(above), fraction),
            None => Default::default(),
        };
        lows.iter().zip(highs).map(move |(low, high)| weight * (low + fraction * (high - low)))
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
        workload.run(out, context, |rows, out, (cells, scores): &mut (Vec<f64>, Panels)| {
            x.ensure_finite(rows.clone(), true)?;
            scores.reshape(rows.len(), self.intercepts().len());
            scores.fill(0.0);
            for (row, cells) in x.read_rows(rows, cells).chunks_exact(x.columns()).enumerate() {
                for (column, &cell) in cells.iter().enumerate() {
                    for (class, effect) in self.effects(column, cell).enumerate() {
                        *scores.cell_mut(row, class) += effect;
                    }
                }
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
