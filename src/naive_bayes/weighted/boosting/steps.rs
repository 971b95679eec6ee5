//! One step of boosting on the table of a column or a pair.
//!
//! Each fold's model takes a smoothed Newton step (Friedman 2001) from the other folds' rows. The
//! rows that were left out then choose the kernel and the length of the step, which may be zero.

use super::super::axis::{Axis, decay};
use super::super::terms::PRIOR_CURVATURE;
use super::by_fold::{ByFold, FOLDS, Sums};
use super::fold::Fold;
use crate::error::Result;
use crate::runtime::{Context, is_worth_threads};
use crate::simd::*;

/// The shares of an axis over which the kernels fall by a factor of e.
const WIDTHS: [f64; 2] = [0.15, 0.04];
/// A kernel flattens a step, so that more than its whole length can gain.
const GREATEST_LENGTH: f64 = 1.5;
/// In log odds. Where a class is thought impossible, its curvature says little.
const GREATEST_STEP: f64 = 2.0;
const OFFSET_STEPS: usize = 3;

/// Classes take their steps apart, but two that are confused each undo the same error.
fn overlap(scored: usize) -> f64 {
    if scored == 1 { 1.0 } else { 1.5 }
}

/// How many bins a side has, and how many of the first are neighbours.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub len: usize,
    ordered: usize,
}

/// The cells of a pair's table. A column is its own partner, with one bin on the second side.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub columns: [usize; 2],
    pub sides: [Side; 2],
}

impl Grid {
    pub fn new(columns: [usize; 2], axes: &[Axis]) -> Self {
        let mut sides = columns.map(|j| Side { len: axes[j].len, ordered: axes[j].ordered });
        if columns[0] == columns[1] {
            sides[1] = Side { len: 1, ordered: 0 };
        }
        Self { columns, sides }
    }

    pub fn cells(self) -> usize {
        self.sides[0].len * self.sides[1].len
    }
}

/// The folds, and room for the tables of a step, which are all by cell and class.
#[derive(Default)]
pub(super) struct Stepper {
    pub folds: Vec<Fold>,
    training: Vec<Sums>,
    left_out: Vec<Sums>,
    smoothed: Vec<Sums>,
    trial: Vec<ByFold>,
    best: Vec<ByFold>,
}

impl Stepper {
    pub fn new(folds: Vec<Fold>) -> Self {
        Self { folds, ..Self::default() }
    }

    pub fn loss(&self) -> f64 {
        self.folds.iter().map(Fold::loss).sum()
    }

    /// What each class's score needs, for the left-out probabilities to add up to its share.
    pub fn offsets(&self) -> Vec<f64> {
        let scored = self.folds[0].scored;
        let mut offsets = vec![0.0_f64; scored];
        for _ in 0..OFFSET_STEPS {
            let factors = Vec::from_iter(offsets.iter().map(|offset| offset.exp()));
            let mut totals = vec![[0.0; 2]; scored];
            self.folds.iter().for_each(|fold| fold.add_totals(&factors, &mut totals));
            for (offset, [residual, curvature]) in offsets.iter_mut().zip(totals) {
                let step = residual / (curvature + PRIOR_CURVATURE);
                *offset += step.clamp(-GREATEST_STEP, GREATEST_STEP) / overlap(scored);
            }
        }
        offsets
    }

