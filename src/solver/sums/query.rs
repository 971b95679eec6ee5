//! All that a fit may ask of the training data.
//!
//! Every answer is a sum over rows whose size depends on the model alone. So rows can be spread
//! over machines, and their answers added.

use crate::error::{Error, Result};
use crate::linalg::Precision;
use crate::matrix::Sparse;
use crate::solver::newton::Quadratic;
use crate::solver::plan::Size;

/// A sum over rows. Tables of parameters run score after score.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quantity {
    /// The loss, then its gradient.
    Gradient,
    /// The same to about six digits. Only dense rows in memory are asked for it.
    SingleGradient,
    /// The loss, its gradient, the rows' lengths to the fourth power, and the whole Hessian. Those
    /// lengths serve to certify a step, so in single precision they are left as infinity.
    GradientAndHessian,
    /// The Hessian on the query's coordinates.
    Hessian,
    /// An estimate of the lower triangle of the Hessian on the coordinates of one score. It takes rows
    /// in proportion to their curvature, which near the optimum few of them have.
    Block,
    /// The Hessian times the direction.
    HessianProduct,
    /// That product, then the number of scores that do not admit the direction.
    Audit,
    /// The Hessian's diagonal, then the rows weighted as they are in it.
    Diagonal,
    /// The gradient with each of its terms taken as positive.
    GradientSizes,
    /// The sizes of the cells of the rows whose margins the direction widens, then the number of rows
    /// whose margins it narrows.
    Margins,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Query<'a> {
    pub quantity: Quantity,
    pub point: &'a [f64],
    pub direction: &'a [f64],
    /// Some parameters, in rising order.
    pub coordinates: &'a [usize],
    /// Sum over about one row in this many.
    pub thinning: usize,
    /// The least precision that will do. Single lets a product or the diagonal come from a sketch.
    pub precision: Precision,
    /// The [`Care::accuracy`](crate::solver::newton::Care::accuracy) that a sketch or a sample should allow.
    pub accuracy: f64,
    /// Each row's share of [`Care::caution`](crate::solver::newton::Care::caution).
    pub caution: f64,
    /// Whether questions about the curvature at this point will follow, so that it pays to cache it.
    pub caches_curvature: bool,
}

impl<'a> Query<'a> {
    pub fn new(quantity: Quantity, point: &'a [f64]) -> Self {
        Self {
            quantity,
            point,
            direction: point,
            coordinates: &[],
            thinning: 1,
            precision: Precision::Double,
            accuracy: 0.0,
            caution: 0.0,
            caches_curvature: false,
        }
    }

    pub fn hessian(point: &'a [f64], coordinates: &'a [usize]) -> Self {
        Self { coordinates, ..Self::new(Quantity::Hessian, point) }
    }

    /// The length of the answer, for a model with so many parameters to a score.
    pub fn answer_len(&self, width: usize) -> usize {
        let len = self.point.len();
        match self.quantity {
            Quantity::Gradient | Quantity::SingleGradient | Quantity::Audit => len + 1,
            Quantity::GradientAndHessian => len + 2 + len * len,
            Quantity::Hessian | Quantity::Block => self.coordinates.len().pow(2),
            Quantity::HessianProduct | Quantity::GradientSizes => len,
            Quantity::Diagonal => 2 * len,
            Quantity::Margins => width + 1,
        }
    }
}

pub(crate) trait Rows: Sync {
    fn size(&self) -> Size;

    fn sum(&self, query: &Query) -> Result<Vec<f64>>;

    /// Up to `count` vectors whose outer products are the Hessian's largest terms, if rows are
    /// sparse and in memory.
    fn stiffest(&self, _query: &Query, _count: usize) -> Result<Option<Sparse<'_>>> {
        Ok(None)
    }

    /// The answer to [`Quantity::Hessian`] without forming it, which only rows in memory can offer.
    fn hessian_by_columns(&self, _query: &Query) -> Result<Box<dyn Quadratic + '_>> {
        Err(Error::Parameter {
            name: "l1_ratio",
            requirement: "0 for distributed data",
            value: 1.0,
        })
    }
}
