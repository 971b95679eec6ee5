//! Python gives Ctrl-C to its main thread alone. This passes it on to work on other threads.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;

thread_local! {
    static OBEYED: RefCell<Arc<AtomicBool>> = RefCell::default();
}

/// Whether the [`Halt`] that this thread obeys has been called.
pub fn is_halted() -> bool {
    OBEYED.with_borrow(|flag| flag.load(Relaxed))
}

#[pyclass(frozen, module = "ferrofit._ferrofit")]
#[derive(Default)]
pub struct Halt(Arc<AtomicBool>);

#[pymethods]
impl Halt {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Makes all later work on this thread stop once `call` is called.
    fn obey(&self) {
        OBEYED.set(self.0.clone());
    }

    fn call(&self) {
        self.0.store(true, Relaxed);
    }
}
