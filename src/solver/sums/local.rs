//! The answer to each query, for rows in memory.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock};

use super::cache::CachedCurvature;
use super::column_hessian::ColumnHessian;
use super::columns::Columns;
use super::pass::{Load, TileState, thinned_rows};
use super::single::SingleRows;
use super::tile::{Buffers, Tile};
use super::{Cells, HessianSum, Quantity, Query, Rows};
use crate::error::{Result, ensure_size};
use crate::linalg::{Precision, transposed};
use crate::matrix::{Dataset, Sparse};
use crate::memory::ensure_memory;
use crate::runtime::Context;
use crate::simd::LANES;
use crate::solver::Design;
use crate::solver::loss::{RowLoss, curvature};
use crate::solver::newton::Quadratic;
use crate::solver::plan::Size;

pub(crate) struct LocalRows<'a> {
    pub(super) data: Dataset<'a>,
    pub(super) design: &'a Design,
    pub(super) loss: &'a dyn RowLoss,
    pub(super) context: &'a Context<'a>,
    /// Making these anew would be a tenth of a small pass.
    pub(super) idle_buffers: Mutex<Vec<(Buffers, TileState)>>,
    /// Conjugate gradients ask for many products at one point.
    pub(super) cached: Mutex<Option<Arc<CachedCurvature>>>,
    columns: OnceLock<Result<Columns<'a>>>,
    single_rows: OnceLock<Result<SingleRows<'a>>>,
}

impl<'a> LocalRows<'a> {
    pub fn new(
        data: Dataset<'a>,
        design: &'a Design,
        loss: &'a dyn RowLoss,
        context: &'a Context<'a>,
    ) -> Self {
        let (idle_buffers, cached, columns, single_rows) = Default::default();
        Self { data, design, loss, context, idle_buffers, cached, columns, single_rows }
    }

    /// The loss at each of several points, in one pass.
    pub fn losses(&self, points: &[Vec<f64>]) -> Result<Vec<f64>> {
        let points = Vec::from_iter(points.iter().map(|point| self.for_tiles(point)));
        self.pass(&self.data, Load::of_vectors(points.len()), |tile, state, sums| {
            for (sum, point) in sums.iter_mut().zip(&points) {
                *sum += state.differentiate((&self.data, self.loss), tile, point, 0.0);
            }
        })
    }

    /// Sums `len` numbers over the tiles, given the slopes and curvature at `point`.
    pub fn sum_at(
        &self,
        point: &[f64],
        len: usize,
        add: impl Fn(&mut Tile, &mut TileState, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let (query, load) = (Query::new(Quantity::Hessian, point), Load { len, gram_len: len });
        self.sum_of(&self.data, &query, load, add)
    }

    fn sum_of(
        &self,
        data: &Dataset,
        query: &Query,
        load: Load,
        add: impl Fn(&mut Tile, &mut TileState, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let parameters = self.for_tiles(query.point);
        self.pass(data, load, |tile, state, sums| {
            state.differentiate((data, self.loss), tile, &parameters, query.caution);
            add(tile, state, sums);
        })
    }

    /// Lays out a table of parameters as tiles read it.
    pub(super) fn for_tiles<'b>(&self, table: &'b [f64]) -> Cow<'b, [f64]> {
        match self.design {
            Design { is_sparse: true, scores: scores @ 2.., .. } => {
                transposed(table, *scores).into()
            }
            _ => table.into(),
        }
    }

    /// Undoes [`Self::for_tiles`].
    pub(super) fn restore_layout(&self, table: &mut [f64]) {
        if self.design.is_sparse && table.len() > self.design.width() {
            table.copy_from_slice(&transposed(table, self.design.width()));
        }
    }

    pub(super) fn gradient(&self, data: &Dataset, query: &Query) -> Result<Vec<f64>> {
        let (len, parameters) = (self.design.len(), self.for_tiles(query.point));
        let hessian = (query.quantity == Quantity::GradientAndHessian)
            .then(|| HessianSum::new(self.design, &Vec::from_iter(0..len), query.precision));
        let load = hessian.as_ref().map_or(Load::of_vectors(1 + len), |hessian| Load {
            len: 2 + len + hessian.load().len,
            ..hessian.load()
        });
        let mut sums = self.sum_and_cache(data, query, load, |rows, sums, cache| {
            self.for_each_tile(data, rows, load, |tile, state| {
                sums[0] += state.differentiate((data, self.loss), tile, &parameters, query.caution);
                tile.add_weighted_rows(Cells::Plain, &state.slopes, &mut sums[1..=len]);
                cache(&state.curvature);
                if let Some(hessian) = &hessian {
                    let is_double = query.precision == Precision::Double;
                    sums[1 + len] += if is_double { tile.fourth_powers() } else { f64::INFINITY };
                    hessian.add(tile, state, &mut sums[2 + len..]);
                }
            })
        })?;
        self.restore_layout(&mut sums[1..=len]);
        if let Some(hessian) = hessian {
            let matrix = hessian.assemble(sums.split_off(2 + len));
            sums.extend(matrix);
        }
        Ok(sums)
    }

