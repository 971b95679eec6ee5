//! Products with sparse rows.

use std::ops::Range;

use super::add_scaled;
use crate::matrix::{Matrix, Sparse};
use crate::simd::*;

/// Some rows of a matrix, whose storage is `sparse`.
#[derive(Clone)]
pub(crate) struct SparseRows<'a> {
    pub x: Matrix<'a>,
    pub sparse: &'a Sparse<'a>,
    pub rows: Range<usize>,
}

impl SparseRows<'_> {
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (usize, (&[u32], &[f64]))> {
        let (x, read) = (self.x, self.sparse.row_reader());
        self.rows.clone().map(move |row| read(x.stored_row(row))).enumerate()
    }

    /// Sets a column of `out` to `offset` plus the dot product of each row with `vector`.
    pub fn dot(&self, vector: &[f64], offset: f64, out: &mut Panels, column: usize) {
        for (lane, (indices, values)) in self.iter() {
            *out.cell_mut(lane, column) = sparse_dot(indices, values, vector) + offset;
        }
    }

    /// Sets `out` to the rows times a row-major `table` of `count` columns, plus any `offsets`.
    pub fn multiply(&self, table: &[f64], count: usize, offsets: &[f64], out: &mut Panels) {
        out.reshape(self.rows.len(), count);
        out.fill(0.0);
        if count == 1 {
            return self.dot(table, offsets.iter().sum(), out, 0);
        }
        vectorized!(simd => {
            for (lane, (indices, values)) in self.iter() {
                for first in (0..count).step_by(LANES) {
                    // Lanes past the last column read the table's next row, and are then ignored.
                    let mut sums = [load_padded(simd, &offsets[first.min(offsets.len())..], 0.0), splat(simd, 0.0)];
                    for (&index, &value) in indices.iter().zip(values) {
                        let entries = load_padded(simd, &table[index as usize * count + first..], 0.0);
                        sums = [sums[1], entries.mul_add(value, sums[0])];
                    }
                    let own = &mut out.group_mut(lane / LANES)[first..];
                    for (lanes, sum) in own.iter_mut().zip((sums[0] + sums[1]).to_array()) {
                        lanes.0[lane % LANES] = sum;
                    }
                }
            }
        });
    }

    /// Adds the transpose of the rows, with `power` applied to each cell, times `factors` to a
    /// row-major table.
    pub fn add_transposed(&self, power: impl Fn(f64) -> f64, factors: &Panels, table: &mut [f64]) {
        let count = factors.columns();
        if count == 1 {
            for (lane, (indices, values)) in self.iter() {
                let factor = factors.cell(lane, 0);
                // Most rows lie outside a margin.
                if factor == 0.0 {
                    continue;
                }
                let mut add = |indices: &[u32], values: &[f64]| {
                    for (&index, &value) in indices.iter().zip(values) {
                        table[index as usize] += factor * power(value);
                    }
                };
                let ((index_runs, last_indices), (value_runs, last_values)) =
                    (indices.as_chunks::<4>(), values.as_chunks::<4>());
                index_runs
                    .iter()
                    .zip(value_runs)
                    .for_each(|(indices, values)| add(indices, values));
                add(last_indices, last_values);
            }
            return;
        }
        vectorized!(simd => {
            for (lane, (indices, values)) in self.iter() {
                for (run, factors) in factors.group(lane / LANES).chunks(LANES).enumerate() {
                    // Lanes past the last column add zero to the table's next row.
                    let mut own = [0.0; LANES];
                    own.iter_mut().zip(factors).for_each(|(own, lanes)| *own = lanes.0[lane % LANES]);
                    let vector = load(simd, &own);
                    for (&index, &value) in indices.iter().zip(values) {
                        let entries = &mut table[index as usize * count + run * LANES..];
                        match entries.first_chunk_mut() {
                            Some(entries) => vector.mul_add(power(value), load(simd, entries)).store_array(entries),
                            None => add_scaled(entries, power(value), &own),
                        }
                    }
                }
            }
        });
    }
}

#[inline(always)]
pub(super) fn sparse_dot(indices: &[u32], values: &[f64], vector: &[f64]) -> f64 {
    let ((index_runs, last_indices), (value_runs, last_values)) =
        (indices.as_chunks::<4>(), values.as_chunks::<4>());
    // Four sums hide the latency of the additions.
    let mut sums = [0.0; 4];
    for (indices, values) in index_runs.iter().zip(value_runs) {
        (0..4).for_each(|i| sums[i] += values[i] * vector[indices[i] as usize]);
    }
    for (&index, value) in last_indices.iter().zip(last_values) {
        sums[0] += value * vector[index as usize];
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// Sets column `k` of `out` to the dot product of each row of `tile` with row `rows[k]` of `sparse`.
pub(crate) fn sparse_products(tile: &Panels, sparse: &Sparse, rows: &[usize], out: &mut Panels) {
    #[inline(always)]
    fn add_up<S: Simd, const GROUPS: usize>(
        simd: S,
        (tile, first): (&Panels, usize),
        (sparse, rows): (&Sparse, &[usize]),
        out: &mut Panels,
    ) -> usize {
        let mut panels = [&[][..]; GROUPS];
        for group in 0..GROUPS {
            panels[group] = tile.group(first + group);
        }
        for (k, &row) in rows.iter().enumerate() {
            let mut sums = [splat(simd, 0.0); GROUPS];
            for (column, value) in sparse.entries(row) {
                for group in 0..GROUPS {
                    sums[group] = panels[group][column].get(simd).mul_add(value, sums[group]);
                }
            }
            for group in 0..GROUPS {
                out.at_mut(first + group, k).set(sums[group]);
            }
        }
        GROUPS
    }
    out.reshape(tile.rows(), rows.len());
    let mut first = 0;
    vectorized!(simd => {
        while first < tile.groups() {
            first += match tile.groups() - first {
                4.. => add_up::<_, 4>(simd, (tile, first), (sparse, rows), out),
                _ => add_up::<_, 1>(simd, (tile, first), (sparse, rows), out),
            };
        }
    });
}
