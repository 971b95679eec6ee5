//! Sequential minimal optimisation of a working set whose kernel matrix is in memory.
//!
//! Each step raises the variable with the largest slope, and lowers the partner that promises the
//! most by second-order information (Fan, Chen and Lin 2005).

use super::points::{Points, SOURCES};
use crate::error::{Error, Result};
use crate::runtime::{Context, is_worth_threads};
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
        Self {
            row,
            value: 0.0,
            lower: bound.min(0.0),
            upper: bound.max(0.0),
            slope: bound.signum(),
        }
    }

    /// Its bound, signed by its label.
    pub fn bound(&self) -> f64 {
        self.lower + self.upper
    }

    /// Sets the slope from the row's decision value without its intercept.
    pub fn set_score(&mut self, score: f64) {
        self.slope = self.bound().signum() - score;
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

pub(super) struct WorkingSet {
    pub variables: Vec<Variable>,
    /// The kernel matrix, row after row.
    matrix: Vec<Lanes>,
    diagonal: Vec<Lanes>,
    slopes: Vec<Lanes>,
    /// Zero where a variable can rise, and otherwise infinity, so that searches need no branches.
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
    pub fn new(variables: Vec<Variable>, points: &Points, context: &Context) -> Result<Self> {
        let (len, groups) = (variables.len(), variables.len().div_ceil(LANES));
        let rows: Vec<usize> = variables.iter().map(|variable| variable.row).collect();
        let targets = points.targets(&rows)?;
        let mut matrix = vec![Lanes::default(); len * groups];
        let bands = rows.chunks(SOURCES).zip(matrix.chunks_mut(SOURCES * groups));
        context.for_each(
            is_worth_threads(len * len * points.cycles()),
            bands,
            |(sources, out)| {
                let mut values = Panels::default();
                points.evaluate(sources, &targets, &mut values);
                for (source, out) in out.chunks_exact_mut(groups).enumerate() {
                    out.iter_mut()
                        .enumerate()
                        .for_each(|(group, out)| *out = *values.at(group, source));
                }
                if values.is_finite() {
                    Ok(())
                } else {
                    Err(Error::Overflow { what: "a kernel value" })
                }
            },
        )?;
        let (zeros, blocked) =
            (vec![Lanes::default(); groups], vec![Lanes([f64::INFINITY; LANES]); groups]);
        let (diagonal, slopes) = (zeros.clone(), zeros);
        let mut set = Self {
            variables,
            matrix,
            diagonal,
            slopes,
            cannot_rise: blocked.clone(),
            cannot_fall: blocked,
        };
        for index in 0..len {
            *cell_mut(&mut set.diagonal, index) = cell(&set.matrix[index * groups..], index);
            *cell_mut(&mut set.slopes, index) = set.variables[index].slope;
            set.assign(index, set.variables[index].value);
        }
        Ok(set)
    }

    pub fn largest_diagonal(&self) -> f64 {
        self.diagonal.iter().flat_map(|lanes| lanes.0).fold(0.0, |most, x| x.abs().max(most))
    }

    #[inline(always)]
    fn assign(&mut self, index: usize, value: f64) {
        let variable = &mut self.variables[index];
        variable.value = value;
        *cell_mut(&mut self.cannot_rise, index) =
            if variable.can_rise() { 0.0 } else { f64::INFINITY };
        *cell_mut(&mut self.cannot_fall, index) =
            if variable.can_fall() { 0.0 } else { f64::INFINITY };
    }

    /// Steps until no pair's slopes differ by `tolerance`, or `limit` times. Returns the steps taken.
    pub fn optimise(&mut self, tolerance: f64, limit: usize, context: &Context) -> Result<usize> {
        let mut steps = 0;
        loop {
            context.check()?;
            let allowed = (limit - steps).min(2048);
            let taken = vectorized!(simd => self.take_steps(simd, tolerance, allowed));
            steps += taken;
            if taken < allowed || steps == limit {
                break;
            }
        }
        for (index, variable) in self.variables.iter_mut().enumerate() {
            variable.slope = cell(&self.slopes, index);
        }
        Ok(steps)
    }

    #[inline(always)]
    fn take_steps<S: Simd>(&mut self, simd: S, tolerance: f64, limit: usize) -> usize {
        let mut rising = self.shift_slopes(simd, 0, 0, 0.0);
        for step in 0..limit {
            let (i, top) = rising;
            let (j, bottom) = self.choose_partner(simd, i, top);
            let (Some(&up), Some(&down)) = (self.variables.get(i), self.variables.get(j)) else {
                return step;
            };
            let groups = self.slopes.len();
            let curvature = cell(&self.diagonal, i) + cell(&self.diagonal, j)
                - 2.0 * cell(&self.matrix[i * groups..], j);
            let (headroom, legroom) = (up.upper - up.value, down.value - down.lower);
            let amount = ((top - cell(&self.slopes, j)) / curvature.max(LEAST_CURVATURE))
                .min(headroom)
                .min(legroom);
            if !(top - bottom >= tolerance && amount > 0.0) {
                return step;
            }
            self.assign(
                i,
                if amount == headroom { up.upper } else { (up.value + amount).min(up.upper) },
            );
            self.assign(
                j,
                if amount == legroom { down.lower } else { (down.value - amount).max(down.lower) },
            );
            rising = self.shift_slopes(simd, i, j, amount);
        }
        limit
    }

    /// Applies a step to the slopes, and finds the steepest variable that can rise.
    #[inline(always)]
    fn shift_slopes<S: Simd>(&mut self, simd: S, i: usize, j: usize, amount: f64) -> (usize, f64) {
        let groups = self.slopes.len();
        let rows = self.matrix[i * groups..].iter().zip(&self.matrix[j * groups..]);
        let (mut best, mut group) = (Best::new(simd), splat(simd, 0.0));
        for ((slope, blocked), (up, down)) in
            self.slopes.iter_mut().zip(&self.cannot_rise).zip(rows)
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
    fn choose_partner<S: Simd>(&self, simd: S, i: usize, top: f64) -> (usize, f64) {
        let (own, row) = (cell(&self.diagonal, i), &self.matrix[i * self.slopes.len()..]);
        let (mut best, mut group, mut bottom) =
            (Best::new(simd), splat(simd, 0.0), splat(simd, f64::INFINITY));
        for ((slope, blocked), (diagonal, kernel)) in
            self.slopes.iter().zip(&self.cannot_fall).zip(self.diagonal.iter().zip(row))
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

#[inline(always)]
fn cell(lanes: &[Lanes], index: usize) -> f64 {
    lanes[index / LANES].0[index % LANES]
}

#[inline(always)]
fn cell_mut(lanes: &mut [Lanes], index: usize) -> &mut f64 {
    &mut lanes[index / LANES].0[index % LANES]
}
