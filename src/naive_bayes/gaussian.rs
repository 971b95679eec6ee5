//! A normal distribution for each class and feature.

use std::f64::consts::PI;

use super::posterior::{Part, Posterior, Priors};
use super::{Densities, class_priors};
use crate::error::{Error, Result, ensure_non_negative, ensure_size};
use crate::linalg::{Moment, Moments};
use crate::matrix::{Dataset, Matrix};
use crate::memory::{collected, ensure_memory};
use crate::response::{Respond, Response};
use crate::runtime::Context;
use crate::simd::*;

/// The settings of [`GaussianNb`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct GaussianNbParams {
    /// The probability of each class, if not its share of the data.
    pub priors: Option<Vec<f64>>,
    /// This share of the largest feature variance is added to every variance.
    pub var_smoothing: f64,
    /// No standard deviation is left below this.
    pub min_std: f64,
}

impl Default for GaussianNbParams {
    fn default() -> Self {
        Self { priors: None, var_smoothing: 1e-9, min_std: 0.0 }
    }
}

/// Gaussian naive Bayes, as scikit-learn defines it.
#[derive(Debug, Clone)]
pub struct GaussianNb {
    means: Vec<f64>,
    variances: Vec<f64>,
    priors: Priors,
    pub(super) densities: Gaussians,
}

impl GaussianNb {
    /// Fits the model in one pass over the data.
    pub fn fit(data: &Dataset, params: &GaussianNbParams, context: &Context) -> Result<Self> {
        let priors = class_priors(params.priors.as_deref(), &data.class_totals())?;
        let moments = Moments::of(data, true, context)?;
        let fit = Smoothed::new(&moments, params.var_smoothing, params.min_std)?;
        Self::new(fit.means, fit.variances, priors)
    }

    pub(crate) fn new(means: Vec<f64>, variances: Vec<f64>, priors: Vec<f64>) -> Result<Self> {
        let priors = Priors::new(priors)?;
        let densities = Gaussians::new(&means, &variances, means.len() / priors.chances.len())?;
        Ok(Self { means, variances, priors, densities })
    }

    /// The mean of each feature, class after class.
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// The smoothed variance of each feature, class after class.
    pub fn variances(&self) -> &[f64] {
        &self.variances
    }

    /// The probability of each class.
    pub fn priors(&self) -> &[f64] {
        &self.priors.chances
    }

    /// Each cell's log density, shaped (rows, classes, features). A missing cell has zero.
    pub fn feature_log_likelihood(&self, x: &Matrix, context: &Context) -> Result<Vec<f64>> {
        Posterior::new(&[Part::whole(&self.densities)], &self.priors, x)?.explain(context)
    }
}

impl Respond for GaussianNb {
    fn width(&self, response: Response) -> usize {
        self.priors.width(response)
    }

    fn respond(
        &self,
        x: &Matrix,
        response: Response,
        out: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        let parts = [Part::whole(&self.densities)];
        Posterior::new(&parts, &self.priors, x)?.respond(response, out, context)
    }
}

/// The means and variances that the model uses, class after class.
#[cfg_attr(not(feature = "python"), expect(dead_code, reason = "only Python asks for it"))]
pub(crate) struct Smoothed {
    pub means: Vec<f64>,
    pub variances: Vec<f64>,
    /// What smoothing added to every variance.
    pub epsilon: f64,
    /// Columns that vary, but by less than `epsilon`.
    pub erased: Vec<usize>,
}

impl Smoothed {
    pub fn new(moments: &Moments, var_smoothing: f64, min_std: f64) -> Result<Self> {
        ensure_non_negative("var_smoothing", var_smoothing)?;
        ensure_non_negative("min_std", min_std)?;
        ensure_memory("the means and variances", &[2 * moments.cells.len() + 5 * moments.columns])?;
        moments.ensure_finite()?;
        let pooled = moments.pooled();
        let epsilon =
            var_smoothing * pooled.iter().map(|moment| moment.variance).fold(0.0, f64::max);
        let never_seen = Moment { weight: 0.0, mean: 0.0, variance: 1.0 };
        let (means, variances): (Vec<_>, Vec<_>) =
            (moments.cells.iter().zip(pooled.iter().cycle()))
                .map(|(own, pooled)| {
                    [own, pooled].into_iter().find(|m| m.weight > 0.0).unwrap_or(&never_seen)
                })
                .map(|moment| (moment.mean, (moment.variance + epsilon).max(min_std * min_std)))
                .unzip();
        if variances.iter().any(|variance| variance.is_infinite()) {
            return Err(Error::Overflow { what: "the smoothed variance" });
        }
        let is_erased =
            |&column: &usize| pooled[column].variance > 0.0 && pooled[column].variance < epsilon;
        Ok(Self {
            means,
            variances,
            epsilon,
            erased: (0..pooled.len()).filter(is_erased).collect(),
        })
    }
}

