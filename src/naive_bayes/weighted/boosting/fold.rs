//! The rows of one fold, and their odds under every fold's model.

use super::super::rows::LabelledRows;
use super::by_fold::{ByFold, Sums};
use super::deal::Hand;
use super::steps::Grid;
use crate::simd::vectorized;

/// Odds stay between this and its inverse, so that no number of steps overflows them.
const LEAST_ODDS: f64 = 1e-100;

pub(super) struct Fold {
    /// Which model is fitted without these rows.
    index: usize,
    /// With two classes only the second has a score, and the first has odds of 1.
    pub scored: usize,
    /// Each row's class among those with a score, or a number beyond them.
    labels: Vec<u32>,
    weights: Vec<f64>,
    hands: Vec<Hand>,
    /// Each column's bin for each row.
    pub bins: Vec<Vec<u8>>,
    /// By row and class.
    odds: Vec<ByFold>,
    /// Each row's cell in the last grid that was summed.
    cells: Vec<u16>,
    /// By cell and class.
    pub sums: Vec<Sums>,
}

impl Fold {
    /// `bins` are each column's by training row.
    pub fn new(index: usize, hands: Vec<Hand>, rows: &LabelledRows, bins: &[Vec<u8>]) -> Self {
        let scored = if rows.n_classes() == 2 { 1 } else { rows.n_classes() };
        let label = |hand: &Hand| rows.classes[hand.row] ^ u32::from(scored == 1);
        Self {
            index,
            scored,
            labels: hands.iter().map(label).collect(),
            weights: hands.iter().map(|hand| hand.weight).collect(),
            bins: bins.iter().map(|own| hands.iter().map(|hand| own[hand.row]).collect()).collect(),
            odds: vec![ByFold::default(); hands.len() * scored],
            cells: vec![0; hands.len()],
            sums: Vec::new(),
            hands,
        }
    }

    /// Sets every model to these `chances`, which are by group and class.
    pub fn start(&mut self, chances: &[f64]) {
        let width = self.scored.max(2);
        for (odds, hand) in self.odds.chunks_exact_mut(self.scored).zip(&self.hands) {
            match &chances[hand.group * width..][..width] {
                [first, second] => odds[0] = ByFold::all(second / first),
                all => odds.iter_mut().zip(all).for_each(|(odds, &own)| *odds = ByFold::all(own)),
            }
        }
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Fills `sums` for the cells of a grid.
    pub fn sum(&mut self, grid: Grid) {
        self.sums.clear();
        self.sums.resize(grid.cells() * self.scored, Sums::default());
        let ([first, second], width) = (grid.columns, grid.sides[1].len as u16);
        let stride = u16::from(first != second);
        vectorized!(_ => {
            for ((cell, &a), &b) in self.cells.iter_mut().zip(&self.bins[first]).zip(&self.bins[second]) {
                *cell = u16::from(a) * width + u16::from(b) * stride;
            }
            let rows = self.cells.iter().zip(&self.labels).zip(&self.weights);
            let one = ByFold::all(1.0);
            if self.scored == 1 {
                for (((&cell, &label), &weight), &odds) in rows.zip(&self.odds) {
                    let (sums, other) = (&mut self.sums[usize::from(cell)], one / (one + odds));
                    let mass = ByFold::all(weight) * odds * other;
                    sums.residual += ByFold::all(weight * f64::from(label ^ 1)) - mass;
                    sums.curvature += mass * other;
                }
                return;
            }
            for (((&cell, &label), &weight), odds) in rows.zip(self.odds.chunks_exact(self.scored)) {
                let sums = &mut self.sums[usize::from(cell) * self.scored..][..self.scored];
                let (mut total, weight) = (ByFold::default(), ByFold::all(weight));
                for &own in odds {
                    total += own;
                }
                let scale = one / total;
                for (sums, &own) in sums.iter_mut().zip(odds) {
                    let chance = own * scale;
                    sums.residual = sums.residual - weight * chance;
                    sums.curvature += weight * chance * (one - chance);
                }
                sums[label as usize].residual += weight;
            }
        });
    }

    /// Multiplies the odds by `factors`, which are by cell and class of the last grid summed.
    pub fn advance(&mut self, factors: &[ByFold]) {
        vectorized!(_ => {
            if self.scored == 1 {
                for (odds, &cell) in self.odds.iter_mut().zip(&self.cells) {
                    *odds = (*odds * factors[usize::from(cell)]).clamp(LEAST_ODDS, 1.0 / LEAST_ODDS);
                }
                return;
            }
            for (odds, &cell) in self.odds.chunks_exact_mut(self.scored).zip(&self.cells) {
                for (odds, &factor) in odds.iter_mut().zip(&factors[usize::from(cell) * self.scored..]) {
                    *odds = (*odds * factor).clamp(LEAST_ODDS, 1.0 / LEAST_ODDS);
                }
            }
        });
    }

    /// Each row's odds under the model that left it out, and their sum over all classes.
    fn left_out(&self) -> impl Iterator<Item = (&[ByFold], f64)> {
        let first = f64::from(self.scored == 1);
        let total =
            move |odds: &[ByFold]| odds.iter().fold(first, |sum, own| sum + own.0[self.index]);
        self.odds.chunks_exact(self.scored).map(move |odds| (odds, total(odds)))
    }

    /// The log loss of the model that left these rows out.
    pub fn loss(&self) -> f64 {
        let rows = self.left_out().zip(&self.labels).zip(&self.weights);
        let loss = |(((odds, total), &label), weight): (((&[ByFold], f64), &u32), &f64)| {
            weight * (total / odds.get(label as usize).map_or(1.0, |own| own.0[self.index])).ln()
        };
        rows.map(loss).sum()
    }

    /// Adds that model's residual and curvature for each class, if its odds had these `factors`.
    pub fn add_totals(&self, factors: &[f64], totals: &mut [[f64; 2]]) {
        let rows = self.odds.chunks_exact(self.scored).zip(&self.labels).zip(&self.weights);
        for ((odds, &label), weight) in rows {
            let odds = odds.iter().zip(factors).map(|(own, factor)| own.0[self.index] * factor);
            let scale = (odds.clone().sum::<f64>() + f64::from(self.scored == 1)).recip();
            for ((class, own), [residual, curvature]) in (0..).zip(odds).zip(&mut *totals) {
                *residual += weight * (f64::from(label == class) - own * scale);
                *curvature += weight * own * scale * (1.0 - own * scale);
            }
        }
    }

    /// That model's weighted residual for each row and class, and its variance by chance.
    pub fn residuals(&self) -> Vec<[f64; 2]> {
        let mut out = Vec::with_capacity(self.odds.len());
        for (row, (odds, total)) in self.left_out().enumerate() {
            let (weight, unit) = (self.weights[row], self.hands[row].unit);
            out.extend((0..).zip(odds).map(|(class, own)| {
                let chance = own.0[self.index] / total;
                let residual = f64::from(self.labels[row] == class) - chance;
                [weight * residual, weight * unit * chance * (1.0 - chance)]
            }));
        }
        out
    }
}
