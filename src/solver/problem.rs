//! Some rows and a smooth loss, ready to be fitted with any number of penalties. This follows a plan.

use super::dual::smooth::{Labellings, Swept, sweep_slopes};
use super::loss::RowLoss;
use super::newton::{Limits, Minimum, Smooth, common_shift, is_optimal, minimize};
use super::null_model::NullModel;
use super::objective::Objective;
use super::plan::{LossKind, PenaltyKind, Plan, Reduction, Shape, plan, steps};
use super::reduce::{Reductions, fit_subsample, screen};
use super::sums::{LocalRows, Rows};
use super::{Convergence, Design, Fit, Intercept, LinearModel, Penalty, Settings, Shortcut};
use crate::error::{Error, Result, ensure_two_classes};
use crate::matrix::{Dataset, Matrix};
use crate::memory::ensure_memory;
use crate::runtime::Context;

/// Each fit starts from where the last one ended. All must have the same factors and bounds.
pub(crate) struct Problem<'a> {
    pub design: &'a Design,
    context: &'a Context<'a>,
    objective: Objective<'a>,
    class_totals: Vec<f64>,
    null: NullModel,
    /// The rows, if they are in memory.
    data: Option<Dataset<'a>>,
    resume: Option<Vec<f64>>,
    may_sweep: bool,
    /// The outcome of sweeps that were shared with other labellings, for the next fit.
    pub(super) swept: Option<Swept>,
    pub reductions: Reductions,
}

/// One fit of rows in memory, as reductions are given it.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub data: &'a Dataset<'a>,
    pub design: &'a Design,
    pub loss: &'a dyn RowLoss,
    pub settings: &'a Settings<'a>,
    pub context: &'a Context<'a>,
}

impl Task<'_> {
    /// Fits the same rows in the columns of `x`, with those columns' factors and bounds, by steps alone.
    pub fn fit_columns(
        &self,
        x: Matrix,
        (factors, bounds): (&[f64], &[(f64, f64)]),
        start: Option<&LinearModel>,
    ) -> Result<Fit> {
        let (data, settings) =
            (self.data.with_values(x), Settings { factors, bounds, ..*self.settings });
        Problem::with_data(&data, self.loss, self.design.intercept, self.context, |smaller| {
            let plan = plan(&smaller.shape(&settings), Shortcut::is_on);
            smaller.follow(Plan { sweeps: false, reduction: None, ..plan }, &settings, start)
        })
    }
}

impl<'a> Problem<'a> {
    /// Prepares rows in memory, and hands the problem to `work`.
    pub fn with_data<T>(
        data: &Dataset,
        loss: &dyn RowLoss,
        intercept: Intercept,
        context: &Context,
        work: impl FnOnce(&mut Problem) -> Result<T>,
    ) -> Result<T> {
        let listed_rows = if data.is_weighted() { data.rows() } else { 0 };
        ensure_memory("the fit", &[3, listed_rows + data.n_features()])?;
        let weighted_rows = data.weighted_rows();
        let counted = weighted_rows.as_ref().map_or(*data, |rows| data.select(rows));
        if counted.rows() == 0 {
            return Err(Error::NoWeight);
        }
        let (design, copy) = Design::of(&counted.x, loss.scores(), intercept)?;
        let copy = copy.as_ref().map(Matrix::from_sparse).transpose()?;
        let read = copy.map_or(counted, |copy| counted.with_values(copy));
        let rows = LocalRows::new(read, &design, loss, context);
        // A sparse design's copy is centred, and the first stages need the values as they were given.
        let given = Some(if design.is_sparse { counted } else { read });
        let result = work(&mut Problem::new(
            (&rows, given),
            &design,
            loss,
            counted.class_totals(),
            context,
        )?);
        // Rows without weight are never read, and a bad cell in any other shows only as an overflow.
        if weighted_rows.is_some() || matches!(result, Err(Error::Overflow { .. })) {
            data.x.ensure_finite(0..data.rows(), false)?;
        }
        result
    }

