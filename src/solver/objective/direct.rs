//! Newton steps from a factorisation of the whole Hessian.

use super::{Evaluated, Objective};
use crate::error::Result;
use crate::linalg::{Cholesky, Precision, dot};
use crate::solver::Shortcut;
use crate::solver::design::centre_over_scores;
use crate::solver::newton::{Care, Equation, Step, StepKind};
use crate::solver::plan::Steps;
use crate::solver::sums::Query;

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
        let query = Query { caution: self.caution(care), ..Query::hessian(point, all) };
        if care.is_exact || care.caution > 0.0 {
            return Ok((self.thinned(query, 1)?, Precision::Double));
        }
        let (here, precision) =
            (self.evaluated(point)?.clone(), Precision::double_if(self.needs_double));
        // So near, the Hessian has changed by less than the error of a sample.
        let reusable = match self.reusable.take() {
            Some(reusable)
                if here.distance(&reusable.0) <= 4e-3 && Shortcut::ReusedHessian.is_on() =>
            {
                reusable
            }
            _ => {
                let query = Query { precision, ..query };
                (here, self.thinned(query, self.hessian_thinning(all.len(), care))?)
            }
        };
        Ok((self.reusable.insert(reusable).1.clone(), precision))
    }

    pub(super) fn direct_step(&mut self, equation: Equation) -> Result<Step> {
        let Equation { point, downhill, ridge, held, care, context } = equation;
        let (len, all) = (point.len(), Vec::from_iter(0..point.len()));
        let is_sampled = self.steps != Steps::FusedCholesky && self.hessian_thinning(len, care) > 1;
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
        for &i in held {
            (0..len).for_each(|j| (hessian[i * len + j], hessian[j * len + i]) = (0.0, 0.0));
            hessian[i * (len + 1)] = 1.0;
        }
        let sound = Cholesky::new(hessian.clone(), len, precision.least_pivot(), context)?;
        let is_sound = sound.dependent().is_empty();
        if !is_sound && precision == Precision::Single {
            (self.needs_double, self.reusable) = (true, None);
            self.last.take_if(|last| last.sums.len() > 1 + len);
            return self.direct_step(equation);
        }
        let mut step = downhill.to_vec();
        if is_sound { sound } else { Cholesky::damped(&hessian, len, context)? }.solve(&mut step);
        let gain = 0.5 * dot(&step, downhill) / value;
        self.is_near_the_end = care.is_exact || gain <= 5e-4;
        centre_over_scores(&mut step, self.design.width());
        let is_short =
            |part: &[f64]| longest_row * dot(part, part).sqrt() <= self.loss.safe_change();
        let is_certain = is_sound && step.chunks_exact(self.design.width()).all(is_short);
        // Far from the optimum a loss with an endless tail flattens out, so a Newton step is too short.
        if !is_certain
            && !care.is_exact
            && self.loss.has_endless_tail()
            && Shortcut::LongerSteps.is_on()
        {
            step.iter_mut().for_each(|change| *change *= 1.0 + (4.0 * gain).clamp(0.0, 0.5));
        }
        let kind = match () {
            () if is_certain => StepKind::Certain,
            () if is_sampled => StepKind::Sampled,
            () => StepKind::Direct,
        };
        Ok(Step::complete(step, kind))
    }
}
