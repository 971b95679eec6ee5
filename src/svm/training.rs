//! Trains every pair of classes, and the folds that calibrate them.

use super::budget::Budget;
use super::cache::kernel_sums;
use super::calibration::{Outcome, fit_sigmoid};
use super::decomposition::{Solution, solve};
use super::gram::Gram;
use super::kernel::Kernel;
use super::layout::assemble;
use super::model::Machines;
use super::origin::central_point;
use super::params::SvcParams;
use super::points::Points;
use super::smo::Variable;
use super::{nu, orientation, pair_count, pairs, plane};
use crate::error::{Result, ensure_non_negative, ensure_size, ensure_two_classes};
use crate::matrix::Dataset;
use crate::memory::{collected, ensure_memory};
use crate::runtime::{Blocks, Context};
use crate::simd::tile_rows;

const FOLDS: usize = 5;

#[derive(Debug, Clone)]
pub(crate) struct Training {
    pub machines: Machines,
    /// The steps that each pair of classes took.
    pub steps: Vec<usize>,
    /// How far the optimality conditions fail in the worst machine, in units of the margin.
    pub violation: f64,
}

/// A pair of classes, whole or less one calibration fold.
#[derive(Clone, Copy)]
struct Task {
    pair: (usize, usize),
    held_out: Option<usize>,
}

struct Trainer<'a> {
    data: &'a Dataset<'a>,
    params: &'a SvcParams,
    /// Each class's rows that carry weight, with their bounds.
    members: Vec<Vec<(usize, f64)>>,
    /// Each row's place in a shuffle of its class, which decides its fold.
    ranks: Vec<usize>,
}

/// [`Kernel::scaled_gamma`] of the rows that take part in the fit.
pub(crate) fn scaled_gamma(data: &Dataset, context: &Context) -> Result<f64> {
    let listed = if data.is_weighted() { 2 * data.rows() } else { 0 };
    let copies = data.x.thinly_filled().is_none() && !data.x.lies_by_rows() || data.is_weighted();
    let tile = usize::from(copies) * tile_rows(data.n_features()) * data.x.values_per_row();
    ensure_memory("the variance of X", &[listed + 6 * tile])?;
    let rows = data.weighted_rows();
    Kernel::scaled_gamma(&rows.as_ref().map_or(data.x, |rows| data.x.select(rows)), context)
}

pub(super) fn ensure_finite(data: &Dataset, context: &Context) -> Result<()> {
    let blocks = Blocks::new(data.rows(), data.x.values_per_row() + 20, 0);
    context.for_each(true, blocks.iter(), |rows| data.x.ensure_finite(rows, false))
}

/// The kernel of `params`, once the cells are known to be finite.
pub(super) fn checked_kernel(
    data: &Dataset,
    params: &SvcParams,
    context: &Context,
) -> Result<Kernel> {
    ensure_finite(data, context)?;
    params.kernel.map_or_else(|| Ok(Kernel::Rbf { gamma: scaled_gamma(data, context)? }), Ok)
}

/// The rows as the solver reads them.
pub(super) fn points_of<'a>(
    data: &Dataset<'a>,
    kernel: Kernel,
    context: &Context,
) -> Result<Points<'a>> {
    if kernel == Kernel::Precomputed {
        ensure_size("a row of the precomputed kernel", data.n_features(), data.rows())?;
    }
    let is_centred = kernel == Kernel::Linear && data.x.thinly_filled().is_none();
    let origin = is_centred.then(|| central_point(data, context)).transpose()?;
    // A symmetric matrix is its own transpose, and kernel rows read faster along memory.
    let x = if kernel == Kernel::Precomputed { data.x.read_by_columns() } else { data.x };
    Points::new(&x, kernel, origin)?.expecting(data.rows())
}

