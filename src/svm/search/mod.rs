//! Cross-validates a grid of costs and `gamma`s, and does once what its fits have in common.
//!
//! | shared | among | where |
//! |---|---|---|
//! | distances, if they are costly and fit in the cache | all fits | here |
//! | kernel values | the folds of a pair of classes, and its costs | [`path`] |
//! | a solution, as the next one's start (DeCoste and Wagstaff 2000) | costs, and folds | [`seed`] |

mod held_out;
mod path;
pub(crate) mod scale;
mod seed;
mod table;

pub(crate) use self::held_out::Answers;
use self::held_out::{Fit, answer};
use super::budget::Budget;
use super::decomposition::Solution;
use super::gram::Gram;
use super::kernel::Kernel;
use super::model::Voting;
use super::params::SvcParams;
use super::points::Points;
use super::smo::Variable;
use super::training::{checked_kernel, points_of};
use super::{pair_count, pairs};
use crate::error::{
    Result, ensure_non_negative, ensure_parameter, ensure_positive, ensure_size, ensure_two_classes,
};
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::{AtOnce, Context, spans};

/// The most folds that share kernel values. More would only add to the memory.
const MOST_FOLDS: usize = 10;

pub(crate) struct Fold<'a> {
    /// A row that is listed twice counts twice.
    pub train: &'a [usize],
    pub test: &'a [usize],
    pub class_weights: &'a [f64],
}

pub(crate) struct Grid<'a> {
    /// In rising order.
    pub costs: &'a [f64],
    pub gammas: &'a [f64],
    pub folds: &'a [Fold<'a>],
    pub voting: Voting,
    /// Whether the held-out rows need scores besides classes.
    pub wants_scores: bool,
}

/// One `gamma` with some folds, for all costs and pairs of classes.
struct Batch<'a> {
    gamma: usize,
    points: &'a Points<'a>,
    folds: std::ops::Range<usize>,
}

struct Search<'a> {
    data: &'a Dataset<'a>,
    params: &'a SvcParams,
    grid: &'a Grid<'a>,
    /// The rows of each class.
    members: Vec<Vec<usize>>,
}

/// Fits every fold with every `gamma` and cost, and otherwise `params`.
///
/// `report` receives a fold's number and a `gamma`'s, with the answers for each cost. It is called
/// on this thread, in an order that is always the same.
pub(crate) fn cross_validate(
    data: &Dataset,
    params: &SvcParams,
    grid: &Grid,
    context: &Context,
    mut report: impl FnMut(usize, usize, Vec<Answers>) -> Result<()>,
) -> Result<()> {
    params.check()?;
    grid.check(data)?;
    // The largest `gamma` decides whether dot products may stand in for distances.
    let largest = grid.gammas.iter().copied().fold(0.0, f64::max);
    let kernel = checked_kernel(data, params, context)?.with_gamma(largest);
    let points = points_of(data, kernel, context)?;
    let search = Search { data, params, grid, members: data.rows_by_class()? };

    let (cache, gram_bytes) = (params.cache_bytes(), Gram::bytes(data.rows()));
    let mut budget = Budget { bytes: cache, rows: search.largest_pair(), other_words: 0 }
        .available(&points, cache.min(gram_bytes + search.bytes_of_all_results()));
    let mut gram = None;
    if points.is_worth_a_gram() && gram_bytes <= 0.75 * budget.bytes {
        gram = Some(points.gram(&search.members.concat(), Kernel::Precomputed, context)?);
        budget.bytes -= gram_bytes;
    }
    let points_for = |&gamma: &f64| match &gram {
        Some(gram) => Points::of_gram(gram, kernel.with_gamma(gamma)),
        None => points.with_kernel(kernel.with_gamma(gamma)),
    };
    let kernels: Vec<Points> = grid.gammas.iter().map(points_for).collect();

    // Results wait until all their pairs are solved, and may take half of the cache meanwhile.
    let held = ((0.5 * budget.bytes / search.bytes_per_fold()) as usize).max(1);
    let folds = grid.folds.len();
    let together = folds.div_ceil(folds.div_ceil(held.min(MOST_FOLDS)));
    let batches: Vec<Batch> = (kernels.iter().enumerate())
        .flat_map(|(gamma, points)| {
            spans(0..folds, together).map(move |folds| Batch { gamma, points, folds })
        })
        .collect();
    for wave in batches.chunks((held / together).clamp(1, 16)) {
        let bytes = (wave.len() * together) as f64 * search.bytes_per_fold();
        let budget = Budget {
            bytes: (budget.bytes - bytes).max(0.5 * budget.bytes),
            other_words: bytes as usize / 8,
            ..budget
        };
        for (fold, gamma, answers) in search.run(wave, budget, context)? {
            report(fold, gamma, answers)?;
        }
    }
    Ok(())
}

