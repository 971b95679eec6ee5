//! Sets up the objective for some data and parameters, and runs the optimiser on it.

use super::batch::Batch;
use super::fit::{Convergence, LogisticParams, LogisticRegression};
use super::frame::{Frame, Intercept, centre_over_classes};
use super::model::LinearModel;
use super::objective::Objective;
use super::plan::Plan;
use super::rows::{Quantity, Query, Rows};
use super::score_count;
use super::walk::thinned_rows;
use crate::error::{Error, Result};
use crate::linalg::Moments;
use crate::matrix::{Dataset, Matrix, Sparse};
use crate::memory::ensure_memory;
use crate::optim::{Penalty, Settings, minimize};
use crate::runtime::Context;

/// Prepares `data` once, for any number of fits.
pub(crate) fn with_solver<T>(
    data: &Dataset,
    intercept: Intercept,
    context: &Context,
    work: impl FnOnce(&mut Solver) -> Result<T>,
) -> Result<T> {
    let weighted_rows = data.weighted_rows();
    if weighted_rows.is_some() {
        data.x.ensure_finite(0..data.rows(), false)?;
    }
    let data = weighted_rows.as_ref().map_or(*data, |rows| data.select(rows));
    let (scores, features, totals) =
        (score_count(data.n_classes()), data.n_features(), data.class_totals());
    if data.rows() == 0 {
        return Err(Error::NoWeight);
    }
    ensure_memory("the coefficients", &[16, scores, features + 1])?;
    if scores > 64 {
        // Hessian products will need these, and it is kinder to fail before the first pass.
        ensure_memory("the probabilities of the training rows", &[data.rows(), scores])?;
    }
    let (frame, centred) = match data.x.thinly_filled() {
        Some(sparse) => sparse_frame(&data.x, sparse, scores, intercept)?,
        None => {
            // Any centre and scale of about the right size will do.
            let sample = thinned_rows(&data, (data.rows() / 1000).clamp(1, 16));
            let columns = Moments::of(&data.select(&sample), false, context)?.pooled();
            (Frame::standardised(&columns, scores, intercept), None)
        }
    };
    let batch = Batch::new(
        centred.as_ref().map_or(data, |centred| data.with_values(centred)),
        &frame,
        context,
    );
    let result = work(&mut Solver::new(&batch, &frame, data.rows(), totals, context));
    if let Err(Error::Overflow { .. }) = result {
        data.x.ensure_finite(0..data.rows(), false)?;
    }
    result
}

fn sparse_frame<'a>(
    x: &Matrix,
    sparse: &'a Sparse,
    scores: usize,
    intercept: Intercept,
) -> Result<(Frame, Option<Sparse<'a>>)> {
    if !crate::linalg::dot(sparse.values(), sparse.values()).is_finite() {
        Matrix::from_sparse(sparse)?.ensure_finite(0..sparse.rows(), false)?;
        return Err(Error::Overflow { what: "the sum of squares of X" });
    }
    let mut frame = Frame {
        is_sparse: true,
        ..Frame::unscaled(x.columns(), scores, intercept != Intercept::Absent)
    };
    let centres = &mut frame.scaling.centres;
    if intercept == Intercept::Free {
        for (column, value) in sparse.offsets_of((0..x.rows()).map(|row| x.stored_row(row))) {
            centres[column] = value;
        }
    }
    let centred = centres
        .iter()
        .any(|&centre| centre != 0.0)
        .then(|| sparse.map(|column, value| value - centres[column]));
    Ok((frame, centred))
}

/// Fits one set of rows, each time starting from where the last fit ended.
pub(crate) struct Solver<'a> {
    pub frame: &'a Frame,
    rows: &'a dyn Rows,
    context: &'a Context<'a>,
    plan: Plan,
    objective: Objective<'a>,
    class_totals: Vec<f64>,
    resume: Option<Vec<f64>>,
}

impl<'a> Solver<'a> {
    pub fn new(
        rows: &'a dyn Rows,
        frame: &'a Frame,
        row_count: usize,
        class_totals: Vec<f64>,
        context: &'a Context<'a>,
    ) -> Self {
        let plan = Plan::new(frame, row_count);
        let objective = Objective::new(rows, frame, plan, 1, context);
        Self { frame, rows, context, plan, objective, class_totals, resume: None }
    }

    /// A whole data set needs two classes. A fold of one may hold fewer.
    pub fn ensure_two_classes(&self) -> Result<()> {
        match self.class_totals.iter().filter(|&&total| total > 0.0).count() {
            0 => Err(Error::NoWeight),
            1 => Err(Error::TooFewClasses { found: 1 }),
            _ => Ok(()),
        }
    }

