//! The linear kernel, whose support vectors add up to one plane.
//!
//! Steps on pairs of rows need millions of turns when C or the rows are large, and on text each
//! needs a row of the kernel. The methods of the [`solver`](crate::solver) keep the plane instead,
//! and leave the [`decomposition`] seldom a step to take. Far cells and huge columns defeat both,
//! and go to the [`interior`]-point method. Whatever found it, a plane is judged by fresh margins.

use std::borrow::Cow;

use super::decomposition::{self, Controls, Solution, support_of};
use super::interior::{self, Found, MOST_FACTORED};
use super::points::Points;
use super::smo::Variable;
use crate::error::Result;
use crate::linalg::{Row, dot_with};
use crate::matrix::{Matrix, Sparse};
use crate::memory::ensure_memory;
use crate::runtime::Context;
use crate::simd::*;
use crate::solver::Shortcut;
use crate::solver::dual::hinge::find_multipliers;

/// Where a row's cost times its squared length is beyond this, the rounding in a sum of rows nears
/// the tolerance.
const STIFF: f64 = 1e10;
/// A plane is kept if adding up its support vectors again could move a decision by this much.
const LARGEST_ROUNDING: f64 = 1e-6;

/// The steps on pairs of rows to try first.
///
/// They are cheap on a small table, and on one with few rows, whose kernel matrix is smaller than
/// itself. There they get about the time that the plane would take. On a narrow table a few of them
/// are enough if the classes lie apart.
fn steps_before_plane(x: &Matrix) -> usize {
    const FEW: usize = 1000;
    let cells = x.rows().saturating_mul(x.columns());
    if !Shortcut::PairsBeforePlane.is_on() {
        0
    } else if cells <= 1 << 15 || (x.sparse().is_none() && x.rows() <= x.columns()) {
        (cells / 2).clamp(FEW, 1 << 20)
    } else if x.columns() <= 32 {
        FEW
    } else {
        0
    }
}

/// As [`decomposition::solve`], for `points` whose rows are `x`.
pub(super) fn solve(
    points: &Points,
    x: Matrix,
    variables: Vec<Variable>,
    controls: Controls,
    context: &Context,
) -> Result<Solution> {
    let rows: Vec<usize> = variables.iter().map(|variable| variable.row).collect();
    let own = x.select(&rows);
    let longest = longest_row(&own);
    let mut search =
        Search { points, x, rows: &rows, longest, variables, controls, steps: 0, context };
    let mut best = search.by_pairs(steps_before_plane(&own), None)?;
    if search.is_over(&best) {
        return Ok(best);
    }

    let bounds: Vec<f64> = search.variables.iter().map(Variable::bound).collect();
    let cost = bounds.iter().fold(0.0, |most, bound| bound.abs().max(most));
    let (is_stiff, is_narrow) =
        (|cost| cost * longest * longest > STIFF, x.columns() <= MOST_FACTORED);
    // A large cost alone is harmless if the classes lie apart.
    if !(is_narrow && is_stiff(cost.min(1.0))) {
        let found = find_multipliers(own, &bounds, search.limits(), &context.quiet())?;
        search.steps += found.steps;
        let patience = if is_narrow || is_stiff(cost) { 10_000 + rows.len() } else { usize::MAX };
        best = search.by_pairs(patience, Some(found.values))?;
        if search.is_over(&best) {
            return Ok(best);
        }
    }

    let (found, steps) = interior::solve(own, &bounds, search.limits(), context)?;
    search.steps += steps;
    if let Some(Found { plane, values }) = found {
        search.adopt(values);
        let last = Solution { plane: Some(plane.clone()), ..search.judge(plane)? };
        best = if last.violation < best.violation { last } else { best };
    }
    Ok(Solution { steps: search.steps, ..best })
}

struct Search<'a> {
    points: &'a Points<'a>,
    x: Matrix<'a>,
    /// The row of each variable.
    rows: &'a [usize],
    /// The length of the longest of them.
    longest: f64,
    variables: Vec<Variable>,
    controls: Controls,
    steps: usize,
    context: &'a Context<'a>,
}

