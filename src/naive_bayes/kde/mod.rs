//! Kernel density estimates whose prediction cost does not grow with the training set.
//!
//! The model is the sorted [`samples`] and their [`bandwidth`]s. Two aids are derived from those: a
//! [`table`] of polynomials answers most queries, and a [`tree`] of moments answers the rest. Both
//! bound their own error, and [`density`] chooses between them.

pub(crate) mod bandwidth;
mod density;
mod gather;
mod reflection;
pub(crate) mod samples;
mod sort;
mod sums;
mod table;
mod tree;

use std::borrow::Cow;

pub use bandwidth::Bandwidth;
use density::Density;
use reflection::Bounds;
use samples::Samples;

use super::{Densities, class_priors, posterior};
use crate::error::{Error, Result, ensure_non_negative, ensure_parameter, ensure_size};
use crate::matrix::{Dataset, Matrix};
use crate::memory::ensure_memory;
use crate::response::{Respond, Response};
use crate::runtime::{Context, is_worth_threads};
use crate::simd::*;

/// The shape of the bump around each training value. Its standard deviation is the bandwidth.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DensityKernel {
    /// The normal density.
    Gaussian,
    /// A parabola that reaches √5 bandwidths.
    Epanechnikov,
    /// A triangle that reaches √6 bandwidths.
    Triangular,
    /// A box that reaches √3 bandwidths.
    Uniform,
}

/// The settings of [`KernelNb`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct KernelNbParams {
    /// How each bandwidth is chosen.
    pub bandwidth: Bandwidth,
    /// A multiplier for every bandwidth.
    pub adjust: f64,
    /// The kernel.
    pub kernel: DensityKernel,
    /// The lowest and highest possible value of each feature. Either may be infinite.
    pub bounds: Option<Vec<[f64; 2]>>,
    /// No density is left below this.
    pub min_density: f64,
    /// The probability of each class, if not its share of the data.
    pub priors: Option<Vec<f64>>,
    /// Each log density is within `rtol · max(1, |exact|)` of the direct sum, which zero selects.
    pub rtol: f64,
}

impl Default for KernelNbParams {
    fn default() -> Self {
        Self {
            bandwidth: Bandwidth::Silverman,
            adjust: 1.0,
            kernel: DensityKernel::Gaussian,
            bounds: None,
            min_density: 0.0,
            priors: None,
            rtol: 1e-9,
        }
    }
}

/// Naive Bayes with a kernel density estimate for each class and feature.
#[derive(Debug, Clone)]
pub struct KernelNb {
    estimate: Estimate<'static>,
    aids: Aids<'static>,
    priors: Vec<f64>,
}

impl KernelNb {
    /// Fits the model. It keeps a sorted copy of the training values.
    pub fn fit(data: &Dataset, params: &KernelNbParams, context: &Context) -> Result<Self> {
        let priors = class_priors(params.priors.as_deref(), &data.class_totals())?;
        let estimate = Estimate::fit(data, params, context)?;
        Ok(Self { aids: estimate.build_aids(context)?, estimate, priors })
    }

    /// The bandwidth of each feature, class after class.
    pub fn bandwidths(&self) -> &[f64] {
        &self.estimate.bandwidths
    }
}

impl Respond for KernelNb {
    fn width(&self, response: Response) -> usize {
        response.width(self.priors.len(), self.priors.len())
    }

    fn respond(
        &self,
        x: &Matrix,
        response: Response,
        out: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        let densities = self.estimate.densities(&self.aids, context)?;
        posterior::respond(&[(&densities, *x)], &self.priors, response, out, context)
    }
}

/// Everything that defines the densities.
#[derive(Debug, Clone)]
pub(crate) struct Estimate<'a> {
    pub samples: Samples<'a>,
    pub bandwidths: Cow<'a, [f64]>,
    pub bounds: Cow<'a, [[f64; 2]]>,
    pub kernel: DensityKernel,
    pub min_density: f64,
    pub rtol: f64,
}

/// The trees and tables of all densities, end to end. They can always be built again.
#[derive(Debug, Clone)]
pub(crate) struct Aids<'a> {
    pub data: Cow<'a, [f64]>,
    pub ends: Cow<'a, [usize]>,
}

