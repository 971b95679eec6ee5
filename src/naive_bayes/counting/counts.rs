//! The counting pass. The counts of separate batches add up to those of the whole.

use std::borrow::Cow;

use super::family::{CountFamily, binarized, category, starts};
use crate::error::{Error, Result, ensure_non_negative, ensure_size};
use crate::linalg::{Row, add_scaled, dot};
use crate::matrix::{Dataset, Matrix, Sparse, in_runs};
use crate::memory::{ensure_memory, zeros};
use crate::runtime::{Blocks, Context, is_worth_threads, spans, thread_limit};
use crate::simd::{LANES, RowReader, prefetch_row, tile_rows, vectorized};

pub(crate) struct Counts<'a> {
    /// The weighted count of each slot, class after class.
    pub table: Cow<'a, [f64]>,
    /// The weight of each class.
    pub totals: Cow<'a, [f64]>,
    /// The number of categories of each feature, in a categorical model alone.
    pub sizes: Vec<usize>,
}

impl Counts<'_> {
    /// Counts `data`. Each feature has at least `min_categories`, unless that list is empty.
    pub fn of(
        data: &Dataset,
        family: CountFamily,
        min_categories: &[usize],
        context: &Context,
    ) -> Result<Self> {
        let (totals, width) = (data.class_totals(), data.n_features());
        let (mut sizes, refuse) = (Vec::new(), |row| family.refusal(&data.x, row));
        let table = if family == CountFamily::Categorical {
            sizes = category_sizes(data, min_categories, context)?;
            tally_categories(data, &sizes, &totals, context)
        } else if let Some(threshold) = family.threshold() {
            ensure_non_negative("binarize", threshold)?;
            tally_flags(data, threshold, context, refuse)
        } else {
            tally(data, width, context, |column, value| (column, value), refuse)
        };
        let table = table?;
        if !dot(&table, &table).is_finite() {
            data.x.ensure_finite(0..data.rows(), false)?;
        }
        Ok(Self { table: table.into(), totals: totals.into(), sizes })
    }
}

/// Sums, for each class, the slot and amount that `read(column, value)` finds in each stored cell.
///
/// A row with an amount that is negative or NaN gives the error `refuse(row)`.
pub(crate) fn tally(
    data: &Dataset,
    width: usize,
    context: &Context,
    read: impl Fn(usize, f64) -> (usize, f64) + Sync,
    refuse: impl Fn(usize) -> Error + Sync,
) -> Result<Vec<f64>> {
    let add = |row: usize, cells: Row, counts: &mut [f64]| {
        let (weight, mut is_sound) = (data.weight(row), true);
        let mut add = |column, value| {
            let (slot, amount) = read(column, value);
            is_sound &= amount >= 0.0;
            counts[slot] += weight * amount;
        };
        match cells {
            Row::Sparse(indices, values) => in_runs(indices, values, add),
            Row::Dense(values) => values.iter().enumerate().for_each(|(j, &value)| add(j, value)),
        }
        if is_sound { Ok(()) } else { Err(refuse(row)) }
    };
    match data.x.sparse() {
        Some(sparse) => {
            by_class(data, sparse, width, context, |row, (indices, values), counts, _| {
                add(row, Row::Sparse(indices, values), counts)
            })
        }
        None => by_block(data, width, context, add),
    }
}

/// Counts the cells above `threshold`. Entries of a sparse row that share a column are one cell.
fn tally_flags(
    data: &Dataset,
    threshold: f64,
    context: &Context,
    refuse: impl Fn(usize) -> Error + Sync,
) -> Result<Vec<f64>> {
    let (width, flag) = (data.n_features(), |value| binarized(value, threshold));
    let Some(sparse) = data.x.sparse() else {
        return tally(data, width, context, |column, value| (column, flag(value)), refuse);
    };
    // Emptying the tallies takes a pass over each class's columns.
    let has_tallies = !data.is_weighted() && sparse.values().len() / data.n_classes() >= width;
    by_class(data, sparse, width, context, |row, (indices, values), counts, scratch| {
        let is_present = |&value: &f64| (value > threshold) & (value < f64::INFINITY);
        if has_tallies
            && vectorized!(_ => values.iter().fold(true, |all, value| all & is_present(value)))
        {
            scratch.tally(indices, values, counts);
            return Ok(());
        }
        let (weight, cells) = (data.weight(row), &mut scratch.cells);
        if cells.is_empty() {
            *cells = zeros(width);
        }
        in_runs(indices, values, |column, value| cells[column] += value);
        let mut is_sound = true;
        in_runs(indices, values, |column, _| {
            let amount = flag(std::mem::take(&mut cells[column]));
            is_sound &= amount >= 0.0;
            counts[column] += weight * amount;
        });
        if is_sound { Ok(()) } else { Err(refuse(row)) }
    })
}

