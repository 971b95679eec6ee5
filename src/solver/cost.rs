//! What a planned route needs: its memory, and the choices within a step that depend on how many
//! parameters are in play.

use super::Shortcut;
use super::newton::Care;
use super::plan::{LARGEST_MATRIX, Plan, Reduction, Size, Steps, factor_cycles};
use crate::error::Result;
use crate::matrix::Matrix;
use crate::memory::ensure_memory;

/// With up to so many parameters, a face is quickest with a dense factor.
pub(super) const SMALL_FACE: usize = 400;

impl Size {
    /// For rows in memory.
    pub fn of(x: &Matrix, scores: usize, has_intercept: bool) -> Self {
        Self {
            rows: x.rows(),
            stored_rows: x.stored_rows(),
            columns: x.columns(),
            width: x.columns() + usize::from(has_intercept),
            scores,
            sparse_cells: x.thinly_filled().map(|_| x.values_per_row()),
            is_remote: false,
        }
    }

    /// Fails unless so many `fits` can follow `plan` side by side, and leave `more_words` free.
    /// Matrices and copies of dense columns, whose sizes show only on the way, are asked for there.
    pub fn ensure_memory_for(&self, plan: Plan, fits: usize, more_words: usize) -> Result<()> {
        let (for_each_parameter, for_each_row) = match plan.steps {
            _ if self.is_remote => (32, 0),
            Steps::Multipliers => (12, 20 + 12 * self.scores),
            Steps::FusedCholesky | Steps::Cholesky if !plan.sweeps => (32, 1),
            Steps::CoordinateDescent if self.suits_cholesky() => (32, 1),
            _ => (32, 8 + 4 * self.scores),
        };
        let sparse_copies = usize::from(plan.sweeps && plan.steps != Steps::Multipliers)
            + usize::from(plan.reduction == Some(Reduction::MergedCopies));
        let copied = 2 * sparse_copies * self.sparse_cells.unwrap_or(0) * self.stored_rows;
        let words = for_each_parameter * self.parameters() + for_each_row * self.rows + copied;
        ensure_memory("the fit", &[fits * words + more_words])
    }

    /// The cells that a pass reads in a row, on average.
    fn cells(&self) -> usize {
        self.sparse_cells.unwrap_or(self.width)
    }

    /// Whether conjugate gradients have had their chance, with so many `products` so far.
    pub(super) fn is_factoring_due(&self, products: usize, care: Care) -> bool {
        let times = if care.is_exact { 1.0 } else { 8.0 };
        products as f64 > times * self.cholesky_passes(self.parameters(), 1)
    }

    /// Whether coordinate descent on `count` parameters is quicker on their matrix than on their columns.
    pub(super) fn sweeps_a_matrix(&self, count: usize) -> bool {
        let terms = self.cells() * self.scores;
        let is_tall = self.rows >= self.width && Shortcut::SparseWorkingMatrix.is_on();
        let largest = match self.is_sparse() {
            // Summing the matrix costs about one sweep down the columns for every ten terms of a row.
            true if is_tall && terms <= 250 => (self.rows * terms).isqrt().max(128),
            true => 128,
            // Summing it costs about one sweep down the columns for every twenty parameters.
            false if self.scores > 1 && is_tall && Shortcut::ClassByClass.is_on() => 600,
            false => 3 * self.rows,
        };
        count <= largest.clamp(64, LARGEST_MATRIX)
    }

    /// Whether factoring a face of `count` parameters beats conjugate gradients on their columns.
    pub(super) fn factors_a_face(&self, count: usize, has_stalled: bool) -> bool {
        let is_cheap =
            count <= SMALL_FACE || self.cholesky_passes(count.next_multiple_of(50), 1) <= 100.0;
        is_cheap || (has_stalled && count <= LARGEST_MATRIX)
    }

    /// Whether a pass over the rows is quicker than going twice down columns with so many `cells`.
    pub(super) fn multiplies_by_rows(&self, cells: usize) -> bool {
        let by_rows = self.rows * self.cells() * (2 + self.scores / 4) + 4 * self.parameters();
        2 * cells > by_rows && Shortcut::FaceByRows.is_on()
    }

    /// A certificate from one row in k is k times looser, and the Newton loop leaves room for that.
    pub(super) fn certificate_thinning(&self, count: usize) -> usize {
        let thinning = (self.rows / (20 * count + (self.rows / 8).min(500))).clamp(1, 64);
        if self.is_remote || !Shortcut::SampledCertificate.is_on() { 1 } else { thinning }
    }

    /// The thinning of a preconditioner with a block for each score, and its cost in passes, if
    /// there is room.
    pub(super) fn blocks(&self) -> Option<(usize, f64)> {
        let (scores, width, gram) =
            (self.scores as f64, self.width as f64, self.gram_passes(self.width));
        let thinning = (self.rows as f64 / (5.0 * width)).min(0.4 * scores * gram).floor().max(1.0);
        // Most rows have little curvature, and a lone block is built on one thread.
        let block = 0.5 * gram / thinning + factor_cycles(self.width) / self.pass_cycles();
        let has_room = !self.is_sparse() && scores * width * width <= 8e6;
        (has_room && Shortcut::BlockPreconditioner.is_on())
            .then_some((thinning as usize, scores.max(2.0) * block))
    }

    /// How many rows a preconditioner can factor in eight passes, if rows are sparse and fewer than
    /// the parameters.
    pub(super) fn stiff_rows(&self) -> Option<usize> {
        let is_wide = (self.rows..u32::MAX as usize).contains(&self.parameters());
        (self.is_sparse() && is_wide && !self.is_remote && Shortcut::StiffRows.is_on())
            .then(|| largest_factor(8.0 * self.pass_cycles()))
    }
}

/// The dense core that a sparse factor of a face may have, beside conjugate gradients on so many
/// `cells`, which take hundreds of passes down them. Summing the factor's matrix takes so many `products`.
pub(super) fn largest_core(cells: usize, products: usize, has_stalled: bool) -> Option<usize> {
    let spare = 2000.0 * cells as f64 - 2.0 * products as f64;
    let largest = if has_stalled { LARGEST_MATRIX } else { largest_factor(spare) };
    (spare > 0.0 && Shortcut::SparseFaces.is_on()).then_some(largest)
}

/// About the inverse of [`factor_cycles`].
fn largest_factor(cycles: f64) -> usize {
    ((30.0 * cycles).cbrt() as usize).min(LARGEST_MATRIX)
}

/// Whether a sparse Gram matrix with so many entries is too large to take sums at random places.
///
/// Going line by line was a third slower at 600 columns, level at 1,000, and thrice as fast at 1,500.
pub(super) fn sums_by_lines(entries: usize) -> bool {
    entries > 1 << 20 && Shortcut::GramByLines.is_on()
}
