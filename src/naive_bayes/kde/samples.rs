//! The training values of each class and feature, sorted.

use std::ops::Range;

use super::gather::{Gathered, Place, gather};
use super::repeats::are_whole;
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

    /// The different values, and the weight of each.
    pub fn without_ties(&self) -> Result<(Vec<f64>, Vec<f64>)> {
        ensure_memory("a list of the different values", &[2, self.len()])?;
        let (mut values, mut weights) = (self.values.to_vec(), vec![0.0; self.len()]);
        let (mut len, mut last) = (0, f64::NAN);
        for (value, weight) in self.entries() {
            len += usize::from(value != std::mem::replace(&mut last, value));
            values[len - 1] = value;
            weights[len - 1] += weight;
        }
        values.truncate(len);
        weights.truncate(len);
        Ok((values, weights))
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
    pub features: usize,
    /// Whether they only stand for samples that have more values.
    pub are_thinned: bool,
}

impl Samples {
    pub fn collect(data: &Dataset, context: &Context) -> Result<Self> {
        let (classes, features) = (data.n_classes(), data.n_features());
        ensure_memory("a table of classes by features", &[40, classes, features])?;
        Self::gather(data, 0..features, classes, context)?
            .filled(|feature| Self::pooled(data, feature, context))
    }

    /// One feature's values over all classes, as the only sample.
    pub fn pooled(data: &Dataset, feature: usize, context: &Context) -> Result<Self> {
        Self::gather(data, feature..feature + 1, 1, context)
    }

    fn gather(
        data: &Dataset,
        features: Range<usize>,
        groups: usize,
        context: &Context,
    ) -> Result<Self> {
        let Gathered { values, places, .. } =
            gather(data, features.clone(), groups, are_whole(data), context)?;
        Ok(Self { data: values, places, features: features.len(), are_thinned: false })
    }

    /// With the `pooled` sample of its feature in place of each empty one.
    pub fn filled(mut self, pooled: impl Fn(usize) -> Result<Self>) -> Result<Self> {
        let Self { data, places, features, .. } = &mut self;
        for feature in 0..*features {
            let column = (feature..places.len()).step_by(*features);
            let empty: Vec<usize> = column.filter(|&position| places[position][1] == 0).collect();
            if !empty.is_empty() {
                let pooled = pooled(feature)?;
                let [_, len, weighted] = pooled.places[0];
                empty
                    .into_iter()
                    .for_each(|position| places[position] = [data.len(), len, weighted]);
                let purpose = "a sorted copy of the training values";
                ensure_memory(purpose, &[data.len() + pooled.data.len()])?;
                data.reserve_exact(pooled.data.len());
                data.extend_from_slice(&pooled.data);
            }
        }
        Ok(self)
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
