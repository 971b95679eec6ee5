//! Kernel naive Bayes in which logistic regression learns how far to trust each column.
//!
//! ```text
//! score of class c = intercept[c] + Σ over columns j of weight[j] · evidence[j](x[j], c)
//! ```
//!
//! Each column is cut into [`levels`], and its evidence is a table with a row for each. [`terms`]
//! makes the tables from the training [`rows`], and makes them again without each of the
//! [`observations`]. [`regression`] weighs those left-out terms under the loss in
//! [`shared_slopes`] and the lasso of [`sparsity`], in the two rounds of [`fit`]. The [`model`] keeps
//! only the tables.

mod fit;
mod levels;
mod model;
mod observations;
mod regression;
mod rows;
mod shared_slopes;
mod sparsity;
mod terms;

pub use fit::WeightedNbParams;
#[cfg(feature = "python")]
pub(crate) use model::Tables;
pub use model::WeightedNb;
