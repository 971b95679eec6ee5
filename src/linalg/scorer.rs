//! Rows of any storage times a few long vectors, which is what every linear model predicts with.

use std::ops::Range;

use super::{SparseRows, products, transposed};
use crate::matrix::Matrix;
use crate::simd::Panels;

pub(crate) struct Scorer<'a> {
    vectors: Vec<&'a [f64]>,
    /// The vectors' entries for one column after another.
    by_column: Option<Vec<f64>>,
    /// The second of two vectors less the first.
    lead: Option<Vec<f64>>,
}

impl<'a> Scorer<'a> {
    /// Readies a `table` of `count` vectors for sparse rows with this many entries in all, or for
    /// dense rows if that is zero. If `is_relative`, only differences between a row's scores matter.
    pub fn new(table: &'a [f64], count: usize, sparse_entries: usize, is_relative: bool) -> Self {
        let columns = table.len() / count;
        let is_worth_a_pass = 4 * sparse_entries >= columns;
        let lead = || table[columns..].iter().zip(table).map(|(b, a)| b - a).collect();
        Self {
            vectors: table.chunks_exact(columns).collect(),
            // Sparse rows are quickest if an entry finds all its coefficients together.
            by_column: (is_worth_a_pass && count > 2).then(|| transposed(table, count)),
            lead: (is_worth_a_pass && count == 2 && is_relative).then(lead),
        }
    }

    /// Sets `scores` to `rows` of `x` times each vector. `tile` is scratch space.
    pub fn score(&self, x: &Matrix, rows: Range<usize>, tile: &mut Panels, scores: &mut Panels) {
        let Some(sparse) = x.sparse() else {
            tile.load(x, rows);
            return products(tile, &self.vectors, scores);
        };
        let (count, rows) = (self.vectors.len(), SparseRows { x: *x, sparse, rows });
        if let Some(table) = &self.by_column {
            return rows.multiply(table, count, &[], scores);
        }
        scores.reshape(rows.rows.len(), count);
        scores.fill(0.0);
        match &self.lead {
            Some(lead) => rows.dot(lead, 0.0, scores, 1),
            None => (0..count).for_each(|score| rows.dot(self.vectors[score], 0.0, scores, score)),
        }
    }
}
