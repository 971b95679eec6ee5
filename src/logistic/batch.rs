//! Sums over rows in memory, a tile at a time.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::columns::{ColumnHessian, Columns};
use super::frame::Frame;
use super::loss::{self, Curvature, Labels};
use super::restricted::Restriction;
use super::rows::{Quantity, Query, Rows};
use super::tile::{Buffers, Tile};
use crate::error::{Result, ensure_size};
use crate::linalg::transposed;
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::optim::{Explicit, Quadratic};
use crate::runtime::{Blocks, Context, lock, spans};
use crate::simd::*;

pub(crate) struct Batch<'a> {
    data: Dataset<'a>,
    frame: &'a Frame,
    context: &'a Context<'a>,
    /// Conjugate gradients ask for many products at one point.
    curvature: Mutex<Option<Arc<Curvature>>>,
    columns: OnceLock<Result<Columns<'a>>>,
    /// Making these anew would be a tenth of a small pass.
    idle_buffers: Mutex<Vec<(Buffers, Workspace)>>,
}

/// What is known about the rows of a tile.
#[derive(Default)]
struct Workspace {
    rows: Range<usize>,
    labels: Labels,
    scores: Panels,
    curvature: Panels,
    factors: Vec<Lanes>,
}

impl Workspace {
    /// Returns the loss at `point`, and leaves its derivatives in `scores` and `curvature`.
    fn differentiate(&mut self, tile: &Tile, point: &[f64]) -> f64 {
        tile.scores(point, &mut self.scores);
        loss::differentiate(&mut self.scores, &self.labels, &mut self.curvature)
    }

    fn add_triangles(&mut self, tile: &mut Tile, query: &Query, out: &mut [f64]) {
        let Self { labels, scores: gradients, curvature, factors, .. } = self;
        let count = gradients.columns();
        let diagonal = usize::from(query.quantity == Quantity::GradientProducts || count == 1);
        let pairs = (0..count).flat_map(|k| (0..k + diagonal).map(move |l| (k, l)));
        for ((k, l), out) in pairs.zip(out.chunks_exact_mut((query.point.len() / count).pow(2))) {
            factors.clear();
            factors.extend((0..gradients.groups()).map(|group| {
                let weights = labels.weights(group).0;
                let pair = |table: &Panels, lane: usize| {
                    table.at(group, k).0[lane] * table.at(group, l).0[lane]
                };
                match query.quantity {
                    Quantity::Hessian if count == 1 => *curvature.at(group, 0),
                    Quantity::Hessian => {
                        Lanes(std::array::from_fn(|lane| weights[lane] * pair(curvature, lane)))
                    }
                    _ => Lanes(std::array::from_fn(|lane| {
                        pair(gradients, lane) / weights[lane].max(f64::MIN_POSITIVE)
                    })),
                }
            }));
            tile.add_gram(factors, query.precision, out);
        }
    }
}

impl<'a> Batch<'a> {
    pub fn new(data: Dataset<'a>, frame: &'a Frame, context: &'a Context<'a>) -> Self {
        let (curvature, columns, idle_buffers) = Default::default();
        Self { data, frame, context, curvature, columns, idle_buffers }
    }

    /// The loss at each of several points, in one pass.
    pub fn losses(&self, points: &[Vec<f64>]) -> Result<Vec<f64>> {
        let points: Vec<Vec<f64>> = points.iter().map(|point| self.for_tiles(point)).collect();
        self.sum_tiles(&self.data, points.len(), |tile, space, sums| {
            for (sum, point) in sums.iter_mut().zip(&points) {
                *sum += space.differentiate(tile, point);
            }
        })
    }

    fn blocks(&self, rows: usize, len: usize) -> Blocks {
        let Frame { scores, is_sparse, .. } = *self.frame;
        let per_row = if is_sparse { 4 * self.data.x.values_per_row() } else { self.frame.width() };
        let triangles = if is_sparse { 0 } else { len / 14 };
        Blocks::new(rows, per_row * (1 + scores / 4) + 30 * scores + triangles, len)
    }

    fn for_each_tile(
        &self,
        data: &Dataset,
        rows: Range<usize>,
        len: usize,
        mut visit: impl FnMut(&mut Tile, &mut Workspace),
    ) -> Result<()> {
        let (mut buffers, mut space) = lock(&self.idle_buffers).pop().unwrap_or_default();
        for rows in spans(rows, self.tile_rows(len)) {
            self.context.check()?;
            space.labels.load(data, rows.clone());
            space.rows = rows.clone();
            visit(&mut Tile::load(data.x, rows, self.frame, &mut buffers), &mut space);
        }
        lock(&self.idle_buffers).push((buffers, space));
        Ok(())
    }