pub(crate) fn train(data: &Dataset, params: &SvcParams, context: &Context) -> Result<Training> {
    let trainer = Trainer::new(data, params)?;
    let kernel = checked_kernel(data, params, context)?;
    let points = points_of(data, kernel, context)?;

    let tasks = trainer.tasks();
    let mut results = trainer.run(&points, &tasks, context)?.into_iter();
    let (mut solutions, mut sigmoids, mut violation) = (Vec::new(), Vec::new(), 0.0);
    for same_pair in tasks.chunk_by(|a, b| a.pair == b.pair) {
        let (mut group, outcomes): (Vec<Solution>, Vec<Vec<Outcome>>) =
            results.by_ref().take(same_pair.len()).unzip();
        let outcomes: Vec<Outcome> = outcomes.into_iter().flatten().collect();
        sigmoids.extend(params.calibration.map(|calibration| fit_sigmoid(&outcomes, calibration)));
        violation = group.iter().map(|solution| solution.violation).fold(violation, f64::max);
        solutions.push(group.swap_remove(0));
    }
    let sign = orientation(data.n_classes());
    let planes = match points.linear_rows() {
        Some(x) => plane::restore(&points, x, &mut solutions, sign, context)?,
        None => None,
    };
    let calibration = params.calibration;
    let machines =
        Machines { kernel, planes, sigmoids, calibration, ..assemble(data, &solutions)? };
    let steps = solutions.iter().map(|solution| solution.steps).collect();
    Ok(Training { machines, steps, violation })
}

/// One machine's decision values for some of the `points`.
pub(super) fn decisions(
    points: &Points,
    solution: &Solution,
    rows: &[usize],
    context: &Context,
) -> Result<Vec<f64>> {
    let sums = match points.linear_rows() {
        _ if rows.is_empty() => Vec::new(),
        Some(x) => plane::scores(x, &plane::of(solution, x, context)?, rows, context)?,
        None => kernel_sums(points, &solution.support, rows, context)?,
    };
    Ok(sums.into_iter().map(|sum| sum + solution.intercept).collect())
}

impl<'a> Trainer<'a> {
    fn new(data: &'a Dataset<'a>, params: &'a SvcParams) -> Result<Self> {
        params.check()?;
        ensure_memory("a model for each pair of classes", &[200, pair_count(data.n_classes())])?;
        let class_weights =
            params.class_weights.clone().unwrap_or_else(|| vec![1.0; data.n_classes()]);
        ensure_size("the array of class weights", class_weights.len(), data.n_classes())?;
        class_weights
            .iter()
            .try_for_each(|&weight| ensure_non_negative("a class weight", weight))?;

        let cost = if params.nu.is_some() { 1.0 } else { params.c };
        let bounded = |rows: Vec<usize>| {
            let bound = |row| cost * (class_weights[data.class(row)] * data.weight(row));
            let bounds = rows.into_iter().map(|row| (row, bound(row)));
            let mut members = collected("the bound of each row", bounds)?;
            members.retain(|&(_, bound)| bound > 0.0);
            Ok(members)
        };
        ensure_memory("the bound of each row", &[6, data.rows()])?;
        let members = data.rows_by_class()?.into_iter().map(bounded).collect::<Result<Vec<_>>>()?;
        ensure_two_classes(members.iter().map(|rows| rows.len() as f64))?;
        if let Some(nu) = params.nu {
            nu::ensure_feasible(nu, members.iter().map(|rows| rows.iter().map(|own| own.1).sum()))?;
        }
        let (mut rng, mut ranks) = (fastrand::Rng::with_seed(params.seed), vec![0; data.rows()]);
        for mut rows in members.iter().filter(|_| params.calibration.is_some()).cloned() {
            rng.shuffle(&mut rows);
            rows.iter().enumerate().for_each(|(rank, &(row, _))| ranks[row] = rank);
        }
        Ok(Self { data, params, members, ranks })
    }

    /// Every fold must leave both classes to train on. With no folds, the training rows calibrate.
    fn fold_count(&self, (first, second): (usize, usize)) -> usize {
        let folds = FOLDS.min(self.members[first].len()).min(self.members[second].len());
        if self.params.calibration.is_some() && folds > 1 { folds } else { 0 }
    }

