//! Machines that fix the total of their variables, and not the cost of a violation (Schölkopf,
//! Smola, Williamson and Bartlett 2000).
//!
//! Each label's variables keep their sum, so the objective's linear term is constant, and the slopes
//! of the usual problem serve. The width of the margin comes out of the fit. Values and bounds are
//! rescaled until it is one, so that the tolerance has its usual meaning, and the result is the
//! usual machine for the cost that the bounds then have.

use super::cache::kernel_sums;
use super::decomposition::{
    Controls, MOST_RESTARTS, Solution, Solver, refresh, rounding, support_of,
};
use super::optimality::Extremes;
use super::points::Points;
use super::smo::{Balance, Variable};
use super::working_set::WorkingSet;
use crate::error::{Error, Result};
use crate::runtime::Context;

/// A larger problem starts from the solution for one row in `THINNING`.
const LARGEST_UNGUIDED: usize = 400;
const THINNING: usize = 6;
/// The gap at which the margin is measured again, while its width is in doubt.
const COARSE: f64 = 0.05;

/// The lighter class of every pair must be able to hold half of the pair's total.
pub(super) fn ensure_feasible(nu: f64, class_totals: impl Iterator<Item = f64>) -> Result<()> {
    let totals = class_totals.filter(|&total| total > 0.0);
    let (least, most) = totals.fold((f64::INFINITY, 0.0), |(a, b), x| (x.min(a), x.max(b)));
    let greatest = 2.0 * least / (least + most);
    if nu <= greatest * (1.0 + 1e-9) {
        return Ok(());
    }
    // Four digits, rounded down, so that the number in the message is feasible.
    let unit = 10f64.powi(3 - greatest.log10().floor().max(-300.0) as i32);
    Err(Error::InfeasibleNu { nu, greatest: (greatest * unit * (1.0 + 1e-12)).floor() / unit })
}

/// The machine between two classes, whose `variables` are at zero.
///
/// If `nu` leaves no margin, the violation is infinite.
pub(super) fn solve(
    points: &Points,
    mut variables: Vec<Variable>,
    nu: f64,
    controls: Controls,
    context: &Context,
) -> Result<Solution> {
    if label_totals(&variables).contains(&0.0) {
        return Solution::of(&variables, 0);
    }
    let Fit { steps, violation, intercept, .. } =
        fit(points, &mut variables, nu, controls, context)?;
    Ok(Solution { support: support_of(&variables), intercept, steps, violation, plane: None })
}

/// The machine between positive `variables` and the origin (Schölkopf, Platt, Shawe-Taylor, Smola
/// and Williamson 2001), at the scale of their bounds.
pub(super) fn solve_one_class(
    points: &Points,
    mut variables: Vec<Variable>,
    nu: f64,
    controls: Controls,
    context: &Context,
) -> Result<Solution> {
    let bounds: Vec<f64> = variables.iter().map(Variable::bound).collect();
    let Fit { steps, violation, intercept, scale } =
        fit(points, &mut variables, nu, controls, context)?;
    for (variable, bound) in variables.iter_mut().zip(bounds) {
        variable.value = bound * (variable.value / variable.upper);
    }
    let intercept = intercept / scale;
    Ok(Solution { support: support_of(&variables), intercept, steps, violation, plane: None })
}

/// The most that the positive variables, and the negative ones, can add up to.
pub(super) fn label_totals<'a>(variables: impl IntoIterator<Item = &'a Variable>) -> [f64; 2] {
    variables.into_iter().fold([0.0; 2], |[up, down], own| [up + own.upper, down - own.lower])
}

struct Fit {
    steps: usize,
    violation: f64,
    intercept: f64,
    /// What the bounds were multiplied by.
    scale: f64,
}

