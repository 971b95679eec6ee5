//! A column's levels, gathered into the few bins that make one side of a pair's table.

use super::kind::ColumnKind;
use super::levels::Levels;

/// This was chosen on the tuning tables of `benches/quality.py`.
const BINS_PER_CUBE_ROOT: f64 = 2.27;
const FEWEST_BINS: usize = 6;
const MOST_BINS: usize = 64;
/// Any further special values of a column share the last of these bins.
const MOST_CODE_BINS: usize = 32;
/// Shares that are equal but for rounding must fall on the same side of an edge.
const ROUNDING: f64 = 1e-9;

pub(super) struct Axis {
    pub len: usize,
    /// So many of the first bins are neighbours. The others, such as the gaps, stand alone.
    pub ordered: usize,
    pub of_level: Vec<u8>,
    /// Where each level reads a table. A number lies between the middles of two bins, and a level
    /// without training rows is NaN.
    pub places: Vec<f64>,
}

impl Axis {
    /// The most bins that a column gets, besides its gaps, given so many observations.
    pub fn resolution(size: f64) -> usize {
        ((BINS_PER_CUBE_ROOT * size.cbrt() + ROUNDING) as usize).clamp(FEWEST_BINS, MOST_BINS)
    }

    pub fn new(levels: &Levels, resolution: usize) -> Self {
        let (shares, apart) = levels.shares.split_at(levels.knotted());
        let mut of_level = match levels.kind {
            ColumnKind::Number => neighbours(shares, resolution),
            ColumnKind::Category => commonest(shares, resolution),
        };
        let filled = of_level.iter().max().map_or(0, |&last| usize::from(last) + 1);
        let (ordered, mut places) = match levels.kind {
            ColumnKind::Number => (filled, between_middles(&of_level, shares)),
            ColumnKind::Category => (0, of_level.iter().copied().map(f64::from).collect()),
        };
        let (codes, gaps) = apart.split_at(levels.spans.len());
        let mut len = filled;
        for shares in [codes, gaps] {
            let first = len;
            for (bin, &share) in commonest(shares, MOST_CODE_BINS).into_iter().zip(shares) {
                let bin = first + usize::from(bin);
                of_level.push(bin as u8);
                places.push(if share > 0.0 { bin as f64 } else { f64::NAN });
                len = len.max(if share > 0.0 { bin + 1 } else { 0 });
            }
        }
        Self { len, ordered, of_level, places }
    }
}

/// What a kernel falls by from one of so many `ordered` bins to the next, if it falls by a factor
/// of e over the share `width` of them. Two bins are as unlike as categories.
pub(super) fn decay(ordered: usize, width: f64) -> f64 {
    if ordered > 2 { (-1.0 / (width * (ordered - 1) as f64)).exp() } else { 0.0 }
}

/// Bins hold equal sums of the shares' roots, which gives tails more bins and ties fewer.
fn neighbours(shares: &[f64], most: usize) -> Vec<u8> {
    if shares.len() <= most {
        return (0..shares.len() as u8).collect();
    }
    let total: f64 = shares.iter().map(|share| share.sqrt()).sum();
    let (mut below, mut last, mut bin) = (0.0, None, 0);
    let next = |share: &f64| {
        let slot = ((below + 0.5 * share.sqrt()) / total * most as f64 + ROUNDING) as usize;
        below += share.sqrt();
        bin += u8::from(last.replace(slot).is_some_and(|last| last != slot));
        bin
    };
    shares.iter().map(next).collect()
}

/// The commonest categories get a bin each, and the rest share the last.
fn commonest(shares: &[f64], most: usize) -> Vec<u8> {
    let mut order = Vec::from_iter(0..shares.len());
    order.sort_by(|&a, &b| (shares[b] as f32).total_cmp(&(shares[a] as f32)));
    let mut bins = vec![0; shares.len()];
    order.iter().enumerate().for_each(|(rank, &level)| bins[level] = rank.min(most - 1) as u8);
    bins
}

/// Each bin's median level is at the bin's number, and the levels between are evenly spaced.
fn between_middles(bins: &[u8], shares: &[f64]) -> Vec<f64> {
    let (mut middles, mut start) = (Vec::new(), 0);
    for run in bins.chunk_by(|a, b| a == b) {
        let own = &shares[start..][..run.len()];
        let mut rest = (0.5 - ROUNDING) * own.iter().sum::<f64>();
        let is_before = |share: &&f64| {
            rest -= *share;
            rest > 0.0
        };
        middles.push(start + own.iter().take_while(is_before).count());
        start += run.len();
    }
    let place = |level: usize| match middles.partition_point(|&middle| middle <= level) {
        0 => 0.0,
        next if next == middles.len() => (next - 1) as f64,
        next => {
            let (low, high) = (middles[next - 1], middles[next]);
            (next - 1) as f64 + (level - low) as f64 / (high - low) as f64
        }
    };
    (0..bins.len()).map(place).collect()
}
