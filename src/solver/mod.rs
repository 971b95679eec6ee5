//! Linear models: `Σ weight · loss(scores of a row) + penalty`, for any [`RowLoss`](loss::RowLoss).
//!
//! `docs/solver.md` follows one fit through these modules.
//!
//! | module | job |
//! |---|---|
//! | [`plan`](mod@plan) | chooses the route from the problem's shape |
//! | [`problem`] | follows a plan for a smooth loss, from the [`null_model`] or another start |
//! | [`dual`] | the first stage: sweeps over rows. A hinge stays there to its end |
//! | `side_by_side` | several labellings of the same rows, which share those sweeps |
//! | [`reduce`] | the second: smaller problems |
//! | [`newton`], [`certificate`] | the third: Newton steps, and the duality gap that ends them |
//! | [`objective`] | the loss as those steps see it, with cheap curvature |
//! | [`sums`] | the passes over rows that it asks for, in memory or on other machines |
//! | [`loss`] | one row's loss |
//! | [`settings`], [`penalty`] | the penalty as users state it, and as steps see it |
//! | [`design`], [`model`] | the centred and scaled columns, and the fitted coefficients |
//! | [`separation`] | the test for an optimum at infinity |
//! | [`shortcut`], [`cost`] | all that is there only for speed, and what a route needs |

mod certificate;
mod cost;
mod design;
pub(crate) mod dual;
pub(crate) mod loss;
mod model;
pub(crate) mod newton;
mod null_model;
mod objective;
mod penalty;
pub(crate) mod plan;
mod problem;
mod reduce;
mod separation;
mod settings;
pub(crate) mod shortcut;
#[cfg(feature = "python")]
mod side_by_side;
pub(crate) mod sums;
#[cfg(test)]
mod tests;

pub(crate) use design::Design;
pub use design::Intercept;
pub(crate) use model::Fit;
pub use model::{Convergence, LinearModel};
pub(crate) use penalty::Penalty;
pub(crate) use problem::Problem;
pub(crate) use reduce::RowProducts;
pub(crate) use separation::separates;
pub(crate) use settings::Settings;
pub(crate) use shortcut::Shortcut;
#[cfg(feature = "python")]
pub(crate) use side_by_side::fit_side_by_side;
