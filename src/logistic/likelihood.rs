//! The unpenalised log loss of rows in memory, with exact derivatives.

use super::log_loss;
use crate::error::{Error, Result};
use crate::linalg::Cholesky;
use crate::matrix::{Dataset, Matrix};
use crate::memory::ensure_memory;
use crate::runtime::Context;
use crate::solver::loss::RowLoss;
use crate::solver::sums::{LocalRows, Quantity, Query, Rows};
use crate::solver::{Design, Intercept};

/// A term is collinear if the others explain all but this share of its variance.
const COLLINEARITY: f64 = 1e-12;

pub(super) struct Likelihood<'a> {
    /// The rows that have weight, as the caller gave them.
    pub given: Dataset<'a>,
    /// The same rows, as the design reads them.
    pub data: Dataset<'a>,
    pub design: &'a Design,
    pub loss: &'a dyn RowLoss,
    pub rows: LocalRows<'a>,
    pub context: &'a Context<'a>,
    pub total_weight: f64,
}

/// The loss at a point, with its gradient and its Hessian, which is Fisher's information.
pub(super) struct Expansion {
    pub loss: f64,
    pub gradient: Vec<f64>,
    pub information: Vec<f64>,
    /// No row of the design is longer.
    pub longest_row: f64,
}

impl Likelihood<'_> {
    /// Prepares the rows, and hands their likelihood to `work`.
    pub fn with_data<T>(
        all: &Dataset,
        has_intercept: bool,
        context: &Context,
        work: impl FnOnce(&Likelihood) -> Result<T>,
    ) -> Result<T> {
        let weighted_rows = all.weighted_rows();
        let given = weighted_rows.as_ref().map_or(*all, |rows| all.select(rows));
        if given.rows() == 0 {
            return Err(Error::NoWeight);
        }
        let loss = &*log_loss(all.n_classes());
        let intercept = if has_intercept { Intercept::Free } else { Intercept::Absent };
        let (design, centred) = &Design::of(&given.x, loss.scores(), intercept)?;
        ensure_memory("the covariance of the coefficients", &[8, design.len(), design.len()])?;
        let centred = centred.as_ref().map(Matrix::from_sparse).transpose()?;
        let data = centred.map_or(given, |centred| given.with_values(centred));
        let (rows, total_weight) =
            (LocalRows::new(data, design, loss, context), data.class_totals().iter().sum());
        let result = work(&Likelihood { given, data, design, loss, rows, context, total_weight });
        // Rows without weight are never read, and a bad cell in any other shows only as an overflow.
        if weighted_rows.is_some() || matches!(result, Err(Error::Overflow { .. })) {
            all.x.ensure_finite(0..all.rows(), false)?;
        }
        result
    }

    /// Sums over some other rows in the same design.
    pub fn rows_of<'b>(&'b self, data: Dataset<'b>) -> LocalRows<'b> {
        LocalRows::new(data, self.design, self.loss, self.context)
    }

    pub fn expand(&self, point: &[f64]) -> Result<Expansion> {
        let mut sums = self.rows.sum(&Query::new(Quantity::GradientAndHessian, point))?;
        let information = sums.split_off(point.len() + 2);
        let longest_row = sums.pop().map_or(f64::INFINITY, |fourth| fourth.powf(0.25));
        if !sums.iter().chain(&information).all(|sum| sum.is_finite()) {
            return Err(Error::Overflow { what: "the loss" });
        }
        Ok(Expansion { loss: sums[0], gradient: sums.split_off(1), information, longest_row })
    }

    /// Factors the part of a square `matrix` that belongs to some `coordinates`, in their order.
    pub fn factor(&self, matrix: &[f64], coordinates: &[usize]) -> Result<Cholesky> {
        let size = matrix.len().isqrt();
        let rows = coordinates.iter().map(|i| &matrix[i * size..][..size]);
        let part = rows.flat_map(|row| coordinates.iter().map(|&j| row[j])).collect();
        Cholesky::new(part, coordinates.len(), COLLINEARITY, self.context)
    }

    /// The term that users know by the number of this `parameter`, as a combination of a point's
    /// parameters, and the unit of that combination. An intercept takes back the centres.
    pub fn term(&self, parameter: usize) -> (Vec<f64>, f64) {
        let (scaling, column) = (&self.design.scaling, parameter % self.design.width());
        let mut combination = vec![0.0; self.design.len()];
        combination[parameter] = 1.0;
        if column == self.design.features() {
            let shifts = scaling.centres.iter().zip(&scaling.scales).map(|(at, unit)| -at * unit);
            combination[parameter - column..].iter_mut().zip(shifts).for_each(|(a, b)| *a = b);
        }
        (combination, scaling.scales.get(column).copied().unwrap_or(1.0))
    }
}
