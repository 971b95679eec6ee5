//! With a lasso on far more columns than rows, few columns can be in use, so a copy of those will do.
//!
//! They are chosen by their slopes, as in the strong rules of Tibshirani et al. (2012).

use super::Task;
use super::task::FitSmaller;
use crate::error::Result;
use crate::matrix::{Matrix, Order};
use crate::solver::newton::Smooth;
use crate::solver::{LinearModel, Penalty};

const MOST_ROUNDS: usize = 10;

pub(super) struct Screening<'a> {
    pub task: Task<'a>,
    pub penalty: &'a Penalty,
}

impl Screening<'_> {
    pub fn suits(Task { data, design, settings, .. }: Task) -> bool {
        let is_wide = data.x.columns() >= 10 * data.x.stored_rows().max(50);
        is_wide && settings.l1_ratio > 0.0 && !design.is_sparse
    }

    /// Fits the chosen columns and chooses again, until the `objective` wants no other.
    pub fn solve(
        &self,
        start: &[f64],
        objective: &mut dyn Smooth,
        fit: &mut FitSmaller,
    ) -> Result<LinearModel<'static>> {
        let (mut model, mut point) = (self.task.design.to_model(start), start.to_vec());
        for _ in 0..MOST_ROUNDS {
            let Some(columns) = self.choose(&point, &objective.evaluate(&point)?.gradient) else {
                break;
            };
            model = self.solve_on(&columns, &model, fit)?;
            point = self.task.design.to_point(&model);
        }
        Ok(model)
    }

    /// The columns in use at `point`, then those that most want to be. Nothing if no other wants to.
    fn choose(&self, point: &[f64], gradient: &[f64]) -> Option<Vec<usize>> {
        let pull = |i: usize| {
            if point[i] != 0.0 { f64::INFINITY } else { gradient[i].abs() / self.penalty.lasso[i] }
        };
        let pulls = self.task.design.largest_by_column(&Vec::from_iter((0..point.len()).map(pull)));
        let mut columns =
            Vec::from_iter((0..self.task.design.features()).filter(|&column| pulls[column] > 0.6));
        let used = columns.iter().filter(|&&column| pulls[column].is_infinite()).count();
        let room = used + used.max(self.task.data.rows());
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
    fn solve_on(
        &self,
        columns: &[usize],
        start: &LinearModel,
        fit: &mut FitSmaller,
    ) -> Result<LinearModel<'static>> {
        let (x, features) = (&self.task.data.x, self.task.design.features());
        let mut cells = vec![0.0; x.stored_rows() * columns.len()];
        for row in 0..x.rows() {
            let out = &mut cells[x.stored_row(row) * columns.len()..];
            out.iter_mut().zip(columns).for_each(|(out, &column)| *out = x.get(row, column));
        }
        let copy = Matrix::new(&cells, x.stored_rows(), columns.len(), Order::RowMajor)?;
        let places = || {
            (0..self.task.design.scores).flat_map(|k| columns.iter().map(move |j| k * features + j))
        };
        let start = LinearModel {
            coefficients: places().map(|i| start.coefficients[i]).collect(),
            intercepts: start.intercepts.clone(),
        };
        let small = fit(&self.task.data.with_values(copy), self.task.settings, Some(&start))?;
        let mut coefficients = vec![0.0; self.task.design.scores * features];
        places().zip(&*small.coefficients).for_each(|(i, &value)| coefficients[i] = value);
        Ok(LinearModel { coefficients: coefficients.into(), intercepts: small.intercepts })
    }
}