/// The log density is `peak - ((x - mean) · scale)²`.
#[derive(Debug, Clone, Copy)]
struct Normal {
    mean: f64,
    scale: f64,
    peak: f64,
}

#[derive(Debug, Clone)]
pub(super) struct Gaussians {
    normals: Vec<Normal>,
    /// The sum of each class's peaks.
    peaks: Vec<f64>,
    features: usize,
}

impl Gaussians {
    fn new(means: &[f64], variances: &[f64], features: usize) -> Result<Self> {
        ensure_size("the table of variances", variances.len(), means.len())?;
        let is_sound = |(mean, variance): (&f64, &f64)| {
            mean.is_finite() && (0.0..f64::INFINITY).contains(variance)
        };
        if features == 0 || !means.iter().zip(variances).all(is_sound) {
            return Err(Error::CorruptModel(
                "a mean or a variance is missing, negative or not finite",
            ));
        }
        let normal = |(&mean, variance): (&f64, &f64)| {
            // Without variance this is the limit of ever narrower bells.
            let scale = (0.5 / variance.max(f64::MIN_POSITIVE)).sqrt();
            Normal { mean, scale, peak: (scale / PI.sqrt()).ln() }
        };
        let normals = collected("the densities", means.iter().zip(variances).map(normal))?;
        let peaks = normals
            .chunks_exact(features)
            .map(|class| class.iter().map(|n| n.peak).sum())
            .collect();
        Ok(Self { normals, peaks, features })
    }

    #[inline(always)]
    fn class(&self, class: usize) -> &[Normal] {
        &self.normals[class * self.features..][..self.features]
    }
}

#[inline(always)]
fn sum_of_squares<S: Simd>(simd: S, normals: &[Normal], panel: &[Lanes]) -> Vector<S> {
    #[inline(always)]
    fn add<S: Simd>(sum: Vector<S>, normal: &Normal, x: &Lanes) -> Vector<S> {
        let z = (x.get(sum.simd) - normal.mean) * normal.scale;
        z.mul_add(z, sum)
    }
    let ((normal_runs, last_normals), (runs, last)) =
        (normals.as_chunks::<3>(), panel.as_chunks::<3>());
    let mut sums = [splat(simd, 0.0); 3];
    for (normals, run) in normal_runs.iter().zip(runs) {
        for turn in 0..3 {
            sums[turn] = add(sums[turn], &normals[turn], &run[turn]);
        }
    }
    for (normal, x) in last_normals.iter().zip(last) {
        sums[0] = add(sums[0], normal, x);
    }
    sums[0] + (sums[1] + sums[2])
}

#[inline(always)]
fn log_density_with_gaps<S: Simd>(simd: S, normals: &[Normal], panel: &[Lanes]) -> Vector<S> {
    let mut sum = splat(simd, 0.0);
    for (normal, x) in normals.iter().zip(panel) {
        let z = (x.get(simd) - normal.mean) * normal.scale;
        sum += z.is_nan().select(splat(simd, 0.0), z.mul_add(-z, normal.peak));
    }
    sum
}

impl Densities for Gaussians {
    fn n_classes(&self) -> usize {
        self.peaks.len()
    }

    fn n_features(&self) -> usize {
        self.features
    }

    fn cycles(&self) -> usize {
        1
    }

    fn log_density(&self, class: usize, feature: usize, value: f64) -> f64 {
        let Normal { mean, scale, peak } = self.class(class)[feature];
        peak - ((value - mean) * scale).powi(2)
    }

    /// Factors the difference of squares, so that what the classes share cancels exactly.
    fn log_ratio(&self, class: usize, other: usize, feature: usize, value: f64) -> f64 {
        let (a, b) = (self.class(class)[feature], self.class(other)[feature]);
        let (narrow, wide) = if a.scale > b.scale { (a, b) } else { (b, a) };
        let sum = (value - a.mean) * a.scale + (value - b.mean) * b.scale;
        let gap = (value - narrow.mean) * (narrow.scale - wide.scale)
            + (wide.mean - narrow.mean) * wide.scale;
        let sign = if a.scale > b.scale { 1.0 } else { -1.0 };
        a.peak - b.peak - sign * gap * sum
    }

    fn add_to(&self, tile: &Panels, joint: &mut Panels) {
        vectorized!(simd => {
            for group in 0..tile.groups() {
                tile.look_ahead(group);
                let panel = tile.group(group);
                for (class, joint) in joint.group_mut(group).iter_mut().enumerate() {
                    let mut sum = -sum_of_squares(simd, self.class(class), panel) + self.peaks[class];
                    if sum.is_nan().any_true() {
                        sum = sum.is_nan().select(log_density_with_gaps(simd, self.class(class), panel), sum);
                    }
                    joint.add(sum);
                }
            }
        });
    }
}
