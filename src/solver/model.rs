//! A fitted linear classifier, and its predictions.

use std::borrow::Cow;

use crate::error::{Error, Result, ensure_size};
use crate::linalg::Scorer;
use crate::matrix::Matrix;
use crate::response::{Respond, Response, Workload};
use crate::runtime::Context;
use crate::simd::*;

/// Coefficients and intercepts: one set for two classes, and otherwise one for each class.
#[derive(Debug, Clone)]
pub struct LinearModel<'a> {
    pub(crate) coefficients: Cow<'a, [f64]>,
    pub(crate) intercepts: Cow<'a, [f64]>,
}

/// How a fit ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Convergence {
    /// At the optimum, as a bound on the gap has shown.
    Reached,
    /// At the limit on iterations.
    Unfinished,
    /// Columns without a penalty separate the classes, so no finite optimum exists.
    Separated,
    /// Where 64-bit floats allow no more progress, or no proof that this is the optimum.
    Imprecise,
}

pub(crate) struct Fit {
    pub model: LinearModel<'static>,
    pub iterations: usize,
    pub convergence: Convergence,
}

impl LinearModel<'_> {
    /// The coefficient of each feature, set after set.
    pub fn coefficients(&self) -> &[f64] {
        &self.coefficients
    }

    /// The intercept of each set.
    pub fn intercepts(&self) -> &[f64] {
        &self.intercepts
    }

    pub(crate) fn ensure_shape(&self, scores: usize, features: usize) -> Result<()> {
        ensure_size("the array of intercepts", self.intercepts.len(), scores.max(1))?;
        ensure_size("the table of coefficients", self.coefficients.len(), scores * features)
    }
}

impl Respond for LinearModel<'_> {
    fn width(&self, response: Response) -> usize {
        response.width(self.intercepts.len(), self.intercepts.len().max(2))
    }

    fn respond(
        &self,
        x: &Matrix,
        response: Response,
        out: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        let count = self.intercepts.len();
        self.ensure_shape(count, x.columns())?;
        let workload = Workload {
            rows: x.rows(),
            width: self.width(response),
            tile_rows: if x.sparse().is_some() {
                tile_rows(count)
            } else {
                streamed_rows(x, count)
            },
            cycles_per_row: x.values_per_row()
                * (1 + count / 4)
                * if x.sparse().is_some() { 3 } else { 1 }
                + 8 * count,
        };
        let sparse_entries = x.sparse().map_or(0, |_| x.rows() * x.values_per_row());
        let scorer = Scorer::new(&self.coefficients, count, sparse_entries, false);
        workload.run(out, context, |rows, out, (tile, scores): &mut (Panels, Panels)| {
            scorer.score(x, rows.clone(), tile, scores);
            // A lone score is the lead of the second class over a first whose score is zero.
            let first = usize::from(count == 1 && response != Response::Scores);
            tile.reshape(rows.len(), first + count);
            let is_finite = vectorized!(simd => {
                let mut probe = splat(simd, 0.0);
                for group in 0..tile.groups() {
                    let out = tile.group_mut(group);
                    out[0].set(splat(simd, 0.0));
                    let terms = scores.group(group).iter().zip(&*self.intercepts);
                    for (out, (score, &intercept)) in out[first..].iter_mut().zip(terms) {
                        out.set(score.get(simd) + intercept);
                        probe += out.get(simd) * 0.0;
                    }
                }
                probe.reduce_sum() == 0.0
            });
            if !is_finite {
                x.ensure_finite(rows, false)?;
                return Err(Error::Overflow { what: "a decision value" });
            }
            response.write(tile, out);
            Ok(())
        })
    }
}
