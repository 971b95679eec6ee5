//! Large allocations: refusing hopeless ones, and making the rest quick to fill.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::Zeroable;

use crate::error::{Error, Result};

/// Bytes that every check leaves free, for the tiles and small vectors that nobody asks about.
const HEADROOM: f64 = 8e6;
/// Requests up to this many bytes are met from the headroom.
const SMALL: f64 = HEADROOM / 32.0;

/// The most that any check has granted, which its caller may not have taken yet.
static LARGEST_GRANT: AtomicUsize = AtomicUsize::new(0);

/// Fails if the system will not grant as many 8-byte words as the product of `factors`.
///
/// Rust aborts the process when an allocation fails, so work whose memory grows with its input
/// asks here first. Threads that ask at once can be promised the same memory, so parallel work asks
/// beforehand, for all its threads.
pub(crate) fn ensure_memory(purpose: &'static str, factors: &[usize]) -> Result<()> {
    let bytes = factors.iter().fold(8.0, |bytes, &factor| bytes * factor as f64);
    if bytes <= SMALL { Ok(()) } else { ensure_bytes(purpose, bytes + HEADROOM) }
}

/// Fails if there is no room even for work that asks for nothing.
#[cfg(feature = "python")]
pub(crate) fn ensure_headroom() -> Result<()> {
    ensure_bytes("working space", HEADROOM)
}

fn ensure_bytes(purpose: &'static str, bytes: f64) -> Result<()> {
    reserve(bytes as usize).ok_or(Error::Memory { purpose, bytes })?;
    LARGEST_GRANT.fetch_max(bytes as usize, Relaxed);
    Ok(())
}

/// How many blocks of `bytes`, up to `most`, fit beside what a check has granted.
pub(crate) fn spare_blocks(bytes: usize, most: usize) -> usize {
    let Some(_granted) = reserve(LARGEST_GRANT.load(Relaxed)) else { return 0 };
    Vec::from_iter((0..most).map_while(|_| reserve(bytes))).len()
}

/// A trial reservation, which touches no page.
fn reserve(bytes: usize) -> Option<Vec<u8>> {
    let mut trial = Vec::new();
    trial.try_reserve_exact(bytes).ok()?;
    // Otherwise the optimiser removes the unused allocation and assumes that it succeeded.
    Some(std::hint::black_box(trial))
}

/// Collects `items`, or fails if there is no room for them.
pub(crate) fn collected<T>(
    purpose: &'static str,
    items: impl ExactSizeIterator<Item = T>,
) -> Result<Vec<T>> {
    ensure_memory(purpose, &[items.len().saturating_mul(size_of::<T>()) / 8])?;
    Ok(items.collect())
}

/// A vector of zeros. If it is large, it asks Linux for large pages, as NumPy does.
///
/// First touches of small pages were a fifth of a large `KernelNb` fit.
pub(crate) fn zeros<T: Zeroable + Clone>(len: usize) -> Vec<T> {
    let values = vec![T::zeroed(); len];
    #[cfg(target_os = "linux")]
    if size_of_val(&*values) >= 4 << 20 {
        const PAGE: usize = 1 << 16;
        let skipped = values.as_ptr().addr().next_multiple_of(PAGE) - values.as_ptr().addr();
        let start = values.as_ptr().wrapping_byte_add(skipped).cast_mut().cast();
        let len = (size_of_val(&*values) - skipped) / PAGE * PAGE;
        #[allow(unsafe_code)]
        // SAFETY: the range lies within the vector, and this advice changes no byte of it.
        unsafe {
            libc::madvise(start, len, libc::MADV_HUGEPAGE);
        }
    }
    values
}
