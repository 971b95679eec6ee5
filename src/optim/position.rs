//! A point, and what is known there.

use super::penalty::Penalty;
use super::smooth::{Evaluation, Smooth};
use crate::error::Result;

pub(super) struct Position {
    pub point: Vec<f64>,
    /// The whole objective.
    pub value: f64,
    /// The gradient of the loss and the ridge.
    pub gradient: Vec<f64>,
}

impl Position {
    pub fn new(loss: &mut dyn Smooth, penalty: &Penalty, point: Vec<f64>) -> Result<Self> {
        let Evaluation { value, mut gradient } = loss.evaluate(&point)?;
        for ((slope, ridge), x) in gradient.iter_mut().zip(&penalty.ridge).zip(&point) {
            *slope += ridge * x;
        }
        Ok(Self { value: value + penalty.value(&point), gradient, point })
    }
}
