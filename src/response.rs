//! What a fitted model is asked for, and how class scores become that.

use std::ops::Range;

use crate::error::{Result, ensure_size};
use crate::matrix::Matrix;
use crate::memory::{collected, ensure_memory};
use crate::runtime::{Blocks, Context, spans};
use crate::simd::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Response {
    /// The most probable class, the first if several tie. Its number is the *bits* of the answer,
    /// so that an array of integers can receive it in place.
    Class,
    /// The model's own scores: joint log probabilities or decision values.
    Scores,
    Probabilities,
    LogProbabilities,
}

impl Response {
    /// The numbers in one row's answer, for a model with this many scores and classes.
    pub fn width(self, scores: usize, classes: usize) -> usize {
        match self {
            Self::Class => 1,
            Self::Scores => scores,
            Self::Probabilities | Self::LogProbabilities => classes,
        }
    }

    /// Writes the answer for a tile of unnormalised log probabilities, one column a class.
    ///
    /// The largest score of each row must be finite.
    pub fn write(self, scores: &mut Panels, out: &mut [f64]) {
        vectorized!(simd => match self {
            Self::Class => {
                let (whole, rest) = out.as_chunks_mut();
                for (group, out) in whole.iter_mut().enumerate() {
                    best_class(simd, scores.group(group)).store_array(out);
                }
                if !rest.is_empty() {
                    let classes = best_class(simd, scores.group(whole.len()));
                    rest.copy_from_slice(&classes.as_slice()[..rest.len()]);
                }
            }
            Self::Scores => scores.write_rows(out),
            Self::Probabilities | Self::LogProbabilities => {
                for group in 0..scores.groups() {
                    normalise(simd, scores.group_mut(group), self == Self::LogProbabilities);
                }
                scores.write_rows(out);
            }
        });
    }
}

#[inline(always)]
pub(crate) fn largest<S: Simd>(simd: S, scores: &[Lanes]) -> Vector<S> {
    let mut largest = scores[0].get(simd);
    for score in &scores[1..] {
        largest = largest.max(score.get(simd));
    }
    largest
}

#[inline(always)]
fn best_class<S: Simd>(simd: S, scores: &[Lanes]) -> Vector<S> {
    let (mut best, mut best_score) = (splat(simd, 0.0), scores[0].get(simd));
    for (class, score) in scores.iter().enumerate().skip(1) {
        best = score
            .get(simd)
            .simd_gt(best_score)
            .select(splat(simd, f64::from_bits(class as u64)), best);
        best_score = best_score.max(score.get(simd));
    }
    best
}

#[inline(always)]
fn normalise<S: Simd>(simd: S, scores: &mut [Lanes], in_logs: bool) {
    if let ([first, second], false) = (&mut *scores, in_logs) {
        // Two classes need one exponential.
        let lead = second.get(simd) - first.get(simd);
        let odds = exp(-lead.abs());
        let likely = (odds + 1.0).recip();
        first.set(lead.simd_gt(0.0).select(odds * likely, likely));
        return second.set(lead.simd_gt(0.0).select(likely, odds * likely));
    }
    let (largest, mut total) = (largest(simd, scores), splat(simd, 0.0));
    for score in scores.iter_mut() {
        let shifted = score.get(simd) - largest;
        let odds = exp(shifted);
        total += odds;
        score.set(if in_logs { shifted } else { odds });
    }
    let normaliser = if in_logs { ln(total) } else { total.recip() };
    for score in scores {
        score.set(if in_logs {
            score.get(simd) - normaliser
        } else {
            score.get(simd) * normaliser
        });
    }
}

/// The shape of a prediction's work.
pub(crate) struct Workload {
    pub rows: usize,
    /// Numbers written for each row.
    pub width: usize,
    pub tile_rows: usize,
    pub cycles_per_row: usize,
}

impl Workload {
    fn blocks(&self) -> Blocks {
        Blocks::new(self.rows, self.cycles_per_row, 0)
    }

    /// Fails unless every thread can have a tile with so many numbers for each of its rows.
    pub fn ensure_tiles(&self, numbers_per_row: usize) -> Result<()> {
        let rows = self.tile_rows.min(self.rows).next_multiple_of(LANES);
        ensure_memory("a tile of rows", &[self.blocks().at_once(), rows, numbers_per_row])
    }

    /// Calls `answer` with each tile of rows, its part of `out`, and reusable scratch space.
    pub fn run<Scratch: Default>(
        &self,
        out: &mut [f64],
        context: &Context,
        answer: impl Fn(Range<usize>, &mut [f64], &mut Scratch) -> Result<()> + Sync,
    ) -> Result<()> {
        ensure_size("the output", out.len(), self.rows.saturating_mul(self.width))?;
        let tile = self.tile_rows;
        context.for_each(true, self.blocks().zip(out, self.width), |(rows, out)| {
            let mut scratch = Scratch::default();
            for (rows, out) in spans(rows, tile).zip(out.chunks_mut(tile * self.width)) {
                context.check()?;
                answer(rows, out, &mut scratch)?;
            }
            Ok(())
        })
    }
}

/// A fitted model that can answer for the rows of a matrix.
pub(crate) trait Respond: Sync {
    fn width(&self, response: Response) -> usize;

    fn respond(
        &self,
        x: &Matrix,
        response: Response,
        out: &mut [f64],
        context: &Context,
    ) -> Result<()>;

    fn collect(&self, x: &Matrix, response: Response, context: &Context) -> Result<Vec<f64>> {
        ensure_memory("the prediction", &[x.rows(), self.width(response)])?;
        let mut out = vec![0.0; x.rows() * self.width(response)];
        self.respond(x, response, &mut out, context)?;
        Ok(out)
    }
}

/// The predictions that every fitted model offers.
pub trait Classifier {
    /// The class of each row.
    fn predict(&self, x: &Matrix, context: &Context) -> Result<Vec<u32>>;

    /// The probability of each class, row after row.
    fn predict_proba(&self, x: &Matrix, context: &Context) -> Result<Vec<f64>>;

    /// Their logarithms, which stay accurate where a probability rounds to zero.
    fn predict_log_proba(&self, x: &Matrix, context: &Context) -> Result<Vec<f64>> {
        Ok(self.predict_proba(x, context)?.into_iter().map(f64::ln).collect())
    }

    /// The scores behind a prediction, row after row.
    ///
    /// Naive Bayes has a joint log probability for each class. A linear model has a score for each
    /// class, and an [`Svc`](crate::Svc) one for each pair, which is positive for its first class.
    /// With two classes, either has a single score, which is positive for the second class.
    fn decision_function(&self, x: &Matrix, context: &Context) -> Result<Vec<f64>> {
        self.predict_log_proba(x, context)
    }
}

impl<Model: Respond> Classifier for Model {
    fn predict(&self, x: &Matrix, context: &Context) -> Result<Vec<u32>> {
        let classes = self.collect(x, Response::Class, context)?;
        collected("the prediction", classes.iter().map(|class| class.to_bits() as u32))
    }

    fn predict_proba(&self, x: &Matrix, context: &Context) -> Result<Vec<f64>> {
        self.collect(x, Response::Probabilities, context)
    }

    fn predict_log_proba(&self, x: &Matrix, context: &Context) -> Result<Vec<f64>> {
        self.collect(x, Response::LogProbabilities, context)
    }

    fn decision_function(&self, x: &Matrix, context: &Context) -> Result<Vec<f64>> {
        self.collect(x, Response::Scores, context)
    }
}
