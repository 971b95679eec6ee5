//! The Cholesky factorisation of `diagonal + A Aᵀ`, for a sparse `A` whose rows seldom overlap.
//!
//! Rows that overlap few others are eliminated first, which fills in little (Tinney and Walker 1967).
//! What is then left is a dense core. Of 2,000 words in short texts, that is about 500.

use super::Cholesky;
use crate::error::Result;
use crate::matrix::Sparse;
use crate::memory::ensure_memory;
use crate::runtime::Context;
use crate::simd::vectorized;

/// The share by which the diagonal is raised, so that dependent rows can be factored too.
const DAMPING: f64 = 1e-12;
/// A row that overlaps more than one in so many of those left is quicker to keep in the core.
const DENSE_OVERLAP: usize = 6;

pub(crate) struct SparseCholesky {
    pivots: Vec<Pivot>,
    core: Vec<usize>,
    core_factor: Cholesky,
}

/// An eliminated row, and its column of the factor.
struct Pivot {
    row: usize,
    inverse_root: f64,
    below: Vec<(u32, f64)>,
}

impl SparseCholesky {
    /// Nothing, if the core would be larger than `largest_core`.
    pub fn of_gram(
        rows: &Sparse,
        diagonal: &[f64],
        largest_core: usize,
        context: &Context,
    ) -> Result<Option<Self>> {
        let size = rows.rows();
        ensure_memory("a sparse factor", &[size, size / 64 + 8 + 4 * largest_core.min(size)])?;
        let columns = rows.transpose();
        let (order, core) = Overlaps::of(&columns, context)?.eliminate(context)?;
        if core.len() > largest_core {
            return Ok(None);
        }
        let (mut pivots, mut line) = (Vec::<Pivot>::new(), vec![0.0; size]);
        // For each row, the pivots that have an entry in it.
        let mut left = vec![Vec::<(usize, f64)>::new(); size];
        // Sets `line` to what the pivots leave of a row. Its entries for those pivots mean nothing.
        let reduce = |row: usize, pivots: &[Pivot], left: &[(usize, f64)], line: &mut [f64]| {
            for (column, value) in rows.entries(row) {
                columns.entries(column).for_each(|(other, cell)| line[other] += value * cell);
            }
            let least = (DAMPING * (line[row] + diagonal[row])).max(1e-280);
            for &(pivot, value) in left {
                let below = pivots[pivot].below.iter();
                below.for_each(|&(other, entry)| line[other as usize] -= value * entry);
            }
            line[row] = (line[row] + diagonal[row]).max(0.0) + least;
        };
        for (row, others) in order {
            context.check()?;
            reduce(row, &pivots, &left[row], &mut line);
            let inverse_root = line[row].sqrt().recip();
            let take = |other: u32| {
                let entry = inverse_root * std::mem::take(&mut line[other as usize]);
                left[other as usize].push((pivots.len(), entry));
                (other, entry)
            };
            let below = others.into_iter().map(take).collect();
            pivots.push(Pivot { row, inverse_root, below });
        }
        let mut matrix = Vec::with_capacity(core.len().pow(2));
        for &row in &core {
            context.check()?;
            reduce(row, &pivots, &left[row], &mut line);
            matrix.extend(core.iter().map(|&other| std::mem::take(&mut line[other])));
        }
        let core_factor = Cholesky::damped(&matrix, core.len(), context)?;
        Ok(Some(Self { pivots, core, core_factor }))
    }

    /// Replaces `vector` by the matrix's inverse times it.
    pub fn solve(&self, vector: &mut [f64]) {
        for Pivot { row, inverse_root, below } in &self.pivots {
            let value = vector[*row] * inverse_root;
            vector[*row] = value;
            if value != 0.0 {
                below.iter().for_each(|&(other, entry)| vector[other as usize] -= value * entry);
            }
        }
        let mut core = Vec::from_iter(self.core.iter().map(|&row| vector[row]));
        self.core_factor.solve(&mut core);
        self.core.iter().zip(core).for_each(|(&row, value)| vector[row] = value);
        for Pivot { row, inverse_root, below } in self.pivots.iter().rev() {
            let known = below.iter().map(|&(other, entry)| entry * vector[other as usize]);
            vector[*row] = (vector[*row] - known.sum::<f64>()) * inverse_root;
        }
    }
}

/// Which rows overlap, as a set of bits for each.
struct Overlaps {
    sets: Vec<u64>,
    size: usize,
    words: usize,
}

/// The rows to eliminate, each with those that it overlaps by then; and the core.
type Order = (Vec<(usize, Vec<u32>)>, Vec<usize>);

