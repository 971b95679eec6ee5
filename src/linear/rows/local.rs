//! The answer to each query, for rows in memory.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock};

use super::columns::{ColumnHessian, Columns};
use super::hessian::HessianSum;
use super::packed::{PackedCurvature, PackedRows};
use super::pass::{Load, Pass, TileState, thinned_rows};
use super::query::{Extent, Quantity, Query, Rows};
use super::tile::{Cells, Tile};
use crate::error::{Result, ensure_size};
use crate::linalg::{Precision, transposed};
use crate::linear::design::Design;
use crate::linear::loss::{RowLoss, curvature};
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::optim::Quadratic;
use crate::runtime::{Context, lock};
use crate::simd::*;

pub(crate) struct LocalRows<'a> {
    data: Dataset<'a>,
    design: &'a Design,
    loss: &'a dyn RowLoss,
    context: &'a Context<'a>,
    pass: Pass<'a>,
    /// Conjugate gradients ask for many products at one point.
    kept: Mutex<Option<Arc<Kept>>>,
    columns: OnceLock<Result<Columns<'a>>>,
    packed: OnceLock<Result<PackedRows>>,
}

/// The curvature of every row, group after group, and where it was taken.
struct Kept {
    point: Vec<f64>,
    caution: f64,
    lanes: Vec<Lanes>,
    packed: OnceLock<PackedCurvature>,
    /// Each row's curvature, summed over its scores.
    totals: OnceLock<Vec<Lanes>>,
}

impl<'a> LocalRows<'a> {
    pub fn new(
        data: Dataset<'a>,
        design: &'a Design,
        loss: &'a dyn RowLoss,
        context: &'a Context<'a>,
    ) -> Self {
        let (pass, (kept, columns, packed)) = (Pass::new(design, context), Default::default());
        Self { data, design, loss, context, pass, kept, columns, packed }
    }