    pub fn new(
        (rows, data): (&'a dyn Rows, Option<Dataset<'a>>),
        design: &'a Design,
        loss: &'a dyn RowLoss,
        class_totals: Vec<f64>,
        context: &'a Context<'a>,
    ) -> Result<Self> {
        Ok(Self {
            design,
            context,
            objective: Objective::new(rows, design, loss, 1),
            null: NullModel::new(design, loss, &class_totals, data.as_ref())?,
            class_totals,
            data,
            resume: None,
            // The squared hinge has sweeps of its own, and comes here once those are ruled out.
            may_sweep: loss.kind() == LossKind::Log,
            swept: None,
            reductions: Reductions::default(),
        })
    }

    /// A whole data set needs two classes. A fold of one may hold fewer.
    pub fn ensure_two_classes(&self) -> Result<()> {
        ensure_two_classes(self.class_totals.iter().copied())
    }

    fn shape(&self, settings: &Settings) -> Shape {
        let Objective { size, loss, .. } = self.objective;
        Shape { may_sweep: self.may_sweep, ..settings.shape(size, loss.kind()) }
    }

    /// A fit on its own, which reports its plan. A `warm_start` may be far from the optimum.
    pub fn fit(&mut self, settings: &Settings, warm_start: Option<&LinearModel>) -> Result<Fit> {
        let shape = self.shape(settings);
        let plan = plan(&shape, Shortcut::is_on);
        self.context.progress(format_args!("{plan}"));
        // A lasso needs no more coefficients than rows, and dropping many takes longer than finding few.
        let is_usable = |model: &&LinearModel| {
            let used = model.coefficients.iter().filter(|&&value| value != 0.0).count();
            shape.penalty != PenaltyKind::Lasso || used <= shape.size.rows * shape.size.scores
        };
        let taken = if plan.continuation { self.approach(plan, settings)? } else { 0 };
        let rest = Settings { max_iter: settings.max_iter - taken, ..*settings };
        let fit = self.follow(plan, &rest, warm_start.filter(is_usable))?;
        self.with_ties_broken(Fit { iterations: taken + fit.iterations, ..fit }, settings)
    }

    /// One of a series of fits, which starts from a `near` model, or else from the last of them.
    pub fn solve(&mut self, settings: &Settings, near: Option<&LinearModel>) -> Result<Fit> {
        let has_near_start = near.is_some() || self.resume.is_some();
        let plan = plan(&Shape { has_near_start, ..self.shape(settings) }, Shortcut::is_on);
        let fit = self.follow(plan, settings, near)?;
        self.with_ties_broken(fit, settings)
    }

    fn follow(
        &mut self,
        plan: Plan,
        settings: &Settings,
        from: Option<&LinearModel>,
    ) -> Result<Fit> {
        if self.resume.is_none() {
            self.objective.size.ensure_memory_for(plan, 1, 0)?;
        }
        let (design, context, penalty) =
            (self.design, self.context, &settings.penalty(self.design)?);
        if design.intercept == Intercept::Free && self.ensure_two_classes().is_err() {
            let model = self.null.model_at(&self.null.point, design)?;
            return Ok(Fit { model, iterations: 0, convergence: Convergence::Reached });
        }
        self.objective.prepare_for(penalty, plan.steps);
        let given = from.map(|model| self.null.point_of(model, design)).transpose()?;
        let start = given.or(self.resume.take()).unwrap_or_else(|| self.null.point.clone());
        let start = penalty.centred(start, design);
        let (start, earlier_steps) = match self.first_stages(plan, settings, penalty, start.clone())
        {
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            // Any other failure would name another problem's columns, or be its own alone.
            found => found.unwrap_or((start, 0)),
        };
        let start =
            self.objective.better_of(penalty.centred(start, design), &self.null, penalty)?;

        let (objective, tolerance) = (&mut self.objective, settings.tol * settings.tol);
        let minimum =
            if earlier_steps > 0 && is_optimal(objective, penalty, &start, tolerance, context)? {
                Minimum::at(start, 0, Convergence::Reached)
            } else {
                let (max_iterations, negligible) = (settings.max_iter, 1e-9 * self.null.loss);
                let limits = Limits { tolerance, max_iterations, negligible, is_proved: true };
                minimize(objective, penalty, start, limits, context)?
            };
        let Minimum { point, last_evaluated, iterations, mut convergence } = minimum;
        self.resume = Some(last_evaluated);
        let model = self.null.model_at(&penalty.centred(point, design), design)?;
        if convergence == Convergence::Reached && design.rounding(&model) > settings.tol.max(1e-4) {
            convergence = Convergence::Imprecise;
        }
        let iterations = (earlier_steps + iterations).min(settings.max_iter);
        Ok(Fit { model, iterations, convergence })
    }

