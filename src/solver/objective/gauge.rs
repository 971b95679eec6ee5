//! Several scores may all move together at no cost to the loss. This takes that freedom from a step:
//! in each column, the held coefficients stay put, or if there are none, the mean does.

use crate::linalg::add_scaled;
use crate::solver::Design;
use crate::solver::design::centre_over_scores;

pub(super) struct Gauge<'a> {
    design: &'a Design,
    held: &'a [usize],
    /// Each coefficient's share in its column's origin, or nothing without corners. Origins are then
    /// the means, and residuals sum to zero by themselves.
    shares: Vec<f64>,
}

impl<'a> Gauge<'a> {
    pub fn new(design: &'a Design, held: &'a [usize], has_corners: bool) -> Self {
        let (width, mut shares) = (design.width(), Vec::new());
        if has_corners {
            let mut counts = vec![0.0; width];
            held.iter().for_each(|&i| counts[i % width] += 1.0);
            let share = |&count: &f64| f64::from(count == 0.0) / design.scores as f64;
            shares = Vec::from_iter(counts.iter().map(share)).repeat(design.scores);
            held.iter().for_each(|&i| shares[i] = counts[i % width].recip());
        }
        Self { design, held, shares }
    }

    /// Measures each column of a step from its origin.
    pub fn fix(&self, step: &mut [f64]) {
        let width = self.design.width();
        if self.shares.is_empty() {
            centre_over_scores(step, width);
        } else {
            let mut origins = vec![0.0; width];
            (0..step.len()).for_each(|i| origins[i % width] += self.shares[i] * step[i]);
            step.chunks_exact_mut(width).for_each(|own| add_scaled(own, -1.0, &origins));
        }
        self.held.iter().for_each(|&i| step[i] = 0.0);
    }

    /// The transpose of [`Self::fix`], which makes each column of a residual sum to zero.
    pub fn balance(&self, residual: &mut [f64]) {
        let width = self.design.width();
        self.held.iter().for_each(|&i| residual[i] = 0.0);
        if self.shares.is_empty() {
            return;
        }
        let mut sums = vec![0.0; width];
        residual.chunks_exact(width).for_each(|own| add_scaled(&mut sums, 1.0, own));
        (0..residual.len()).for_each(|i| residual[i] -= self.shares[i] * sums[i % width]);
    }
}
