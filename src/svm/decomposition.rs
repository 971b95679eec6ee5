//! Solves one two-class problem a working set at a time, shrinking it as variables settle.
//!
//! Shrinking is recursion: the variables still in play form a smaller problem of the same kind.
//! When that is nearly solved, the slopes of the rest catch up with all its changes at once.

use super::cache::{KernelRows, KernelTerm, kernel_sums};
use super::optimality::Extremes;
use super::points::Points;
use super::smo::{Balance, Variable};
use super::working_set::WorkingSet;
use crate::error::Result;
use crate::runtime::Context;

/// The largest problem that may become a single working set.
const LARGEST_WHOLE: usize = 1024;
/// If fresh slopes disagree so many times, the cause is their own rounding.
pub(super) const MOST_RESTARTS: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Controls {
    pub tolerance: f64,
    pub shrinking: bool,
    /// Bytes for kernel values.
    pub budget: usize,
    pub max_steps: usize,
}

pub(super) struct Solution {
    /// The rows whose variable is not zero, with its value.
    pub support: Vec<(usize, f64)>,
    pub intercept: f64,
    pub steps: usize,
    /// How far the optimality conditions fail, in units of the margin.
    pub violation: f64,
    /// The linear kernel's plane, if the support would add up to it with too few digits.
    pub plane: Option<Vec<f64>>,
}

impl Solution {
    /// What `variables` amount to, if their slopes can be trusted.
    pub fn of(variables: &[Variable], steps: usize) -> Result<Self> {
        let extremes = Extremes::of(variables, Balance::Whole)?;
        let (support, intercept) = (support_of(variables), extremes.threshold(variables, 0));
        Ok(Self { support, intercept, steps, violation: extremes.gap(), plane: None })
    }
}

pub(super) fn support_of(variables: &[Variable]) -> Vec<(usize, f64)> {
    variables.iter().filter(|v| v.value != 0.0).map(|v| (v.row, v.value)).collect()
}

/// Starts from `variables`, whose values sum to zero.
pub(super) fn solve(
    points: &Points,
    mut variables: Vec<Variable>,
    settings: Controls,
    context: &Context,
) -> Result<Solution> {
    let steps = settle(points, &mut variables, settings, context)?;
    Solution::of(&variables, steps)
}

/// Moves `variables` to the optimum, and returns the number of steps.
///
/// Steps keep the slopes up by increments. Unless the rounding in those is bound to be negligible,
/// the slopes that are left were computed afresh.
pub(super) fn settle(
    points: &Points,
    variables: &mut [Variable],
    settings: Controls,
    context: &Context,
) -> Result<usize> {
    let mut solver = Solver::new(points, Balance::Whole, settings, context);
    for _ in 0..=MOST_RESTARTS {
        let steps_before = solver.steps;
        solver.solve(variables, settings.tolerance, context)?;
        if solver.steps == steps_before || !solver.may_have_drifted(variables) {
            break;
        }
        refresh(points, variables, context)?;
    }
    Ok(solver.steps)
}

/// Takes the steps of [`solve`], for a caller that checks the result itself. Returns their number.
pub(super) fn advance(
    points: &Points,
    variables: &mut [Variable],
    settings: Controls,
    context: &Context,
) -> Result<usize> {
    let mut solver = Solver::new(points, Balance::Whole, settings, context);
    solver.solve(variables, settings.tolerance, context)?;
    Ok(solver.steps)
}

/// Computes every slope afresh.
pub(super) fn refresh(
    points: &Points,
    variables: &mut [Variable],
    context: &Context,
) -> Result<()> {
    let rows: Vec<usize> = variables.iter().map(|variable| variable.row).collect();
    let sums = kernel_sums(points, &support_of(variables), &rows, context)?;
    variables.iter_mut().zip(sums).for_each(|(variable, sum)| variable.set_score(sum));
    Ok(())
}

pub(super) struct Solver<'a> {
    points: &'a Points<'a>,
    balance: Balance,
    pub settings: Controls,
    context: &'a Context<'a>,
    pub steps: usize,
    /// The largest kernel value of a row in a working set with itself.
    pub largest_kernel: f64,
}

/// The rounding in a slope that is computed afresh, if no kernel value is above `largest_kernel`.
pub(super) fn rounding(variables: &[Variable], largest_kernel: f64) -> f64 {
    let total: f64 = variables.iter().map(|variable| variable.value.abs()).sum();
    f64::EPSILON * (1.0 + largest_kernel * total)
}

impl<'a> Solver<'a> {
    pub fn new(
        points: &'a Points<'a>,
        balance: Balance,
        settings: Controls,
        context: &'a Context<'a>,
    ) -> Self {
        Self { points, balance, settings, context, steps: 0, largest_kernel: 0.0 }
    }

