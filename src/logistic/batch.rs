//! Sums over rows in memory, a tile at a time.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::columns::{ColumnHessian, Columns};
use super::frame::Frame;
use super::loss::{self, Labels};
use super::rows::{Quantity, Query, Rows};
use super::tile::{Tile, transposed};
use crate::error::{Result, ensure_memory, ensure_size};
use crate::linalg::{Part, add_cross_products};
use crate::matrix::Dataset;
use crate::optim::Quadratic;
use crate::runtime::{Blocks, Context, lock, spans};
use crate::simd::*;

pub(crate) struct Batch<'a> {
    data: Dataset<'a>,
    frame: &'a Frame,
    context: &'a Context<'a>,
    /// Conjugate gradients ask for many products at one point.
    curvature: Mutex<Option<Arc<Curvature>>>,
    columns: OnceLock<Columns<'a>>,
}

/// What [`loss::differentiate`] gives for every row at `point`, group after group.
pub(super) struct Curvature {
    point: Vec<f64>,
    lanes: Vec<Lanes>,
    scores: usize,
}

impl Curvature {
    pub fn at(&self, row: usize, score: usize) -> f64 {
        self.lanes[row / LANES * self.scores + score].0[row % LANES]
    }

    /// The weighted second derivative of a row's loss in one score.
    fn diagonal(&self, data: &Dataset, row: usize, score: usize) -> f64 {
        let value = self.at(row, score);
        if self.scores == 1 { value } else { data.weight(row) * value * (1.0 - value) }
    }

    fn starting_at(&self, row: usize) -> &[Lanes] {
        &self.lanes[row / LANES * self.scores..]
    }
}

/// One task's buffers, loaded with some rows.
struct Workspace<'a> {
    tile: Tile<'a>,
    labels: Labels,
    scores: Panels,
    curvature: Panels,
}

impl Workspace<'_> {
    /// Returns the loss at `point`, and leaves its derivatives in `scores` and `curvature`.
    fn differentiate(&mut self, point: &[f64]) -> f64 {
        self.tile.scores(point, &mut self.scores);
        loss::differentiate(&mut self.scores, &self.labels, &mut self.curvature)
    }

    fn add_triangles(&mut self, quantity: Quantity, out: &mut [f64]) {
        let Self { tile, labels, scores: gradients, curvature } = self;
        let (count, width) = (gradients.columns(), tile.dense().columns());
        let diagonal = usize::from(quantity == Quantity::GradientProducts || count == 1);
        let pairs = (0..count).flat_map(|k| (0..k + diagonal).map(move |l| (k, l)));
        for ((k, l), out) in pairs.zip(out.chunks_exact_mut(width * width)) {
            let factors = |group| {
                let weights = labels.weights(group).0;
                let pair = |table: &Panels, lane: usize| {
                    table.at(group, k).0[lane] * table.at(group, l).0[lane]
                };
                match quantity {
                    Quantity::Hessian if count == 1 => *curvature.at(group, 0),
                    Quantity::Hessian => {
                        Lanes(std::array::from_fn(|lane| weights[lane] * pair(curvature, lane)))
                    }
                    _ => Lanes(std::array::from_fn(|lane| {
                        pair(gradients, lane) / weights[lane].max(f64::MIN_POSITIVE)
                    })),
                }
            };
            tile.add_gram(factors, out);
        }
    }
}

impl<'a> Batch<'a> {
    pub fn new(data: Dataset<'a>, frame: &'a Frame, context: &'a Context<'a>) -> Self {
        Self { data, frame, context, curvature: Mutex::default(), columns: OnceLock::new() }
    }

    fn blocks(&self, rows: usize, len: usize) -> Blocks {
        let per_row = if self.frame.is_sparse {
            4 * self.data.x.values_per_row()
        } else {
            self.frame.width()
        };
        let triangles = if self.frame.is_sparse { 0 } else { len / 14 };
        Blocks::new(
            rows,
            per_row * (1 + self.frame.scores / 4) + 30 * self.frame.scores + triangles,
            len,
        )
    }

