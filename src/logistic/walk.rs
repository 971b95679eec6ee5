//! One pass over rows in memory: how it is cut into tasks and tiles, and which rows a sample takes.

use std::ops::Range;
use std::sync::Mutex;

use super::frame::Frame;
use super::loss::{self, Labels};
use super::rows::{Quantity, Query};
use super::tile::{Buffers, Tile};
use crate::error::Result;
use crate::matrix::Dataset;
use crate::runtime::{Blocks, Context, lock, spans};
use crate::simd::*;

pub(super) struct Walk<'a> {
    frame: &'a Frame,
    context: &'a Context<'a>,
    /// Making these anew would be a tenth of a small pass.
    idle_buffers: Mutex<Vec<(Buffers, Workspace)>>,
}

impl<'a> Walk<'a> {
    pub fn new(frame: &'a Frame, context: &'a Context<'a>) -> Self {
        Self { frame, context, idle_buffers: Mutex::default() }
    }

    /// Tasks that each sum `len` numbers.
    pub fn blocks(&self, data: &Dataset, len: usize) -> Blocks {
        let Frame { scores, is_sparse, .. } = *self.frame;
        let per_row = if is_sparse { 4 * data.x.values_per_row() } else { self.frame.width() };
        let triangles = if is_sparse { 0 } else { len / 14 };
        Blocks::new(data.rows(), per_row * (1 + scores / 4) + 30 * scores + triangles, len)
    }

    pub fn for_each_tile(
        &self,
        data: &Dataset,
        rows: Range<usize>,
        len: usize,
        mut visit: impl FnMut(&mut Tile, &mut Workspace),
    ) -> Result<()> {
        let (mut buffers, mut space) = lock(&self.idle_buffers).pop().unwrap_or_default();
        for rows in spans(rows, self.tile_rows(data, len)) {
            self.context.check()?;
            space.labels.load(data, rows.clone());
            space.rows = rows.clone();
            visit(&mut Tile::load(data.x, rows, self.frame, &mut buffers), &mut space);
        }
        lock(&self.idle_buffers).push((buffers, space));
        Ok(())
    }

    /// The rows in a tile, for a sum of `len` numbers.
    fn tile_rows(&self, data: &Dataset, len: usize) -> usize {
        let Frame { scores, is_sparse, .. } = *self.frame;
        let has_triangles = len > 2 * self.frame.len() + 1;
        match self.frame.width() {
            _ if is_sparse => tile_rows(scores),
            // Triangles end each tile with many horizontal sums, so they want tall tiles.
            width if has_triangles => tile_rows(width / 256),
            // With one score, a wide tile is read too few times to be worth spilling out of the cache.
            513.. if scores == 1 => streamed_rows(&data.x, 0),
            width => tile_rows(width / 2 + scores),
        }
    }

    /// Adds up the `len` numbers that `add` accumulates over the tiles of each task.
    pub fn sum(
        &self,
        data: &Dataset,
        len: usize,
        add: impl Fn(&mut Tile, &mut Workspace, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        self.context.sum(self.blocks(data, len).iter(), len, |rows, sums| {
            self.for_each_tile(data, rows, len, |tile, space| add(tile, space, sums))
        })
    }
}

/// What is known about the rows of a tile.
#[derive(Default)]
pub(super) struct Workspace {
    pub rows: Range<usize>,
    pub labels: Labels,
    pub scores: Panels,
    pub curvature: Panels,
    factors: Vec<Lanes>,
}

impl Workspace {
    /// Returns the loss at `point`, and leaves its derivatives in `scores` and `curvature`.
    pub fn differentiate(&mut self, tile: &Tile, point: &[f64]) -> f64 {
        tile.scores(point, &mut self.scores);
        loss::differentiate(&mut self.scores, &self.labels, &mut self.curvature)
    }

    pub fn add_triangles(&mut self, tile: &mut Tile, query: &Query, out: &mut [f64]) {
        let Self { labels, scores: gradients, curvature, factors, .. } = self;
        let count = gradients.columns();
        let diagonal = usize::from(query.quantity == Quantity::GradientProducts || count == 1);
        let pairs = (0..count).flat_map(|k| (0..k + diagonal).map(move |l| (k, l)));
        for ((k, l), out) in pairs.zip(out.chunks_exact_mut((query.point.len() / count).pow(2))) {
            factors.clear();
            factors.extend((0..gradients.groups()).map(|group| {
                let weights = labels.weights(group).0;
                let pair =
                    |lane: usize| curvature.at(group, k).0[lane] * curvature.at(group, l).0[lane];
                match query.quantity {
                    Quantity::Hessian if count == 1 => *curvature.at(group, 0),
                    Quantity::Hessian => {
                        Lanes(std::array::from_fn(|lane| weights[lane] * pair(lane)))
                    }
                    _ => Lanes(std::array::from_fn(|lane| {
                        let share =
                            gradients.at(group, k).0[lane] / weights[lane].max(f64::MIN_POSITIVE);
                        share * gradients.at(group, l).0[lane]
                    })),
                }
            }));
            tile.add_gram(factors, query.precision, out);
        }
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
