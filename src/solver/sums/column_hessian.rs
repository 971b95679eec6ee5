//! The Hessian as coordinate descent needs it, one column of the data at a time.

use std::sync::Arc;

use super::cache::CachedCurvature;
use super::columns::{Column, Columns};
use super::{LocalRows, Quantity, Query, Rows};
use crate::error::Result;
use crate::linalg::SparseCholesky;
use crate::matrix::Sparse;
use crate::memory::ensure_memory;
use crate::runtime::is_worth_threads;
use crate::simd::LANES;
use crate::solver::Shortcut;
use crate::solver::cost::{SMALL_FACE, largest_core};
use crate::solver::newton::{Inverse, Part, Quadratic};
use crate::solver::plan::Size;

/// What ties a row's several scores together: their changes, weighted by their shares of the curvature.
///
/// A score with most of the curvature is kept apart, so that it never cancels against itself.
#[derive(Clone, Copy)]
struct Coupling {
    inverse_total: f64,
    /// The share of all but such a score.
    minor_share: f64,
    minor_change: f64,
    major_change: f64,
}

impl Coupling {
    fn new(curvatures: impl Iterator<Item = f64> + Clone) -> Self {
        let inverse_total = curvatures.clone().sum::<f64>().max(f64::MIN_POSITIVE).recip();
        let shares = curvatures.map(|curvature| curvature * inverse_total);
        let minor_share = shares.filter(|&share| share <= MAJOR).sum();
        Self { inverse_total, minor_share, minor_change: 0.0, major_change: 0.0 }
    }

    fn diagonal(&self, curvature: f64) -> f64 {
        let share = curvature * self.inverse_total;
        curvature * if share > MAJOR { self.minor_share } else { 1.0 - share }
    }

    #[inline(always)]
    fn slope(&self, curvature: f64, change: f64) -> f64 {
        let is_major = curvature * self.inverse_total > MAJOR;
        let lead = if is_major { self.minor_share * change } else { change - self.major_change };
        curvature * (lead - self.minor_change)
    }

    #[inline(always)]
    fn shift(&mut self, curvature: f64, change: f64) {
        let share = curvature * self.inverse_total;
        *(if share > MAJOR { &mut self.major_change } else { &mut self.minor_change }) +=
            share * change;
    }
}

/// At most one score can have more than this share.
const MAJOR: f64 = 0.6;

/// A row's two numbers share a cache line, because sparse columns visit rows at random.
#[derive(Clone, Copy)]
struct Cell {
    curvature: f64,
    change: f64,
}

/// One score's cells, with the other scores' changes folded in.
struct Focus {
    score: usize,
    cells: Vec<Cell>,
    first_changes: Vec<f64>,
}

/// Keeps the change of every score, so that moving a coordinate costs one pass down its column.
pub(super) struct ColumnHessian<'a, 'b> {
    /// Each coordinate's score, column and diagonal entry.
    coordinates: Vec<(usize, Column<'a>, f64)>,
    /// For each score, a cell for each row.
    cells: Vec<Vec<Cell>>,
    /// One for each row, or none if there is one score.
    couplings: Vec<Coupling>,
    /// While one score is visited, it is as if it were the only one.
    focus: Option<Focus>,
    /// Work on many coordinates at once goes by the rows, and names them by their places in the point.
    source: &'a LocalRows<'b>,
    places: Vec<usize>,
    cached: Arc<CachedCurvature>,
}

impl<'a, 'b> ColumnHessian<'a, 'b> {
    pub fn new(source: &'a LocalRows<'b>, columns: &'a Columns, query: &Query) -> Result<Self> {
        let (Size { rows, scores, width, .. }, coordinates) = (source.size(), query.coordinates);
        let cached = source.curvature(query)?;
        let copies = columns.copies(coordinates.len());
        ensure_memory("the columns of the working set", &[rows, 2 * scores + 7 + copies])?;
        let cells_of = |score: usize| {
            let curvature = |row: usize| cached.lanes[row / LANES * scores + score].0[row % LANES];
            Vec::from_iter((0..rows).map(|row| Cell { curvature: curvature(row), change: 0.0 }))
        };
        let cells = Vec::from_iter((0..scores).map(cells_of));
        let coupling = |row: usize| Coupling::new(cells.iter().map(move |own| own[row].curvature));
        let couplings = Vec::from_iter((0..if scores > 1 { rows } else { 0 }).map(coupling));
        let describe = |&coordinate: &usize| {
            let (score, column) = (coordinate / width, columns.get(coordinate % width));
            let cells = &cells[score][..];
            let diagonal = match &couplings[..] {
                [] => column.sum(|row, value| value * value * cells[row].curvature),
                couplings => column.sum(|row, value| {
                    value * value * couplings[row].diagonal(cells[row].curvature)
                }),
            };
            (score, column, diagonal)
        };
        let threaded = is_worth_threads(rows * source.data.x.values_per_row());
        let described = source.context.map(threaded, coordinates.chunks(32), |run| {
            Ok(run.iter().map(describe).collect::<Vec<_>>())
        })?;
        let (places, coordinates) =
            (coordinates.to_vec(), described.into_iter().flatten().collect());
        Ok(Self { coordinates, cells, couplings, focus: None, source, places, cached })
    }

