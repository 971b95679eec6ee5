//! Training rows with their classes and weights.

use std::ops::Range;

use super::Matrix;
use crate::error::{Error, Result, ensure_size};
use crate::memory::ensure_memory;

/// What every model is fitted on: a matrix, a class for each row, and optional weights.
#[derive(Debug, Clone, Copy)]
pub struct Dataset<'a> {
    pub(crate) x: Matrix<'a>,
    classes: &'a [u32],
    weights: Option<&'a [f64]>,
    /// For linear models, a known part of each score, row after row.
    offsets: Option<&'a [f64]>,
    n_classes: usize,
}

impl<'a> Dataset<'a> {
    /// Pairs the rows of `x` with classes, numbered from zero and below `n_classes`.
    pub fn new(x: Matrix<'a>, classes: &'a [u32], n_classes: usize) -> Result<Self> {
        ensure_size("the array of classes", classes.len(), x.stored_rows())?;
        // Enough for `class_totals`.
        ensure_memory("this many classes", &[5, n_classes])?;
        let largest = classes.iter().copied().fold(0, u32::max);
        if largest as usize >= n_classes {
            let row = classes.iter().position(|&class| class == largest).unwrap_or(0);
            return Err(Error::UnknownClass { row, class: largest as usize, n_classes });
        }
        Ok(Self { x, classes, weights: None, offsets: None, n_classes })
    }

    /// Weights the rows. A weight of 2 counts a row twice, and a weight of 0 leaves it out.
    pub fn with_weights(self, weights: &'a [f64]) -> Result<Self> {
        ensure_size("the array of weights", weights.len(), self.classes.len())?;
        if let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight))
        {
            return Err(Error::Weight { row, weight: weights[row] });
        }
        if weights.iter().sum::<f64>().is_infinite() {
            return Err(Error::Overflow { what: "the sum of the weights" });
        }
        Ok(Self { weights: Some(weights), ..self })
    }

    /// Gives each row an offset for each of its `scores`.
    #[cfg_attr(
        not(any(feature = "python", test)),
        expect(dead_code, reason = "only Python asks for it")
    )]
    pub(crate) fn with_offsets(self, offsets: &'a [f64], scores: usize) -> Result<Self> {
        ensure_size("the array of offsets", offsets.len(), self.classes.len() * scores)?;
        Ok(Self { offsets: Some(offsets), ..self })
    }

    pub(crate) fn without_offsets(self) -> Self {
        Self { offsets: None, ..self }
    }

    /// The offsets of all stored rows.
    #[inline]
    pub(crate) fn offsets(&self) -> Option<&'a [f64]> {
        self.offsets
    }

    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.x.rows()
    }

    pub(crate) fn n_features(&self) -> usize {
        self.x.columns()
    }

    pub(crate) fn n_classes(&self) -> usize {
        self.n_classes
    }

    #[inline]
    pub(crate) fn class(&self, row: usize) -> usize {
        self.classes[self.x.stored_row(row)] as usize
    }

    #[inline]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[self.x.stored_row(row)])
    }

    /// The classes and weights of up to `N` rows, padded with zeros.
    #[inline(always)]
    pub(crate) fn labels<const N: usize>(&self, rows: Range<usize>) -> ([f64; N], [f64; N]) {
        let (mut classes, mut weights) = ([0.0; N], [0.0; N]);
        if let Some(first) = self.x.adjacent::<N>(rows.clone()) {
            let adjacent = &self.classes[first..][..N];
            (0..N).for_each(|i| classes[i] = adjacent[i].into());
            weights.copy_from_slice(self.weights.map_or(&[1.0; N], |all| &all[first..][..N]));
        } else {
            for (i, row) in rows.enumerate().take(N) {
                (classes[i], weights[i]) = (self.class(row) as f64, self.weight(row));
            }
        }
        (classes, weights)
    }

    /// The same rows and labels, with the cells of `values`, which stores as many rows.
    pub(crate) fn with_values<'b>(&self, values: Matrix<'b>) -> Dataset<'b>
    where
        'a: 'b,
    {
        Dataset { x: Matrix { selection: self.x.selection, ..values }, ..*self }
    }

    pub(crate) fn is_weighted(&self) -> bool {
        self.weights.is_some()
    }

    /// The given stored rows, with their classes and weights.
    pub(crate) fn select<'b>(&self, stored_rows: &'b [usize]) -> Dataset<'b>
    where
        'a: 'b,
    {
        Dataset { x: self.x.select(stored_rows), ..*self }
    }

    /// The stored rows that have a positive weight, or `None` if all of them have.
    pub(crate) fn weighted_rows(&self) -> Option<Vec<usize>> {
        let counts = |row: &usize| self.weight(*row) > 0.0;
        (self.is_weighted() && !(0..self.rows()).all(|row| counts(&row)))
            .then(|| (0..self.rows()).filter(counts).map(|row| self.x.stored_row(row)).collect())
    }

    /// The rows of each class.
    pub(crate) fn rows_by_class(&self) -> Result<Vec<Vec<usize>>> {
        ensure_memory("a list of each class's rows", &[self.rows() + 8 * self.n_classes])?;
        let mut counts = vec![0; self.n_classes];
        (0..self.rows()).for_each(|row| counts[self.class(row)] += 1);
        let mut members: Vec<Vec<usize>> = counts.into_iter().map(Vec::with_capacity).collect();
        (0..self.rows()).for_each(|row| members[self.class(row)].push(row));
        Ok(members)
    }

    /// The total weight of each class.
    pub(crate) fn class_totals(&self) -> Vec<f64> {
        if self.n_classes == 2 && !self.is_weighted() && !self.x.is_selection() {
            let second = self.classes.iter().map(|&class| u64::from(class)).sum::<u64>() as f64;
            return vec![self.rows() as f64 - second, second];
        }
        // Runs of one class would wait on a single sum, so rows take turns among four.
        let mut totals = vec![[0.0; 4]; self.n_classes];
        for row in 0..self.rows() {
            totals[self.class(row)][row % 4] += self.weight(row);
        }
        totals.iter().map(|sums| sums.iter().sum()).collect()
    }
}
