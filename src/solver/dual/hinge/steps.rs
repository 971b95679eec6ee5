//! Newton steps for the Hessian `I + ZᵀZ`, where Z has a row for each direction in which some
//! row's multipliers are free. Near the solution those are few: the rows on the margin.

use std::ops::Range;

use super::PaddedRows;
use super::rows::check_now_and_then;
use crate::error::Result;
use crate::linalg::Cholesky;
use crate::matrix::{Matrix, Sparse};
use crate::memory::ensure_memory;
use crate::runtime::{Blocks, Context, spans, thread_limit};
use crate::simd::*;
use crate::solver::newton::conjugate_gradient::{MOST_PRODUCTS, jacobi};
use crate::solver::newton::{Step, conjugate_gradient};
use crate::solver::plan::{factor_cycles, gram_cycles};
use crate::solver::sums::add_gram_of_rows;

/// The largest system to factor. It takes 130 MB, and so does its factor.
const MOST_FACTORED: usize = 4096;
/// What conjugate gradients leave of the residual. At 0.1, text at C = 100 took twice the steps.
const RESIDUAL_SHARE: f64 = 0.01;

/// Z. Each of its rows is a row of the data, repeated with a factor for each of some scores.
pub(super) struct MarginRows<'a> {
    rows: &'a PaddedRows<'a>,
    width: usize,
    directions: Vec<(usize, Range<usize>)>,
    factors: Vec<(usize, f64)>,
}

impl<'a> MarginRows<'a> {
    pub fn new(rows: &'a PaddedRows<'a>, scores: usize) -> Self {
        Self { rows, width: scores * rows.width(), directions: Vec::new(), factors: Vec::new() }
    }

    pub fn push(&mut self, row: usize, stiffness: f64, entries: &[(usize, f64)]) {
        let start = self.factors.len();
        self.factors
            .extend(entries.iter().map(|&(score, entry)| (score, stiffness.sqrt() * entry)));
        self.directions.push((row, start..self.factors.len()));
    }

    fn len(&self) -> usize {
        self.directions.len()
    }

    fn entries(&self) -> usize {
        self.factors.len() * self.rows.x.values_per_row()
    }

    fn trace(&self) -> f64 {
        let squares = |own: &Range<usize>| {
            self.factors[own.clone()].iter().map(|entry| entry.1 * entry.1).sum::<f64>()
        };
        self.directions.iter().map(|(row, own)| self.rows.padded_norm(*row) * squares(own)).sum()
    }

    /// Some rows of Z, written out.
    fn part(&self, directions: Range<usize>) -> Sparse<'static> {
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        let (x, mut scratch) = (&self.rows.x, Vec::new());
        for (row, own) in &self.directions[directions] {
            for &(score, factor) in &self.factors[own.clone()] {
                let mut push = |column: usize, value: f64| {
                    indices.push((score * self.rows.width() + column) as u32);
                    values.push(factor * value);
                };
                x.for_each_nonzero(*row, &mut scratch, &mut push);
                push(x.columns(), self.rows.constant);
            }
            offsets.push(values.len());
        }
        let part = Sparse::owned(offsets, indices, values, self.width);
        if let Some(source) = x.sparse() { part.no_tidier_than(source) } else { part }
    }

    /// `(I + ZᵀZ) vector`.
    fn product(&self, vector: &[f64], context: &Context) -> Result<Vec<f64>> {
        let (mut out, mut scratch) = (vector.to_vec(), Vec::new());
        vectorized!(simd => {
            for (turn, (row, own)) in self.directions.iter().enumerate() {
                check_now_and_then(turn, context)?;
                let (row, factors, mut along) = (self.rows.read(*row, &mut scratch), &self.factors[own.clone()], 0.0);
                for &(score, factor) in factors {
                    along += factor * self.rows.dot(simd, row, vector, score);
                }
                for &(score, factor) in factors {
                    self.rows.add(row, factor * along, 1.0, &mut out, score);
                }
            }
            Ok(out)
        })
    }

    fn diagonal(&self) -> Vec<f64> {
        let mut diagonal = vec![1.0; self.width];
        for z in spans(0..self.len(), 256).map(|directions| self.part(directions)) {
            let entries = (0..z.rows()).flat_map(|row| z.entries(row));
            entries.for_each(|(column, value)| diagonal[column] += value * value);
        }
        diagonal
    }

    /// Factors the Hessian itself, which no scaling of the columns can upset.
    fn solve_by_columns(&self, mut vector: Vec<f64>, context: &Context) -> Result<Vec<f64>> {
        let cycles = cheaper_gram_cycles(self.entries() / self.len(), self.width);
        ensure_memory("the Hessian", &[2 + thread_limit(), self.width, self.width])?;
        let blocks = Blocks::new(self.len(), cycles as usize, self.width * self.width);
        let gram = context.sum(blocks.iter(), self.width * self.width, |directions, gram| {
            spans(directions, 256).try_for_each(|own| add_gram_of(&self.part(own), gram, context))
        })?;
        factor_with_identity(gram, context)?.solve(&mut vector);
        Ok(vector)
    }

    /// Factors the smaller `I + ZZᵀ`, by Woodbury's identity.
    fn solve_by_rows(&self, mut vector: Vec<f64>, context: &Context) -> Result<Vec<f64>> {
        ensure_memory("the rows on the margin", &[8 * self.entries() + 2 * self.len().pow(2)])?;
        let (z, mut gram) = (self.part(0..self.len()), vec![0.0; self.len() * self.len()]);
        add_gram_of(&z.transpose(), &mut gram, context)?;
        let along = |row| z.entries(row).map(|(column, value)| value * vector[column]).sum();
        let mut shares: Vec<f64> = (0..self.len()).map(along).collect();
        factor_with_identity(gram, context)?.solve(&mut shares);
        for (row, share) in shares.iter().enumerate() {
            z.entries(row).for_each(|(column, value)| vector[column] -= share * value);
        }
        Ok(vector)
    }

    /// Conjugate gradients, for at most so many products.
    fn iterate(&self, vector: &[f64], most_products: usize, context: &Context) -> Result<Step> {
        // With fewer rows than columns most eigenvalues are 1, and scaling would scatter them.
        let is_scaled = self.len() >= self.width || self.is_too_stiff_for_rows();
        let scale = jacobi(if is_scaled { self.diagonal() } else { Vec::new() });
        let multiply = |x: &[f64]| self.product(x, context);
        conjugate_gradient::solve(multiply, scale, vector, RESIDUAL_SHARE.powi(2), most_products)
    }

    /// Woodbury's identity subtracts numbers that agree to as many digits as the trace has.
    fn is_too_stiff_for_rows(&self) -> bool {
        self.trace() > 1e12
    }
}

