//! Tests and intervals from the profile of Firth's penalised likelihood (Heinze and Schemper 2002).
//!
//! A term's profile is the least objective with that term held. The root of twice its rise above the
//! optimum is about standard normal, even under separation, where Wald's z is not. The penalty is
//! always that of the whole model.

use super::firth::{Descent, Held, Point, descend};
use super::likelihood::Likelihood;
use super::scatter::Scatter;
use crate::error::{Error, Result};
use crate::linalg::{add_scaled, dot};

const MOST_STEPS: usize = 200;
/// A descent that has no more than this to gain knows the objective to about seven places.
const SETTLED: f64 = 1e-6;
/// A Newton step from a root this near its target leaves about the square of that.
const NEAR: f64 = 1e-3;

pub(super) struct Profiles<'a, 'b> {
    likelihood: &'a Likelihood<'b>,
    pub best: Descent,
    /// The root at the ends of an interval.
    quantile: f64,
    scatter: Scatter<'a, 'b>,
    /// The other minima that are low enough to belong in the intervals.
    rivals: Vec<Descent>,
}

impl<'a, 'b> Profiles<'a, 'b> {
    /// Checks that `at` is the optimum, and takes it there to full precision.
    pub fn new(
        likelihood: &'a Likelihood<'b>,
        at: Vec<f64>,
        quantile: f64,
    ) -> Result<Option<Self>> {
        let Some(given) = Point::new(likelihood, at, f64::INFINITY)? else { return Ok(None) };
        let highest = given.value - 1e-6 * (given.loss + 1.0);
        let best = descend(likelihood, given, Held::Nothing, 1e-18, MOST_STEPS)?;
        if best.least() < highest || best.gain > SETTLED {
            return Err(Error::NotAtOptimum);
        }
        let scatter = Scatter::new(likelihood, &best.point, quantile.max(2.0))?;
        let minima = scatter.minima(best.clone(), Held::Nothing)?;
        let mut profiles = Self { likelihood, best, quantile, scatter, rivals: Vec::new() };
        for other in minima {
            if profiles.root(&other)? < quantile && other.point.at != profiles.best.point.at {
                profiles.rivals.push(other);
            }
        }
        Ok(Some(profiles))
    }

    /// The least objective on the line through `at` along which the log odds change by a
    /// `constant`, or NaN if none is found.
    pub fn null(&self, at: Vec<f64>, constant: Option<&[f64]>) -> Result<f64> {
        let Some(start) = Point::new(self.likelihood, at, f64::INFINITY)? else {
            return Ok(f64::NAN);
        };
        let Some(direction) = constant else { return Ok(start.value) };
        let end = descend(self.likelihood, start, Held::AllBut(direction), 1e-12, MOST_STEPS)?;
        Ok(if end.gain <= SETTLED { end.least() } else { f64::NAN })
    }

    /// The signed root of the likelihood ratio against a `term` of zero, and the term's least and
    /// greatest values at which that root would be the quantile. What is not found is NaN.
    ///
    /// The test and the interval share the minima that they find, so that one does not contradict
    /// the other.
    pub fn test(&self, term: &[f64]) -> Result<[f64; 3]> {
        let estimate = dot(term, &self.best.point.at);
        let mut zero = None;
        for minimum in std::iter::once(&self.best).chain(&self.rivals) {
            zero = lower(zero, self.at_zero(term, minimum)?);
        }
        let mut zero = zero.map(|zero| self.lowest(Held::Combination(term), zero)).transpose()?;
        let root = zero.as_ref().map_or(Ok(f64::NAN), |zero| self.root(zero))?;
        let inside = zero.as_ref().filter(|_| root < self.quantile);
        let (inner, last) = self.farthest_end(term, -estimate.signum(), inside)?;
        if inside.is_none() && inner * estimate < 0.0 {
            zero = lower(zero, self.at_zero(term, &last)?);
        }
        let (outer, _) = self.farthest_end(term, estimate.signum(), None)?;
        let z = zero.map_or(Ok(f64::NAN), |zero| self.root(&zero))?.copysign(estimate);
        Ok(if estimate.is_sign_positive() { [z, inner, outer] } else { [z, outer, inner] })
    }

    /// The likelihood ratio against these `parameters` all being zero, or NaN if it is not found.
    pub fn joint_test(&self, parameters: &[usize]) -> Result<f64> {
        let (held, mut zero) = (Held::Parameters(parameters), None);
        let minima = std::iter::once(&self.best).chain(&self.rivals);
        let starts = minima.map(|minimum| minimum.point.without(held, minimum.target()));
        for at in starts.chain([vec![0.0; self.best.point.at.len()]]) {
            let Some(start) = Point::new(self.likelihood, at, f64::INFINITY)? else { continue };
            let end = descend(self.likelihood, start, held, 1e-3 * SETTLED, MOST_STEPS)?;
            zero = lower(zero, Some(end).filter(|end| end.gain <= SETTLED));
        }
        zero.map_or(Ok(f64::NAN), |zero| Ok(self.root(&self.lowest(held, zero)?)?.powi(2)))
    }

