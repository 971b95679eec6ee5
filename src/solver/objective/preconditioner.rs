//! Approximate inverses of the Hessian.

use super::stiff_rows::StiffRows;
use crate::error::{Error, Result};
use crate::linalg::{Cholesky, Precision, add_scaled, dot};
use crate::memory::ensure_memory;
use crate::runtime::{Context, is_worth_threads, thread_limit};
use crate::solver::Design;
use crate::solver::plan::Size;
use crate::solver::sums::{Quantity, Query, Rows};

/// It starts as the diagonal, after centring the columns under the curvature weights, which costs one
/// pass. Each score's whole block costs many, and saves about nine products in ten. Sparse rows
/// have [`StiffRows`] in place of those.
#[derive(Default)]
pub(super) struct Preconditioner {
    inverses: Vec<f64>,
    means: Vec<f64>,
    blocks: Vec<Cholesky>,
    stiff_rows: Option<StiffRows>,
    products_in_step: usize,
    products_since_blocks: usize,
}

impl Preconditioner {
    pub fn record(&mut self, products: usize) {
        self.products_in_step = products;
        self.products_since_blocks += products;
    }

    /// Readies this for the Hessian at the query's point, with `ridge` on its diagonal.
    pub fn update(
        &mut self,
        rows: &dyn Rows,
        query: Query,
        design: &Design,
        ridge: &[f64],
        context: &Context,
    ) -> Result<()> {
        let due = rows.size().blocks().filter(|_| self.is_due(rows.size()));
        if due.is_none() && !self.blocks.is_empty() {
            return Ok(());
        }
        self.blocks.clear();
        let mut diagonal = rows.sum(&Query { quantity: Quantity::Diagonal, ..query })?;
        if !diagonal.iter().all(|entry| entry.is_finite()) {
            return Err(Error::Overflow { what: "the curvature of the loss" });
        }
        let weighted_rows = diagonal.split_off(design.len());
        let floors = floors(&diagonal, design.width());
        let wants_stiff_rows = self.stiff_rows.take().is_some() || self.is_slow();
        if let Some(count) = rows.size().stiff_rows().filter(|_| wants_stiff_rows)
            && let Some(stiffest) = rows.stiffest(&query, count)?
        {
            let ridge = |i: usize| ridge[i] + floors[i % floors.len()];
            self.stiff_rows = StiffRows::new(&stiffest, &diagonal, ridge, context)?;
        }
        let Some((thinning, _)) = due else {
            self.set_diagonal(diagonal, weighted_rows, &floors, design, ridge);
            return Ok(());
        };
        ensure_memory(
            "the preconditioner",
            &[design.scores + 4 * thread_limit(), design.width(), design.width()],
        )?;
        let factor = |score: usize| {
            let own = Vec::from_iter(score * design.width()..(score + 1) * design.width());
            let block = |precision| {
                let query = Query { quantity: Quantity::Block, coordinates: &own, ..query };
                let mut block = rows.sum(&Query { thinning, precision, ..query })?;
                for ((entry, &i), floor) in
                    block.iter_mut().step_by(own.len() + 1).zip(&own).zip(&floors)
                {
                    // A column that the sample missed still gets a fair part of its true curvature.
                    *entry = entry.max(0.5 * diagonal[i]) + ridge[i] + floor;
                }
                Ok(block)
            };
            let least = Precision::Single.least_pivot();
            match Cholesky::new(block(Precision::Single)?, own.len(), least, context)? {
                factor if factor.dependent().is_empty() => Ok(factor),
                _ => Cholesky::damped(&block(Precision::Double)?, own.len(), context),
            }
        };
        (self.blocks, self.products_since_blocks) =
            (context.map(true, 0..design.scores, factor)?, 0);
        Ok(())
    }

    /// Whether the last step took more products than [`StiffRows`] cost to find and factor.
    fn is_slow(&self) -> bool {
        self.products_in_step > 15
    }

    /// Blocks are due once slow steps have cost a fair part of them, so neither choice goes far wrong.
    /// Stale blocks can also make steps quick but poor, so they expire in any case.
    pub fn is_due(&self, size: Size) -> bool {
        let times = match self.products_in_step {
            5.. => 0.5,
            _ if !self.blocks.is_empty() => 2.0,
            _ => f64::INFINITY,
        };
        size.blocks().is_some_and(|(_, cost)| self.products_since_blocks as f64 >= times * cost)
            || (size.stiff_rows().is_some() && self.is_slow())
    }

    fn set_diagonal(
        &mut self,
        diagonal: Vec<f64>,
        weighted_rows: Vec<f64>,
        floors: &[f64],
        design: &Design,
        ridge: &[f64],
    ) {
        (self.inverses, self.means) = (diagonal, weighted_rows);
        let (width, features) = (design.width(), design.features());
        let tables = self.inverses.chunks_exact_mut(width).zip(self.means.chunks_exact_mut(width));
        for ((inverses, means), ridge) in tables.zip(ridge.chunks_exact(width)) {
            let pivot = inverses
                .get(features)
                .map_or(f64::INFINITY, |entry| entry + ridge[features] + floors[features]);
            for column in 0..width {
                let mean = if column < features { means[column] / pivot } else { 0.0 };
                let centred = (inverses[column] - mean * means[column]).max(0.0);
                (inverses[column], means[column]) =
                    ((centred + ridge[column] + floors[column]).recip(), mean);
            }
        }
    }

    pub fn apply(&self, vector: &mut [f64], design: &Design, context: &Context) -> Result<()> {
        let (width, features) = (design.width(), design.features());
        if let Some(stiff_rows) = &self.stiff_rows {
            stiff_rows.apply(vector);
        } else if self.blocks.is_empty() {
            let tables = self.inverses.chunks_exact(width).zip(self.means.chunks_exact(width));
            for (part, (inverses, means)) in vector.chunks_exact_mut(width).zip(tables) {
                let intercept = part.get(features).copied().unwrap_or(0.0);
                add_scaled(part, -intercept, means);
                part.iter_mut().zip(inverses).for_each(|(entry, inverse)| *entry *= inverse);
                let shift = dot(part, means);
                part[features..].iter_mut().for_each(|intercept| *intercept -= shift);
            }
        } else {
            let parts = self.blocks.iter().zip(vector.chunks_exact_mut(width));
            context.for_each(is_worth_threads(design.len() * width), parts, |(factor, part)| {
                factor.solve(part);
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// The least curvature to assume in each column, so that rounding noise is never magnified.
fn floors(diagonal: &[f64], width: usize) -> Vec<f64> {
    let mut floors = vec![1e-290; width];
    diagonal.chunks_exact(width).for_each(|score| add_scaled(&mut floors, 1e-13, score));
    floors
}
