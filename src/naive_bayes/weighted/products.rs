//! Sums over the training rows of the products of tables, each of which a row reads at its level.

use super::levels::Levels;
use super::panels::{lanes, set_column};
use crate::error::Result;
use crate::linalg::{Precision, add_gram, dot, mirror_lower};
use crate::runtime::{Blocks, Context, spans};
use crate::simd::Panels;

const TILE_ROWS: usize = 256;

pub(super) struct Products {
    /// Of each table with the rows' values.
    pub with_values: Vec<f64>,
    /// Of each two tables and the rows' factors, as a square.
    pub gram: Vec<f64>,
}

impl Products {
    /// `of_row` gives a row's value and its factor. There is at least one table.
    pub fn new(
        tables: &[(&Levels, Vec<f64>)],
        of_row: impl Fn(usize) -> (f64, f64) + Sync,
        context: &Context,
    ) -> Result<Self> {
        let (size, rows) = (tables.len(), tables[0].0.of_row.len());
        let (len, cycles) = (size * (size + 1), size * (4 + size / 8));
        let mut sums = context.sum(Blocks::new(rows, cycles, len).iter(), len, |block, sums| {
            let (with_values, gram) = sums.split_at_mut(size);
            let (mut tile, mut cells, mut scratch) = (Panels::default(), Vec::new(), Vec::new());
            for rows in spans(block, TILE_ROWS) {
                let values = Vec::from_iter(rows.clone().map(|row| of_row(row).0));
                tile.reshape(rows.len(), size);
                for (index, (levels, table)) in tables.iter().enumerate() {
                    cells.clear();
                    cells
                        .extend(levels.of_row[rows.clone()].iter().map(|&own| table[own as usize]));
                    with_values[index] += dot(&cells, &values);
                    set_column(&mut tile, index, &cells);
                }
                let factors = lanes(rows.map(|row| of_row(row).1));
                add_gram(&tile, &factors, Precision::Double, &mut scratch, gram);
            }
            Ok(())
        })?;
        let mut gram = sums.split_off(size);
        mirror_lower(&mut gram, size);
        Ok(Self { with_values: sums, gram })
    }
}
