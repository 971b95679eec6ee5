//! A Gaussian kernel sum as one polynomial on each cell of a grid half a bandwidth wide.
//!
//! As in the fast Gauss transform (Greengard and Strain 1991), each cell's values are reduced to
//! moments, and a fixed matrix turns the moments of one cell into a polynomial on another. The
//! matrices interpolate the kernel at Chebyshev points in both arguments. A cell whose estimated
//! error exceeds the tolerance is left as zero, which sends its queries to the tree.

use std::f64::consts::PI;
use std::sync::LazyLock;

use fearless_simd::f64x4;

use super::reflection::Bounds;
use super::samples::{Sample, gallop};
use super::tree::{Powers, TERMS, power_sums};
use crate::simd::*;

const CELLS_PER_BANDWIDTH: f64 = 2.0;
/// Cells further apart than this are more than ten bandwidths apart, and only enter the bound.
const REACH: usize = 20;
/// Beyond this many cells from any value, the relative error is too large for the default `rtol`.
const MARGIN: f64 = 11.0;
/// Table values stay within this factor of 1, so that ten of them can be multiplied.
pub(super) const RANGE: f64 = 1e30;

/// What a unit of weight in one cell does to another.
struct Transfer {
    /// The polynomial that each moment contributes.
    polynomials: [Powers; TERMS],
    largest_error: f64,
    least_kernel: f64,
}

/// For a source `index - REACH` cells above the target.
static TRANSFERS: LazyLock<Vec<Transfer>> = LazyLock::new(|| {
    (0..=2 * REACH).map(|index| Transfer::new(index as f64 - REACH as f64)).collect()
});

impl Transfer {
    fn new(offset: f64) -> Self {
        let kernel = |source: f64, target: f64| {
            (-0.5 * ((offset + 0.5 * (source - target)) / CELLS_PER_BANDWIDTH).powi(2)).exp()
        };
        let angle = |point: usize| PI * (point as f64 + 0.5) / TERMS as f64;
        let samples = std::array::from_fn(|i| {
            std::array::from_fn(|j| kernel(angle(i).cos(), angle(j).cos()))
        });
        let to_chebyshev = std::array::from_fn(|k| {
            std::array::from_fn(|i| {
                (k as f64 * angle(i)).cos() * if k == 0 { 1.0 } else { 2.0 } / TERMS as f64
            })
        });
        let polynomials =
            in_both_arguments(&chebyshev_to_powers(), in_both_arguments(&to_chebyshev, samples));

        // The error of this interpolation peaks at the extremes of the next Chebyshev polynomial.
        let extremes = || (0..=TERMS).map(|point| (PI * point as f64 / TERMS as f64).cos());
        let error_at = |source: f64, target: f64| {
            (horner(&polynomials.map(|terms| horner(&terms, target)), source)
                - kernel(source, target))
            .abs()
        };
        let measured =
            extremes().flat_map(|s| extremes().map(move |t| error_at(s, t))).fold(0.0, f64::max);
        Self {
            polynomials,
            largest_error: 1.5 * measured,
            least_kernel: kernel(1.0, -1.0).min(kernel(-1.0, 1.0)),
        }
    }
}

/// Entry `[power][k]` is that power's coefficient in the `k`-th Chebyshev polynomial.
fn chebyshev_to_powers() -> [Powers; TERMS] {
    let mut matrix = [[0.0; TERMS]; TERMS];
    (matrix[0][0], matrix[1][1]) = (1.0, 1.0);
    for k in 2..TERMS {
        for power in 0..TERMS {
            let raised = if power > 0 { 2.0 * matrix[power - 1][k - 1] } else { 0.0 };
            matrix[power][k] = raised - matrix[power][k - 2];
        }
    }
    matrix
}

/// `map · grid · mapᵀ`.
fn in_both_arguments(map: &[Powers; TERMS], grid: [Powers; TERMS]) -> [Powers; TERMS] {
    let apply =
        |grid: [Powers; TERMS]| map.map(|row| grid.map(|line| crate::linalg::dot(&row, &line)));
    apply(apply(grid))
}

fn horner(terms: &Powers, x: f64) -> f64 {
    terms.iter().rev().fold(0.0, |sum, term| sum * x + term)
}

/// The mean kernel value, as a polynomial in [-1, 1] on each cell. The last cell is always zero.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    pub origin: f64,
    pub bandwidth: f64,
    pub cells: &'a [Powers],
}

/// The origin and cells of a table that is within `tolerance` wherever it is not zero.
pub(super) fn build(
    sample: Sample,
    bandwidth: f64,
    bounds: Bounds,
    tolerance: f64,
) -> (f64, Vec<Powers>) {
    let (origin, count) = window(sample, bandwidth, bounds);
    let slope = CELLS_PER_BANDWIDTH / bandwidth;
    let mut moments = vec![[0.0; TERMS]; count + 2 * REACH];
    let mut copies = 0.0;
    for mirror in bounds.mirrors((REACH + 1) as f64 / slope) {
        copies += 1.0;
        let position = |value| mirror.image(value, origin) * slope + REACH as f64;
        add_moments(sample, position, mirror.reverses(), slope, &mut moments);
    }

    let share = sample.total().recip();
    let out_of_reach = (copies + 1.0) * (-0.5 * (REACH as f64 / CELLS_PER_BANDWIDTH).powi(2)).exp();
    // A position far along the grid is rounded, which moves the kernels a little.
    let tolerance = tolerance - 12.0 * f64::EPSILON * moments.len() as f64;
    let mut cells = vec![[0.0; TERMS]; count + 1];
    vectorized!(simd => {
        for (cell, sources) in cells.iter_mut().zip(moments.windows(2 * REACH + 1)) {
            let (mut error, mut least) = (0.0, 0.0);
            for (source, transfer) in sources.iter().zip(TRANSFERS.iter()) {
                error += source[0] * transfer.largest_error;
                least += source[0] * transfer.least_kernel;
            }
            if error * share + out_of_reach <= tolerance * least * share && least * share * RANGE > 2.0 {
                *cell = polynomial(simd, sources, share);
            }
        }
    });
    (origin, cells)
}