    fn for_each_tile(
        &self,
        data: &Dataset,
        rows: Range<usize>,
        mut visit: impl FnMut(&mut Workspace, Range<usize>),
    ) -> Result<()> {
        let tile = Tile::new(data.x, self.frame);
        let mut space = Workspace {
            tile,
            labels: Labels::default(),
            scores: Panels::default(),
            curvature: Panels::default(),
        };
        let width = if self.frame.is_sparse { 0 } else { self.frame.width() };
        // With one score, a wide tile is read too few times to be worth spilling out of the cache.
        let most = if self.frame.scores == 1 && width > 512 { 3 * LANES } else { usize::MAX };
        for rows in spans(rows, tile_rows(width / 2 + self.frame.scores).min(most)) {
            self.context.check()?;
            space.tile.load(rows.clone());
            space.labels.load(data, rows.clone());
            visit(&mut space, rows);
        }
        Ok(())
    }

    fn sum_tiles(
        &self,
        data: &Dataset,
        quantity: Quantity,
        add: impl Fn(&mut Workspace, Range<usize>, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let len = quantity.len(self.frame.scores, self.frame.width());
        self.context.sum(self.blocks(data.rows(), len), len, |rows, sums| {
            self.for_each_tile(data, rows, |space, rows| add(space, rows, sums))
        })
    }

    /// Lays out a table of parameters as tiles read it.
    fn for_tiles(&self, table: &[f64]) -> Vec<f64> {
        transposed(table, if self.frame.is_sparse { self.frame.scores } else { 1 })
    }

    /// Undoes [`Self::for_tiles`].
    fn restore_layout(&self, table: &mut [f64]) {
        if self.frame.is_sparse && self.frame.scores > 1 {
            table.copy_from_slice(&transposed(table, self.frame.width()));
        }
    }

    fn curvature(&self, point: &[f64]) -> Result<Arc<Curvature>> {
        let mut cached = lock(&self.curvature);
        if let Some(curvature) = cached.as_ref().filter(|curvature| curvature.point == point) {
            return Ok(curvature.clone());
        }
        *cached = None;
        let (rows, scores, parameters) =
            (self.data.rows(), self.frame.scores, self.for_tiles(point));
        ensure_memory("the probabilities of the training rows", &[rows, scores])?;
        let mut lanes = vec![Lanes::default(); rows.div_ceil(LANES) * scores];
        self.context.for_each(
            true,
            self.blocks(rows, 0).zip_groups(&mut lanes, scores),
            |(rows, out)| {
                let mut out = out.chunks_exact_mut(scores);
                self.for_each_tile(&self.data, rows, |space, _| {
                    space.differentiate(&parameters);
                    for (group, out) in (0..space.curvature.groups()).zip(&mut out) {
                        out.copy_from_slice(space.curvature.group(group));
                    }
                })
            },
        )?;
        Ok(cached.insert(Arc::new(Curvature { point: point.to_vec(), lanes, scores })).clone())
    }

    fn derivatives(&self, query: &Query) -> Result<Vec<f64>> {
        let sample = (query.thinning > 1).then(|| thinned_rows(&self.data, query.thinning));
        let data = sample.as_ref().map_or(self.data, |rows| self.data.select(rows));
        let (parameters, len) = (self.for_tiles(query.point), self.frame.len());
        let mut sums = self.sum_tiles(&data, query.quantity, |space, _, sums| {
            sums[0] += space.differentiate(&parameters);
            let (gradient, triangles) = sums[1..].split_at_mut(len);
            space.tile.add_weighted_rows::<false>(&space.scores, gradient);
            if query.quantity != Quantity::Gradient {
                space.add_triangles(query.quantity, triangles);
            }
        })?;
        self.restore_layout(&mut sums[1..=len]);
        if sample.is_some() {
            sums.iter_mut().for_each(|sum| *sum *= self.data.rows() as f64 / data.rows() as f64);
        }
        Ok(sums)
    }

    fn hessian_product(&self, query: &Query) -> Result<Vec<f64>> {
        let (curvature, direction) =
            (self.curvature(query.point)?, self.for_tiles(query.direction));
        let mut sums = self.sum_tiles(&self.data, query.quantity, |space, rows, sums| {
            space.tile.scores(&direction, &mut space.scores);
            loss::curve(&mut space.scores, &space.labels, curvature.starting_at(rows.start));
            space.tile.add_weighted_rows::<false>(&space.scores, sums);
        })?;
        self.restore_layout(&mut sums);
        Ok(sums)
    }

    fn diagonal(&self, query: &Query) -> Result<Vec<f64>> {
        let (curvature, len) = (self.curvature(query.point)?, self.frame.len());
        let mut sums = self.sum_tiles(&self.data, query.quantity, |space, rows, sums| {
            space.scores.reshape(rows.len(), self.frame.scores);
            space.scores.fill(0.0);
            for (lane, row) in rows.enumerate() {
                for score in 0..self.frame.scores {
                    *space.scores.cell_mut(lane, score) =
                        curvature.diagonal(&self.data, row, score);
                }
            }
            space.tile.add_weighted_rows::<true>(&space.scores, &mut sums[..len]);
            space.tile.add_weighted_rows::<false>(&space.scores, &mut sums[len..]);
        })?;
        sums.chunks_exact_mut(len).for_each(|table| self.restore_layout(table));
        Ok(sums)
    }

    /// Takes rows in proportion to their curvature, which near the optimum few of them have.
    fn block(&self, query: &Query, score: usize) -> Result<Vec<f64>> {
        let curvature = self.curvature(query.point)?;
        let diagonal =
            || (0..self.data.rows()).map(|row| curvature.diagonal(&self.data, row, score));
        let quota = diagonal().sum::<f64>() * query.thinning as f64 / self.data.rows() as f64;
        let (mut chosen, mut roots, mut credit) = (Vec::new(), Vec::new(), 0.5);
        for (row, value) in diagonal().enumerate().filter(|&(_, value)| value > 0.0) {
            credit += (value / quota).min(1.0);
            if credit >= 1.0 {
                credit -= 1.0;
                chosen.push(self.data.x.stored_row(row));
                roots.push(value.max(quota).sqrt());
            }
        }
        let (x, len) = (self.data.x.select(&chosen), self.frame.width().pow(2));
        self.context.sum(self.blocks(chosen.len(), len), len, |rows, sums| {
            let mut tile = Panels::default();
            for rows in spans(rows, 256) {
                self.context.check()?;
                tile.load_scaled(&x, rows.clone(), &self.frame.scaling, self.frame.has_intercept);
                tile.scale_rows(&roots[rows]);
                add_cross_products(&tile, &tile, Part::Lower, sums);
            }
            Ok(())
        })
    }

    /// Squared changes in each row's lead over each wrong class, weighted by that class's chance.
    fn margins(&self, query: &Query) -> Result<Vec<f64>> {
        let (parameters, direction) =
            (self.for_tiles(query.point), self.for_tiles(query.direction));
        self.sum_tiles(&self.data, query.quantity, |space, rows, sums| {
            space.differentiate(&parameters);
            let (gradients, changes) = (&space.scores, &mut space.curvature);
            space.tile.scores(&direction, changes);
            for (lane, row) in rows.enumerate() {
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
        let columns = self.columns.get_or_init(|| Columns::new(self.data.x, self.frame));
        let curvature = self.curvature(point)?;
        Ok(Box::new(ColumnHessian::new(
            columns,
            coordinates,
            &self.data,
            &curvature,
            self.context,
        )?))
    }
}
