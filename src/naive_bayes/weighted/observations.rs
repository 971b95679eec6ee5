//! How much weight makes one independent observation, which is what a fit must leave out.
//!
//! A whole weight is the same as so many identical rows. In a table of counts, each of those is an
//! observation. Among measurements they are copies of one, and would vouch for each other: with a
//! weight of 5 on the rarer class, leaving out only one copy raised the log loss of the tuning
//! tables by 16 % on average.

use super::levels::Levels;
use crate::error::Result;
use crate::matrix::Dataset;
use crate::runtime::{Context, spans};
use crate::simd::tile_rows;

/// Beyond this total, taking one from a count would be lost in rounding.
const MOST_REPEATS: f64 = 1e15;
/// Rows coincide by chance if this share of them does, or is expected to.
const CHANCE: f64 = 0.1;
/// A class with fewer different rows has no typical weight to tell copies by.
const FEWEST_GROUPS: usize = 10;
/// A group this many times its class's median weight is a common case, such as a row of zeros.
const CROWD: f64 = 20.0;

/// Identical rows of one class.
struct Group<'a> {
    members: &'a [Key],
    weight: f64,
    is_in_other_class: bool,
}

struct Key {
    hash: u64,
    class: usize,
    row: usize,
}

/// The weight of one observation of each row.
pub(super) fn observations(
    data: &Dataset,
    levels: &[Levels],
    context: &Context,
) -> Result<Vec<f64>> {
    let mut observations: Vec<f64> = (0..data.rows()).map(|row| data.weight(row)).collect();
    let are_whole = observations.iter().all(|weight| weight.fract() == 0.0);
    if are_whole && observations.iter().sum::<f64>() < MOST_REPEATS {
        observations.fill(1.0);
    }
    let keys = sorted_keys(data, context)?;
    let mut classes = groups_by_class(&keys, data);
    if coincide_by_chance(&classes, levels) {
        return Ok(observations);
    }
    for groups in classes.iter_mut().filter(|groups| groups.len() >= FEWEST_GROUPS) {
        let middle = groups.len() / 2;
        let median =
            groups.select_nth_unstable_by(middle, |a, b| a.weight.total_cmp(&b.weight)).1.weight;
        for group in groups.iter() {
            let copies = if group.weight < CROWD * median { group.weight } else { median };
            for &Key { row, .. } in group.members {
                observations[row] = observations[row].max(copies);
            }
        }
    }
    Ok(observations)
}

/// Whether the numeric columns are too coarse to tell rows apart, or classes often share a row.
fn coincide_by_chance(classes: &[Vec<Group>], levels: &[Levels]) -> bool {
    let count: usize = classes.iter().map(Vec::len).sum();
    let ordered = levels.iter().filter(|levels| levels.is_ordered());
    let ties = ordered.map(|levels| levels.shares.iter().map(|share| share * share).sum::<f64>());
    let shares_rows = |groups: &Vec<Group>| {
        let shared = groups.iter().filter(|group| group.is_in_other_class).count();
        shared as f64 > CHANCE * groups.len() as f64
    };
    count as f64 * ties.product::<f64>() > CHANCE || classes.iter().any(shares_rows)
}

fn sorted_keys(data: &Dataset, context: &Context) -> Result<Vec<Key>> {
    // Adding zero leaves one kind of zero, and `min` one kind of NaN.
    let bits = |cell: &f64| (cell + 0.0).min(f64::INFINITY).to_bits();
    let mix = |hash: u64, bits: u64| fastrand::Rng::with_seed(hash ^ bits).u64(..);
    let (mut keys, mut scratch) = (Vec::with_capacity(data.rows()), Vec::new());
    for rows in spans(0..data.rows(), tile_rows(data.n_features())) {
        context.check()?;
        let cells = data.x.read_rows(rows.clone(), &mut scratch).chunks_exact(data.n_features());
        keys.extend(rows.zip(cells).map(|(row, cells)| Key {
            hash: cells.iter().map(bits).fold(0, mix),
            class: data.class(row),
            row,
        }));
    }
    keys.sort_unstable_by_key(|key| (key.hash, key.class));
    Ok(keys)
}

fn groups_by_class<'a>(keys: &'a [Key], data: &Dataset) -> Vec<Vec<Group<'a>>> {
    let mut classes: Vec<Vec<Group>> = (0..data.n_classes()).map(|_| Vec::new()).collect();
    for identical in keys.chunk_by(|a, b| a.hash == b.hash) {
        for members in identical.chunk_by(|a, b| a.class == b.class) {
            classes[members[0].class].push(Group {
                members,
                weight: members.iter().map(|key| data.weight(key.row)).sum(),
                is_in_other_class: members.len() < identical.len(),
            });
        }
    }
    classes
}
