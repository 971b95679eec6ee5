//! Some rows and a loss, ready to be fitted with any number of penalties.

use super::cost::Costs;
use super::design::centre_over_scores;
use super::loss::{Labels, RowLoss};
use super::newton::{Ending, Limits, Minimum, Smooth, is_optimal, minimize};
use super::objective::Objective;
use super::offsets::{loss_of_constants, usual_offset};
use super::reduce::{Shortcuts, Start, Task};
use super::sums::{LocalRows, Rows};
use super::{Design, Intercept, LinearModel, Penalty, RowProducts, Settings};
use crate::error::{Error, Result, ensure_two_classes};
use crate::matrix::{Dataset, Matrix, Order};
use crate::memory::ensure_memory;
use crate::runtime::Context;
use crate::simd::Panels;

/// The best intercept of a class without rows is minus infinity. At the first of these, its
/// probability rounds to zero, so that it takes no part in the fit. The second is what it is left with.
const ABSENT_WHILE_FITTING: f64 = -1e4;
const ABSENT: f64 = -46.0;

/// A caller who allows fewer steps wants to see those steps. `_dask/linear.py` agrees.
const LEAST_STEPS_FOR_SHORTCUTS: usize = 10;

/// How a fit ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Convergence {
    /// At the optimum, as a bound on the gap has shown.
    Reached,
    /// At the limit on iterations.
    Unfinished,
    /// Columns without a penalty separate the classes, so no finite optimum exists.
    Separated,
    /// Where 64-bit floats allow no more progress, or no proof that this is the optimum.
    Imprecise,
}

pub(crate) struct Fit {
    pub model: LinearModel<'static>,
    pub iterations: usize,
    pub convergence: Convergence,
}

