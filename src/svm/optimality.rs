//! The optimality conditions: within a sum, no slope that can rise is above one that can fall.

use super::smo::{Balance, Variable};
use crate::error::{Error, Result};

/// In each sum, the largest slope that can rise and the least that can fall.
#[derive(Clone, Copy)]
pub(super) struct Extremes {
    balance: Balance,
    slopes: [(f64, f64); 2],
}

impl Extremes {
    pub fn of(variables: &[Variable], balance: Balance) -> Result<Self> {
        let (mut slopes, mut is_finite) = ([(f64::NEG_INFINITY, f64::INFINITY); 2], true);
        for (sum, extremes) in slopes.iter_mut().enumerate().take(balance.sums()) {
            let (mut top, mut bottom) = *extremes;
            for variable in variables {
                let (slope, is_own) = (variable.slope, balance.sum_of(variable) == sum);
                top = if is_own & variable.can_rise() & (slope > top) { slope } else { top };
                bottom =
                    if is_own & variable.can_fall() & (slope < bottom) { slope } else { bottom };
                is_finite &= slope.is_finite();
            }
            *extremes = (top, bottom);
        }
        is_finite
            .then_some(Self { balance, slopes })
            .ok_or(Error::Overflow { what: "a kernel sum" })
    }

    /// How far the conditions fail.
    pub fn gap(&self) -> f64 {
        self.slopes.iter().fold(0.0, |gap, (top, bottom)| gap.max(top - bottom))
    }

    /// By how much a variable's slope beats that of the best partner, if it is `rising` or falling.
    #[inline(always)]
    pub fn excess(&self, variable: &Variable, rising: bool) -> f64 {
        let (top, bottom) = self.slopes[self.balance.sum_of(variable)];
        match rising {
            true if variable.can_rise() => variable.slope - bottom,
            false if variable.can_fall() => top - variable.slope,
            _ => f64::NEG_INFINITY,
        }
    }

    /// Whether some step would move this variable.
    #[inline(always)]
    pub fn is_in_play(&self, variable: &Variable) -> bool {
        self.excess(variable, true) >= 0.0 || self.excess(variable, false) >= 0.0
    }

    /// The slope that parts those `variables` of a `sum` that would rise from those that would fall.
    pub fn threshold(&self, variables: &[Variable], sum: usize) -> f64 {
        let (top, bottom) = self.slopes[sum];
        let free = variables.iter().filter(|v| v.is_free() && self.balance.sum_of(v) == sum);
        let (count, total) = free.fold((0.0, 0.0), |(count, sum), v| (count + 1.0, sum + v.slope));
        match (top.is_finite(), bottom.is_finite()) {
            _ if count > 0.0 => total / count,
            (true, true) => top.midpoint(bottom),
            // One class has no rows, or both.
            (true, false) => top,
            (false, true) => bottom,
            (false, false) => 0.0,
        }
    }
}
