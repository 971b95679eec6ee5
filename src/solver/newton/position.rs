//! A point, and what is known there.

use super::{Evaluation, Smooth};
use crate::error::Result;
use crate::solver::Penalty;

pub(crate) struct Position {
    pub point: Vec<f64>,
    /// The whole objective.
    pub value: f64,
    /// The gradient of the loss and the ridge.
    pub gradient: Vec<f64>,
    /// Whether these are estimates, which can prove nothing.
    pub is_estimate: bool,
}

impl Position {
    pub fn new(loss: &mut dyn Smooth, penalty: &Penalty, point: Vec<f64>) -> Result<Self> {
        Ok(Self::with(loss.evaluate(&point)?, penalty, point, false))
    }

    /// The same from [`Smooth::estimate`], where the loss offers that.
    pub fn estimated(loss: &mut dyn Smooth, penalty: &Penalty, point: Vec<f64>) -> Result<Self> {
        match loss.estimate(&point)? {
            Some(estimate) => Ok(Self::with(estimate, penalty, point, true)),
            None => Self::new(loss, penalty, point),
        }
    }

    fn with(loss: Evaluation, penalty: &Penalty, point: Vec<f64>, is_estimate: bool) -> Self {
        let Evaluation { value, mut gradient } = loss;
        for ((slope, ridge), x) in gradient.iter_mut().zip(&penalty.ridge).zip(&point) {
            *slope += ridge * x;
        }
        Self { value: value + penalty.value(&point), gradient, point, is_estimate }
    }
}
