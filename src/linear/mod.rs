//! Linear models: `Σ weight · loss(scores of a row) + penalty`, for any [`RowLoss`].
//!
//! A fit runs down this list, and imports run the same way.
//!
//! | module | job |
//! |---|---|
//! | [`problem`] | prepares the data once; for each penalty, picks a start and calls the optimiser |
//! | [`start`] | smaller problems with the same optimum, and the dual problem, for wide data |
//! | [`settings`] | turns `C`, `l1_ratio` and the like into the optimiser's penalty |
//! | [`objective`] | the loss as the optimiser sees it, which finds each Newton step |
//! | [`method`], [`preconditioner`], [`separation`] | which curvature pays; help for conjugate gradients; the test for an optimum at infinity |
//! | [`rows`] | the sums over rows that all those ask for, from memory or from other machines |
//! | [`offsets`] | the known parts of the rows' scores |
//! | [`loss`] | one row's loss. A new model needs one more file there, and nothing else here |
//! | [`design`] | the centred and scaled columns in which all this works |
//! | [`model`] | the fitted coefficients, and their predictions |

pub(crate) mod design;
pub(crate) mod loss;
mod method;
pub(crate) mod model;
mod objective;
mod offsets;
mod preconditioner;
pub(crate) mod problem;
pub(crate) mod rows;
pub(crate) mod separation;
pub(crate) mod settings;
mod start;
#[cfg(test)]
mod tests;

pub(crate) use design::Design;
pub(crate) use loss::RowLoss;
pub(crate) use problem::{Fit, Problem};
pub(crate) use settings::Settings;
pub(crate) use start::RowProducts;
