//! Kernel functions.

use crate::error::{Error, Result, ensure_non_negative, ensure_parameter};
use crate::linalg::Moment;
use crate::matrix::Matrix;
use crate::runtime::{Context, spans};
use crate::simd::*;

/// The similarity of two rows `x` and `y`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each formula documents its fields")]
pub enum Kernel {
    /// `x · y`
    Linear,
    /// `(gamma · x · y + coef0)^degree`
    Polynomial { gamma: f64, coef0: f64, degree: u32 },
    /// `exp(-gamma · ‖x - y‖²)`, computed to eleven digits.
    Rbf { gamma: f64 },
    /// `tanh(gamma · x · y + coef0)`
    Sigmoid { gamma: f64, coef0: f64 },
    /// The matrix holds kernel values, with a column for each training row.
    Precomputed,
}

impl Kernel {
    /// The dot product, without the linear kernel's short cuts, which need weights that sum to zero.
    pub(super) const PRODUCT: Self = Self::Polynomial { gamma: 1.0, coef0: 0.0, degree: 1 };

    /// scikit-learn's `gamma="scale"`: one over the number of columns times the variance of all cells.
    pub fn scaled_gamma(x: &Matrix, context: &Context) -> Result<f64> {
        let (mut all, mut scratch) = (Moment::default(), Vec::new());
        for rows in
            spans(0..x.rows(), if x.thinly_filled().is_some() { 1 } else { tile_rows(x.columns()) })
        {
            context.check()?;
            let values = match x.thinly_filled() {
                Some(sparse) => sparse.row(x.stored_row(rows.start)).1,
                None => x.read_rows(rows.clone(), &mut scratch),
            };
            let zeros = Moment::of_value(0.0, (rows.len() * x.columns() - values.len()) as f64);
            all = all.merge(Moment::of_values(values).merge(zeros));
        }
        if !all.variance.is_finite() {
            x.ensure_finite(0..x.rows(), false)?;
            return Err(Error::Overflow { what: "the variance of X" });
        }
        Ok(if all.variance.is_normal() { (x.columns() as f64 * all.variance).recip() } else { 1.0 })
    }

    pub(super) fn check(self) -> Result<()> {
        match self {
            Self::Polynomial { gamma, coef0, .. } | Self::Sigmoid { gamma, coef0 } => {
                ensure_parameter("coef0", "finite", coef0, coef0.is_finite())?;
                ensure_non_negative("gamma", gamma)
            }
            Self::Rbf { gamma } => ensure_non_negative("gamma", gamma),
            Self::Linear | Self::Precomputed => Ok(()),
        }
    }

    /// The same kernel with another `gamma`, if it has one.
    pub(super) fn with_gamma(mut self, new: f64) -> Self {
        if let Self::Polynomial { gamma, .. } | Self::Rbf { gamma } | Self::Sigmoid { gamma, .. } =
            &mut self
        {
            *gamma = new;
        }
        self
    }

    pub(super) fn needs_distances(self) -> bool {
        matches!(self, Self::Rbf { .. })
    }

    /// Turns dot products, or squared distances if it needs those, into kernel values.
    pub(super) fn apply(self, values: &mut Panels) {
        vectorized!(simd => {
            for group in 0..values.groups() {
                let values = values.group_mut(group);
                match self {
                    Self::Linear | Self::Precomputed => {}
                    Self::Rbf { gamma } => {
                        let factor = -gamma * std::f64::consts::LOG2_E;
                        // Two at a time, because one power is too long a chain to fill the core.
                        let (pairs, last) = values.as_chunks_mut();
                        for [a, b] in pairs {
                            let first = coarse_exp2(a.get(simd) * factor);
                            b.set(coarse_exp2(b.get(simd) * factor));
                            a.set(first);
                        }
                        for value in last {
                            value.set(coarse_exp2(value.get(simd) * factor));
                        }
                    }
                    Self::Polynomial { gamma, coef0, degree } => {
                        for value in values {
                            value.set(power(value.get(simd).mul_add(gamma, coef0), degree));
                        }
                    }
                    Self::Sigmoid { gamma, coef0 } => {
                        for value in values {
                            value.set(tanh(value.get(simd).mul_add(gamma, coef0)));
                        }
                    }
                }
            }
        });
    }
}

#[inline(always)]
fn power<S: Simd>(mut base: Vector<S>, mut exponent: u32) -> Vector<S> {
    let mut result = splat(base.simd, 1.0);
    while exponent > 0 {
        if exponent % 2 == 1 {
            result *= base;
        }
        (base, exponent) = (base * base, exponent / 2);
    }
    result
}

#[inline(always)]
fn tanh<S: Simd>(x: Vector<S>) -> Vector<S> {
    let decay = exp(x.abs() * -2.0);
    // Near zero the quotient cancels, and the series is exact to rounding.
    let series = (x * x * x).mul_add((x * x).mul_add(2.0 / 15.0, -1.0 / 3.0), x);
    x.abs().simd_lt(3e-3).select(series, ((-decay + 1.0) / (decay + 1.0)).copysign(x))
}