/// What a task of [`tally_flags`] reuses from row to row.
#[derive(Default)]
struct Scratch {
    /// Each column's count in the upper 16 bits, and in the lower the last row that raised it.
    tallies: Vec<u32>,
    rows: u16,
    /// A dense row, which is all zeros between uses.
    cells: Vec<f64>,
}

impl Scratch {
    /// Counts each column of a row once, however often it repeats.
    fn tally(&mut self, indices: &[u32], values: &[f64], counts: &mut [f64]) {
        if self.rows == u16::MAX {
            self.empty_into(counts);
        }
        self.tallies.resize(counts.len(), 0);
        self.rows += 1;
        let (tallies, row) = (&mut *self.tallies, u32::from(self.rows));
        in_runs(indices, values, |column, _| {
            let tally = tallies[column];
            tallies[column] = (tally & !0xffff | row) + (u32::from(tally & 0xffff != row) << 16);
        });
    }

    fn empty_into(&mut self, counts: &mut [f64]) {
        let tallies = counts.iter_mut().zip(self.tallies.drain(..));
        tallies.for_each(|(count, tally)| *count += f64::from(tally >> 16));
        self.rows = 0;
    }
}

fn by_block(
    data: &Dataset,
    width: usize,
    context: &Context,
    add: impl Fn(usize, Row, &mut [f64]) -> Result<()> + Sync,
) -> Result<Vec<f64>> {
    let (x, len) = (&data.x, data.n_classes() * width);
    let blocks = Blocks::new(x.rows(), 3 * x.columns(), len);
    let tile = 2 * tile_rows(x.columns()).min(x.rows().next_multiple_of(LANES)) * x.columns();
    let each = len.saturating_mul(2).saturating_add(tile);
    ensure_memory("a table of counts for each class", &[blocks.at_once(), each])?;
    context.sum(blocks.iter(), len, |rows, table| {
        let mut reader = RowReader::default();
        for rows in spans(rows, tile_rows(x.columns())) {
            context.check()?;
            for (row, cells) in rows.clone().zip(reader.read(x, rows).chunks_exact(x.columns())) {
                add(row, Row::Dense(cells), &mut table[data.class(row) * width..][..width])?;
            }
        }
        Ok(())
    })
}

/// One class's counts of a vocabulary about fill the cache, so each class is a task of its own. A
/// class with more than a block's share of all entries is several.
fn by_class(
    data: &Dataset,
    sparse: &Sparse,
    width: usize,
    context: &Context,
    add: impl Fn(usize, (&[u32], &[f64]), &mut [f64], &mut Scratch) -> Result<()> + Sync,
) -> Result<Vec<f64>> {
    let (members, cycles) = (data.rows_by_class()?, 3 * data.x.values_per_row());
    let read = |row: usize| sparse.row(data.x.stored_row(row));
    let work = |rows: &Vec<usize>| rows.iter().map(|&row| read(row).0.len() + 1).sum::<usize>();
    let works = Vec::from_iter(members.iter().map(work));
    let blocks = Blocks::new(data.rows(), cycles, width).iter().len();
    let share = works.iter().sum::<usize>() as f64 / blocks as f64;
    let scratches = 2 * thread_limit().min(data.n_classes() + blocks);
    ensure_memory(
        "a table of counts for each class",
        &[data.n_classes() + blocks + scratches, width],
    )?;

    let mut table = zeros(data.n_classes() * width);
    let mut tasks = Vec::new();
    for (class, own) in table.chunks_exact_mut(width).enumerate() {
        let (rows, mut own) = (&members[class], Some(own));
        let len = (rows.len() as f64 * share / works[class] as f64).ceil() as usize;
        // A class's first task counts straight into the table.
        tasks.extend(rows.chunks(len.max(1)).map(|rows| (class, rows, own.take())));
    }
    let is_threaded = is_worth_threads(cycles * data.rows());
    let extras = context.map(is_threaded, tasks.into_iter(), |(class, rows, own)| {
        let mut extra = zeros(if own.is_some() { 0 } else { width });
        let (counts, mut scratch) = (own.unwrap_or(&mut extra), Scratch::default());
        for (turn, &row) in rows.iter().enumerate() {
            if turn % 1024 == 0 {
                context.check()?;
            }
            if let Some(&next) = rows.get(turn + 1) {
                prefetch_row(read(next));
            }
            add(row, read(row), counts, &mut scratch)?;
        }
        scratch.empty_into(counts);
        Ok((class, extra))
    })?;
    for (class, extra) in extras {
        vectorized!(_ => add_scaled(&mut table[class * width..][..extra.len()], 1.0, &extra));
    }
    Ok(table)
}

