//! The curvature that a gradient's pass leaves behind, and the answers that need nothing else.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::LocalRows;
use crate::error::Result;
use crate::linalg::Precision;
use crate::linear::loss::curvature;
use crate::linear::rows::hessian::HessianSum;
use crate::linear::rows::pass::Load;
use crate::linear::rows::query::{Quantity, Query};
use crate::linear::rows::rounded::RoundedRows;
use crate::linear::rows::sketch::Sketch;
use crate::linear::rows::tile::{Cells, Tile};
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::lock;
use crate::simd::*;

/// The curvature of every row, group after group, and where it was taken.
pub(super) struct Kept {
    pub point: Vec<f64>,
    pub caution: f64,
    pub lanes: Vec<Lanes>,
    sketch: OnceLock<Result<Sketch>>,
    /// Each row's curvature, summed over its scores.
    totals: OnceLock<Vec<Lanes>>,
}

impl LocalRows<'_> {
    pub(super) fn curvature(&self, query: &Query) -> Result<Arc<Kept>> {
        // Bits are compared, so that even a point with a NaN equals itself.
        let bits = bytemuck::cast_slice::<f64, u64>;
        let is_current = |kept: &&Arc<Kept>| {
            kept.caution == query.caution && bits(&kept.point) == bits(query.point)
        };
        loop {
            if let Some(kept) = lock(&self.kept).as_ref().filter(is_current) {
                return Ok(kept.clone());
            }
            self.gradient(
                &self.data,
                &Query { quantity: Quantity::Gradient, keeps_curvature: true, ..*query },
            )?;
        }
    }

    /// Adds up what `add` accumulates for each task. It hands each tile's curvature to its last
    /// argument, which keeps that if the query wants it.
    pub(super) fn sum_and_keep(
        &self,
        data: &Dataset,
        query: &Query,
        load: Load,
        add: impl Fn(Range<usize>, &mut [f64], &mut dyn FnMut(&[Lanes])) -> Result<()> + Sync,
    ) -> Result<Vec<f64>> {
        let (scores, mut kept) = (self.design.scores, Vec::new());
        let keeps_curvature = query.keeps_curvature && data.rows() == self.data.rows();
        if keeps_curvature {
            match lock(&self.kept).take().and_then(Arc::into_inner) {
                Some(old) => kept = old.lanes,
                None => {
                    ensure_memory("the curvature of the training rows", &[data.rows(), scores])?
                }
            }
            kept.resize(data.rows().div_ceil(LANES) * scores, Lanes::default());
        }
        let blocks = self.pass.tasks(data, load);
        let mut parts = blocks.zip_groups(&mut kept, scores).map(|(_, part)| part);
        let tasks = blocks.iter().map(move |rows| (rows, parts.next().unwrap_or_default()));
        let sums = self.context.sum(tasks, load.len, |(rows, mut kept), sums| {
            add(rows, sums, &mut |curvature| {
                if let Some(kept) = kept.split_off_mut(..curvature.len()) {
                    kept.copy_from_slice(curvature);
                }
            })
        })?;
        if keeps_curvature {
            let kept = Kept {
                point: query.point.to_vec(),
                caution: query.caution,
                lanes: kept,
                sketch: OnceLock::new(),
                totals: OnceLock::new(),
            };
            *lock(&self.kept) = Some(Arc::new(kept));
        }
        Ok(sums)
    }

    pub(super) fn block(&self, query: &Query) -> Result<Vec<f64>> {
        let (kept, scores) = (self.curvature(query)?, self.design.scores);
        let score = query.coordinates.first().map_or(0, |first| first / self.design.width());
        let totals = kept.totals.get_or_init(|| curvature::totals(&kept.lanes, scores));
        let diagonal = curvature::rough_diagonal(&kept.lanes, totals, score);
        let diagonal: &[f64] = bytemuck::cast_slice(&diagonal);
        let quota = diagonal.iter().sum::<f64>() * query.thinning as f64 / diagonal.len() as f64;
        let (mut chosen, mut factors, mut credit) = (Vec::new(), Vec::new(), 0.5);
        for (row, &value) in diagonal.iter().enumerate().filter(|&(_, &value)| value > 0.0) {
            credit += (value / quota).min(1.0);
            if credit >= 1.0 {
                credit -= 1.0;
                factors.resize(chosen.len() / LANES + 1, Lanes::default());
                factors[chosen.len() / LANES].0[chosen.len() % LANES] = value.max(quota);
                chosen.push(self.data.x.stored_row(row));
            }
        }
        let hessian = HessianSum::new(self.design, query.coordinates, query.precision);
        self.pass.sum(&self.data.select(&chosen), hessian.load(), |tile, state, sums| {
            let groups = state.rows.start / LANES..state.rows.end.div_ceil(LANES);
            hessian.add_block(tile, &factors[groups], sums);
        })
    }

    /// Sums tables of parameters over the tiles, given each one's kept curvature.
    fn sum_with_curvature(
        &self,
        query: &Query,
        add: impl Fn(&mut Tile, &[Lanes], &mut Panels, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let (kept, scores) = (self.curvature(query)?, self.design.scores);
        let load = Load::of_vectors(query.answer_len(self.design.width()));
        let mut sums = self.pass.sum(&self.data, load, |tile, state, sums| {
            state.spare.reshape(state.rows.len(), scores);
            add(tile, &kept.lanes[state.rows.start / LANES * scores..], &mut state.spare, sums);
        })?;
        sums.chunks_exact_mut(self.design.len()).for_each(|table| self.restore_layout(table));
        Ok(sums)
    }

    /// What `answer` makes of a sketch of the curvature, if one will do and nothing overflows.
    fn sketched(
        &self,
        query: &Query,
        answer: impl Fn(&Sketch, &RoundedRows) -> Result<Vec<f64>>,
    ) -> Result<Option<Vec<f64>>> {
        if query.precision == Precision::Double || !Sketch::suits(self.design) {
            return Ok(None);
        }
        let (rows, kept) = (self.rounded()?, self.curvature(query)?);
        let sketch = kept
            .sketch
            .get_or_init(|| Sketch::new(&kept.lanes, rows, query.accuracy, self.context));
        let sums = answer(sketch.as_ref().map_err(Clone::clone)?, rows)?;
        Ok(sums.iter().all(|sum| sum.is_finite()).then_some(sums))
    }

    pub(super) fn diagonal(&self, query: &Query) -> Result<Vec<f64>> {
        if let Some(sums) =
            self.sketched(query, |sketch, rows| sketch.diagonal(rows, self.context))?
        {
            return Ok(sums);
        }
        let len = self.design.len();
        self.sum_with_curvature(query, |tile, curvature, factors, sums| {
            curvature::diagonal(curvature, factors);
            tile.add_weighted_rows(Cells::Squared, factors, &mut sums[..len]);
            tile.add_weighted_rows(Cells::Plain, factors, &mut sums[len..]);
        })
    }

    pub(super) fn hessian_product(&self, query: &Query) -> Result<Vec<f64>> {
        let product = |sketch: &Sketch, rows: &RoundedRows| {
            sketch.product(rows, query.direction, self.context)
        };
        if let Some(sums) = self.sketched(query, product)? {
            return Ok(sums);
        }
        let direction = self.for_tiles(query.direction);
        self.sum_with_curvature(query, |tile, curvature, changes, sums| {
            tile.scores(&direction, changes);
            curvature::multiply(curvature, changes);
            tile.add_weighted_rows(Cells::Plain, changes, sums);
        })
    }
}
