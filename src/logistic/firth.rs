//! Firth's (1993) correction: minimise `loss - ½ log det(information)`, which is always finite.
//!
//! The penalty's gradient needs each row's leverage `h`, which is its curvature times `xᵀ I⁻¹ x`, so
//! an evaluation is two passes. The true Hessian would cost a pass for each column. The information
//! stands in for it, and BFGS updates learn the difference, which matters only where rows are few.

use super::diagnosis::ensure_independent;
use super::likelihood::{Expansion, Likelihood};
use super::params::{LogisticParams, PerColumn};
use super::scatter::Scatter;
use crate::error::{Error, Result, ensure_parameter};
use crate::linalg::{Cholesky, Precision, add_scaled, dot, mirror_lower};
use crate::matrix::Dataset;
use crate::runtime::Context;
use crate::simd::*;
use crate::solver::sums::{Cells, HessianSum};
use crate::solver::{Convergence, Fit, Intercept, LinearModel};

/// Changes of the objective below this may be the rounding of the determinant.
const NOISE: f64 = 1e-9;
/// A ridge on the scaled columns that pulls about as hard as the correction does.
const FIRST_RIDGE: f64 = 0.1;

pub(super) fn fit(
    data: &Dataset,
    params: &LogisticParams,
    start: Option<&LinearModel>,
    context: &Context,
) -> Result<Fit> {
    let classes = data.n_classes();
    ensure_parameter("the number of classes", "2 with firth", classes as f64, classes == 2)?;
    ensure_parameter("C", "infinite with firth", params.c, params.c == f64::INFINITY)?;
    Likelihood::with_data(data, params.intercept != Intercept::Absent, context, |likelihood| {
        let design = likelihood.design;
        let here = first_point(likelihood, start)?;
        let allowed = params.tol * params.tol * (here.loss + 1.0);
        // As in the core, aiming lower gives the coefficients two more digits.
        let from =
            |start| descend(likelihood, start, Held::Nothing, 1e-4 * allowed, params.max_iter);
        let mut end = from(here)?;
        for &strength in other_ridges(likelihood, &end) {
            let at = ridge_fit(likelihood, strength, None)?;
            let other = Point::new(likelihood, at, f64::INFINITY)?.map(from).transpose()?;
            end = other.filter(|other| other.point.value < end.point.value - 1e-6).unwrap_or(end);
        }
        if end.gain <= allowed.max(NOISE) {
            let scatter = Scatter::new(likelihood, &end.point, 2.0)?;
            let lowest = scatter.minima(end.clone(), Held::Nothing)?.swap_remove(0);
            if lowest.least() < end.least() - 1e-4 {
                end = from(lowest.point)?;
            }
        }
        let is_reached = end.gain <= allowed.max(NOISE);
        let model = design.to_model(&if is_reached { end.target() } else { end.point.at });
        if !model.coefficients.iter().chain(&*model.intercepts).all(|value| value.is_finite()) {
            return Err(Error::Overflow { what: "a coefficient" });
        }
        let convergence = match () {
            () if is_reached && design.rounding(&model) <= params.tol.max(1e-4) => {
                Convergence::Reached
            }
            () if end.steps == params.max_iter => Convergence::Unfinished,
            () => Convergence::Imprecise,
        };
        Ok(Fit { model, iterations: end.steps, convergence })
    })
}

/// The penalty is not convex, and where it rivals the loss, a few far rows can give the objective
/// other minima. On a small table more starts are cheap: one without features, and after a descent
/// that was hard, others as far as nearly no penalty.
fn other_ridges(likelihood: &Likelihood, first: &Descent) -> &'static [f64] {
    match first.steps {
        _ if likelihood.data.rows() * likelihood.design.len() > 20_000 => &[],
        ..=4 => &[1e12],
        _ => &[1e12, 1.0, 1e-2, 1e-3, 1e-4],
    }
}

