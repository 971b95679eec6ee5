//! Moves one class's or term's values, which lie side by side, to and from a tile.

use crate::simd::{LANES, Lanes, Panels};

/// Spare lanes are zero.
#[inline(always)]
pub(super) fn set_column(panels: &mut Panels, column: usize, values: &[f64]) {
    let (whole, rest) = values.as_chunks();
    for (group, &own) in whole.iter().enumerate() {
        *panels.at_mut(group, column) = Lanes(own);
    }
    if !rest.is_empty() {
        let padded = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0));
        *panels.at_mut(whole.len(), column) = Lanes(padded);
    }
}

#[inline(always)]
pub(super) fn column(panels: &Panels, column: usize) -> Vec<f64> {
    let mut values = vec![0.0; panels.rows()];
    read_column(panels, column, &mut values);
    values
}

/// Spare lanes are zero.
pub(super) fn lanes(values: impl ExactSizeIterator<Item = f64>) -> Vec<Lanes> {
    let mut lanes = vec![Lanes::default(); values.len().div_ceil(LANES)];
    values.enumerate().for_each(|(row, value)| lanes[row / LANES].0[row % LANES] = value);
    lanes
}

#[inline(always)]
pub(super) fn read_column(panels: &Panels, column: usize, out: &mut [f64]) {
    let (whole, rest) = out.as_chunks_mut();
    for (group, out) in whole.iter_mut().enumerate() {
        *out = panels.at(group, column).0;
    }
    if !rest.is_empty() {
        rest.copy_from_slice(&panels.at(whole.len(), column).0[..rest.len()]);
    }
}