    /// The rows in a tile, for a sum of `len` numbers.
    fn tile_rows(&self, len: usize) -> usize {
        let Frame { scores, is_sparse, .. } = *self.frame;
        let has_triangles = len > 2 * self.frame.len() + 1;
        match self.frame.width() {
            _ if is_sparse => tile_rows(scores),
            // Triangles end each tile with many horizontal sums, so they want tall tiles.
            _ if has_triangles => 256,
            // With one score, a wide tile is read too few times to be worth spilling out of the cache.
            513.. if scores == 1 => streamed_rows(&self.data.x, 0),
            width => tile_rows(width / 2 + scores),
        }
    }

    fn sum_tiles(
        &self,
        data: &Dataset,
        len: usize,
        add: impl Fn(&mut Tile, &mut Workspace, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        self.context.sum(self.blocks(data.rows(), len).iter(), len, |rows, sums| {
            self.for_each_tile(data, rows, len, |tile, space| add(tile, space, sums))
        })
    }

    fn is_transposed(&self) -> bool {
        self.frame.is_sparse && self.frame.scores > 1
    }

    /// Lays out a table of parameters as tiles read it.
    fn for_tiles(&self, table: &[f64]) -> Vec<f64> {
        if self.is_transposed() { transposed(table, self.frame.scores) } else { table.to_vec() }
    }

    /// Undoes [`Self::for_tiles`].
    fn restore_layout(&self, table: &mut [f64]) {
        if self.is_transposed() {
            table.copy_from_slice(&transposed(table, self.frame.width()));
        }
    }

    fn curvature(&self, point: &[f64]) -> Result<Arc<Curvature>> {
        loop {
            if let Some(kept) = lock(&self.curvature).as_ref().filter(|kept| kept.is_at(point)) {
                return Ok(kept.clone());
            }
            let gradient = Query::new(Quantity::Gradient, point);
            self.derivatives(&Query { keeps_curvature: true, ..gradient })?;
        }
    }

    fn derivatives(&self, query: &Query) -> Result<Vec<f64>> {
        let sample = (query.thinning > 1).then(|| thinned_rows(&self.data, query.thinning));
        let data = sample.as_ref().map_or(self.data, |rows| self.data.select(rows));
        let (scores, parameters) = (self.frame.scores, self.for_tiles(query.point));
        let keeps_curvature = query.keeps_curvature && sample.is_none();
        let mut kept = Vec::new();
        if keeps_curvature {
            match lock(&self.curvature).take().and_then(Arc::into_inner) {
                Some(old) => kept = old.lanes,
                None => {
                    ensure_memory("the probabilities of the training rows", &[data.rows(), scores])?
                }
            }
            kept.resize(data.rows().div_ceil(LANES) * scores, Lanes::default());
        }

        let len = query.quantity.len(scores, self.frame.width());
        let blocks = self.blocks(data.rows(), len);
        let mut parts = blocks.zip_groups(&mut kept, scores).map(|(_, part)| part);
        let tasks = blocks.iter().map(move |rows| (rows, parts.next().unwrap_or_default()));
        let mut sums = self.context.sum(tasks, len, |(rows, kept), sums| {
            let mut kept = kept.chunks_exact_mut(scores);
            self.for_each_tile(&data, rows, len, |tile, space| {
                sums[0] += space.differentiate(tile, &parameters);
                let (gradient, triangles) = sums[1..].split_at_mut(parameters.len());
                tile.add_weighted_rows::<false>(&space.scores, gradient);
                if query.quantity != Quantity::Gradient {
                    space.add_triangles(tile, query, triangles);
                }
                for (group, kept) in (0..space.curvature.groups()).zip(&mut kept) {
                    kept.copy_from_slice(space.curvature.group(group));
                }
            })
        })?;
        self.restore_layout(&mut sums[1..=parameters.len()]);
        if sample.is_some() {
            sums.iter_mut().for_each(|sum| *sum *= self.data.rows() as f64 / data.rows() as f64);
        } else if keeps_curvature {
            let curvature = Curvature { point: query.point.to_vec(), lanes: kept, scores };
            *lock(&self.curvature) = Some(Arc::new(curvature));
        }
        Ok(sums)
    }

    fn hessian_product(&self, query: &Query) -> Result<Vec<f64>> {
        let (curvature, direction) =
            (self.curvature(query.point)?, self.for_tiles(query.direction));
        let mut sums = self.sum_tiles(&self.data, direction.len(), |tile, space, sums| {
            tile.scores(&direction, &mut space.scores);
            loss::curve(&mut space.scores, &space.labels, curvature.starting_at(space.rows.start));
            tile.add_weighted_rows::<false>(&space.scores, sums);
        })?;
        self.restore_layout(&mut sums);
        Ok(sums)
    }

    fn diagonal(&self, query: &Query) -> Result<Vec<f64>> {
        let (curvature, len) = (self.curvature(query.point)?, self.frame.len());
        let mut sums = self.sum_tiles(&self.data, 2 * len, |tile, space, sums| {
            let Workspace { rows, labels, scores: factors, .. } = space;
            factors.reshape(rows.len(), self.frame.scores);
            loss::diagonal(factors, labels, curvature.starting_at(rows.start));
            tile.add_weighted_rows::<true>(factors, &mut sums[..len]);
            tile.add_weighted_rows::<false>(factors, &mut sums[len..]);
        })?;
        sums.chunks_exact_mut(len).for_each(|table| self.restore_layout(table));
        Ok(sums)
    }

    /// Takes rows in proportion to their curvature, which near the optimum few of them have.
    fn block(&self, query: &Query, score: usize) -> Result<Vec<f64>> {
        let curvature = self.curvature(query.point)?;
        let diagonal: Vec<f64> =
            (0..self.data.rows()).map(|row| curvature.diagonal(&self.data, row, score)).collect();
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
        let len = self.frame.width().pow(2);
        self.sum_tiles(&self.data.select(&chosen), len, |tile, space, sums| {
            let groups = space.rows.start / LANES..space.rows.end.div_ceil(LANES);
            tile.add_gram(&factors[groups], query.precision, sums);
        })
    }

    /// Squared changes in each row's lead over each wrong class, weighted by that class's chance.
    fn margins(&self, query: &Query) -> Result<Vec<f64>> {
        let (parameters, direction) =
            (self.for_tiles(query.point), self.for_tiles(query.direction));
        self.sum_tiles(&self.data, 3, |tile, space, sums| {
            space.differentiate(tile, &parameters);
            let (gradients, changes) = (&space.scores, &mut space.curvature);
            tile.scores(&direction, changes);
            for (lane, row) in space.rows.clone().enumerate() {
                for score in 0..self.frame.scores {
                    let (pull, change) = (gradients.cell(lane, score), changes.cell(lane, score));
                    let gain = match self.frame.scores {
                        1 => -pull.signum() * change,
                        _ => changes.cell(lane, self.data.class(row)) - change,
                    };
                    for (sum, counts) in sums.iter_mut().zip([true, gain > 0.1, gain < -0.01]) {
                        *sum += if counts { pull.abs() * gain * gain } else { 0.0 };
                    }
                }
            }
        })
    }
}

/// One run of eight rows from each stretch, placed at random so that no pattern can fool it.
pub(super) fn thinned_rows(data: &Dataset, thinning: usize) -> Vec<usize> {
    let (mut rng, mut rows) =
        (fastrand::Rng::with_seed(0), Vec::with_capacity(data.rows() / thinning + LANES));
    for stretch in spans(0..data.rows(), LANES.saturating_mul(thinning)) {
        let start = stretch.start + LANES * rng.usize(..stretch.len().div_ceil(LANES));
        rows.extend((start..stretch.end.min(start + LANES)).map(|row| data.x.stored_row(row)));
    }
    rows
}

impl Rows for Batch<'_> {
    fn sum(&self, query: &Query) -> Result<Vec<f64>> {
        ensure_size("the point", query.point.len(), self.frame.len())?;
        ensure_size("the direction", query.direction.len(), self.frame.len())?;
        match query.quantity {
            Quantity::Gradient | Quantity::Hessian | Quantity::GradientProducts => {
                self.derivatives(query)
            }
            Quantity::HessianProduct => self.hessian_product(query),
            Quantity::Diagonal => self.diagonal(query),
            Quantity::Block(score) => self.block(query, score.min(self.frame.scores - 1)),
            Quantity::Margins => self.margins(query),
        }
    }

    fn restricted_hessian(
        &self,
        point: &[f64],
        coordinates: &[usize],
    ) -> Result<Box<dyn Quadratic + '_>> {
        let curvature = self.curvature(point)?;
        if !self.frame.is_sparse && Restriction::is_worthwhile(coordinates.len(), self.data.rows())
        {
            let restriction = Restriction::new(coordinates, self.frame.width());
            let sums =
                self.sum_tiles(&self.data, restriction.sums_len(), |tile, space, sums| {
                    let own = curvature.starting_at(space.rows.start);
                    space.scores.reshape(space.rows.len(), self.frame.scores);
                    loss::diagonal(&mut space.scores, &space.labels, own);
                    restriction.add(tile, &space.labels, &space.scores, own, sums);
                })?;
            return Ok(Box::new(Explicit::new(restriction.assemble(sums))));
        }
        let columns =
            self.columns.get_or_init(|| Columns::new(self.data.x, self.frame, self.context));
        let columns = columns.as_ref().map_err(Clone::clone)?;
        Ok(Box::new(ColumnHessian::new(
            columns,
            coordinates,
            &self.data,
            &curvature,
            self.context,
        )?))
    }
}
