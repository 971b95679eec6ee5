//! With a ridge, the coefficients are the rows weighted by their slopes, so one can seek the slopes.
//!
//! A sweep gives each row in turn the slopes that agree with the scores that it then has. That is
//! dual coordinate ascent (Yu, Huang and Lin 2011), here for any number of scores, and on eight
//! random rows at a time. Rows of text share few columns, so they hardly disturb one another, and
//! twenty sweeps do the work of sixty Hessian products.
//!
//! Several labellings of the rows can share the sweeps, and then read each row once.

use super::shared_columns::SharedColumns;
use super::slopes::Slopes;
use super::{Visit, sweep};
use crate::error::Result;
use crate::matrix::Dataset;
use crate::runtime::Context;
use crate::simd::LANES;
use crate::solver::loss::RowLoss;
use crate::solver::plan::Patience;
use crate::solver::{Intercept, LinearModel, Settings};

/// The sweeps end when this share of the tolerance seems to be left, as Newton steps do.
const MARGIN: f64 = 1e-4;
/// Sweeps that still gain this share of the loss have not found a start worth having.
const LOST: f64 = 0.01;

/// How far the sweeps came.
pub(crate) enum Swept {
    Done(LinearModel<'static>),
    /// They gave way, with their model if it is much nearer than one without features.
    Slow(Option<LinearModel<'static>>),
}

/// One or more labellings of the same rows. Only one alone may have offsets.
#[derive(Clone, Copy)]
pub(crate) struct Labellings<'a> {
    pub each: &'a [Dataset<'a>],
    pub loss: &'a dyn RowLoss,
    pub intercept: Intercept,
    /// The intercepts that are best without features, for each labelling and score.
    pub starts: &'a [f64],
}

/// How far the sweeps came with each labelling.
pub(crate) fn sweep_slopes(
    labellings: Labellings,
    settings: &Settings,
    context: &Context,
) -> Result<Vec<Swept>> {
    let (x, lost) = (labellings.each[0].x, || Swept::Slow(None));
    let Some(sparse) = x.sparse() else {
        return Ok(labellings.each.iter().map(|_| lost()).collect());
    };
    let mut rng = fastrand::Rng::with_seed(0);
    let mut rows = Vec::from_iter((0..x.rows()).map(|row| x.stored_row(row)));
    rng.shuffle(&mut rows);
    let each = &Vec::from_iter(labellings.each.iter().map(|data| data.select(&rows)));
    // A factor on a column's ridge is the same as dividing the column by its root.
    let scales = Vec::from_iter(settings.factors.iter().map(|factor| factor.sqrt().recip()));
    let shared = SharedColumns::of(&each[0].x, sparse, &scales);
    let mut slopes = Slopes::new(Labellings { each, ..labellings }, &shared, settings.c)?;
    let mut groups =
        Vec::from_iter((0..x.rows().div_ceil(LANES)).map(|index| Visit { index, gain: 0.0 }));
    let is_softmax = labellings.loss.scores() > 1;
    let limit = if is_softmax { Patience::SOFTMAX_SWEEPS } else { Patience::BINARY_SWEEPS };
    let (mut patience, mut last_gain, mut sweeps) = (Patience::new(), 0.0, 0);
    loop {
        let (gain, _) = sweep(&mut groups, &mut rng, |groups| slopes.update(groups, context))?;
        sweeps += 1;
        context.progress(format_args!("sweep {sweeps}: {gain:.1e} gained"));
        // Gains shrink by a steady ratio, so this is about the sum of those to come.
        let left = gain * (gain / (last_gain - gain).max(0.1 * gain)).max(0.01);
        if left <= MARGIN * settings.tol.powi(2) {
            return Ok(slopes.into_models(sparse, &scales).into_iter().map(Swept::Done).collect());
        }
        match patience.slow_turns(1, gain) {
            0 => {}
            turns if turns < limit => slopes.damp_overlapping_rows(),
            _ if gain < LOST => {
                let models = slopes.into_models(sparse, &scales).into_iter();
                return Ok(models.map(|model| Swept::Slow(Some(model))).collect());
            }
            _ => return Ok(each.iter().map(|_| lost()).collect()),
        }
        last_gain = gain;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::{Matrix, Sparse};
    use crate::solver::Design;
    use crate::solver::loss::{BinaryLogLoss, SoftmaxLoss};
    use crate::solver::sums::{LocalRows, Quantity, Query, Rows};

    /// Newton steps would mend a wrong start, so no test of a whole fit can notice one.
    #[test]
    fn sweeps_alone_cancel_the_gradient() {
        let (rows, columns, mut rng) = (101, 400, fastrand::Rng::with_seed(0));
        let cell = |i: usize| f64::from(rng.usize(..8 + i % columns) < 2) * rng.f64();
        let sparse = Sparse::from_dense(&Vec::from_iter((0..rows * columns).map(cell)), columns);
        let weights = Vec::from_iter((0..rows).map(|_| 0.5 + rng.f64()));
        let factors = Vec::from_iter((0..columns).map(|_| 0.5 + rng.f64()));
        let losses: [(&dyn RowLoss, u32); 2] =
            [(&BinaryLogLoss, 2), (&SoftmaxLoss { classes: 11 }, 11)];
        let intercepts = [Intercept::Absent, Intercept::Free, Intercept::Penalised(0.5)];
        for ((loss, classes), intercept) in
            losses.into_iter().flat_map(|l| intercepts.map(|i| (l, i)))
        {
            let labels = Vec::from_iter((0..rows).map(|_| rng.u32(..classes)));
            let offsets = Vec::from_iter((0..rows * loss.scores()).map(|_| rng.f64()));
            let x = Matrix::from_sparse(&sparse).unwrap();
            let data = Dataset::new(x, &labels, classes as usize).unwrap();
            let data = data.with_weights(&weights).unwrap();
            let data = &data.with_offsets(&offsets, loss.scores()).unwrap();
            let (design, context) =
                (&Design::unscaled(&x, loss.scores(), intercept), &Context::default());
            let settings = &Settings { factors: &factors, ..Settings::plain(0.5, 0.0, 1e-8, 1) };
            let (each, starts) = (&[*data], &vec![0.0; loss.scores()]);
            let swept =
                sweep_slopes(Labellings { each, loss, intercept, starts }, settings, context);
            let Some(Swept::Done(model)) = swept.unwrap().pop() else {
                panic!("the sweeps gave way with {classes} classes and {intercept:?}");
            };

            let (point, ridge) = (design.to_point(&model), settings.penalty(design).unwrap().ridge);
            let query = Query::new(Quantity::Gradient, &point);
            let sums = LocalRows::new(*data, design, loss, context).sum(&query).unwrap();
            assert!((0..point.len()).all(|i| (sums[1 + i] + ridge[i] * point[i]).abs() < 1e-7));
        }
    }
}
