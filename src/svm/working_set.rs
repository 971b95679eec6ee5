//! The kernel matrix of a few rows, in memory.

use super::points::{Points, SOURCES};
use super::smo::Variable;
use crate::error::{Error, Result};
use crate::runtime::{Context, is_worth_threads};
use crate::simd::*;

pub(super) struct WorkingSet {
    /// Row after row.
    pub matrix: Vec<Lanes>,
    pub diagonal: Vec<Lanes>,
}

impl WorkingSet {
    pub fn new(variables: &[Variable], points: &Points, context: &Context) -> Result<Self> {
        let (len, groups) = (variables.len(), variables.len().div_ceil(LANES));
        let rows: Vec<usize> = variables.iter().map(|variable| variable.row).collect();
        let targets = points.targets(&rows)?;
        let mut matrix = vec![Lanes::default(); len * groups];
        let bands = rows.chunks(SOURCES).zip(matrix.chunks_mut(SOURCES * groups));
        context.for_each(
            is_worth_threads(len * len * points.cycles()),
            bands,
            |(sources, out)| {
                let mut values = Panels::default();
                points.evaluate(sources, &targets, &mut values);
                for (source, out) in out.chunks_exact_mut(groups).enumerate() {
                    out.iter_mut()
                        .enumerate()
                        .for_each(|(group, out)| *out = *values.at(group, source));
                }
                if values.is_finite() {
                    Ok(())
                } else {
                    Err(Error::Overflow { what: "a kernel value" })
                }
            },
        )?;
        let mut diagonal = vec![Lanes::default(); groups];
        for index in 0..len {
            *cell_mut(&mut diagonal, index) = cell(&matrix[index * groups..], index);
        }
        Ok(Self { matrix, diagonal })
    }

    /// The set of some of these rows.
    pub fn subset(&self, indices: &[usize]) -> Self {
        let mut matrix = Vec::with_capacity(indices.len() * indices.len().div_ceil(LANES));
        indices.iter().for_each(|&index| matrix.extend(gather(self.row(index), indices)));
        Self { matrix, diagonal: gather(&self.diagonal, indices).collect() }
    }

    #[inline(always)]
    fn row(&self, index: usize) -> &[Lanes] {
        &self.matrix[index * self.diagonal.len()..][..self.diagonal.len()]
    }

    /// For each list of `weights` and each row, `Σ weight · K(index, row)` over the `indices`.
    pub fn sums(&self, indices: &[usize], weights: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let mut sums = vec![vec![Lanes::default(); self.diagonal.len()]; weights.len()];
        vectorized!(simd => {
            for (place, &index) in indices.iter().enumerate() {
                for (sums, weights) in sums.iter_mut().zip(weights).filter(|own| own.1[place] != 0.0) {
                    let weight = weights[place];
                    for (sum, kernel) in sums.iter_mut().zip(self.row(index)) {
                        sum.set(kernel.get(simd).mul_add(weight, sum.get(simd)));
                    }
                }
            }
        });
        sums.iter().map(|sums| bytemuck::cast_slice(sums).to_vec()).collect()
    }

    pub fn largest_diagonal(&self) -> f64 {
        self.diagonal.iter().flat_map(|lanes| lanes.0).fold(0.0, |most, x| x.abs().max(most))
    }
}

fn gather<'a>(row: &'a [Lanes], indices: &'a [usize]) -> impl Iterator<Item = Lanes> + 'a {
    let cells: &[f64] = bytemuck::cast_slice(row);
    let (groups, rest) = indices.as_chunks::<LANES>();
    let whole = groups.iter().map(|group| Lanes(std::array::from_fn(|lane| cells[group[lane]])));
    let padded = || Lanes(std::array::from_fn(|lane| rest.get(lane).map_or(0.0, |&i| cells[i])));
    whole.chain((!rest.is_empty()).then(padded))
}

#[inline(always)]
pub(super) fn cell(lanes: &[Lanes], index: usize) -> f64 {
    lanes[index / LANES].0[index % LANES]
}

#[inline(always)]
pub(super) fn cell_mut(lanes: &mut [Lanes], index: usize) -> &mut f64 {
    &mut lanes[index / LANES].0[index % LANES]
}
