//! Solves one pair of classes for several folds at once, along rising costs.
//!
//! The folds have a variable for the same rows, with no room to move where a row is held out. Each
//! fold optimises only its rows near the margin, on one kernel matrix for them all. A single pass
//! over the kernel then brings every fold's slopes up to date, and shows whether other rows must move.

use super::seed::{Guess, raise_cost};
use super::table;
use crate::error::Result;
use crate::runtime::Context;
use crate::svm::budget::Budget;
use crate::svm::cache::kernel_sums_of_many;
use crate::svm::decomposition::{Controls, Solution, advance, settle};
use crate::svm::gram::Gram;
use crate::svm::kernel::Kernel;
use crate::svm::optimality::Extremes;
use crate::svm::plane;
use crate::svm::points::Points;
use crate::svm::smo::{Balance, Variable};
use crate::svm::working_set::WorkingSet;

/// After so many passes, a fold goes on by itself, with all its rows.
const MOST_PASSES: usize = 8;
/// The first rows to be optimised are a guess, which is not worth solving exactly.
const FIRST_AIM: f64 = 0.05;
/// A matrix of more rows, which serves for only one pass, costs more than the folds would compute.
const LARGEST_SHARED: usize = 1500;

struct Fold {
    variables: Vec<Variable>,
    /// Their bounds for a cost of one.
    weights: Vec<f64>,
    /// For the present cost.
    steps: usize,
    /// The variables to optimise next.
    active: Vec<usize>,
}

/// Hands `report` each fold's variables, with its solution, for each of the `costs` in turn. The
/// `folds` are at zero, with the bounds for a cost of one.
pub(super) fn solve(
    points: &Points,
    folds: Vec<Vec<Variable>>,
    costs: &[f64],
    mut controls: Controls,
    context: &Context,
    mut report: impl FnMut(&[Variable], Solution),
) -> Result<()> {
    let rows: Vec<usize> = folds[0].iter().map(|variable| variable.row).collect();
    if points.linear_rows().is_some() || rows.is_empty() {
        for cost in costs {
            let solutions = solve_apart(points, &folds, *cost, controls, context)?;
            solutions.into_iter().for_each(|solution| report(&[], solution));
        }
        return Ok(());
    }
    let (mut whole, mut gram) = (None, None);
    if table::fits(rows.len(), controls.budget) {
        whole = Some(WorkingSet::new(&folds[0], points, context)?);
    } else {
        gram = tabulate(points, &rows, &mut controls, context)?;
    }
    let tabulated = gram.as_ref().map(|gram| Points::of_gram(gram, Kernel::Precomputed));
    let path =
        Path { points: tabulated.as_ref().unwrap_or(points), whole, rows, controls, context };

    let mut folds = path.start(folds, costs[0])?;
    for (index, &cost) in costs.iter().enumerate() {
        for fold in folds.iter_mut().filter(|_| index > 0) {
            (fold.active, fold.steps) =
                (raise_cost(&mut fold.variables, cost / costs[index - 1])?, 0);
        }
        path.settle(&mut folds)?;
        for fold in &mut folds {
            if fold.has_open_intercept() {
                (fold.variables, fold.steps) = (fold.at_zero(&path.rows, cost), 0);
                path.settle_alone(fold)?;
            }
            report(&fold.variables, Solution::of(&fold.variables, fold.steps)?);
        }
    }
    Ok(())
}

/// The linear kernel has no kernel values to share, and its own way to the optimum.
fn solve_apart(
    points: &Points,
    folds: &[Vec<Variable>],
    cost: f64,
    controls: Controls,
    context: &Context,
) -> Result<Vec<Solution>> {
    let budget = Budget { bytes: controls.budget as f64, rows: folds[0].len(), other_words: 0 };
    let (at_once, budget) = budget.divide(points, folds.len())?;
    context.map(at_once, folds.iter(), |variables| {
        let trained = variables.iter().filter(|own| own.bound() != 0.0);
        let variables: Vec<Variable> =
            trained.map(|own| Variable::at_zero(own.row, cost * own.bound())).collect();
        match points.linear_rows().filter(|_| !variables.is_empty()) {
            Some(x) => plane::solve(points, x, variables, Controls { budget, ..controls }, context),
            None => Solution::of(&variables, 0),
        }
    })
}

