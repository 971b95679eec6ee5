//! Newton steps from a factorisation of the whole Hessian.

use super::{Evaluated, Objective};
use crate::error::Result;
use crate::linalg::{Cholesky, Precision, dot};
use crate::runtime::Context;
use crate::solver::cost::lengthening;
use crate::solver::design::centre_over_scores;
use crate::solver::newton::{Care, Step, StepKind};
use crate::solver::sums::{Quantity, Query};

impl Objective<'_> {
    /// Adds the ridge. Where a column's coefficients can move together, the loss is flat, the optimum
    /// has them sum to zero, and so the ridge acts on their differences alone. That leaves the matrix
    /// singular, so it also gets a stiffness that changes no difference between them.
    pub(super) fn regularise(&self, hessian: &mut [f64], coordinates: &[usize], ridge: &[f64]) {
        let (size, width, scores) = (coordinates.len(), self.design.width(), self.design.scores);
        coordinates.iter().enumerate().for_each(|(a, &i)| hessian[a * (size + 1)] += ridge[i]);
        for &column in coordinates.iter().filter(|&&i| self.is_shiftable.get(i) == Some(&true)) {
            let find = |score| coordinates.binary_search(&(score * width + column)).ok();
            let Some(own) = (0..scores).map(find).collect::<Option<Vec<usize>>>() else { continue };
            let diagonal: Vec<f64> = own.iter().map(|a| hessian[a * (size + 1)]).collect();
            let total = diagonal.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            for (&a, first) in own.iter().zip(&diagonal) {
                for (&b, second) in own.iter().zip(&diagonal) {
                    hessian[a * size + b] +=
                        first * (second / total) - ridge[column] / scores as f64;
                }
            }
        }
    }

    /// A Hessian that is good enough for `care`, and the precision of its products.
    fn approximate_hessian(
        &mut self,
        point: &[f64],
        all: &[usize],
        care: Care,
    ) -> Result<(Vec<f64>, Precision)> {
        let query = Query {
            coordinates: all,
            caution: self.caution(care),
            ..Query::new(Quantity::Hessian, point)
        };
        if care.is_exact || care.caution > 0.0 {
            return Ok((self.estimated(query, 1)?, Precision::Double));
        }
        let here = self.evaluated(point)?.clone();
        // So near, the Hessian has changed by less than the error of a sample.
        let estimate = match self.estimate.take() {
            Some(estimate) if here.distance(&estimate.0) <= 4e-3 => estimate,
            _ => {
                let query = Query { precision: self.precision, ..query };
                (here, self.estimated(query, self.costs.hessian_thinning(all.len()))?)
            }
        };
        Ok((self.estimate.insert(estimate).1.clone(), self.precision))
    }

    pub(super) fn direct_step(
        &mut self,
        point: &[f64],
        downhill: Vec<f64>,
        ridge: &[f64],
        care: Care,
        context: &Context,
    ) -> Result<Step> {
        let (len, all) = (point.len(), Vec::from_iter(0..point.len()));
        let is_sampled =
            !(self.costs.brings_hessian() || care.is_exact) && self.costs.hessian_thinning(len) > 1;
        let Evaluated { sums, precision, .. } = self.evaluated(point)?;
        let is_wanted = care.caution == 0.0 && !(care.is_exact && *precision == Precision::Single);
        let (value, brought) = (sums[0], sums[1 + len..].split_first().filter(|_| is_wanted));
        let longest_row =
            brought.map_or(f64::INFINITY, |(fourth_powers, _)| fourth_powers.powf(0.25));
        let (mut hessian, precision) = match brought {
            Some((_, hessian)) => (hessian.to_vec(), *precision),
            None => self.approximate_hessian(point, &all, care)?,
        };
        self.regularise(&mut hessian, &all, ridge);
        for &i in &self.held {
            (0..len).for_each(|j| (hessian[i * len + j], hessian[j * len + i]) = (0.0, 0.0));
            hessian[i * (len + 1)] = 1.0;
        }
        let sound = Cholesky::new(hessian.clone(), len, precision.least_pivot(), context)?;
        let is_sound = sound.dependent().is_empty();
        if !is_sound && precision == Precision::Single {
            (self.precision, self.estimate) = (Precision::Double, None);
            self.last.take_if(|last| last.sums.len() > 1 + len);
            return self.direct_step(point, downhill, ridge, care, context);
        }
        let mut step = downhill.clone();
        if is_sound { sound } else { Cholesky::damped(&hessian, len, context)? }.solve(&mut step);
        let gain = 0.5 * dot(&step, &downhill) / value;
        self.is_near_the_end = care.is_exact || gain <= 5e-4;
        centre_over_scores(&mut step, self.design.width());
        let is_short =
            |part: &[f64]| longest_row * dot(part, part).sqrt() <= self.loss.safe_change();
        let is_certain = is_sound && step.chunks_exact(self.design.width()).all(is_short);
        if !is_certain && !care.is_exact && self.loss.has_endless_tail() {
            step.iter_mut().for_each(|change| *change *= lengthening(gain));
        }
        let kind = match () {
            () if is_certain => StepKind::Certain,
            () if is_sampled => StepKind::Sampled,
            () => StepKind::Direct,
        };
        Ok(Step::complete(step, kind))
    }
}
