//! Newton's method among the free variables of a working set.
//!
//! When the cost is large, their kernel matrix is nearly singular, and steps on pairs zigzag for a
//! hundred turns a variable. One factorisation goes to the optimum among them. A variable that meets
//! its bound on the way is held there, as one more constraint, and the rest go on.

use super::smo::{Balance, Variable};
use crate::error::Result;
use crate::linalg::{Cholesky, add_scaled, dot};
use crate::runtime::Context;

/// Added to the diagonal, as a share of it. It is well above the error of a kernel value.
const RIDGE: f64 = 1e-9;

/// Newton's direction under a growing list of linear constraints.
struct Direction {
    factor: Cholesky,
    step: Vec<f64>,
    /// For each constraint, the cheapest move that changes it by one and keeps those before it.
    remedies: Vec<(Constraint, Vec<f64>)>,
}

enum Constraint {
    /// The sum of the variables that are marked with a one.
    Sum(Vec<f64>),
    Held(usize),
}

impl Constraint {
    fn of(&self, step: &[f64]) -> f64 {
        match self {
            Self::Sum(marks) => dot(marks, step),
            Self::Held(index) => step[*index],
        }
    }
}

impl Direction {
    fn constrain(&mut self, constraint: Constraint) {
        let mut remedy = match &constraint {
            Constraint::Sum(marks) => marks.clone(),
            Constraint::Held(index) => {
                (0..self.step.len()).map(|i| f64::from(i == *index)).collect()
            }
        };
        self.factor.solve(&mut remedy);
        for (earlier, theirs) in &self.remedies {
            let breach = earlier.of(&remedy);
            add_scaled(&mut remedy, -breach, theirs);
        }
        let (effect, breach) = (constraint.of(&remedy), constraint.of(&self.step));
        if effect > 0.0 {
            remedy.iter_mut().for_each(|entry| *entry /= effect);
            add_scaled(&mut self.step, -breach, &remedy);
            self.remedies.push((constraint, remedy));
        }
    }
}

/// New values for the `free` variables, within their bounds and with the same sums. Rounding can
/// spoil them, so the caller must see whether they are better.
pub(super) fn newton_values(
    free: &[Variable],
    mut matrix: Vec<f64>,
    balance: Balance,
    context: &Context,
) -> Result<Vec<f64>> {
    let len = free.len();
    matrix.iter_mut().step_by(len + 1).for_each(|entry| *entry *= 1.0 + RIDGE);
    let factor = Cholesky::new(matrix, len, RIDGE / 8.0, context)?;
    let mut is_moving = vec![true; len];
    factor.dependent().iter().for_each(|&index| is_moving[index] = false);
    let mut step: Vec<f64> = free.iter().map(|variable| variable.slope).collect();
    factor.solve(&mut step);
    let mut direction = Direction { factor, step, remedies: Vec::new() };
    for sum in 0..balance.sums() {
        let marks = free.iter().map(|variable| f64::from(balance.sum_of(variable) == sum));
        direction.constrain(Constraint::Sum(marks.collect()));
    }

    let mut values: Vec<f64> = free.iter().map(|variable| variable.value).collect();
    loop {
        context.check()?;
        let step = &mut direction.step;
        keep_sums(step, free, &is_moving, balance);
        let end = |i: usize| if step[i] > 0.0 { free[i].upper } else { free[i].lower };
        let reaches =
            (0..len).filter(|&i| step[i] != 0.0).map(|i| (i, (end(i) - values[i]) / step[i]));
        let blocked = reaches.filter(|reach| reach.1 < 1.0).min_by(|a, b| a.1.total_cmp(&b.1));
        let length = blocked.map_or(1.0, |reach| reach.1);
        for ((value, step), variable) in values.iter_mut().zip(&*step).zip(free) {
            *value = (*value + length * step).clamp(variable.lower, variable.upper);
        }
        let Some((index, _)) = blocked else { return Ok(values) };
        (values[index], is_moving[index]) = (end(index), false);
        step.iter_mut().for_each(|entry| *entry *= 1.0 - length);
        direction.constrain(Constraint::Held(index));
    }
}

/// Removes what rounding has left of a breach of the constraints.
fn keep_sums(step: &mut [f64], free: &[Variable], is_moving: &[bool], balance: Balance) {
    let mut sums = [(0.0, 0.0); 2];
    for index in (0..step.len()).filter(|&index| is_moving[index]) {
        let (total, count) = &mut sums[balance.sum_of(&free[index])];
        (*total, *count) = (*total + step[index], *count + 1.0);
    }
    let means = sums.map(|(total, count)| total / count);
    for ((entry, variable), &is_moving) in step.iter_mut().zip(free).zip(is_moving) {
        *entry = if is_moving { *entry - means[balance.sum_of(variable)] } else { 0.0 };
    }
}
