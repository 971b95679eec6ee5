//! Logistic regression, binary and softmax.
//!
//! The objective is scikit-learn's: `C · Σ weight · log loss + penalty`. The [`solver`] minimises
//! it in the better-scaled coordinates of a [`frame`], and sees the data only as sums over
//! [`rows`], which may come from one [`batch`] in memory or from many on other machines. A
//! [`plan`] picks the method, and the [`objective`] decides how rough its curvature may be.

pub(crate) mod batch;
mod columns;
pub(crate) mod fit;
pub(crate) mod frame;
pub(crate) mod inference;
mod loss;
pub(crate) mod model;
mod objective;
pub(crate) mod path;
mod plan;
mod preconditioner;
mod restricted;
pub(crate) mod rows;
pub(crate) mod sgd;
pub(crate) mod solver;
mod tile;
mod walk;

/// Two classes share one score, the log odds of the second. More classes have a score each.
pub(crate) fn score_count(classes: usize) -> usize {
    if classes == 2 { 1 } else { classes }
}
