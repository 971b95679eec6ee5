//! Copies the columns of a data set into sorted samples.

use std::ops::Range;
use std::sync::Mutex;

use super::sort::sort;
use crate::error::{Error, Result};
use crate::matrix::Dataset;
use crate::memory::{ensure_memory, zeros};
use crate::runtime::{Context, is_worth_threads, lock, spans, thread_limit};

/// Where a sample's values start, how many they are, and 1 if as many weights follow them.
pub(crate) type Place = [usize; 3];

pub(super) struct Gathered {
    pub values: Vec<f64>,
    /// Group after group.
    pub places: Vec<Place>,
    /// Kish's effective number of rows in each sample.
    #[cfg_attr(not(feature = "python"), expect(dead_code, reason = "only blocks need it"))]
    pub effective_sizes: Vec<f64>,
}

/// Sorts `features` into `groups` samples each: one a class, or a single one for all classes.
///
/// Weights that `are_repeats` are kept as they are, and others add up to the effective size.
pub(super) fn gather(
    data: &Dataset,
    features: Range<usize>,
    groups: usize,
    are_repeats: bool,
    context: &Context,
) -> Result<Gathered> {
    let group_of = |row| data.class(row).min(groups - 1);
    let words = 1 + usize::from(data.is_weighted());
    let mut starts = vec![0; groups + 1];
    (0..data.rows()).for_each(|row| starts[group_of(row) + 1] += words);
    (0..groups).for_each(|group| starts[group + 1] += starts[group]);
    let column_len = starts[groups];
    ensure_memory("a sorted copy of the training values", &[features.len(), column_len])?;
    let mut values = zeros(features.len() * column_len);
    let threaded = is_worth_threads(20 * values.len());

    // Several columns at a time, because they share cache lines in a row-major matrix.
    let band = features.len().div_ceil(2).min(8);
    let bands = spans(features.clone(), band).zip(values.chunks_mut(band * column_len));
    context.for_each(threaded, bands, |(columns, out)| {
        const ROWS: usize = 256;
        let (mut next, mut places, mut cells) = (starts.clone(), [0; ROWS], [0.0; ROWS]);
        for rows in spans(0..data.rows(), ROWS) {
            context.check()?;
            for (place, row) in places.iter_mut().zip(rows.clone()) {
                let next = &mut next[group_of(row)];
                *place = std::mem::replace(next, *next + words);
            }
            for (column, out) in columns.clone().zip(out.chunks_exact_mut(column_len)) {
                let cells = &mut cells[..rows.len()];
                data.x.read_column(rows.start, column, cells);
                // Adding zero leaves one kind of zero, and so only one sorted order.
                places.iter().zip(cells).for_each(|(&place, cell)| out[place] = *cell + 0.0);
                for (&place, row) in places.iter().zip(rows.clone()).filter(|_| words == 2) {
                    out[place + 1] = data.weight(row);
                }
            }
        }
        Ok(())
    })?;

    // Scratch space for sorting stays within a quarter of the values, over all threads.
    let longest = starts.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0);
    let room = longest.min((values.len() / 4 / thread_limit()).max(1 << 14));
    // Merging ties takes up to half a sample's room again.
    let sorters = thread_limit().min(features.len() * groups);
    ensure_memory("room to sort the training values", &[sorters, room + longest / 2])?;
    let idle_scratch = Mutex::new(Vec::new());
    let mut slots = Vec::new();
    for (column, mut rest) in features.clone().zip(values.chunks_mut(column_len)) {
        let sizes = starts.windows(2).map(|ends| ends[1] - ends[0]);
        slots.extend(sizes.filter_map(|size| Some((column, rest.split_off_mut(..size)?))));
    }
    let shapes = context.map(threaded, slots.into_iter(), |(column, slot)| {
        // A fold has no early exit, so it vectorises.
        let is_plain = slot.iter().fold(true, |all, value| all & (value.abs() <= 1e300));
        if !is_plain && slot.iter().step_by(words).any(|value| value.abs() > 1e300) {
            data.x.ensure_finite(0..data.rows(), true)?;
            return Err(Error::ColumnOverflow { column });
        }
        if data.is_weighted() {
            return Ok(sort_weighted(slot, are_repeats));
        }
        let len = if is_plain { slot.len() } else { keep(slot, |value| !value.is_nan()) };
        let mut scratch = lock(&idle_scratch).pop().unwrap_or_else(|| zeros(room));
        sort(&mut slot[..len], &mut scratch);
        lock(&idle_scratch).push(scratch);
        Ok((merge_ties(&mut slot[..len]), len as f64))
    })?;

    let (mut places, mut end) = (vec![[0; 3]; shapes.len()], 0);
    let mut effective_sizes = vec![0.0; shapes.len()];
    for (slot, ((len, weighted), size)) in shapes.into_iter().enumerate() {
        let (feature, group) = (slot / groups, slot % groups);
        let (start, used) = (feature * column_len + starts[group], len << usize::from(weighted));
        if start != end {
            values.copy_within(start..start + used, end);
        }
        let position = group * features.len() + feature;
        (places[position], effective_sizes[position]) = ([end, len, usize::from(weighted)], size);
        end += used;
    }
    values.truncate(end);
    values.shrink_to_fit();
    Ok(Gathered { values, places, effective_sizes })
}

