//! What the rule for copies needs to know of rows that may repeat in any two blocks.
//!
//! The lowest hashes of a class's different rows are a fair sample of them, which merges, and which
//! shows how many there are (Bar-Yossef et al. 2002).

use super::super::repeats::{
    MOST_REPEATS, Neighbours, are_whole, copies_among, for_each_row, most_varying, row_hash,
};
use crate::error::Result;
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::Context;

/// For each probe, the sets of columns in which alone another row differs from it.
pub(crate) type Differences = Vec<Vec<Vec<usize>>>;

/// Compares the rows with some `probes`, which are the same for all blocks.
pub(crate) fn differences(
    data: &Dataset,
    probes: &[f64],
    context: &Context,
) -> Result<Differences> {
    ensure_memory("a list of the rows", &[data.rows(), 2])?;
    let rows = Vec::from_iter((0..data.rows()).filter(|&row| data.weight(row) > 0.0));
    let found = Neighbours::near(probes, data, &rows, most_varying(data.n_features()), context)?;
    Ok(found.probes.into_iter().map(Vec::from_iter).collect())
}

/// The columns in which copies differ, if any.
pub(crate) fn varying(differences: Differences, features: usize) -> Vec<usize> {
    let probes = differences.into_iter().map(FromIterator::from_iter).collect();
    Neighbours { probes, most: most_varying(features) }.varying(|_| true).unwrap_or(&[]).to_vec()
}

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
    let mut classes = vec![(Vec::new(), u64::MAX); data.n_classes()];
    for_each_row(data, context, |row, cells| {
        let ((hashes, highest), hash) = (&mut classes[data.class(row)], row_hash(cells));
        if hash <= *highest && data.weight(row) > 0.0 {
            hashes.push(hash);
        }
        if hashes.len() / 2 > most {
            tidy(hashes);
            *highest = hashes.last().copied().filter(|_| hashes.len() == most).unwrap_or(*highest);
        }
    })?;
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