    /// The best model without features, and its loss.
    fn null_model(&self, intercept: Intercept) -> (Vec<f64>, f64) {
        let (mut point, total) =
            (vec![0.0; self.frame.len()], self.class_totals.iter().sum::<f64>());
        if intercept != Intercept::Free {
            return (point, total * (self.class_totals.len() as f64).ln());
        }
        // A class without rows starts so unlikely that nothing is left to gain from it.
        let log_shares: Vec<f64> =
            self.class_totals.iter().map(|own| (own / total).max(1e-20).ln()).collect();
        let (width, reference) =
            (self.frame.width(), if self.frame.scores == 1 { log_shares[0] } else { 0.0 });
        for (parameters, log_share) in
            point.chunks_exact_mut(width).rev().zip(log_shares.iter().rev())
        {
            parameters[width - 1] = log_share - reference;
        }
        centre_over_classes(&mut point, width, 0..width);
        (point, -crate::linalg::dot(&self.class_totals, &log_shares))
    }

    pub fn solve(
        &mut self,
        params: &LogisticParams,
        warm_start: Option<&LinearModel>,
    ) -> Result<LogisticRegression> {
        let (frame, width) = (self.frame, self.frame.width());
        let penalty = params.penalty(frame)?;
        let (null, null_loss) = self.null_model(params.intercept);
        if params.intercept == Intercept::Free && self.ensure_two_classes().is_err() {
            let (model, convergence) = (frame.to_model(&null), Convergence::Reached);
            return Ok(LogisticRegression { model, iterations: 0, convergence });
        }
        let is_unpenalised = params.c.is_infinite();
        let floor = if is_unpenalised { 1e-9 * null_loss } else { 0.0 };
        let settings =
            Settings { tolerance: params.tol * params.tol, floor, max_iterations: params.max_iter };
        self.objective.prepare_for(&penalty);

        let mut start = match (warm_start, self.resume.take()) {
            (Some(model), _) => model
                .ensure_shape(frame.scores, frame.features())
                .map(|()| frame.to_point(model))?,
            (None, Some(point)) => point,
            (None, None) => self.rehearse(&penalty, (&null, null_loss), params.max_iter)?,
        };
        let sums_are_off =
            |column| start.iter().skip(column).step_by(width).sum::<f64>().abs() > 1e-9;
        if penalty.is_smooth() && frame.scores > 1 && (0..width).any(sums_are_off) {
            centre_over_classes(&mut start, width, 0..width);
        }
        let outcome = minimize(
            &mut self.objective,
            &penalty,
            start,
            (&null, null_loss),
            settings,
            self.context,
        )?;

        let convergence = match outcome.converged {
            _ if is_unpenalised && outcome.value <= floor => Convergence::Separated,
            _ if is_unpenalised
                && separates(self.rows, &outcome.last_evaluated, &outcome.last_step)? =>
            {
                Convergence::Separated
            }
            true => Convergence::Reached,
            false => Convergence::Unfinished,
        };
        let mut model = frame.to_model(&outcome.point);
        if params.intercept == Intercept::Free {
            centre_over_classes(model.intercepts.to_mut(), 1, 0..1);
        }
        if !model.coefficients.iter().chain(&*model.intercepts).all(|value| value.is_finite()) {
            return Err(Error::Overflow { what: "a coefficient" });
        }
        self.resume = Some(outcome.last_evaluated);
        Ok(LogisticRegression { model, iterations: outcome.iterations, convergence })
    }

    /// A starting point from a sample of the rows, which saves the costly early steps.
    fn rehearse(
        &self,
        penalty: &Penalty,
        null: (&[f64], f64),
        max_iter: usize,
    ) -> Result<Vec<f64>> {
        // A caller who allows few steps wants to see those steps.
        if self.plan.rehearsal_thinning < 4 || self.plan.hessian_thinning.is_none() || max_iter < 10
        {
            return Ok(null.0.to_vec());
        }
        let mut sample = Objective::new(
            self.rows,
            self.frame,
            self.plan,
            self.plan.rehearsal_thinning,
            self.context,
        );
        sample.prepare_for(penalty);
        let settings = Settings { tolerance: 1.0, floor: 0.0, max_iterations: 8 };
        Ok(minimize(&mut sample, penalty, null.0.to_vec(), null, settings, self.context)?.point)
    }
}

/// Whether `step`, a Newton step from `point`, is a direction in which the loss falls for ever.
///
/// Near a finite optimum the step moves margins little, and both ways. Under separation it keeps
/// widening some margins by about one, and narrows none.
pub(super) fn separates(rows: &dyn Rows, point: &[f64], step: &[f64]) -> Result<bool> {
    let sums = rows.sum(&Query { direction: step, ..Query::new(Quantity::Margins, point) })?;
    let (all, widened, narrowed) = (sums[0], sums[1], sums[2]);
    Ok(widened > 0.01 * all && narrowed <= 1e-6 * widened)
}
