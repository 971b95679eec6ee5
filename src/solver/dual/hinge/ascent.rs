//! Dual coordinate ascent (Hsieh et al. 2008): each row in turn gets its best multipliers.
//!
//! A step scores every row, which measures the gap, and then sweeps over the rows that can move.

use super::rows::check_now_and_then;
use super::{Gap, HingeProblem, Iterate, Margin};
use crate::error::Result;
use crate::simd::*;
use crate::solver::Shortcut;
use crate::solver::dual::{Visit, sweep};
use crate::solver::plan::Patience;

/// A step ends when it has visited this many times the number of rows.
const PASSES_PER_STEP: usize = 6;
/// It ends sooner if its rows' gap is down to this share of the whole, as the others then matter.
const STEP_REDUCTION: f64 = 0.03;
/// How far beyond its best multipliers a row goes. Anything below 2 still gains at every visit.
const OVER_RELAXATION: f64 = 1.3;

/// Improves `at` until it is optimal, the steps run out or it is slow.
pub(super) fn ascend<M: Margin>(problem: &HingeProblem<M>, at: &mut Iterate) -> Result<Gap> {
    let (mut ascent, mut patience) = (Ascent::new(problem), Patience::new());
    let mut rng = fastrand::Rng::with_seed(0);
    loop {
        let gap = problem.gap(at, &ascent.intercept_residuals(at))?;
        problem.report(at, "ascent", gap);
        let turns = patience.slow_turns(1, gap.excess());
        let is_slow = turns >= Patience::HINGE_SWEEPS || problem.is_crowded_out(at, turns);
        if gap.is_closed() || is_slow || at.steps >= problem.max_steps {
            return problem.gap(at, &problem.residual(at)?);
        }
        ascent.step(at, gap.of_rows * gap.excess().recip().max(STEP_REDUCTION), &mut rng)?;
        problem.rows.score(&at.weights, &mut at.scores, problem.context)?;
        at.steps += 1;
    }
}

/// The share of its due that the intercept takes while a row is visited.
///
/// The constant column lengthens every row, which makes exact steps timid. So the intercept is held
/// near where it was, and catches up between sweeps. It must stay loose enough for the multipliers,
/// however small, to move it.
fn intercept_share<M: Margin>(problem: &HingeProblem<M>) -> f64 {
    let costs: f64 = problem.labels.iter().map(|label| label.cost).sum();
    let softness = problem.margin.softness(costs / problem.rows.len() as f64);
    let looseness = (0.03 * (problem.rows.mean_squared_norm() + softness)).max(10.0 / costs);
    let share = (looseness / problem.rows.constant.powi(2)).min(1.0);
    if Shortcut::HeldIntercept.is_on() { share } else { 1.0 }
}

struct Ascent<'a, M> {
    problem: &'a HingeProblem<'a, M>,
    intercept_share: f64,
    /// The length of each row's proximal step.
    lengths: Vec<f64>,
    /// The sum of the multipliers of each score.
    totals: Vec<f64>,
}

impl<'a, M: Margin> Ascent<'a, M> {
    /// The multipliers must start at zero.
    fn new(problem: &'a HingeProblem<'a, M>) -> Self {
        let intercept_share = intercept_share(problem);
        let padding = intercept_share * problem.rows.constant.powi(2);
        // A tiny row's exact step would swamp its multipliers in rounding, and a shorter one will do.
        let lengths = (problem.labels.iter().zip(&problem.rows.squared_norms))
            .map(|(label, norm)| (OVER_RELAXATION / (norm + padding)).min(1e6 * label.cost))
            .collect();
        let totals = vec![0.0; problem.margin.scores()];
        Self { problem, intercept_share, lengths, totals }
    }

    /// The part of [`HingeProblem::residual`] that is more than rounding.
    fn intercept_residuals(&self, at: &Iterate) -> Vec<f64> {
        let rows = self.problem.rows;
        let pairs = rows.constant_weights(&at.weights).zip(&self.totals);
        let penalty = self.problem.goal.intercept_penalty();
        pairs.map(|(weight, total)| penalty * weight - rows.constant * total).collect()
    }

