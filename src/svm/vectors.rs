//! The support vectors, in the forms that predictions read.

use std::fmt;
use std::sync::OnceLock;

use super::kernel::Kernel;
use super::points::Points;
use crate::error::Result;
use crate::linalg::{distances, products};
use crate::matrix::Matrix;
use crate::memory::ensure_memory;
use crate::simd::*;

pub(super) struct SupportVectors {
    pub points: Points<'static>,
    /// Whether each point is what one pair's vectors add up to, under a linear kernel.
    pub are_planes: bool,
    /// Dense vectors again, eight to a lane group. Only a prediction of a few rows builds this.
    packed: OnceLock<Panels>,
}

impl SupportVectors {
    /// `None` for a precomputed kernel, which has no use for vectors.
    pub fn new(vectors: &Matrix, kernel: Kernel) -> Result<Option<Self>> {
        let points = Points::new(vectors, kernel, None)?.expecting(usize::MAX)?.into_owned()?;
        Ok(points.map(|points| Self { points, are_planes: false, packed: OnceLock::new() }))
    }

    /// Stands for the vectors of a linear kernel, with a row for each pair of classes.
    pub fn of_planes(planes: &Matrix) -> Result<Option<Self>> {
        // The linear kernel would shift sparse points, which suits only weights that sum to zero.
        let kernel =
            if planes.thinly_filled().is_some() { Kernel::PRODUCT } else { Kernel::Linear };
        Ok(Self::new(planes, kernel)?.map(|own| Self { are_planes: true, ..own }))
    }

    /// The vectors across the lanes, if `rows` are too few to fill the lanes themselves.
    pub fn packed_for(&self, rows: usize) -> Result<Option<&Panels>> {
        let Some(vectors) = self.points.dense().filter(|_| rows < LANES && !self.are_planes) else {
            return Ok(None);
        };
        let copy =
            if self.packed.get().is_none() { self.points.target_words(vectors.rows()) } else { 0 };
        ensure_memory("the kernel values of a row", &[copy + (rows + 2) * vectors.rows()])?;
        Ok(Some(self.packed.get_or_init(|| {
            let mut packed = Panels::default();
            packed.load(&vectors, 0..vectors.rows());
            packed
        })))
    }
}

/// Sets column `k` of `out` to the kernel between `rows[k]` and each of the `packed` vectors.
pub(super) fn evaluate_packed(packed: &Panels, kernel: Kernel, rows: &[&[f64]], out: &mut Panels) {
    let pair_up = if kernel.needs_distances() { distances } else { products };
    pair_up(packed, rows, out);
    kernel.apply(out);
}

impl fmt::Debug for SupportVectors {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("SupportVectors").finish_non_exhaustive()
    }
}
