//! The loss of very many terms, without a matrix over all pairs of them.
//!
//! A column's terms are much alike, so the curvature among them is measured. That between columns
//! is learnt from how the gradient changes, by the update of Broyden, Fletcher, Goldfarb and Shanno.

use super::shared_slopes::SharedSlopes;
use crate::error::Result;
use crate::linalg::{add_scaled, dot};
use crate::solver::newton::{Audit, Care, Evaluation, Quadratic, Smooth};

/// The curvature is measured at the start, once the first steps have settled it, and then this often.
const MEMORY: usize = 48;
const SETTLING_STEPS: usize = 2;

pub(super) struct QuasiNewton<'a, 'b> {
    loss: &'a mut SharedSlopes<'b>,
    /// The coordinates of each column's terms, and of each intercept alone.
    blocks: Vec<Vec<usize>>,
    /// Each coordinate's measured entries, with the coordinates that they belong to.
    measured: Vec<Vec<(usize, f64)>>,
    /// Vectors whose outer products are by turns added to those entries, and taken from them.
    updates: Vec<Vec<f64>>,
    /// The points and gradients of the last evaluation, and of the last step's start.
    latest: (Vec<f64>, Vec<f64>),
    previous: (Vec<f64>, Vec<f64>),
    steps: usize,
}

impl<'a, 'b> QuasiNewton<'a, 'b> {
    pub fn new(loss: &'a mut SharedSlopes<'b>, blocks: Vec<Vec<usize>>) -> Self {
        let (measured, updates, latest, previous) = Default::default();
        Self { loss, blocks, measured, updates, latest, previous, steps: 0 }
    }

    fn measure(&mut self, point: &[f64]) -> Result<()> {
        let mut entries = self.loss.diagonal_blocks(point, &self.blocks)?.into_iter();
        self.measured = vec![Vec::new(); point.len()];
        for block in &self.blocks {
            for &i in block {
                self.measured[i].extend(block.iter().copied().zip(&mut entries));
            }
        }
        self.updates.clear();
        Ok(())
    }

    fn learn_from_the_last_step(&mut self) {
        let (mut step, mut change) = self.latest.clone();
        add_scaled(&mut step, -1.0, &self.previous.0);
        add_scaled(&mut change, -1.0, &self.previous.1);
        let entry = |row: &Vec<(usize, f64)>| row.iter().map(|&(j, own)| own * step[j]).sum();
        let mut expected = Vec::from_iter(self.measured.iter().map(entry));
        for (index, update) in self.updates.iter().enumerate() {
            add_scaled(&mut expected, sign(index) * dot(update, &step), update);
        }
        let vectors = [change, expected].map(|own| (dot(&own, &step).sqrt(), own));
        if vectors.iter().all(|(size, _)| size.is_normal()) {
            self.updates.extend(vectors.map(|(size, own)| own.iter().map(|x| x / size).collect()));
        }
    }
}

fn sign(update: usize) -> f64 {
    if update.is_multiple_of(2) { 1.0 } else { -1.0 }
}

impl Smooth for QuasiNewton<'_, '_> {
    fn evaluate(&mut self, point: &[f64]) -> Result<Evaluation> {
        let evaluation = self.loss.evaluate(point)?;
        self.latest = (point.to_vec(), evaluation.gradient.clone());
        Ok(evaluation)
    }

    fn hessian(
        &mut self,
        point: &[f64],
        coordinates: &[usize],
        ridge: &[f64],
        is_exact: bool,
    ) -> Result<Vec<f64>> {
        self.loss.hessian(point, coordinates, ridge, is_exact)
    }

    fn audit(&mut self, point: &[f64], direction: &[f64]) -> Result<Audit> {
        self.loss.audit(point, direction)
    }

    fn quadratic(
        &mut self,
        point: &[f64],
        coordinates: &[usize],
        _: Care,
    ) -> Result<Box<dyn Quadratic + '_>> {
        match self.steps == 0 || self.steps % MEMORY == SETTLING_STEPS {
            true => self.measure(point)?,
            false => self.learn_from_the_last_step(),
        }
        (self.previous, self.steps) = (self.latest.clone(), self.steps + 1);

        let kept = |&(j, entry): &(usize, f64)| Some((coordinates.binary_search(&j).ok()?, entry));
        let rows = coordinates.iter().map(|&i| {
            let updates = Vec::from_iter(self.updates.iter().map(|own| own[i]));
            let signed =
                Vec::from_iter(updates.iter().enumerate().map(|(index, own)| sign(index) * own));
            let own =
                self.measured[i].iter().find(|entry| entry.0 == i).map_or(0.0, |entry| entry.1);
            let diagonal = (own + dot(&updates, &signed)).max(0.0);
            Row {
                measured: self.measured[i].iter().filter_map(kept).collect(),
                updates,
                signed,
                diagonal,
            }
        });
        let (vector, along) = (vec![0.0; coordinates.len()], vec![0.0; self.updates.len()]);
        Ok(Box::new(Estimate { rows: rows.collect(), vector, along }))
    }
}

/// One coordinate's part of the estimated Hessian.
struct Row {
    measured: Vec<(usize, f64)>,
    updates: Vec<f64>,
    signed: Vec<f64>,
    diagonal: f64,
}

struct Estimate {
    rows: Vec<Row>,
    vector: Vec<f64>,
    /// The vector's product with each update.
    along: Vec<f64>,
}

impl Quadratic for Estimate {
    fn diagonal(&self, index: usize) -> f64 {
        self.rows[index].diagonal
    }

    fn slope(&self, index: usize) -> f64 {
        let Row { measured, signed, .. } = &self.rows[index];
        dot(signed, &self.along)
            + measured.iter().map(|&(j, own)| own * self.vector[j]).sum::<f64>()
    }

    fn shift(&mut self, index: usize, amount: f64) {
        self.vector[index] += amount;
        add_scaled(&mut self.along, amount, &self.rows[index].updates);
    }

    fn reset(&mut self) {
        self.vector.fill(0.0);
        self.along.fill(0.0);
    }
}