    /// Sweeps until the rows that can move have a gap that is small `enough`.
    fn step(&mut self, at: &mut Iterate, enough: f64, rng: &mut fastrand::Rng) -> Result<()> {
        let rows = self.problem.rows;
        let (mut active, mut visits) = (self.movable_rows(at), 0);
        loop {
            for (score, residual) in self.intercept_residuals(at).into_iter().enumerate() {
                at.weights[(score + 1) * rows.width() - 1] -= self.intercept_share * residual;
            }
            let (gap, more) = sweep(&mut active, rng, |rows| self.update(at, rows))?;
            active.retain(|visit| visit.gain > 0.0);
            visits += more;
            let is_over = visits >= PASSES_PER_STEP * rows.len() || active.is_empty();
            if gap <= enough || is_over || self.problem.is_crowded_out(at, 0) {
                return Ok(());
            }
        }
    }

    /// Sets `best` to a row's next multipliers, while the others stay as they are.
    #[inline(always)]
    fn maximise(&self, row: usize, scores: &[f64], now: &[f64], best: &mut [f64]) {
        let (margin, label) = (&self.problem.margin, self.problem.labels[row]);
        for score in 0..margin.scores() {
            let slope = margin.target(label, score) - scores[score];
            best[score] = now[score] + self.lengths[row] * slope;
        }
        margin.project(label, self.lengths[row], best);
    }

    fn movable_rows(&self, at: &Iterate) -> Vec<Visit> {
        let (count, rows) = (self.problem.margin.scores(), self.lengths.len());
        let (mut best, mut len) = (vec![0.0; count], 0);
        let mut movable = vec![Visit { index: 0, gain: 0.0 }; rows];
        // Writing every row, and keeping some, has no branch to mispredict.
        for row in 0..rows {
            let own = &at.multipliers[row * count..][..count];
            self.maximise(row, &at.scores[row * count..][..count], own, &mut best[..count]);
            movable[len].index = row;
            len += usize::from(best[..count] != *own);
        }
        movable.truncate(len);
        movable
    }

    /// Updates some rows in turn, and returns the gap that it met.
    fn update(&mut self, at: &mut Iterate, visits: &mut [Visit]) -> Result<f64> {
        let HingeProblem { rows, labels, margin, context, .. } = self.problem;
        vectorized!(simd => {
            let count = margin.scores();
            let (mut scores, mut best) = (vec![0.0; count], vec![0.0; count]);
            let (mut gap, mut scratch) = (0.0, Vec::new());
            for turn in 0..visits.len() {
                check_now_and_then(turn, context)?;
                if let (Some(sparse), Some(later)) = (rows.x.sparse(), visits.get(turn + 4)) {
                    prefetch_row(sparse.row(rows.x.stored_row(later.index)));
                    prefetch_all(&labels[later.index..][..1]);
                    prefetch_all(&self.lengths[later.index..][..1]);
                    prefetch_all(&at.multipliers[later.index * count..][..count]);
                }
                let row = visits[turn].index;
                let cells = rows.read(row, &mut scratch);
                let own = &mut at.multipliers[row * count..][..count];
                for score in 0..count {
                    scores[score] = rows.dot(simd, cells, &at.weights, score);
                }
                gap += margin.gap(labels[row], &scores, own);
                self.maximise(row, &scores, own, &mut best);
                let mut gain = 0.0;
                for score in 0..count {
                    let change = best[score] - std::mem::replace(&mut own[score], best[score]);
                    rows.add(cells, change, self.intercept_share, &mut at.weights, score);
                    self.totals[score] += change;
                    gain += change / self.lengths[row] * change;
                }
                visits[turn].gain = gain;
            }
            Ok(gap)
        })
    }
}
