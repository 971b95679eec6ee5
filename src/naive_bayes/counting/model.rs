//! The fitted model, and its predictions.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use super::contrast::Contrast;
use super::counts::Counts;
use super::family::{CountFamily, binarized, category, starts};
use super::joint::Joint;
use super::smoothing::{Vocabulary, log_priors, log_probabilities, sum_of_counts};
use crate::error::{Error, Result, ensure_non_negative, ensure_size};
#[cfg(feature = "python")]
use crate::leads::Lead;
use crate::matrix::{Dataset, Matrix, Order, Sparse};
use crate::memory::ensure_memory;
use crate::response::{Respond, Response, Workload};
use crate::runtime::Context;
use crate::simd::*;

/// The settings of [`CountNb`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CountNbParams {
    /// What a cell means.
    pub family: CountFamily,
    /// What is added to every count: one number, or one for each feature or category.
    pub alpha: Vec<f64>,
    /// The probability of each class, if not its share of the data.
    pub priors: Option<Vec<f64>>,
    /// For a categorical model, the fewest categories that each feature has. It may be empty.
    pub min_categories: Vec<usize>,
}

impl Default for CountNbParams {
    fn default() -> Self {
        let family = CountFamily::Multinomial;
        Self { family, alpha: vec![1.0], priors: None, min_categories: Vec::new() }
    }
}

/// Multinomial, complement, Bernoulli or categorical naive Bayes, as scikit-learn defines them.
///
/// ```
/// use ferrofit::{Classifier, Context, CountNb, Dataset, Matrix, Sparse};
///
/// // Three texts over a vocabulary of four words.
/// let counts = Sparse::from_rows(vec![0, 2, 3, 5], vec![0, 1, 1, 2, 3], vec![1.0; 5], 4)?;
/// let (x, context) = (Matrix::from_sparse(&counts)?, Context::default());
/// let model = CountNb::fit(&Dataset::new(x, &[0, 0, 1], 2)?, &Default::default(), &context)?;
/// assert_eq!(model.predict(&x, &context)?, [0, 0, 1]);
/// # Ok::<(), ferrofit::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct CountNb<'a> {
    family: CountFamily,
    pub(crate) log_probabilities: Cow<'a, [f64]>,
    pub(crate) log_priors: Cow<'a, [f64]>,
    /// The first slot of each categorical feature, and lastly their total.
    starts: Vec<usize>,
    /// It takes a pass over the whole table, so it waits for the first prediction that needs it.
    contrast: OnceLock<Result<Option<Contrast>>>,
}

impl<'a> CountNb<'a> {
    /// Fits the model. Sparse rows cost what their entries cost.
    pub fn fit(data: &Dataset, params: &CountNbParams, context: &Context) -> Result<Self> {
        let counts = Counts::of(data, params.family, &params.min_categories, context)?;
        Self::from_counts(&counts, None, params, context)
    }

    /// scikit-learn's `feature_log_prob_`, class after class. In a categorical model, a class holds
    /// the categories of one feature after another.
    pub fn feature_log_probabilities(&self) -> &[f64] {
        &self.log_probabilities
    }

    /// The log probability of each class.
    pub fn class_log_priors(&self) -> &[f64] {
        &self.log_priors
    }

    pub(crate) fn from_counts(
        counts: &Counts,
        vocabulary: Option<Vocabulary>,
        params: &CountNbParams,
        context: &Context,
    ) -> Result<Self> {
        ensure_table(counts.table.len(), counts.totals.len(), params.family, &counts.sizes)?;
        let tables = if matches!(params.family, CountFamily::Complement { .. }) { 2 } else { 1 };
        let words = tables * counts.table.len() + counts.totals.len() + 2 * counts.sizes.len();
        ensure_memory("a table of log probabilities", &[words])?;
        sum_of_counts(&counts.totals)?;
        let priors = log_priors(params.priors.as_deref(), &counts.totals)?;
        let table = log_probabilities(counts, params.family, &params.alpha, vocabulary, context)?;
        Self::new(params.family, table.into(), priors.into(), &counts.sizes)
    }

