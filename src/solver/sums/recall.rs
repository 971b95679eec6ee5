//! Answers that follow from the last Hessian, for rows that are slow to read.

use std::sync::Mutex;

use super::{Quantity, Query, Rows};
use crate::error::Result;
use crate::linalg::dot;
use crate::runtime::lock;
use crate::solver::loss::RowLoss;
use crate::solver::plan::Size;

/// `rows` must sum in double precision, whatever a query allows.
pub(crate) struct Recalling<'a> {
    rows: &'a dyn Rows,
    loss: &'a dyn RowLoss,
    /// The last point whose Hessian came with its gradient, and that answer.
    last: Mutex<Option<(Vec<f64>, Vec<f64>)>>,
}

impl<'a> Recalling<'a> {
    pub fn new(rows: &'a dyn Rows, loss: &'a dyn RowLoss) -> Self {
        Self { rows, loss, last: Mutex::default() }
    }

    fn recall(&self, query: &Query) -> Option<Vec<f64>> {
        let (last, len) = (lock(&self.last), query.point.len());
        let (_, sums) = last.as_ref().filter(|last| last.0 == query.point)?;
        let (fourth_powers, hessian) = sums[1 + len..].split_first()?;
        let row = |&i: &usize| query.coordinates.iter().map(move |&j| hessian[i * len + j]);
        // If even the longest row's scores move so little, every row admits the direction.
        let is_safe =
            |part| fourth_powers.powf(0.25) * dot(part, part).sqrt() <= self.loss.safe_change();
        match query.quantity {
            Quantity::GradientAndHessian => Some(sums.clone()),
            Quantity::Hessian => Some(query.coordinates.iter().flat_map(row).collect()),
            Quantity::Audit if query.direction.chunks(len / self.loss.scores()).all(is_safe) => {
                let product = hessian.chunks_exact(len).map(|row| dot(row, query.direction));
                Some(product.chain([0.0]).collect())
            }
            _ => None,
        }
    }
}

impl Rows for Recalling<'_> {
    fn size(&self) -> Size {
        self.rows.size()
    }

    fn sum(&self, query: &Query) -> Result<Vec<f64>> {
        let is_plain = query.caution == 0.0 && query.thinning == 1;
        if is_plain && let Some(sums) = self.recall(query) {
            return Ok(sums);
        }
        let sums = self.rows.sum(query)?;
        if is_plain && query.quantity == Quantity::GradientAndHessian {
            *lock(&self.last) = Some((query.point.to_vec(), sums.clone()));
        }
        Ok(sums)
    }
}
