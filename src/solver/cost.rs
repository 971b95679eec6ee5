//! Which curvature pays, judged from the problem's shape. These rules change the speed alone.
//!
//! `docs/architecture.md` has the measurement that earns each one.

use super::Design;
use super::sums::Extent;

/// The most parameters to hold in one matrix, which then takes 50 MB.
const LARGEST_MATRIX: usize = 2500;

/// Costs are in passes over the rows.
#[derive(Debug, Clone, Copy)]
pub(super) struct Costs {
    extent: Extent,
    scores: f64,
    width: f64,
    is_sparse: bool,
}

impl Costs {
    pub fn new(design: &Design, extent: Extent) -> Self {
        let (scores, width) = (design.scores as f64, design.width() as f64);
        Self { extent, scores, width, is_sparse: design.is_sparse }
    }

    fn len(&self) -> usize {
        (self.scores * self.width) as usize
    }

    fn rows(&self) -> f64 {
        self.extent.rows as f64
    }

    fn cycles_per_pass(&self) -> f64 {
        let cells = self.extent.cells_per_row as f64 * if self.is_sparse { 4.0 } else { 1.0 };
        let vectors = 4.0 * self.scores * self.width;
        self.rows() * (cells * (1.0 + self.scores / 4.0) + 30.0 * self.scores) + vectors
    }

    /// Summing the Hessian of `size` parameters over all rows.
    fn gram(&self, size: f64) -> f64 {
        let per_row = match self.is_sparse {
            // The parameters in use tend to be those of the commoner columns.
            true => (self.extent.cells_per_row as f64 * self.scores).min(size).powi(2),
            false => size * size / 16.0,
        };
        self.rows() * per_row / self.cycles_per_pass()
    }

    fn factor(&self, size: f64) -> f64 {
        size * size * (size / 30.0 + 8.0) / self.cycles_per_pass()
    }

    /// Forming and factoring the Hessian of `size` parameters, from one row in `thinning`.
    pub fn matrix(&self, size: usize, thinning: usize) -> f64 {
        let cost = self.gram(size as f64) / thinning as f64 + self.factor(size as f64);
        if size <= LARGEST_MATRIX { cost } else { f64::INFINITY }
    }

    /// Whether the exact Hessian adds so little to a pass that every evaluation should bring it.
    pub fn brings_hessian(&self) -> bool {
        let cost = self.matrix(self.len(), 1);
        let is_tiny = cost * self.cycles_per_pass() <= 3e5;
        let is_light = cost <= 1.0 && self.hessian_thinning(self.len()) <= 16;
        if self.extent.is_remote { cost <= 200.0 } else { is_tiny || is_light }
    }

    /// Whether a Newton step is quicker by a factorisation than by conjugate gradients.
    pub fn solves_directly(&self) -> bool {
        let cost = self.matrix(self.len(), self.hessian_thinning(self.len()));
        self.brings_hessian() || self.len() <= 64 || cost <= 6.0
    }

    /// Whether products are so much of a pass that single precision makes it much quicker.
    pub fn estimates_gradients(&self) -> bool {
        self.extent.has_sketch && self.width >= 32.0 && !self.solves_directly()
    }

    /// Whether coordinate descent on `size` parameters is quicker on their matrix than on their columns.
    pub fn sweeps_a_matrix(&self, size: usize) -> bool {
        let terms_per_row = self.extent.cells_per_row * self.scores as usize;
        let largest = match self.is_sparse {
            // Summing the matrix costs about one sweep down the columns for every ten terms of a row.
            true if terms_per_row <= 250 => (self.extent.rows * terms_per_row).isqrt().max(128),
            true => 128,
            false => 3 * self.extent.rows,
        };
        size <= largest.clamp(64, LARGEST_MATRIX)
    }

    /// The most parameters for which a factorisation beats conjugate gradients on their columns.
    /// The second number holds once those have stalled.
    pub fn largest_faces(&self) -> [usize; 2] {
        let sizes = (1..=LARGEST_MATRIX / 50).map(|step| 50 * step);
        let cheap = sizes.take_while(|&size| size <= 400 || self.matrix(size, 1) <= 100.0);
        [cheap.last().unwrap_or(0), LARGEST_MATRIX]
    }

    /// A Hessian from m rows makes each Newton step shrink the gap by about `size` / m.
    pub fn hessian_thinning(&self, size: usize) -> usize {
        let thinning =
            (self.rows() / (250.0 * size as f64)).min(8.0 * self.gram(size as f64) + 8.0);
        if thinning >= 2.0 && !self.extent.is_remote { thinning as usize } else { 1 }
    }

    /// A certificate from one row in k is k times looser, and the optimiser leaves room for that.
    pub fn certificate_thinning(&self, size: usize) -> usize {
        let thinning =
            (self.extent.rows / (20 * size + (self.extent.rows / 8).min(500))).clamp(1, 64);
        if self.extent.is_remote { 1 } else { thinning }
    }

    /// The thinning of a first fit, which spares the whole data the early steps.
    pub fn first_fit_thinning(&self) -> Option<usize> {
        let thinning = (self.rows() / (80.0 * self.len() as f64)).min(32.0) as usize;
        (thinning >= 4 && self.solves_directly() && !self.extent.is_remote).then_some(thinning)
    }

    /// The thinning of a preconditioner with a block for each score, and its cost, if there is room.
    pub fn blocks(&self) -> Option<(usize, f64)> {
        let all = self.scores * self.gram(self.width);
        let thinning = (self.rows() / (5.0 * self.width)).min(0.4 * all).floor().max(1.0);
        // Most rows have little curvature, and a lone block is built on one thread.
        let block = 0.5 * self.gram(self.width) / thinning + self.factor(self.width);
        let has_room = !self.is_sparse && self.scores * self.width * self.width <= 8e6;
        has_room.then_some((thinning as usize, self.scores.max(2.0) * block))
    }
}

/// Far from the optimum a loss with an endless tail flattens out, so a Newton step is too short.
///
/// `gain` is the share of the loss that the step promises.
pub(super) fn lengthening(gain: f64) -> f64 {
    1.0 + (4.0 * gain).clamp(0.0, 0.5)
}
