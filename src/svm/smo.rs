//! Sequential minimal optimisation of a working set whose kernel matrix is in memory.
//!
//! Each step raises the variable with the largest slope, and lowers the partner that promises the
//! most by second-order information (Fan, Chen and Lin 2005).

use super::face::newton_values;
use super::working_set::{WorkingSet, cell, cell_mut};
use crate::error::Result;
use crate::runtime::Context;
use crate::simd::*;

/// Stands in for a curvature that is not positive, as with equal rows or a sigmoid kernel.
const LEAST_CURVATURE: f64 = 1e-200;

/// One training row's dual variable.
#[derive(Debug, Clone, Copy)]
pub(super) struct Variable {
    /// The row among the points.
    pub row: usize,
    pub value: f64,
    pub lower: f64,
    pub upper: f64,
    /// The objective's derivative: the label less the decision value without its intercept.
    pub slope: f64,
}

impl Variable {
    /// The variable of a row while all are zero. Its `bound` is signed by its label.
    pub fn at_zero(row: usize, bound: f64) -> Self {
        // A zero keeps its sign, so that a row with no room to move still has its label.
        let zero = 0f64.copysign(bound);
        let (lower, upper) = if bound < 0.0 { (bound, zero) } else { (zero, bound) };
        Self { row, value: 0.0, lower, upper, slope: bound.signum() }
    }

    /// Its bound, signed by its label.
    pub fn bound(&self) -> f64 {
        self.lower + self.upper
    }

    /// Sets the slope from the row's decision value without its intercept.
    pub fn set_score(&mut self, score: f64) {
        self.slope = self.bound().signum() - score;
    }

    /// The row's decision value without its intercept.
    pub fn score(&self) -> f64 {
        self.bound().signum() - self.slope
    }

    /// Multiplies the bound by one factor, and the value and the score by another.
    pub fn rescale(&mut self, of_bound: f64, of_value: f64) {
        self.set_score(of_value * self.score());
        (self.lower, self.upper) = (of_bound * self.lower, of_bound * self.upper);
        self.value *= of_value;
    }

    pub fn can_rise(&self) -> bool {
        self.value < self.upper
    }

    pub fn can_fall(&self) -> bool {
        self.value > self.lower
    }

    pub fn is_free(&self) -> bool {
        self.can_rise() && self.can_fall()
    }
}

/// The sums that every step preserves. A step moves two variables of one sum.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Balance {
    /// The sum of all variables.
    Whole,
    /// The sum of each label's variables.
    ByLabel,
}

impl Balance {
    pub fn sums(self) -> usize {
        1 + usize::from(self == Self::ByLabel)
    }

    /// The sum that a variable is part of.
    #[inline(always)]
    pub fn sum_of(self, variable: &Variable) -> usize {
        usize::from((self == Self::ByLabel) & (variable.lower < 0.0))
    }
}

/// The variables of a working set, while they take steps.
struct Steps<'a> {
    matrix: &'a [Lanes],
    diagonal: &'a [Lanes],
    variables: &'a mut [Variable],
    balance: Balance,
    slopes: Vec<Lanes>,
    /// For each sum in turn, zero where one of its variables can rise, and otherwise infinity, so
    /// that searches need no branches.
    cannot_rise: Vec<Lanes>,
    cannot_fall: Vec<Lanes>,
}

/// The largest value seen so far, and where. Ties go to the first.
struct Best<S: Simd> {
    values: Vector<S>,
    groups: Vector<S>,
}

impl<S: Simd> Best<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { values: splat(simd, f64::NEG_INFINITY), groups: splat(simd, 0.0) }
    }

    #[inline(always)]
    fn offer(&mut self, values: Vector<S>, group: Vector<S>) {
        self.groups = values.simd_gt(self.values).select(group, self.groups);
        self.values = values.max(self.values);
    }

    #[inline(always)]
    fn finish(self) -> (usize, f64) {
        let (simd, best) = (self.values.simd, self.values.reduce_max());
        let indices = self
            .groups
            .mul_add(LANES as f64, load(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]));
        (
            self.values.simd_lt(best).select(splat(simd, f64::MAX), indices).reduce_min() as usize,
            best,
        )
    }
}

