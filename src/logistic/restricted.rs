//! The Hessian of a few parameters as a matrix, summed over dense tiles.
//!
//! Forming it costs about as much as some dozens of sweeps over their columns, and makes all later
//! sweeps independent of the number of rows.

use super::loss::Labels;
use super::tile::Tile;
use crate::linalg::mirror_lower;
use crate::simd::*;

pub(super) struct Restriction<'a> {
    /// The parameters, in rising order, cut into those of each score.
    by_score: Vec<&'a [usize]>,
    len: usize,
    width: usize,
}

impl<'a> Restriction<'a> {
    pub fn is_worthwhile(parameters: usize, rows: usize) -> bool {
        parameters <= (3 * rows).min(2000)
    }

    pub fn new(parameters: &'a [usize], width: usize) -> Self {
        let by_score = parameters.chunk_by(|a, b| a / width == b / width).collect();
        Self { by_score, len: parameters.len(), width }
    }

    /// The numbers to sum: each score's own block, and then with several the whole matrix.
    pub fn sums_len(&self) -> usize {
        let whole = if self.by_score.len() > 1 { self.len.pow(2) } else { 0 };
        self.by_score.iter().map(|own| own.len().pow(2)).sum::<usize>() + whole
    }

    /// Takes the tile's second derivatives in each score, and its probabilities.
    pub fn add(
        &self,
        tile: &mut Tile,
        labels: &Labels,
        diagonal: &Panels,
        probabilities: &[Lanes],
        mut sums: &mut [f64],
    ) {
        let groups = || 0..diagonal.groups();
        for own in &self.by_score {
            let factors: Vec<Lanes> =
                groups().map(|group| *diagonal.at(group, own[0] / self.width)).collect();
            let block = sums.split_off_mut(..own.len().pow(2)).unwrap_or_default();
            tile.add_gram_of(own, None, &factors, block);
        }
        if self.by_score.len() > 1 {
            // Between two classes, a row adds -weight · (p · x) · (p' · x').
            let factors: Vec<Lanes> = groups()
                .map(|group| Lanes(labels.weights(group).0.map(|weight| -weight)))
                .collect();
            tile.add_gram_of(&self.by_score.concat(), Some(probabilities), &factors, sums);
        }
    }

    pub fn assemble(&self, mut sums: Vec<f64>) -> Vec<f64> {
        let blocks: Vec<f64> = sums.drain(..sums.len() - self.len.pow(2)).collect();
        let (mut blocks, mut first) = (&blocks[..], 0);
        for own in self.by_score.iter().filter(|_| self.by_score.len() > 1) {
            for row in first..first + own.len() {
                let entries = blocks.split_off(..own.len()).unwrap_or_default();
                sums[row * self.len + first..][..own.len()].copy_from_slice(entries);
            }
            first += own.len();
        }
        mirror_lower(&mut sums, self.len);
        sums
    }
}
