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

pub(crate) use contrast::Contrast;
pub(crate) use counts::{Counts, tally};
pub use family::CountFamily;
pub(crate) use family::{category, starts};
pub use model::{CountNb, CountNbParams};
pub(crate) use smoothing::to_log_shares;
