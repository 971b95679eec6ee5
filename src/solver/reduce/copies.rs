//! Sparse columns that are exact copies, as most n-grams of one document are, can share a coefficient.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::task::FitSmaller;
use crate::error::Result;
use crate::matrix::{Dataset, Matrix, Sparse};
use crate::solver::{LinearModel, Settings};

pub(super) struct Copies {
    /// A column for each group of copies, which is their sum. The empty columns are one group.
    merged: Sparse<'static>,
    groups: Vec<u32>,
    firsts: Vec<usize>,
    sizes: Vec<f64>,
    last: Option<LinearModel<'static>>,
}

impl Copies {
    /// Nothing, unless the columns are so short that many may be copies, and half of them are.
    pub fn find(x: &Matrix) -> Option<Self> {
        let sparse = x.thinly_filled().filter(|sparse| sparse.values().len() < 20 * x.columns())?;
        // Columns are told apart by a hash. A collision would only spoil the start.
        let mut hashes = vec![0u64; x.columns()];
        for row in (0..x.rows()).map(|row| x.stored_row(row)) {
            for (column, value) in sparse.entries(row) {
                hashes[column] = FxBuildHasher.hash_one((hashes[column], row + 1, value.to_bits()));
            }
        }
        let (mut known, mut firsts, mut sizes) = (FxHashMap::default(), Vec::new(), Vec::new());
        let group_of = |(column, hash): (usize, u64)| {
            let group = *known.entry(hash).or_insert_with(|| {
                firsts.push(column);
                sizes.push(0.0);
                firsts.len() as u32 - 1
            });
            sizes[group as usize] += 1.0;
            group
        };
        let groups: Vec<u32> = hashes.into_iter().enumerate().map(group_of).collect();
        if 2 * firsts.len() > x.columns() {
            return None;
        }
        let merged = sparse.filter_map(firsts.len(), |column, value| {
            let group = groups[column] as usize;
            (firsts[group] == column).then(|| (group, sizes[group] * value))
        });
        Some(Self { merged, groups, firsts, sizes, last: None })
    }

    pub fn solve(
        &mut self,
        data: &Dataset,
        settings: &Settings,
        fit: &mut FitSmaller,
    ) -> Result<LinearModel<'static>> {
        let merged = data.with_values(Matrix::from_sparse(&self.merged)?);
        let small =
            fit(&merged, &Settings { factors: &self.sizes, ..*settings }, self.last.as_ref())?;
        let mut coefficients = Vec::with_capacity(small.intercepts.len() * self.groups.len());
        for own in small.coefficients.chunks_exact(self.sizes.len()) {
            coefficients.extend(self.groups.iter().enumerate().map(|(column, &group)| {
                let group = group as usize;
                // A lasso alone does not care how copies share, and one of them is the simplest model.
                let is_first = f64::from(self.firsts[group] == column);
                own[group]
                    * if settings.l1_ratio == 1.0 { is_first * self.sizes[group] } else { 1.0 }
            }));
        }
        Ok(LinearModel {
            coefficients: coefficients.into(),
            intercepts: self.last.insert(small).intercepts.clone(),
        })
    }
}
