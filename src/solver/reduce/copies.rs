//! Columns that are copies of one another, or negated copies, as most n-grams of one document are.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::matrix::{Matrix, Sparse};
use crate::runtime::{Context, spans};
use crate::solver::problem::Task;
use crate::solver::{Fit, Settings};

pub(crate) struct Copies {
    /// Each column's first copy, which may be itself. The empty columns are copies too.
    firsts: Vec<u32>,
    /// It differs between a column and its negated copy.
    is_negated: Vec<bool>,
    merged: OnceCell<Option<Merged>>,
}

/// A column for each set of copies with the same factor and bounds. It is their sum, and they share
/// its coefficient.
struct Merged {
    cells: Sparse<'static>,
    sets: Vec<u32>,
    sizes: Vec<f64>,
    factors: Vec<f64>,
    bounds: Vec<(f64, f64)>,
}

impl Copies {
    /// Tells columns apart by a 64-bit hash of their cells, which changes its sign with theirs.
    pub fn find(x: &Matrix, context: &Context) -> Result<Self> {
        let mut hashes = vec![0_i64; x.columns()];
        let (mut alike, mut done) = (Vec::from_iter(0..x.columns()), 0);
        let (mut rng, sparse) = (fastrand::Rng::with_seed(0), x.thinly_filled());
        loop {
            // Most dense columns differ in their first rows, and need no more reading.
            let end = if sparse.is_some() { x.rows() } else { x.rows().min(2 + 8 * done) };
            for rows in spans(done..end, 1024) {
                context.check()?;
                for (row, key) in rows.map(|row| (row, rng.u64(..))) {
                    let mut add = |(column, cell): (usize, f64)| {
                        let term = fastrand::Rng::with_seed(key ^ cell.abs().to_bits()).i64(..);
                        let sign = i64::from(cell > 0.0) - i64::from(cell < 0.0);
                        hashes[column] = hashes[column].wrapping_add(term.wrapping_mul(sign));
                    };
                    match sparse {
                        Some(sparse) => sparse.entries(x.stored_row(row)).for_each(add),
                        None => alike.iter().for_each(|&column| add((column, x.get(row, column)))),
                    }
                }
            }
            let mut known = FxHashMap::default();
            let first =
                |(hash, column): (&i64, u32)| *known.entry(hash.unsigned_abs()).or_insert(column);
            let firsts = Vec::from_iter(hashes.iter().zip(0u32..).map(first));
            if end == x.rows() || known.len() == x.columns() {
                let is_negated = hashes.iter().map(|&hash| hash < 0).collect();
                return Ok(Self { firsts, is_negated, merged: OnceCell::new() });
            }
            let mut sizes = vec![0; x.columns()];
            firsts.iter().for_each(|&first| sizes[first as usize] += 1);
            alike.retain(|&column| sizes[firsts[column] as usize] > 1);
            done = end;
        }
    }

    /// What a column's cells are multiplied by to match those of its copies.
    fn sign(&self, column: usize) -> f64 {
        if self.is_negated[column] { -1.0 } else { 1.0 }
    }

    /// The bounds on a column's coefficient times its sign.
    fn signed_bound(&self, column: usize, settings: &Settings) -> (f64, f64) {
        let (low, high) = settings.bound(column);
        if self.is_negated[column] { (-high, -low) } else { (low, high) }
    }

    /// A lasso alone does not care how copies share a coefficient. This gives it all to the first
    /// of those with the least factor, and to the next only what the bounds leave over.
    pub fn gather(&self, coefficients: &mut [f64], settings: &Settings) {
        let first = |column: usize| self.firsts[column] as usize;
        for own in coefficients.chunks_exact_mut(self.firsts.len()) {
            let mut is_used = vec![false; own.len()];
            (0..own.len()).filter(|&j| own[j] != 0.0).for_each(|j| is_used[first(j)] = true);
            let mut columns = Vec::from_iter((0..own.len()).filter(|&j| is_used[first(j)]));
            columns.sort_by_key(|&j| (first(j), settings.factor(j).to_bits()));
            for set in columns.chunk_by(|&a, &b| first(a) == first(b)).filter(|set| set.len() > 1) {
                let confined = |j: usize, value: f64| {
                    let (low, high) = self.signed_bound(j, settings);
                    value.max(low).min(high)
                };
                let mut rest: f64 =
                    set.iter().map(|&j| self.sign(j) * own[j] - confined(j, 0.0)).sum();
                for &j in set {
                    let wanted = confined(j, 0.0) + rest;
                    (own[j], rest) =
                        (self.sign(j) * confined(j, wanted) + 0.0, wanted - confined(j, wanted));
                }
            }
        }
    }

    /// Nothing, unless merging halves the columns.
    fn merge(&self, Task { data, settings, .. }: Task) -> Option<Merged> {
        let terms = |column| (settings.factor(column), self.signed_bound(column, settings));
        let (mut sets, mut leaders, mut sizes) = (Vec::<u32>::new(), Vec::new(), Vec::new());
        for (column, first) in self.firsts.iter().map(|&first| first as usize).enumerate() {
            if first < column && terms(first) == terms(column) {
                sets.push(sets[first]);
                sizes[sets[first] as usize] += 1.0;
            } else {
                sets.push(leaders.len() as u32);
                leaders.push(column);
                sizes.push(1.0);
            }
        }
        let sparse = data.x.sparse().filter(|_| 2 * leaders.len() <= sets.len())?;
        let cells = sparse.filter_map(leaders.len(), |column, cell| {
            let set = sets[column] as usize;
            (leaders[set] == column).then(|| (set, sizes[set] * self.sign(column) * cell))
        });
        let factors = leaders.iter().zip(&sizes).map(|(&j, size)| size * terms(j).0).collect();
        let bounds = leaders.iter().take(settings.bounds.len()).map(|&j| terms(j).1).collect();
        Some(Merged { cells, sets, sizes, factors, bounds })
    }

    /// Fits the merged columns from the point `start`, if there are few enough.
    pub fn solve(&self, task: Task, start: &[f64]) -> Result<Option<Fit>> {
        let Some(merged) = self.merged.get_or_init(|| self.merge(task)) else { return Ok(None) };
        let (Merged { cells, sets, sizes, factors, bounds }, mut start) =
            (merged, task.design.to_model(start));
        let mut means = vec![0.0; task.design.scores * sizes.len()];
        for (own, means) in start.coefficients.chunks(sets.len()).zip(means.chunks_mut(sizes.len()))
        {
            for (column, set) in
                sets.iter().map(|&set| set as usize).enumerate().filter(|pair| own[pair.0] != 0.0)
            {
                means[set] += self.sign(column) * own[column] / sizes[set];
            }
        }
        start.coefficients = means.into();
        let mut fit =
            task.fit_columns(Matrix::from_sparse(cells)?, (factors, bounds), Some(&start))?;
        let mut coefficients = Vec::with_capacity(task.design.len());
        for own in fit.model.coefficients.chunks_exact(sizes.len()) {
            let share = |(column, &set): (usize, &u32)| self.sign(column) * own[set as usize] + 0.0;
            coefficients.extend(sets.iter().enumerate().map(share));
        }
        // The certificate is quicker with fewer columns in use.
        if task.settings.l1_ratio == 1.0 {
            self.gather(&mut coefficients, task.settings);
        }
        fit.model.coefficients = coefficients.into();
        Ok(Some(fit))
    }
}
