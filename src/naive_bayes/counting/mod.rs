//! Naive Bayes for counts, flags and categories.
//!
//! Each model is a table with a row for each class and a *slot* for each feature, or for each
//! category of each feature. [`counts`] fills that table in one pass, [`smoothing`] turns it into
//! log probabilities, and [`joint`] scores rows as a linear function of their slots.

mod contrast;
mod counts;
mod family;
mod joint;
mod model;
mod smoothing;

#[cfg(feature = "python")]
pub(crate) use counts::{Counts, tally};
pub use family::CountFamily;
#[cfg(feature = "python")]
pub(crate) use family::{category, starts};
pub use model::{CountNb, CountNbParams};
#[cfg(feature = "python")]
pub(crate) use smoothing::{Vocabulary, to_log_shares};
