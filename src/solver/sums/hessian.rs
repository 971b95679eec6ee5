//! The Hessian on some parameters as a matrix, summed over tiles.
//!
//! Each score's own block is a Gram matrix weighted by its diagonal curvature. All blocks between
//! different scores come from one more Gram matrix.

use std::ops::Range;

use super::pass::{Load, TileState};
use super::tile::{Terms, Tile};
use crate::error::Result;
use crate::linalg::{Precision, add_gram, add_sparse_gram, mirror_lower};
use crate::matrix::Matrix;
use crate::runtime::{Context, spans};
use crate::simd::*;
use crate::solver::Design;
use crate::solver::loss::curvature;

pub(crate) struct HessianSum {
    /// The score and column of each parameter.
    places: Vec<(usize, usize)>,
    slots: Vec<u32>,
    scores: usize,
    precision: Precision,
}

impl HessianSum {
    pub fn new(design: &Design, coordinates: &[usize], precision: Precision) -> Self {
        let places = coordinates.iter().map(|i| (i / design.width(), i % design.width())).collect();
        let mut slots = Vec::new();
        if design.is_sparse {
            slots.resize(design.len(), u32::MAX);
            coordinates.iter().zip(0..).for_each(|(&i, position)| slots[i] = position);
        }
        Self { places, slots, scores: design.scores, precision }
    }

    fn blocks(&self) -> impl Iterator<Item = &[(usize, usize)]> {
        self.places.chunk_by(|a, b| a.0 == b.0)
    }

    fn is_coupled(&self) -> bool {
        self.blocks().nth(1).is_some()
    }

    /// The numbers to sum: each score's own block, and then with several the whole matrix.
    pub(super) fn load(&self) -> Load {
        let whole = if self.is_coupled() { self.places.len().pow(2) } else { 0 };
        let len = self.blocks().map(|own| own.len().pow(2)).sum::<usize>() + whole;
        Load { len, gram_len: len }
    }

    /// Adds a tile whose `state` holds its curvature.
    pub(super) fn add(&self, tile: &mut Tile, state: &mut TileState, mut sums: &mut [f64]) {
        let TileState { rows, curvature, spare, factors, .. } = state;
        spare.reshape(rows.len(), self.scores);
        curvature::diagonal(curvature, spare);
        let mut first = 0;
        for places in self.blocks() {
            factors.clear();
            factors.extend(spare.padded_groups().map(|group| group[places[0].0]));
            let block = sums.split_off_mut(..places.len().pow(2)).unwrap_or_default();
            let terms = Terms { places, slots: &self.slots, first, multipliers: None };
            tile.add_gram(terms, factors, self.precision, block);
            first += places.len();
        }
        if self.is_coupled() {
            // Products of smaller parts could be subnormal, which is slow.
            let least = if self.precision == Precision::Single { 1e-9 } else { 0.0 };
            curvature::coupling(curvature, least, spare, factors);
            self.add_outer_products(tile, spare, factors, sums);
        }
    }

    /// For parameters of one score, adds the lower triangle of `Σ factor · row · rowᵀ`.
    pub(super) fn add_block(&self, tile: &mut Tile, factors: &[Lanes], sums: &mut [f64]) {
        let terms = Terms { places: &self.places, slots: &self.slots, first: 0, multipliers: None };
        tile.add_gram(terms, factors, self.precision, sums);
    }

    /// Adds the lower triangle of `Σ factor · v vᵀ`, where `v` is a row times each of its `multipliers`.
    pub fn add_outer_products(
        &self,
        tile: &mut Tile,
        multipliers: &Panels,
        factors: &[Lanes],
        sums: &mut [f64],
    ) {
        let multipliers = Some(multipliers);
        let terms = Terms { places: &self.places, slots: &self.slots, first: 0, multipliers };
        tile.add_gram(terms, factors, self.precision, sums);
    }

    pub(super) fn assemble(&self, mut sums: Vec<f64>) -> Vec<f64> {
        let size = self.places.len();
        let blocks: Vec<f64> = sums.drain(..sums.len() - size * size).collect();
        let (mut blocks, mut first) = (&blocks[..], 0);
        for own in self.blocks().filter(|_| self.is_coupled()) {
            for row in first..first + own.len() {
                let entries = blocks.split_off(..own.len()).unwrap_or_default();
                sums[row * size + first..][..own.len()].copy_from_slice(entries);
            }
            first += own.len();
        }
        mirror_lower(&mut sums, size);
        sums
    }
}

/// Adds the lower triangle of `Σ weight · row · rowᵀ` over some `rows` of a plain matrix.
pub(crate) fn add_gram_of_rows(
    (x, rows): (&Matrix, Range<usize>),
    weight: impl Fn(usize) -> f64,
    gram: &mut [f64],
    context: &Context,
) -> Result<()> {
    let (mut tile, mut scratch) = (Panels::default(), Vec::new());
    for rows in spans(rows, 256) {
        context.check()?;
        let mut weights = vec![Lanes::default(); rows.len().div_ceil(LANES)];
        let places = bytemuck::cast_slice_mut::<_, f64>(&mut weights).iter_mut();
        places.zip(rows.clone()).for_each(|(out, row)| *out = weight(row));
        if let Some(sparse) = x.thinly_filled() {
            add_sparse_gram(&sparse.map_rows(rows, |x| x), &weights, false, gram);
        } else {
            tile.load(x, rows);
            add_gram(&tile, &weights, Precision::Double, &mut scratch, gram);
        }
    }
    Ok(())
}
