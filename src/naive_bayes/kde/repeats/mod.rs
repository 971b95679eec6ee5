//! Whether weights can be repeats, and which rows repeat.

mod neighbours;

use rustc_hash::FxHashSet;

use super::gather::Place;
use super::samples::Samples;
use crate::error::Result;
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::{Context, spans};
use crate::simd::tile_rows;
pub(crate) use neighbours::{MOST_VARYING, Neighbours};

/// Beyond this total, taking one from a count would be lost in rounding.
pub(super) const MOST_REPEATS: f64 = 1e15;
/// Fewer copies of each row narrow a bandwidth by under a quarter.
const FEWEST_COPIES: f64 = 4.0;
/// A class with fewer different rows shows too little to tell copies from ties.
const FEWEST_ROWS: f64 = 30.0;
/// Rows coincide by chance if this share of them does, or is expected to.
pub(crate) const CHANCE: f64 = 0.1;

/// Whether every weight could be a number of identical rows.
pub(crate) fn are_whole(data: &Dataset) -> bool {
    let weights = || (0..data.rows()).map(|row| data.weight(row));
    !data.is_weighted()
        || (weights().all(|weight| weight.fract() == 0.0) && weights().sum::<f64>() < MOST_REPEATS)
}

/// The same for identical rows, and for others only by a chance of 2⁻⁶⁴.
pub(crate) fn row_hash(cells: &[f64]) -> u64 {
    hash(cells.iter())
}

/// The same for rows that differ only in the `varying` columns.
pub(crate) fn hash_without(cells: &[f64], varying: &[usize]) -> u64 {
    hash(cells.iter().enumerate().filter(|(j, _)| !varying.contains(j)).map(|(_, cell)| cell))
}

fn hash<'a>(cells: impl Iterator<Item = &'a f64>) -> u64 {
    // Adding zero leaves one kind of zero, and `min` one kind of NaN.
    let bits = |cell: &f64| (cell + 0.0).min(f64::INFINITY).to_bits();
    cells.map(bits).fold(0, |hash, bits| fastrand::Rng::with_seed(hash ^ bits).u64(..))
}

pub(crate) fn for_each_row(
    data: &Dataset,
    context: &Context,
    mut visit: impl FnMut(usize, &[f64]),
) -> Result<()> {
    let mut scratch = Vec::new();
    for rows in spans(0..data.rows(), tile_rows(data.n_features())) {
        context.check()?;
        let cells = data.x.read_rows(rows.clone(), &mut scratch).chunks_exact(data.n_features());
        rows.zip(cells).for_each(|(row, cells)| visit(row, cells));
    }
    Ok(())
}

/// In how many of these `features` the copies of a row may differ.
pub(super) fn most_varying(features: usize) -> usize {
    MOST_VARYING.min(features / 2)
}

/// How many rows make one observation, in each class.
///
/// Rows that tie because they were rounded are observations, and tie across classes too. Rows that
/// repeat only within their class are copies, as whole survey weights make them. They may differ in a
/// few columns, such as an ID.
pub(super) fn copies(data: &Dataset, samples: &Samples, context: &Context) -> Result<Vec<f64>> {
    let totals = data.class_totals();
    // Ties are merged once they are half of a sample, so most tables need no search.
    let least_different = |&[_, len, is_merged]: &Place| (len / (2 - is_merged)) as f64;
    let too_varied = |(own, &total): (&[Place], &f64)| {
        let is_varied = |place: &&Place| FEWEST_COPIES * least_different(place) > total;
        if total > 0.0 { own.iter().filter(is_varied).count() } else { usize::MAX }
    };
    let classes = samples.places.chunks(samples.n_features()).zip(&totals);
    let fewest_varying = classes.map(too_varied).min().unwrap_or(usize::MAX);
    let most = most_varying(data.n_features());
    let is_alone = totals.iter().filter(|&&total| total > 0.0).count() < 2;
    let mut found = None;
    if !is_alone && fewest_varying <= most && are_whole(data) {
        ensure_memory("a list of the rows", &[data.rows(), 2])?;
        let rows = Vec::from_iter((0..data.rows()).filter(|&row| data.weight(row) > 0.0));
        if let Some(varying) = Neighbours::find(data, &rows, most, context)?.varying(|_| true) {
            found = copies_but_for(varying, data, &totals, context)?;
        }
        if found.is_none() && fewest_varying == 0 {
            found = copies_but_for(&[], data, &totals, context)?;
        }
    }
    Ok(found.unwrap_or_else(|| vec![1.0; totals.len()]))
}

/// The same for rows that differ only in the `varying` columns, if any class has such copies.
fn copies_but_for(
    varying: &[usize],
    data: &Dataset,
    totals: &[f64],
    context: &Context,
) -> Result<Option<Vec<f64>>> {
    let are_few = |class: usize, different: f64| FEWEST_COPIES * different <= totals[class];
    let (mut seen, mut scratch) = (FxHashSet::default(), Vec::new());
    let mut different = vec![0.0; totals.len()];
    for rows in spans(0..data.rows(), tile_rows(data.n_features())) {
        context.check()?;
        if seen.len() + rows.len() > seen.capacity() {
            ensure_memory("a list of the different rows", &[seen.len() + rows.len(), 8])?;
        }
        let cells = data.x.read_rows(rows.clone(), &mut scratch).chunks_exact(data.n_features());
        for (row, cells) in rows.zip(cells).filter(|&(row, _)| data.weight(row) > 0.0) {
            different[data.class(row)] +=
                f64::from(seen.insert((hash_without(cells, varying), data.class(row))));
        }
        if !(0..totals.len()).any(|class| are_few(class, different[class])) {
            return Ok(None);
        }
    }
    let (mut keys, mut shared) = (Vec::from_iter(seen), vec![0.0; totals.len()]);
    keys.sort_unstable();
    let mixed = keys.chunk_by(|a, b| a.0 == b.0).filter(|identical| identical.len() > 1);
    mixed.flatten().for_each(|&(_, class)| shared[class] += 1.0);
    let copies = copies_among(totals, &different, &shared);
    Ok(copies.iter().any(|&own| own > 1.0).then_some(copies))
}

/// The same, from each class's weight, its different rows, and those that another class has too.
pub(super) fn copies_among(totals: &[f64], different: &[f64], shared: &[f64]) -> Vec<f64> {
    let mut large = (0..totals.len()).filter(|&class| different[class] >= FEWEST_ROWS).peekable();
    let are_copies =
        large.peek().is_some() && large.all(|class| shared[class] <= CHANCE * different[class]);
    let copies = |(&total, &different): (&f64, &f64)| {
        let are_few = FEWEST_COPIES * different.max(1.0) <= total;
        if are_copies && are_few { total / different } else { 1.0 }
    };
    totals.iter().zip(different).map(copies).collect()
}
