//! Kernel naive Bayes in which logistic regression learns how far to trust each column.
//!
//! ```text
//! score of class c = intercept[c] + Σ over columns j of weight[j] · evidence[j](x[j], c)
//!                                 + Σ over pairs (j, k) of evidence[j, k](x[j], x[k], c)
//! ```
//!
//! Each of a column's [`readings`] is cut into [`levels`] according to its [`kind`], and its evidence is a table with a
//! row for each. [`terms`] makes the tables from the training [`rows`] and a [`smoother`], and makes
//! them again without each of the [`observations`]. [`regression`] weighs those left-out terms under
//! the loss in [`shared_slopes`] and the lasso of [`sparsity`], in the rounds of [`learnt`], and if
//! they are very many by [`quasi_newton`] steps. A small table may earn a [`sharpening`].
//! [`boosting`] then finds [`pairs`], whose tables have a coarser [`axis`] for each column. The
//! [`model`] keeps only the [`tables`] that they add up to.

mod axis;
mod boosting;
mod calendar;
mod cycles;
mod families;
mod fit;
mod isotonic;
mod kind;
mod layout;
mod learnt;
mod levels;
mod model;
mod observations;
mod pairs;
mod quasi_newton;
mod readings;
mod regression;
mod rows;
mod shared_slopes;
mod sharpening;
mod smoother;
mod sparsity;
mod tables;
mod tails;
mod terms;

pub use fit::{Interactions, WeightedNbParams};
pub use model::WeightedNb;
#[cfg(feature = "python")]
pub(crate) use {calendar::Part, kind::ColumnKind, model::Tables};
