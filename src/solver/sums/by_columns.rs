//! A Hessian that is read by columns, and turns to the rows for work on many coordinates at once.

use std::sync::Arc;

use super::cache::CachedCurvature;
use super::columns::{ByRows, ColumnHessian, Columns};
use super::{LocalRows, Quantity, Query, Rows};
use crate::error::Result;
use crate::solver::newton::Quadratic;

impl LocalRows<'_> {
    pub(super) fn column_hessian(
        &self,
        query: &Query,
        largest_parts: [usize; 2],
    ) -> Result<Box<dyn Quadratic + '_>> {
        let columns =
            self.columns.get_or_init(|| Columns::new(self.data.x, self.design, self.context));
        let (columns, cached) = (columns.as_ref().map_err(Clone::clone)?, self.curvature(query)?);
        let coordinates = query.coordinates.to_vec();
        let by_rows =
            Box::new(WorkingSet { rows: self, coordinates, cached: cached.clone(), largest_parts });
        Ok(Box::new(ColumnHessian::new(
            columns,
            query.coordinates,
            &cached.lanes,
            by_rows,
            self.context,
        )?))
    }
}

struct WorkingSet<'a, 'b> {
    rows: &'a LocalRows<'b>,
    coordinates: Vec<usize>,
    cached: Arc<CachedCurvature>,
    largest_parts: [usize; 2],
}

impl WorkingSet<'_, '_> {
    fn query(&self, quantity: Quantity) -> Query<'_> {
        Query { caution: self.cached.caution, ..Query::new(quantity, &self.cached.point) }
    }
}

impl ByRows for WorkingSet<'_, '_> {
    fn part(&self, indices: &[usize], has_stalled: bool) -> Result<Option<Vec<f64>>> {
        let coordinates = &Vec::from_iter(indices.iter().map(|&index| self.coordinates[index]));
        (indices.len() <= self.largest_parts[usize::from(has_stalled)])
            .then(|| self.rows.sum(&Query { coordinates, ..self.query(Quantity::Hessian) }))
            .transpose()
    }

    fn product(&self, indices: &[usize], vector: &[f64]) -> Result<Vec<f64>> {
        let coordinates = || indices.iter().map(|&index| self.coordinates[index]);
        let direction = &mut vec![0.0; self.cached.point.len()];
        coordinates().zip(vector).for_each(|(i, &amount)| direction[i] = amount);
        let product =
            self.rows.sum(&Query { direction, ..self.query(Quantity::HessianProduct) })?;
        Ok(coordinates().map(|i| product[i]).collect())
    }

    fn cells_per_product(&self) -> usize {
        let (extent, design) = (self.rows.extent(), self.rows.design);
        extent.rows * extent.cells_per_row * (2 + design.scores / 4) + 4 * design.len()
    }
}