impl Grid<'_> {
    fn check(&self, data: &Dataset) -> Result<()> {
        let counts = [self.costs.len(), self.gammas.len(), self.folds.len()];
        ensure_two_classes(data.class_totals())?;
        ensure_parameter("each side of the grid", "at least 1", 0.0, !counts.contains(&0))?;
        self.costs.iter().try_for_each(|&cost| ensure_positive("C", cost))?;
        self.gammas.iter().try_for_each(|&gamma| ensure_non_negative("gamma", gamma))?;
        for fold in self.folds {
            ensure_size("the array of class weights", fold.class_weights.len(), data.n_classes())?;
            let last = fold.train.iter().chain(fold.test).copied().fold(0, usize::max);
            ensure_parameter("a fold's row", "within X", last as f64, last < data.rows())?;
        }
        Ok(())
    }
}

impl Search<'_> {
    fn largest_pair(&self) -> usize {
        let mut sizes: Vec<usize> = self.members.iter().map(Vec::len).collect();
        sizes.sort_unstable();
        sizes.iter().rev().take(2).sum()
    }

    /// The most that one fold holds for one `gamma`: its variables, solutions and answers.
    fn bytes_per_fold(&self) -> f64 {
        let (rows, classes) = (self.data.rows(), self.data.n_classes());
        let tested = self.grid.folds.iter().map(|fold| fold.test.len()).fold(0, usize::max);
        let answers = tested * held_out::words_per_row(classes, self.grid);
        let each_cost = 2 * (classes - 1) * rows + 12 * pair_count(classes) + answers;
        8.0 * (each_cost as f64 * self.grid.costs.len() as f64 + 12.0 * rows as f64)
    }

    fn bytes_of_all_results(&self) -> f64 {
        self.bytes_per_fold() * (self.grid.folds.len() * self.grid.gammas.len()) as f64
    }

    /// The factor on the cost of each row in a fold.
    fn weights(&self, fold: &Fold) -> Vec<f64> {
        let mut weights = vec![0.0; self.data.rows()];
        for &row in fold.train {
            weights[row] += fold.class_weights[self.data.class(row)] * self.data.weight(row);
        }
        weights
    }

    /// For each fold of the `wave`, its number and its `gamma`'s, and the answers for each cost.
    fn run(
        &self,
        wave: &[Batch],
        budget: Budget,
        context: &Context,
    ) -> Result<Vec<(usize, usize, Vec<Answers>)>> {
        let (classes, costs) = (self.data.n_classes(), self.grid.costs.len());
        ensure_memory("the solutions of a search", &[budget.other_words])?;
        let weights_of = |batch: &Batch| -> Vec<Vec<f64>> {
            self.grid.folds[batch.folds.clone()].iter().map(|fold| self.weights(fold)).collect()
        };
        let weights: Vec<_> = wave.iter().map(weights_of).collect();
        let tasks: Vec<_> = (wave.iter().zip(&weights))
            .flat_map(|batch| pairs(classes).map(move |pair| (batch, pair)))
            .collect();
        let (at_once, share) = table::divide(budget, wave[0].points, tasks.len())?;
        let threads = at_once.0;
        let paths = context.map(at_once, tasks.into_iter(), |((batch, weights), pair)| {
            self.solve_pair(batch, weights, pair, share, context)
        })?;

        let mut paths = paths.into_iter().map(Vec::into_iter).collect::<Vec<_>>();
        let mut fits = Vec::new();
        for (batch, paths) in wave.iter().zip(paths.chunks_mut(pair_count(classes))) {
            for _ in 0..costs {
                for fold in batch.folds.clone() {
                    let solutions: Vec<Fit> = paths.iter_mut().filter_map(Iterator::next).collect();
                    fits.push((batch, fold, solutions));
                }
            }
        }
        // The order of costs survives, because the sort is stable.
        fits.sort_by_key(|&(batch, fold, _)| (batch.gamma, fold));
        let places: Vec<_> = fits.iter().step_by(costs).map(|own| (own.1, own.0.gamma)).collect();
        let mut answers = context
            .map(AtOnce(threads), fits.into_iter(), |(batch, fold, solutions)| {
                answer(
                    self.data,
                    batch.points,
                    solutions,
                    self.grid.folds[fold].test,
                    self.grid,
                    context,
                )
            })?
            .into_iter();
        let gather = |(fold, gamma)| (fold, gamma, answers.by_ref().take(costs).collect());
        Ok(places.into_iter().map(gather).collect())
    }

    /// For each cost in turn, the solution of each fold.
    fn solve_pair(
        &self,
        batch: &Batch,
        weights: &[Vec<f64>],
        (first, second): (usize, usize),
        budget: usize,
        context: &Context,
    ) -> Result<Vec<Fit>> {
        let signed =
            |class: usize, sign: f64| self.members[class].iter().map(move |&row| (row, sign));
        // With two classes, the solver's slopes hold all that the test rows need.
        let is_only_pair = self.data.n_classes() == 2;
        let is_needed =
            |row: usize| is_only_pair || weights.iter().any(|weights| weights[row] > 0.0);
        let rows: Vec<(usize, f64)> = (signed(first, 1.0).chain(signed(second, -1.0)))
            .filter(|own| is_needed(own.0))
            .collect();
        let mut places = vec![0; if is_only_pair { rows.len() } else { 0 }];
        rows.iter().zip(0..places.len()).for_each(|(&(row, _), place)| places[row] = place);
        let variables = |weights: &Vec<f64>| -> Vec<Variable> {
            rows.iter().map(|&(row, sign)| Variable::at_zero(row, sign * weights[row])).collect()
        };
        let controls = self.params.controls(rows.len(), budget);
        let (folds, mut fits) = (&self.grid.folds[batch.folds.clone()], Vec::new());
        let report = |variables: &[Variable], mut solution: Solution| {
            let (cost, fold) =
                (self.grid.costs[fits.len() / folds.len()], fits.len() % folds.len());
            let score = |&row: &usize| variables[places[row]].score();
            let sums = (is_only_pair && !variables.is_empty())
                .then(|| folds[fold].test.iter().map(score).collect());
            if sums.is_some() {
                solution.support.clear();
            }
            solution.support.shrink_to_fit();
            fits.push(Fit { solution, sums });
            if fold + 1 == folds.len() {
                context.progress(format_args!(
                    "gamma {:.3e}, C {cost:.3e}: classes {first} and {second}, folds {} to {} of {}",
                    self.grid.gammas[batch.gamma],
                    batch.folds.start + 1,
                    batch.folds.end,
                    self.grid.folds.len()
                ));
            }
        };
        let variables = weights.iter().map(variables).collect();
        path::solve(batch.points, variables, self.grid.costs, controls, &context.quiet(), report)?;
        Ok(fits)
    }
}