fn tally_categories(
    data: &Dataset,
    sizes: &[usize],
    totals: &[f64],
    context: &Context,
) -> Result<Vec<f64>> {
    let starts = starts(sizes);
    let width = starts[sizes.len()];
    let mut table = tally(
        data,
        width,
        context,
        |column, value| {
            category(value, sizes[column])
                .map_or((0, f64::NAN), |category| (starts[column] + category, 1.0))
        },
        |row| CountFamily::Categorical.refusal(&data.x, row),
    )?;
    if data.x.sparse().is_some() {
        // Category zero is not stored, so it gets what the others leave.
        for (row, &total) in table.chunks_exact_mut(width).zip(totals) {
            for ends in starts.windows(2) {
                let left = total - row[ends[0] + 1..ends[1]].iter().sum::<f64>();
                let is_rounding = left < 64.0 * f64::EPSILON * total;
                row[ends[0]] = if is_rounding { 0.0 } else { left };
            }
        }
    }
    Ok(table)
}

fn category_sizes(data: &Dataset, least: &[usize], context: &Context) -> Result<Vec<usize>> {
    let tile = if data.x.sparse().is_some() { 0 } else { 2 * tile_rows(data.n_features()) };
    ensure_memory("the number of categories of each column", &[4 + tile, data.n_features()])?;
    let mut counts: Vec<f64> =
        column_maxima(&data.x, context)?.iter().map(|x| x.floor() + 1.0).collect();
    if !least.is_empty() {
        ensure_size("min_categories", least.len(), counts.len())?;
        counts.iter_mut().zip(least).for_each(|(count, &least)| *count = count.max(least as f64));
    }
    let width: f64 = counts.iter().sum();
    let room = ensure_memory(
        "counting every category up to each column's largest",
        &[4, data.n_classes(), width as usize],
    );
    if width >= f64::from(u32::MAX) || room.is_err() {
        data.x.ensure_finite(0..data.rows(), false)?;
        let column =
            (0..counts.len()).max_by(|&a, &b| counts[a].total_cmp(&counts[b])).unwrap_or(0);
        // A larger number is an ID, and more memory is no cure for that.
        if counts[column] < 1e9 {
            room?;
        }
        return Err(Error::TooManyCategories { column, count: counts[column] });
    }
    Ok(counts.into_iter().map(|count| count as usize).collect())
}

/// The largest value of each column, or zero if that is larger.
fn column_maxima(x: &Matrix, context: &Context) -> Result<Vec<f64>> {
    let (mut maxima, mut reader) = (vec![0.0; x.columns()], RowReader::default());
    let raise =
        |largest: &mut f64, value: f64| *largest = if value > *largest { value } else { *largest };
    for rows in spans(0..x.rows(), tile_rows(x.values_per_row())) {
        context.check()?;
        if let Some(sparse) = x.sparse() {
            let entries = rows.flat_map(|row| sparse.entries(x.stored_row(row)));
            entries.for_each(|(column, value)| raise(&mut maxima[column], value));
        } else {
            for cells in reader.read(x, rows).chunks_exact(x.columns()) {
                maxima.iter_mut().zip(cells).for_each(|(largest, &value)| raise(largest, value));
            }
        }
    }
    Ok(maxima)
}