    fn tasks(&self) -> Vec<Task> {
        let folds = |pair| std::iter::once(None).chain((0..self.fold_count(pair)).map(Some));
        pairs(self.members.len())
            .flat_map(|pair| folds(pair).map(move |held_out| Task { pair, held_out }))
            .collect()
    }

    fn run(
        &self,
        points: &Points,
        tasks: &[Task],
        context: &Context,
    ) -> Result<Vec<(Solution, Vec<Outcome>)>> {
        let rows = |task: &Task| self.members[task.pair.0].len() + self.members[task.pair.1].len();
        let gram_bytes = Gram::bytes(self.data.rows());
        let mut budget = Budget {
            bytes: self.params.cache_bytes(),
            rows: tasks.iter().map(rows).fold(1, usize::max),
            other_words: self.words_of_results(tasks),
        }
        .available(points, if points.is_worth_caching() { gram_bytes } else { 0.0 });
        let cells: f64 = tasks.iter().map(|task| (rows(task) as f64).powi(2)).sum();
        let is_shared_enough = 4.0 * cells >= 1.5 * gram_bytes && points.cycles() >= 16;
        let mut gram = None;
        if is_shared_enough && points.is_worth_a_gram() && gram_bytes <= 0.9 * budget.bytes {
            // Class after class, so that a pair's values lie together.
            let listed: Vec<usize> = self.members.iter().flatten().map(|own| own.0).collect();
            gram = Some(points.gram(&listed, points.kernel(), context)?);
            budget.bytes -= gram_bytes;
        }
        let tabulated = gram.as_ref().map(|gram| Points::of_gram(gram, Kernel::Precomputed));
        let points = tabulated.as_ref().unwrap_or(points);
        let (at_once, share) = budget.divide(points, tasks.len())?;
        context.map(at_once, tasks.iter(), |&task| self.train(points, task, share, context))
    }

    /// A row may be in the support of each of its pairs, and has an outcome in one fold of each.
    fn words_of_results(&self, tasks: &[Task]) -> usize {
        let each = if self.params.calibration.is_some() { 5 } else { 2 };
        40 * tasks.len() + each * (self.members.len() - 1) * self.data.rows()
    }

    fn train(
        &self,
        points: &Points,
        task: Task,
        budget: usize,
        context: &Context,
    ) -> Result<(Solution, Vec<Outcome>)> {
        let ((first, second), folds) = (task.pair, self.fold_count(task.pair));
        let rows = self.members[first]
            .iter()
            .copied()
            .chain(self.members[second].iter().map(|&(row, bound)| (row, -bound)));
        let is_held_out =
            |row: usize| task.held_out.is_some_and(|fold| self.ranks[row] % folds == fold);
        let settings = self.params.controls(rows.clone().count(), budget);
        let trained = rows.clone().filter(|&(row, _)| !is_held_out(row));
        let variables = trained.map(|(row, bound)| Variable::at_zero(row, bound)).collect();
        let mut solution = match (self.params.nu, points.linear_rows()) {
            (Some(nu), _) => nu::solve(points, variables, nu, settings, context)?,
            (None, Some(x)) => plane::solve(points, x, variables, settings, context)?,
            (None, None) => solve(points, variables, settings, context)?,
        };
        context.progress(format_args!(
            "classes {first} and {second}{}: {} support vectors after {} steps",
            task.held_out.map_or(String::new(), |fold| format!(", fold {} of {folds}", fold + 1)),
            solution.support.len(),
            solution.steps
        ));

        let calibrates =
            |&row: &usize| is_held_out(row) || (folds == 0 && self.params.calibration.is_some());
        let tested: Vec<usize> = rows.map(|(row, _)| row).filter(calibrates).collect();
        let decisions = decisions(points, &solution, &tested, context)?;
        if task.held_out.is_some() {
            (solution.support, solution.plane) = (Vec::new(), None);
        }
        solution.support.shrink_to_fit();
        let outcome = |(&row, decision)| Outcome {
            decision,
            is_first: self.data.class(row) == first,
            weight: self.data.weight(row),
        };
        Ok((solution, tested.iter().zip(decisions).map(outcome).collect()))
    }
}