impl Search<'_> {
    /// The tolerance, and the steps that are left.
    fn limits(&self) -> (f64, usize) {
        (self.controls.tolerance, self.controls.max_steps.saturating_sub(self.steps))
    }

    fn is_over(&self, solution: &Solution) -> bool {
        solution.violation < self.controls.tolerance || self.steps >= self.controls.max_steps
    }

    fn adopt(&mut self, values: Vec<f64>) {
        self.variables.iter_mut().zip(values).for_each(|(variable, value)| variable.value = value);
    }

    /// Takes up to `most` steps on pairs of rows, from zero unless there is another `start`.
    fn by_pairs(&mut self, most: usize, start: Option<Vec<f64>>) -> Result<Solution> {
        let begun = match start {
            Some(values) => {
                self.adopt(values);
                self.judge_support()?
            }
            None => Solution::of(&self.variables, self.steps)?,
        };
        let controls = Controls { max_steps: most.min(self.limits().1), ..self.controls };
        let steps =
            decomposition::advance(self.points, &mut self.variables, controls, self.context)?;
        self.steps += steps;
        if steps == 0 { Ok(begun) } else { self.judge_support() }
    }

    fn judge_support(&mut self) -> Result<Solution> {
        let plane = combine(self.x, &support_of(&self.variables), self.context)?;
        self.judge(plane)
    }

    /// The variables with `plane`, from which every slope is computed afresh.
    fn judge(&mut self, plane: Vec<f64>) -> Result<Solution> {
        let scores = scores(self.x, &plane, self.rows, self.context)?;
        self.variables
            .iter_mut()
            .zip(scores)
            .for_each(|(variable, score)| variable.set_score(score));
        let solution = Solution::of(&self.variables, self.steps)?;
        let total: f64 = solution.support.iter().map(|entry| entry.1.abs()).sum();
        let rounding = f64::EPSILON * total * self.longest * (self.longest + self.points.offset());
        Ok(Solution { plane: (rounding > LARGEST_ROUNDING).then_some(plane), ..solution })
    }
}

fn longest_row(x: &Matrix) -> f64 {
    let (mut longest, mut scratch) = (0.0, Vec::new());
    vectorized!(simd => {
        for row in 0..x.rows() {
            let (Row::Dense(cells) | Row::Sparse(_, cells)) = Row::read(x, x.sparse(), row, &mut scratch);
            longest = dot_with(simd, cells, cells).max(longest);
        }
    });
    longest.sqrt()
}

/// The plane of a solution among the rows `x`.
pub(super) fn of<'a>(
    solution: &'a Solution,
    x: Matrix,
    context: &Context,
) -> Result<Cow<'a, [f64]>> {
    match &solution.plane {
        Some(plane) => Ok(plane.into()),
        None => combine(x, &solution.support, context).map(Cow::Owned),
    }
}

/// `Σ weight · row` over the `terms`.
fn combine(x: Matrix, terms: &[(usize, f64)], context: &Context) -> Result<Vec<f64>> {
    let (mut plane, mut scratch) = (vec![0.0; x.columns()], Vec::new());
    vectorized!(_ => {
        for terms in terms.chunks(1024) {
            context.check()?;
            for &(row, weight) in terms {
                Row::read(&x, x.sparse(), row, &mut scratch).add_to(&mut plane, weight);
            }
        }
        Ok(plane)
    })
}

/// Each of `targets` times `plane`.
pub(super) fn scores(
    x: Matrix,
    plane: &[f64],
    targets: &[usize],
    context: &Context,
) -> Result<Vec<f64>> {
    let (mut scores, mut scratch) = (Vec::with_capacity(targets.len()), Vec::new());
    vectorized!(simd => {
        for targets in targets.chunks(1024) {
            context.check()?;
            for &row in targets {
                scores.push(Row::read(&x, x.sparse(), row, &mut scratch).dot(simd, plane));
            }
        }
        Ok(scores)
    })
}

/// Moves the intercepts from the origin of `points`, whose rows are `x`, to that of the table.
///
/// If any solution has kept its plane, returns them all, each times `sign`.
pub(super) fn restore(
    points: &Points,
    x: Matrix,
    solutions: &mut [Solution],
    sign: f64,
    context: &Context,
) -> Result<Option<Sparse<'static>>> {
    if solutions.iter().all(|solution| solution.plane.is_none()) {
        solutions.iter_mut().for_each(|own| own.intercept -= points.shift(&own.support));
        return Ok(None);
    }
    ensure_memory("a plane for each pair of classes", &[3 * (solutions.len() + 1), x.columns()])?;
    let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for solution in solutions {
        let mut shift = 0.0;
        for (column, &slope) in
            of(solution, x, context)?.iter().enumerate().filter(|own| *own.1 != 0.0)
        {
            let (column, centre) = points.original_column(column);
            shift += slope * centre;
            indices.push(column as u32);
            values.push(sign * slope);
        }
        solution.intercept -= shift;
        offsets.push(values.len());
    }
    Ok(Some(Sparse::owned(offsets, indices, values, points.columns())))
}
