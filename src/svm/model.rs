//! Prediction: each kernel value is computed once, and shared by all the pairs that use it.

use std::borrow::Cow;
use std::ops::Range;

use super::calibration::{Calibration, couple, favour};
use super::kernel::Kernel;
use super::points::{Points, SOURCES, Targets};
use super::vectors::{SupportVectors, evaluate_packed};
use super::{orientation, pair_count, pair_index, pairs};
use crate::error::{Error, Result, ensure_size};
use crate::linalg::{dot, products};
use crate::matrix::{Matrix, Order, Sparse};
use crate::memory::{collected, ensure_memory};
use crate::response::{Response, Workload};
use crate::runtime::{Context, spans};
use crate::simd::*;

/// The two-class machine of every pair of classes, in scikit-learn's layout and signs.
#[derive(Debug, Clone)]
pub(crate) struct Machines {
    pub kernel: Kernel,
    /// The training row of each support vector, class after class.
    pub support: Vec<usize>,
    /// The support vectors of each class.
    pub counts: Vec<usize>,
    /// For each of a support vector's opposing classes in order, a row over all support vectors.
    pub coefficients: Vec<f64>,
    pub intercepts: Vec<f64>,
    /// A linear kernel's plane for each pair, if the coefficients give them with too few digits.
    pub planes: Option<Sparse<'static>>,
    pub sigmoids: Vec<[f64; 2]>,
    pub calibration: Option<Calibration>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Voting {
    /// Report a score for each class: its votes, plus less than a third for its confidence.
    pub per_class: bool,
    /// Let that confidence settle a tied vote, which otherwise goes to the first class.
    pub break_ties: bool,
}

#[derive(Default)]
pub(super) struct DecisionScratch {
    kernels: Panels,
    sums: Panels,
    pub decisions: Panels,
}

impl Machines {
    fn classes(&self) -> usize {
        self.counts.len()
    }

    pub fn width(&self, response: Response, voting: Voting) -> usize {
        let classes = self.classes();
        response.width(
            if voting.per_class && classes > 2 { classes } else { pair_count(classes) },
            classes,
        )
    }

    /// Checks that the arrays fit together, and readies `vectors` if the kernel needs them.
    pub(super) fn prepare(
        &self,
        vectors: Option<&Matrix>,
        columns: usize,
    ) -> Result<Option<SupportVectors>> {
        let (classes, support) = (self.classes(), self.support.len());
        ensure_size("the list of support counts", classes, classes.max(2))?;
        ensure_size(
            "the array of support indices",
            support,
            self.counts.iter().fold(0, |sum, &n| n.saturating_add(sum)),
        )?;
        ensure_size(
            "the table of dual coefficients",
            self.coefficients.len(),
            (classes - 1) * support,
        )?;
        ensure_size("the array of intercepts", self.intercepts.len(), pair_count(classes))?;
        if self.kernel == Kernel::Precomputed {
            return match self.support.iter().all(|&row| row < columns) {
                true => Ok(None),
                false => Err(Error::CorruptModel("a support index lies outside the kernel matrix")),
            };
        }
        ensure_size("the table of support vectors", vectors.map_or(0, Matrix::rows), support)?;
        let Some(vectors) = vectors else { return Ok(None) };
        ensure_size("a support vector", vectors.columns(), columns)?;
        let pairs = self.intercepts.len();
        if let Some(planes) = &self.planes {
            ensure_size("the table of planes", planes.rows(), pairs)?;
            ensure_size("a plane", planes.columns(), columns)?;
            return SupportVectors::of_planes(&Matrix::from_sparse(planes)?);
        }
        if self.kernel == Kernel::Linear && vectors.thinly_filled().is_none() {
            let planes = self.add_up(&Points::new(vectors, self.kernel, None)?)?;
            return SupportVectors::of_planes(&Matrix::new(
                &planes,
                pairs,
                columns,
                Order::RowMajor,
            )?);
        }
        SupportVectors::new(vectors, self.kernel)
    }

