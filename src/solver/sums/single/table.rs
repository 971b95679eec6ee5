//! Parameters in single precision, laid out to meet the rounded rows.

use fearless_simd::{f32x8, f32x16};

use super::Run;
use crate::simd::*;

/// Rows of runs. Each row starts a cache line, and is worked on two runs at a time.
pub(super) struct Table {
    lines: Vec<Lanes>,
    lines_per_row: usize,
}

impl Table {
    pub fn new(rows: usize, runs: usize) -> Self {
        let lines_per_row = runs.div_ceil(2);
        Self { lines: vec![Lanes::default(); rows * lines_per_row], lines_per_row }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        bytemuck::cast_slice(&self.lines[row * self.lines_per_row..][..self.lines_per_row])
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.lines[row * self.lines_per_row..][..self.lines_per_row])
    }

    /// Sets each `out[i]` to the dot product of `cells` with the row `row_of(i)`.
    #[inline(always)]
    pub fn dots<S: Simd>(
        &self,
        simd: S,
        cells: &[Run],
        row_of: impl Fn(usize) -> usize,
        out: &mut [f32],
    ) {
        let mut first = 0;
        while first < out.len() {
            let (row_of, out) = (|i| row_of(first + i), &mut out[first..]);
            first += match out.len() {
                1 => self.some_dots::<S, 1>(simd, cells, row_of, out),
                2 => self.some_dots::<S, 2>(simd, cells, row_of, out),
                3 | 5 | 6 => self.some_dots::<S, 3>(simd, cells, row_of, out),
                _ => self.some_dots::<S, 4>(simd, cells, row_of, out),
            };
        }
    }

    /// Sets the first `N` of them, and returns `N`.
    #[inline(always)]
    fn some_dots<S: Simd, const N: usize>(
        &self,
        simd: S,
        cells: &[Run],
        row_of: impl Fn(usize) -> usize,
        out: &mut [f32],
    ) -> usize {
        let (pairs, last) = cells.as_flattened().as_chunks::<16>();
        let (mut rows, mut sums) = ([pairs; N], [f32x16::splat(simd, 0.0); N]);
        (0..N).for_each(|k| rows[k] = &self.row(row_of(k)).as_chunks().0[..pairs.len()]);
        for pair in 0..pairs.len() {
            let x = f32x16::load_array_ref(simd, &pairs[pair]);
            for k in 0..N {
                sums[k] = x.mul_add(f32x16::load_array_ref(simd, &rows[k][pair]), sums[k]);
            }
        }
        for k in 0..N {
            let (low, high) = sums[k].split();
            let mut sum = low + high;
            if !last.is_empty() {
                let own =
                    f32x8::from_slice(simd, &self.row(row_of(k))[16 * pairs.len()..][..LANES]);
                sum = f32x8::from_slice(simd, last).mul_add(own, sum);
            }
            out[k] = sum.reduce_sum();
        }
        N
    }

    /// Adds `factor` times `cells`, or their squares, to a row.
    #[inline(always)]
    pub fn add<S: Simd, const SQUARED: bool>(
        &mut self,
        simd: S,
        row: usize,
        factor: f32,
        cells: &[Run],
    ) {
        #[inline(always)]
        fn add<S: Simd, V: SimdFloat<S, Element = f32>, const SQUARED: bool>(
            simd: S,
            factor: f32,
            cells: &[f32],
            sums: &mut [f32],
        ) {
            let x = V::from_slice(simd, cells);
            let term = if SQUARED { x * x } else { x };
            term.mul_add(factor, V::from_slice(simd, sums)).store_slice(sums);
        }
        let (pairs, last) = cells.as_flattened().as_chunks::<16>();
        let (sums, last_sums) = self.row_mut(row).split_at_mut(16 * pairs.len());
        for (sums, cells) in sums.as_chunks_mut::<16>().0.iter_mut().zip(pairs) {
            add::<S, f32x16<S>, SQUARED>(simd, factor, cells, sums);
        }
        if !last.is_empty() {
            add::<S, f32x8<S>, SQUARED>(simd, factor, last, &mut last_sums[..LANES]);
        }
    }
}