/// The stretch of the grid that holds the most values, within a budget that bounds the memory.
fn window(sample: Sample, bandwidth: f64, bounds: Bounds) -> (f64, usize) {
    // Values that stand for many rows have a narrow bandwidth, and so need more cells.
    let size = (sample.total() as usize).clamp(sample.len(), 4 * sample.len());
    let budget = (size / 64).clamp(192, 1 << 14) as f64;
    let cell = bandwidth / CELLS_PER_BANDWIDTH;
    let width = (budget - 2.0 * MARGIN) * cell;
    let values = sample.values;
    let stretch_from = |first: usize| {
        (first, values[first..].partition_point(|value| value - values[first] <= width))
    };
    let candidates = (0..values.len()).step_by(values.len().div_ceil(64)).map(stretch_from);
    let (first, len) = candidates.rev().max_by_key(|&(_, len)| len).unwrap_or((0, 1));
    let origin = (values[first] - MARGIN * cell).max(bounds.low);
    let end = (values[first + len.max(1) - 1] + MARGIN * cell).min(bounds.high);
    (origin, ((end - origin) / cell).min(budget) as usize + 1)
}

/// Adds each value to the moments of the cell that `position` puts it in, if there is one.
fn add_moments(
    sample: Sample,
    position: impl Fn(f64) -> f64,
    falls: bool,
    slope: f64,
    moments: &mut [Powers],
) {
    let precedes = |value: f64, cell: usize| (position(value) < cell as f64) != falls;
    let edge = |step: usize| if falls { moments.len() - step } else { step };
    let edges: Vec<usize> = (0..=moments.len()).map(edge).collect();
    let mut start = sample.values.partition_point(|&value| precedes(value, edges[0]));
    for pair in edges.windows(2) {
        let end = start
            + gallop(sample.len() - start, |step| precedes(sample.values[start + step], pair[1]));
        if end > start {
            let (cell, first) = (pair[0].min(pair[1]), sample.values[start]);
            let (slope, offset) = (
                if falls { -2.0 } else { 2.0 } * slope,
                2.0 * (position(first) - cell as f64) - 1.0,
            );
            let sums = vectorized!(simd => power_sums(simd, sample.slice(start..end), first, slope, offset));
            moments[cell].iter_mut().zip(sums).for_each(|(moment, sum)| *moment += sum);
        }
        start = end;
    }
}

#[inline(always)]
fn quarters<S: Simd>(simd: S, terms: &Powers) -> [f64x4<S>; 3] {
    let runs = terms.as_chunks().0;
    [
        f64x4::load_array(simd, runs[0]),
        f64x4::load_array(simd, runs[1]),
        f64x4::load_array(simd, runs[2]),
    ]
}

#[inline(always)]
fn polynomial<S: Simd>(simd: S, sources: &[Powers], share: f64) -> Powers {
    let mut sums = [[f64x4::splat(simd, 0.0); 3]; 3];
    for (source, transfer) in sources.iter().zip(TRANSFERS.iter()) {
        if source[0] == 0.0 {
            continue;
        }
        for k in 0..TERMS {
            let terms = quarters(simd, &transfer.polynomials[k]);
            for run in 0..3 {
                sums[k % 3][run] = terms[run].mul_add(source[k], sums[k % 3][run]);
            }
        }
    }
    let mut terms = [0.0; TERMS];
    for (run, out) in terms.as_chunks_mut().0.iter_mut().enumerate() {
        ((sums[0][run] + sums[1][run] + sums[2][run]) * share).store_array(out);
    }
    terms
}

impl Table<'_> {
    /// The table's value at eight points, and zero for those that it does not cover.
    #[inline(always)]
    pub fn evaluate<S: Simd>(&self, simd: S, points: Vector<S>) -> Vector<S> {
        let last = self.cells.len() - 1;
        let position = (points - self.origin) * (CELLS_PER_BANDWIDTH / self.bandwidth);
        let is_inside = position.simd_ge(0.0) & position.simd_lt(last as f64);
        let position = is_inside.select(position, splat(simd, last as f64));
        let cell = position.floor();
        let u = (position - cell).mul_add(2.0, -1.0);
        let (indices, u4) =
            ((cell + INTEGER_SHIFT).to_bits().to_array(), ((u * u) * (u * u)).to_array());

        // Each point folds its twelve terms to four, and those are then transposed across lanes.
        let mut folded = [f64x4::splat(simd, 0.0); LANES];
        for lane in 0..LANES {
            let [low, middle, high] =
                quarters(simd, &self.cells[(indices[lane] as u32 as usize).min(last)]);
            folded[lane] = high.mul_add(u4[lane], middle).mul_add(u4[lane], low);
        }
        let [a, b, c, d, e, f, g, h] = folded;
        let (first, second) = (transpose([a, b, c, d]), transpose([e, f, g, h]));
        let mut value = first[3].combine(second[3]);
        for power in (0..3).rev() {
            value = value.mul_add(u, first[power].combine(second[power]));
        }
        value
    }
}