    pub(super) fn single_rows(&self) -> Result<&SingleRows<'a>> {
        let rows = self
            .single_rows
            .get_or_init(|| SingleRows::new(self.data.x, self.design, self.context));
        rows.as_ref().map_err(Clone::clone)
    }

    fn hessian(&self, data: &Dataset, query: &Query) -> Result<Vec<f64>> {
        let hessian = HessianSum::new(self.design, query.coordinates, query.precision);
        ensure_memory("the Hessian", &[5, hessian.load().len])?;
        let add = |tile: &mut Tile, state: &mut TileState, sums: &mut [f64]| {
            hessian.add(tile, state, sums)
        };
        // Scoring sparse rows again would cost as much as the rest.
        let sums = match self.cached_curvature(query) {
            Some(cached) if self.design.is_sparse && query.thinning == 1 => {
                self.pass(data, hessian.load(), |tile, state, sums| {
                    let (scores, rows) = (self.design.scores, &state.rows);
                    let own = rows.start / LANES * scores..rows.end.div_ceil(LANES) * scores;
                    cached.lanes[own].clone_into(&mut state.curvature);
                    add(tile, state, sums)
                })
            }
            _ => self.sum_of(data, query, hessian.load(), add),
        }?;
        Ok(hessian.assemble(sums))
    }
}

impl Rows for LocalRows<'_> {
    fn size(&self) -> Size {
        self.design.size(&self.data.x)
    }

    fn sum(&self, query: &Query) -> Result<Vec<f64>> {
        let len = self.design.len();
        ensure_size("the point", query.point.len(), len)?;
        ensure_size("the direction", query.direction.len(), len)?;
        let is_thinned = query.thinning > 1 && query.quantity != Quantity::Block;
        let sample = is_thinned.then(|| thinned_rows(&self.data, query.thinning));
        let data = &sample.as_ref().map_or(self.data, |rows| self.data.select(rows));
        match query.quantity {
            Quantity::Gradient | Quantity::GradientAndHessian => self.gradient(data, query),
            Quantity::SingleGradient => self.single_gradient(query),
            Quantity::Hessian => self.hessian(data, query),
            Quantity::Block => self.block(query),
            Quantity::HessianProduct => self.hessian_product(query),
            Quantity::Audit => self.audit(data, query),
            Quantity::Diagonal => self.diagonal(query),
            Quantity::GradientSizes => self.gradient_sizes(data, query),
            Quantity::Margins => self.margins(data, query),
        }
    }

    fn stiffest(&self, query: &Query, count: usize) -> Result<Option<Sparse<'_>>> {
        self.largest_terms(query, count)
    }

    fn hessian_by_columns(&self, query: &Query) -> Result<Box<dyn Quadratic + '_>> {
        let columns = self.columns.get_or_init(|| Columns::new(self.data.x, self.design));
        Ok(Box::new(ColumnHessian::new(self, columns.as_ref().map_err(Clone::clone)?, query)?))
    }
}

/// The answers that prove a point optimal, or the classes separable.
impl LocalRows<'_> {
    fn audit(&self, data: &Dataset, query: &Query) -> Result<Vec<f64>> {
        let (direction, len, scores) =
            (self.for_tiles(query.direction), self.design.len(), self.design.scores);
        let mut sums =
            self.sum_of(data, query, Load::of_vectors(len + 1), |tile, state, sums| {
                let TileState { rows, labels, slopes, curvature, spare: changes, .. } = state;
                tile.scores(&direction, changes);
                curvature::multiply(curvature, changes);
                tile.add_weighted_rows(Cells::Plain, changes, &mut sums[..len]);
                for (row, score) in
                    (0..rows.len()).flat_map(|row| (0..scores).map(move |k| (row, k)))
                {
                    let (group, lane) = (row / LANES, row % LANES);
                    let slope = slopes.cell(row, score) / labels.weights(group).0[lane];
                    let own = curvature[group * scores + score].0[lane];
                    if own != 0.0 && !self.loss.admits(slope, changes.cell(row, score) / own) {
                        sums[len] += 1.0;
                    }
                }
            })?;
        self.restore_layout(&mut sums[..len]);
        Ok(sums)
    }

    fn gradient_sizes(&self, data: &Dataset, query: &Query) -> Result<Vec<f64>> {
        let mut sums =
            self.sum_of(data, query, Load::of_vectors(self.design.len()), |tile, state, sums| {
                for lanes in state.slopes.padded_groups_mut().flatten() {
                    lanes.0 = lanes.0.map(f64::abs);
                }
                tile.add_weighted_rows(Cells::Absolute, &state.slopes, sums);
            })?;
        self.restore_layout(&mut sums);
        Ok(sums)
    }

    /// A row's margins are the leads of its own class over each other class.
    fn margins(&self, data: &Dataset, query: &Query) -> Result<Vec<f64>> {
        /// A margin that narrows by less than this share of the terms behind it is a tie.
        const TIE: f64 = 1e-7;
        let (direction, reach) =
            (self.for_tiles(query.direction), self.design.largest_by_column(query.direction));
        self.pass(data, Load::of_vectors(reach.len() + 1), |tile, state, sums| {
            let TileState { rows, slopes: changes, spare: is_widened, .. } = state;
            tile.scores(&direction, changes);
            is_widened.reshape(rows.len(), 1);
            is_widened.fill(0.0);
            for ((lane, row), terms) in rows.clone().enumerate().zip(tile.absolute_scores(&reach)) {
                let lead = |score| match self.design.scores {
                    1 => changes.cell(lane, 0) * if data.class(row) == 1 { 1.0 } else { -1.0 },
                    _ => changes.cell(lane, data.class(row)) - changes.cell(lane, score),
                };
                let mut leads =
                    (0..self.design.scores).filter(|_| data.weight(row) > 0.0).map(lead);
                *is_widened.cell_mut(lane, 0) = f64::from(leads.clone().any(|lead| lead > 0.1));
                sums[reach.len()] += f64::from(leads.any(|lead| !(-TIE * terms..).contains(&lead)));
            }
            tile.add_weighted_rows(Cells::Absolute, is_widened, &mut sums[..reach.len()]);
        })
    }
}
