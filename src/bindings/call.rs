//! Runs a computation with the interpreter released, and turns its errors into Python's.

use std::sync::OnceLock;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::memory::ensure_headroom;
use crate::{Context, Error, Observer};

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let raised = match error {
            Error::Memory { .. } => PyMemoryError::new_err(error.to_string()),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            _ => PyValueError::new_err(error.to_string()),
        };
        // Python knows the names of the columns, so it is told which ones are at fault.
        let noted = Python::attach(|py| match &error {
            Error::Collinear { groups } => raised.value(py).setattr("collinear", groups),
            Error::Separated { columns } => raised.value(py).setattr("separating", columns),
            _ => raised.value(py).setattr("column", error.column()),
        });
        noted.err().unwrap_or(raised)
    }
}

/// The first exception that Python raised while Rust was computing.
#[derive(Default)]
pub struct Failure(OnceLock<PyErr>);

impl Failure {
    /// Calls into Python. An exception is kept, and stops the computation.
    pub fn guard<T>(&self, call: impl FnOnce(Python) -> PyResult<T>) -> crate::Result<T> {
        // No interpreter means that it is shutting down around a daemon thread.
        let outcome = Python::try_attach(call).ok_or(Error::Interrupted)?;
        outcome.map_err(|error| {
            self.0.get_or_init(|| error);
            Error::Interrupted
        })
    }
}

struct Interpreter {
    verbose: bool,
    failure: Failure,
}

impl Observer for Interpreter {
    fn should_stop(&self) -> bool {
        super::halt::is_halted()
            || self.failure.guard(|py| py.check_signals()).is_err()
            || self.failure.0.get().is_some()
    }

    fn progress(&self, message: std::fmt::Arguments<'_>) {
        if self.verbose {
            let line = format!("[ferrofit] {message}\n");
            let _kept_for_later = self.failure.guard(|py| {
                let stdout = py.import("sys")?.getattr("stdout")?;
                stdout.call_method1("write", (line,))?;
                stdout.call_method0("flush").map(drop)
            });
        }
    }
}

pub fn run<T: Send>(
    py: Python,
    work: impl FnOnce(&Context) -> crate::Result<T> + Send,
) -> PyResult<T> {
    run_reporting(py, false, |context, _| work(context))
}

pub fn run_reporting<T: Send>(
    py: Python,
    verbose: bool,
    work: impl FnOnce(&Context, &Failure) -> crate::Result<T> + Send,
) -> PyResult<T> {
    ensure_headroom()?;
    let interpreter = Interpreter { verbose, failure: Failure::default() };
    let result = py.detach(|| work(&Context::observed_by(&interpreter), &interpreter.failure));
    interpreter.failure.0.into_inner().map_or_else(|| Ok(result?), Err)
}
