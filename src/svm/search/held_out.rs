//! What one fit answers for the rows that it did not see.

use super::Grid;
use crate::error::Result;
use crate::matrix::Dataset;
use crate::response::Response;
use crate::runtime::Context;
use crate::simd::tile_rows;
use crate::svm::decomposition::Solution;
use crate::svm::layout::assemble;
use crate::svm::model::DecisionScratch;
use crate::svm::points::Points;
use crate::svm::{orientation, pair_count, plane};

pub(crate) struct Answers {
    pub classes: Vec<u32>,
    /// Row after row, if they were wanted.
    pub scores: Vec<f64>,
    /// How far the optimality conditions fail in the worst pair.
    pub violation: f64,
}

/// One pair of classes, in one fold.
pub(super) struct Fit {
    pub solution: Solution,
    /// The test rows' decisions without the intercept, if known. They replace the support vectors.
    pub sums: Option<Vec<f64>>,
}

pub(super) fn words_per_row(classes: usize, grid: &Grid) -> usize {
    let scores = if grid.voting.per_class { classes } else { pair_count(classes) };
    1 + usize::from(grid.wants_scores) * scores
}

/// `fits` has one for each pair of classes, and `rows` are among the `points`.
pub(super) fn answer(
    data: &Dataset,
    points: &Points,
    fits: Vec<Fit>,
    rows: &[usize],
    grid: &Grid,
    context: &Context,
) -> Result<Answers> {
    let (solutions, known): (Vec<_>, Vec<_>) =
        fits.into_iter().map(|own| (own.solution, own.sums)).unzip();
    let (machines, voting) = (assemble(data, &solutions)?, grid.voting);
    let width = usize::from(grid.wants_scores) * machines.width(Response::Scores, voting);
    let (mut classes, mut scores) = (vec![0.0; rows.len()], vec![0.0; rows.len() * width]);
    let (mut scratch, mut done) = (DecisionScratch::default(), 0);
    // A plane is added up for each tile, so the linear kernel takes long ones.
    let tile = match points.linear_rows() {
        Some(_) => ((1 << 18) / solutions.len()).max(64),
        None => points.block_len().min(tile_rows(solutions.len()).max(points.block_len() / 4)),
    };
    for rows in rows.chunks(tile) {
        scratch.decisions.reshape(rows.len(), solutions.len());
        if let [Some(sums)] = &known[..] {
            for (row, sum) in sums[done..][..rows.len()].iter().enumerate() {
                *scratch.decisions.cell_mut(row, 0) = orientation(2) * sum;
            }
        } else if let Some(x) = points.linear_rows() {
            for (pair, solution) in solutions.iter().enumerate() {
                let sums = plane::scores(x, &plane::of(solution, x, context)?, rows, context)?;
                for (row, sum) in sums.into_iter().enumerate() {
                    *scratch.decisions.cell_mut(row, pair) = orientation(data.n_classes()) * sum;
                }
            }
        } else {
            machines.expand(
                points,
                &machines.support,
                &points.targets(rows)?,
                &mut scratch,
                context,
            )?;
        }
        let out = &mut classes[done..][..rows.len()];
        machines.answer_all(&scratch.decisions, (Response::Class, voting), out, context)?;
        if grid.wants_scores {
            let out = &mut scores[done * width..][..rows.len() * width];
            machines.answer_all(&scratch.decisions, (Response::Scores, voting), out, context)?;
        }
        done += rows.len();
    }
    Ok(Answers {
        classes: classes.into_iter().map(|class| class.to_bits() as u32).collect(),
        scores,
        violation: solutions.iter().map(|solution| solution.violation).fold(0.0, f64::max),
    })
}
