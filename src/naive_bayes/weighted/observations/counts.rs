//! What the counts of each pattern in each class say about copies.

use std::ops::Range;

use super::{CROWD, FEWEST_GROUPS, FEWEST_OBSERVATIONS, LEAST_COPIES, quantile};

/// One observation seldom weighs more than this many times the lightest fiftieth of them.
const WEIGHT_RANGE: f64 = 20.0;
/// Chance seldom makes this many standard deviations more patterns unanimous than expected.
const TELLING_DEVIATIONS: f64 = 4.0;

/// How often a pattern occurs in a class, which is a whole number above zero.
pub(super) struct Tally {
    pub pattern: u64,
    pub class: usize,
    pub count: f64,
}

pub(super) struct Counts {
    /// In the order of their patterns.
    pub tallies: Vec<Tally>,
    /// What divides all the counts of each class.
    pub factors: Vec<f64>,
    /// What the clumps of the rows allow, whatever their classes.
    pub most_copies: f64,
}

impl Counts {
    pub fn new(tallies: Vec<Tally>, classes: usize) -> Self {
        let mut counts = Self { tallies, factors: vec![1.0; classes], most_copies: f64::INFINITY };
        // A table whose rows were given round totals by design has common factors too.
        let mut totals = Vec::new();
        for total in counts.patterns().map(|own| own.iter().map(|tally| tally.count).sum::<f64>()) {
            if totals.len() <= 2 && !totals.contains(&total) {
                totals.push(total);
            }
        }
        if totals.len() > 2 && counts.tallies.len() >= 3 * FEWEST_GROUPS {
            let mut found = vec![(0.0, 0); classes];
            for tally in &counts.tallies {
                let (factor, len) = &mut found[tally.class];
                (*factor, *len) = (common_factor(*factor, tally.count), *len + 1);
            }
            let pooled = found.iter().map(|own| own.0).fold(0.0, common_factor);
            let factor = |(own, len)| if len >= 2 * FEWEST_GROUPS { own } else { pooled };
            counts.factors = found.into_iter().map(factor).collect();
        }
        counts
    }

    fn patterns(&self) -> impl Iterator<Item = &[Tally]> {
        self.tallies.chunk_by(|a, b| a.pattern == b.pattern)
    }

    /// How many of the counts, once they are divided by their factors, are copies of one observation.
    ///
    /// `chances` writes the probability of each `present` class for the tallies of a pattern. Rows of
    /// one pattern that all have the same class are no surprise if the model expects it. If they do
    /// surprise, the counts' variance over that of independent rows is the size of an observation, as
    /// in Wedderburn's (1974) quasi-likelihood.
    pub fn copies(
        &self,
        present: &[usize],
        mut chances: impl FnMut(Range<usize>, &mut [f64]),
    ) -> Option<f64> {
        let position = |tally: &Tally| present.partition_point(|&class| class < tally.class);
        let count = |tally: &Tally| tally.count / self.factors[tally.class];
        let (mut surprise, mut noise, mut squares, mut variance) = (0.0, 0.0, 0.0, 0.0);
        let (mut shares, mut end) = (vec![0.0; present.len()], 0);
        for tallies in self.patterns() {
            end += tallies.len();
            let size: f64 = tallies.iter().map(count).sum();
            if size == 1.0 {
                continue;
            }
            chances(end - tallies.len()..end, &mut shares);
            shares
                .iter_mut()
                .zip(present)
                .for_each(|(share, &class)| *share /= self.factors[class]);
            let sum: f64 = shares.iter().sum();
            shares.iter_mut().for_each(|share| *share /= sum);
            let unanimous: f64 = shares.iter().map(|share| share.powf(size)).sum();
            surprise += f64::from(tallies.len() == 1) - unanimous;
            noise += unanimous * (1.0 - unanimous);
            variance += size * shares.iter().map(|share| share * (1.0 - share)).sum::<f64>();
            tallies.iter().for_each(|tally| shares[position(tally)] -= count(tally) / size);
            squares += shares.iter().map(|error| (size * error).powi(2)).sum::<f64>();
        }
        if surprise < TELLING_DEVIATIONS * (1.0 + noise.max(0.0)).sqrt() {
            return None;
        }
        // A model that is too simple is surprised too. But then some counts are small, or patterns
        // still hold crowds of observations, which copies would not make unanimous.
        let mut counts = Vec::from_iter(self.tallies.iter().map(count));
        let total: f64 = counts.iter().sum();
        let largest = (WEIGHT_RANGE * quantile(&mut counts, 0.02)).min(total / FEWEST_OBSERVATIONS);
        let copies = (squares / variance).min(largest).min(self.most_copies);
        (copies >= LEAST_COPIES && total / copies <= CROWD * self.patterns().count() as f64)
            .then_some(copies)
    }
}

/// How many observations a count holds.
///
/// Leaving out too little leaks and too much does not, so in doubt they are fewer.
pub(super) fn observations_in(count: f64, copies: f64) -> f64 {
    (count / copies + 0.25).floor().max(1.0)
}

/// Euclid's algorithm, on whole numbers.
fn common_factor(mut factor: f64, mut rest: f64) -> f64 {
    while factor != 1.0 && rest > 0.0 {
        (factor, rest) = (rest, factor % rest);
    }
    factor
}
