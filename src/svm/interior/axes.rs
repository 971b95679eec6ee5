//! The rows, on axes where no two columns share their far cells.
//!
//! A record with 999999999 in every column makes those columns equal to eighteen digits of their
//! squares, which no factorisation survives. Rotations gather such cells in one column, and change
//! neither the margins nor the length of the plane.

use crate::error::Result;
use crate::linalg::{Row, add_scaled};
use crate::matrix::{Matrix, Sparse};
use crate::memory::ensure_memory;
use crate::runtime::Context;
use crate::simd::*;
use crate::svm::origin::median;

/// Squares of smaller cells leave half of the digits to the rest.
const FAR: f64 = 1e4;
/// A cell stands out at this many times the typical size in its column.
const OUTLYING: f64 = 1e3;

/// A rotation in the plane of two columns.
#[derive(Clone, Copy)]
struct Turn {
    columns: [usize; 2],
    cosine: f64,
    sine: f64,
}

impl Turn {
    fn apply(&self, [a, b]: [f64; 2]) -> [f64; 2] {
        [self.cosine * a + self.sine * b, self.cosine * b - self.sine * a]
    }
}

pub(super) struct Axes {
    /// Each row, followed by a 1, and times its label.
    pub rows: Sparse<'static>,
    turns: Vec<Turn>,
}

/// A column's number, and all its cells.
type Column = (usize, Vec<f64>);

impl Axes {
    /// The labels are the signs of `bounds`.
    pub fn new(x: Matrix, bounds: &[f64], context: &Context) -> Result<Self> {
        let (mut largest, mut entries, mut scratch) = (vec![0.0; x.columns()], 0, Vec::new());
        for row in 0..x.rows() {
            x.for_each_nonzero(row, &mut scratch, |column, cell| {
                (largest[column], entries) = (cell.abs().max(largest[column]), entries + 1);
            });
        }
        let mut far = Vec::from_iter((0..x.columns()).filter(|&column| largest[column] > FAR));
        // Rotated columns are dense, so a sparse matrix can afford only a few.
        far.sort_by(|&a, &b| largest[b].total_cmp(&largest[a]));
        far.truncate(4 * x.values_per_row() + 16);
        let most = entries + (far.len() + 1) * x.rows();
        let words =
            Sparse::words(2 * x.rows(), most) + (far.len() + 1) * x.rows() + 4 * x.columns();
        ensure_memory("a rotated copy of the rows", &[words])?;

        let mut is_far = vec![false; x.columns()];
        let read = |column: usize| {
            let cells = x.column(column);
            is_far[column] = true;
            (column, cells)
        };
        // Rotated with a column that is huge throughout, one with a few far cells would lose the rest.
        let (mut far, mut huge): (Vec<Column>, Vec<Column>) = far
            .into_iter()
            .map(read)
            .partition(|(column, cells)| largest[*column] > OUTLYING * typical_size(cells));
        let turns = [separate(&mut far, context)?, separate(&mut huge, context)?].concat();
        far.append(&mut huge);

        let (mut offsets, mut own) = (vec![0], Vec::new());
        let (mut indices, mut values) = (Vec::with_capacity(most), Vec::with_capacity(most));
        for (row, bound) in bounds.iter().enumerate() {
            x.for_each_nonzero(row, &mut scratch, |column, cell| {
                own.extend((!is_far[column]).then_some((column, cell)));
            });
            own.extend(far.iter().map(|(column, cells)| (*column, cells[row])));
            own.push((x.columns(), 1.0));
            own.sort_by_key(|entry| entry.0);
            for (column, cell) in own.drain(..).filter(|entry| entry.1 != 0.0) {
                indices.push(column as u32);
                values.push(bound.signum() * cell);
            }
            offsets.push(values.len());
        }
        Ok(Self { rows: Sparse::owned(offsets, indices, values, x.columns() + 1), turns })
    }

    pub fn width(&self) -> usize {
        self.rows.columns()
    }

    pub fn row(&self, row: usize) -> Row<'_> {
        let (indices, values) = self.rows.row(row);
        Row::Sparse(indices, values)
    }

    pub fn margins(&self, plane: &[f64]) -> Vec<f64> {
        let mut margins = vec![0.0; self.rows.rows()];
        vectorized!(simd => {
            for (row, margin) in margins.iter_mut().enumerate() {
                *margin = self.row(row).dot(simd, plane);
            }
        });
        margins
    }

    /// The sum of `term(row, cell)` down each column.
    pub fn column_sums(&self, term: impl Fn(usize, f64) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.width()];
        for row in 0..self.rows.rows() {
            self.rows.entries(row).for_each(|(column, cell)| sums[column] += term(row, cell));
        }
        sums
    }

    /// `Σ multiplier(row) · row`, less the part of `plane` that is penalised.
    pub fn residual(&self, multiplier: impl Fn(usize) -> f64, plane: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.width()];
        (0..self.rows.rows()).for_each(|row| self.row(row).add_to(&mut sums, multiplier(row)));
        add_scaled(&mut sums, -1.0, &plane[..self.width() - 1]);
        sums
    }

    /// The plane in the columns of the table, without its intercept.
    pub fn original_plane(&self, plane: &[f64]) -> Vec<f64> {
        let mut plane = plane[..self.width() - 1].to_vec();
        for turn @ &Turn { columns: [a, b], sine, .. } in self.turns.iter().rev() {
            [plane[a], plane[b]] = Turn { sine: -sine, ..*turn }.apply([plane[a], plane[b]]);
        }
        plane
    }
}

fn typical_size(cells: &[f64]) -> f64 {
    median(&mut Vec::from_iter(cells.iter().map(|cell| cell.abs())))
}

/// Finds the farthest cell, and rotates the rest of its row into it. Then does so among the other columns.
fn separate(mut columns: &mut [Column], context: &Context) -> Result<Vec<Turn>> {
    let mut turns = Vec::new();
    loop {
        let (mut size, mut pivot) = (FAR, None);
        for (place, (_, cells)) in columns.iter().enumerate() {
            for (row, cell) in cells.iter().enumerate() {
                if cell.abs() > size {
                    (size, pivot) = (cell.abs(), Some((place, row)));
                }
            }
        }
        let Some((place, row)) = pivot else { return Ok(turns) };
        columns.swap(0, place);
        let [(column, own), others @ ..] = columns else { return Ok(turns) };
        for (other, cells) in others.iter_mut().filter(|(_, cells)| cells[row].abs() > FAR) {
            context.check()?;
            let length = own[row].hypot(cells[row]);
            let (cosine, sine) = (own[row] / length, cells[row] / length);
            let turn = Turn { columns: [*column, *other], cosine, sine };
            own.iter_mut().zip(cells).for_each(|(a, b)| [*a, *b] = turn.apply([*a, *b]));
            turns.push(turn);
        }
        columns = others;
    }
}
