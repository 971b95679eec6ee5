//! Which machines the settings call for, and which method fits each.

use super::params::{LinearSvcKind, LinearSvcParams};
use crate::error::{Error, Result};
use crate::matrix::{Dataset, Matrix, Order};
use crate::memory::ensure_memory;
use crate::runtime::{Context, is_worth_threads};
use crate::solver::dual::hinge::ascent::{ascend, ascend_until};
use crate::solver::dual::hinge::descent::{ColumnDescent, PaddedColumns};
use crate::solver::dual::hinge::margins::{CrammerSinger, Hinge, Label, Margin, Squared};
use crate::solver::dual::hinge::proximal::finish;
use crate::solver::dual::hinge::{Gap, Goal, HingeProblem, Iterate, PaddedRows};
use crate::solver::loss::SquaredHingeLoss;
use crate::solver::newton::FINEST_PROOF;
use crate::solver::{Convergence, Fit, Intercept, LinearModel, Problem, Settings};

pub(super) fn fit_machines(
    data: &Dataset,
    params: &LinearSvcParams,
    context: &Context,
) -> Result<Vec<Fit>> {
    let (rows, columns) = (data.rows(), data.n_features());
    let uses_multipliers = match params.kind {
        LinearSvcKind::Hinge | LinearSvcKind::CrammerSinger => true,
        LinearSvcKind::SquaredHinge => suits_multipliers(&data.x),
        LinearSvcKind::SquaredHingeL1 => false,
    };
    // The ascent visits one row at a time, which is slow across a column-major array.
    let by_rows = (uses_multipliers && data.x.is_column_major()).then(|| data.x.to_row_major());
    let x = by_rows
        .as_ref()
        .map_or(Ok(data.x), |cells| Matrix::new(cells, rows, columns, Order::RowMajor))?;
    let rows = PaddedRows::new(x, params.intercept_scaling.unwrap_or(0.0), context)?;
    let columns = (x.thinly_filled().filter(|_| suits_descent(&x, params.kind)))
        .map(|sparse| PaddedColumns::new(sparse, &rows));
    let trainer = LinearTrainer { data, rows, params, context };
    let against_rest = |class, labels: Vec<Label>| match params.kind {
        LinearSvcKind::Hinge => trainer.by_multipliers(Hinge(class), &labels),
        _ if uses_multipliers => trainer.by_multipliers_or_newton(class, &labels),
        _ => match &columns {
            Some(columns) => trainer.by_descent(columns, class, &labels),
            None => trainer.by_newton(class, &labels, params.max_iter),
        },
    };
    match (params.kind, data.n_classes()) {
        // Two opposite sets of weights are one set at half the penalty.
        (LinearSvcKind::CrammerSinger, 2) => {
            Ok(vec![trainer.by_multipliers(Hinge(1), &trainer.labels(2.0, None)?)?])
        }
        (LinearSvcKind::CrammerSinger, classes) => {
            ensure_memory("a multiplier for each row and class", &[6, classes, data.rows()])?;
            Ok(vec![trainer.by_multipliers(CrammerSinger(classes), &trainer.labels(1.0, None)?)?])
        }
        (_, 2) => Ok(vec![against_rest(1, trainer.labels(1.0, None)?)?]),
        (_, classes) => {
            let threaded = is_worth_threads(64 * data.rows() * x.values_per_row());
            context.map(threaded, 0..classes, |class| {
                against_rest(class, trainer.labels(1.0, Some(class))?)
            })
        }
    }
}

/// Whether the squared hinge is quicker on the rows near the margin than on a Hessian of all rows.
fn suits_multipliers(x: &Matrix) -> bool {
    x.thinly_filled().is_some() || x.columns() > x.rows().isqrt()
}

/// Whether the ascent is getting nowhere among many more rows inside the margin than there are weights.
///
/// Beyond four rows a weight, Newton's method was three to five times as quick. Images and
/// embeddings had under three, and there it was up to twelve times as slow.
fn is_margin_crowded(at: &Iterate, gap: Gap) -> bool {
    let inside = || at.multipliers.iter().filter(|&&multiplier| multiplier != 0.0).count();
    at.steps >= 2 && gap.relative() > 0.5 && inside() >= 4 * at.weights.len()
}

/// Whether coordinate descent is worth a try. On tall text it took three times as long as Newton's.
fn suits_descent(x: &Matrix, kind: LinearSvcKind) -> bool {
    kind == LinearSvcKind::SquaredHingeL1 && x.columns() > x.rows()
}

/// Reaches C through rough fits at smaller ones. From zero, an L1 fit lets in more columns than there
/// are rows inside the margin, and its steps are then singular: text at C = 10 took twice as long.
fn solve_by_degrees(problem: &mut Problem, settings: &Settings) -> Result<Fit> {
    let (max_iter, mut taken) = ((settings.max_iter / 10).min(10), 0);
    for c in [81.0, 27.0, 9.0, 3.0].map(|divisor| (settings.c / divisor).max(f64::MIN_POSITIVE)) {
        taken += problem.solve(&Settings { c, tol: 0.01, max_iter, ..*settings }, None)?.iterations;
    }
    let fit =
        problem.solve(&Settings { max_iter: settings.max_iter - taken, ..*settings }, None)?;
    Ok(Fit { iterations: taken + fit.iterations, ..fit })
}

struct LinearTrainer<'a> {
    data: &'a Dataset<'a>,
    rows: PaddedRows<'a>,
    params: &'a LinearSvcParams,
    context: &'a Context<'a>,
}

