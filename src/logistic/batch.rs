//! The answer to each query, for rows in memory.

use std::sync::{Arc, Mutex, OnceLock};

use super::columns::{ColumnHessian, Columns};
use super::frame::Frame;
use super::loss::{self, Curvature};
use super::restricted::Restriction;
use super::rows::{Quantity, Query, Rows, assemble_hessian};
use super::walk::{Walk, Workspace, thinned_rows};
use crate::error::{Result, ensure_size};
use crate::linalg::transposed;
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::optim::{Explicit, Quadratic};
use crate::runtime::{Context, lock};
use crate::simd::*;

pub(crate) struct Batch<'a> {
    data: Dataset<'a>,
    frame: &'a Frame,
    context: &'a Context<'a>,
    walk: Walk<'a>,
    /// Conjugate gradients ask for many products at one point.
    curvature: Mutex<Option<Arc<Curvature>>>,
    columns: OnceLock<Result<Columns<'a>>>,
}

impl<'a> Batch<'a> {
    pub fn new(data: Dataset<'a>, frame: &'a Frame, context: &'a Context<'a>) -> Self {
        let (curvature, columns) = Default::default();
        Self { data, frame, context, walk: Walk::new(frame, context), curvature, columns }
    }

    /// The loss at each of several points, in one pass.
    pub fn losses(&self, points: &[Vec<f64>]) -> Result<Vec<f64>> {
        let points: Vec<Vec<f64>> = points.iter().map(|point| self.for_tiles(point)).collect();
        self.walk.sum(&self.data, points.len(), |tile, space, sums| {
            for (sum, point) in sums.iter_mut().zip(&points) {
                *sum += space.differentiate(tile, point);
            }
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
        let blocks = self.walk.blocks(&data, len);
        let mut parts = blocks.zip_groups(&mut kept, scores).map(|(_, part)| part);
        let tasks = blocks.iter().map(move |rows| (rows, parts.next().unwrap_or_default()));
        let mut sums = self.context.sum(tasks, len, |(rows, kept), sums| {
            let mut kept = kept.chunks_exact_mut(scores);
            self.walk.for_each_tile(&data, rows, len, |tile, space| {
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
        let mut sums = self.walk.sum(&self.data, direction.len(), |tile, space, sums| {
            tile.scores(&direction, &mut space.scores);
            loss::curve(&mut space.scores, &space.labels, curvature.starting_at(space.rows.start));
            tile.add_weighted_rows::<false>(&space.scores, sums);
        })?;
        self.restore_layout(&mut sums);
        Ok(sums)
    }

    fn diagonal(&self, query: &Query) -> Result<Vec<f64>> {
        let (curvature, len) = (self.curvature(query.point)?, self.frame.len());
        let mut sums = self.walk.sum(&self.data, 2 * len, |tile, space, sums| {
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
        self.walk.sum(&self.data.select(&chosen), len, |tile, space, sums| {
            let groups = space.rows.start / LANES..space.rows.end.div_ceil(LANES);
            tile.add_gram(&factors[groups], query.precision, sums);
        })
    }

    /// Squared changes in each row's lead over each wrong class, weighted by that class's chance.
    fn margins(&self, query: &Query) -> Result<Vec<f64>> {
        let (parameters, direction) =
            (self.for_tiles(query.point), self.for_tiles(query.direction));
        self.walk.sum(&self.data, 3, |tile, space, sums| {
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
        // Indicators have few pairs of entries in a row, and are too collinear for quick sweeps.
        let Frame { is_sparse, scores, .. } = *self.frame;
        if is_sparse
            && point.len() <= 1500
            && self.data.x.values_per_row() * scores.div_ceil(2) <= 24
        {
            let sums = self.derivatives(&Query::new(Quantity::Hessian, point))?;
            return Ok(Box::new(Explicit::part_of(
                &assemble_hessian(&sums, self.frame),
                coordinates,
            )));
        }
        let curvature = self.curvature(point)?;
        if !is_sparse && Restriction::is_worthwhile(coordinates.len(), self.data.rows()) {
            let restriction = Restriction::new(coordinates, self.frame.width());
            let sums = self.walk.sum(&self.data, restriction.sums_len(), |tile, space, sums| {
                let own = curvature.starting_at(space.rows.start);
                space.scores.reshape(space.rows.len(), scores);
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
