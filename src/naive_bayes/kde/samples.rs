//! The training values of each class and feature, sorted.

use std::borrow::Cow;
use std::ops::Range;

use crate::error::{Error, Result, ensure_memory};
use crate::matrix::Dataset;
use crate::runtime::{Context, is_worth_threads, spans};

/// Rising values with positive weights, which are all 1 if absent.
///
/// The weights add up to the sample size that the bandwidth rules use.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub values: &'a [f64],
    pub weights: Option<&'a [f64]>,
}

impl<'a> Sample<'a> {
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

/// Where a sample's values start, how many they are, and 1 if as many weights follow them.
pub(crate) type Place = [usize; 3];

/// Every sample in one array, so that the model is a single copy of the data.
#[derive(Debug, Clone)]
pub(crate) struct Samples<'a> {
    pub data: Cow<'a, [f64]>,
    /// Class after class. Classes without a value for a feature share its values over all classes.
    pub places: Cow<'a, [Place]>,
    features: usize,
}

impl<'a> Samples<'a> {
    pub fn new(data: Cow<'a, [f64]>, places: Cow<'a, [Place]>, features: usize) -> Result<Self> {
        if features == 0 || !places.len().is_multiple_of(features) {
            return Err(Error::CorruptModel("its samples are not a table of classes by features"));
        }
        Ok(Self { data, places, features })
    }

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
                values.extend_from_slice(&pooled.data);
            }
        }
        Self::new(values.into(), places.into(), features)
    }

    /// One feature's values over all classes, as the only sample.
    pub fn pooled(data: &Dataset, feature: usize, context: &Context) -> Result<Self> {
        let (values, places) = gather(data, feature..feature + 1, 1, context)?;
        Self::new(values.into(), places.into(), 1)
    }

    pub fn count(&self) -> usize {
        self.places.len()
    }

    pub fn n_features(&self) -> usize {
        self.features
    }

    pub fn get(&self, position: usize) -> Result<Sample<'_>> {
        let [start, len, weighted] = self.places[position];
        let sample = || {
            let (values, rest) = self.data.get(start..)?.split_at_checked(len)?;
            Some(Sample {
                values,
                weights: if weighted == 1 { Some(rest.get(..len)?) } else { None },
            })
        };
        sample().ok_or(Error::CorruptModel("a sample lies outside the array of training values"))
    }
}

/// Sorts `features` into `groups` samples each: one a class, or a single one for all classes.
fn gather(
    data: &Dataset,
    features: Range<usize>,
    groups: usize,
    context: &Context,
) -> Result<(Vec<f64>, Vec<Place>)> {
    let group_of = |row| data.class(row).min(groups - 1);
    let words = 1 + usize::from(data.is_weighted());
    let mut starts = vec![0; groups + 1];
    (0..data.rows()).for_each(|row| starts[group_of(row) + 1] += words);
    (0..groups).for_each(|group| starts[group + 1] += starts[group]);
    let column_len = starts[groups];
    ensure_memory("a sorted copy of the training values", &[features.len(), column_len])?;
    let mut values = vec![0.0; features.len() * column_len];
    let threaded = is_worth_threads(20 * values.len());

    // Several columns at a time, because they share cache lines in a row-major matrix.
    let band = features.len().div_ceil(2).min(8);
    let bands = spans(features.clone(), band).zip(values.chunks_mut(band * column_len));
    context.for_each(threaded, bands, |(columns, out)| {
        let mut next = starts.clone();
        for rows in spans(0..data.rows(), 1 << 16) {
            context.check()?;
            for row in rows {
                let next = &mut next[group_of(row)];
                for (offset, column) in columns.clone().enumerate() {
                    out[offset * column_len + *next] = data.x.get(row, column);
                    if data.is_weighted() {
                        out[offset * column_len + *next + 1] = data.weight(row);
                    }
                }
                *next += words;
            }
        }
        Ok(())
    })?;

    let mut slots = Vec::new();
    for (column, mut rest) in features.clone().zip(values.chunks_mut(column_len)) {
        let sizes = starts.windows(2).map(|ends| ends[1] - ends[0]);
        slots.extend(sizes.filter_map(|size| Some((column, rest.split_off_mut(..size)?))));
    }
    let shapes = context.map(threaded, slots.into_iter(), |(column, slot)| {
        if slot.iter().step_by(words).any(|value| value.abs() > 1e300) {
            data.x.ensure_finite(0..data.rows(), true)?;
            return Err(Error::ColumnOverflow { column });
        }
        Ok(if data.is_weighted() { sort_weighted(slot) } else { sort_plain(slot) })
    })?;

    let (mut places, mut end) = (vec![[0; 3]; shapes.len()], 0);
    for (slot, (len, weighted)) in shapes.into_iter().enumerate() {
        let (feature, group) = (slot / groups, slot % groups);
        let (start, used) = (feature * column_len + starts[group], len << usize::from(weighted));
        if start != end {
            values.copy_within(start..start + used, end);
        }
        places[group * features.len() + feature] = [end, len, usize::from(weighted)];
        end += used;
    }
    values.truncate(end);
    values.shrink_to_fit();
    Ok((values, places))
}

/// Sorts in place without the NaNs, and turns ties into weights if that takes no more room.
fn sort_plain(slot: &mut [f64]) -> (usize, bool) {
    // Integers sort much faster than floats. This map keeps the order, and is its own inverse.
    let reorder = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
    let keys: &mut [i64] = bytemuck::cast_slice_mut(slot);
    let mut len = 0;
    for index in 0..keys.len() {
        let bits = keys[index];
        keys[len] = reorder(bits);
        len += usize::from(!f64::from_bits(bits as u64).is_nan());
    }
    keys[..len].sort_unstable();
    keys[..len].iter_mut().for_each(|key| *key = reorder(*key));

    let distinct = 1 + slot[..len].windows(2).filter(|pair| pair[0] != pair[1]).count();
    if 2 * distinct > len {
        return (len, false);
    }
    let ties = slot[..len].chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f64));
    (write_pairs(ties.collect(), slot), true)
}

/// Sorts alternating values and weights, merges ties, and scales the weights to the sample size.
fn sort_weighted(slot: &mut [f64]) -> (usize, bool) {
    let counts = |&&[value, weight]: &&[f64; 2]| !value.is_nan() && weight > 0.0;
    let mut pairs: Vec<[f64; 2]> = slot.as_chunks().0.iter().filter(counts).copied().collect();
    pairs.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
    // Weights count as repeats. If they are smaller than that, Kish's effective size stands in.
    let total: f64 = pairs.iter().map(|pair| pair[1]).sum();
    let kish = pairs.iter().map(|pair| (pair[1] / total).powi(2)).sum::<f64>().recip();
    let scaled = |weight: f64| if kish > total { weight / total * kish } else { weight };
    let ties = pairs.chunk_by(|a, b| a[0] == b[0]);
    let merged = ties.map(|run| (run[0][0], scaled(run.iter().map(|pair| pair[1]).sum())));
    (write_pairs(merged.collect(), slot), true)
}

fn write_pairs(pairs: Vec<(f64, f64)>, slot: &mut [f64]) -> usize {
    for (index, &(value, weight)) in pairs.iter().enumerate() {
        (slot[index], slot[pairs.len() + index]) = (value, weight);
    }
    pairs.len()
}
