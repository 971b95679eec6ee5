//! The classes and weights of the training rows.

use crate::matrix::Dataset;
use crate::memory::zeros;

pub(super) struct LabelledRows {
    /// The caller's number for each class that has any weight. Only those classes are fitted.
    pub present: Vec<usize>,
    /// Each row's position in `present`.
    pub classes: Vec<u32>,
    /// They add up to `size`.
    pub weights: Vec<f64>,
    /// The number of independent observations.
    pub size: f64,
    /// Each class's share of the weight.
    pub shares: Vec<f64>,
    /// The weight of one observation of each row.
    pub observations: Vec<f64>,
}

impl LabelledRows {
    /// Scales the weights so that they add up to Kish's effective number of observations.
    pub fn new(data: &Dataset, observations: &[f64]) -> Self {
        let totals = data.class_totals();
        let total: f64 = totals.iter().sum();
        let square = |row: usize| (data.weight(row) / total) * (observations[row] / total);
        let size = (0..data.rows()).map(square).sum::<f64>().recip();
        let scaled = |weight: f64| weight / total * size;
        let present: Vec<usize> = (0..totals.len()).filter(|&class| totals[class] > 0.0).collect();
        let position = |row| present.partition_point(|&class| class < data.class(row)) as u32;
        let share = |&class: &usize| (totals[class] / total).max(f64::MIN_POSITIVE);
        Self {
            classes: (0..data.rows()).map(position).collect(),
            shares: present.iter().map(share).collect(),
            present,
            weights: (0..data.rows()).map(|row| scaled(data.weight(row))).collect(),
            size,
            observations: observations.iter().copied().map(scaled).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.classes.len()
    }

    /// With so few observations, the regression does better alone than with its columns boosted.
    pub fn are_few(&self) -> bool {
        self.size.round() < 500.0
    }

    pub fn n_classes(&self) -> usize {
        self.present.len()
    }

    /// Scores are log odds against the first class, so there is one for each of the others.
    pub fn n_scores(&self) -> usize {
        self.n_classes() - 1
    }

    /// The log odds of each class's share against the first's.
    pub fn log_odds(&self) -> Vec<f64> {
        self.shares[1..].iter().map(|share| share.ln() - self.shares[0].ln()).collect()
    }

    /// The weight that a fit gives to wrong classes, given its [`Self::derivatives`].
    pub fn errors(&self, derivatives: &[f64]) -> f64 {
        let own = |row: usize| derivatives[self.classes[row] as usize * self.len() + row];
        (0..self.len()).map(|row| self.weights[row] * own(row)).sum()
    }

    /// For one class after another, 1 for each of its rows and 0 for the others.
    pub fn indicators(&self) -> Vec<f64> {
        let mut indicators = zeros(self.n_classes() * self.len());
        for (row, &class) in self.classes.iter().enumerate() {
            indicators[class as usize * self.len() + row] = 1.0;
        }
        indicators
    }

    /// The residuals of one class after another, and then the log loss's curvatures likewise.
    pub fn derivatives(&self, probabilities: &[f64]) -> Vec<f64> {
        let mut derivatives = zeros(2 * probabilities.len());
        let (residuals, curvatures) = derivatives.split_at_mut(probabilities.len());
        for (row, chances) in probabilities.chunks_exact(self.n_classes()).enumerate() {
            for (class, chance) in chances.iter().enumerate() {
                let is_own = self.classes[row] as usize == class;
                residuals[class * self.len() + row] = f64::from(is_own) - chance;
                curvatures[class * self.len() + row] = chance * (1.0 - chance);
            }
        }
        derivatives
    }
}