    /// The inverse of each score's own block, if its columns are sparse and seldom overlap.
    fn inverse_of_blocks(&self, part: Part) -> Result<Option<Inverse>> {
        if !self.source.design.is_sparse {
            return Ok(None);
        }
        let (mut factors, mut ridge) = (Vec::new(), part.ridge);
        for block in self.by_score(part.indices) {
            let (columns, products) = self.weighted_columns(block)?;
            let own_ridge = ridge.split_off(..block.len()).unwrap_or_default();
            let factor = largest_core(columns.values().len(), products, part.has_stalled)
                .map(|core| SparseCholesky::of_gram(&columns, own_ridge, core, part.context));
            let Some(factor) = factor.transpose()?.flatten() else { return Ok(None) };
            factors.push((block.len(), factor));
        }
        let apply = Box::new(move |mut vector: &mut [f64]| {
            for (len, factor) in &factors {
                factor.solve(vector.split_off_mut(..*len).unwrap_or_default());
            }
        });
        Ok(Some(Inverse { apply, is_exact: self.couplings.is_empty() }))
    }

    /// The columns of some coordinates of one score, times the roots of their rows' curvature. Also
    /// the products that their Gram matrix takes.
    fn weighted_columns(&self, indices: &[usize]) -> Result<(Sparse<'static>, usize)> {
        let columns = indices.iter().map(|&index| self.coordinates[index].1);
        ensure_memory("the columns of a face", &[4, columns.clone().map(|c| c.len()).sum()])?;
        let root = |(row, &Cell { curvature, .. }): (usize, &Cell)| {
            self.couplings.get(row).map_or(curvature, |own| own.diagonal(curvature)).sqrt()
        };
        let roots: Vec<f64> =
            self.cells[self.coordinates[indices[0]].0].iter().enumerate().map(root).collect();
        let (mut offsets, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
        let mut terms = vec![0_usize; roots.len()];
        for column in columns {
            column.for_each(|row, value| {
                if roots[row] > 0.0 {
                    rows.push(row as u32);
                    values.push(roots[row] * value);
                    terms[row] += 1;
                }
            });
            offsets.push(values.len());
        }
        let products = terms.iter().map(|count| count * count).sum();
        Ok((Sparse::owned(offsets, rows, values, roots.len()), products))
    }

    fn by_score<'c>(&'c self, indices: &'c [usize]) -> impl Iterator<Item = &'c [usize]> {
        indices.chunk_by(|&a, &b| self.coordinates[a].0 == self.coordinates[b].0)
    }

    fn query(&self, quantity: Quantity) -> Query<'_> {
        Query { caution: self.cached.caution, ..Query::new(quantity, &self.cached.point) }
    }
}

impl Quadratic for ColumnHessian<'_, '_> {
    fn diagonal(&self, index: usize) -> f64 {
        self.coordinates[index].2
    }

