//! Minimises a [`Smooth`] convex loss plus a [`Penalty`], and proves that it has.
//!
//! [`newton`] is the loop. Each turn finds a step, by a linear solve or, if the penalty has corners,
//! by [`projection`] or [`coordinate_descent`], and moves along it by a [`line_search`]. Steps may
//! come from rough curvature, because they only set the pace. The loop reports the optimum only on
//! a [`certificate`], which is a true bound on the gap.

mod certificate;
mod common_shift;
pub(crate) mod conjugate_gradient;
mod coordinate_descent;
mod face;
mod line_search;
mod newton;
mod penalty;
mod position;
mod projection;
mod quadratic;
pub(crate) mod restless;
mod smooth;
#[cfg(test)]
mod tests;

pub(crate) use newton::{Ending, FINEST_PROOF, Limits, Minimum, is_optimal, minimize};
pub(crate) use penalty::Penalty;
pub(crate) use quadratic::{Explicit, Quadratic};
pub(crate) use smooth::{Audit, Care, Evaluation, Smooth, Step, StepKind};