/// The kernel matrix of `rows`, if it is costly and fits. Its bytes are taken from the budget.
fn tabulate(
    points: &Points,
    rows: &[usize],
    controls: &mut Controls,
    context: &Context,
) -> Result<Option<Gram>> {
    let bytes = Gram::bytes(rows.len());
    if !points.is_worth_a_gram() || bytes > 0.9 * controls.budget as f64 {
        return Ok(None);
    }
    controls.budget -= bytes as usize;
    points.gram(rows, points.kernel(), context).map(Some)
}

struct Path<'a> {
    points: &'a Points<'a>,
    /// The kernel matrix of all the rows, if they are few.
    whole: Option<WorkingSet>,
    rows: Vec<usize>,
    controls: Controls,
    context: &'a Context<'a>,
}

impl Path<'_> {
    fn start(&self, folds: Vec<Vec<Variable>>, cost: f64) -> Result<Vec<Fold>> {
        let begin = |variables: Vec<Variable>| {
            let weights = variables.iter().map(Variable::bound).collect();
            let fold = Fold { variables, weights, steps: 0, active: Vec::new() };
            Fold { variables: fold.at_zero(&self.rows, cost), ..fold }
        };
        let (mut folds, mut values) = (Vec::from_iter(folds.into_iter().map(begin)), Vec::new());
        let guess = Guess::new(self.points, &folds[0].variables, self.controls, self.context)?;
        for fold in &mut folds {
            let (own, active) = guess.start(&fold.variables);
            values.push(own);
            fold.active = active;
        }
        self.adopt(&mut Vec::from_iter(&mut folds), values)?;
        Ok(folds)
    }

    fn settle(&self, folds: &mut [Fold]) -> Result<()> {
        let Controls { tolerance, max_steps, .. } = self.controls;
        for pass in 0..MOST_PASSES {
            let mut open = Vec::new();
            for fold in folds.iter_mut() {
                let extremes = Extremes::of(&fold.variables, Balance::Whole)?;
                if extremes.gap() >= tolerance && fold.steps < max_steps {
                    if pass > 0 {
                        fold.active = table::near_margin(&fold.variables, &extremes, table::SLACK);
                    }
                    open.push(fold);
                }
            }
            if open.is_empty() {
                return Ok(());
            }
            let aim = if pass == 0 { tolerance.max(FIRST_AIM) } else { tolerance };
            // The pass rounds differently, and must not find the gap a hair too wide.
            let values = self.optimise_active(&mut open, 0.99 * aim)?;
            self.adopt(&mut open, values)?;
        }
        folds.iter_mut().try_for_each(|fold| self.settle_alone(fold))
    }

    fn settle_alone(&self, fold: &mut Fold) -> Result<()> {
        let Controls { max_steps, budget, .. } = self.controls;
        let budget = budget - self.whole.as_ref().map_or(0, |_| 8 * self.rows.len().pow(2));
        let controls = Controls { max_steps: max_steps - fold.steps, budget, ..self.controls };
        fold.steps += settle(self.points, &mut fold.variables, controls, self.context)?;
        Ok(())
    }

    /// The values of each fold, once its active variables are optimal among themselves.
    fn optimise_active(&self, folds: &mut [&mut Fold], tolerance: f64) -> Result<Vec<Vec<f64>>> {
        let (context, mut controls) = (self.context, Controls { tolerance, ..self.controls });
        let mut shared: Vec<usize> = folds.iter().flat_map(|fold| &fold.active).copied().collect();
        shared.sort_unstable();
        shared.dedup();
        let on_table =
            |set: &WorkingSet, indices: &[usize], folds: &mut [&mut Fold], held: usize| {
                let at_once =
                    table::at_once(indices.len(), controls.budget.saturating_sub(8 * held));
                context.map(at_once, folds.iter_mut(), |fold| {
                    fold.optimise(indices, controls, |part, own| {
                        table::solve(set, part, (tolerance, own.max_steps), context)
                    })
                })
            };
        let (len, cells) = (self.rows.len(), shared.len().pow(2));
        match &self.whole {
            Some(whole) if !table::is_worth_copying(shared.len(), len) => {
                on_table(whole, &Vec::from_iter(0..len), folds, len * len)
            }
            Some(whole) => on_table(&whole.subset(&shared), &shared, folds, len * len + cells),
            None if (1..=LARGEST_SHARED).contains(&shared.len())
                && table::fits(shared.len(), controls.budget) =>
            {
                let part = Vec::from_iter(shared.iter().map(|&index| folds[0].variables[index]));
                on_table(&WorkingSet::new(&part, self.points, context)?, &shared, folds, cells)
            }
            None => {
                let rows: Vec<usize> = shared.iter().map(|&index| self.rows[index]).collect();
                let gram = tabulate(self.points, &rows, &mut controls, context)?;
                let tabulated =
                    gram.as_ref().map(|gram| Points::of_gram(gram, Kernel::Precomputed));
                let points = tabulated.as_ref().unwrap_or(self.points);
                let budget =
                    Budget { bytes: controls.budget as f64, rows: rows.len(), other_words: 0 };
                let (at_once, budget) = budget.divide(points, folds.len())?;
                context.map(at_once, folds.iter_mut(), |fold| {
                    let (active, controls) =
                        (std::mem::take(&mut fold.active), Controls { budget, ..controls });
                    fold.optimise(&active, controls, |part, own| {
                        advance(points, part, own, context)
                    })
                })
            }
        }
    }

    /// Gives each fold its new `values`, and slopes that carry none of the steps' rounding.
    ///
    /// The slopes are computed afresh, or from the net changes if those involve fewer rows.
    fn adopt(&self, folds: &mut [&mut Fold], values: Vec<Vec<f64>>) -> Result<()> {
        let involved = |is_fresh: bool| {
            let differs = |index: usize, (fold, new): (&&mut Fold, &Vec<f64>)| {
                new[index] != if is_fresh { 0.0 } else { fold.variables[index].value }
            };
            let is_involved =
                |&index: &usize| folds.iter().zip(&values).any(|own| differs(index, own));
            Vec::from_iter((0..self.rows.len()).filter(is_involved))
        };
        let (support, moved) = (involved(true), involved(false));
        let is_fresh = support.len() <= moved.len();
        let indices = if is_fresh { support } else { moved };
        let mut changes: Vec<Vec<f64>> = Vec::new();
        for (fold, values) in folds.iter_mut().zip(&values) {
            for variable in fold.variables.iter_mut().filter(|_| is_fresh) {
                *variable = Variable::at_zero(variable.row, variable.bound());
            }
            let swap =
                |&i: &usize| std::mem::replace(&mut fold.variables[i].value, values[i]) - values[i];
            changes.push(indices.iter().map(swap).collect());
        }
        let sums = match &self.whole {
            Some(whole) => whole.sums(&indices, &changes),
            None => {
                let sources: Vec<usize> = indices.iter().map(|&index| self.rows[index]).collect();
                kernel_sums_of_many(self.points, &sources, &changes, &self.rows, self.context)?
            }
        };
        for (fold, sums) in folds.iter_mut().zip(sums) {
            fold.variables.iter_mut().zip(sums).for_each(|(own, sum)| own.slope += sum);
        }
        Ok(())
    }
}

