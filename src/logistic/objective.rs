//! The log loss as the optimiser sees it, and the choice of method by the problem's shape.

use super::frame::Frame;
use super::preconditioner::Preconditioner;
use super::rows::{Quantity, Query, Rows};
use crate::error::Result;
use crate::linalg::mirror_lower;
use crate::optim::{Evaluation, Loss, Penalty, Quadratic};
use crate::runtime::Context;

/// Which curvature to use, from rough costs in passes over the data.
#[derive(Debug, Clone, Copy)]
pub(super) struct Plan {
    /// Form the whole Hessian from one row in this many, if at all.
    pub hessian_thinning: Option<usize>,
    /// The same for an L1 penalty, where the alternative, sweeping over columns, costs far more.
    lasso_thinning: Option<usize>,
    /// First solve the problem on one row in this many.
    pub rehearsal_thinning: usize,
    /// The thinning of a block preconditioner and its cost, if there is room for one.
    blocks: Option<(usize, f64)>,
}

impl Plan {
    pub fn new(frame: &Frame, rows: usize) -> Self {
        let (n, scores, width, len) =
            (rows as f64, frame.scores as f64, frame.width() as f64, frame.len() as f64);
        let pass = n * (width * (1.0 + scores / 4.0) + 30.0 * scores);
        let (triangle, factorisation) =
            (|rows: f64| rows * width * width / 12.0, |size: f64| size.powi(3) / 30.0);

        let whole = triangle(n) * (scores * (scores - 1.0) / 2.0).max(1.0) / pass;
        // A sample of m rows makes each Newton step shrink the gap by about len / m.
        let thinning = (n / (250.0 * len)).min(8.0 * whole).floor();
        let thinning = if thinning >= 3.0 { thinning } else { 1.0 };
        let cost = whole / thinning + factorisation(len) / pass;
        let is_affordable = len <= 64.0 || cost * pass <= 3e5 || (cost <= 20.0 && len <= 1500.0);

        let block_thinning =
            (n / (5.0 * width)).min(0.3 * scores * triangle(n) / pass).floor().max(1.0);
        // Most rows have little curvature, and a lone block is built on one thread.
        let block = 0.4 * triangle(n / block_thinning) + factorisation(width);
        let block_cost = scores.max(2.0) * block / pass;
        let has_room = !frame.is_sparse && len * width <= 8e6;
        Self {
            hessian_thinning: (is_affordable && !frame.is_sparse).then_some(thinning as usize),
            lasso_thinning: (cost <= 400.0 && len <= 1500.0 && !frame.is_sparse)
                .then_some(thinning as usize),
            rehearsal_thinning: (n / (80.0 * len)).min(32.0) as usize,
            blocks: has_room.then_some((block_thinning as usize, block_cost)),
        }
    }
}

pub(super) struct Objective<'a> {
    rows: &'a dyn Rows,
    frame: &'a Frame,
    context: &'a Context<'a>,
    plan: Plan,
    /// Estimate the loss itself from one row in this many.
    thinning: usize,
    /// Whether steps keep each column's sum over the classes, which the softmax ignores.
    keeps_sums: bool,
    /// The last point evaluated, and the sums there.
    last: Option<(Vec<f64>, Vec<f64>)>,
    preconditioner: Option<Preconditioner>,
    products_since_blocks: usize,
}

impl<'a> Objective<'a> {
    pub fn new(
        rows: &'a dyn Rows,
        frame: &'a Frame,
        plan: Plan,
        thinning: usize,
        context: &'a Context<'a>,
    ) -> Self {
        Self {
            rows,
            frame,
            context,
            plan,
            thinning,
            keeps_sums: true,
            last: None,
            preconditioner: None,
            products_since_blocks: 0,
        }
    }

    /// Adapts to the penalty. An L1 part does not ignore a shift of all classes, as the rest does.
    pub fn prepare_for(&mut self, penalty: &Penalty) {
        self.keeps_sums = penalty.is_smooth();
        if !self.keeps_sums && self.plan.hessian_thinning.is_none() {
            (self.plan.hessian_thinning, self.last) = (self.plan.lasso_thinning, None);
        }
    }

    /// The thinning of a Hessian that needs a pass of its own.
    fn separate_thinning(&self) -> Option<usize> {
        self.plan.hessian_thinning.filter(|&thinning| thinning > self.thinning)
    }

