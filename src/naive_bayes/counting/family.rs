//! What a cell means to each model.

use crate::error::{Error, Result};
use crate::matrix::Matrix;

/// Which of scikit-learn's four models a [`super::CountNb`] is.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum CountFamily {
    /// A cell counts how often a word occurs.
    Multinomial,
    /// The same, but a class is judged by how badly the others fit (Rennie et al. 2003).
    Complement {
        /// Whether to scale each class's weights to a sum of 1.
        norm: bool,
    },
    /// A cell says whether a word occurs, and its absence is evidence too.
    Bernoulli {
        /// A cell above this is 1, and any other 0. Without it, cells are taken as they are.
        binarize: Option<f64>,
    },
    /// A cell is the number of a category, from zero. A fraction is rounded down.
    Categorical,
}

impl CountFamily {
    pub(crate) fn threshold(self) -> Option<f64> {
        if let Self::Bernoulli { binarize } = self { binarize } else { None }
    }

    /// Why a row could not be counted.
    pub(super) fn refusal(self, x: &Matrix, row: usize) -> Error {
        self.ensure_readable(x, row).err().unwrap_or(Error::Overflow { what: "a count" })
    }

    /// Names a cell of this row that is not finite, or is negative where that has no meaning.
    pub(super) fn ensure_readable(self, x: &Matrix, row: usize) -> Result<()> {
        x.ensure_finite(row..row + 1, false)?;
        let mut negative = None;
        x.for_each_nonzero(row, &mut Vec::new(), |column, value| {
            negative = negative.or((value < 0.0).then_some((column, value)));
        });
        let for_counts = "pass counts or tf-idf that are not centred, or use GaussianNB";
        let (model, cure) = match self {
            Self::Multinomial => ("MultinomialNB", for_counts),
            Self::Complement { .. } => ("ComplementNB", for_counts),
            Self::Bernoulli { binarize: Some(_) } => return Ok(()),
            Self::Bernoulli { binarize: None } => ("BernoulliNB", "set binarize"),
            Self::Categorical => {
                ("CategoricalNB", "number the categories from 0, as OrdinalEncoder does")
            }
        };
        negative
            .map_or(Ok(()), |(column, value)| Err(Error::Negative { model, column, value, cure }))
    }
}

/// 1 above the threshold and 0 up to it, but NaN for a value that is not finite.
#[inline(always)]
pub(super) fn binarized(value: f64, threshold: f64) -> f64 {
    value * 0.0 + if value > threshold { 1.0 } else { 0.0 }
}

/// The category that a cell holds, if it is among `size`.
#[inline(always)]
pub(crate) fn category(value: f64, size: usize) -> Option<usize> {
    // The signed conversions are single instructions.
    (value >= 0.0 && value < size as i64 as f64).then_some(value as i64 as usize)
}

/// The first slot of each feature, given their numbers of categories, and lastly the total.
pub(crate) fn starts(sizes: &[usize]) -> Vec<usize> {
    let ends = sizes.iter().scan(0usize, |end, &size| {
        *end = end.saturating_add(size);
        Some(*end)
    });
    std::iter::once(0).chain(ends).collect()
}
