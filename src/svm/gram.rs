//! A symmetric matrix over some rows, computed once for all the problems that share it.

use std::ops::Range;

use crate::error::Result;
use crate::memory::{ensure_memory, zeros};
use crate::runtime::{Context, spans, thread_limit};
use crate::simd::*;

/// Rows computed together.
const BAND: usize = 8 * LANES;

/// The lower triangle: each group of eight rows, against every row up to its own last.
pub(super) struct Gram {
    entries: Vec<f64>,
    /// The place in the triangle of each row that has one.
    places: Vec<u32>,
}

/// Where a row's entry for row zero lies. Its next entries follow eight apart.
fn start(row: usize) -> usize {
    let group = row / LANES;
    group * (group + 1) / 2 * LANES * LANES + row % LANES
}

/// Some rows of the triangle, waiting to be filled.
pub(super) struct Band<'a> {
    pub rows: Range<usize>,
    entries: &'a mut [f64],
}

impl Band<'_> {
    /// Takes the values between these rows and consecutive others, of which `first` is the first.
    pub fn fill(&mut self, first: usize, values: &Panels) {
        for (group, row) in self.rows.clone().step_by(LANES).enumerate() {
            let own = &mut self.entries[start(row) - start(self.rows.start)..].as_chunks_mut().0
                [..row + LANES];
            for (out, lanes) in own.iter_mut().skip(first).zip(values.group(group)) {
                *out = lanes.0;
            }
        }
    }
}

impl Gram {
    pub fn bytes(rows: usize) -> f64 {
        4.0 * (rows as f64 + 2.0 * LANES as f64).powi(2)
    }

    /// Bands count rows by their places in `listed`. Filling one takes `words_of(its rows)`.
    pub fn new(
        listed: &[usize],
        words_of: impl Fn(usize) -> usize,
        context: &Context,
        fill: impl Fn(Band) -> Result<()> + Sync,
    ) -> Result<Self> {
        let (rows, end) = (listed.len(), listed.iter().max().map_or(0, |last| last + 1));
        let scratch = end + rows.div_ceil(BAND).min(thread_limit()) * words_of(rows.min(BAND));
        ensure_memory("the kernel matrix", &[Self::bytes(rows) as usize / 8 + scratch])?;
        let mut entries = zeros(start(rows.next_multiple_of(LANES)));
        let mut rest = &mut entries[..];
        let bands = spans(0..rows, BAND).map(|rows| {
            let len = start(rows.end.next_multiple_of(LANES)) - start(rows.start);
            Band { rows, entries: rest.split_off_mut(..len).unwrap_or_default() }
        });
        context.for_each(true, bands, fill)?;
        let mut places = vec![0; end];
        listed.iter().zip(0..).for_each(|(&row, place)| places[row] = place);
        Ok(Self { entries, places })
    }

    pub fn place(&self, row: usize) -> usize {
        self.places[row] as usize
    }

    /// Sets column `k` of `out` to the entries of the row `sources[k]` at the `places`.
    pub fn look_up(&self, sources: &[usize], places: &[usize], out: &mut Panels) {
        out.reshape(places.len(), sources.len());
        let sources: Vec<(usize, usize)> =
            sources.iter().map(|&row| (self.place(row), start(self.place(row)))).collect();
        for (group, places) in places.chunks(LANES).enumerate() {
            let places: [usize; LANES] = std::array::from_fn(|k| places[k.min(places.len() - 1)]);
            let starts = places.map(start);
            let (least, most) =
                places.iter().fold((usize::MAX, 0), |(a, b), &x| (x.min(a), x.max(b)));
            for (out, &(source, own)) in out.group_mut(group).iter_mut().zip(&sources) {
                if source <= least {
                    let entries = &self.entries[LANES * source..];
                    (0..LANES).for_each(|lane| out.0[lane] = entries[starts[lane]]);
                } else if source >= most {
                    let entries = &self.entries[own..];
                    (0..LANES).for_each(|lane| out.0[lane] = entries[LANES * places[lane]]);
                } else {
                    let at = |place: usize| start(place.max(source)) + LANES * place.min(source);
                    (0..LANES).for_each(|lane| out.0[lane] = self.entries[at(places[lane])]);
                }
            }
        }
    }
}