/// A light ridge has a finite optimum nearby, which the core finds with far cheaper passes.
fn ridge_fit(
    likelihood: &Likelihood,
    strength: f64,
    start: Option<&LinearModel>,
) -> Result<Vec<f64>> {
    let Likelihood { given, design, context, .. } = likelihood;
    let factor = |scale: &f64| (strength / scale / scale).min(f64::MAX);
    let factors = design.scaling.scales.iter().map(factor).collect();
    let columns = PerColumn { factors, bounds: Vec::new() };
    let ridge = LogisticParams { intercept: design.intercept, ..LogisticParams::default() };
    Ok(design.to_point(&ridge.solve(given, &columns, start, &context.quiet())?.model))
}

fn first_point(likelihood: &Likelihood, start: Option<&LinearModel>) -> Result<Point> {
    let design = likelihood.design;
    for at in [ridge_fit(likelihood, FIRST_RIDGE, start)?, vec![0.0; design.len()]] {
        if let Some(point) = Point::new(likelihood, at, f64::INFINITY)? {
            return Ok(point);
        }
    }
    ensure_independent(likelihood, &Vec::from_iter(0..design.width()))?;
    Err(Error::Overflow { what: "the inverse of the information" })
}

/// What a descent may not change.
#[derive(Clone, Copy)]
pub(super) enum Held<'a> {
    Nothing,
    /// This combination of the parameters.
    Combination(&'a [f64]),
    /// Each of these parameters.
    Parameters(&'a [usize]),
    /// Everything but moves in this direction.
    AllBut(&'a [f64]),
}

#[derive(Clone)]
pub(super) struct Point {
    pub at: Vec<f64>,
    pub loss: f64,
    /// The loss with the penalty, whose determinant is that of the design's scaled columns.
    pub value: f64,
    pub gradient: Vec<f64>,
    /// The information, factored and inverted.
    factor: Cholesky,
    inverse: Vec<f64>,
    /// The Hessian is about this many times the information.
    stiffness: f64,
}

impl Point {
    /// Evaluates the objective, unless it is infinite or above `ceiling`.
    pub fn new(likelihood: &Likelihood, at: Vec<f64>, ceiling: f64) -> Result<Option<Self>> {
        let Expansion { loss, mut gradient, information, .. } = match likelihood.expand(&at) {
            Err(Error::Overflow { .. }) => return Ok(None),
            expansion => expansion?,
        };
        let factor = likelihood.factor(&information, &Vec::from_iter(0..at.len()))?;
        let value = loss - 0.5 * factor.log_determinant();
        if !(value.is_finite() && value <= ceiling) {
            return Ok(None);
        }
        let inverse = factor.inverse(likelihood.context)?;
        let correction = likelihood.rows.sum_at(&at, at.len(), |tile, state, sums| {
            tile.quadratic_forms(&inverse, &mut state.spare);
            vectorized!(simd => {
                for (group, curvature) in state.curvature.iter().enumerate() {
                    let leverage = curvature.get(simd) * state.spare.at(group, 0).get(simd);
                    let weight = state.labels.weights(group).get(simd).max(f64::MIN_POSITIVE);
                    let slope = state.slopes.at_mut(group, 0);
                    let chance = state.labels.classes(group).get(simd) + slope.get(simd) / weight;
                    slope.set(leverage * (chance - 0.5));
                }
            });
            tile.add_weighted_rows(Cells::Plain, &state.slopes, sums);
        })?;
        add_scaled(&mut gradient, 1.0, &correction);
        // The penalty adds each row's leverage to its weight, and the leverages add up to the rank.
        let stiffness = 1.0 + at.len() as f64 / likelihood.total_weight;
        let point = Self { at, loss, value, gradient, factor, inverse, stiffness };
        Ok(point.gradient.iter().all(|slope| slope.is_finite()).then_some(point))
    }

    /// Roughly the inverse Hessian times `vector`, among the directions that are not `held`.
    pub fn solve(&self, held: Held, vector: &[f64]) -> Vec<f64> {
        match held {
            Held::Nothing => {
                let rows = self.inverse.chunks_exact(vector.len());
                rows.map(|row| dot(row, vector) / self.stiffness).collect()
            }
            Held::Combination(_) | Held::Parameters(_) => {
                self.without(held, self.solve(Held::Nothing, vector))
            }
            Held::AllBut(direction) => {
                let curvature = self.information_along(direction) * self.stiffness;
                direction.iter().map(|part| part * dot(direction, vector) / curvature).collect()
            }
        }
    }

    /// The nearest vector, in standard errors, that is zero in a `held` combination or parameters.
    pub fn without(&self, held: Held, mut vector: Vec<f64>) -> Vec<f64> {
        if let Held::Combination(combination) = held {
            let excess = dot(&vector, combination);
            add_scaled(&mut vector, -excess, &self.tangent(combination));
        } else if let Held::Parameters(parameters) = held {
            // Each tangent leaves the earlier parameters alone.
            let mut tangents: Vec<(usize, Vec<f64>)> = Vec::new();
            let clear = |vector: &mut [f64], (i, tangent): &(usize, Vec<f64>)| {
                add_scaled(vector, -vector[*i] / tangent[*i], tangent);
                vector[*i] = 0.0;
            };
            for &i in parameters {
                let mut tangent = self.inverse[i * vector.len()..][..vector.len()].to_vec();
                tangents.iter().for_each(|earlier| clear(&mut tangent, earlier));
                tangents.push((i, tangent));
            }
            tangents.iter().for_each(|tangent| clear(&mut vector, tangent));
        }
        vector
    }

    fn information_along(&self, step: &[f64]) -> f64 {
        let mut whitened = vec![0.0; step.len()];
        for (row, &part) in step.iter().enumerate() {
            add_scaled(&mut whitened[..=row], part, self.factor.lower_row(row));
        }
        dot(&whitened, &whitened)
    }

    /// How many standard errors away another point is.
    pub fn errors_to(&self, other: &[f64]) -> f64 {
        self.information_along(&minus(other, &self.at)).sqrt()
    }

    /// The step of so many standard `errors` along each of some uncorrelated directions.
    pub fn step_of_errors(&self, mut errors: Vec<f64>) -> Vec<f64> {
        self.factor.solve_transposed(&mut errors);
        errors
    }

    /// Whether the score of any row has a standard error above `error`.
    pub fn has_looser_score(&self, likelihood: &Likelihood, error: f64) -> Result<bool> {
        let counts = likelihood.rows.sum_at(&self.at, 1, |tile, state, count| {
            tile.quadratic_forms(&self.inverse, &mut state.spare);
            let is_looser = |&lane: &usize| state.spare.cell(lane, 0) > error * error;
            count[0] += (0..state.rows.len()).filter(is_looser).count() as f64;
        })?;
        Ok(counts[0] > 0.0)
    }

    /// The cheapest move that raises a `combination` of the parameters by one.
    pub fn tangent(&self, combination: &[f64]) -> Vec<f64> {
        let solved = self.solve(Held::Nothing, combination);
        let variance = dot(&solved, combination);
        solved.iter().map(|change| change / variance).collect()
    }

    /// The information when each row's weight is raised by its leverage. The estimate maximises the
    /// plain likelihood of such rows (Heinze and Schemper 2002).
    pub fn augmented_information(&self, likelihood: &Likelihood) -> Result<Cholesky> {
        let all = Vec::from_iter(0..self.at.len());
        let outer = HessianSum::new(likelihood.design, &all, Precision::Double);
        let mut sums =
            likelihood.rows.sum_at(&self.at, all.len().pow(2), |tile, state, sums| {
                tile.quadratic_forms(&self.inverse, &mut state.spare);
                vectorized!(simd => {
                    for (group, curvature) in state.curvature.iter_mut().enumerate() {
                        let leverage = curvature.get(simd) * state.spare.at(group, 0).get(simd);
                        let weight = state.labels.weights(group).get(simd).max(f64::MIN_POSITIVE);
                        curvature.add(curvature.get(simd) / weight * leverage);
                    }
                });
                state.spare.fill(1.0);
                outer.add_outer_products(tile, &state.spare, &state.curvature, sums);
            })?;
        mirror_lower(&mut sums, all.len());
        likelihood.factor(&sums, &all)
    }
}

/// Where a descent ended, with the step that it would take next and what that would gain.
#[derive(Clone)]
pub(super) struct Descent {
    pub point: Point,
    step: Vec<f64>,
    pub gain: f64,
    /// The steps taken, counting that last one if it was allowed.
    steps: usize,
}

impl Descent {
    pub fn target(&self) -> Vec<f64> {
        self.point.at.iter().zip(&self.step).map(|(at, change)| at + change).collect()
    }

    /// The objective at [`Self::target`].
    pub fn least(&self) -> f64 {
        self.point.value - self.gain
    }
}

/// Steps downhill until no more than `tolerance` is left to gain, or no step helps.
pub(super) fn descend(
    likelihood: &Likelihood,
    mut here: Point,
    held: Held,
    tolerance: f64,
    most_steps: usize,
) -> Result<Descent> {
    let (mut history, mut last_gain, mut taken) = (Vec::new(), f64::INFINITY, 0);
    loop {
        let step = quasi_newton_step(&here, held, &history);
        let gain = -0.5 * dot(&step, &here.gradient);
        likelihood.context.progress(format_args!(
            "iteration {}: objective {:.12e}, {gain:.1e} to gain",
            taken + 1,
            here.value
        ));
        let is_done =
            gain <= tolerance || (last_gain..NOISE).contains(&gain) || taken == most_steps;
        let found = if is_done { None } else { search(likelihood, &here, &step, gain)? };
        let Some(there) = found else {
            return Ok(Descent { point: here, step, gain, steps: most_steps.min(taken + 1) });
        };
        let (moved, turned) = (minus(&there.at, &here.at), minus(&there.gradient, &here.gradient));
        let curvature = dot(&moved, &turned);
        // The objective need not be convex, and far from the optimum its curvature soon changes.
        if curvature > 0.0 && gain < 1.0 {
            history.push(Secant { moved, turned, curvature });
        } else {
            history.clear();
        }
        (here, last_gain, taken) = (there, gain, taken + 1);
    }
}

fn minus(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// A step, the change of gradient along it, and their product.
struct Secant {
    moved: Vec<f64>,
    turned: Vec<f64>,
    curvature: f64,
}

/// The two loops of limited-memory BFGS (Nocedal 1980), around the information at `here`.
fn quasi_newton_step(here: &Point, held: Held, history: &[Secant]) -> Vec<f64> {
    let recent = &history[history.len().saturating_sub(20)..];
    let mut rest: Vec<f64> = here.gradient.iter().map(|slope| -slope).collect();
    let mut shares = Vec::new();
    for secant in recent.iter().rev() {
        let share = dot(&secant.moved, &rest) / secant.curvature;
        add_scaled(&mut rest, -share, &secant.turned);
        shares.push(share);
    }
    let mut step = here.solve(held, &rest);
    for (secant, share) in recent.iter().zip(shares.iter().rev()) {
        let taken = dot(&secant.turned, &step) / secant.curvature;
        add_scaled(&mut step, share - taken, &secant.moved);
    }
    step
}

/// Halves `step` until it earns a part of the `gain` that it promises.
fn search(likelihood: &Likelihood, here: &Point, step: &[f64], gain: f64) -> Result<Option<Point>> {
    // On an exponential tail there is hardly any curvature, and a step promises more than there is.
    let mut length = ((here.loss + step.len() as f64) / gain).min(1.0);
    for _ in 0..40 {
        let mut at = here.at.clone();
        add_scaled(&mut at, length, step);
        let ceiling = here.value - 0.1 * length * gain + NOISE + 1e-14 * here.loss;
        if let Some(there) = Point::new(likelihood, at, ceiling)? {
            return Ok(Some(there));
        }
        length *= 0.5;
    }
    Ok(None)
}
