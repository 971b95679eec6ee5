//! The plain hinge with an intercept that is not penalised, which is the linear kernel's problem.

use super::{Goal, Hinge, HingeProblem, Label, PaddedRows};
use crate::error::Result;
use crate::matrix::Matrix;
use crate::runtime::Context;
use crate::solver::plan::{LossKind, Size, plan};
use crate::solver::{Settings, Shortcut};

/// Costs are capped at this over the rows' squared length. Beyond it, the rounding in a sum of rows
/// is as wide as the margin.
const MOST_STIFFNESS: f64 = 1e12;
/// Hard problems take a few hundred steps.
const MOST_STEPS: usize = 1000;

/// Multipliers that lie within their bounds, and sum to zero.
pub(crate) struct Multipliers {
    pub values: Vec<f64>,
    pub steps: usize,
}

/// Seeks multipliers whose slopes cross by less than `tolerance`, but does not promise them.
///
/// Each row's bound is signed by its label.
pub(crate) fn find_multipliers(
    x: Matrix,
    bounds: &[f64],
    (tolerance, max_steps): (f64, usize),
    context: &Context,
) -> Result<Multipliers> {
    let size = Size::of(&x, 1, true);
    let shape = Settings::plain(1.0, 0.0, tolerance, max_steps).shape(size, LossKind::Hinge);
    let plan = plan(&shape, Shortcut::is_on);
    size.ensure_memory_for(plan, 1, 0)?;
    let mut rows = PaddedRows::new(x, 0.0, context)?;
    let norm = rows.mean_squared_norm().max(1e-100);
    let label = |&bound: &f64| Label {
        class: usize::from(bound > 0.0),
        cost: bound.abs().min(MOST_STIFFNESS / norm),
    };
    let labels: Vec<Label> = bounds.iter().map(label).collect();
    let cost = labels.iter().map(|label| label.cost).sum::<f64>() / labels.len() as f64;
    // Any constant gives the same solution. This one lets a single row move the intercept freely.
    rows.constant = (norm + cost.max(1e-100).recip()).sqrt();
    let problem = HingeProblem {
        rows: &rows,
        labels: &labels,
        margin: Hinge(1),
        goal: Goal::Slopes(tolerance),
        max_steps: max_steps.min(MOST_STEPS),
        context,
    };
    let (mut at, _) = problem.solve(plan.sweeps)?;
    balance(&mut at.multipliers, &labels);
    Ok(Multipliers { values: at.multipliers, steps: at.steps })
}

/// Brings the sum to zero, if possible without taking a multiplier off its bound.
fn balance(values: &mut [f64], labels: &[Label]) {
    let room = |value: f64, label: &Label| value.abs().min(label.cost - value.abs());
    let rooms: f64 = values.iter().zip(labels).map(|(&value, label)| room(value, label)).sum();
    let share = values.iter().sum::<f64>() / rooms;
    if share.abs() < 1.0 {
        values.iter_mut().zip(labels).for_each(|(x, label)| *x -= share * room(*x, label));
        return;
    }
    let rounding = f64::EPSILON * values.iter().map(|value| value.abs()).sum::<f64>();
    let mut surplus: f64 = values.iter().sum();
    for value in values {
        if surplus.abs() > rounding && value.signum() == surplus.signum() {
            let taken = value.abs().min(surplus.abs()).copysign(surplus);
            (*value, surplus) = (*value - taken, surplus - taken);
        }
    }
}
