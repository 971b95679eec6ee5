//! Extra sweeps for the few coordinates that keep moving.
//!
//! Rows or columns that nearly repeat one another pass their weight back and forth long after the
//! rest have settled, and a sweep over them alone costs next to nothing.

pub(crate) mod hinge;
mod shared_columns;
pub(super) mod smooth;

use crate::error::Result;

/// The work that restless coordinates may get, in full sweeps.
const MOST_SWEEPS: usize = 3;

/// A coordinate that is in play, with what its last visit gained.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub index: usize,
    pub gain: f64,
}

impl Visit {
    pub fn first(index: usize) -> Self {
        Self { index, gain: 0.0 }
    }
}

/// What a sweep cost, and how far from the optimum it found its coordinates.
pub(crate) struct Swept {
    pub work: usize,
    pub fault: f64,
}

/// A coordinate is restless while a visit gains more than this: twice the mean of all their `gains`.
pub(crate) fn restless_above(gains: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = gains.len() as f64;
    2.0 * gains.sum::<f64>() / count
}

/// Sweeps over the `active` coordinates once, and then over the restless ones.
///
/// `sweep` must keep only the coordinates that gain more than the floor that it is given.
pub(crate) fn sweep_with_revisits(
    active: &mut Vec<Visit>,
    mut sweep: impl FnMut(&mut Vec<Visit>, f64) -> Result<Swept>,
) -> Result<Swept> {
    let full = sweep(active, 0.0)?;
    let floor = restless_above(active.iter().map(|visit| visit.gain));
    let mut restless = Vec::from_iter(active.iter().copied().filter(|visit| visit.gain > floor));
    let mut work = 0;
    while !restless.is_empty() && work < MOST_SWEEPS * full.work {
        work += sweep(&mut restless, floor)?.work;
    }
    Ok(Swept { work: full.work + work, ..full })
}