/// Each fit starts from where the last one ended.
pub(crate) struct Problem<'a> {
    pub design: &'a Design,
    rows: &'a dyn Rows,
    loss: &'a dyn RowLoss,
    context: &'a Context<'a>,
    objective: Objective<'a>,
    class_totals: Vec<f64>,
    /// The data, if it has offsets. Class totals then say too little about the null model.
    offset_data: Option<Dataset<'a>>,
    resume: Option<Vec<f64>>,
    /// The rows, if they are in memory and not yet a smaller problem.
    data: Option<Dataset<'a>>,
    shortcuts: Shortcuts<'a>,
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
        Self::with_fold(data, None, loss, intercept, context, work)
    }

    /// The same for a selection of rows, with the `row_products` that all selections share.
    pub fn with_fold<T>(
        data: &Dataset,
        row_products: Option<&RowProducts>,
        loss: &dyn RowLoss,
        intercept: Intercept,
        context: &Context,
        work: impl FnOnce(&mut Problem) -> Result<T>,
    ) -> Result<T> {
        let weighted_rows = data.weighted_rows();
        let counted = weighted_rows.as_ref().map_or(*data, |rows| data.select(rows));
        if counted.rows() == 0 {
            return Err(Error::NoWeight);
        }
        ensure_memory("the coefficients", &[16, loss.scores(), data.n_features() + 1])?;
        if loss.scores() > 64 {
            // Hessian products will need this, and it is kinder to fail before the first pass.
            ensure_memory(
                "the curvature of the training rows",
                &[data.rows().max(data.n_classes()), loss.scores()],
            )?;
        }
        let (design, copy) = Design::of(&counted.x, loss.scores(), intercept);
        let copy = copy.as_ref().map(Matrix::from_sparse).transpose()?;
        let read = copy.map_or(counted, |copy| counted.with_values(copy));
        let rows = LocalRows::new(read, &design, loss, context);
        let result = work(&mut Problem {
            // A sparse design's copy is centred, and shortcuts need the values as they were given.
            data: Some(if design.is_sparse { counted } else { read }),
            offset_data: read.offsets().and(Some(read)),
            shortcuts: Shortcuts::sharing(row_products),
            ..Problem::new(&rows, &design, loss, counted.class_totals(), context)
        });
        // Rows without weight are never read, and a bad cell in any other shows only as an overflow.
        if weighted_rows.is_some() || matches!(result, Err(Error::Overflow { .. })) {
            data.x.ensure_finite(0..data.rows(), false)?;
        }
        result
    }

    pub fn new(
        rows: &'a dyn Rows,
        design: &'a Design,
        loss: &'a dyn RowLoss,
        class_totals: Vec<f64>,
        context: &'a Context<'a>,
    ) -> Self {
        let objective = Objective::new(rows, design, loss, 1);
        Self {
            design,
            rows,
            loss,
            context,
            objective,
            class_totals,
            offset_data: None,
            resume: None,
            data: None,
            shortcuts: Shortcuts::default(),
        }
    }

    /// A whole data set needs two classes. A fold of one may hold fewer.
    pub fn ensure_two_classes(&self) -> Result<()> {
        ensure_two_classes(self.class_totals.iter().copied())
    }

    pub fn solve(&mut self, settings: &Settings, warm_start: Option<&LinearModel>) -> Result<Fit> {
        let (design, penalty) = (self.design, settings.penalty(self.design)?);
        let (null, null_loss) = self.null_model()?;
        if design.intercept == Intercept::Free && self.ensure_two_classes().is_err() {
            return Ok(Fit {
                model: self.model_at(&null)?,
                iterations: 0,
                convergence: Convergence::Reached,
            });
        }
        self.objective.prepare_for(&penalty);
        let takes_shortcuts =
            settings.max_iter >= LEAST_STEPS_FOR_SHORTCUTS && warm_start.is_none();
        let mut start = match (warm_start, self.resume.take()) {
            (Some(model), _) => self.start_from(model, &penalty, &null)?,
            (None, Some(point)) => self.centred(point, &penalty),
            (None, None) if takes_shortcuts => self.first_fit(&penalty, &null)?,
            (None, None) => null.clone(),
        };
        let mut earlier_steps = 0;
        if takes_shortcuts && let Some(found) = self.shortcut(settings, &penalty, &start, &null)? {
            (start, earlier_steps) = (self.start_from(&found.model, &penalty, &null)?, found.steps);
        }
        if start != null {
            let value = self.objective.evaluate(&start)?.value + penalty.value(&start);
            start = if value <= null_loss * (1.0 + 1e-12) { start } else { null };
        }
        let tolerance = settings.tol * settings.tol;
        let mut minimum = if earlier_steps > 0
            && is_optimal(&mut self.objective, &penalty, &start, tolerance, self.context)?
        {
            Minimum {
                point: start.clone(),
                last_evaluated: start,
                iterations: 0,
                ending: Ending::Optimal,
            }
        } else {
            let limits = Limits {
                tolerance,
                max_iterations: settings.max_iter,
                negligible: 1e-9 * null_loss,
                is_proved: true,
            };
            minimize(&mut self.objective, &penalty, start, limits, self.context)?
        };
        self.resume = Some(minimum.last_evaluated);
        self.centre_smooth_features(&mut minimum.point, &penalty);

        let model = self.model_at(&minimum.point)?;
        let convergence = match minimum.ending {
            Ending::Optimal if design.rounding(&model) <= settings.tol.max(1e-4) => {
                Convergence::Reached
            }
            Ending::Optimal | Ending::Stalled => Convergence::Imprecise,
            Ending::OutOfIterations => Convergence::Unfinished,
            Ending::Receding => Convergence::Separated,
        };
        Ok(Fit {
            model,
            iterations: (earlier_steps + minimum.iterations).min(settings.max_iter),
            convergence,
        })
    }

    /// The best point without features, or with offsets one near it, and its loss.
    fn null_model(&self) -> Result<(Vec<f64>, f64)> {
        let (&Design { scores, intercept, .. }, width) = (self.design, self.design.width());
        let (mut point, mut constants) = (vec![0.0; self.design.len()], vec![0.0; scores]);
        if intercept == Intercept::Free {
            constants = self.loss.best_constants(&self.class_totals);
            let end = if scores == 1 { -ABSENT } else { -ABSENT_WHILE_FITTING };
            constants.iter_mut().filter(|x| x.is_infinite()).for_each(|x| *x = end.copysign(*x));
            if let Some(data) = &self.offset_data {
                (0..scores).for_each(|score| constants[score] -= usual_offset(data, score, scores));
            }
            point.chunks_exact_mut(width).zip(&constants).for_each(|(own, &x)| own[width - 1] = x);
        }
        if let Some(data) = &self.offset_data {
            return Ok((point, loss_of_constants(data, self.loss, &constants)));
        }
        // One row stands for each class.
        let (count, classes) =
            (self.class_totals.len(), Vec::from_iter(0..self.class_totals.len() as u32));
        let table = constants.repeat(count);
        let x = Matrix::new(&table, count, scores, Order::RowMajor)?;
        let (mut labels, mut tile) = (Labels::default(), Panels::default());
        labels.load(&Dataset::new(x, &classes, count)?.with_weights(&self.class_totals)?, 0..count);
        tile.load(&x, 0..count);
        Ok((point, self.loss.differentiate(&mut tile.clone(), &labels, &mut tile)))
    }

    /// The scores of the classes without rows, if a free intercept can make those impossible.
    fn absent_scores(&self) -> impl Iterator<Item = usize> + Clone {
        let applies = self.design.intercept == Intercept::Free && self.design.scores > 1;
        (0..self.design.scores).filter(move |&score| applies && self.class_totals[score] == 0.0)
    }

    fn start_from(&self, model: &LinearModel, penalty: &Penalty, null: &[f64]) -> Result<Vec<f64>> {
        model.ensure_shape(self.design.scores, self.design.features())?;
        let (mut point, width) = (self.design.to_point(model), self.design.width());
        for own in self.absent_scores().map(|score| score * width..(score + 1) * width) {
            point[own.clone()].copy_from_slice(&null[own]);
        }
        Ok(self.centred(point, penalty))
    }

    /// Newton steps keep the sum of a column's coefficients, so it must start at its best, zero.
    fn centred(&self, mut point: Vec<f64>, penalty: &Penalty) -> Vec<f64> {
        let (width, features) = (self.design.width(), self.design.features());
        let penalised = if self.design.intercept == Intercept::Free { features } else { width };
        let is_off = |column| point.iter().skip(column).step_by(width).sum::<f64>().abs() > 1e-12;
        if self.design.scores > 1 && penalty.is_smooth() && (0..penalised).any(is_off) {
            centre_over_scores(&mut point, width);
        }
        point
    }

    /// A start by way of another problem, if the shape offers one.
    fn shortcut(
        &mut self,
        settings: &Settings,
        penalty: &Penalty,
        start: &[f64],
        null: &[f64],
    ) -> Result<Option<Start>> {
        let Self { design, loss, context, data: Some(data), .. } = *self else { return Ok(None) };
        let fit = |data: &Dataset, settings: &Settings, start: Option<&LinearModel>| {
            let fit = Problem::with_data(data, loss, design.intercept, context, |smaller| {
                smaller.data = None;
                smaller.solve(settings, start)
            })?;
            Ok(Start { model: fit.model, steps: fit.iterations })
        };
        let task = Task { data: &data, design, loss, settings, context };
        match self.shortcuts.find(task, penalty, [start, null], &mut self.objective, fit) {
            Err(Error::Interrupted) => Err(Error::Interrupted),
            // Any other failure would name the other problem's columns, or be its own alone.
            found => Ok(found.unwrap_or_default()),
        }
    }

    /// Coordinate descent leaves the sum of a column's coefficients wherever it drifts. Unless the
    /// column has corners, zero is the best sum, or without a ridge as good as any.
    fn centre_smooth_features(&self, point: &mut [f64], penalty: &Penalty) {
        let (scores, width) = (self.design.scores, self.design.width());
        if scores > 1 && !penalty.is_smooth() {
            for column in (0..self.design.features()).filter(|&j| !penalty.has_corners(j)) {
                let mean = point[column..].iter().step_by(width).sum::<f64>() / scores as f64;
                point[column..].iter_mut().step_by(width).for_each(|x| *x -= mean);
            }
        }
    }

    /// A start from a sample of the rows, if that pays.
    fn first_fit(&self, penalty: &Penalty, null: &[f64]) -> Result<Vec<f64>> {
        let thinning = Costs::new(self.design, self.rows.extent()).first_fit_thinning();
        let Some(thinning) = thinning else { return Ok(null.to_vec()) };
        let mut sample = Objective::new(self.rows, self.design, self.loss, thinning);
        sample.prepare_for(penalty);
        let limits =
            Limits { tolerance: 1.0, max_iterations: 8, negligible: 0.0, is_proved: false };
        Ok(minimize(&mut sample, penalty, null.to_vec(), limits, &self.context.quiet())?.point)
    }

    fn model_at(&self, point: &[f64]) -> Result<LinearModel<'static>> {
        let mut model = self.design.to_model(point);
        let intercepts = model.intercepts.to_mut();
        if self.design.intercept == Intercept::Free {
            let absent = self.absent_scores();
            absent.clone().for_each(|score| intercepts[score] = 0.0);
            let mean =
                intercepts.iter().sum::<f64>() / (intercepts.len() - absent.clone().count()) as f64;
            absent.for_each(|score| intercepts[score] = mean + ABSENT);
            centre_over_scores(intercepts, 1);
        }
        if !model.coefficients.iter().chain(&*model.intercepts).all(|value| value.is_finite()) {
            return Err(Error::Overflow { what: "a coefficient" });
        }
        Ok(model)
    }
}
