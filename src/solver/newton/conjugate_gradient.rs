//! Preconditioned conjugate gradients, for a matrix known only by its products.

use super::{Step, StepKind};
use crate::error::Result;
use crate::linalg::{add_scaled, dot};

const MOST_ITERATIONS: usize = 1000;

/// A positive semidefinite matrix.
pub(crate) trait System {
    fn multiply(&mut self, vector: &[f64]) -> Result<Vec<f64>>;

    /// Multiplies by an approximate inverse.
    fn precondition(&self, vector: &mut [f64]) -> Result<()>;
}

/// Solves for `target`, until the squared residual has shrunk by the factor `accuracy`.
///
/// It first goes as far along a `guess` as helps, so that a bad one costs only a product.
pub(crate) fn solve(
    system: &mut dyn System,
    target: Vec<f64>,
    guess: Option<Vec<f64>>,
    accuracy: f64,
) -> Result<Step> {
    let step = |change, is_complete| Ok(Step { change, is_complete, kind: StepKind::Iterative });
    let mut solution = vec![0.0; target.len()];
    let (mut direction, mut residual) = (solution.clone(), target);
    let (mut goal, mut last_size) = (None, f64::INFINITY);
    if let Some(guess) = guess {
        let (product, mut scaled) = (system.multiply(&guess)?, residual.clone());
        system.precondition(&mut scaled)?;
        goal = Some(accuracy * dot(&residual, &scaled));
        let length = dot(&guess, &residual) / dot(&guess, &product);
        if length.is_normal() {
            add_scaled(&mut solution, length, &guess);
            add_scaled(&mut residual, -length, &product);
        }
    }
    for _ in 0..MOST_ITERATIONS.min(4 * residual.len() + 10) {
        let mut next = residual.clone();
        system.precondition(&mut next)?;
        let size = dot(&residual, &next);
        if size <= *goal.get_or_insert(accuracy * size) {
            return step(solution, true);
        }
        add_scaled(&mut next, size / last_size, &direction);
        (direction, last_size) = (next, size);
        let product = system.multiply(&direction)?;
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
