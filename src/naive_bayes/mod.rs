//! Naive Bayes: a density for each class and feature, multiplied together.
//!
//! Each family of densities implements [`Densities`], and [`posterior`] combines any mixture of
//! them. A NaN cell is missing: it is left out of the fit and adds nothing to a prediction.

pub(crate) mod counting;
#[cfg(feature = "python")]
pub(crate) mod discrete;
pub(crate) mod gaussian;
pub(crate) mod kde;
#[cfg(feature = "python")]
pub(crate) mod mixed;
pub(crate) mod posterior;
pub(crate) mod weighted;

use crate::error::{Error, Result, ensure_non_negative, ensure_parameter, ensure_size};
use crate::simd::Panels;

/// The densities of some features under every class.
pub(crate) trait Densities: Send + Sync {
    fn n_classes(&self) -> usize;

    fn n_features(&self) -> usize;

    /// Roughly what one value costs for one class.
    fn cycles(&self) -> usize;

    /// The log density of a finite value, which is minus infinity where the density is zero.
    fn log_density(&self, class: usize, feature: usize, value: f64) -> f64;

    /// The log density under `class` less that under `other`.
    fn log_ratio(&self, class: usize, other: usize, feature: usize, value: f64) -> f64 {
        self.log_density(class, feature, value) - self.log_density(other, feature, value)
    }

    /// Adds each row's log densities to `joint`, which has a column for each class.
    ///
    /// An infinite cell must leave its row of `joint` not finite.
    fn add_to(&self, tile: &Panels, joint: &mut Panels) {
        for feature in 0..tile.columns() {
            for row in (0..tile.rows()).filter(|&row| !tile.cell(row, feature).is_nan()) {
                let value = tile.cell(row, feature);
                for class in 0..joint.columns() {
                    *joint.cell_mut(row, class) += if value.is_finite() {
                        self.log_density(class, feature, value)
                    } else {
                        f64::NAN
                    };
                }
            }
        }
    }
}

/// The given priors, checked, or else each class's share of the total weight.
pub(crate) fn class_priors(given: Option<&[f64]>, totals: &[f64]) -> Result<Vec<f64>> {
    let total: f64 = totals.iter().sum();
    if total == 0.0 {
        return Err(Error::NoWeight);
    }
    let Some(priors) = given else {
        return Ok(totals.iter().map(|weight| weight / total).collect());
    };
    ensure_size("the array of priors", priors.len(), totals.len())?;
    priors.iter().try_for_each(|&prior| ensure_non_negative("a prior", prior))?;
    let sum: f64 = priors.iter().sum();
    ensure_parameter("the sum of the priors", "1", sum, (sum - 1.0).abs() <= 1.001e-5)?;
    Ok(priors.to_vec())
}
