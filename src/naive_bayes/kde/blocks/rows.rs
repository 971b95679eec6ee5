//! What the rule for copies needs to know of rows that may repeat in any two blocks.
//!
//! The lowest hashes of a class's different rows are a fair sample of them, which merges, and which
//! shows how many there are (Bar-Yossef et al. 2002).

use super::super::repeats::{MOST_REPEATS, are_whole, copies_among, row_hash};
use crate::error::Result;
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::{Context, spans};
use crate::simd::tile_rows;

/// For each class, the lowest hashes, in order. `None` if the weights cannot be repeats.
pub(crate) fn lowest_hashes(
    data: &Dataset,
    most: usize,
    context: &Context,
) -> Result<Option<Vec<Vec<u64>>>> {
    if !are_whole(data) {
        return Ok(None);
    }
    ensure_memory("a list of the different rows", &[2 * data.rows() + 4 * data.n_classes()])?;
    let tidy = |hashes: &mut Vec<u64>| {
        hashes.sort_unstable();
        hashes.dedup();
        hashes.truncate(most);
    };
    let (mut classes, mut scratch) = (vec![(Vec::new(), u64::MAX); data.n_classes()], Vec::new());
    for rows in spans(0..data.rows(), tile_rows(data.n_features())) {
        context.check()?;
        let cells = data.x.read_rows(rows.clone(), &mut scratch).chunks_exact(data.n_features());
        for (row, cells) in rows.zip(cells).filter(|&(row, _)| data.weight(row) > 0.0) {
            let ((hashes, highest), hash) = (&mut classes[data.class(row)], row_hash(cells));
            if hash <= *highest {
                hashes.push(hash);
            }
            if hashes.len() / 2 > most {
                tidy(hashes);
                *highest =
                    hashes.last().copied().filter(|_| hashes.len() == most).unwrap_or(*highest);
            }
        }
    }
    classes.iter_mut().for_each(|(hashes, _)| tidy(hashes));
    Ok(Some(classes.into_iter().map(|(hashes, _)| hashes).collect()))
}

/// How many identical rows make one observation in each class, if its whole weights can be repeats.
///
/// A class has so many `different` rows, of which another class has the `shared` ones too.
pub(crate) fn copies(totals: &[f64], different: &[f64], shared: &[f64]) -> Option<Vec<f64>> {
    let is_alone = totals.iter().filter(|&&total| total > 0.0).count() < 2;
    (totals.iter().sum::<f64>() < MOST_REPEATS).then(|| match is_alone {
        true => vec![1.0; totals.len()],
        false => copies_among(totals, different, shared),
    })
}
