//! Dual coordinate ascent (Hsieh et al. 2008): each row in turn gets its best multipliers.
//!
//! A step scores every row, which measures the gap, and then sweeps over the rows that can move.

use super::margins::Margin;
use super::problem::{HingeProblem, Iterate, check_now_and_then};
use crate::error::Result;
use crate::simd::*;

/// A step ends when it has visited this many times the number of rows.
const PASSES_PER_STEP: usize = 6;
/// It ends sooner if its rows' gap is down to this share of the whole, as the others then matter.
const STEP_REDUCTION: f64 = 0.01;
/// The ascent is crawling if this many steps together do not halve the gap. Giving up after two
/// made the hinge twice as slow on images of digits, and a third slower on text at C = 100.
const PATIENCE: usize = 4;
/// The constant column lengthens every row, which makes exact steps timid. Going this much further
/// took a fifth off the hinge on character n-grams. Anything below 2 still gains at every step.
const OVER_RELAXATION: f64 = 1.5;

/// Improves `at` until it is optimal, the steps run out or it crawls. Returns the relative gap.
pub(super) fn ascend<M: Margin>(problem: &HingeProblem<M>, at: &mut Iterate) -> Result<f64> {
    let mut rng = fastrand::Rng::with_seed(0);
    let (mut to_beat, mut slow_steps) = (f64::INFINITY, 0);
    loop {
        let mut gap = problem.gap(at, &[])?;
        problem.report(at, "ascent", gap);
        slow_steps += 1;
        if gap.relative() < to_beat {
            (to_beat, slow_steps) = (0.5 * gap.relative(), 0);
        }
        if gap.relative() <= problem.tolerance
            || slow_steps == PATIENCE
            || at.steps >= problem.max_steps
        {
            gap = problem.gap(at, &problem.residual(at)?)?;
            return Ok(gap.relative());
        }
        let enough = (STEP_REDUCTION * gap.of_rows).max(problem.tolerance * gap.objective);
        let (mut active, mut visits) = (movable_rows(problem, at), 0);
        while visits < PASSES_PER_STEP * problem.rows.len() && !active.is_empty() {
            visits += active.len();
            rng.shuffle(&mut active);
            if vectorized!(simd => sweep(simd, problem, at, &mut active))? <= enough {
                break;
            }
        }
        problem.rows.score(&at.weights, &mut at.scores, problem.context)?;
        at.steps += 1;
    }
}

/// Sets `best` to a row's next multipliers, while the others stay as they are.
#[inline(always)]
fn maximise<M: Margin>(
    problem: &HingeProblem<M>,
    row: usize,
    scores: &[f64],
    now: &[f64],
    best: &mut [f64],
) {
    let (margin, label) = (&problem.margin, problem.labels[row]);
    // A tiny row's exact step would swamp its multipliers in rounding, and a shorter one will do.
    let step = (OVER_RELAXATION / problem.rows.squared_norms[row]).min(1e6 * label.cost);
    for score in 0..margin.scores() {
        best[score] = now[score] + step * (margin.target(label, score) - scores[score]);
    }
    margin.project(label, step, best);
}

fn movable_rows<M: Margin>(problem: &HingeProblem<M>, at: &Iterate) -> Vec<usize> {
    let count = problem.margin.scores();
    let mut best = vec![0.0; count];
    let can_move = |&row: &usize| {
        let own = &at.multipliers[row * count..][..count];
        maximise(problem, row, &at.scores[row * count..][..count], own, &mut best);
        best != own
    };
    (0..problem.rows.len()).filter(can_move).collect()
}

/// Updates the `active` rows, and drops those that stay at a bound. Returns the gap that it met.
#[inline(always)]
fn sweep<S: Simd, M: Margin>(
    simd: S,
    problem: &HingeProblem<M>,
    at: &mut Iterate,
    active: &mut Vec<usize>,
) -> Result<f64> {
    let (rows, count) = (problem.rows, problem.margin.scores());
    let (mut scores, mut best, mut scratch) = (vec![0.0; count], vec![0.0; count], Vec::new());
    let (mut gap, mut kept) = (0.0, 0);
    for turn in 0..active.len() {
        check_now_and_then(turn, problem.context)?;
        if let (Some(sparse), Some(&later)) = (rows.x.sparse(), active.get(turn + 2)) {
            prefetch_row(sparse.row(later));
        }
        let row = active[turn];
        let (cells, own) =
            (rows.read(row, &mut scratch), &mut at.multipliers[row * count..][..count]);
        for score in 0..count {
            scores[score] = rows.dot(simd, cells, &at.weights, score);
        }
        gap += problem.margin.gap(problem.labels[row], &scores, own);
        maximise(problem, row, &scores, own, &mut best);
        active[kept] = row;
        kept += usize::from(best != own);
        for score in 0..count {
            rows.add(cells, best[score] - own[score], &mut at.weights, score);
            own[score] = best[score];
        }
    }
    active.truncate(kept);
    Ok(gap)
}
