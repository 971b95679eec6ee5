//! Reads the kernel values that the caller has computed.

use crate::matrix::{Matrix, Order, Storage};
use crate::simd::*;

/// Sets column `k` of `out` to the cells of `x` in the column `sources[k]` and the `rows`.
pub(super) fn look_up(x: &Matrix, sources: &[usize], rows: &[usize], out: &mut Panels) {
    let strides = |order| match order {
        Order::RowMajor => (x.columns(), 1),
        Order::ColumnMajor => (1, x.stored_rows()),
    };
    out.reshape(rows.len(), sources.len());
    match x.storage() {
        Storage::F64(cells, order) => {
            let (down, across) = strides(order);
            gather(sources, rows, out, |column, row| cells[column * across + row * down]);
        }
        Storage::F32(cells, order) => {
            let (down, across) = strides(order);
            gather(sources, rows, out, |column, row| cells[column * across + row * down].into());
        }
        Storage::Sparse(cells) => gather(sources, rows, out, |column, row| cells.get(row, column)),
    }
}

/// All the sources advance together, so that the memory has many lines to fetch at once.
#[inline(always)]
fn gather(sources: &[usize], rows: &[usize], out: &mut Panels, cell: impl Fn(usize, usize) -> f64) {
    for (group, rows) in rows.chunks(LANES).enumerate() {
        let rows: [usize; LANES] = std::array::from_fn(|lane| rows[lane.min(rows.len() - 1)]);
        for (out, &source) in out.group_mut(group).iter_mut().zip(sources) {
            for lane in 0..LANES {
                out.0[lane] = cell(source, rows[lane]);
            }
        }
    }
}
