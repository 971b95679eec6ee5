//! A quadratic model plus a penalty with corners, and the move of all its free coordinates at once.

use super::conjugate_gradient::{MOST_PRODUCTS, jacobi};
use super::{Inverse, Part, Quadratic, Step, conjugate_gradient};
use crate::error::Result;
use crate::linalg::{add_scaled, dot};
use crate::runtime::Context;
use crate::solver::Shortcut;
use crate::solver::penalty::Corners;

/// On a large face, so many corners cost as much as a new factor, before which sweeps find many more.
const MOST_CORNERS: usize = 40;
const MOST_PRECONDITIONED_PRODUCTS: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct Coordinate {
    pub start: f64,
    pub gradient: f64,
    pub corners: Corners,
    pub ridge: f64,
    /// The Hessian's diagonal entry, with the ridge.
    pub curvature: f64,
    pub change: f64,
}

impl Coordinate {
    /// At a bound, exactly that bound.
    pub fn value(&self) -> f64 {
        match self.corners {
            Corners { low, .. } if self.change <= low - self.start => low,
            Corners { high, .. } if self.change >= high - self.start => high,
            _ => self.start + self.change,
        }
    }

    /// The model's slope on the side of zero that has `sign`, given the Hessian's `product`.
    ///
    /// The gradient and the lasso nearly cancel, so they are added first.
    pub fn slope(&self, product: f64, sign: f64) -> f64 {
        (self.gradient + self.corners.lasso.copysign(sign)) + (product + self.ridge * self.change)
    }

    /// The length at which moving by `rate` reaches a corner, and the change there.
    fn reach(&self, rate: f64) -> (f64, f64) {
        let change = self.corners.next(self.value(), rate) - self.start;
        (if rate == 0.0 { f64::INFINITY } else { ((change - self.change) / rate).abs() }, change)
    }
}

/// The coordinates that are not at a corner. On them the model is smooth.
pub(super) struct Face<'a> {
    hessian: &'a mut dyn Quadratic,
    indices: Vec<usize>,
    free: Vec<Coordinate>,
    context: &'a Context<'a>,
}

/// Moves the free coordinates together, stopping each at its next corner. Returns the gain.
///
/// `has_stalled` records whether iterating has failed, after which a factorisation is worth more.
pub(super) fn descend(
    hessian: &mut dyn Quadratic,
    coordinates: &mut [Coordinate],
    accuracy: f64,
    has_stalled: &mut bool,
    context: &Context,
) -> Result<f64> {
    let is_free = |&index: &usize| coordinates[index].corners.is_free(coordinates[index].value());
    let indices: Vec<usize> = (0..coordinates.len()).filter(is_free).collect();
    let free: Vec<Coordinate> = indices.iter().map(|&index| coordinates[index]).collect();
    if free.is_empty() || !Shortcut::Faces.is_on() {
        return Ok(0.0);
    }
    let slopes = indices.iter().zip(&free);
    let downhill: Vec<f64> = slopes.map(|(&i, c)| -c.slope(hessian.slope(i), c.value())).collect();

    let ridge = &Vec::from_iter(free.iter().map(|c| c.ridge));
    let inverse =
        hessian.inverse(Part { indices: &indices, ridge, has_stalled: *has_stalled, context })?;
    let mut face = Face { hessian, indices, free, context };
    let (moved, gain) = match inverse {
        Some(Inverse { apply, is_exact: true }) => {
            let moved = face.follow_factor(&apply, downhill.clone())?;
            let gain = face.gain(&moved, &downhill)?;
            (moved, gain)
        }
        rough => face.follow_products(&downhill, rough, accuracy.min(1e-3), has_stalled)?,
    };
    if gain > 0.0 {
        face.indices.iter().zip(moved).for_each(|(&index, moved)| coordinates[index] = moved);
    }
    hessian.reset();
    for (index, coordinate) in coordinates.iter().enumerate().filter(|(_, c)| c.change != 0.0) {
        hessian.shift(index, coordinate.change);
    }
    Ok(gain.max(0.0))
}