impl WorkingSet {
    /// Steps until no pair's slopes differ by `tolerance`, or `limit` times. Returns the steps taken.
    ///
    /// The `variables` must be those of the set's rows, in order.
    pub fn optimise(
        &self,
        variables: &mut [Variable],
        balance: Balance,
        (tolerance, limit): (f64, usize),
        context: &Context,
    ) -> Result<usize> {
        let len = variables.len();
        let (mut state, mut steps) = (Steps::new(self, variables, balance), 0);
        let mut since_newton = 0;
        loop {
            context.check()?;
            let allowed = (limit - steps).min((len / 2).clamp(32, 2048));
            let taken = vectorized!(simd => state.take(simd, tolerance, allowed));
            (steps, since_newton) = (steps + taken, since_newton + taken);
            if taken < allowed || steps == limit {
                break;
            }
            let free = state.variables.iter().filter(|variable| variable.is_free()).count();
            if free > 2 && since_newton >= steps_worth_newton(len, free) {
                state.take_newton_step(context)?;
                (steps, since_newton) = (steps + 1, 0);
            }
        }
        for (index, variable) in state.variables.iter_mut().enumerate() {
            variable.slope = cell(&state.slopes, index);
        }
        Ok(steps)
    }
}

/// The steps on pairs, among `len` variables, that cost as much as Newton's among the `free` ones.
fn steps_worth_newton(len: usize, free: usize) -> usize {
    free / 2 + free.pow(3) / (48 * len)
}

impl<'a> Steps<'a> {
    fn new(set: &'a WorkingSet, variables: &'a mut [Variable], balance: Balance) -> Self {
        let WorkingSet { matrix, diagonal } = set;
        let blocked = vec![Lanes([f64::INFINITY; LANES]); balance.sums() * diagonal.len()];
        let mut state = Self {
            matrix,
            diagonal,
            variables,
            balance,
            slopes: vec![Lanes::default(); diagonal.len()],
            cannot_rise: blocked.clone(),
            cannot_fall: blocked,
        };
        for index in 0..state.variables.len() {
            *cell_mut(&mut state.slopes, index) = state.variables[index].slope;
            state.assign(index, state.variables[index].value);
        }
        state
    }

    #[inline(always)]
    fn assign(&mut self, index: usize, value: f64) {
        let variable = &mut self.variables[index];
        variable.value = value;
        let place = index + self.balance.sum_of(variable) * self.slopes.len() * LANES;
        *cell_mut(&mut self.cannot_rise, place) =
            if variable.can_rise() { 0.0 } else { f64::INFINITY };
        *cell_mut(&mut self.cannot_fall, place) =
            if variable.can_fall() { 0.0 } else { f64::INFINITY };
    }

    fn take_newton_step(&mut self, context: &Context) -> Result<()> {
        let groups = self.slopes.len();
        let row = |index: usize| &self.matrix[index * groups..][..groups];
        let indices =
            Vec::from_iter((0..self.variables.len()).filter(|&i| self.variables[i].is_free()));
        let with_slope =
            |&i: &usize| Variable { slope: cell(&self.slopes, i), ..self.variables[i] };
        let free: Vec<Variable> = indices.iter().map(with_slope).collect();
        let mut matrix = Vec::with_capacity(free.len().pow(2));
        indices.iter().for_each(|&i| matrix.extend(indices.iter().map(|&j| cell(row(i), j))));
        let values = newton_values(&free, matrix, self.balance, context)?;

        let (mut slopes, moves) = (self.slopes.clone(), indices.iter().zip(&free).zip(&values));
        vectorized!(simd => {
            for ((&index, old), new) in moves.clone() {
                for (slope, kernel) in slopes.iter_mut().zip(row(index)) {
                    slope.set(kernel.get(simd).mul_add(old.value - new, slope.get(simd)));
                }
            }
        });
        let gain = |((&i, old), new): ((&usize, &Variable), &f64)| {
            (new - old.value) * (old.slope + cell(&slopes, i))
        };
        if moves.map(gain).sum::<f64>() > 0.0 {
            self.slopes = slopes;
            indices.into_iter().zip(values).for_each(|(index, value)| self.assign(index, value));
        }
        Ok(())
    }