    /// A better start, by the plan's sweeps and reduction. If it seems to be the optimum, it comes
    /// with the steps that it took, where all sweeps count as one.
    fn first_stages(
        &mut self,
        plan: Plan,
        settings: &Settings,
        penalty: &Penalty,
        mut start: Vec<f64>,
    ) -> Result<(Vec<f64>, usize)> {
        let Self {
            design, context, data, ref null, objective: Objective { rows, loss, .. }, ..
        } = *self;
        if let Some(Reduction::Subsample(stride)) = plan.reduction {
            let mut sample = Objective::new(rows, design, loss, stride);
            // Products with the Hessian would read every row.
            let on = |own: Shortcut| own.is_on() && !matches!(own, Shortcut::ConjugateGradients);
            sample.prepare_for(penalty, steps(&settings.shape(sample.size, loss.kind()), on));
            let weight = self.class_totals.iter().sum();
            return Ok((fit_subsample((sample, weight), penalty, null, start, context)?, 0));
        }
        let Some(data) = &data else { return Ok((start, 0)) };
        let task = Task { data, design, loss, settings, context };
        if plan.sweeps && self.swept.is_none() {
            let starts = &Vec::from_iter(null.intercepts(design));
            let alone = Labellings { each: &[*data], loss, intercept: design.intercept, starts };
            self.swept = sweep_slopes(alone, settings, context)?.pop();
        }
        if let Some(swept) = self.swept.take() {
            match swept {
                Swept::Done(model) => return Ok((null.point_of(&model, design)?, 1)),
                Swept::Slow(Some(model)) => {
                    let swept = null.point_of(&model, design)?;
                    let mut value = |point| self.objective.value(point, penalty);
                    if start == null.point || value(&start)? > value(&swept)? {
                        start = swept;
                    }
                }
                Swept::Slow(None) => {}
            }
            // They would be slow again with a weaker penalty.
            self.may_sweep = false;
        }
        let fit = match plan.reduction {
            Some(Reduction::RowSpace) => Some(self.reductions.row_space(task)?.solve(task)?),
            Some(Reduction::MergedCopies) => {
                self.reductions.copies(&data.x, context)?.solve(task, &start)?
            }
            Some(Reduction::Screening) => {
                start = self.objective.better_of(start, null, penalty)?;
                Some(screen(task, penalty, &start, &mut self.objective)?)
            }
            _ => None,
        };
        fit.map_or(Ok((start, 0)), |fit| Ok((null.point_of(&fit.model, design)?, fit.iterations)))
    }

    /// Makes loose fits at those smaller Cs at which far more columns than rows would leave zero.
    fn approach(&mut self, plan: Plan, settings: &Settings) -> Result<usize> {
        let (lasso, mut steps) = (settings.penalty(self.design)?.lasso, 0);
        let gradient = self.objective.evaluate(&vec![0.0; lasso.len()])?.gradient;
        for divisor in [81.0, 27.0, 9.0, 3.0] {
            let leaving = gradient.iter().zip(&lasso).filter(|(a, b)| a.abs() > divisor * *b);
            if leaving.count() > self.objective.size.rows * 3 / 2 {
                let (c, max_iter) = (settings.c / divisor, (settings.max_iter / 10).min(10));
                let loose = Settings { c, tol: 0.01, max_iter, ..*settings };
                steps += self.follow(plan, &loose, None)?.iterations;
            }
        }
        Ok(steps)
    }

    /// A lasso alone can have many optima. Every route then gives the same one.
    fn with_ties_broken(&mut self, mut fit: Fit, settings: &Settings) -> Result<Fit> {
        if let Some(data) = self.data.filter(|_| settings.l1_ratio == 1.0 && settings.c.is_finite())
        {
            let coefficients = fit.model.coefficients.to_mut();
            self.reductions.copies(&data.x, self.context)?.gather(coefficients, settings);
            common_shift::break_ties(coefficients, self.design.scores, settings);
        }
        Ok(fit)
    }
}
