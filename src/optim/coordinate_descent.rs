//! The proximal Newton step: a quadratic model plus the L1 penalty, minimised over a working set.
//!
//! The scheme is that of Yuan, Ho and Lin (2012). Coordinate descent finds which coordinates are
//! zero, but crawls when columns are correlated. So whenever it is slow, conjugate gradients solve
//! for the non-zero coordinates with their signs held.

use super::conjugate_gradient::{self, System};
use super::newton::Step;
use super::quadratic::{Decoupled, Explicit, Quadratic};
use super::{Loss, Penalty, magnitude_change};
use crate::error::Result;
use crate::linalg::{Cholesky, dot};
use crate::runtime::Context;

const LEAST_NEWCOMERS: usize = 400;
const SWEEPS_PER_ROUND: usize = 12;
const MOST_ROUNDS: usize = 100;

pub(super) fn step(
    loss: &mut dyn Loss,
    penalty: &Penalty,
    point: &[f64],
    gradient: &[f64],
    accuracy: f64,
    context: &Context,
) -> Result<Step> {
    let (working, has_every_violator) = working_set(penalty, point, gradient);
    let whole = loss.hessian(point)?;
    // Sweeps over a small explicit matrix cost little beside a pass over the data.
    let accuracy = if whole.is_some() && point.len() <= 128 { 1e-12 } else { 0.1 * accuracy };
    let mut hessian = match whole {
        Some(whole) => Box::new(Explicit::part_of(&whole, &working)),
        None => loss.restricted_hessian(point, &working)?,
    };
    let is_unpenalised =
        |&index: &usize| penalty.lasso[working[index]] + penalty.ridge[working[index]] == 0.0;
    let (mut anchor, mut shares) = (0, vec![0.0; working.len()]);
    if let [only] = (0..working.len()).filter(is_unpenalised).collect::<Vec<_>>()[..]
        && hessian.diagonal(only).is_normal()
    {
        let decoupled = Decoupled::new(hessian, working.len(), only);
        (anchor, shares) = (working[only], decoupled.shares.clone());
        hessian = Box::new(decoupled);
    }
    let coordinate = |(index, &i): (usize, &usize)| {
        // The small extra curvature keeps the model bounded along directions that have none.
        let ridge = penalty.ridge[i] + 1e-13 * hessian.diagonal(index) + 1e-290;
        let curvature = hessian.diagonal(index) + ridge;
        Coordinate {
            start: point[i],
            gradient: gradient[i] - shares[index] * gradient[anchor],
            lasso: penalty.lasso[i],
            ridge,
            curvature,
            change: 0.0,
        }
    };
    let coordinates = working.iter().enumerate().map(coordinate).collect();
    let mut model = Model { hessian, coordinates, context };
    let is_solved = model.minimize(accuracy)?;
    let mut change = vec![0.0; point.len()];
    for ((&i, coordinate), share) in working.iter().zip(&model.coordinates).zip(shares) {
        change[i] += coordinate.change;
        change[anchor] -= share * coordinate.change;
    }
    Ok(Step { change, is_complete: is_solved && has_every_violator, is_costly: false })
}

/// The non-zero coordinates and the zeros that most want to move, and whether that is all of them.
fn working_set(penalty: &Penalty, point: &[f64], gradient: &[f64]) -> (Vec<usize>, bool) {
    let is_free = |i: &usize| point[*i] != 0.0 || penalty.lasso[*i] == 0.0;
    let pull = |i: &usize| gradient[*i].abs() / penalty.lasso[*i];
    let mut working: Vec<usize> = (0..point.len()).filter(is_free).collect();
    let mut violators: Vec<usize> =
        (0..point.len()).filter(|i| !is_free(i) && pull(i) > 1.0).collect();
    let room = LEAST_NEWCOMERS.max(working.len() / 2);
    let has_all = violators.len() <= room;
    if !has_all {
        violators.select_nth_unstable_by(room, |a, b| pull(b).total_cmp(&pull(a)));
        violators.truncate(room);
    }
    working.append(&mut violators);
    working.sort_unstable();
    (working, has_all)
}

#[derive(Clone, Copy)]
struct Coordinate {
    start: f64,
    gradient: f64,
    lasso: f64,
    ridge: f64,
    curvature: f64,
    change: f64,
}

impl Coordinate {
    fn value(&self) -> f64 {
        self.start + self.change
    }
}

struct Model<'a> {
    hessian: Box<dyn Quadratic + 'a>,
    coordinates: Vec<Coordinate>,
    context: &'a Context<'a>,
}

