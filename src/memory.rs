//! Large allocations: refusing hopeless ones, and making the rest quick to fill.

use bytemuck::Zeroable;

use crate::error::{Error, Result};

/// Fails if the system will not grant as many 8-byte words as the product of `factors`.
///
/// Rust aborts the process when an allocation fails, so work whose memory can outgrow its input
/// asks here first. The trial reservation touches no page.
pub(crate) fn ensure_memory(purpose: &'static str, factors: &[usize]) -> Result<()> {
    const ALWAYS_GRANTED: f64 = 4e6;
    let bytes = factors.iter().fold(8.0, |bytes, &factor| bytes * factor as f64);
    if bytes <= ALWAYS_GRANTED {
        return Ok(());
    }
    let mut trial = Vec::<u8>::new();
    let granted = trial.try_reserve_exact(bytes as usize);
    // Otherwise the optimiser removes the unused allocation and assumes that it succeeded.
    std::hint::black_box(&trial);
    granted.map_err(|_| Error::Memory { purpose, bytes })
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
