//! The test for classes that some combination of columns separates, wholly or apart from ties.

use super::Design;
use super::sums::{Quantity, Query, Rows};
use crate::error::Result;

/// Whether `direction`, or the part of it that matters, widens some margins and narrows none.
///
/// A step that only a far row limits also narrows margins by very little. But its terms do not cancel
/// there, as they do on a tie, so each narrowing is compared with its own terms.
pub(crate) fn separates(rows: &dyn Rows, design: &Design, direction: &[f64]) -> Result<bool> {
    let mut direction = direction.to_vec();
    for _ in 0..2 {
        let mut effects = rows.sum(&Query::new(Quantity::Margins, &direction))?;
        let narrows = effects.pop() != Some(0.0);
        effects.iter_mut().zip(design.largest_by_column(&direction)).for_each(|(a, b)| *a *= b);
        let largest = effects.iter().copied().fold(0.0, f64::max);
        if largest == 0.0 || !narrows {
            return Ok(largest > 0.0);
        }
        // The other coefficients are still settling, which narrows margins at random.
        for (change, effect) in direction.iter_mut().zip(effects.iter().cycle()) {
            *change *= f64::from(*effect > 1e-3 * largest);
        }
    }
    Ok(false)
}
