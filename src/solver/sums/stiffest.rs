//! The few sparse rows that hold the most curvature.

use super::{LocalRows, Query};
use crate::error::Result;
use crate::linalg::dot;
use crate::matrix::Sparse;
use crate::memory::ensure_memory;
use crate::simd::LANES;

/// A row's curvature as one of its scores moves against its likeliest.
struct Term {
    stiffness: f64,
    curvature: f64,
    row: usize,
    score: u32,
    likeliest: u32,
}

impl LocalRows<'_> {
    /// Up to `count` vectors over the parameters, whose outer products are the Hessian's largest terms.
    pub(super) fn largest_terms(&self, query: &Query, count: usize) -> Result<Option<Sparse<'_>>> {
        let (x, scores, width) = (self.data.x, self.design.scores, self.design.width());
        let Some(sparse) = x.sparse() else { return Ok(None) };
        let cached = self.curvature(query)?;
        let (mut terms, mut least) = (Vec::new(), 0.0);
        let keep_stiffest = |terms: &mut Vec<Term>| {
            let order = |a: &Term, b: &Term| b.stiffness.total_cmp(&a.stiffness);
            let least = terms.select_nth_unstable_by(count, order).1.stiffness;
            terms.truncate(count);
            least
        };
        for row in 0..x.rows() {
            let at =
                |score: u32| cached.lanes[row / LANES * scores + score as usize].0[row % LANES];
            let (all, (_, cells)) = (0..scores as u32, sparse.row(x.stored_row(row)));
            let likeliest = all.clone().max_by(|&a, &b| at(a).total_cmp(&at(b))).unwrap_or(0);
            let share = at(likeliest) / all.clone().map(at).sum::<f64>();
            let square = dot(cells, cells);
            for score in all.filter(|&score| scores == 1 || score != likeliest) {
                let (curvature, stiffness) = (share * at(score), share * at(score) * square);
                if stiffness > least {
                    terms.push(Term { stiffness, curvature, row, score, likeliest });
                }
            }
            if terms.len() > 4 * count {
                least = keep_stiffest(&mut terms);
            }
        }
        if terms.len() > count {
            keep_stiffest(&mut terms);
        }

        let len = |term: &Term| 2 * (1 + sparse.row(x.stored_row(term.row)).0.len());
        ensure_memory("the preconditioner", &[6, terms.iter().map(len).sum()])?;
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for Term { curvature, row, score, likeliest, .. } in terms {
            let sides = [(score, curvature.sqrt()), (likeliest, -curvature.sqrt())];
            for (score, root) in sides.into_iter().take(scores) {
                let ones = (self.design.features()..width).map(|column| (column, 1.0));
                for (column, value) in sparse.entries(x.stored_row(row)).chain(ones) {
                    indices.push(score * width as u32 + column as u32);
                    values.push(root * value);
                }
            }
            offsets.push(values.len());
        }
        Ok(Some(Sparse::unsorted(offsets, indices, values, self.design.len())))
    }
}
