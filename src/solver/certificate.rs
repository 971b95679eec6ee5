//! A bound on the gap to the minimum that no input can fool: a duality gap.
//!
//! Give each row a slope that its loss has somewhere. Its loss then lies above the tangent with that
//! slope, so the objective lies above a linear function plus the penalty, whose minimum is known.
//! The rows' present slopes will do, except for coordinates whose penalty is too weak to hold their
//! residual. For those, take a Newton step `d`, and let each slope follow its row's curvature along
//! it, which cancels their residuals. If the new slopes are admissible, their tangents lie at most
//! `dᵀ H d` below the loss. Any subset of the rows can carry that change.
//!
//! A far row can make a Newton step look tiny, but its slope then changes by all that it has, and
//! is not admissible. The bound holds up to the rounding of the gradient's own terms.

use super::Penalty;
use super::newton::{Position, Smooth};
use crate::error::Result;
use crate::linalg::Cholesky;
use crate::runtime::Context;

/// A residual below this share of the terms that it is summed from is rounding.
const ROUNDING: f64 = 1e-13;
/// An early failure more often means that another step is needed than that the bound is loose.
const QUICK_ATTEMPTS: usize = 2;
/// The most coordinates to solve for, at the first attempt and at any.
const FIRST_SOLVED: usize = 128;
const MOST_SOLVED: usize = 2048;

/// Whether `here` is within the share `tolerance` of the minimum.
///
/// Each of the earlier `failures` allows more work.
pub(super) fn certify(
    loss: &mut dyn Smooth,
    penalty: &Penalty,
    here: &Position,
    tolerance: f64,
    failures: usize,
    context: &Context,
) -> Result<bool> {
    let allowed = tolerance * here.value;
    if here.is_estimate || here.value == 0.0 {
        return Ok(!here.is_estimate);
    }
    let is_thorough = failures >= QUICK_ATTEMPTS;
    let sizes = if is_thorough { loss.gradient_sizes(&here.point)? } else { Vec::new() };
    let mut dual = Dual { penalty, here, sizes, is_solved: vec![false; here.point.len()] };
    let room = (FIRST_SOLVED << (2 * failures.saturating_sub(1).min(4))).min(MOST_SOLVED);
    let (solved, unsolved_gap) = dual.choose_solved(allowed, room, failures == 0);
    // A step in the solved coordinates may mend the others, but seldom does.
    if solved.is_empty() || (!is_thorough && unsolved_gap > allowed) {
        return Ok(unsolved_gap <= allowed);
    }

    let hessian = loss.hessian(&here.point, &solved, &penalty.ridge, is_thorough)?;
    let factor = Cholesky::new(hessian, solved.len(), ROUNDING, context)?;
    factor.dependent().iter().for_each(|&position| dual.is_solved[solved[position]] = false);
    // A column that is a combination of others is left with a residual that is pure rounding.
    if dual.sizes.is_empty() && !factor.dependent().is_empty() {
        dual.sizes = loss.gradient_sizes(&here.point)?;
    }
    let residuals: Vec<f64> = solved.iter().map(|&i| dual.residual(i, here.gradient[i])).collect();
    let mut step = residuals.clone();
    factor.solve(&mut step);
    let decrement = crate::linalg::dot(&residuals, &step);
    if !(0.0..=allowed).contains(&decrement) {
        return Ok(false);
    }
    let mut direction = vec![0.0; here.point.len()];
    solved.iter().zip(step).for_each(|(&i, change)| direction[i] = -change);
    let mut audit = loss.audit(&here.point, &direction)?;
    crate::linalg::add_scaled(&mut audit.product, 1.0, &here.gradient);
    Ok(audit.is_admissible && decrement + dual.gap_of_unsolved(&audit.product) <= allowed)
}

struct Dual<'a> {
    penalty: &'a Penalty,
    here: &'a Position,
    /// [`Smooth::gradient_sizes`], or nothing if no rounding is allowed for.
    sizes: Vec<f64>,
    is_solved: Vec<bool>,
}

impl Dual<'_> {
    fn residual(&self, i: usize, slope: f64) -> f64 {
        self.penalty.corners(i).residual(self.here.point[i], slope)
    }

    /// What a coordinate could gain on its own against its ridge, and what all could gain together
    /// if each had this residual beside its lasso. Either is a bound.
    ///
    /// The second holds because neither this point nor the minimum has an L1 part above the objective.
    #[inline(always)]
    fn gains(&self, i: usize, slope: f64) -> (f64, f64) {
        let rounding = self.sizes.get(i).map_or(0.0, |size| ROUNDING * size);
        match self.residual(i, slope).abs() - rounding {
            ..=0.0 => (0.0, 0.0),
            size if size.is_nan() => (f64::INFINITY, f64::INFINITY),
            size => (
                0.5 * size * (size / self.penalty.ridge[i]),
                2.0 * self.here.value * (size / self.penalty.lasso[i]),
            ),
        }
    }

    fn gap_of_unsolved(&self, gradient: &[f64]) -> f64 {
        let (mut sum, mut largest, count) = (0.0, 0.0, gradient.len() as f64);
        // Hashed text leaves most columns empty.
        let is_idle = |i: usize| gradient[i] == 0.0 && self.here.point[i] == 0.0;
        for i in (0..gradient.len()).filter(|&i| !self.is_solved[i] && !is_idle(i)) {
            match self.gains(i, gradient[i]) {
                (alone, shared) if count * alone <= shared => sum += alone,
                (_, shared) => largest = shared.max(largest),
            }
        }
        sum + largest
    }

    /// All free coordinates if there is `room`, and otherwise those that need it most. At the
    /// `first` attempt those are the ones without a penalty, if the rest leave almost no gap.
    ///
    /// Also returns the gap of the rest.
    fn choose_solved(&mut self, allowed: f64, room: usize, first: bool) -> (Vec<usize>, f64) {
        let (Position { point, gradient, .. }, penalty) = (self.here, self.penalty);
        let is_free = |&i: &usize| penalty.corners(i).is_free(point[i]);
        let mut solved: Vec<usize> = (0..point.len()).filter(is_free).collect();
        let is_unpenalised = |i: usize| penalty.ridge[i] + penalty.lasso[i] == 0.0;
        if solved.len() > room && first {
            let unpenalised = Vec::from_iter(solved.iter().copied().filter(|&i| is_unpenalised(i)));
            unpenalised.iter().take(room).for_each(|&i| self.is_solved[i] = true);
            let gap = self.gap_of_unsolved(gradient);
            if gap <= 0.1 * allowed {
                return (unpenalised.into_iter().take(room).collect(), gap);
            }
            self.is_solved.fill(false);
        }
        if solved.len() > room {
            let need = |i: usize| match self.gains(i, gradient[i]) {
                _ if is_unpenalised(i) => f64::INFINITY,
                (alone, shared) => shared.min(point.len() as f64 * alone),
            };
            let mut needy: Vec<(f64, usize)> = solved.iter().map(|&i| (need(i), i)).collect();
            needy.retain(|&(need, _)| need > 0.25 * allowed);
            if needy.len() > room {
                needy.select_nth_unstable_by(room, |a, b| b.0.total_cmp(&a.0));
            }
            solved = needy.iter().take(room).map(|entry| entry.1).collect();
            solved.sort_unstable();
        }
        solved.iter().for_each(|&i| self.is_solved[i] = true);
        (solved, self.gap_of_unsolved(gradient))
    }
}
