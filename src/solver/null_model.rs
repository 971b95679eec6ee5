//! The best model without features, from which a fit starts, and the intercepts of absent classes.

use std::ops::Range;

use super::design::centre_over_scores;
use super::loss::{Labels, RowLoss, add_offsets};
use super::{Design, Intercept, LinearModel};
use crate::error::{Error, Result};
use crate::matrix::{Dataset, Matrix, Order};
use crate::memory::ensure_memory;
use crate::runtime::spans;
use crate::simd::*;

/// The best intercept of a class without rows is minus infinity. At the first of these, its
/// probability rounds to zero, so that it takes no part in the fit. The second is what it is left with.
const ABSENT_WHILE_FITTING: f64 = -1e4;
const ABSENT: f64 = -46.0;

pub(crate) struct NullModel {
    /// With offsets, it is only near the best.
    pub point: Vec<f64>,
    pub loss: f64,
    /// The scores of the classes without rows, if a free intercept can make those impossible.
    absent: Vec<usize>,
}

impl NullModel {
    pub fn new(
        design: &Design,
        loss: &dyn RowLoss,
        totals: &[f64],
        data: Option<&Dataset>,
    ) -> Result<Self> {
        // A fit holds a number for each row and score, so a hopeless one is refused before any scoring.
        ensure_memory("the fit", &[design.scores, design.width() + totals.len()])?;
        let (&Design { scores, intercept, .. }, width) = (design, design.width());
        let (mut point, mut constants) = (vec![0.0; design.len()], vec![0.0; scores]);
        let mut absent = Vec::new();
        if intercept == Intercept::Free {
            constants = loss.best_constants(totals);
            absent.extend((0..scores).filter(|&score| scores > 1 && totals[score] == 0.0));
            let end = if scores == 1 { -ABSENT } else { -ABSENT_WHILE_FITTING };
            for (score, constant) in constants.iter_mut().enumerate() {
                *constant =
                    if constant.is_infinite() { end.copysign(*constant) } else { *constant };
                *constant -= data.map_or(0.0, |data| usual_offset(data, score, scores));
                point[(score + 1) * width - 1] = *constant;
            }
        }
        // Without offsets, one row can stand for each class.
        let classes = Vec::from_iter(0..totals.len() as u32);
        let x = Matrix::new(totals, totals.len(), 1, Order::RowMajor)?;
        let stand_ins = Dataset::new(x, &classes, totals.len())?.with_weights(totals)?;
        let data = data.filter(|data| data.offsets().is_some()).unwrap_or(&stand_ins);
        Ok(Self { point, loss: loss_of_constants(data, loss, &constants), absent })
    }

    /// One for each score. They are zero unless they are free.
    pub fn intercepts(&self, design: &Design) -> impl Iterator<Item = f64> {
        self.point.chunks_exact(design.width()).map(|own| own[own.len() - 1])
    }

    /// The point of a `model`, with the absent classes as they are here.
    pub fn point_of(&self, model: &LinearModel, design: &Design) -> Result<Vec<f64>> {
        model.ensure_shape(design.scores, design.features())?;
        let (mut point, width) = (design.to_point(model), design.width());
        for own in self.absent.iter().map(|score| score * width..(score + 1) * width) {
            point[own.clone()].copy_from_slice(&self.point[own]);
        }
        Ok(point)
    }

    /// The model at `point`. Free intercepts sum to zero, with the absent classes far below the rest.
    pub fn model_at(&self, point: &[f64], design: &Design) -> Result<LinearModel<'static>> {
        let mut model = design.to_model(point);
        if design.intercept == Intercept::Free {
            let (intercepts, absent) = (model.intercepts.to_mut(), &self.absent);
            absent.iter().for_each(|&score| intercepts[score] = 0.0);
            let mean = intercepts.iter().sum::<f64>() / (intercepts.len() - absent.len()) as f64;
            absent.iter().for_each(|&score| intercepts[score] = mean + ABSENT);
            centre_over_scores(intercepts, 1);
        }
        let is_finite = model.coefficients.iter().chain(&*model.intercepts).all(|x| x.is_finite());
        if is_finite { Ok(model) } else { Err(Error::Overflow { what: "a coefficient" }) }
    }
}

/// The median offset of one of several `scores`, or zero if there are none.
fn usual_offset(data: &Dataset, score: usize, scores: usize) -> f64 {
    /// An intercept only has to start near the right place.
    const SAMPLED_ROWS: usize = 101;
    let Some(offsets) = data.offsets() else { return 0.0 };
    let rows = (0..SAMPLED_ROWS).map(|i| data.x.stored_row(i * data.rows() / SAMPLED_ROWS));
    let mut sample: Vec<f64> = rows.map(|row| offsets[row * scores + score]).collect();
    *sample.select_nth_unstable_by(SAMPLED_ROWS / 2, f64::total_cmp).1
}

/// The loss if the scores are these `constants` and the offsets. It reads no features.
fn loss_of_constants(data: &Dataset, loss: &dyn RowLoss, constants: &[f64]) -> f64 {
    let (mut labels, mut scores, mut spare) =
        (Labels::default(), Panels::default(), Panels::default());
    let loss_of = |rows: Range<usize>| {
        labels.load(data, rows.clone());
        scores.reshape(rows.len(), constants.len());
        spare.reshape(rows.len(), constants.len());
        for group in scores.padded_groups_mut() {
            group.iter_mut().zip(constants).for_each(|(out, &x)| *out = Lanes([x; LANES]));
        }
        add_offsets(data, rows, &mut scores);
        loss.differentiate(&mut scores, &labels, &mut spare)
    };
    spans(0..data.rows(), tile_rows(constants.len())).map(loss_of).sum()
}