    fn ensure_calibrated(&self) -> Result<()> {
        self.calibration.ok_or(Error::Uncalibrated)?;
        if !self.sigmoids.as_flattened().iter().all(|value| value.is_finite()) {
            return Err(Error::CorruptModel("a sigmoid is not finite"));
        }
        ensure_size("the array of sigmoids", self.sigmoids.len(), self.intercepts.len())
    }

    /// `vectors` are what [`Self::prepare`] gave.
    pub(super) fn respond(
        &self,
        vectors: Option<&SupportVectors>,
        x: &Matrix,
        (response, voting): (Response, Voting),
        out: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        if matches!(response, Response::Probabilities | Response::LogProbabilities) {
            self.ensure_calibrated()?;
        }
        let given = Points::new(x, Kernel::Precomputed, None)?;
        let points = vectors.map_or(&given, |vectors| &vectors.points);
        let packed = vectors.map_or(Ok(None), |vectors| vectors.packed_for(x.rows()))?;
        let are_planes = vectors.is_some_and(|vectors| vectors.are_planes);
        let (width, pairs) = (self.width(response, voting), self.intercepts.len());
        let evaluations = if are_planes { pairs } else { self.support.len() };
        let sources: Cow<[usize]> = match vectors {
            None => self.support.as_slice().into(),
            Some(_) if packed.is_some() => Cow::default(),
            Some(_) => collected("a list of the support vectors", 0..evaluations)?.into(),
        };
        let workload = Workload {
            rows: x.rows(),
            width,
            tile_rows: tile_rows(x.values_per_row() / 4 + pairs),
            cycles_per_row: evaluations * points.cycles() + 50 * pairs,
        };
        workload.ensure_tiles(points.words_per_row_of(x) + 2 * (pairs + self.classes()))?;
        workload.run(out, context, |rows, out, scratch: &mut DecisionScratch| {
            x.ensure_finite(rows.clone(), false)?;
            scratch.decisions.reshape(rows.len(), pairs);
            if let Some(packed) = packed {
                self.expand_packed(packed, x.read_rows(rows, &mut Vec::new()), scratch);
            } else if are_planes {
                points.evaluate(&sources, &points.targets_from(x, rows), &mut scratch.decisions);
            } else {
                self.expand(points, &sources, &points.targets_from(x, rows), scratch, context)?;
            }
            self.answer_all(&scratch.decisions, (response, voting), out, context)
        })
    }

    /// Answers for each row of `sums`, which are its pairs' decisions without their intercepts.
    pub(super) fn answer_all(
        &self,
        sums: &Panels,
        (response, voting): (Response, Voting),
        out: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        let mut decisions = vec![0.0; self.intercepts.len()];
        for (row, out) in out.chunks_exact_mut(self.width(response, voting)).enumerate() {
            for (pair, (decision, intercept)) in
                decisions.iter_mut().zip(&*self.intercepts).enumerate()
            {
                *decision = orientation(self.classes()) * (sums.cell(row, pair) + intercept);
            }
            if !decisions.iter().all(|decision| decision.is_finite()) {
                return Err(Error::Overflow { what: "a decision value" });
            }
            self.answer(&decisions, (response, voting), out, context)?;
        }
        Ok(())
    }

    fn class_ranges(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        self.counts
            .iter()
            .map(|count| {
                let start = end;
                end += count;
                start..end
            })
            .collect()
    }

    fn coefficient_row(&self, opponent: usize) -> &[f64] {
        &self.coefficients[opponent * self.support.len()..][..self.support.len()]
    }

    /// With a linear kernel, each pair's support vectors add up to one.
    fn add_up(&self, points: &Points) -> Result<Vec<f64>> {
        ensure_memory(
            "a plane for each pair of classes",
            &[self.intercepts.len() + 1, points.columns()],
        )?;
        let ranges = self.class_ranges();
        let terms = |class: usize, opponent| {
            ranges[class].clone().map(move |row| (row, self.coefficient_row(opponent)[row]))
        };
        let mut planes = Vec::with_capacity(self.intercepts.len() * points.columns());
        for (first, second) in pairs(self.classes()) {
            planes.extend(points.combine(terms(first, second - 1).chain(terms(second, first))));
        }
        Ok(planes)
    }