    /// The lowest minimum that agrees with this `known` one in what is `held`.
    fn lowest(&self, held: Held, known: Descent) -> Result<Descent> {
        let least = known.least();
        let lowest = self.scatter.minima(known, held)?.swap_remove(0);
        if lowest.least() == least {
            return Ok(lowest);
        }
        descend(self.likelihood, lowest.point, held, 1e-3 * SETTLED, MOST_STEPS)
    }

    /// Follows one valley after another to its [`Self::end`], until none is lower there.
    fn farthest_end(
        &self,
        term: &[f64],
        side: f64,
        inside: Option<&Descent>,
    ) -> Result<(f64, Descent)> {
        let reach = |here: &Descent| side * dot(term, &here.point.at);
        let known = inside.into_iter().chain(&self.rivals).chain([&self.best]);
        let mut from =
            known.max_by(|a, b| reach(a).total_cmp(&reach(b))).unwrap_or(&self.best).clone();
        for _ in 0..MOST_STEPS {
            let (value, last) = self.end(term, side, from)?;
            from = self.lowest(Held::Combination(term), last)?;
            if value.is_nan() || self.root(&from)? >= self.quantile - 2.0 * NEAR {
                return Ok((value, from));
            }
        }
        Ok((f64::NAN, from))
    }

    fn at_zero(&self, term: &[f64], from: &Descent) -> Result<Option<Descent>> {
        let mut here = from.clone();
        for _ in 0..MOST_STEPS {
            match self.towards(term, &here, 0.0, SETTLED)? {
                Some((there, false)) => here = there,
                arrived => return Ok(arrived.map(|end| end.0).filter(|end| end.gain <= SETTLED)),
            }
        }
        Ok(None)
    }

    /// The value of a `term` on one `side` at which the root is the quantile, and the last point
    /// tried. It lies beyond `here`, which is inside the interval.
    ///
    /// The root is nearly linear in the term, so this is Newton's method on it, within a bracket.
    fn end(&self, term: &[f64], side: f64, mut here: Descent) -> Result<(f64, Descent)> {
        let (estimate, wanted) = (dot(term, &self.best.point.at), self.quantile);
        let error = dot(term, &self.best.point.solve(Held::Nothing, term)).sqrt();
        let (mut low, mut high) = (side * (dot(term, &here.point.at) - estimate), f64::INFINITY);
        let mut miss = wanted - self.root(&here)?;
        let mut next = low + miss * error;
        for _ in 0..MOST_STEPS {
            let tolerance = (1e-2 * miss * miss).clamp(SETTLED, 1e-2);
            let value = estimate + side * next;
            let Some((there, _)) = self.towards(term, &here, value, tolerance)? else { break };
            let (point, root) = (&there.point, self.root(&there)?);
            let distance = side * (dot(term, &point.at) - estimate);
            let slope = side * dot(&point.gradient, &point.tangent(term)) / root;
            miss = wanted - root;
            let newton = distance + miss / slope;
            if miss.abs() <= NEAR && there.gain <= SETTLED {
                let is_sound = slope > 0.0 && (newton - distance).abs() <= 0.1 * distance;
                return Ok((estimate + side * if is_sound { newton } else { distance }, there));
            } else if miss.abs() * wanted > 4.0 * there.gain {
                *(if miss > 0.0 { &mut low } else { &mut high }) = distance;
            }
            if low >= (1.0 - 1e-4) * high && miss > NEAR {
                // That end of the bracket was only a local minimum.
                high = f64::INFINITY;
            }
            next = match () {
                () if low < newton && newton < high.min(3.0 * distance) => newton,
                () if high.is_infinite() => 2.0 * distance,
                () => f64::midpoint(low, high),
            };
            here = there;
        }
        Ok((f64::NAN, here))
    }

    /// Fails if `here` is clearly better than the fit, which is then only a local optimum.
    fn root(&self, here: &Descent) -> Result<f64> {
        if here.point.value < self.best.least() - 1e-3 {
            return Err(Error::NotAtOptimum);
        }
        Ok((2.0 * (here.least() - self.best.least())).max(0.0).sqrt())
    }

    /// Moves `term` to `value`, or a part of the way if the information vanishes there, and lets the
    /// other parameters settle. Also returns whether it went all the way.
    fn towards(
        &self,
        term: &[f64],
        from: &Descent,
        value: f64,
        tolerance: f64,
    ) -> Result<Option<(Descent, bool)>> {
        let (origin, tangent) = (from.target(), from.point.tangent(term));
        for halvings in 0..40 {
            let mut at = origin.clone();
            add_scaled(&mut at, (value - dot(term, &origin)) * 0.5_f64.powi(halvings), &tangent);
            if let Some(start) = Point::new(self.likelihood, at, f64::INFINITY)? {
                let held = Held::Combination(term);
                let end = descend(self.likelihood, start, held, tolerance, MOST_STEPS)?;
                return Ok(Some((end, halvings == 0)));
            }
        }
        Ok(None)
    }
}

fn lower(a: Option<Descent>, b: Option<Descent>) -> Option<Descent> {
    a.into_iter().chain(b).min_by(|a, b| a.least().total_cmp(&b.least()))
}
