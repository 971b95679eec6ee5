//! How much surer a small table of many classes allows the model to be.
//!
//! The ridge holds back every slope. Where the classes hardly overlap, that costs most of the loss,
//! and one factor on all the evidence wins it back. But the slopes have seen every row, so the factor
//! is fitted to the scores that a Newton step says each row would have got without itself.

use super::regression::{RIDGE, active};
use super::shared_slopes::SharedSlopes;
use super::terms::Term;
use crate::error::Result;
use crate::linalg::{Cholesky, add_scaled, dot};
use crate::solver::newton::Smooth;

/// The summed log loss gains half of this times the square of the factor's excess over 1.
const STIFFNESS: f64 = 1.0;
const STEPS: usize = 6;

/// The factor for the regression's `point`, which is at least 1.
pub(super) fn factor(
    loss: &mut SharedSlopes,
    kinds: &[(usize, Term)],
    point: &[f64],
) -> Result<f64> {
    let (rows, evidence) = (loss.rows, left_out_evidence(loss, kinds, point)?);
    let (mut factor, mut chances) = (1.0_f64, vec![0.0; rows.n_classes()]);
    for _ in 0..STEPS {
        let (mut slope, mut curvature) = (STIFFNESS * (factor - 1.0), STIFFNESS);
        for (row, own) in evidence.chunks_exact(rows.n_classes()).enumerate() {
            let best = own.iter().copied().fold(0.0, f64::max);
            for ((chance, score), share) in chances.iter_mut().zip(own).zip(&rows.shares) {
                *chance = share * (factor * (score - best)).exp();
            }
            let total: f64 = chances.iter().sum();
            let mean = dot(&chances, own) / total;
            let squares =
                chances.iter().zip(own).map(|(chance, score)| chance * (score - mean).powi(2));
            slope += rows.weights[row] * (mean - own[rows.classes[row] as usize]);
            curvature += rows.weights[row] * squares.sum::<f64>() / total;
        }
        factor = (factor - slope / curvature).max(1.0);
    }
    Ok(factor)
}

/// By row and class, how far the log odds against the first class are from those of the shares.
fn left_out_evidence(
    loss: &mut SharedSlopes,
    kinds: &[(usize, Term)],
    point: &[f64],
) -> Result<Vec<f64>> {
    let (rows, context, count) = (loss.rows, loss.context, kinds.len());
    let terms = Vec::from_iter(active(&point[..count]));
    let coordinates = Vec::from_iter(terms.iter().copied().chain(count..point.len()));
    let mut ridge = Vec::from_iter(kinds.iter().map(|(_, kind)| RIDGE * kind.penalty_factor()));
    ridge.resize(point.len(), 0.0);
    let hessian = loss.hessian(point, &coordinates, &ridge, true)?;
    let hessian = Cholesky::damped(&hessian, coordinates.len(), context)?;

    let (prior, mut evidence) = (rows.log_odds(), Vec::new());
    let start = Vec::from_iter(coordinates.iter().map(|&coordinate| point[coordinate]));
    for (row, chances) in loss.probabilities(point)?.chunks_exact(rows.n_classes()).enumerate() {
        context.check()?;
        // Each score's derivative with respect to the coordinates.
        let line = |score: usize| {
            let cells = terms.iter().map(|&term| loss.term(term, score, &(row..row + 1))[0]);
            Vec::from_iter(cells.chain((0..rows.n_scores()).map(|own| f64::from(own == score))))
        };
        let (lines, mut moved) =
            (Vec::from_iter((0..rows.n_scores()).map(line)), vec![0.0; start.len()]);
        for (class, line) in (1..).zip(&lines) {
            let error = chances[class as usize] - f64::from(rows.classes[row] == class);
            add_scaled(&mut moved, rows.observations[row] * error, line);
        }
        hessian.solve(&mut moved);
        add_scaled(&mut moved, 1.0, &start);
        evidence.push(0.0);
        evidence.extend(lines.iter().zip(&prior).map(|(line, prior)| dot(line, &moved) - prior));
    }
    Ok(evidence)
}