    /// The loss at each of several points, in one pass.
    pub fn losses(&self, points: &[Vec<f64>]) -> Result<Vec<f64>> {
        let points = Vec::from_iter(points.iter().map(|point| self.for_tiles(point)));
        self.pass.sum(&self.data, Load::of_vectors(points.len()), |tile, state, sums| {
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
        self.sum_of(
            &self.data,
            &Query::new(Quantity::Hessian, point),
            Load { len, gram_len: len },
            add,
        )
    }

    fn sum_of(
        &self,
        data: &Dataset,
        query: &Query,
        load: Load,
        add: impl Fn(&mut Tile, &mut TileState, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let parameters = self.for_tiles(query.point);
        self.pass.sum(data, load, |tile, state, sums| {
            state.differentiate((data, self.loss), tile, &parameters, query.caution);
            add(tile, state, sums);
        })
    }

    /// Lays out a table of parameters as tiles read it.
    fn for_tiles<'b>(&self, table: &'b [f64]) -> Cow<'b, [f64]> {
        match self.design {
            Design { is_sparse: true, scores: scores @ 2.., .. } => {
                transposed(table, *scores).into()
            }
            _ => table.into(),
        }
    }

    /// Undoes [`Self::for_tiles`].
    fn restore_layout(&self, table: &mut [f64]) {
        if self.design.is_sparse && table.len() > self.design.width() {
            table.copy_from_slice(&transposed(table, self.design.width()));
        }
    }

    fn curvature(&self, query: &Query) -> Result<Arc<Kept>> {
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

    fn gradient(&self, data: &Dataset, query: &Query) -> Result<Vec<f64>> {
        let (scores, len, parameters) =
            (self.design.scores, self.design.len(), self.for_tiles(query.point));
        let keeps_curvature = query.keeps_curvature && data.rows() == self.data.rows();
        let mut kept = Vec::new();
        if keeps_curvature {
            match lock(&self.kept).take().and_then(Arc::into_inner) {
                Some(old) => kept = old.lanes,
                None => {
                    ensure_memory("the curvature of the training rows", &[data.rows(), scores])?
                }
            }
            kept.resize(data.rows().div_ceil(LANES) * scores, Lanes::default());
        }
        let hessian = (query.quantity == Quantity::GradientAndHessian)
            .then(|| HessianSum::new(self.design, &Vec::from_iter(0..len), query.precision));
        let load = hessian.as_ref().map_or(Load::of_vectors(1 + len), |hessian| Load {
            len: 2 + len + hessian.load().len,
            ..hessian.load()
        });

        let blocks = self.pass.tasks(data, load);
        let mut parts = blocks.zip_groups(&mut kept, scores).map(|(_, part)| part);
        let tasks = blocks.iter().map(move |rows| (rows, parts.next().unwrap_or_default()));
        let mut sums = self.context.sum(tasks, load.len, |(rows, mut kept), sums| {
            self.pass.for_each_tile(data, rows, load, |tile, state| {
                sums[0] += state.differentiate((data, self.loss), tile, &parameters, query.caution);
                tile.add_weighted_rows(Cells::Plain, &state.slopes, &mut sums[1..=len]);
                if let Some(kept) = kept.split_off_mut(..state.curvature.len()) {
                    kept.copy_from_slice(&state.curvature);
                }
                if let Some(hessian) = &hessian {
                    sums[1 + len] += if query.precision == Precision::Double {
                        tile.fourth_powers()
                    } else {
                        f64::INFINITY
                    };
                    hessian.add(tile, state, &mut sums[2 + len..]);
                }
            })
        })?;
        self.restore_layout(&mut sums[1..=len]);
        if let Some(hessian) = hessian {
            let matrix = hessian.assemble(sums.split_off(2 + len));
            sums.extend(matrix);
        }
        if keeps_curvature {
            let kept = Kept {
                point: query.point.to_vec(),
                caution: query.caution,
                lanes: kept,
                packed: OnceLock::new(),
                totals: OnceLock::new(),
            };
            *lock(&self.kept) = Some(Arc::new(kept));
        }
        Ok(sums)
    }

    fn hessian(&self, data: &Dataset, query: &Query) -> Result<Vec<f64>> {
        let hessian = HessianSum::new(self.design, query.coordinates, query.precision);
        ensure_memory("the Hessian", &[4, hessian.load().len])?;
        let sums = self.sum_of(data, query, hessian.load(), |tile, state, sums| {
            hessian.add(tile, state, sums)
        })?;
        Ok(hessian.assemble(sums))
    }

    fn block(&self, query: &Query) -> Result<Vec<f64>> {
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

    fn hessian_product(&self, query: &Query) -> Result<Vec<f64>> {
        let (rows, scores) = (self.data.rows(), self.design.scores);
        if query.precision == Precision::Single && PackedRows::suits(self.design, rows) {
            let packed = self
                .packed
                .get_or_init(|| PackedRows::new(&self.data.x, self.design, self.context));
            let (packed, kept) = (packed.as_ref().map_err(Clone::clone)?, self.curvature(query)?);
            let curvature =
                kept.packed.get_or_init(|| PackedCurvature::new(&kept.lanes, rows, scores));
            let product = packed.product(curvature, query.direction, scores, self.context)?;
            if product.iter().all(|entry| entry.is_finite()) {
                return Ok(product);
            }
        }
        let direction = self.for_tiles(query.direction);
        self.sum_with_curvature(query, |tile, curvature, changes, sums| {
            tile.scores(&direction, changes);
            curvature::multiply(curvature, changes);
            tile.add_weighted_rows(Cells::Plain, changes, sums);
        })
    }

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
                state
                    .slopes
                    .padded_groups_mut()
                    .flatten()
                    .for_each(|lanes| lanes.0 = lanes.0.map(f64::abs));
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
        self.pass.sum(data, Load::of_vectors(reach.len() + 1), |tile, state, sums| {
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

impl Rows for LocalRows<'_> {
    fn extent(&self) -> Extent {
        let cells_per_row =
            if self.design.is_sparse { self.data.x.values_per_row() } else { self.design.width() };
        Extent { rows: self.data.rows(), cells_per_row, is_remote: false }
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
            Quantity::Hessian => self.hessian(data, query),
            Quantity::Block => self.block(query),
            Quantity::HessianProduct => self.hessian_product(query),
            Quantity::Audit => self.audit(data, query),
            Quantity::Diagonal => {
                self.sum_with_curvature(query, |tile, curvature, factors, sums| {
                    curvature::diagonal(curvature, factors);
                    tile.add_weighted_rows(Cells::Squared, factors, &mut sums[..len]);
                    tile.add_weighted_rows(Cells::Plain, factors, &mut sums[len..]);
                })
            }
            Quantity::GradientSizes => self.gradient_sizes(data, query),
            Quantity::Margins => self.margins(data, query),
        }
    }

    fn hessian_by_columns(
        &self,
        query: &Query,
        largest_parts: [usize; 2],
    ) -> Result<Box<dyn Quadratic + '_>> {
        let columns =
            self.columns.get_or_init(|| Columns::new(self.data.x, self.design, self.context));
        let (columns, kept) = (columns.as_ref().map_err(Clone::clone)?, self.curvature(query)?);
        let (all, own) = (query.coordinates.to_vec(), kept.clone());
        let part = move |indices: &[usize], has_stalled: bool| {
            let coordinates = &Vec::from_iter(indices.iter().map(|&index| all[index]));
            let query = Query {
                coordinates,
                caution: own.caution,
                ..Query::new(Quantity::Hessian, &own.point)
            };
            (indices.len() <= largest_parts[usize::from(has_stalled)])
                .then(|| self.hessian(&self.data, &query))
                .transpose()
        };
        let part = Box::new(part);
        Ok(Box::new(ColumnHessian::new(
            columns,
            query.coordinates,
            &kept.lanes,
            part,
            self.context,
        )?))
    }
}