    /// Whether the steps may have left rounding in the slopes that matters beside the tolerance.
    pub fn may_have_drifted(&self, variables: &[Variable]) -> bool {
        let rounding = rounding(variables, self.largest_kernel);
        rounding * (self.steps as f64).sqrt() >= 0.01 * self.settings.tolerance
    }

    /// Takes up to `most` steps among `variables`, with their whole kernel matrix in memory.
    fn optimise(&mut self, variables: &mut [Variable], tolerance: f64, most: usize) -> Result<()> {
        let set = WorkingSet::new(variables, self.points, self.context)?;
        self.largest_kernel = self.largest_kernel.max(set.largest_diagonal());
        let limits = (tolerance, most.min(self.settings.max_steps - self.steps));
        self.steps += set.optimise(variables, self.balance, limits, self.context)?;
        Ok(())
    }

    /// Progress goes to `reporter`, which is quiet for the shrunken problems.
    pub fn solve(
        &mut self,
        variables: &mut [Variable],
        tolerance: f64,
        reporter: &Context,
    ) -> Result<()> {
        let len = variables.len();
        let size = (len / 16).clamp(64, 256).min((self.settings.budget / 16).isqrt().max(16));
        let fits_whole =
            len <= size || (len <= LARGEST_WHOLE && 8 * len * len <= self.settings.budget);
        let (mut cache, mut working, mut rows_used) = (None, Vec::new(), 0);
        loop {
            let extremes = Extremes::of(variables, self.balance)?;
            let (gap, steps_before) = (extremes.gap(), self.steps);
            if gap < tolerance || self.steps >= self.settings.max_steps {
                return Ok(());
            }
            let is_in_play = |variable: &Variable| extremes.is_in_play(variable);
            let in_play = if self.settings.shrinking {
                variables.iter().filter(|v| is_in_play(v)).count()
            } else {
                len
            };
            if in_play <= len / 2 {
                reporter.progress(format_args!(
                    "step {}: {in_play} of {len} rows in play, gap {gap:.2e}",
                    self.steps
                ));
                cache.iter_mut().for_each(KernelRows::clear);
                self.solve_part(variables, is_in_play, tolerance.max(0.02 * gap))?;
            } else if fits_whole && (len <= 2 * size || rows_used >= len) {
                // Working sets have cost as much as the whole kernel matrix would.
                cache = None;
                self.optimise(variables, tolerance, self.steps_between_shrinkings(len))?;
            } else {
                let cache = match &mut cache {
                    Some(cache) => cache,
                    none => {
                        let rows: Vec<usize> =
                            variables.iter().map(|variable| variable.row).collect();
                        let budget = self.settings.budget.saturating_sub(8 * size * size);
                        none.insert(KernelRows::new(self.points, &rows, budget, self.context)?)
                    }
                };
                working = choose_working_set(variables, working, size, &extremes);
                rows_used += self.improve(variables, &working, tolerance.max(0.1 * gap), cache)?;
                if self.steps / 10_000 > steps_before / 10_000 {
                    reporter.progress(format_args!("step {}: gap {gap:.2e}", self.steps));
                }
            }
            if self.steps == steps_before {
                return Ok(());
            }
        }
    }

    /// How long a whole problem runs before it may shrink again: long enough to repay its matrix.
    fn steps_between_shrinkings(&self, len: usize) -> usize {
        if self.settings.shrinking { 4 * len * self.points.cycles() } else { usize::MAX }
    }

    /// Optimises the working set, and brings all slopes up to date. Returns how many variables moved.
    fn improve(
        &mut self,
        variables: &mut [Variable],
        working: &[usize],
        tolerance: f64,
        cache: &mut KernelRows,
    ) -> Result<usize> {
        let mut set: Vec<Variable> = working.iter().map(|&index| variables[index]).collect();
        self.optimise(&mut set, tolerance, 20 * working.len())?;
        let terms = adopt_values(variables, working, &set);
        let mut slopes: Vec<f64> = variables.iter().map(|variable| variable.slope).collect();
        cache.add(&terms, &mut slopes, self.context)?;
        variables.iter_mut().zip(slopes).for_each(|(variable, slope)| variable.slope = slope);
        Ok(terms.len())
    }

    fn solve_part(
        &mut self,
        variables: &mut [Variable],
        is_in_play: impl Fn(&Variable) -> bool,
        tolerance: f64,
    ) -> Result<()> {
        let (inside, outside): (Vec<usize>, Vec<usize>) =
            (0..variables.len()).partition(|&index| is_in_play(&variables[index]));
        let mut part: Vec<Variable> = inside.iter().map(|&index| variables[index]).collect();
        self.solve(&mut part, tolerance, &self.context.quiet())?;
        let terms = adopt_values(variables, &inside, &part);
        inside.iter().zip(part).for_each(|(&index, solved)| variables[index].slope = solved.slope);

        let (rows, mut slopes): (Vec<usize>, Vec<f64>) =
            outside.iter().map(|&i| (variables[i].row, variables[i].slope)).unzip();
        KernelRows::new(self.points, &rows, 0, self.context)?.add(
            &terms,
            &mut slopes,
            self.context,
        )?;
        outside.iter().zip(slopes).for_each(|(&index, slope)| variables[index].slope = slope);
        Ok(())
    }
}

