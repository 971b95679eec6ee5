//! The part of the objective that treats each coordinate on its own.

use super::{Design, Intercept};

pub(super) const UNBOUNDED: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

/// `Σ lasso[i] · |x[i]| + ridge[i] · x[i]² / 2`, with each `x[i]` kept within its bounds.
#[derive(Debug, Clone)]
pub(crate) struct Penalty {
    pub lasso: Vec<f64>,
    pub ridge: Vec<f64>,
    /// The lowest and highest value of each coordinate, or nothing if all are free.
    pub bounds: Vec<(f64, f64)>,
}

/// One coordinate's lasso weight and bounds: where its penalty has corners.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Corners {
    pub lasso: f64,
    pub low: f64,
    pub high: f64,
}

impl Penalty {
    pub fn corners(&self, i: usize) -> Corners {
        let (low, high) = self.bounds.get(i).copied().unwrap_or(UNBOUNDED);
        Corners { lasso: self.lasso[i], low, high }
    }

    pub fn has_corners(&self, i: usize) -> bool {
        self.lasso[i] > 0.0 || self.corners(i).is_bounded()
    }

    pub fn has_lasso(&self) -> bool {
        self.lasso.iter().any(|&weight| weight > 0.0)
    }

    pub fn is_smooth(&self) -> bool {
        !(0..self.lasso.len()).any(|i| self.has_corners(i))
    }

    /// Whether the coordinate can move without end in the direction of `sign`, at no cost.
    pub fn is_open(&self, i: usize, sign: f64) -> bool {
        let Corners { lasso, low, high } = self.corners(i);
        lasso + self.ridge[i] == 0.0 && if sign < 0.0 { low } else { high }.is_infinite()
    }

    pub fn value(&self, point: &[f64]) -> f64 {
        let terms = point.iter().zip(self.lasso.iter().zip(&self.ridge));
        terms.map(|(x, (lasso, ridge))| lasso * x.abs() + 0.5 * ridge * x * x).sum()
    }

    /// Unless a column has corners, the best sum of its coefficients over the scores is zero.
    /// Newton steps keep that sum as it starts, and coordinate descent lets it drift.
    pub fn centred(&self, mut point: Vec<f64>, design: &Design) -> Vec<f64> {
        let (scores, width) = (design.scores, design.width());
        let penalised = width - usize::from(design.intercept == Intercept::Free);
        for column in (0..penalised).filter(|&j| scores > 1 && !self.has_corners(j)) {
            let sum: f64 = point[column..].iter().step_by(width).sum();
            if sum.abs() > 1e-12 {
                point[column..].iter_mut().step_by(width).for_each(|x| *x -= sum / scores as f64);
            }
        }
        point
    }

    /// Moves each coordinate to the nearest value within its bounds.
    pub fn confine(&self, point: &mut [f64]) {
        point.iter_mut().zip(&self.bounds).for_each(|(x, &(low, high))| *x = x.max(low).min(high));
    }
}

impl Corners {
    pub fn is_bounded(self) -> bool {
        self.low.is_finite() || self.high.is_finite()
    }

    /// Whether the penalty is smooth around `x`.
    pub fn is_free(self, x: f64) -> bool {
        (x != 0.0 || self.lasso == 0.0) && self.low < x && x < self.high
    }

    /// The slope of the objective at `x`, given that of its smooth part. At a corner it is the
    /// slope of the downhill side, or zero if there is none.
    #[inline]
    pub fn residual(self, x: f64, slope: f64) -> f64 {
        let upward = slope + if x >= 0.0 { self.lasso } else { -self.lasso };
        let downward = slope + if x > 0.0 { self.lasso } else { -self.lasso };
        // At most one side is downhill. Signs come at random, so a branch on them would be slow.
        let upward = if x < self.high { upward.min(0.0) } else { 0.0 };
        let downward = if x > self.low { downward.max(0.0) } else { 0.0 };
        if slope.is_nan() { slope } else { upward + downward }
    }

    /// The first corner beyond `x` in the direction of `sign`, or infinity.
    pub fn next(self, x: f64, sign: f64) -> f64 {
        let zero_is_ahead = self.lasso > 0.0 && x != 0.0 && (x < 0.0) != (sign < 0.0);
        match sign < 0.0 {
            true if zero_is_ahead => self.low.max(0.0),
            true => self.low,
            false if zero_is_ahead => self.high.min(0.0),
            false => self.high,
        }
    }

    /// What a `step` from `x` adds to the L1 part, exactly unless the sign changes.
    pub fn lasso_change(self, x: f64, step: f64) -> f64 {
        let keeps_sign = x != 0.0 && (x < 0.0) == (x + step < 0.0);
        self.lasso * if keeps_sign { x.signum() * step } else { (x + step).abs() - x.abs() }
    }
}