/// Moves the wanted items to the front, and counts them.
fn keep<T: Copy>(items: &mut [T], is_wanted: impl Fn(T) -> bool) -> usize {
    let mut len = 0;
    for index in 0..items.len() {
        items[len] = items[index];
        len += usize::from(is_wanted(items[len]));
    }
    len
}

/// Turns the ties among sorted values into weights, if that takes no more room.
fn merge_ties(slot: &mut [f64]) -> (usize, bool) {
    let steps = slot.iter().zip(slot.iter().skip(1)).map(|(a, b)| usize::from(a != b));
    let distinct = 1 + steps.sum::<usize>();
    if 2 * distinct > slot.len() {
        return (slot.len(), false);
    }
    let mut ties = Vec::with_capacity(distinct);
    ties.extend(slot.chunk_by(|a, b| a == b).map(|run| run.len() as f64));
    let mut start = 0;
    for (index, &count) in ties.iter().enumerate() {
        slot[index] = slot[start];
        start += count as usize;
    }
    slot[distinct..2 * distinct].copy_from_slice(&ties);
    (distinct, true)
}

/// Sorts alternating values and weights, merges ties, and scales the weights to the sample size.
///
/// Also returns the effective size.
fn sort_weighted(slot: &mut [f64], are_repeats: bool) -> ((usize, bool), f64) {
    let pairs = slot.as_chunks_mut::<2>().0;
    let len = keep(pairs, |[value, weight]| !value.is_nan() && weight > 0.0);
    let pairs = &mut pairs[..len];
    pairs.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
    // Weights that cannot be repeats have no scale, so Kish's effective size stands in.
    let total: f64 = pairs.iter().map(|pair| pair[1]).sum();
    let kish = pairs.iter().map(|pair| (pair[1] / total).powi(2)).sum::<f64>().recip();
    let scaled = |weight: f64| if are_repeats { weight } else { weight / total * kish };
    let (mut weights, mut start) = (Vec::with_capacity(len), 0);
    while start < 2 * len {
        let (value, rest) = (slot[start], slot[start..2 * len].as_chunks::<2>().0);
        let ties = rest.iter().take_while(|pair| pair[0] == value);
        let (count, sum) = ties.fold((0, 0.0), |(count, sum), pair| (count + 1, sum + pair[1]));
        slot[weights.len()] = value;
        weights.push(scaled(sum).max(f64::MIN_POSITIVE));
        start += 2 * count;
    }
    slot[weights.len()..2 * weights.len()].copy_from_slice(&weights);
    ((weights.len(), true), kish)
}
