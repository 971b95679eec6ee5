//! The thread limit and the vector level.

use pyo3::prelude::*;

#[pyfunction]
pub fn thread_limit() -> usize {
    crate::thread_limit()
}

#[pyfunction]
pub fn set_thread_limit(threads: usize) {
    crate::runtime::set_own_thread_limit(threads);
}

#[pyfunction]
pub fn stop_workers() {
    crate::runtime::stop_workers();
}

#[pyfunction]
pub fn vector_level() -> &'static str {
    crate::vector_level()
}