impl Estimate<'_> {
    pub fn fit(data: &Dataset, params: &KernelNbParams, context: &Context) -> Result<Self> {
        let unbounded = || vec![[f64::NEG_INFINITY, f64::INFINITY]; data.n_features()];
        let samples = Samples::collect(data, context)?;
        let bandwidths = params.bandwidth.resolve(data, &samples, context)?;
        Ok(Self {
            samples,
            bandwidths: bandwidths.iter().map(|bandwidth| bandwidth * params.adjust).collect(),
            bounds: params.bounds.clone().unwrap_or_else(unbounded).into(),
            kernel: params.kernel,
            min_density: params.min_density,
            rtol: params.rtol,
        })
    }

    fn check(&self) -> Result<()> {
        ensure_non_negative("min_density", self.min_density)?;
        ensure_non_negative("rtol", self.rtol)?;
        ensure_size("the table of bandwidths", self.bandwidths.len(), self.samples.count())?;
        ensure_size("the list of bounds", self.bounds.len(), self.samples.n_features())?;
        for &bandwidth in self.bandwidths.iter() {
            let is_usable = (1e-300..=1e300).contains(&bandwidth);
            ensure_parameter("a bandwidth", "between 1e-300 and 1e300", bandwidth, is_usable)?;
        }
        self.bounds.iter().try_for_each(|&[low, high]| {
            ensure_parameter("a lower bound", "below its upper bound", low, low < high)
        })
    }

    /// The density at `position`, counted class after class, before it has any aids.
    fn plain_density(&self, position: usize) -> Result<Density<'_>> {
        let column = position % self.samples.n_features();
        let (sample, [low, high]) = (self.samples.get(position)?, self.bounds[column]);
        let extremes = [sample.values.first(), sample.values.last()];
        if let Some(&value) =
            extremes.into_iter().flatten().find(|value| !(low..=high).contains(value))
        {
            return Err(Error::OutOfBounds { column, value, low, high });
        }
        Ok(Density::new(sample, self.bandwidths[position], Bounds { low, high }, self))
    }

    pub fn build_aids(&self, context: &Context) -> Result<Aids<'static>> {
        self.check()?;
        let values =
            self.samples.places.iter().fold(0, |sum: usize, place| sum.saturating_add(place[1]));
        ensure_memory("the density tables", &[values / 2])?;
        let (mut data, mut ends) = (Vec::new(), Vec::new());
        context.map_fold(
            is_worth_threads(40 * self.samples.data.len()),
            0..self.samples.count(),
            |position| self.plain_density(position)?.build_aids(),
            |aids| {
                data.extend(aids);
                ends.push(data.len());
            },
        )?;
        Ok(Aids { data: data.into(), ends: ends.into() })
    }

    pub fn densities<'a>(
        &'a self,
        aids: &'a Aids,
        context: &'a Context<'a>,
    ) -> Result<KernelDensities<'a>> {
        self.check()?;
        ensure_size("the list of density tables", aids.ends.len(), self.samples.count())?;
        let starts = std::iter::once(&0).chain(aids.ends.iter());
        let densities = (starts.zip(aids.ends.iter()).enumerate())
            .map(|(position, (&start, &end))| {
                self.plain_density(position)?
                    .with_aids(aids.data.get(start..end).unwrap_or_default())
            })
            .collect::<Result<_>>()?;
        Ok(KernelDensities { densities, features: self.samples.n_features(), context })
    }
}

pub(crate) struct KernelDensities<'a> {
    densities: Vec<Density<'a>>,
    features: usize,
    /// Direct sums can make even one tile slow, so they look for an interruption themselves. They
    /// then give up, and the caller's next check reports it.
    context: &'a Context<'a>,
}

impl Densities for KernelDensities<'_> {
    fn n_classes(&self) -> usize {
        self.densities.len() / self.features
    }

    fn n_features(&self) -> usize {
        self.features
    }

    fn cycles(&self) -> usize {
        self.densities.iter().map(Density::cycles).sum::<usize>() / self.densities.len().max(1)
    }

    fn log_density(&self, class: usize, feature: usize, value: f64) -> f64 {
        self.densities[class * self.features + feature].log_density(value, self.context)
    }

    fn add_to(&self, tile: &Panels, joint: &mut Panels) {
        /// So many table values can be multiplied without overflow, and share one logarithm.
        const RUN: usize = 10;
        let mut products = Vec::new();
        for (class, densities) in self.densities.chunks_exact(self.features).enumerate() {
            for (run, densities) in densities.chunks(RUN).enumerate() {
                products.clear();
                products.resize(tile.groups(), Lanes([1.0; LANES]));
                for (offset, density) in densities.iter().enumerate() {
                    let feature = run * RUN + offset;
                    density.multiply_in(tile, feature, &mut products, |row| {
                        let value = tile.cell(row, feature);
                        *joint.cell_mut(row, class) += match value {
                            _ if value.is_nan() => 0.0,
                            _ if value.is_infinite() => f64::NEG_INFINITY,
                            _ => density.log_density(value, self.context),
                        } - density.log_unit();
                    });
                }
                let log_units: f64 = densities.iter().map(Density::log_unit).sum();
                vectorized!(simd => {
                    for (group, product) in products.iter().enumerate() {
                        joint.at_mut(group, class).add(ln(product.get(simd)) + log_units);
                    }
                });
            }
        }
    }
}