    /// Sets the decisions of `scratch`, which must have their shape, without the intercepts.
    pub(super) fn expand(
        &self,
        points: &Points,
        sources: &[usize],
        targets: &Targets,
        scratch: &mut DecisionScratch,
        context: &Context,
    ) -> Result<()> {
        let (DecisionScratch { kernels, sums, decisions }, classes) = (scratch, self.classes());
        decisions.fill(0.0);
        for (class, range) in self.class_ranges().into_iter().enumerate() {
            for run in spans(range, SOURCES) {
                context.check()?;
                points.evaluate(&sources[run.clone()], targets, kernels);
                let rows: Vec<&[f64]> =
                    (0..classes - 1).map(|row| &self.coefficient_row(row)[run.clone()]).collect();
                products(kernels, &rows, sums);
                vectorized!(simd => {
                    for row in 0..classes - 1 {
                        let pair = pair_index(classes, class, row + usize::from(row >= class));
                        for group in 0..sums.groups() {
                            decisions.at_mut(group, pair).add(sums.at(group, row).get(simd));
                        }
                    }
                });
            }
        }
        Ok(())
    }

    /// As [`Self::expand`], for a few rows whose `cells` lie one after another.
    fn expand_packed(&self, packed: &Panels, cells: &[f64], scratch: &mut DecisionScratch) {
        let DecisionScratch { kernels, decisions, .. } = scratch;
        let rows: Vec<&[f64]> = cells.chunks_exact(packed.columns()).collect();
        evaluate_packed(packed, self.kernel, &rows, kernels);
        let (ranges, mut own) = (self.class_ranges(), Vec::with_capacity(kernels.groups()));
        for row in 0..rows.len() {
            own.clear();
            own.extend(kernels.padded_groups().map(|group| group[row].0));
            let sum = |class: usize, opponent| {
                let range = &ranges[class];
                dot(
                    &own.as_flattened()[range.clone()],
                    &self.coefficient_row(opponent)[range.clone()],
                )
            };
            for (pair, (first, second)) in pairs(self.classes()).enumerate() {
                *decisions.cell_mut(row, pair) = sum(first, second - 1) + sum(second, first);
            }
        }
    }

    /// Answers for one row, whose decisions are positive for each pair's first class.
    fn answer(
        &self,
        decisions: &[f64],
        (response, voting): (Response, Voting),
        out: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        match response {
            Response::Class => out[0] = f64::from_bits(self.winner(decisions, voting) as u64),
            Response::Scores if self.classes() == 2 => out[0] = -decisions[0],
            Response::Scores if voting.per_class => {
                out.copy_from_slice(&self.tally(decisions, true))
            }
            Response::Scores => out.copy_from_slice(decisions),
            Response::Probabilities | Response::LogProbabilities => {
                couple(decisions, &self.sigmoids, out, context)?;
                if self.calibration == Some(Calibration::Consistent) {
                    favour(self.winner(decisions, voting), out);
                }
                if response == Response::LogProbabilities {
                    out.iter_mut().for_each(|probability| *probability = probability.ln());
                }
            }
        }
        Ok(())
    }

    fn tally(&self, decisions: &[f64], with_confidence: bool) -> Vec<f64> {
        let mut tallies = vec![(0.0, 0.0); self.classes()];
        for ((first, second), &decision) in pairs(self.classes()).zip(decisions) {
            // scikit-learn's scores give an exact zero to the first class, and its votes to the second.
            let first_wins = decision > 0.0 || (decision == 0.0 && with_confidence);
            tallies[if first_wins { first } else { second }].0 += 1.0;
            tallies[first].1 += decision;
            tallies[second].1 -= decision;
        }
        let bonus = |confidence: f64| {
            if with_confidence { confidence / (3.0 * (confidence.abs() + 1.0)) } else { 0.0 }
        };
        tallies.into_iter().map(|(votes, confidence)| votes + bonus(confidence)).collect()
    }

    fn winner(&self, decisions: &[f64], voting: Voting) -> usize {
        if let [decision] = decisions {
            return usize::from(*decision <= 0.0);
        }
        let scores = self.tally(decisions, voting.break_ties);
        (0..scores.len())
            .fold(0, |best, class| if scores[class] > scores[best] { class } else { best })
    }
}
