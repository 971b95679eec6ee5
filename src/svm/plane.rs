//! The linear kernel, whose support vectors add up to one plane.
//!
//! Steps on pairs of rows need millions of turns when C or the rows are large, and on text each
//! needs a row of the kernel. The methods of the [`solver`](crate::solver) keep the plane instead. What
//! they find is only a start for the [`decomposition`], which alone decides that a fit has
//! converged, and seldom has a step left to take.

use super::decomposition::{self, Controls, Solution};
use super::points::Points;
use super::smo::Variable;
use crate::error::Result;
use crate::linalg::Row;
use crate::matrix::Matrix;
use crate::runtime::Context;
use crate::simd::*;
use crate::solver::dual::hinge::find_multipliers;

/// The steps on pairs of rows to try first.
///
/// They are cheap on a small table, and on a wide one, whose kernel matrix is smaller than itself.
/// There they get about the time that the plane would take. On a narrow table a few of them are
/// enough if the classes lie apart.
fn steps_before_plane(x: &Matrix) -> usize {
    const FEW: usize = 1000;
    let cells = x.rows().saturating_mul(x.columns());
    if cells <= 1 << 15 || (x.sparse().is_none() && x.rows() <= x.columns()) {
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
    mut variables: Vec<Variable>,
    controls: Controls,
    context: &Context,
) -> Result<Solution> {
    let rows: Vec<usize> = variables.iter().map(|variable| variable.row).collect();
    let own = x.select(&rows);
    let max_steps = steps_before_plane(&own).min(controls.max_steps);
    let first = decomposition::solve(
        points,
        variables.clone(),
        Controls { max_steps, ..controls },
        context,
    )?;
    if first.converged || first.steps == controls.max_steps {
        return Ok(first);
    }

    let bounds: Vec<f64> = variables.iter().map(|v| v.lower + v.upper).collect();
    let limits = (controls.tolerance, controls.max_steps - first.steps);
    let found = find_multipliers(own, &bounds, limits, &context.quiet())?;
    let terms: Vec<(usize, f64)> = rows.iter().copied().zip(found.values).collect();
    let scores = scores(x, &terms, &rows, context)?;
    for ((variable, (_, value)), score) in variables.iter_mut().zip(terms).zip(scores) {
        (variable.value, variable.slope) = (value, variable.slope - score);
    }
    let taken = first.steps + found.steps;
    let rest = Controls { max_steps: controls.max_steps - taken, ..controls };
    let last = decomposition::solve(points, variables, rest, context)?;
    Ok(Solution { steps: taken + last.steps, ..last })
}

/// Each of `targets` times `Σ weight · row` over the `terms`.
pub(super) fn scores(
    x: Matrix,
    terms: &[(usize, f64)],
    targets: &[usize],
    context: &Context,
) -> Result<Vec<f64>> {
    let (mut plane, mut scratch) = (vec![0.0; x.columns()], Vec::new());
    let mut scores = Vec::with_capacity(targets.len());
    vectorized!(simd => {
        for terms in terms.chunks(1024) {
            context.check()?;
            for &(row, weight) in terms.iter().filter(|term| term.1 != 0.0) {
                Row::read(&x, x.sparse(), row, &mut scratch).add_to(&mut plane, weight);
            }
        }
        for targets in targets.chunks(1024) {
            context.check()?;
            for &row in targets {
                scores.push(Row::read(&x, x.sparse(), row, &mut scratch).dot(simd, &plane));
            }
        }
        Ok(scores)
    })
}
