//! All that the optimiser may ask of the training data.
//!
//! Every answer is a sum over rows whose size depends on the model alone. So rows can be spread
//! over machines, and their answers added.

use super::frame::Frame;
use crate::error::{Error, Result};
use crate::linalg::{Precision, mirror_lower};
use crate::optim::Quadratic;

/// A sum over rows. Tables of parameters run score after score.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quantity {
    /// The loss and its gradient.
    Gradient,
    /// The loss, its gradient, and lower triangles that make up its Hessian: one for a single
    /// score, and otherwise one for each pair of classes (1, 0), (2, 0), (2, 1) and so on.
    Hessian,
    /// The loss, its gradient, and the products of each row's gradient with itself: a lower
    /// triangle for each pair of scores (0, 0), (1, 0), (1, 1) and so on.
    GradientProducts,
    /// The Hessian times the direction.
    HessianProduct,
    /// The Hessian's diagonal, then the rows weighted as they are in it.
    Diagonal,
    /// An estimate of the lower triangle of one score's block of the Hessian.
    Block(usize),
    /// How the direction moves the rows' margins: in all, much for the better, and for the worse.
    Margins,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Query<'a> {
    pub quantity: Quantity,
    pub point: &'a [f64],
    pub direction: &'a [f64],
    /// Estimate the sum from one row in this many. For [`Quantity::Block`], rows are chosen by
    /// their curvature, and those that have much are always taken.
    pub thinning: usize,
    /// The least precision that will do for triangles.
    pub precision: Precision,
    /// Whether questions about the curvature at this point will follow, so that it pays to keep it.
    pub keeps_curvature: bool,
}

impl<'a> Query<'a> {
    pub fn new(quantity: Quantity, point: &'a [f64]) -> Self {
        let (thinning, precision, keeps_curvature) = (1, Precision::Double, false);
        Self { quantity, point, direction: point, thinning, precision, keeps_curvature }
    }
}

impl Quantity {
    /// The length of the answer.
    pub fn len(self, scores: usize, width: usize) -> usize {
        let with_triangles = |count: usize| 1 + scores * width + count * width * width;
        match self {
            Self::Gradient => with_triangles(0),
            Self::Hessian => with_triangles((scores * (scores - 1) / 2).max(1)),
            Self::GradientProducts => with_triangles(scores * (scores + 1) / 2),
            Self::HessianProduct => scores * width,
            Self::Diagonal => 2 * scores * width,
            Self::Block(_) => width * width,
            Self::Margins => 3,
        }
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

pub(crate) trait Rows: Sync {
    fn sum(&self, query: &Query) -> Result<Vec<f64>>;

    /// The Hessian for a few coordinates, which only rows in memory can offer.
    fn restricted_hessian(
        &self,
        _point: &[f64],
        _coordinates: &[usize],
    ) -> Result<Box<dyn Quadratic + '_>> {
        Err(Error::Parameter {
            name: "l1_ratio",
            requirement: "0 for distributed data",
            value: 1.0,
        })
    }
}
