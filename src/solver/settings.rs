//! The penalty and the limits of a fit, as users state them.

use super::penalty::UNBOUNDED;
use super::plan::{LossKind, PenaltyKind, Shape, Size};
use super::{Design, Intercept, Penalty};
use crate::error::{Result, ensure_non_negative, ensure_parameter, ensure_positive, ensure_size};

/// Beyond this weight, a coefficient is zero to all intents.
const HEAVIEST: f64 = 1e290;

/// The objective is `c · loss + Σ factor · (l1_ratio · |w| + (1 - l1_ratio) · w² / 2)`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings<'a> {
    /// Infinity means no penalty.
    pub c: f64,
    pub l1_ratio: f64,
    /// A factor for each feature, or nothing if all are one.
    pub factors: &'a [f64],
    /// The lowest and highest coefficient of each feature, or nothing if all are free.
    pub bounds: &'a [(f64, f64)],
    /// The objective ends within `tol²` of its minimum, relatively.
    pub tol: f64,
    pub max_iter: usize,
}

impl Settings<'_> {
    /// Without factors or bounds.
    pub fn plain(c: f64, l1_ratio: f64, tol: f64, max_iter: usize) -> Self {
        Self { c, l1_ratio, factors: &[], bounds: &[], tol, max_iter }
    }

    pub(super) fn factor(&self, column: usize) -> f64 {
        self.factors.get(column).copied().unwrap_or(1.0)
    }

    pub(super) fn bound(&self, column: usize) -> (f64, f64) {
        self.bounds.get(column).copied().unwrap_or(UNBOUNDED)
    }

    /// The shape of a first fit with these settings.
    pub fn shape(&self, size: Size, loss: LossKind) -> Shape {
        let unpenalised = self.factors.iter().filter(|&&factor| factor == 0.0).count();
        let bounded = self.bounds.iter().filter(|&&bound| bound != UNBOUNDED).count();
        let penalty = match self.l1_ratio {
            _ if self.c.is_infinite() || unpenalised == size.columns => PenaltyKind::Absent,
            0.0 => PenaltyKind::Ridge,
            _ => PenaltyKind::Lasso,
        };
        let (max_iter, labellings, may_sweep, has_near_start) = (self.max_iter, 1, true, false);
        Shape {
            size,
            loss,
            penalty,
            unpenalised,
            bounded,
            max_iter,
            labellings,
            may_sweep,
            has_near_start,
        }
    }

    /// The penalty in the coordinates of `design`, divided by `c`.
    pub(super) fn penalty(&self, design: &Design) -> Result<Penalty> {
        self.check(design.features())?;
        let intercept = match design.intercept {
            Intercept::Absent => None,
            Intercept::Free => Some((1.0, 0.0)),
            Intercept::Penalised(constant) => {
                ensure_positive("intercept_scaling", constant)?;
                Some((constant.recip(), 1.0))
            }
        };
        let scales = &design.scaling.scales;
        let factors = self.factors.iter().copied().chain(std::iter::repeat(1.0));
        let terms = scales.iter().copied().zip(factors).chain(intercept);
        let weights = |share: f64, is_squared: bool| {
            let strength = (share / self.c).min(HEAVIEST);
            let weight = |(scale, factor): (f64, f64)| {
                (strength * factor * scale * if is_squared { scale } else { 1.0 }).min(HEAVIEST)
            };
            terms.clone().map(weight).collect::<Vec<_>>().repeat(design.scores)
        };
        let scaled =
            self.bounds.iter().zip(scales).map(|((low, high), scale)| (low / scale, high / scale));
        let free = intercept.filter(|_| !self.bounds.is_empty()).map(|_| UNBOUNDED);
        Ok(Penalty {
            lasso: weights(self.l1_ratio, false),
            ridge: weights(1.0 - self.l1_ratio, true),
            bounds: scaled.chain(free).collect::<Vec<_>>().repeat(design.scores),
        })
    }

    pub(super) fn check(&self, features: usize) -> Result<()> {
        let Self { c, l1_ratio, factors, bounds, tol, .. } = *self;
        ensure_parameter("C", "above zero", c, c > 0.0)?;
        ensure_parameter("l1_ratio", "between 0 and 1", l1_ratio, (0.0..=1.0).contains(&l1_ratio))?;
        ensure_non_negative("tol", tol)?;
        for (what, len) in [("the penalty factors", factors.len()), ("the bounds", bounds.len())] {
            ensure_size(what, len, if len == 0 { 0 } else { features })?;
        }
        factors.iter().try_for_each(|&factor| ensure_non_negative("a penalty factor", factor))?;
        bounds.iter().try_for_each(|&(low, high)| {
            let holds = low <= high && low < f64::INFINITY && high > f64::NEG_INFINITY;
            ensure_parameter("a lower bound", "no more than its upper bound", low, holds)
        })
    }
}
