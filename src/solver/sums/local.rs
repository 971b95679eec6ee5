//! The answer to each query, for rows in memory.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock};

use super::cache::CachedCurvature;
use super::columns::Columns;
use super::pass::{Load, Pass, TileState, thinned_rows};
use super::single::{GradientBuffers, SingleGradient, SingleRows, Sketch, TILE_ROWS};
use super::tile::Tile;
use super::{Cells, Extent, HessianSum, Quantity, Query, Rows};
use crate::error::{Result, ensure_size};
use crate::linalg::{Precision, transposed};
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::{Context, spans};
use crate::solver::Design;
use crate::solver::loss::RowLoss;
use crate::solver::newton::Quadratic;

pub(crate) struct LocalRows<'a> {
    pub(super) data: Dataset<'a>,
    pub(super) design: &'a Design,
    pub(super) loss: &'a dyn RowLoss,
    pub(super) context: &'a Context<'a>,
    pub(super) pass: Pass<'a>,
    /// Conjugate gradients ask for many products at one point.
    pub(super) cached: Mutex<Option<Arc<CachedCurvature>>>,
    pub(super) columns: OnceLock<Result<Columns<'a>>>,
    single_rows: OnceLock<Result<SingleRows<'a>>>,
}

impl<'a> LocalRows<'a> {
    pub fn new(
        data: Dataset<'a>,
        design: &'a Design,
        loss: &'a dyn RowLoss,
        context: &'a Context<'a>,
    ) -> Self {
        let (pass, (cached, columns, single_rows)) =
            (Pass::new(design, context), Default::default());
        Self { data, design, loss, context, pass, cached, columns, single_rows }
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

    pub(super) fn sum_of(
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
            self.pass.for_each_tile(data, rows, load, |tile, state| {
                sums[0] += state.differentiate((data, self.loss), tile, &parameters, query.caution);
                tile.add_weighted_rows(Cells::Plain, &state.slopes, &mut sums[1..=len]);
                cache(&state.curvature);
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
        Ok(sums)
    }

    pub(super) fn single_rows(&self) -> Result<&SingleRows<'a>> {
        let rows = self
            .single_rows
            .get_or_init(|| SingleRows::new(self.data.x, self.design, self.context));
        rows.as_ref().map_err(Clone::clone)
    }

    fn single_gradient(&self, query: &Query) -> Result<Vec<f64>> {
        let pass = SingleGradient::new(self.single_rows()?, query.point);
        let load = Load::of_vectors(1 + self.design.len());
        self.sum_and_cache(&self.data, query, load, |rows, sums, cache| {
            let mut buffers = GradientBuffers::default();
            for span in spans(rows, TILE_ROWS) {
                self.context.check()?;
                pass.add((&self.data, self.loss), span, &mut buffers, sums)?;
                cache(&buffers.state.curvature);
            }
            Ok(())
        })
    }

    fn hessian(&self, data: &Dataset, query: &Query) -> Result<Vec<f64>> {
        let hessian = HessianSum::new(self.design, query.coordinates, query.precision);
        ensure_memory("the Hessian", &[4, hessian.load().len])?;
        let sums = self.sum_of(data, query, hessian.load(), |tile, state, sums| {
            hessian.add(tile, state, sums)
        })?;
        Ok(hessian.assemble(sums))
    }
}

impl Rows for LocalRows<'_> {
    fn extent(&self) -> Extent {
        let cells_per_row =
            if self.design.is_sparse { self.data.x.values_per_row() } else { self.design.width() };
        Extent {
            rows: self.data.rows(),
            cells_per_row,
            is_remote: false,
            has_sketch: Sketch::suits(self.design),
        }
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

    fn hessian_by_columns(
        &self,
        query: &Query,
        largest_parts: [usize; 2],
    ) -> Result<Box<dyn Quadratic + '_>> {
        self.column_hessian(query, largest_parts)
    }
}
