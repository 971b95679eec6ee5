//! Dual coordinate ascent: each row in turn gets the multipliers that suit its scores.
//!
//! The [`smooth`] and the [`hinge`] updates differ, and share the driver here.

pub(crate) mod hinge;
mod shared_columns;
mod slopes;
pub(super) mod smooth;

use super::Shortcut;
use crate::error::Result;

/// The work that revisits may take, in full sweeps.
const MOST_REVISITS: usize = 3;

/// A row or a group of rows, with what its last visit gained.
#[derive(Clone, Copy)]
struct Visit {
    index: usize,
    gain: f64,
}

/// Has `update` visit `all` in a random order, and then again those that keep moving. Returns the
/// gap that the first call met, and the number of visits.
///
/// Rows that nearly repeat one another pass their weight back and forth long after the rest have
/// settled, and a sweep over them alone costs next to nothing.
fn sweep(
    all: &mut [Visit],
    rng: &mut fastrand::Rng,
    mut update: impl FnMut(&mut [Visit]) -> Result<f64>,
) -> Result<(f64, usize)> {
    rng.shuffle(all);
    let (gap, mut revisits) = (update(all)?, 0);
    let gains = all.iter().map(|visit| visit.gain).filter(|&gain| gain > 0.0);
    let floor = 2.0 * gains.clone().sum::<f64>() / gains.count() as f64;
    let mut moving = Vec::from_iter(all.iter().copied().filter(|visit| visit.gain > floor));
    while !moving.is_empty() && revisits < MOST_REVISITS * all.len() && Shortcut::Revisits.is_on() {
        rng.shuffle(&mut moving);
        update(&mut moving)?;
        revisits += moving.len();
        moving.retain(|visit| visit.gain > 0.5 * floor);
    }
    Ok((gap, all.len() + revisits))
}