    /// Takes stored numbers, without a pass over the table.
    pub(crate) fn new(
        family: CountFamily,
        log_probabilities: Cow<'a, [f64]>,
        log_priors: Cow<'a, [f64]>,
        sizes: &[usize],
    ) -> Result<Self> {
        ensure_memory("the first category of each column", &[2, sizes.len()])?;
        ensure_table(log_probabilities.len(), log_priors.len(), family, sizes)?;
        ensure_non_negative("binarize", family.threshold().unwrap_or(0.0))?;
        if !log_priors.iter().all(|&log| log < f64::INFINITY)
            || !log_priors.iter().any(|log| log.is_finite())
        {
            return Err(Error::CorruptModel("its priors are not probabilities"));
        }
        let (starts, contrast) = (starts(sizes), OnceLock::new());
        Ok(Self { family, log_probabilities, log_priors, starts, contrast })
    }

    fn slots(&self) -> usize {
        self.log_probabilities.len() / self.log_priors.len()
    }

    fn n_features(&self) -> usize {
        if self.family == CountFamily::Categorical { self.starts.len() - 1 } else { self.slots() }
    }

    /// The complement model has no use for priors, unless there is nothing else to go by.
    fn used_log_priors(&self) -> Vec<f64> {
        match (self.family, self.log_priors.len()) {
            (CountFamily::Complement { .. }, classes @ 2..) => vec![0.0; classes],
            _ => self.log_priors.to_vec(),
        }
    }

    /// Whether [`Self::with_amounts`] makes sparse rows of `x`.
    pub(crate) fn has_sparse_amounts(&self, x: &Matrix) -> bool {
        self.family == CountFamily::Categorical || x.sparse().is_some()
    }

    fn contrast_for(&self, x: &Matrix) -> Result<Option<&Contrast>> {
        let logs = &self.log_probabilities;
        let has_flags = matches!(self.family, CountFamily::Bernoulli { .. });
        if !(has_flags || self.family == CountFamily::Categorical && x.sparse().is_some()) {
            return Ok(None);
        }
        // A lack of memory may pass, so that error is not kept.
        if self.contrast.get().is_none() {
            ensure_memory("a table of log odds", &[logs.len() + 4 * self.log_priors.len()])?;
        }
        let contrast = self.contrast.get_or_init(|| match has_flags {
            true => Contrast::of_flags(logs, self.slots()).map(Some),
            false => Ok(Contrast::of_categories(logs, &self.starts)),
        });
        contrast.as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    /// Some rows with a 1 in the slot of each cell, or of each stored cell if `skips_zeros`.
    fn one_hot(&self, x: &Matrix, rows: Range<usize>, skips_zeros: bool) -> Result<Sparse<'_>> {
        let (mut offsets, mut cells) = (vec![0], Vec::new());
        let mut slots = Vec::with_capacity(rows.len() * x.values_per_row());
        for row in rows {
            let add = |(column, value): (usize, f64)| {
                let (start, size) =
                    (self.starts[column], self.starts[column + 1] - self.starts[column]);
                let Some(category) = category(value, size) else {
                    self.family.ensure_readable(x, row)?;
                    return Err(Error::UnknownCategory { column, value, last: size - 1 });
                };
                slots.push((start + category) as u32);
                Ok(())
            };
            match x.sparse().filter(|_| skips_zeros) {
                Some(sparse) => sparse.entries(row).try_for_each(add)?,
                None => x
                    .read_rows(row..row + 1, &mut cells)
                    .iter()
                    .copied()
                    .enumerate()
                    .try_for_each(add)?,
            }
            offsets.push(slots.len());
        }
        let ones = vec![1.0; slots.len()];
        Ok(Sparse::owned(offsets, slots, ones, self.slots()))
    }

