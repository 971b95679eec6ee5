//! Preconditioned conjugate gradients, for a matrix known only by its products.

use super::{Step, StepKind};
use crate::error::Result;
use crate::linalg::{add_scaled, dot};

pub(crate) const MOST_PRODUCTS: usize = 1000;

/// Solves for `target`, until the squared residual has shrunk by the factor `accuracy`.
///
/// `multiply` applies a positive semidefinite matrix, and `precondition` an approximate inverse.
pub(crate) fn solve(
    mut multiply: impl FnMut(&[f64]) -> Result<Vec<f64>>,
    precondition: impl Fn(&mut [f64]) -> Result<()>,
    target: &[f64],
    accuracy: f64,
    most_products: usize,
) -> Result<Step> {
    let step = |change, is_complete| Ok(Step { change, is_complete, kind: StepKind::Iterative });
    let mut solution = vec![0.0; target.len()];
    let (mut direction, mut residual) = (solution.clone(), target.to_vec());
    let (mut goal, mut last_size) = (None, f64::INFINITY);
    for _ in 0..most_products.min(4 * residual.len() + 10) {
        let mut next = residual.clone();
        precondition(&mut next)?;
        let size = dot(&residual, &next);
        if size <= *goal.get_or_insert(accuracy * size) {
            return step(solution, true);
        }
        add_scaled(&mut next, size / last_size, &direction);
        (direction, last_size) = (next, size);
        let product = multiply(&direction)?;
        let length = size / dot(&direction, &product);
        if !(0.0..f64::INFINITY).contains(&length) {
            // Curvature has run out. Without any progress, the scaled gradient is the best guess.
            return step(
                if solution.iter().all(|&x| x == 0.0) { direction } else { solution },
                true,
            );
        }
        add_scaled(&mut solution, length, &direction);
        add_scaled(&mut residual, -length, &product);
    }
    step(solution, false)
}

/// The preconditioner that divides by a matrix's `diagonal`, or if that is empty does nothing.
pub(crate) fn jacobi(diagonal: Vec<f64>) -> impl Fn(&mut [f64]) -> Result<()> {
    move |vector| {
        vector.iter_mut().zip(&diagonal).for_each(|(entry, own)| *entry /= own);
        Ok(())
    }
}
