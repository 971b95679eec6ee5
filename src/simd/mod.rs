//! Vector arithmetic, chosen at run time.
//!
//! Kernels are written once for eight lanes: one AVX-512 register, two of AVX2, or four of NEON or
//! SSE2. A kernel and all its helpers must be inlined into [`vectorized!`], which is what enables
//! the wide instructions.

mod math;
mod panels;
mod transpose;

use std::sync::LazyLock;

pub(crate) use fearless_simd::prelude::*;
use fearless_simd::{Level, f64x8};
pub(crate) use math::{INTEGER_SHIFT, coarse_exp2, exp, ln, ln_1p};
pub(crate) use panels::{Panels, RowReader, Scaling, streamed_rows, tile_rows};
pub(crate) use transpose::transpose;

pub(crate) const LANES: usize = 8;
pub(crate) type Vector<S> = f64x8<S>;

/// Evaluates an expression with `$simd` bound to the vector level in use.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}
pub(crate) use vectorized;

#[inline]
pub(crate) fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| match std::env::var("FERROFIT_SIMD") {
        Ok(choice) if choice.eq_ignore_ascii_case("baseline") => Level::baseline(),
        _ => Level::new(),
    });
    *LEVEL
}

/// The vector instructions in use. `FERROFIT_SIMD=baseline` selects those that every CPU has.
pub fn vector_level() -> &'static str {
    match level() {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        Level::Avx512(_) => "avx512",
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        Level::Avx2(_) => "avx2",
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        Level::Sse4_2(_) => "sse4.2",
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => "neon",
        _ => "baseline",
    }
}

/// A vector at rest: eight numbers that fill one cache line.
#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Lanes(pub [f64; LANES]);

impl Lanes {
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S) -> Vector<S> {
        load(simd, &self.0)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, vector: Vector<S>) {
        vector.store_array(&mut self.0);
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, vector: Vector<S>) {
        self.set(self.get(vector.simd) + vector);
    }
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f64) -> Vector<S> {
    Vector::splat(simd, value)
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f64; LANES]) -> Vector<S> {
    Vector::load_array_ref(simd, values)
}

/// The first eight of `values`; if there are fewer, `filler` stands in for the rest.
#[inline(always)]
pub(crate) fn load_padded<S: Simd>(simd: S, values: &[f64], filler: f64) -> Vector<S> {
    if let Some(values) = values.first_chunk() {
        return load(simd, values);
    }
    let mut padded = [filler; LANES];
    for lane in 0..LANES {
        if let Some(&value) = values.get(lane) {
            padded[lane] = value;
        }
    }
    load(simd, &padded)
}

/// Asks for the cache line at `address`, which need not be valid.
///
/// Reading eight rows at once defeats the hardware's own prefetching. Hints while loading, and
/// hints between loads, each took about 14 % off predicting a million rows of 50 columns.
#[inline(always)]
fn prefetch(_address: usize) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: every x86-64 CPU has this instruction, and it neither reads nor faults at any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(_address));
    }
}

/// Asks for a short slice that will be needed after some other work.
#[inline(always)]
pub(crate) fn prefetch_all<T>(items: &[T]) {
    (0..size_of_val(items)).step_by(64).for_each(|byte| prefetch(items.as_ptr().addr() + byte));
}

/// Asks for the start of a sparse row, for loops that skip rows. The hardware then fetches the rest.
#[inline(always)]
pub(crate) fn prefetch_row((indices, values): (&[u32], &[f64])) {
    for line in 0..4 {
        prefetch(indices.as_ptr().addr().wrapping_add(32 * line));
        prefetch(values.as_ptr().addr().wrapping_add(64 * line));
    }
}

/// The lanes whose bits are set, in rising order.
#[inline(always)]
pub(crate) fn lanes_in(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize % LANES);
        bits &= bits.wrapping_sub(1);
        lane
    })
}

#[cfg(all(test, target_arch = "aarch64"))]
mod tests {
    use super::*;

    #[test]
    fn kernels_run_on_neon() {
        assert!(vectorized!(simd => simd.level()).as_neon().is_some());
        assert_eq!(vector_level(), "neon");
    }
}
