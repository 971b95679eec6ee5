//! Descents from scattered starts, for the other minima that Firth's objective can have.
//!
//! By the Cauchy-Binet formula, the penalised likelihood is the root of a sum of log-concave terms,
//! one for each set of rows that would determine the parameters. Where the score of some row is
//! uncertain, different sets take the lead in different places, and each place can have a minimum.

use super::firth::{Descent, Held, Point, descend};
use super::likelihood::Likelihood;
use crate::error::Result;
use crate::linalg::add_scaled;

/// The starts of one search. `benches/firth_maxima.py` counts what they miss.
const MOST_STARTS: usize = 96;
/// A search may cost about this many rows times squared parameters in each step, over all starts.
const BUDGET: usize = 1 << 18;
/// There is no search unless an interval can move some row's score by this much.
const LEAST_SWING: f64 = 3.0;
/// Enough to tell minima apart, and to rank them.
const ROUGHLY: f64 = 1e-5;

pub(super) struct Scatter<'a, 'b> {
    likelihood: &'a Likelihood<'b>,
    starts: usize,
}

impl<'a, 'b> Scatter<'a, 'b> {
    /// For minima up to about `reach` standard errors from the `best` point that is known.
    pub fn new(likelihood: &'a Likelihood<'b>, best: &Point, reach: f64) -> Result<Self> {
        let starts = MOST_STARTS.min(BUDGET / (likelihood.data.rows() * best.at.len().pow(2)));
        let is_due = starts > 0 && best.has_looser_score(likelihood, LEAST_SWING / reach)?;
        Ok(Self { likelihood, starts: if is_due { starts } else { 0 } })
    }

    /// The distinct minima that agree with `known` in what is `held`, lowest first.
    pub fn minima(&self, known: Descent, held: Held) -> Result<Vec<Descent>> {
        let (mut rng, mut found) = (fastrand::Rng::with_seed(0), vec![known]);
        for _ in 0..self.starts {
            // A minimum is the likelier to lie beside a better one, the lower it is itself.
            let origin = &found[(rng.f64().powi(2) * found.len() as f64) as usize].point;
            let Some(start) = self.start_near(origin, held, &mut rng)? else { continue };
            let end = descend(self.likelihood, start, held, ROUGHLY, 60)?;
            let is_known = |other: &Descent| {
                other.point.errors_to(&end.point.at) < 0.3 && other.least() < end.least() + 1e-4
            };
            if end.gain <= ROUGHLY && !found.iter().any(is_known) {
                found.insert(found.partition_point(|other| other.least() <= end.least()), end);
            }
        }
        Ok(found)
    }

    /// A point some standard errors from the `origin`, and often a multiple of that, since under
    /// separation the minima lie at very different distances along much the same direction.
    fn start_near(
        &self,
        origin: &Point,
        held: Held,
        rng: &mut fastrand::Rng,
    ) -> Result<Option<Point>> {
        let stretch = if rng.bool() { 1.0 } else { 2_f64.powf(5.0 * rng.f64() - 2.0) };
        let spread = 2_f64.powf(4.0 * rng.f64());
        let noise = origin.at.iter().map(|_| spread * (2.0 * rng.f64() - 1.0)).collect();
        let mut step = origin.step_of_errors(noise);
        add_scaled(&mut step, stretch - 1.0, &origin.at);
        let step = origin.without(held, step);
        // The information can vanish that far out.
        for share in [1.0, 0.5, 0.25, 0.125] {
            let mut at = origin.at.clone();
            add_scaled(&mut at, share, &step);
            if let Some(start) = Point::new(self.likelihood, at, f64::INFINITY)? {
                return Ok(Some(start));
            }
        }
        Ok(None)
    }
}
