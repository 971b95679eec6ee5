//! Kernel density estimates whose prediction cost does not grow with the training set.
//!
//! The model is the sorted [`samples`] and their [`bandwidth`]s. Two aids are derived from those: a
//! [`table`] of polynomials answers most queries, and a [`tree`] of moments answers the rest. Both
//! bound their own error, and [`density`] chooses between them. A kernel that ends has [`running`]
//! sums in place of the table. A feature with a long tail has its kernels on a [`log_scale`].
//! For data that comes in `blocks`, summaries stand in for the samples.

pub(crate) mod bandwidth;
#[cfg(feature = "python")]
pub(crate) mod blocks;
mod cap;
mod density;
mod gather;
pub(crate) mod log_scale;
mod reflection;
pub(crate) mod repeats;
mod running;
pub(crate) mod samples;
mod sort;
mod sums;
mod table;
mod tree;

use std::sync::Arc;

pub use bandwidth::Bandwidth;
use density::Density;
use gather::Place;
use log_scale::LogScale;
use reflection::Bounds;
use samples::{Sample, Samples};

use super::posterior::{Part, Posterior, Priors};
use super::{Densities, class_priors};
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
///
/// `Values` holds the sorted training values, which are nearly all of the model's size.
#[derive(Debug, Clone)]
pub struct KernelNb<Values = Vec<f64>> {
    pub(crate) values: Values,
    prepared: Arc<Prepared>,
}

#[derive(Debug)]
struct Prepared {
    estimate: Estimate,
    priors: Priors,
    aids: Vec<Aids>,
}

/// What is derived from one density's sample.
#[derive(Debug)]
struct Aids {
    /// The values on their feature's logarithmic scale, if it has one.
    scaled: Vec<f64>,
    tree_and_table: Vec<f64>,
}

impl KernelNb {
    /// Fits the model. It keeps a sorted copy of the training values.
    pub fn fit(data: &Dataset, params: &KernelNbParams, context: &Context) -> Result<Self> {
        let priors = class_priors(params.priors.as_deref(), &data.class_totals())?;
        let (values, estimate) = Estimate::fit(data, params, context)?;
        Self::new(values, estimate, priors, context)
    }
}

impl<Values> KernelNb<Values> {
    /// The bandwidth of each feature, class after class.
    ///
    /// If a rule finds a long tail, kernels have this width where the values crowd, and widen in
    /// proportion to their distance from there.
    pub fn bandwidths(&self) -> &[f64] {
        &self.prepared.estimate.bandwidths
    }

    /// The probability of each class.
    pub fn priors(&self) -> &[f64] {
        &self.prepared.priors.chances
    }

    /// The same model, with the same values held in another way.
    #[cfg(feature = "python")]
    pub(crate) fn holding<Other>(&self, values: Other) -> KernelNb<Other> {
        KernelNb { values, prepared: self.prepared.clone() }
    }
}

impl<Values: AsRef<[f64]>> KernelNb<Values> {
    pub(crate) fn new(
        values: Values,
        estimate: Estimate,
        priors: Vec<f64>,
        context: &Context,
    ) -> Result<Self> {
        let (priors, aids) = (Priors::new(priors)?, estimate.build_aids(values.as_ref(), context)?);
        Ok(Self { values, prepared: Arc::new(Prepared { estimate, priors, aids }) })
    }

    /// Each cell's log density, shaped (rows, classes, features). A missing cell has zero.
    pub fn feature_log_likelihood(&self, x: &Matrix, context: &Context) -> Result<Vec<f64>> {
        let densities = self.densities(context)?;
        Posterior::new(&[Part::whole(&densities)], &self.prepared.priors, x)?.explain(context)
    }

    pub(super) fn densities<'a>(&'a self, context: &'a Context) -> Result<KernelDensities<'a>> {
        let Prepared { estimate, aids, .. } = &*self.prepared;
        let mut densities = Vec::with_capacity(aids.len());
        for (position, aids) in aids.iter().enumerate() {
            let plain = estimate.plain_density(self.values.as_ref(), &aids.scaled, position)?;
            densities.push(plain.with_aids(&aids.tree_and_table)?);
        }
        Ok(KernelDensities { densities, features: estimate.bounds.len(), context })
    }
}

impl<Values: AsRef<[f64]> + Sync> Respond for KernelNb<Values> {
    fn width(&self, response: Response) -> usize {
        self.prepared.priors.width(response)
    }

    fn respond(
        &self,
        x: &Matrix,
        response: Response,
        out: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        let densities = self.densities(context)?;
        let parts = [Part::whole(&densities)];
        Posterior::new(&parts, &self.prepared.priors, x)?.respond(response, out, context)
    }
}

