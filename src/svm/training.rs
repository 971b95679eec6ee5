//! Trains every pair of classes, and the folds that calibrate them.

use super::cache::kernel_sums;
use super::calibration::{Outcome, fit_sigmoid};
use super::decomposition::{Controls, Solution, solve};
use super::gram::Gram;
use super::kernel::Kernel;
use super::model::Machines;
use super::origin::central_point;
use super::params::SvcParams;
use super::points::Points;
use super::smo::Variable;
use super::{orientation, pair_count, pairs, plane};
use crate::error::{
    Result, ensure_non_negative, ensure_parameter, ensure_positive, ensure_size, ensure_two_classes,
};
use crate::matrix::Dataset;
use crate::memory::{collected, ensure_memory};
use crate::runtime::{AtOnce, Blocks, Context, thread_limit};
use crate::simd::tile_rows;

const FOLDS: usize = 5;
/// The 8-byte words that solving a pair of classes takes for each row, besides copies of its cells.
const WORDS_PER_ROW: usize = 28;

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

pub(crate) fn train(data: &Dataset, params: &SvcParams, context: &Context) -> Result<Training> {
    let trainer = Trainer::new(data, params)?;
    let blocks = Blocks::new(data.rows(), data.x.values_per_row() + 20, 0);
    context.for_each(true, blocks.iter(), |rows| data.x.ensure_finite(rows, false))?;
    let kernel = match params.kernel {
        Some(kernel) => kernel,
        None => Kernel::Rbf { gamma: scaled_gamma(data, context)? },
    };
    if kernel == Kernel::Precomputed {
        ensure_size("a row of the precomputed kernel", data.n_features(), data.rows())?;
    }
    let is_centred = kernel == Kernel::Linear && data.x.thinly_filled().is_none();
    let origin = is_centred.then(|| central_point(data, context)).transpose()?;
    // A symmetric matrix is its own transpose, and kernel rows read faster along memory.
    let x = if kernel == Kernel::Precomputed { data.x.read_by_columns() } else { data.x };
    let points = Points::new(&x, kernel, origin)?.expecting(data.rows())?;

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
        Machines { kernel, planes, sigmoids, calibration, ..trainer.assemble(&solutions)? };
    let steps = solutions.iter().map(|solution| solution.steps).collect();
    Ok(Training { machines, steps, violation })
}