    fn slope(&self, index: usize) -> f64 {
        let (score, column, _) = &self.coordinates[index];
        let (cells, couplings) = match &self.focus {
            Some(focus) => (&focus.cells[..], &[][..]),
            None => (&self.cells[*score][..], &self.couplings[..]),
        };
        match couplings {
            [] => column.sum(|row, value| value * cells[row].curvature * cells[row].change),
            couplings => column.sum(|row, value| {
                value * couplings[row].slope(cells[row].curvature, cells[row].change)
            }),
        }
    }

    fn shift(&mut self, index: usize, amount: f64) {
        let (score, column, _) = &self.coordinates[index];
        let (cells, couplings) = match &mut self.focus {
            Some(focus) => (&mut focus.cells[..], &mut [][..]),
            None => (&mut self.cells[*score][..], &mut self.couplings[..]),
        };
        match couplings {
            [] => column.for_each(|row, value| cells[row].change += amount * value),
            couplings => column.for_each(|row, value| {
                cells[row].change += amount * value;
                couplings[row].shift(cells[row].curvature, amount * value);
            }),
        }
    }

    /// Those of each score, if its columns hold more cells than there are rows.
    fn runs(&self) -> Option<Vec<Vec<usize>>> {
        let cells: usize = self.coordinates.iter().map(|own| own.1.len()).sum();
        let is_quicker = cells > self.couplings.len() * self.cells.len();
        let all = Vec::from_iter(0..self.coordinates.len());
        (is_quicker && !self.couplings.is_empty() && Shortcut::ClassByClass.is_on())
            .then(|| self.by_score(&all).map(Vec::from).collect())
    }

    fn focus(&mut self, index: Option<usize>) {
        let mut focus = self.focus.take();
        if let Some(Focus { score, cells, first_changes }) = &focus {
            let changes = cells.iter().zip(first_changes).map(|(cell, first)| cell.change - first);
            let rows = self.cells[*score].iter_mut().zip(&mut self.couplings);
            for ((cell, coupling), change) in rows.zip(changes) {
                cell.change += change;
                coupling.shift(cell.curvature, change);
            }
        }
        self.focus = index.map(|index| {
            let score = self.coordinates[index].0;
            let (mut cells, mut first_changes) =
                focus.take().map_or_else(Default::default, |old| (old.cells, old.first_changes));
            cells.clear();
            cells.extend(self.cells[score].iter().zip(&self.couplings).map(|(cell, coupling)| {
                let curvature = coupling.diagonal(cell.curvature);
                let slope = coupling.slope(cell.curvature, cell.change);
                Cell { curvature, change: slope / curvature.max(f64::MIN_POSITIVE) }
            }));
            first_changes.clear();
            first_changes.extend(cells.iter().map(|cell| cell.change));
            Focus { score, cells, first_changes }
        });
    }

    fn inverse(&self, part: Part) -> Result<Option<Inverse>> {
        let is_quick = self.source.size().factors_a_face(part.indices.len(), part.has_stalled);
        // The blocks of the scores are the whole only if there is one.
        if (!is_quick || (self.couplings.is_empty() && part.indices.len() > SMALL_FACE))
            && let Some(inverse) = self.inverse_of_blocks(part)?
        {
            return Ok(Some(inverse));
        }
        let coordinates = &Vec::from_iter(part.indices.iter().map(|&index| self.places[index]));
        let query = Query { coordinates, ..self.query(Quantity::Hessian) };
        is_quick.then(|| part.invert(self.source.sum(&query)?)).transpose()
    }

    fn product(&self, indices: &[usize], vector: &[f64]) -> Result<Option<Vec<f64>>> {
        let cells: usize = indices.iter().map(|&index| self.coordinates[index].1.len()).sum();
        if !self.source.size().multiplies_by_rows(cells) {
            return Ok(None);
        }
        let direction = &mut vec![0.0; self.cached.point.len()];
        indices.iter().zip(vector).for_each(|(&index, &x)| direction[self.places[index]] = x);
        let product =
            self.source.sum(&Query { direction, ..self.query(Quantity::HessianProduct) })?;
        Ok(Some(indices.iter().map(|&index| product[self.places[index]]).collect()))
    }

    fn reset(&mut self) {
        self.cells.iter_mut().flatten().for_each(|cell| cell.change = 0.0);
        self.couplings.iter_mut().for_each(|c| (c.minor_change, c.major_change) = (0.0, 0.0));
    }
}