/// Tries conjugate gradients for as long as a factorisation would take, and once they have failed,
/// factors from then on.
#[derive(Default)]
pub(super) struct StepSolver {
    has_failed_to_iterate: bool,
}

impl StepSolver {
    pub fn solve(
        &mut self,
        z: &MarginRows,
        downhill: Vec<f64>,
        context: &Context,
    ) -> Result<Vec<f64>> {
        if z.len() == 0 {
            return Ok(downhill);
        }
        let cycles = |size: usize, terms: usize| {
            (size <= MOST_FACTORED).then(|| {
                terms as f64 * cheaper_gram_cycles(z.entries() / terms, size) + factor_cycles(size)
            })
        };
        let by_columns = cycles(z.width, z.len());
        let by_rows = cycles(z.len(), z.width).filter(|&cycles| {
            by_columns.is_none_or(|other| cycles < other && !z.is_too_stiff_for_rows())
        });
        let Some(factoring) = by_rows.or(by_columns) else {
            return Ok(z.iterate(&downhill, MOST_PRODUCTS, context)?.change);
        };
        let products = (factoring as usize / (2 * z.entries() + 4 * z.width)).min(MOST_PRODUCTS);
        if products >= 20 && !self.has_failed_to_iterate {
            match z.iterate(&downhill, products, context)? {
                step if step.is_complete => return Ok(step.change),
                _ => self.has_failed_to_iterate = true,
            }
        }
        match by_rows {
            Some(_) => z.solve_by_rows(downhill, context),
            None => z.solve_by_columns(downhill, context),
        }
    }
}

/// What a row with this many entries costs in a Gram matrix: sparse or dense, whichever is less.
fn cheaper_gram_cycles(entries: usize, size: usize) -> f64 {
    gram_cycles(Some(entries), size * size).min(gram_cycles(None, size * size))
        + 8.0 * entries as f64
}

/// Adds the lower triangle of `zᵀz`.
fn add_gram_of(z: &Sparse, gram: &mut [f64], context: &Context) -> Result<()> {
    let sorted = z.sorted_copy();
    let x = Matrix::from_sparse(sorted.as_ref().unwrap_or(z))?;
    add_gram_of_rows((&x, 0..x.rows()), |_| 1.0, gram, context)
}

fn factor_with_identity(mut gram: Vec<f64>, context: &Context) -> Result<Cholesky> {
    let size = gram.len().isqrt();
    gram.iter_mut().step_by(size + 1).for_each(|entry| *entry += 1.0);
    Cholesky::damped(&gram, size, context)
}
