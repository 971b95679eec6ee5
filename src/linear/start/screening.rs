//! With a lasso on far more columns than rows, few columns can be in use, so a copy of those will do.
//!
//! They are chosen by their slopes, as in the strong rules of Tibshirani et al. (2012).

use super::FitSmaller;
use crate::error::Result;
use crate::linear::design::Design;
use crate::linear::model::LinearModel;
use crate::linear::settings::Settings;
use crate::matrix::{Dataset, Matrix, Order};
use crate::optim::Penalty;

pub(in crate::linear) struct Screening<'a> {
    pub data: &'a Dataset<'a>,
    pub design: &'a Design,
    pub settings: &'a Settings<'a>,
    pub penalty: &'a Penalty,
}

impl Screening<'_> {
    pub fn suits(&self) -> bool {
        let (x, settings) = (&self.data.x, self.settings);
        let is_plain_lasso = settings.l1_ratio > 0.0 && settings.is_plain();
        is_plain_lasso && !self.design.is_sparse && x.columns() >= 10 * x.stored_rows().max(50)
    }

    /// The columns in use at `point`, then those that most want to be. Nothing if no other wants to.
    pub fn choose(&self, point: &[f64], gradient: &[f64]) -> Option<Vec<usize>> {
        let pull = |i: usize| {
            if point[i] != 0.0 { f64::INFINITY } else { gradient[i].abs() / self.penalty.lasso[i] }
        };
        let pulls = self.design.largest_by_column(&Vec::from_iter((0..point.len()).map(pull)));
        let mut columns =
            Vec::from_iter((0..self.design.features()).filter(|&column| pulls[column] > 0.6));
        let used = columns.iter().filter(|&&column| pulls[column].is_infinite()).count();
        let room = used + used.max(self.data.rows());
        if columns.len() > room {
            columns.select_nth_unstable_by(room, |&a, &b| pulls[b].total_cmp(&pulls[a]));
            columns.truncate(room);
            columns.sort_unstable();
        }
        let is_violated =
            columns.iter().any(|&column| (1.0 + 1e-9..f64::INFINITY).contains(&pulls[column]));
        is_violated.then_some(columns)
    }

    /// The best model on `columns`, from `start`.
    pub fn solve(
        &self,
        columns: &[usize],
        start: &LinearModel,
        fit: &mut FitSmaller,
    ) -> Result<LinearModel<'static>> {
        let (x, features) = (&self.data.x, self.design.features());
        let mut cells = vec![0.0; x.stored_rows() * columns.len()];
        for row in 0..x.rows() {
            let out = &mut cells[x.stored_row(row) * columns.len()..];
            out.iter_mut().zip(columns).for_each(|(out, &column)| *out = x.get(row, column));
        }
        let copy = Matrix::new(&cells, x.stored_rows(), columns.len(), Order::RowMajor)?;
        let places =
            || (0..self.design.scores).flat_map(|k| columns.iter().map(move |j| k * features + j));
        let start = LinearModel {
            coefficients: places().map(|i| start.coefficients[i]).collect(),
            intercepts: start.intercepts.clone(),
        };
        let small = fit(&self.data.with_values(copy), self.settings, Some(&start))?;
        let mut coefficients = vec![0.0; self.design.scores * features];
        places().zip(&*small.coefficients).for_each(|(i, &value)| coefficients[i] = value);
        Ok(LinearModel { coefficients: coefficients.into(), intercepts: small.intercepts })
    }
}