    fn sums_at(&mut self, point: &[f64]) -> Result<&[f64]> {
        let is_fused = self.plan.hessian_thinning.is_some() && self.separate_thinning().is_none();
        let quantity = if is_fused { Quantity::Hessian } else { Quantity::Gradient };
        let last = match self.last.take() {
            Some(last) if last.0 == point => last,
            _ => (
                point.to_vec(),
                self.rows.sum(&Query { thinning: self.thinning, ..Query::new(quantity, point) })?,
            ),
        };
        Ok(&self.last.insert(last).1)
    }
}

/// Builds the Hessian from the answer to [`Quantity::Hessian`].
pub(super) fn assemble_hessian(sums: &[f64], frame: &Frame) -> Vec<f64> {
    let (width, len) = (frame.width(), frame.len());
    let triangles = &sums[1 + len..];
    let mut hessian = if frame.scores == 1 { triangles.to_vec() } else { vec![0.0; len * len] };
    let pairs = (0..frame.scores).flat_map(|k| (0..k).map(move |l| (k, l)));
    for ((k, l), triangle) in pairs.zip(triangles.chunks_exact(width * width)) {
        for (i, j) in (0..width).flat_map(|i| (0..width).map(move |j| (i, j))) {
            let entry = triangle[i.max(j) * width + i.min(j)];
            hessian[(k * width + i) * len + l * width + j] = -entry;
            hessian[(k * width + i) * len + k * width + j] += entry;
            hessian[(l * width + i) * len + l * width + j] += entry;
        }
    }
    mirror_lower(&mut hessian, len);
    hessian
}

impl Loss for Objective<'_> {
    fn evaluate(&mut self, point: &[f64]) -> Result<Evaluation> {
        let sums = self.sums_at(point)?;
        Ok(Evaluation { value: sums[0], gradient: sums[1..=point.len()].to_vec() })
    }

    fn hessian(&mut self, point: &[f64]) -> Result<Option<Vec<f64>>> {
        let frame = self.frame;
        let mut hessian = match self.separate_thinning() {
            _ if self.plan.hessian_thinning.is_none() => return Ok(None),
            Some(thinning) => assemble_hessian(
                &self.rows.sum(&Query { thinning, ..Query::new(Quantity::Hessian, point) })?,
                frame,
            ),
            None => assemble_hessian(self.sums_at(point)?, frame),
        };
        // The loss is flat when all classes move together. Curvature there leaves the step as it is.
        let (width, len) = (frame.width(), frame.len());
        for column in (0..width).filter(|_| self.keeps_sums && frame.scores > 1) {
            let parameters = || (column..len).step_by(width);
            let mean = parameters().map(|i| hessian[i * len + i]).sum::<f64>()
                / frame.scores.pow(2) as f64;
            parameters().for_each(|i| parameters().for_each(|j| hessian[i * len + j] += mean));
        }
        Ok(Some(hessian))
    }

    fn use_exact_hessian(&mut self) -> bool {
        let was_sampled = self.separate_thinning().is_some();
        if was_sampled {
            (self.plan.hessian_thinning, self.last) = (Some(1), None);
        }
        was_sampled
    }

    fn hessian_product(&mut self, point: &[f64], direction: &[f64]) -> Result<Vec<f64>> {
        self.products_since_blocks += 1;
        self.rows.sum(&Query { direction, ..Query::new(Quantity::HessianProduct, point) })
    }

    fn prepare_preconditioner(&mut self, point: &[f64], ridge: &[f64]) -> Result<()> {
        // Build blocks once products have cost a fair part of that, so neither choice can go far wrong.
        let due =
            self.plan.blocks.filter(|&(_, cost)| self.products_since_blocks as f64 >= 0.5 * cost);
        if let Some((thinning, _)) = due {
            (self.preconditioner, self.products_since_blocks) = (None, 0);
            self.preconditioner = Some(Preconditioner::blocks(
                self.rows,
                self.frame,
                (point, ridge),
                thinning,
                self.context,
            )?);
        } else if !matches!(self.preconditioner, Some(Preconditioner::Blocks(_))) {
            self.preconditioner =
                Some(Preconditioner::diagonal(self.rows, self.frame, point, ridge)?);
        }
        Ok(())
    }

    fn precondition(&self, vector: &mut [f64]) -> Result<()> {
        let apply = |preconditioner: &Preconditioner| {
            preconditioner.apply(vector, self.frame, self.keeps_sums, self.context)
        };
        self.preconditioner.as_ref().map_or(Ok(()), apply)
    }

    fn restricted_hessian(
        &self,
        point: &[f64],
        coordinates: &[usize],
    ) -> Result<Box<dyn Quadratic + '_>> {
        self.rows.restricted_hessian(point, coordinates)
    }
}
