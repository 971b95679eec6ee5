//! Kernel naive Bayes in which logistic regression learns how far to trust each column.
//!
//! ```text
//! score of class c = intercept[c] + Σ over columns j of weight[j] · evidence[j](x[j], c)
//!                                 + Σ over pairs (j, k) of evidence[j, k](x[j], x[k], c)
//! ```
//!
//! # The course of a [`fit`], given its [`settings`]
//!
//! 1. A column has one or more [`readings`]: itself, and for a time each part of the [`calendar`]
//!    whose effect comes back over its [`cycles`]. What follows treats each reading as a column.
//! 2. It is cut into [`levels`] according to its [`kind`]. Numbers are the normal scores of their
//!    ranks, in steps of 1/32, so that one Gaussian [`smoother`] suits any skew. Its bandwidth is
//!    `adjust` · 1.06 · n^(-1/5). Gaps and special values stand apart.
//! 3. Its first [`terms`] are the log ratios of the classes' densities in the training [`rows`], with a
//!    floor. Each row's own are made without its [`observations`], so nothing is refitted on folds.
//! 4. A [`regression`] weighs those left-out terms, with slopes of at least zero, under the loss in
//!    [`shared_slopes`], a light ridge and the lasso of [`sparsity`]. Very many terms take
//!    [`quasi_newton`] steps.
//! 5. Further rounds of [`learnt`] add corrections for what it got wrong, and weigh all terms again.
//!    One may be for the [`differences`] of related columns. A small table of three or more classes
//!    may earn a [`sharpening`].
//! 6. [`boosting`] refines the columns of a larger such table, and finds [`pairs`], whose tables have
//!    a coarser [`axis`] for each column. A pair's smoothed margins go to its columns.
//! 7. The tables are made [`monotone`] where that is asked for.
//! 8. Each reading's terms add up to one of the [`tables`]. A column's weight is the root mean square
//!    of its tables over that of its terms in step 3. Columns that cancel get [`silences`].
//! 9. If a time's curve matters, steps 3 to 8 are taken again without it, for the [`forecast`].
//!
//! The [`model`] keeps only those tables, in a [`lookup`] that reads them by their [`layout`]. Its
//! intervals come from the [`tallies`].

mod axis;
mod boosting;
mod calendar;
mod cycles;
mod differences;
mod families;
mod fit;
mod forecast;
mod kind;
mod layout;
mod learnt;
mod levels;
mod lookup;
mod model;
mod monotone;
mod observations;
mod pairs;
mod panels;
mod products;
mod quasi_newton;
mod readings;
mod regression;
mod rows;
mod settings;
mod shared_slopes;
mod sharpening;
mod silences;
mod smoother;
mod sparsity;
mod tables;
mod tallies;
mod terms;

pub use model::WeightedNb;
pub use settings::{Interactions, WeightedNbParams};
#[cfg(feature = "python")]
pub(crate) use {
    calendar::Part,
    kind::ColumnKind,
    lookup::{Apart, Lookup, Silence, Tables},
    model::Forecast,
    tallies::Tallies,
};