impl LinearTrainer<'_> {
    /// Each row's class and cost. If a class is singled out, the others have no class weight.
    fn labels(&self, factor: f64, singled_out: Option<usize>) -> Result<Vec<Label>> {
        let label = |row| {
            let class = self.data.class(row);
            let is_weighted = singled_out.is_none_or(|own| own == class);
            let weight = if is_weighted { self.params.class_weight(class) } else { 1.0 };
            Label { class, cost: factor * self.params.c * weight * self.data.weight(row) }
        };
        let labels: Vec<Label> = (0..self.data.rows()).map(label).collect();
        match labels.iter().map(|label| label.cost).sum::<f64>().is_finite() {
            true => Ok(labels),
            false => Err(Error::Overflow { what: "C times the sum of the weights" }),
        }
    }

    fn problem<'b, M>(&'b self, margin: M, labels: &'b [Label]) -> HingeProblem<'b, M> {
        let (goal, max_steps) = (Goal::Gap(self.params.tolerance()), self.params.max_iter);
        HingeProblem { rows: &self.rows, labels, margin, goal, max_steps, context: self.context }
    }

    fn by_multipliers(&self, margin: impl Margin, labels: &[Label]) -> Result<Fit> {
        let problem = self.problem(margin, labels);
        let mut at = problem.origin();
        let gap = ascend(&problem, &mut at)?;
        self.finished(&problem, at, gap)
    }

    /// The squared hinge has both ways, and the ascent's first steps show which is quicker.
    fn by_multipliers_or_newton(&self, class: usize, labels: &[Label]) -> Result<Fit> {
        let problem = self.problem(Squared(Hinge(class)), labels);
        let (mut at, is_dense) = (problem.origin(), self.rows.x.thinly_filled().is_none());
        let suits_newton = |at: &Iterate, gap| is_dense && is_margin_crowded(at, gap);
        let gap = ascend_until(&problem, &mut at, suits_newton)?;
        if suits_newton(&at, gap) && at.steps < problem.max_steps {
            let fit = self.by_newton(class, labels, problem.max_steps - at.steps)?;
            return Ok(Fit { iterations: at.steps + fit.iterations, ..fit });
        }
        self.finished(&problem, at, gap)
    }

    /// The fit from where the ascent stopped.
    fn finished<M: Margin>(
        &self,
        problem: &HingeProblem<M>,
        mut at: Iterate,
        mut gap: Gap,
    ) -> Result<Fit> {
        if !gap.is_closed() && at.steps < problem.max_steps {
            gap = finish(problem, &mut at)?;
        }
        Ok(self.fit_at(&at, gap))
    }

    fn by_descent(&self, columns: &PaddedColumns, class: usize, labels: &[Label]) -> Result<Fit> {
        let mut descent = ColumnDescent::new((&self.rows, columns), (class, labels), self.context);
        let is_optimal = descent.run(self.params.tolerance(), self.params.max_iter / 2)?;
        let iterations = descent.steps;
        if is_optimal {
            let convergence = Convergence::Reached;
            return Ok(Fit { model: self.model_of(&descent.weights), iterations, convergence });
        }
        // An unfinished descent has too many columns in use, and is a worse start than none.
        let fit = self.by_newton(class, labels, self.params.max_iter - iterations)?;
        Ok(Fit { iterations: iterations + fit.iterations, ..fit })
    }

    /// The squared hinge, by the method that logistic regression uses.
    fn by_newton(&self, class: usize, labels: &[Label], max_iter: usize) -> Result<Fit> {
        let LinearSvcParams { kind, c, intercept_scaling, tol, .. } = *self.params;
        let sides: Vec<u32> = labels.iter().map(|label| u32::from(label.class == class)).collect();
        let weights: Vec<f64> = labels.iter().map(|label| label.cost / c).collect();
        let mut data = Dataset::new(self.data.x, &sides, 2)?;
        if weights.iter().any(|&weight| weight != 1.0) {
            data = data.with_weights(&weights)?;
        }

        let l1_ratio = if kind == LinearSvcKind::SquaredHingeL1 { 1.0 } else { 0.0 };
        let settings = Settings { c, l1_ratio, factors: &[], bounds: &[], tol, max_iter };
        let intercept = intercept_scaling.map_or(Intercept::Absent, Intercept::Penalised);
        Problem::with_data(&data, &SquaredHingeLoss, intercept, self.context, |problem| {
            match data.n_features() > data.rows() {
                true => solve_by_degrees(problem, &settings),
                false => problem.solve(&settings, None),
            }
        })
    }

    fn model_of(&self, weights: &[f64]) -> LinearModel<'static> {
        let (features, mut coefficients) = (self.data.n_features(), Vec::new());
        let sets = weights.chunks_exact(features + 1);
        sets.clone().for_each(|set| coefficients.extend_from_slice(&set[..features]));
        let intercepts = sets.map(|set| self.rows.constant * set[features]).collect();
        LinearModel { coefficients: coefficients.into(), intercepts }
    }

    fn fit_at(&self, at: &Iterate, gap: Gap) -> Fit {
        let convergence = if gap.is_closed() {
            Convergence::Reached
        } else if at.steps >= self.params.max_iter {
            Convergence::Unfinished
        } else if gap.relative() <= FINEST_PROOF {
            Convergence::Reached
        } else {
            Convergence::Imprecise
        };
        Fit { model: self.model_of(&at.weights), iterations: at.steps, convergence }
    }
}
