//! With a lasso on far more columns than rows, few columns can be in use, so a copy of those will do.
//!
//! They are chosen by their slopes, as in the strong rules of Tibshirani et al. (2012).

use crate::error::Result;
use crate::matrix::{Matrix, Order};
use crate::memory::ensure_memory;
use crate::solver::newton::Smooth;
use crate::solver::penalty::Corners;
use crate::solver::problem::Task;
use crate::solver::{Convergence, Fit, LinearModel, Penalty};

const MOST_ROUNDS: usize = 10;

/// Fits the chosen columns and chooses again, until the `objective` wants no other.
pub(crate) fn screen(
    task: Task,
    penalty: &Penalty,
    start: &[f64],
    objective: &mut dyn Smooth,
) -> Result<Fit> {
    let mut point = start.to_vec();
    penalty.confine(&mut point);
    let model = task.design.to_model(&point);
    let mut fit = Fit { model, iterations: 0, convergence: Convergence::Unfinished };
    for round in 0..MOST_ROUNDS {
        let (columns, has_newcomer) =
            choose(task, penalty, &point, &objective.evaluate(&point)?.gradient);
        if columns.is_empty() || (round > 0 && !has_newcomer) {
            break;
        }
        let next = fit_on(task, &columns, &fit.model)?;
        point = task.design.to_point(&next.model);
        fit = Fit { iterations: fit.iterations + next.iterations, ..next };
    }
    Ok(fit)
}

/// The columns in use at `point` and those that most want to be, and whether one of the latter must.
fn choose(task: Task, penalty: &Penalty, point: &[f64], gradient: &[f64]) -> (Vec<usize>, bool) {
    let pull = |i: usize| match penalty.corners(i) {
        corners if point[i] != 0.0 || corners.lasso == 0.0 => f64::INFINITY,
        corners => Corners { lasso: 0.0, ..corners }.residual(0.0, gradient[i]) / corners.lasso,
    };
    let pulls = task.design.largest_by_column(&Vec::from_iter((0..point.len()).map(pull)));
    let mut columns = Vec::from_iter((0..task.design.features()).filter(|&j| pulls[j] > 0.6));
    let used = columns.iter().filter(|&&column| pulls[column].is_infinite()).count();
    let room = used + used.max(task.data.rows());
    if columns.len() > room {
        columns.select_nth_unstable_by(room, |&a, &b| pulls[b].total_cmp(&pulls[a]));
        columns.truncate(room);
        columns.sort_unstable();
    }
    let has_newcomer = columns.iter().any(|&j| (1.0 + 1e-9..f64::INFINITY).contains(&pulls[j]));
    (columns, has_newcomer)
}

/// The best model on `columns`, from `start`.
fn fit_on(task: Task, columns: &[usize], start: &LinearModel) -> Result<Fit> {
    let (x, features, scores) = (&task.data.x, task.design.features(), task.design.scores);
    ensure_memory("the promising columns", &[x.stored_rows(), columns.len()])?;
    let mut cells = vec![0.0; x.stored_rows() * columns.len()];
    for row in 0..x.rows() {
        let out = &mut cells[x.stored_row(row) * columns.len()..];
        out.iter_mut().zip(columns).for_each(|(out, &column)| *out = x.get(row, column));
    }
    let copy = Matrix::new(&cells, x.stored_rows(), columns.len(), Order::RowMajor)?;
    let terms = columns.iter().map(|&j| (task.settings.factor(j), task.settings.bound(j)));
    let (factors, bounds): (Vec<_>, Vec<_>) = terms.unzip();
    let places = || (0..scores).flat_map(|k| columns.iter().map(move |j| k * features + j));
    let coefficients = places().map(|i| start.coefficients[i]).collect();
    let start = LinearModel { coefficients, intercepts: start.intercepts.clone() };
    let mut fit = task.fit_columns(copy, (&factors, &bounds), Some(&start))?;
    let mut coefficients = vec![0.0; scores * features];
    places().zip(&*fit.model.coefficients).for_each(|(i, &value)| coefficients[i] = value);
    fit.model.coefficients = coefficients.into();
    Ok(fit)
}