fn decisions(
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
        ensure_parameter("C", "above zero", params.c, params.c > 0.0)?;
        ensure_positive("tol", params.tol)?;
        ensure_positive("cache_size", params.cache_size)?;
        ensure_memory("a model for each pair of classes", &[200, pair_count(data.n_classes())])?;
        let class_weights =
            params.class_weights.clone().unwrap_or_else(|| vec![1.0; data.n_classes()]);
        ensure_size("the array of class weights", class_weights.len(), data.n_classes())?;
        class_weights
            .iter()
            .try_for_each(|&weight| ensure_non_negative("a class weight", weight))?;

        let bounded = |rows: Vec<usize>| {
            let bound = |row| params.c * (class_weights[data.class(row)] * data.weight(row));
            let bounds = rows.into_iter().map(|row| (row, bound(row)));
            let mut members = collected("the bound of each row", bounds)?;
            members.retain(|&(_, bound)| bound > 0.0);
            Ok(members)
        };
        ensure_memory("the bound of each row", &[6, data.rows()])?;
        let members = data.rows_by_class()?.into_iter().map(bounded).collect::<Result<Vec<_>>>()?;
        ensure_two_classes(members.iter().map(|rows| rows.len() as f64))?;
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

    /// Shares the cache among as many tasks at once as it can serve. That number ignores the thread
    /// count, because what is cached decides the order of sums.
    fn run(
        &self,
        points: &Points,
        tasks: &[Task],
        context: &Context,
    ) -> Result<Vec<(Solution, Vec<Outcome>)>> {
        let square = |task: &Task| {
            ((self.members[task.pair.0].len() + self.members[task.pair.1].len()) as f64).powi(2)
        };
        let largest = tasks.iter().map(square).fold(1.0, f64::max);
        let room = |points: &Points, at_once: usize, bytes: f64| {
            let rows = largest.sqrt() as usize;
            let each = WORDS_PER_ROW * rows + 2 * points.target_words(rows);
            let words = at_once * each + bytes as usize / 8 + self.words_of_results(tasks);
            ensure_memory("the solver", &[words])
        };
        let useful = |points: &Points| {
            if points.is_worth_caching() { 8.0 * largest } else { (16.0 * largest).min(16e6) }
        };
        let (mut budget, gram_bytes) =
            (self.params.cache_size * 1048576.0, Gram::bytes(self.data.rows()));
        // A smaller cache is only slower.
        let most_held = useful(points) + if points.is_worth_caching() { gram_bytes } else { 0.0 };
        while budget > 4e6 && room(points, 1, budget.min(most_held)).is_err() {
            budget /= 2.0;
        }
        let is_shared_enough = 4.0 * tasks.iter().map(square).sum::<f64>() >= 1.5 * gram_bytes;
        let gram = (is_shared_enough
            && points.is_worth_caching()
            && points.linear_rows().is_none()
            && points.cycles() >= 16
            && gram_bytes <= 0.9 * budget)
            .then(|| points.with_gram(self.data.rows(), context))
            .transpose()?;
        budget -= if gram.is_some() { gram_bytes } else { 0.0 };
        let points = gram.as_ref().unwrap_or(points);

        let wanted = if points.is_worth_caching() { 2.0 * largest } else { largest.min(8e6) };
        let at_once = ((budget / wanted) as usize).clamp(1, tasks.len().min(64));
        let share = (budget / at_once as f64) as usize;
        let fits =
            |count: usize| room(points, count, count as f64 * useful(points).min(share as f64));
        let found = (2..=at_once.min(thread_limit())).rev().find(|&count| fits(count).is_ok());
        let at_once = found.map_or_else(|| fits(1).map(|()| 1), Ok)?;
        context.map(AtOnce(at_once), tasks.iter(), |&task| self.train(points, task, share, context))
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
        let max_steps =
            self.params.max_iter.unwrap_or((100 * rows.clone().count()).max(10_000_000));
        let settings = Controls {
            tolerance: self.params.tol,
            shrinking: self.params.shrinking,
            budget,
            max_steps,
        };
        let trained = rows.clone().filter(|&(row, _)| !is_held_out(row));
        let variables = trained.map(|(row, bound)| Variable::at_zero(row, bound)).collect();
        let mut solution = match points.linear_rows() {
            Some(x) => plane::solve(points, x, variables, settings, context)?,
            None => solve(points, variables, settings, context)?,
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

    /// Lays the solutions out as scikit-learn does.
    fn assemble(&self, solutions: &[Solution]) -> Result<Machines> {
        let (data, classes) = (self.data, self.members.len());
        ensure_memory("a list of the support vectors", &[4, data.rows()])?;
        let mut is_support = vec![false; data.rows()];
        let entries = solutions.iter().flat_map(|solution| &solution.support);
        entries.for_each(|&(row, _)| is_support[row] = true);
        let rows = self.members.iter().flatten().map(|&(row, _)| row);
        let support: Vec<usize> = rows.filter(|&row| is_support[row]).collect();
        let (mut counts, mut positions) = (vec![0; classes], vec![0; data.rows()]);
        for (position, &row) in support.iter().enumerate() {
            counts[data.class(row)] += 1;
            positions[row] = position;
        }
        ensure_memory("the dual coefficients", &[classes, support.len()])?;
        let mut coefficients = vec![0.0; (classes - 1) * support.len()];
        for ((first, second), solution) in pairs(classes).zip(solutions) {
            for &(row, value) in &solution.support {
                let opponent = if data.class(row) == first { second - 1 } else { first };
                coefficients[opponent * support.len() + positions[row]] =
                    orientation(classes) * value;
            }
        }
        Ok(Machines {
            kernel: Kernel::Linear,
            support,
            counts,
            coefficients,
            intercepts: solutions
                .iter()
                .map(|solution| orientation(classes) * solution.intercept)
                .collect(),
            planes: None,
            sigmoids: Default::default(),
            calibration: None,
        })
    }
}