fn fit(
    points: &Points,
    variables: &mut [Variable],
    nu: f64,
    controls: Controls,
    context: &Context,
) -> Result<Fit> {
    let has_two_labels = label_totals(&*variables)[1] > 0.0;
    let balance = if has_two_labels { Balance::ByLabel } else { Balance::Whole };
    let mut solver = Solver::new(points, balance, controls, context);
    // The start may be optimal, and the solver would then never see a kernel value.
    solver.largest_kernel = WorkingSet::new(&variables[..1], points, context)?.largest_diagonal();
    let first_scale = start(points, variables, nu, controls, context)?;
    let (mut scale, mut aim, mut restarts) = (first_scale, COARSE, 0);
    // A margin that is this slow to appear would be too thin to trust.
    let patience = (controls.max_steps / 100).max(100_000).max(50 * variables.len());
    solver.settings.max_steps = patience.min(controls.max_steps);
    loop {
        let steps_before = solver.steps;
        solver.solve(variables, aim, context)?;
        let extremes = Extremes::of(variables, balance)?;
        // The scores of the rows on each label's margin.
        let upper = 1.0 - extremes.threshold(variables, 0);
        let lower = -1.0 - extremes.threshold(variables, 1);
        let (margin, centre) = match has_two_labels {
            true => ((upper - lower) / 2.0, upper.midpoint(lower)),
            false => (upper.abs(), upper),
        };
        let noise =
            rounding(variables, solver.largest_kernel).max(f64::EPSILON * scale / first_scale);
        let gap = extremes.gap();
        let has_margin = margin > (2.0 * gap).max(100.0 * noise);
        let mut is_stuck = gap >= aim;
        if has_margin && solver.settings.max_steps < controls.max_steps {
            (solver.settings.max_steps, is_stuck) = (controls.max_steps, false);
        }
        let factor = if has_margin { margin } else { margin.abs().max(COARSE) }.recip();
        variables.iter_mut().for_each(|variable| variable.rescale(factor, factor));
        scale *= factor;
        let violation = if has_margin { factor * gap } else { f64::INFINITY };
        let fit = Fit { steps: solver.steps, violation, intercept: -factor * centre, scale };

        // scikit-learn's tolerance applies before any rescaling, which for a wide margin is stricter.
        let finest = if has_two_labels { 1e-2 } else { 1e-6 };
        // One far cell can flatten the kernel, so that all other rows' scores lie within the tolerance.
        let spread = if has_two_labels { 1.0 } else { spread_of_scores(variables) };
        let wanted = (controls.tolerance * scale.clamp(finest, 1.0)).min(0.01 * spread);
        let wanted = wanted.max(noise * factor).min(controls.tolerance);
        if restarts > MOST_RESTARTS {
            return Ok(fit);
        } else if !has_margin {
            if is_stuck || -margin > 2.0 * aim || 100.0 * noise > COARSE {
                return Ok(fit);
            }
            aim = COARSE.min(aim * factor / 4.0);
        } else if violation >= wanted && !is_stuck {
            aim = (0.9 * wanted).max(if factor > 2.0 { 0.01 * violation } else { 0.0 });
        } else if solver.may_have_drifted(variables)
            && (restarts == 0 || solver.steps > steps_before)
        {
            refresh(points, variables, context)?;
            (aim, restarts) =
                (if restarts < MOST_RESTARTS { wanted } else { f64::MAX }, restarts + 1);
        } else {
            return Ok(fit);
        }
    }
}

/// The range of the scores, without the tenth at either end.
fn spread_of_scores(variables: &[Variable]) -> f64 {
    let mut scores = Vec::from_iter(variables.iter().map(Variable::score));
    scores.sort_unstable_by(f64::total_cmp);
    let tenth = scores.len() / 10;
    scores[scores.len() - 1 - tenth] - scores[tenth]
}

/// Gives each label its total, at a scale where no score is above one. Returns that scale.
///
/// Most support vectors end at their bounds, so it pays to guess which rows those are.
fn start(
    points: &Points,
    variables: &mut [Variable],
    nu: f64,
    controls: Controls,
    context: &Context,
) -> Result<f64> {
    let rows: Vec<usize> = variables.iter().map(|variable| variable.row).collect();
    let (totals, mut order) = (label_totals(&*variables), Vec::from_iter(0..rows.len()));
    if rows.len() > LARGEST_UNGUIDED {
        let mut sample: Vec<Variable> = variables.iter().step_by(THINNING).copied().collect();
        let rough = Controls { tolerance: 0.1, max_steps: 5 * sample.len(), ..controls };
        if label_totals(&sample).map(|total| total > 0.0) == totals.map(|total| total > 0.0) {
            fit(points, &mut sample, nu, rough, &context.quiet())?;
            let scores = kernel_sums(points, &support_of(&sample), &rows, context)?;
            let margin = |index: usize| variables[index].bound().signum() * scores[index];
            order.sort_by(|&a, &b| margin(a).total_cmp(&margin(b)));
        }
    }
    // A calibration fold can be a little less balanced than the whole.
    let [up, down] = totals;
    let total = if down > 0.0 { (nu * up.midpoint(down)).min(up).min(down) } else { nu * up };
    let values = fill(variables, &order, total);
    variables.iter_mut().zip(values).for_each(|(variable, value)| variable.value = value);
    let scores = kernel_sums(points, &support_of(variables), &rows, context)?;
    let largest = scores.iter().fold(0.0, |most, score| score.abs().max(most));
    let scale = if largest.is_normal() { largest.recip() } else { 1.0 };
    for (variable, score) in variables.iter_mut().zip(scores) {
        variable.rescale(scale, scale);
        variable.set_score(scale * score);
    }
    Ok(scale)
}

/// Values that give each label the `total`, by taking variables to their bounds in an `order`.
pub(super) fn fill(variables: &[Variable], order: &[usize], total: f64) -> Vec<f64> {
    let (mut values, mut left) = (vec![0.0; variables.len()], [total; 2]);
    for &index in order {
        let variable = &variables[index];
        let (left, bound) = (&mut left[Balance::ByLabel.sum_of(variable)], variable.bound());
        // Rounding must not leave a sliver that makes its row free.
        let sliver = 1e-11 * bound.abs().min(total);
        let size = if *left + sliver >= bound.abs() { bound.abs() } else { *left };
        values[index] = if size > sliver { size.copysign(bound) } else { 0.0 };
        *left -= values[index].abs();
    }
    values
}