    /// The sums take turns, until none of them has a step to take.
    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, tolerance: f64, limit: usize) -> usize {
        let (sums, mut sum, mut idle, mut steps) = (self.balance.sums(), 0, 0, 0);
        let mut last = (0, 0, 0.0);
        loop {
            let rising = self.shift_slopes(simd, last, sum);
            if steps == limit {
                return steps;
            }
            match self.step(simd, rising, sum, tolerance) {
                Some(step) => (last, idle, steps) = (step, 0, steps + 1),
                None if idle + 1 == sums => return steps,
                None => (last, idle) = ((0, 0, 0.0), idle + 1),
            }
            sum = sums - 1 - sum;
        }
    }

    /// Raises variable `i`, whose slope is `top`. Returns it, its partner, and how far they moved.
    #[inline(always)]
    fn step<S: Simd>(
        &mut self,
        simd: S,
        (i, top): (usize, f64),
        sum: usize,
        tolerance: f64,
    ) -> Option<(usize, usize, f64)> {
        let (j, bottom) = self.choose_partner(simd, i, top, sum);
        let (up, down) = (*self.variables.get(i)?, *self.variables.get(j)?);
        let groups = self.slopes.len();
        let curvature = cell(self.diagonal, i) + cell(self.diagonal, j)
            - 2.0 * cell(&self.matrix[i * groups..], j);
        let (headroom, legroom) = (up.upper - up.value, down.value - down.lower);
        let amount = ((top - cell(&self.slopes, j)) / curvature.max(LEAST_CURVATURE))
            .min(headroom)
            .min(legroom);
        if !(top - bottom >= tolerance && amount > 0.0) {
            return None;
        }
        self.assign(
            i,
            if amount == headroom { up.upper } else { (up.value + amount).min(up.upper) },
        );
        self.assign(
            j,
            if amount == legroom { down.lower } else { (down.value - amount).max(down.lower) },
        );
        Some((i, j, amount))
    }

    /// Applies a step to the slopes, and finds the steepest variable of a `sum` that can rise.
    #[inline(always)]
    fn shift_slopes<S: Simd>(
        &mut self,
        simd: S,
        (i, j, amount): (usize, usize, f64),
        sum: usize,
    ) -> (usize, f64) {
        let groups = self.slopes.len();
        let rows = self.matrix[i * groups..].iter().zip(&self.matrix[j * groups..]);
        let (mut best, mut group) = (Best::new(simd), splat(simd, 0.0));
        for ((slope, blocked), (up, down)) in
            self.slopes.iter_mut().zip(&self.cannot_rise[sum * groups..]).zip(rows)
        {
            let shifted = (down.get(simd) - up.get(simd)).mul_add(amount, slope.get(simd));
            slope.set(shifted);
            best.offer(shifted - blocked.get(simd), group);
            group += 1.0;
        }
        let (index, top) = best.finish();
        (index.min(self.variables.len() - 1), top)
    }

    /// The best variable to lower while `i` rises, and the least slope among those that can fall.
    #[inline(always)]
    fn choose_partner<S: Simd>(&self, simd: S, i: usize, top: f64, sum: usize) -> (usize, f64) {
        let groups = self.slopes.len();
        let (own, row) = (cell(self.diagonal, i), &self.matrix[i * groups..]);
        let (mut best, mut group, mut bottom) =
            (Best::new(simd), splat(simd, 0.0), splat(simd, f64::INFINITY));
        for ((slope, blocked), (diagonal, kernel)) in self
            .slopes
            .iter()
            .zip(&self.cannot_fall[sum * groups..])
            .zip(self.diagonal.iter().zip(row))
        {
            let slope = slope.get(simd) + blocked.get(simd);
            let gap = (-slope + top).max(0.0);
            let curvature =
                kernel.get(simd).mul_add(-2.0, diagonal.get(simd) + own).max(LEAST_CURVATURE);
            best.offer(gap * gap / curvature, group);
            bottom = bottom.min(slope);
            group += 1.0;
        }
        (best.finish().0, bottom.reduce_min())
    }
}
