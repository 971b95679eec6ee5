//! The switch that benchmarks and tests use to turn the solver's shortcuts off. It is not public.

use std::sync::atomic::Ordering;

use pyo3::prelude::*;

use super::arrays::choice;
use crate::solver::shortcut::{SHORTCUTS, SWITCHED_OFF};

/// The name and the summary of each.
#[pyfunction]
pub fn shortcuts() -> Vec<(&'static str, &'static str)> {
    SHORTCUTS.iter().map(|&(name, summary)| (name, summary.trim())).collect()
}

/// Switches these off for the whole process, and all others on.
#[pyfunction]
pub fn switch_off_shortcuts(names: Vec<String>) -> PyResult<()> {
    let bits = Vec::from_iter(SHORTCUTS.iter().zip(0..).map(|(own, bit)| (own.0, 1u64 << bit)));
    let mut off = 0;
    for name in names {
        off |= choice("shortcut", &name, &bits)?;
    }
    SWITCHED_OFF.store(off, Ordering::Relaxed);
    Ok(())
}
