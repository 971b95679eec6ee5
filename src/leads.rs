//! Many two-class linear models, scored on the same rows with one product.

use std::borrow::Cow;
use std::ops::Range;

use crate::error::Result;
use crate::linalg::products;
use crate::matrix::Matrix;
use crate::memory::{ensure_memory, zeros};
use crate::response::Workload;
use crate::runtime::{Context, is_worth_threads, spans};
use crate::simd::*;

/// By how much a model's second class leads its first: `x · (second - first) + intercept`.
#[derive(Clone, Copy)]
pub(crate) struct Lead<'a> {
    /// `None` if the first class always scores zero.
    pub first: Option<&'a [f64]>,
    pub second: &'a [f64],
    pub intercept: f64,
}

impl<'a> Lead<'a> {
    #[inline(always)]
    fn weight(&self, column: usize) -> f64 {
        self.second[column] - self.first.map_or(0.0, |first| first[column])
    }

    fn weights(&self) -> Cow<'a, [f64]> {
        match self.first {
            Some(_) => (0..self.second.len()).map(|column| self.weight(column)).collect(),
            None => self.second.into(),
        }
    }
}

/// The weights of all models, in the order that suits the rows.
enum Weights<'a> {
    /// For a few sparse rows, which would not repay a pass over the weights.
    InPlace,
    /// For many, so that an entry finds all its weights together.
    ByColumn(Vec<f64>),
    /// For dense rows.
    ByModel(Vec<Cow<'a, [f64]>>),
}

/// Models with the same number of weights.
pub(crate) struct Leads<'a> {
    leads: &'a [Lead<'a>],
    weights: Weights<'a>,
    pub workload: Workload,
}

impl<'a> Leads<'a> {
    /// Readies at least one model for as many rows and entries as `x` has.
    pub fn new(
        leads: &'a [Lead<'a>],
        x: &Matrix,
        is_sparse: bool,
        context: &Context,
    ) -> Result<Self> {
        let (count, columns) = (leads.len(), leads[0].second.len());
        let weights = if !is_sparse {
            let copies = leads.iter().filter(|lead| lead.first.is_some()).count();
            ensure_memory("the weights of all labels", &[copies, columns])?;
            Weights::ByModel(leads.iter().map(Lead::weights).collect())
        } else if x.rows() * x.values_per_row() >= columns {
            Weights::ByColumn(by_column(leads, columns, context)?)
        } else {
            Weights::InPlace
        };
        let workload = Workload {
            rows: x.rows(),
            width: count,
            tile_rows: match is_sparse {
                true => tile_rows(x.values_per_row() + count),
                false => streamed_rows(x, count),
            },
            cycles_per_row: x.values_per_row() * (3 + count / 2) + 4 * count,
        };
        workload.ensure_tiles(4 * x.values_per_row() + count)?;
        Ok(Self { leads, weights, workload })
    }

    /// Writes each lead for each of `rows`, and says whether every product is finite.
    pub fn score(
        &self,
        x: &Matrix,
        rows: Range<usize>,
        out: &mut [f64],
        (tile, scores): &mut (Panels, Panels),
    ) -> bool {
        let count = self.leads.len();
        if let Weights::ByModel(weights) = &self.weights {
            tile.load(x, rows);
            products(tile, &Vec::from_iter(weights.iter().map(|own| &**own)), scores);
            scores.write_rows(out);
        } else if let Some(sparse) = x.sparse() {
            vectorized!(_ => {
                for (row, out) in rows.zip(out.chunks_exact_mut(count)) {
                    out.fill(0.0);
                    for (column, value) in sparse.entries(x.stored_row(row)) {
                        self.add_entry(column, value, out);
                    }
                }
            });
        }
        let is_finite = out.iter().fold(true, |all, score| all & score.is_finite());
        for out in out.chunks_exact_mut(count) {
            out.iter_mut().zip(self.leads).for_each(|(score, lead)| *score += lead.intercept);
        }
        is_finite
    }

    /// Both orders of the weights give the same bits.
    #[inline(always)]
    fn add_entry(&self, column: usize, value: f64, out: &mut [f64]) {
        if let Weights::ByColumn(table) = &self.weights {
            let weights = &table[column * out.len()..][..out.len()];
            out.iter_mut().zip(weights).for_each(|(score, weight)| *score += value * weight);
        } else {
            let terms = out.iter_mut().zip(self.leads);
            terms.for_each(|(score, lead)| *score += value * lead.weight(column));
        }
    }
}

fn by_column(leads: &[Lead], columns: usize, context: &Context) -> Result<Vec<f64>> {
    /// Columns to a task, whose part of the table then stays in the cache.
    const BAND: usize = 128;
    let count = leads.len();
    ensure_memory("the weights of all labels", &[count, columns])?;
    let mut table = zeros(count * columns);
    let bands = spans(0..columns, BAND).zip(table.chunks_mut(BAND * count));
    context.for_each(is_worth_threads(4 * count * columns), bands, |(band, part)| {
        for (model, lead) in leads.iter().enumerate() {
            let weights = part[model..].iter_mut().step_by(count);
            weights.zip(band.clone()).for_each(|(weight, column)| *weight = lead.weight(column));
        }
        Ok(())
    })?;
    Ok(table)
}