impl Fold {
    fn at_zero(&self, rows: &[usize], cost: f64) -> Vec<Variable> {
        rows.iter()
            .zip(&self.weights)
            .map(|(&row, own)| Variable::at_zero(row, cost * own))
            .collect()
    }

    /// With every value at a bound, a whole range of intercepts is optimal. Equal bounds give its
    /// middle. Unequal ones cancel only to rounding, and a fit from zero then ends where that
    /// rounding says. The search must score that fit.
    fn has_open_intercept(&self) -> bool {
        let mut sizes = self.variables.iter().map(|own| own.value.abs()).filter(|&size| size > 0.0);
        let first = sizes.next();
        !self.variables.iter().any(Variable::is_free) && sizes.any(|size| Some(size) != first)
    }

    /// All the values, once `solve` has moved those at the `indices`. It returns its steps.
    fn optimise(
        &mut self,
        indices: &[usize],
        controls: Controls,
        solve: impl FnOnce(&mut [Variable], Controls) -> Result<usize>,
    ) -> Result<Vec<f64>> {
        let mut part: Vec<Variable> = indices.iter().map(|&index| self.variables[index]).collect();
        self.steps +=
            solve(&mut part, Controls { max_steps: controls.max_steps - self.steps, ..controls })?;
        let mut values: Vec<f64> = self.variables.iter().map(|own| own.value).collect();
        // A value that rounding has left a hair from its bound would decide the intercept alone.
        let hair = 1e-12 * part.iter().fold(0.0, |most, own| own.value.abs().max(most));
        for (&index, own) in indices.iter().zip(part) {
            let is_near =
                |end: &f64| (own.value - end).abs() <= hair.min(1e-12 * own.bound().abs());
            values[index] = [0.0, own.bound()].into_iter().find(is_near).unwrap_or(own.value);
        }
        Ok(values)
    }
}
