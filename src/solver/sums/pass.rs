//! One pass over rows in memory: how it is cut into tasks and tiles, and which rows a sample takes.

use std::ops::Range;

use super::LocalRows;
use super::tile::Tile;
use crate::error::Result;
use crate::linalg::LongRows;
use crate::matrix::Dataset;
use crate::runtime::{Blocks, lock, spans};
use crate::simd::*;
use crate::solver::cost::sums_by_lines;
use crate::solver::loss::{Labels, RowLoss, add_offsets, curvature};
use crate::solver::plan::gram_cycles;
use crate::solver::{Design, Shortcut};

/// For sparse rows and a large Gram matrix. An eighth as many took 1.8 times as long.
const TERMS_PER_TILE: usize = 1 << 17;

/// The size of a sum.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub len: usize,
    /// The entries of the Gram matrices that each row adds to.
    pub gram_len: usize,
}

impl Load {
    pub fn of_vectors(len: usize) -> Self {
        Self { len, gram_len: 0 }
    }
}

impl LocalRows<'_> {
    pub(super) fn tasks(&self, data: &Dataset, load: Load) -> Blocks {
        let size = self.design.size(&data.x);
        let gram = gram_cycles(size.sparse_cells.map(|cells| cells * size.scores), load.gram_len);
        Blocks::new(data.rows(), (size.row_cycles() + gram) as usize, load.len)
    }

    pub(super) fn for_each_tile(
        &self,
        data: &Dataset,
        rows: Range<usize>,
        load: Load,
        mut visit: impl FnMut(&mut Tile, &mut TileState),
    ) -> Result<()> {
        let (mut buffers, mut state) = lock(&self.idle_buffers).pop().unwrap_or_default();
        let is_in_place = self.reads_in_place(data, load);
        for rows in spans(rows, self.tile_rows(data, load)) {
            self.context.check()?;
            state.rows = rows.clone();
            let mut tile = Tile::load(data.x, rows, self.design, is_in_place, &mut buffers);
            visit(&mut tile, &mut state);
        }
        lock(&self.idle_buffers).push((buffers, state));
        Ok(())
    }

    /// Loading a tile pays only if its cells are then used many times.
    fn reads_in_place(&self, data: &Dataset, load: Load) -> bool {
        let has_small_gram = 8 * load.gram_len.isqrt() < self.design.width();
        self.design.scores == 1
            && has_small_gram
            && LongRows::suits(&data.x)
            && Shortcut::LongRowsInPlace.is_on()
    }

    fn tile_rows(&self, data: &Dataset, load: Load) -> usize {
        let Design { scores, is_sparse, .. } = *self.design;
        match self.design.width() {
            // Such a matrix is read through once for each tile.
            _ if is_sparse && sums_by_lines(load.gram_len) => {
                TERMS_PER_TILE.div_ceil(scores * data.x.values_per_row()).next_multiple_of(LANES)
            }
            // Sparse rows are read twice, so they should stay in the cache beside the parameters.
            _ if is_sparse => {
                tile_rows(scores).min(4096 / data.x.values_per_row()).max(1).next_multiple_of(LANES)
            }
            // A Gram matrix ends each tile with many horizontal sums, so it wants tall tiles.
            width if load.gram_len > 0 => tile_rows(width / 256),
            // With one score, a tile of long rows is read too few times to be worth spilling out of the cache.
            513.. if scores == 1 => streamed_rows(&data.x, 0),
            width => tile_rows(width / 2 + scores),
        }
    }

    /// Adds up the numbers that `add` accumulates over the tiles of each task.
    pub(super) fn pass(
        &self,
        data: &Dataset,
        load: Load,
        add: impl Fn(&mut Tile, &mut TileState, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        self.context.sum(self.tasks(data, load).iter(), load.len, |rows, sums| {
            self.for_each_tile(data, rows, load, |tile, state| add(tile, state, sums))
        })
    }
}

/// What is known about the rows of a tile.
#[derive(Default)]
pub(crate) struct TileState {
    pub rows: Range<usize>,
    pub labels: Labels,
    /// The loss's gradient with respect to the scores.
    pub slopes: Panels,
    /// Its curvature, group after group.
    pub curvature: Vec<Lanes>,
    pub spare: Panels,
    pub factors: Vec<Lanes>,
}

impl TileState {
    /// Returns the loss at `parameters`, and leaves its `slopes` and `curvature`.
    pub fn differentiate(
        &mut self,
        (data, loss): (&Dataset, &dyn RowLoss),
        tile: &Tile,
        parameters: &[f64],
        caution: f64,
    ) -> f64 {
        tile.scores(parameters, &mut self.slopes);
        self.differentiate_scores((data, loss), caution)
    }

    /// The same, for the scores that `slopes` holds.
    pub fn differentiate_scores(
        &mut self,
        (data, loss): (&Dataset, &dyn RowLoss),
        caution: f64,
    ) -> f64 {
        let Self { rows, labels, slopes, curvature, spare, .. } = self;
        labels.load(data, rows.clone());
        add_offsets(data, rows.clone(), slopes);
        spare.reshape(slopes.rows(), slopes.columns());
        curvature.resize(spare.groups() * spare.columns(), Lanes::default());
        if caution > 0.0 {
            curvature::set_caution(slopes, labels, caution, curvature);
        }
        let value = loss.differentiate(slopes, labels, spare);
        vectorized!(simd => {
            for (out, own) in curvature.chunks_exact_mut(spare.columns()).zip(spare.padded_groups()) {
                for (out, own) in out.iter_mut().zip(own) {
                    if caution > 0.0 { out.add(own.get(simd)) } else { *out = *own }
                }
            }
        });
        value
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
