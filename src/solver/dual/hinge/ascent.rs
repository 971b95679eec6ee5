//! Dual coordinate ascent (Hsieh et al. 2008): each row in turn gets its best multipliers.
//!
//! A step scores every row, which measures the gap, and then sweeps over the rows that can move.

use super::margins::Margin;
use super::{Gap, HingeProblem, Iterate, check_now_and_then};
use crate::error::Result;
use crate::simd::*;
use crate::solver::dual::{Swept, Visit, sweep_with_revisits};

/// A step ends when it has visited this many times the number of rows.
const PASSES_PER_STEP: usize = 6;
/// It ends sooner if its rows' gap is down to this share of the whole, as the others then matter.
const STEP_REDUCTION: f64 = 0.03;
/// The ascent is crawling if this many steps together do not halve the gap. Giving up after two
/// made the hinge twice as slow on images of digits, and a third slower on text at C = 100.
const PATIENCE: usize = 4;
/// How far beyond its best multipliers a row goes. Anything below 2 still gains at every visit.
const OVER_RELAXATION: f64 = 1.3;

/// Improves `at` until it is optimal, the steps run out or it crawls.
pub(crate) fn ascend<M: Margin>(problem: &HingeProblem<M>, at: &mut Iterate) -> Result<Gap> {
    ascend_until(problem, at, |_, _| false)
}

/// The same, but it also stops when the caller `has_seen_enough`.
pub(crate) fn ascend_until<M: Margin>(
    problem: &HingeProblem<M>,
    at: &mut Iterate,
    has_seen_enough: impl Fn(&Iterate, Gap) -> bool,
) -> Result<Gap> {
    let mut ascent = Ascent::new(problem);
    let (mut to_beat, mut slow_steps) = (f64::INFINITY, 0);
    loop {
        let gap = problem.gap(at, &ascent.intercept_residuals(at))?;
        problem.report(at, "ascent", gap);
        slow_steps += 1;
        if gap.excess() < to_beat {
            (to_beat, slow_steps) = (0.5 * gap.excess(), 0);
        }
        let is_over = slow_steps == PATIENCE || at.steps >= problem.max_steps;
        if gap.is_closed() || is_over || has_seen_enough(at, gap) {
            return problem.gap(at, &problem.residual(at)?);
        }
        ascent.step(at, gap.of_rows * gap.excess().recip().max(STEP_REDUCTION))?;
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
    (looseness / problem.rows.constant.powi(2)).min(1.0)
}

struct Ascent<'a, M> {
    problem: &'a HingeProblem<'a, M>,
    intercept_share: f64,
    /// The length of each row's proximal step.
    lengths: Vec<f64>,
    /// The sum of the multipliers of each score.
    totals: Vec<f64>,
    rng: fastrand::Rng,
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
        let (totals, rng) = (vec![0.0; problem.margin.scores()], fastrand::Rng::with_seed(0));
        Self { problem, intercept_share, lengths, totals, rng }
    }

    /// The part of [`HingeProblem::residual`] that is more than rounding.
    fn intercept_residuals(&self, at: &Iterate) -> Vec<f64> {
        let rows = self.problem.rows;
        let pairs = rows.constant_weights(&at.weights).zip(&self.totals);
        let penalty = self.problem.goal.intercept_penalty();
        pairs.map(|(weight, total)| penalty * weight - rows.constant * total).collect()
    }

    /// Sweeps until the rows that can move have a gap that is small `enough`.
    fn step(&mut self, at: &mut Iterate, enough: f64) -> Result<()> {
        let rows = self.problem.rows;
        let (mut active, mut visits) = (self.movable_rows(at), 0);
        loop {
            for (score, residual) in self.intercept_residuals(at).into_iter().enumerate() {
                at.weights[(score + 1) * rows.width() - 1] -= self.intercept_share * residual;
            }
            let swept =
                sweep_with_revisits(&mut active, |rows, floor| self.sweep(at, rows, floor))?;
            visits += swept.work;
            if swept.fault <= enough || active.is_empty() || visits >= PASSES_PER_STEP * rows.len()
            {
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
        let count = self.problem.margin.scores();
        let mut best = vec![0.0; count];
        let can_move = |&row: &usize| {
            let own = &at.multipliers[row * count..][..count];
            self.maximise(row, &at.scores[row * count..][..count], own, &mut best);
            best != own
        };
        (0..self.lengths.len()).filter(can_move).map(Visit::first).collect()
    }

    /// Updates the rows in a random order, and keeps those that gain more than `floor`. Its fault
    /// is the gap that it met.
    fn sweep(&mut self, at: &mut Iterate, visits: &mut Vec<Visit>, floor: f64) -> Result<Swept> {
        self.rng.shuffle(visits);
        let HingeProblem { rows, labels, margin, context, .. } = self.problem;
        vectorized!(simd => {
            let count = margin.scores();
            let (mut scores, mut best) = (vec![0.0; count], vec![0.0; count]);
            let (mut gap, mut kept, mut scratch) = (0.0, 0, Vec::new());
            for turn in 0..visits.len() {
                check_now_and_then(turn, context)?;
                if let (Some(sparse), Some(later)) = (rows.x.sparse(), visits.get(turn + 2)) {
                    prefetch_row(sparse.row(rows.x.stored_row(later.index)));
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
                    rows.add_sharing(cells, change, self.intercept_share, &mut at.weights, score);
                    self.totals[score] += change;
                    gain += change / self.lengths[row] * change;
                }
                visits[kept] = Visit { index: row, gain };
                kept += usize::from(gain > floor);
            }
            let work = visits.len();
            visits.truncate(kept);
            Ok(Swept { work, fault: gap })
        })
    }
}