    /// Takes a step if it promises to gain more than `least`, and returns the folds' mean step.
    pub fn step(
        &mut self,
        grid: Grid,
        least: f64,
        adjust: f64,
        context: &Context,
    ) -> Result<Option<Vec<f64>>> {
        let scored = self.folds[0].scored;
        let threaded = is_worth_threads(2 * FOLDS * self.folds[0].len() * (scored + 1));
        context.for_each(threaded, self.folds.iter_mut(), |fold| {
            fold.sum(grid);
            Ok(())
        })?;
        self.gather();

        let overlap = overlap(scored);
        let (mut gain, mut length) = (least, 0.0);
        let has_order = grid.sides.iter().any(|side| side.ordered > 2);
        for width in &WIDTHS[..if has_order { WIDTHS.len() } else { 1 }] {
            let (slope, curvature) = self.try_kernel(grid, width * adjust);
            let own = (slope / curvature).clamp(0.0, GREATEST_LENGTH) / overlap;
            let promise = own * (slope - 0.5 * own * overlap * curvature);
            if promise > gain {
                (gain, length) = (promise, own);
                std::mem::swap(&mut self.best, &mut self.trial);
            }
        }
        if length == 0.0 {
            return Ok(None);
        }
        let mean = self.best.iter().map(|step| length * step.sum() / FOLDS as f64).collect();
        vectorized!(simd => {
            for steps in bytemuck::cast_slice_mut::<_, f64>(&mut self.best).chunks_mut(LANES) {
                let mut factors = Lanes::default();
                factors.set(exp(load_padded(simd, steps, 0.0) * length));
                steps.iter_mut().zip(factors.0).for_each(|(step, factor)| *step = factor);
            }
        });
        context.for_each(threaded, self.folds.iter_mut(), |fold| {
            fold.advance(&self.best);
            Ok(())
        })?;
        Ok(Some(mean))
    }

    /// Splits the folds' sums into those that each model learns from, and those that judge it.
    fn gather(&mut self) {
        let len = self.folds[0].sums.len();
        self.training.resize(len, Sums::default());
        self.left_out.resize(len, Sums::default());
        let sums: [&[Sums]; FOLDS] = std::array::from_fn(|fold| &self.folds[fold].sums[..len]);
        vectorized!(_ => {
            for (cell, outs) in self.training.iter_mut().zip(&mut self.left_out).enumerate() {
                let (mut training, mut left_out) = (Sums::default(), Sums::default());
                for fold in 0..FOLDS {
                    let mut own = ByFold::default();
                    own.0[fold] = 1.0;
                    training = training.plus(ByFold::all(1.0) - own, sums[fold][cell]);
                    left_out = left_out.plus(own, sums[fold][cell]);
                }
                (*outs.0, *outs.1) = (training, left_out);
            }
        });
    }

    /// Writes a `trial` step, and returns the left-out rows' slope and curvature along it.
    fn try_kernel(&mut self, grid: Grid, width: f64) -> (f64, f64) {
        let ([first, second], scored) = (grid.sides, self.folds[0].scored);
        let decays = grid.sides.map(|side| ByFold::all(decay(side.ordered, width)));
        let prior = ByFold::all(PRIOR_CURVATURE);
        self.smoothed.clone_from(&self.training);
        self.trial.resize(self.training.len(), ByFold::default());
        vectorized!(_ => {
            let line = second.len * scored;
            smooth(&mut self.smoothed[..first.ordered * line], line, decays[0]);
            for sums in self.smoothed.chunks_exact_mut(line) {
                smooth(&mut sums[..second.ordered * scored], scored, decays[1]);
            }
            let (mut slope, mut curvature) = (ByFold::default(), ByFold::default());
            for ((out, sums), judge) in self.trial.iter_mut().zip(&self.smoothed).zip(&self.left_out) {
                let step = (sums.residual / (sums.curvature + prior)).clamp(-GREATEST_STEP, GREATEST_STEP);
                slope += judge.residual * step;
                curvature += judge.curvature * step * step;
                *out = step;
            }
            (slope.sum(), curvature.sum().max(f64::MIN_POSITIVE))
        })
    }
}

/// Sums each of `stride` interleaved series under a kernel of height 1 that falls by `decay` a bin.
///
/// One sweep gathers what lies before each bin, and a sweep back adds what lies after.
#[inline(always)]
fn smooth(sums: &mut [Sums], stride: usize, decay: ByFold) {
    let keep = ByFold::all(1.0) - decay * decay;
    for index in stride..sums.len() {
        sums[index] = sums[index].plus(decay, sums[index - stride]);
    }
    for index in (stride..sums.len()).rev() {
        let own = Sums::default().plus(keep, sums[index - stride]);
        sums[index - stride] = own.plus(decay, sums[index]);
    }
}
