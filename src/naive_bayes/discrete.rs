//! Categorical and Poisson distributions, for columns of labels and of counts.

use super::Densities;
use super::counting::{category, starts, tally, to_log_shares};
use crate::error::{Error, Result, ensure_non_negative, ensure_size};
use crate::linalg::{Moment, Moments, add_scaled};
use crate::matrix::Dataset;
use crate::memory::collected;
use crate::runtime::Context;

/// The log probability of every category of every feature under each class.
///
/// A row of the table is one class, and holds the categories of one feature after another.
pub(crate) struct Categoricals {
    table: Vec<f64>,
    /// Where each feature's categories start in a row, and lastly the row's length.
    starts: Vec<usize>,
    classes: usize,
}

impl Categoricals {
    /// The table for dense cells that hold category numbers, with `alpha` added to every count.
    pub fn fit(data: &Dataset, sizes: &[usize], alpha: f64, context: &Context) -> Result<Vec<f64>> {
        ensure_non_negative("alpha", alpha)?;
        ensure_size("the list of category counts", sizes.len(), data.n_features())?;
        let starts = starts(sizes);
        let width = starts[sizes.len()];
        if width == 0 {
            return Ok(Vec::new());
        }
        // A cell that holds no known category is missing, and counts for nothing.
        let read = |feature: usize, value| {
            category(value, sizes[feature]).map_or((0, 0.0), |own| (starts[feature] + own, 1.0))
        };
        let mut table = tally(data, width, context, read, |_| Error::Overflow { what: "a count" })?;
        for slots in starts.windows(2).map(|ends| ends[0]..ends[1]).filter(|own| !own.is_empty()) {
            let mut pooled = vec![0.0; slots.len()];
            table.chunks(width).for_each(|row| add_scaled(&mut pooled, 1.0, &row[slots.clone()]));
            for row in table.chunks_mut(width) {
                let counts = &mut row[slots.clone()];
                if counts.iter().all(|&count| count == 0.0) {
                    counts.copy_from_slice(&pooled);
                }
                counts.iter_mut().for_each(|count| *count += alpha);
                to_log_shares(counts)?;
            }
        }
        Ok(table)
    }

    pub fn new(table: Vec<f64>, sizes: &[usize], classes: usize) -> Result<Self> {
        let starts = starts(sizes);
        ensure_size(
            "the table of categories",
            table.len(),
            classes.saturating_mul(starts[sizes.len()]),
        )?;
        Ok(Self { table, starts, classes })
    }
}

impl Densities for Categoricals {
    fn n_classes(&self) -> usize {
        self.classes
    }

    fn n_features(&self) -> usize {
        self.starts.len() - 1
    }

    fn cycles(&self) -> usize {
        8
    }

    fn log_density(&self, class: usize, feature: usize, value: f64) -> f64 {
        let (start, end) = (self.starts[feature], self.starts[feature + 1]);
        let row = class * self.starts[self.n_features()];
        // `min` also turns a NaN in a damaged table into no evidence.
        category(value, end - start)
            .map_or(0.0, |category| self.table[row + start + category].min(0.0))
    }
}

/// A Poisson rate, with its logarithm, for each class and feature.
pub(crate) struct Poissons {
    rates: Vec<(f64, f64)>,
    features: usize,
}

impl Poissons {
    /// The rates, class after class: each is a mean count.
    ///
    /// A rate of zero would let one count veto its class, so such a class is given `alpha` counts.
    pub fn fit(data: &Dataset, alpha: f64, context: &Context) -> Result<Vec<f64>> {
        ensure_non_negative("alpha", alpha)?;
        let moments = Moments::of(data, true, context)?;
        let pooled = moments.pooled();
        let rate = |(own, pooled): (&Moment, &Moment)| match own.weight > 0.0 {
            true if own.mean > 0.0 => own.mean,
            // A column of nothing but zeros treats all classes alike as it is.
            true if pooled.mean > 0.0 => (alpha / own.weight).min(f64::MAX),
            _ => pooled.mean.max(0.0),
        };
        Ok(moments.cells.iter().zip(pooled.iter().cycle()).map(rate).collect())
    }

    pub fn new(rates: &[f64], features: usize) -> Result<Self> {
        if features == 0 || !rates.iter().all(|rate| (0.0..f64::INFINITY).contains(rate)) {
            return Err(Error::CorruptModel("a Poisson rate is missing, negative or not finite"));
        }
        let rates = collected("the Poisson rates", rates.iter().map(|&rate| (rate, rate.ln())))?;
        Ok(Self { rates, features })
    }

    /// The part of the log probability that depends on the class.
    fn log_kernel(&self, class: usize, feature: usize, count: f64) -> f64 {
        let (rate, log_rate) = self.rates[class * self.features + feature];
        if count == 0.0 { -rate } else { count * log_rate - rate }
    }
}

impl Densities for Poissons {
    fn n_classes(&self) -> usize {
        self.rates.len() / self.features
    }

    fn n_features(&self) -> usize {
        self.features
    }

    fn cycles(&self) -> usize {
        60
    }

    fn log_density(&self, class: usize, feature: usize, count: f64) -> f64 {
        // `max` turns the NaN of two overflowed terms into a probability of zero.
        (self.log_kernel(class, feature, count) - libm::lgamma(count + 1.0)).max(f64::NEG_INFINITY)
    }

    fn log_ratio(&self, class: usize, other: usize, feature: usize, count: f64) -> f64 {
        self.log_kernel(class, feature, count) - self.log_kernel(other, feature, count)
    }
}
