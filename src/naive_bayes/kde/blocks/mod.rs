//! The estimate for data that comes in blocks, and never lies in one place.
//!
//! Each block gives a [`summary`] of every sample, and those merge into one of bounded size, which
//! stands in for the sample. The bandwidth rules then run as they do in memory. They need two things
//! that a summary blurs: the exact [`quartiles`], and the number of different [`rows`].

pub(crate) mod quartiles;
pub(crate) mod rows;
pub(crate) mod summary;

use summary::Summary;

use super::bandwidth::{interquartile_range, without_copies};
use super::samples::{Sample, Samples};
use super::{Estimate, KernelNbParams};
use crate::error::{Result, ensure_size};
use crate::memory::ensure_memory;
use crate::runtime::Context;

/// What the reads of all blocks have found. Each list of summaries runs class after class.
pub(crate) struct Findings<'a> {
    pub features: usize,
    pub summaries: &'a [Summary],
    /// From [`quartiles::near`], or empty if there was no such read.
    pub near_quartiles: &'a [Summary],
    /// From [`rows::copies`]. `None` if the weights cannot be repeats.
    pub copies: Option<&'a [f64]>,
}

impl Findings<'_> {
    /// The points that stand for the training values, and the estimate.
    pub fn fit(&self, params: &KernelNbParams, context: &Context) -> Result<(Vec<f64>, Estimate)> {
        let classes = self.summaries.len() / self.features;
        let copies = self.copies.map_or(vec![1.0; classes], <[f64]>::to_vec);
        ensure_size("the list of copies", copies.len() * self.features, self.summaries.len())?;
        let samples = self.samples(self.summaries)?.filled(|feature| self.pooled(feature))?;
        let range = |(position, (near, whole)): (usize, (&Summary, &Summary))| {
            let weights = self.scaled(&near.weights, whole);
            let near = Sample { values: &near.values, weights: Some(&weights) };
            let measure = |own: Sample| Ok(interquartile_range(own, own.total()));
            let copies = copies[position / self.features];
            (near.len() > 0).then(|| without_copies(near, copies, measure)).transpose()
        };
        let ranges = self.near_quartiles.iter().zip(self.summaries).enumerate().map(range);
        let ranges: Vec<Option<f64>> = ranges.collect::<Result<_>>()?;
        let pooled = |feature| self.pooled(feature);
        let kernels =
            params.bandwidth.resolve(&samples, || Ok(copies), &ranges, pooled, context)?;
        Estimate::of(samples, kernels, params)
    }

    /// For each summary, how many bandwidths of the `estimate` its widest thinned run spans.
    pub fn coarseness(&self, estimate: &Estimate) -> Vec<f64> {
        let scales = estimate.scales.iter().cycle();
        let kernels = self.summaries.iter().zip(scales).zip(&estimate.bandwidths);
        Vec::from_iter(kernels.map(|((summary, scale), bandwidth)| match scale {
            Some(scale) => summary.widest_on_log_scale * scale.width / bandwidth,
            None => summary.widest / bandwidth,
        }))
    }

    fn pooled(&self, feature: usize) -> Result<Samples> {
        let classes = Vec::from_iter(self.summaries.iter().skip(feature).step_by(self.features));
        Findings { features: 1, ..*self }.samples(&[Summary::joined(&classes)?])
    }

    fn samples(&self, summaries: &[Summary]) -> Result<Samples> {
        let points = summaries.iter().map(|summary| summary.values.len()).sum();
        ensure_memory("a copy of the summaries", &[4, points])?;
        let (mut data, mut places) = (Vec::new(), Vec::new());
        for summary in summaries {
            let weights = self.scaled(&summary.weights, summary);
            let is_weighted = weights.iter().any(|&weight| weight != 1.0);
            places.push([data.len(), weights.len(), usize::from(is_weighted)]);
            data.extend(&summary.values);
            data.extend(weights.iter().filter(|_| is_weighted));
        }
        let are_thinned = summaries.iter().any(Summary::is_thinned);
        Ok(Samples { data, places, features: self.features, are_thinned })
    }

    /// Some `weights` of the `whole` sample, in the unit that makes them add up to its size.
    fn scaled(&self, weights: &[f64], whole: &Summary) -> Vec<f64> {
        if self.copies.is_some() {
            return weights.to_vec();
        }
        let (total, size) = (whole.sample().total(), whole.effective_size());
        weights.iter().map(|weight| (weight / total * size).max(f64::MIN_POSITIVE)).collect()
    }
}