/// Everything that defines the densities, except for the training values.
#[derive(Debug)]
pub(crate) struct Estimate {
    /// Where each density's sample lies among those values, class after class.
    pub places: Vec<Place>,
    pub bandwidths: Vec<f64>,
    pub scales: Vec<Option<LogScale>>,
    pub bounds: Vec<[f64; 2]>,
    pub kernel: DensityKernel,
    pub min_density: f64,
    pub rtol: f64,
}

impl Estimate {
    /// The sorted training values, and the estimate.
    pub fn fit(
        data: &Dataset,
        params: &KernelNbParams,
        context: &Context,
    ) -> Result<(Vec<f64>, Self)> {
        let samples = Samples::collect(data, context)?;
        let copies = || repeats::copies(data, &samples, context);
        let pooled = |feature| Samples::pooled(data, feature, context);
        let kernels = params.bandwidth.resolve(&samples, copies, &[], pooled, context)?;
        Self::of(samples, kernels, params)
    }

    fn of(
        samples: Samples,
        (bandwidths, scales): (Vec<f64>, Vec<Option<LogScale>>),
        params: &KernelNbParams,
    ) -> Result<(Vec<f64>, Self)> {
        let unbounded = vec![[f64::NEG_INFINITY, f64::INFINITY]; samples.n_features()];
        let bounds = params.bounds.clone().unwrap_or(unbounded);
        ensure_size("the list of bounds", bounds.len(), samples.n_features())?;
        let estimate = Self {
            places: samples.places,
            bandwidths: bandwidths.iter().map(|bandwidth| bandwidth * params.adjust).collect(),
            scales,
            bounds,
            kernel: params.kernel,
            min_density: params.min_density,
            rtol: params.rtol,
        };
        Ok((samples.data, estimate))
    }

    fn check(&self) -> Result<()> {
        ensure_non_negative("min_density", self.min_density)?;
        ensure_non_negative("rtol", self.rtol)?;
        if self.bounds.is_empty() || !self.places.len().is_multiple_of(self.bounds.len()) {
            return Err(Error::CorruptModel("its samples are not a table of classes by features"));
        }
        ensure_size("the table of bandwidths", self.bandwidths.len(), self.places.len())?;
        ensure_size("the list of scales", self.scales.len(), self.bounds.len())?;
        for (scale, &[low, high]) in self.scales.iter().zip(&self.bounds) {
            let is_usable = |own: LogScale| {
                own.is_usable() && (low >= high || own.apply(low) < own.apply(high))
            };
            if !scale.is_none_or(is_usable) {
                return Err(Error::CorruptModel("a logarithmic scale is out of range"));
            }
        }
        for &bandwidth in &self.bandwidths {
            let is_usable = (1e-300..=1e300).contains(&bandwidth);
            ensure_parameter("a bandwidth", "between 1e-300 and 1e300", bandwidth, is_usable)?;
        }
        self.bounds.iter().try_for_each(|&[low, high]| {
            ensure_parameter("a lower bound", "below its upper bound", low, low < high)
        })
    }

    /// The density at `position`, counted class after class, before it has a tree or a table.
    fn plain_density<'a>(
        &self,
        values: &'a [f64],
        scaled: &'a [f64],
        position: usize,
    ) -> Result<Density<'a>> {
        let column = position % self.bounds.len();
        let (sample, [low, high]) =
            (Sample::at(values, self.places[position])?, self.bounds[column]);
        let extremes = [sample.values.first(), sample.values.last()];
        if let Some(&value) =
            extremes.into_iter().flatten().find(|value| !(low..=high).contains(value))
        {
            return Err(Error::OutOfBounds { column, value, low, high });
        }
        let scale = self.scales[column];
        let (sample, [low, high]) = match scale {
            Some(scale) => {
                (Sample { values: scaled, ..sample }, [low, high].map(|end| scale.apply(end)))
            }
            None => (sample, [low, high]),
        };
        Ok(Density::new(sample, self.bandwidths[position], Bounds { low, high }, scale, self))
    }

    fn build_aids(&self, values: &[f64], context: &Context) -> Result<Vec<Aids>> {
        self.check()?;
        let lengths = self.places.iter().map(|&place| Ok(Sample::at(values, place)?.len()));
        ensure_memory("the density tables", &[lengths.sum::<Result<usize>>()? / 2])?;
        context.map(is_worth_threads(40 * values.len()), 0..self.places.len(), |position| {
            let scaled = match self.scales[position % self.scales.len()] {
                Some(scale) => {
                    scale.apply_to_all(Sample::at(values, self.places[position])?.values)?
                }
                None => Vec::new(),
            };
            let tree_and_table = self.plain_density(values, &scaled, position)?.build_aids()?;
            Ok(Aids { scaled, tree_and_table })
        })
    }
}

pub(super) struct KernelDensities<'a> {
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
