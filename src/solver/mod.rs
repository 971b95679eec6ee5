//! Linear models: `Σ weight · loss(scores of a row) + penalty`, for any [`RowLoss`].
//!
//! | module | job |
//! |---|---|
//! | [`problem`] | prepares the data once; for each penalty, picks a start and calls the optimiser |
//! | [`dual`], [`reduce`] | sweeps over rows, and smaller problems with the same optimum |
//! | [`newton`], [`certificate`] | the Newton loop and its steps, and the duality gap that ends it |
//! | [`objective`], [`cost`] | the loss as that loop sees it, and which curvature pays |
//! | [`sums`] | the passes over rows that all those ask for, in memory or on other machines |
//! | [`loss`] | one row's loss |
//! | [`settings`], [`penalty`], [`offsets`] | the rest of the objective |
//! | [`design`], [`model`] | the centred and scaled columns, and the fitted coefficients |

mod certificate;
mod cost;
mod design;
pub(crate) mod dual;
pub(crate) mod loss;
mod model;
pub(crate) mod newton;
mod objective;
mod offsets;
mod penalty;
mod problem;
mod reduce;
mod separation;
mod settings;
pub(crate) mod sums;
#[cfg(test)]
mod tests;

pub(crate) use design::Design;
pub use design::Intercept;
pub use model::LinearModel;
pub(crate) use penalty::Penalty;
pub use problem::Convergence;
pub(crate) use problem::{Fit, Problem};
pub(crate) use reduce::RowProducts;
pub(crate) use separation::separates;
pub(crate) use settings::Settings;