/// Copies the solved values in, and returns what their changes add to the slopes.
fn adopt_values(
    variables: &mut [Variable],
    indices: &[usize],
    solved: &[Variable],
) -> Vec<KernelTerm> {
    let adopt = |(&key, solved): (&usize, &Variable)| {
        let before = std::mem::replace(&mut variables[key].value, solved.value);
        (before != solved.value).then_some(KernelTerm {
            key,
            source: solved.row,
            weight: before - solved.value,
        })
    };
    indices.iter().zip(solved).filter_map(adopt).collect()
}

/// Keeps free variables from the last set, which stops zigzagging, and adds the worst violators.
fn choose_working_set(
    variables: &[Variable],
    mut working: Vec<usize>,
    size: usize,
    extremes: &Extremes,
) -> Vec<usize> {
    working.retain(|&index| variables[index].is_free());
    working.drain(..working.len().saturating_sub(size * 2 / 3));
    let mut is_taken = vec![false; variables.len()];
    working.iter().for_each(|&index| is_taken[index] = true);
    let quota = (size - working.len()) / 2;
    for rising in [true, false] {
        let violation = |(index, variable): (usize, &Variable)| {
            let excess = extremes.excess(variable, rising);
            // Positive floats sort as their bits do.
            (excess > 0.0 && !is_taken[index]).then_some((!excess.to_bits(), index))
        };
        let mut violators: Vec<(u64, usize)> =
            variables.iter().enumerate().filter_map(violation).collect();
        if violators.len() > quota {
            violators.select_nth_unstable_by_key(quota, |violator| violator.0);
            violators.truncate(quota);
        }
        for (_, index) in violators {
            is_taken[index] = true;
            working.push(index);
        }
    }
    working
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::{Matrix, Order};
    use crate::svm::kernel::Kernel;

    fn solution(
        cells: &[f64],
        columns: usize,
        bounds: &[f64],
        kernel: Kernel,
        controls: Controls,
    ) -> Solution {
        let x = Matrix::new(cells, bounds.len(), columns, Order::RowMajor).unwrap();
        let points = Points::new(&x, kernel, None).unwrap();
        let variables =
            bounds.iter().enumerate().map(|(row, &bound)| Variable::at_zero(row, bound));
        solve(&points, variables.collect(), controls, &Context::default()).unwrap()
    }

    const CONTROLS: Controls =
        Controls { tolerance: 1e-6, shrinking: true, budget: 1 << 26, max_steps: 1 << 20 };

    #[test]
    fn two_points_take_one_step_to_their_bisector_or_their_bound() {
        for (bound, value, intercept) in [(10.0, 0.5, -2.0), (0.1, 0.1, -0.4)] {
            let found = solution(&[3.0, 1.0], 1, &[bound, -bound], Kernel::Linear, CONTROLS);
            assert_eq!((found.support, found.steps), (vec![(0, value), (1, -value)], 1));
            assert!((found.intercept - intercept).abs() < 1e-12);
        }
    }

    #[test]
    fn a_large_problem_meets_the_optimality_conditions_in_few_steps() {
        let (rows, mut rng) = (1500, fastrand::Rng::with_seed(0));
        let cells = Vec::from_iter((0..2 * rows).map(|_| 4.0 * rng.f64() - 2.0));
        let label = |x: &[f64]| (x[0] * x[1] + rng.f64() - 0.5).signum();
        let labels = Vec::from_iter(cells.chunks(2).map(label));
        let distance = |a: usize, b: usize| {
            f64::hypot(cells[2 * a] - cells[2 * b], cells[2 * a + 1] - cells[2 * b + 1])
        };
        for (shrinking, budget) in [(true, 1 << 26), (false, 1 << 16)] {
            let controls = Controls { tolerance: 1e-3, shrinking, budget, ..CONTROLS };
            let found = solution(&cells, 2, &labels, Kernel::Rbf { gamma: 1.0 }, controls);
            let mut values = vec![0.0; rows];
            found.support.iter().for_each(|&(row, value)| values[row] = value);
            for (row, (value, label)) in values.iter().zip(&labels).enumerate() {
                let term =
                    |&(other, value): &(usize, f64)| value * (-distance(row, other).powi(2)).exp();
                let margin =
                    label * (found.support.iter().map(term).sum::<f64>() + found.intercept);
                assert!((0.0..=1.0).contains(&(label * value)));
                assert!((*value == 0.0 || margin < 1.001) && (value == label || margin > 0.999));
            }
            assert!(values.iter().sum::<f64>().abs() < 1e-10);
            assert!(found.violation < 1e-3 && found.steps < 2 * rows, "{} steps", found.steps);
        }
    }
}
