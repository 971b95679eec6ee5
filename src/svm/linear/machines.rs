//! The machines that the settings call for. They share one plan, unless a margin is crowded.

use super::params::{LinearSvcKind, LinearSvcParams};
use crate::error::{Error, Result};
use crate::matrix::{Dataset, Matrix, Order};
use crate::memory::ensure_memory;
use crate::runtime::{Context, is_worth_threads, thread_limit};
use crate::solver::dual::hinge::{
    CrammerSinger, Goal, Hinge, HingeProblem, Label, Margin, PaddedRows, Squared,
};
use crate::solver::loss::SquaredHingeLoss;
use crate::solver::plan::{LossKind, Size, Steps, plan};
use crate::solver::{Fit, Intercept, Problem, Settings, Shortcut};

pub(super) fn fit_machines(
    data: &Dataset,
    params: &LinearSvcParams,
    context: &Context,
) -> Result<Vec<Fit>> {
    let (x, classes) = (data.x, data.n_classes());
    let scores =
        if params.kind == LinearSvcKind::CrammerSinger && classes > 2 { classes } else { 1 };
    // A machine is known by the class that it sets against the rest.
    let machines = if scores > 1 || classes == 2 { 1..2 } else { 0..classes };
    let (loss, l1_ratio) = match params.kind {
        LinearSvcKind::SquaredHinge => (LossKind::SquaredHinge, 0.0),
        LinearSvcKind::SquaredHingeL1 => (LossKind::SquaredHinge, 1.0),
        LinearSvcKind::Hinge | LinearSvcKind::CrammerSinger => (LossKind::Hinge, 0.0),
    };
    let settings = Settings::plain(params.c, l1_ratio, params.tol, params.max_iter);
    let size = Size::of(&x, scores, params.intercept_scaling.is_some());
    let plan = plan(&settings.shape(size, loss), Shortcut::is_on);
    let uses_multipliers = plan.steps == Steps::Multipliers;
    if uses_multipliers {
        context.progress(format_args!("{plan}"));
    }

    // Sweeps visit one row at a time, which is slow across a column-major array.
    let copies_rows = uses_multipliers && x.is_column_major();
    ensure_memory("a copy of X", &[usize::from(copies_rows), x.rows(), x.columns()])?;
    let by_rows = copies_rows.then(|| x.to_row_major());
    let view = |cells| Matrix::new(cells, x.rows(), x.columns(), Order::RowMajor);
    let x = by_rows.as_deref().map_or(Ok(x), view)?;
    let at_once = machines.len().min(thread_limit());
    // Each also needs its rows' sides and weights, and leaves its coefficients.
    size.ensure_memory_for(plan, at_once, 2 * (at_once * x.rows() + classes * size.width))?;
    let constant = params.intercept_scaling.unwrap_or(0.0);
    let rows = uses_multipliers.then(|| PaddedRows::new(x, constant, context)).transpose()?;

    let (threaded, is_alone) =
        (is_worth_threads(64 * x.rows() * x.values_per_row()), machines.len() == 1);
    context.map(threaded, machines, |class| {
        let machine =
            Machine { data, params, settings, class, is_alone, sweeps: plan.sweeps, context };
        match &rows {
            None => machine.by_newton(0),
            Some(rows) if scores > 1 => machine.by_multipliers(rows, CrammerSinger(classes)),
            Some(rows) if loss == LossKind::Hinge => machine.by_multipliers(rows, Hinge(class)),
            Some(rows) => machine.by_multipliers(rows, Squared(Hinge(class))),
        }
    })
}

struct Machine<'a> {
    data: &'a Dataset<'a>,
    params: &'a LinearSvcParams,
    settings: Settings<'a>,
    class: usize,
    is_alone: bool,
    sweeps: bool,
    context: &'a Context<'a>,
}

impl Machine<'_> {
    /// Among several machines, only a machine's own class has its class weight.
    fn weight(&self, row: usize) -> f64 {
        let class = self.data.class(row);
        let is_weighted = self.is_alone || class == self.class;
        self.data.weight(row) * if is_weighted { self.params.class_weight(class) } else { 1.0 }
    }

    fn by_multipliers(&self, rows: &PaddedRows, margin: impl Margin) -> Result<Fit> {
        let Self { data, params, context, .. } = *self;
        // Two opposite sets of weights are one set at half the penalty.
        let is_doubled = params.kind == LinearSvcKind::CrammerSinger && margin.scores() == 1;
        let c = if is_doubled { 2.0 * params.c } else { params.c };
        let label = |row| Label { class: data.class(row), cost: c * self.weight(row) };
        let labels = &Vec::from_iter((0..data.rows()).map(label));
        if !labels.iter().map(|label| label.cost).sum::<f64>().is_finite() {
            return Err(Error::Overflow { what: "C times the sum of the weights" });
        }
        let (goal, max_steps) = (Goal::Gap(params.tolerance()), params.max_iter);
        let problem = HingeProblem { rows, labels, margin, goal, max_steps, context };
        match problem.solve(self.sweeps)? {
            (at, Some(gap)) => Ok(problem.fit_at(&at, gap)),
            (at, None) => self.by_newton(at.steps),
        }
    }

    /// The squared hinge as a smooth loss, after so many steps have been `taken`.
    fn by_newton(&self, taken: usize) -> Result<Fit> {
        let rows = 0..self.data.rows();
        let sides =
            Vec::from_iter(rows.clone().map(|row| u32::from(self.data.class(row) == self.class)));
        let (mut data, weights) =
            (Dataset::new(self.data.x, &sides, 2)?, rows.map(|row| self.weight(row)));
        let weights = weights.clone().any(|weight| weight != 1.0).then(|| Vec::from_iter(weights));
        if let Some(weights) = &weights {
            data = data.with_weights(weights)?;
        }
        let settings = Settings { max_iter: self.settings.max_iter - taken, ..self.settings };
        let intercept =
            self.params.intercept_scaling.map_or(Intercept::Absent, Intercept::Penalised);
        let fit =
            Problem::with_data(&data, &SquaredHingeLoss, intercept, self.context, |problem| {
                problem.fit(&settings, None)
            })?;
        Ok(Fit { iterations: taken + fit.iterations, ..fit })
    }
}
