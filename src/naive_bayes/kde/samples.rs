//! The training values of each class and feature, sorted.

use std::ops::Range;

use super::gather::{Place, gather};
use crate::error::{Error, Result};
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::Context;
use crate::simd::*;

/// Rising values with positive weights, which are all 1 if absent.
///
/// The weights add up to the sample size that the bandwidth rules use.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub values: &'a [f64],
    pub weights: Option<&'a [f64]>,
}

impl<'a> Sample<'a> {
    pub fn at(data: &'a [f64], [start, len, weighted]: Place) -> Result<Self> {
        let sample = || {
            let (values, rest) = data.get(start..)?.split_at_checked(len)?;
            let weights = if weighted == 1 { Some(rest.get(..len)?) } else { None };
            Some(Self { values, weights })
        };
        sample().ok_or(Error::CorruptModel("a sample lies outside the array of training values"))
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    #[inline(always)]
    pub fn weight(&self, index: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[index])
    }

    pub fn total(&self) -> f64 {
        self.weights.map_or(self.len() as f64, |weights| weights.iter().sum())
    }

    #[inline(always)]
    pub fn slice(&self, range: Range<usize>) -> Sample<'a> {
        Self {
            values: &self.values[range.clone()],
            weights: self.weights.map(|weights| &weights[range]),
        }
    }

    /// Eight values from `start`, and their weights. Past the end, a value repeats with no weight.
    #[inline(always)]
    pub fn vectors<S: Simd>(&self, simd: S, start: usize) -> (Vector<S>, Vector<S>) {
        let values = &self.values[start..];
        let weights = match self.weights {
            Some(weights) => load_padded(simd, &weights[start..], 0.0),
            None if values.len() >= LANES => splat(simd, 1.0),
            None => load_padded(simd, &[1.0; LANES][..values.len()], 0.0),
        };
        (load_padded(simd, values, values[0]), weights)
    }

    pub fn entries(self) -> impl Iterator<Item = (f64, f64)> + Clone {
        self.values.iter().enumerate().map(move |(index, &value)| (value, self.weight(index)))
    }

    /// The distance from the first value to the last.
    pub fn span(&self) -> f64 {
        self.values.last().zip(self.values.first()).map_or(0.0, |(last, first)| last - first)
    }
}

/// How many of `0..len` satisfy `holds`, which is true up to some point. Quick if that is early.
#[inline(always)]
pub(super) fn gallop(len: usize, holds: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, 1);
    while high <= len && holds(high - 1) {
        (low, high) = (high, 2 * high);
    }
    high = (high - 1).min(len);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if holds(middle) { (middle + 1, high) } else { (low, middle) };
    }
    low
}

/// Every sample in one array, so that the model is a single copy of the data.
#[derive(Debug, Clone)]
pub(crate) struct Samples {
    pub data: Vec<f64>,
    /// Class after class. Classes without a value for a feature share its values over all classes.
    pub places: Vec<Place>,
    features: usize,
}

impl Samples {
    pub fn collect(data: &Dataset, context: &Context) -> Result<Self> {
        let (classes, features) = (data.n_classes(), data.n_features());
        ensure_memory("a table of classes by features", &[40, classes, features])?;
        let (mut values, mut places) = gather(data, 0..features, classes, context)?;
        for feature in 0..features {
            let column = || (feature..places.len()).step_by(features);
            let empty: Vec<usize> = column().filter(|&position| places[position][1] == 0).collect();
            if !empty.is_empty() {
                let pooled = Self::pooled(data, feature, context)?;
                let [_, len, weighted] = pooled.places[0];
                empty
                    .into_iter()
                    .for_each(|position| places[position] = [values.len(), len, weighted]);
                let purpose = "a sorted copy of the training values";
                ensure_memory(purpose, &[values.len() + pooled.data.len()])?;
                values.reserve_exact(pooled.data.len());
                values.extend_from_slice(&pooled.data);
            }
        }
        Ok(Self { data: values, places, features })
    }

    /// One feature's values over all classes, as the only sample.
    pub fn pooled(data: &Dataset, feature: usize, context: &Context) -> Result<Self> {
        let (values, places) = gather(data, feature..feature + 1, 1, context)?;
        Ok(Self { data: values, places, features: 1 })
    }

    pub fn count(&self) -> usize {
        self.places.len()
    }

    pub fn n_features(&self) -> usize {
        self.features
    }

    pub fn get(&self, position: usize) -> Result<Sample<'_>> {
        Sample::at(&self.data, self.places[position])
    }
}
