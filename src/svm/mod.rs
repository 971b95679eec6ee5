//! The C-support vector classifier, one against one.
//!
//! For each pair of classes, with labels y = ±1 and β = y · α, it maximises
//! `Σ y β - βᵀ K β / 2` subject to `Σ β = 0` and `0 ≤ y β ≤ C · weight`. [`smo`] solves a small
//! working set exactly as Fan, Chen and Lin (2005) describe, with Newton steps on a [`face`], and [`decomposition`] chooses those
//! sets (Joachims 1999), so that kernel values are computed in blocks on all cores. A linear
//! kernel has a short cut through its [`plane`]. [`nu`] puts the ν and one-class machines on the
//! same solver, and `search` shares its work across a grid of settings.

mod budget;
mod cache;
pub(crate) mod calibration;
mod compact;
mod decomposition;
mod face;
pub(crate) mod fit;
mod given;
mod gram;
mod interior;
pub(crate) mod kernel;
mod layout;
pub(crate) mod linear;
pub(crate) mod model;
mod nu;
#[cfg_attr(not(feature = "python"), allow(dead_code, reason = "only Python asks for it"))]
pub(crate) mod one_class;
mod optimality;
mod origin;
pub(crate) mod params;
mod plane;
mod points;
#[cfg_attr(not(feature = "python"), allow(dead_code, reason = "only Python asks for it"))]
pub(crate) mod search;
mod smo;
pub(crate) mod training;
mod vectors;
mod working_set;

/// The pairs of classes in scikit-learn's order: (0, 1), (0, 2), … (1, 2), …
fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..classes).flat_map(move |first| (first + 1..classes).map(move |second| (first, second)))
}

fn pair_count(classes: usize) -> usize {
    classes.saturating_mul(classes.saturating_sub(1)) / 2
}

/// The position in [`pairs`] of two classes, given in either order.
fn pair_index(classes: usize, a: usize, b: usize) -> usize {
    let (first, second) = (a.min(b), a.max(b));
    pair_count(classes) - pair_count(classes - first) + (second - first - 1)
}

/// Decisions are positive for a pair's first class, except that scikit-learn stores and reports
/// the only pair of a binary model the other way round.
fn orientation(classes: usize) -> f64 {
    if classes == 2 { -1.0 } else { 1.0 }
}
