//! The curvature that a gradient's pass leaves behind, and the answers that need nothing else.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::pass::Load;
use super::sample::Sample;
use super::single::{SingleRows, Sketch};
use super::tile::Tile;
use super::{Cells, HessianSum, LocalRows, Quantity, Query};
use crate::error::Result;
use crate::linalg::Precision;
use crate::matrix::{Dataset, Matrix};
use crate::memory::ensure_memory;
use crate::runtime::lock;
use crate::simd::*;
use crate::solver::Shortcut;
use crate::solver::loss::curvature;

/// The curvature of every row, group after group, and where it was taken.
pub(super) struct CachedCurvature {
    pub point: Vec<f64>,
    pub caution: f64,
    pub lanes: Vec<Lanes>,
    sketch: OnceLock<Result<Sketch>>,
    /// Each row's curvature, summed over its scores.
    totals: OnceLock<Vec<Lanes>>,
    /// The last [`Sample::for_products`], and its accuracy.
    sample: Mutex<Option<(f64, Arc<Sample>)>>,
}

impl CachedCurvature {
    fn sample(&self, x: &Matrix, accuracy: f64) -> Result<Arc<Sample>> {
        let mut last = lock(&self.sample);
        if let Some((_, sample)) = last.as_ref().filter(|own| own.0 == accuracy) {
            return Ok(Arc::clone(sample));
        }
        *last = None;
        ensure_memory("a sample of the training rows", &[x.rows(), 2])?;
        let sample = Arc::new(Sample::for_products(x, &self.lanes, accuracy));
        *last = Some((accuracy, Arc::clone(&sample)));
        Ok(sample)
    }
}

impl LocalRows<'_> {
    pub(super) fn cached_curvature(&self, query: &Query) -> Option<Arc<CachedCurvature>> {
        // Bits are compared, so that even a point with a NaN equals itself.
        let bits = bytemuck::cast_slice::<f64, u64>;
        let cached = lock(&self.cached).clone();
        cached.filter(|own| own.caution == query.caution && bits(&own.point) == bits(query.point))
    }

    pub(super) fn curvature(&self, query: &Query) -> Result<Arc<CachedCurvature>> {
        let gradient = Query { quantity: Quantity::Gradient, caches_curvature: true, ..*query };
        loop {
            match self.cached_curvature(query) {
                Some(cached) => return Ok(cached),
                None => self.gradient(&self.data, &gradient)?,
            };
        }
    }

    /// Adds up what `add` accumulates for each task. It hands each tile's curvature to its last
    /// argument, which caches that if the query wants it.
    pub(super) fn sum_and_cache(
        &self,
        data: &Dataset,
        query: &Query,
        load: Load,
        add: impl Fn(Range<usize>, &mut [f64], &mut dyn FnMut(&[Lanes])) -> Result<()> + Sync,
    ) -> Result<Vec<f64>> {
        let (scores, mut cached) = (self.design.scores, Vec::new());
        let caches_curvature = query.caches_curvature && data.rows() == self.data.rows();
        if caches_curvature {
            match lock(&self.cached).take().and_then(Arc::into_inner) {
                Some(old) => cached = old.lanes,
                None => {
                    ensure_memory("the curvature of the training rows", &[data.rows(), scores])?
                }
            }
            cached.resize(data.rows().div_ceil(LANES) * scores, Lanes::default());
        }
        let blocks = self.tasks(data, load);
        let mut parts = blocks.zip_groups(&mut cached, scores).map(|(_, part)| part);
        let tasks = blocks.iter().map(move |rows| (rows, parts.next().unwrap_or_default()));
        let sums = self.context.sum(tasks, load.len, |(rows, mut cached), sums| {
            add(rows, sums, &mut |curvature| {
                if let Some(cached) = cached.split_off_mut(..curvature.len()) {
                    cached.copy_from_slice(curvature);
                }
            })
        })?;
        if caches_curvature {
            let cached = CachedCurvature {
                point: query.point.to_vec(),
                caution: query.caution,
                lanes: cached,
                sketch: OnceLock::new(),
                totals: OnceLock::new(),
                sample: Mutex::default(),
            };
            *lock(&self.cached) = Some(Arc::new(cached));
        }
        Ok(sums)
    }

    pub(super) fn block(&self, query: &Query) -> Result<Vec<f64>> {
        let (cached, scores) = (self.curvature(query)?, self.design.scores);
        let score = query.coordinates.first().map_or(0, |first| first / self.design.width());
        let totals = cached.totals.get_or_init(|| curvature::totals(&cached.lanes, scores));
        let diagonal = curvature::score_diagonal(&cached.lanes, totals, score);
        let Sample { rows, curvature } =
            Sample::new(&self.data.x, &diagonal, query.thinning as f64);
        let hessian = HessianSum::new(self.design, query.coordinates, query.precision);
        self.pass(&self.data.select(&rows), hessian.load(), |tile, state, sums| {
            let groups = state.rows.start / LANES..state.rows.end.div_ceil(LANES);
            hessian.add_block(tile, &curvature[groups], sums);
        })
    }

    /// Sums tables of parameters over the tiles, given each one's cached curvature.
    fn sum_with_curvature(
        &self,
        query: &Query,
        add: impl Fn(&mut Tile, &[Lanes], &mut Panels, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let (cached, scores) = (self.curvature(query)?, self.design.scores);
        let load = Load::of_vectors(query.answer_len(self.design.width()));
        let sample = (scores == 1 && !self.design.is_sparse && Shortcut::CurvedRows.is_on())
            .then(|| cached.sample(&self.data.x, query.accuracy))
            .transpose()?;
        let (data, curvature) = match sample.as_deref() {
            Some(Sample { rows, curvature }) => (self.data.select(rows), curvature),
            None => (self.data, &cached.lanes),
        };
        let mut sums = self.pass(&data, load, |tile, state, sums| {
            state.spare.reshape(state.rows.len(), scores);
            add(tile, &curvature[state.rows.start / LANES * scores..], &mut state.spare, sums);
        })?;
        sums.chunks_exact_mut(self.design.len()).for_each(|table| self.restore_layout(table));
        Ok(sums)
    }

    /// What `answer` makes of a sketch of the curvature, if one will do and nothing overflows.
    fn sketched(
        &self,
        query: &Query,
        answer: impl Fn(&Sketch, &SingleRows) -> Result<Vec<f64>>,
    ) -> Result<Option<Vec<f64>>> {
        if query.precision == Precision::Double {
            return Ok(None);
        }
        let (rows, cached) = (self.single_rows()?, self.curvature(query)?);
        let sketch = cached
            .sketch
            .get_or_init(|| Sketch::new(&cached.lanes, rows, query.accuracy, self.context));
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
        let product = |sketch: &Sketch, rows: &SingleRows| {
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