    /// Hands `score` a matrix with the amount in each slot, and where `rows` of `x` lie in it.
    pub(crate) fn with_amounts(
        &self,
        x: &Matrix,
        rows: Range<usize>,
        skips_zeros: bool,
        score: impl FnOnce(&Matrix, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let len = rows.len();
        if self.family == CountFamily::Categorical {
            return score(&Matrix::from_sparse(&self.one_hot(x, rows, skips_zeros)?)?, 0..len);
        }
        let Some(threshold) = self.family.threshold() else { return score(x, rows) };
        let flag = |value| binarized(value, threshold);
        if let Some(sparse) = x.sparse() {
            return score(&Matrix::from_sparse(&sparse.map_rows(rows, flag))?, 0..len);
        }
        let flags: Vec<f64> =
            RowReader::default().read(x, rows).iter().copied().map(flag).collect();
        score(&Matrix::new(&flags, len, x.columns(), Order::RowMajor)?, 0..len)
    }
}

#[cfg(feature = "python")]
impl CountNb<'_> {
    /// The log odds of two classes as a linear function of the amounts, if they are one. For a
    /// sparse `x`, those amounts must skip its zeros.
    pub(crate) fn lead(&self, x: &Matrix) -> Result<Option<Lead<'_>>> {
        ensure_size("a row of X", x.columns(), self.n_features())?;
        let &[low, high] = &*self.used_log_priors() else { return Ok(None) };
        let (weights, baseline) = match self.contrast_for(x)? {
            Some(Contrast { weights, baselines }) => match **baselines {
                [[first, 0.0], [second, 0.0]] => (&**weights, second - first),
                _ => return Ok(None),
            },
            None if self.family == CountFamily::Categorical && x.sparse().is_some() => {
                return Ok(None);
            }
            None => (&*self.log_probabilities, 0.0),
        };
        let (first, second) = weights.split_at(self.slots());
        Ok(Some(Lead { first: Some(first), second, intercept: high - low + baseline }))
    }

    pub(crate) fn reads_cells_as(&self, other: &CountNb) -> bool {
        self.family == other.family && self.starts == other.starts
    }
}

fn ensure_table(len: usize, classes: usize, family: CountFamily, sizes: &[usize]) -> Result<()> {
    let slots = match family {
        CountFamily::Categorical => sizes.iter().fold(0, |sum, &size| size.saturating_add(sum)),
        _ => len / classes.max(1),
    };
    if len == 0 || sizes.contains(&0) {
        return Err(Error::CorruptModel("it has no classes, features or categories"));
    }
    ensure_size("the table of classes by features", len, slots.saturating_mul(classes))
}

impl Respond for CountNb<'_> {
    fn width(&self, response: Response) -> usize {
        response.width(self.log_priors.len(), self.log_priors.len())
    }

    fn respond(
        &self,
        x: &Matrix,
        response: Response,
        out: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        let (classes, is_categorical) =
            (self.log_priors.len(), self.family == CountFamily::Categorical);
        ensure_size("a row of X", x.columns(), self.n_features())?;
        let (contrast, is_sparse) = (self.contrast_for(x)?, self.has_sparse_amounts(x));
        let joint = Joint::new(
            contrast.map_or(&*self.log_probabilities, |contrast| &contrast.weights),
            contrast.map(|contrast| &*contrast.baselines),
            self.used_log_priors(),
            if is_sparse { x.rows() * x.values_per_row() } else { 0 },
            response,
        )?;
        let workload = Workload {
            rows: x.rows(),
            width: self.width(response),
            tile_rows: if is_sparse {
                tile_rows(x.values_per_row() + classes)
            } else {
                streamed_rows(x, classes)
            },
            cycles_per_row: x.values_per_row() * (3 + classes / 2) + 8 * classes,
        };
        let reads_zeros = x.sparse().is_none() || is_categorical && contrast.is_none();
        let cells = if reads_zeros { x.columns() } else { x.values_per_row() };
        let copies = if is_categorical || self.family.threshold().is_some() { 4 } else { 1 };
        workload.ensure_tiles(copies * cells + classes)?;
        workload.run(out, context, |rows, out, (tile, scores): &mut (Panels, Panels)| {
            self.with_amounts(x, rows.clone(), contrast.is_some(), |amounts, own| {
                if !joint.add_up(amounts, own.clone(), tile, scores) {
                    x.ensure_finite(rows.clone(), false)?;
                    joint.add_up_with_infinities(amounts, own, scores)?;
                }
                Ok(())
            })?;
            response.write(scores, out);
            Ok(())
        })
    }
}