impl Face<'_> {
    fn gain(&mut self, moved: &[Coordinate], downhill: &[f64]) -> Result<f64> {
        let moves: Vec<f64> =
            moved.iter().zip(&self.free).map(|(a, b)| a.change - b.change).collect();
        Ok(dot(downhill, &moves) - 0.5 * dot(&self.multiply(&moves)?, &moves))
    }

    /// This overwrites the Hessian's own product.
    fn product_by_shifts(&mut self, vector: &[f64]) -> Result<Vec<f64>> {
        self.hessian.reset();
        for (indices, amounts) in self.indices.chunks(64).zip(vector.chunks(64)) {
            self.context.check()?;
            indices.iter().zip(amounts).for_each(|(&i, &amount)| self.hessian.shift(i, amount));
        }
        Ok(self.indices.iter().map(|&i| self.hessian.slope(i)).collect())
    }

    /// Heads for the minimum. A coordinate that meets a corner stays there, and the rest head for
    /// the minimum that is left, which costs one more solve with the same factor.
    fn follow_factor(
        &self,
        solve: impl Fn(&mut [f64]),
        mut direction: Vec<f64>,
    ) -> Result<Vec<Coordinate>> {
        let (mut moved, size) = (self.free.clone(), self.free.len());
        solve(&mut direction);
        let most = if size > 500 { MOST_CORNERS } else { size };
        // Each held coordinate, and how the others answer a push on it.
        let mut held: Vec<(usize, Vec<f64>)> = Vec::new();
        loop {
            self.context.check()?;
            let reaches = moved.iter().zip(&direction).map(|(c, &rate)| c.reach(rate)).enumerate();
            let first =
                reaches.filter(|(_, reach)| reach.0 < 1.0).min_by(|a, b| a.1.0.total_cmp(&b.1.0));
            let length = first.map_or(1.0, |(_, reach)| reach.0);
            moved.iter_mut().zip(&direction).for_each(|(c, rate)| c.change += length * rate);
            let Some((stopped, (_, change))) = first else { return Ok(moved) };
            moved[stopped].change = change;
            if held.len() >= most {
                return Ok(moved);
            }

            let mut answer = vec![0.0; size];
            answer[stopped] = 1.0;
            solve(&mut answer);
            for (other, theirs) in &held {
                let share = theirs[stopped] / theirs[*other];
                add_scaled(&mut answer, -share, theirs);
            }
            held.iter().for_each(|(other, _)| answer[*other] = 0.0);
            if !(answer[stopped] > 0.0 && answer[stopped].is_finite()) {
                return Ok(moved);
            }
            let share = direction[stopped] / answer[stopped];
            direction
                .iter_mut()
                .zip(&answer)
                .for_each(|(d, a)| *d = (1.0 - length) * (*d - share * a));
            direction[stopped] = 0.0;
            held.push((stopped, answer));
        }
    }

    /// Takes as much of a conjugate-gradient step as gains. Up to the first corner, any part does.
    fn follow_products(
        &mut self,
        downhill: &[f64],
        rough: Option<Inverse>,
        accuracy: f64,
        has_stalled: &mut bool,
    ) -> Result<(Vec<Coordinate>, f64)> {
        let scale = jacobi(self.free.iter().map(|c| c.curvature).collect());
        let Step { change: direction, is_complete, .. } = conjugate_gradient::solve(
            |x| self.multiply(x),
            |x| match &rough {
                Some(Inverse { apply, .. }) => {
                    apply(x);
                    Ok(())
                }
                None => scale(x),
            },
            downhill,
            accuracy,
            if rough.is_some() { MOST_PRECONDITIONED_PRODUCTS } else { MOST_PRODUCTS },
        )?;
        *has_stalled |= !is_complete;
        let reaches: Vec<_> = self.free.iter().zip(&direction).map(|(c, &d)| c.reach(d)).collect();
        let first = reaches.iter().fold(1.0, |first, reach| reach.0.min(first));
        let lengths = (0..8).map(|step| 0.25f64.powi(step)).filter(|&length| length > first);
        for length in lengths.chain([first]) {
            let mut moved = self.free.clone();
            for ((c, rate), &(reach, change)) in moved.iter_mut().zip(&direction).zip(&reaches) {
                c.change = if reach <= length { change } else { c.change + length * rate };
            }
            let gain = self.gain(&moved, downhill)?;
            if gain > 0.0 {
                return Ok((moved, gain));
            }
        }
        Ok((Vec::new(), 0.0))
    }

    fn multiply(&mut self, vector: &[f64]) -> Result<Vec<f64>> {
        let mut product = match self.hessian.product(&self.indices, vector)? {
            Some(product) => product,
            None => self.product_by_shifts(vector)?,
        };
        for ((entry, c), amount) in product.iter_mut().zip(&self.free).zip(vector) {
            *entry += c.ridge * amount;
        }
        Ok(product)
    }
}