impl Overlaps {
    fn of(columns: &Sparse, context: &Context) -> Result<Self> {
        let (size, words) = (columns.columns(), columns.columns().div_ceil(64));
        let mut overlaps = Self { sets: vec![0; size * words], size, words };
        let mut set = vec![0; words];
        for rows in (0..columns.rows()).map(|column| columns.row(column).0) {
            if rows.len() > 1 {
                context.check()?;
                rows.iter().for_each(|&row| set[row as usize / 64] |= 1 << (row % 64));
                overlaps.join(rows, &set);
                rows.iter().for_each(|&row| set[row as usize / 64] = 0);
            }
        }
        Ok(overlaps)
    }

    /// Makes all of `rows` overlap all of `set`.
    fn join(&mut self, rows: &[u32], set: &[u64]) {
        vectorized!(_ => {
            for &row in rows {
                let own = &mut self.sets[row as usize * self.words..][..self.words];
                own.iter_mut().zip(set).for_each(|(own, bits)| *own |= bits);
            }
        });
    }

    /// Takes the rows with up to 1, 2, 3, 4, 6, 8, … overlaps in turn, which is nearly the fewest first.
    fn eliminate(mut self, context: &Context) -> Result<Order> {
        let (mut order, mut core) = (Vec::new(), Vec::from_iter(0..self.size));
        let (mut remaining, mut set) = (vec![u64::MAX; self.words], vec![0; self.words]);
        let mut most = 1;
        while most * DENSE_OVERLAP <= core.len() {
            context.check()?;
            core.retain(|&row| {
                let own = &self.sets[row * self.words..][..self.words];
                let mut count = 0;
                vectorized!(_ => {
                    for ((set, own), remaining) in set.iter_mut().zip(own).zip(&remaining) {
                        *set = own & remaining;
                        count += set.count_ones() as usize;
                    }
                });
                // The count includes the row itself.
                if count > most + 1 {
                    return true;
                }
                remaining[row / 64] &= !(1 << (row % 64));
                set[row / 64] &= remaining[row / 64];
                let others = members(&set);
                self.join(&others, &set);
                order.push((row, others));
                false
            });
            most += most.div_ceil(3);
        }
        Ok((order, core))
    }
}

fn members(set: &[u64]) -> Vec<u32> {
    let mut members = Vec::new();
    for (mut bits, first) in set.iter().copied().zip((0..).step_by(64)) {
        while bits != 0 {
            members.push(first + bits.trailing_zeros());
            bits &= bits - 1;
        }
    }
    members
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::dot;

    #[test]
    fn solving_undoes_the_product_whatever_the_core() {
        let (mut rng, context) = (fastrand::Rng::with_seed(0), &Context::default());
        for (size, columns, one_in) in [(1, 3, 1), (20, 30, 2), (150, 200, 60), (200, 90, 80)] {
            // The first row overlaps all, as an intercept does.
            let mut cell = |i| f64::from(i < columns || rng.usize(..one_in) == 0) * rng.f64();
            let cells = Vec::from_iter((0..size * columns).map(&mut cell));
            let diagonal = Vec::from_iter((0..size).map(|_| 0.1 + rng.f64()));
            let truth = Vec::from_iter((0..size).map(|_| rng.f64() - 0.5));
            let entry = |(row, own): (usize, &[f64])| {
                let terms = cells.chunks(columns).zip(&truth).map(|(other, x)| x * dot(own, other));
                diagonal[row] * truth[row] + terms.sum::<f64>()
            };
            let mut vector = Vec::from_iter(cells.chunks(columns).enumerate().map(entry));
            let rows = &Sparse::from_dense(&cells, columns);
            let factor = SparseCholesky::of_gram(rows, &diagonal, size, context).unwrap().unwrap();
            factor.solve(&mut vector);
            assert!(vector.iter().zip(&truth).all(|(a, b)| (a - b).abs() < 1e-8));
            assert_eq!(factor.pivots.is_empty(), one_in <= 2);
            assert!(SparseCholesky::of_gram(rows, &diagonal, 0, context).unwrap().is_none());
        }
    }

    #[test]
    fn a_chain_fills_in_nothing_and_leaves_the_intercept() {
        let size = 100;
        let is_filled = |row: usize, column: usize| row == 0 || (row..row + 2).contains(&column);
        let cells = Vec::from_iter((0..size * size).map(|i| is_filled(i / size, i % size).into()));
        let (rows, ones) = (&Sparse::from_dense(&cells, size), &vec![1.0; size]);
        let factor = SparseCholesky::of_gram(rows, ones, 1, &Context::default()).unwrap().unwrap();
        assert_eq!(factor.core, [0]);
        assert!(factor.pivots.iter().all(|pivot| pivot.below.len() <= 2));
    }
}
