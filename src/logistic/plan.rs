//! The choice of method by the problem's shape.

use super::frame::Frame;

/// Which curvature to use, from rough costs in passes over the data.
#[derive(Debug, Clone, Copy)]
pub(super) struct Plan {
    /// Form the whole Hessian from one row in this many, if at all.
    pub hessian_thinning: Option<usize>,
    /// First solve the problem on one row in this many.
    pub rehearsal_thinning: usize,
    /// The thinning of a block preconditioner and its cost, if there is room for one.
    pub blocks: Option<(usize, f64)>,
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
            rehearsal_thinning: (n / (80.0 * len)).min(32.0) as usize,
            blocks: has_room.then_some((block_thinning as usize, block_cost)),
        }
    }
}
