//! The fitted model, and its predictions.

use std::collections::BTreeSet;

use super::lookup::{Apart, Lookup, NOT_FINITE};
use crate::error::{Error, Result, ensure_size};
use crate::matrix::Matrix;
use crate::memory::ensure_memory;
use crate::response::{Respond, Response, Workload};
use crate::runtime::Context;
use crate::simd::{Panels, tile_rows};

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
    pub(crate) main: Lookup<'a>,
    pub(crate) forecast: Option<Box<Forecast<'a>>>,
    /// Those of both.
    interactions: Vec<[usize; 2]>,
}

/// The [`forecast`](super::forecast), which answers for a row at any of its `switches`.
#[derive(Debug, Clone)]
pub(crate) struct Forecast<'a> {
    pub switches: Vec<Apart>,
    /// Its intercepts are not used, since they are the class shares too.
    pub lookup: Lookup<'a>,
}

impl<'a> WeightedNb<'a> {
    pub(crate) fn new(mut main: Lookup<'a>, forecast: Option<Forecast<'a>>) -> Result<Self> {
        let mut forecast = forecast.map(Box::new);
        let fits = forecast.iter().map(|own| &own.lookup).chain([&main]);
        let pairs = BTreeSet::from_iter(fits.flat_map(|own| own.layout.interactions()));
        let interactions = Vec::from_iter(pairs);
        if let Some(Forecast { switches, lookup }) = forecast.as_deref_mut() {
            let shape = |own: &Lookup| (own.layout.columns, own.tables.intercepts.len());
            if !switches.iter().all(|&own| main.has(own)) || shape(lookup) != shape(&main) {
                return Err(Error::CorruptModel("the forecast is of other columns or classes"));
            }
            lookup.layout.number_terms(&interactions);
        }
        main.layout.number_terms(&interactions);
        Ok(Self { main, forecast, interactions })
    }

    /// How strongly each column counts, where 1 is as strongly as in plain naive Bayes.
    pub fn weights(&self) -> &[f64] {
        &self.main.tables.weights[..self.main.layout.columns]
    }

    /// Each class's score before any evidence, which gives the classes' shares of the training weight.
    pub fn intercepts(&self) -> &[f64] {
        &self.main.tables.intercepts
    }

    /// The pairs of columns that the model has learnt, in the order of the columns.
    pub fn interactions(&self) -> &[[usize; 2]] {
        &self.interactions
    }

    /// What each column, and then each pair, adds to each class's score, shaped (rows, classes, terms).
    pub fn feature_evidence(&self, x: &Matrix, context: &Context) -> Result<Vec<f64>> {
        let (classes, terms) = (self.intercepts().len(), x.columns() + self.interactions().len());
        ensure_memory("a table of rows by classes by columns", &[x.rows(), classes, terms])?;
        let mut out = vec![0.0; x.rows() * classes * terms];
        self.workload(x, classes * terms)?.run(
            &mut out,
            context,
            |rows, out, (scratch, room)| {
                x.ensure_finite(rows.clone(), true)?;
                let cells = x.read_rows(rows, scratch).chunks_exact(x.columns());
                for (cells, out) in cells.zip(out.chunks_exact_mut(classes * terms)) {
                    self.lookup(cells).for_each_effect(cells, room, |term, class, effect| {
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
            cycles_per_row: self.main.cycles(),
        })
    }

    /// The tables that answer for a row.
    #[inline]
    fn lookup(&self, cells: &[f64]) -> &Lookup<'a> {
        match self.forecast.as_deref() {
            Some(own) if own.switches.iter().any(|&at| self.main.is_at(at, cells)) => &own.lookup,
            _ => &self.main,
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
        workload.run(out, context, |rows, out, (cells, room, scores): &mut (_, _, Panels)| {
            x.ensure_finite(rows.clone(), true)?;
            scores.reshape(rows.len(), self.intercepts().len());
            scores.fill(0.0);
            for (row, cells) in x.read_rows(rows, cells).chunks_exact(x.columns()).enumerate() {
                self.lookup(cells).for_each_effect(cells, room, |_, class, effect| {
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
