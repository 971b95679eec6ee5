//! Solves problems on a kernel matrix that is in memory, and that they all share.

use crate::error::Result;
use crate::runtime::{AtOnce, Context, is_worth_threads};
use crate::svm::budget::Budget;
use crate::svm::optimality::Extremes;
use crate::svm::points::Points;
use crate::svm::smo::{Balance, Variable};
use crate::svm::working_set::WorkingSet;

/// A row this near to the margin is expected to reach it.
pub(super) const SLACK: f64 = 0.1;

/// Whether steps among a `part` of the `rows` gain more than it costs to copy their matrix.
pub(super) fn is_worth_copying(part: usize, rows: usize) -> bool {
    part <= rows / 3
}

/// The bytes for the matrix of so many rows, and for the parts that a problem copies from it.
/// A larger matrix takes longer to fill than its problems take to compute the rows that they need.
fn bytes(rows: usize) -> Option<f64> {
    (rows <= 2500).then(|| (8.0 + PART_BYTES) * (rows as f64 + 8.0).powi(2))
}

/// For each cell of the matrix: the parts, their own parts, and the factors of Newton's method.
const PART_BYTES: f64 = 5.0;

pub(super) fn fits(rows: usize, budget: usize) -> bool {
    bytes(rows).is_some_and(|bytes| bytes <= budget as f64)
}

/// How many problems can copy their parts from a matrix of so many `rows`, with `spare` bytes.
pub(super) fn at_once(rows: usize, spare: usize) -> AtOnce {
    let room = spare as f64 / (PART_BYTES * rows.max(1).pow(2) as f64);
    AtOnce(if is_worth_threads(4 * rows * rows) { (room as usize).max(1) } else { 1 })
}

/// As [`Budget::divide`], with room for a matrix each if that is to be had.
pub(super) fn divide(budget: Budget, points: &Points, count: usize) -> Result<(AtOnce, usize)> {
    match bytes(budget.rows).filter(|&bytes| bytes <= budget.bytes) {
        Some(bytes) => budget.divide_by(bytes + 1.0, points, count),
        None => budget.divide(points, count),
    }
}

/// The variables that are free, or whose slope is within `slack` of making them move.
pub(super) fn near_margin(variables: &[Variable], extremes: &Extremes, slack: f64) -> Vec<usize> {
    let intercept = extremes.threshold(variables, 0);
    let is_near = |own: &Variable| {
        (own.can_rise() && own.slope >= intercept - slack)
            || (own.can_fall() && own.slope <= intercept + slack)
    };
    (0..variables.len()).filter(|&index| is_near(&variables[index])).collect()
}

/// Optimises `variables`, which are those of the `table`'s rows, and returns the steps taken.
pub(super) fn solve(
    table: &WorkingSet,
    variables: &mut [Variable],
    (tolerance, max_steps): (f64, usize),
    context: &Context,
) -> Result<usize> {
    let (mut steps, mut patience) = (0, (variables.len() / 4).max(64));
    loop {
        let extremes = Extremes::of(variables, Balance::Whole)?;
        let (gap, left) = (extremes.gap(), max_steps - steps);
        if gap < tolerance || left == 0 {
            return Ok(steps);
        }
        let active = near_margin(variables, &extremes, gap.min(2.0 * SLACK));
        let taken = if variables.len() > 64 && is_worth_copying(active.len(), variables.len()) {
            let mut part: Vec<Variable> = active.iter().map(|&index| variables[index]).collect();
            let limits = (0.99 * tolerance, left);
            let taken = solve(&table.subset(&active), &mut part, limits, context)?;
            let adopt = |(&index, solved): (&usize, Variable)| {
                std::mem::replace(&mut variables[index].value, solved.value) - solved.value
            };
            let changes = [active.iter().zip(part).map(adopt).collect()];
            let sums = table.sums(&active, &changes).concat();
            variables.iter_mut().zip(sums).for_each(|(own, sum)| own.slope += sum);
            taken
        } else {
            patience = patience.saturating_mul(2);
            table.optimise(variables, Balance::Whole, (tolerance, patience.min(left)), context)?
        };
        if taken == 0 {
            return Ok(steps);
        }
        steps += taken;
    }
}