impl Model<'_> {
    /// Sweeps until one gains less than the share `accuracy` of all gains. Returns whether it did.
    fn minimize(&mut self, accuracy: f64) -> Result<bool> {
        let mut order: Vec<usize> = (0..self.coordinates.len()).collect();
        // A fixed order is far slower when all columns are correlated with one another.
        let mut rng = fastrand::Rng::with_seed(0);
        let mut total_gain = 0.0;
        for _ in 0..MOST_ROUNDS {
            let mut last_gain = f64::INFINITY;
            for sweep in 0..SWEEPS_PER_ROUND {
                rng.shuffle(&mut order);
                let mut gain = 0.0;
                for indices in order.chunks(64) {
                    self.context.check()?;
                    gain += indices.iter().map(|&index| self.update(index)).sum::<f64>();
                }
                total_gain += gain;
                if gain <= accuracy * total_gain {
                    return Ok(true);
                }
                if sweep >= 3 && gain > 0.6 * last_gain {
                    break;
                }
                last_gain = gain;
            }
            total_gain += self.solve_with_signs_held(accuracy)?;
        }
        Ok(false)
    }

    /// The slope of the model's smooth part.
    fn slope(&self, index: usize) -> f64 {
        let Coordinate { gradient, ridge, change, .. } = self.coordinates[index];
        gradient + self.hessian.slope(index) + ridge * change
    }

    /// Minimises along one coordinate, and returns roughly what that gained.
    fn update(&mut self, index: usize) -> f64 {
        let (slope, coordinate) = (self.slope(index), &mut self.coordinates[index]);
        let pull = coordinate.curvature * coordinate.value() - slope;
        let change = if pull.abs() <= coordinate.lasso {
            -coordinate.start
        } else {
            coordinate.change - (slope + coordinate.lasso.copysign(pull)) / coordinate.curvature
        };
        let amount = change - std::mem::replace(&mut coordinate.change, change);
        if amount != 0.0 {
            self.hessian.shift(index, amount);
        }
        0.5 * coordinate.curvature * amount * amount
    }

    /// Moves the non-zero coordinates together, stopping each at zero. Returns the gain.
    fn solve_with_signs_held(&mut self, accuracy: f64) -> Result<f64> {
        let is_free = |&index: &usize| {
            self.coordinates[index].value() != 0.0 || self.coordinates[index].lasso == 0.0
        };
        let indices: Vec<usize> = (0..self.coordinates.len()).filter(is_free).collect();
        let slopes: Vec<f64> = indices.iter().map(|&index| self.slope(index)).collect();
        let free: Vec<Coordinate> = indices.iter().map(|&index| self.coordinates[index]).collect();
        let downhill = free
            .iter()
            .zip(&slopes)
            .map(|(c, slope)| -slope - c.lasso.copysign(c.value()))
            .collect();
        let factor = self.hessian.part(&indices).map(|mut part| {
            let diagonal = part.iter_mut().step_by(free.len() + 1);
            diagonal.zip(&free).for_each(|(entry, c)| *entry = c.curvature * (1.0 + 1e-10));
            Cholesky::damped(&part, free.len(), self.context)
        });
        let mut face = Face { factor: factor.transpose()?, model: self, indices: &indices };
        let direction = conjugate_gradient::solve(&mut face, downhill, accuracy.min(1e-3))?.change;

        // The length at which each coordinate reaches zero. Up to the first, the model must fall.
        let reach = |(c, step): (&Coordinate, &f64)| match c.lasso > 0.0 && c.value() * step < 0.0 {
            true => -c.value() / step,
            false => f64::INFINITY,
        };
        let reaches: Vec<f64> = free.iter().zip(&direction).map(reach).collect();
        let first = reaches.iter().copied().fold(1.0, f64::min);
        let mut best = (0.0, 0.0);
        for length in
            (0..8).map(|step| 0.25f64.powi(step)).filter(|&length| length > first).chain([first])
        {
            let stopped = |i: usize| {
                if reaches[i] <= length { -free[i].value() } else { length * direction[i] }
            };
            let moves: Vec<f64> = (0..free.len()).map(stopped).collect();
            let lasso: f64 = free
                .iter()
                .zip(&moves)
                .map(|(c, &step)| c.lasso * magnitude_change(c.value(), step))
                .sum();
            let gain = -(dot(&slopes, &moves) + 0.5 * dot(&face.multiply(&moves)?, &moves) + lasso);
            if gain > best.0 {
                best = (gain, length);
                break;
            }
        }
        let (gain, length) = best;
        for (i, &index) in indices.iter().enumerate().filter(|_| gain > 0.0) {
            let moved = free[i].change + length * direction[i];
            self.coordinates[index].change =
                if reaches[i] <= length { -free[i].start } else { moved };
        }
        self.hessian.reset();
        for (index, coordinate) in
            self.coordinates.iter().enumerate().filter(|(_, c)| c.change != 0.0)
        {
            self.hessian.shift(index, coordinate.change);
        }
        Ok(gain)
    }
}

/// The model's Hessian on some coordinates. Using it overwrites the model's own product.
struct Face<'a, 'b> {
    model: &'a mut Model<'b>,
    indices: &'a [usize],
    /// If the Hessian is a matrix, its factor leaves conjugate gradients a step or two.
    factor: Option<Cholesky>,
}

impl System for Face<'_, '_> {
    fn multiply(&mut self, vector: &[f64]) -> Result<Vec<f64>> {
        let Model { hessian, coordinates, context } = &mut *self.model;
        hessian.reset();
        for (indices, amounts) in self.indices.chunks(64).zip(vector.chunks(64)) {
            context.check()?;
            indices.iter().zip(amounts).for_each(|(&index, &amount)| hessian.shift(index, amount));
        }
        let entries = self.indices.iter().zip(vector);
        Ok(entries
            .map(|(&index, amount)| hessian.slope(index) + coordinates[index].ridge * amount)
            .collect())
    }

    fn precondition(&self, vector: &mut [f64]) -> Result<()> {
        if let Some(factor) = &self.factor {
            factor.solve(vector);
            return Ok(());
        }
        for (entry, &index) in vector.iter_mut().zip(self.indices) {
            *entry /= self.model.coordinates[index].curvature;
        }
        Ok(())
    }
}
