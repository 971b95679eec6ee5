//! Notices that an attribute has been replaced, in a fraction of the time that Python would take.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

/// The objects that some attributes of an estimator held, or `None` where it had none.
#[pyclass(frozen, module = "ferrofit._ferrofit")]
pub struct Sources(Vec<(Py<PyString>, Option<Py<PyAny>>)>);

#[pymethods]
impl Sources {
    #[new]
    fn new(state: &Bound<PyDict>, names: Vec<Py<PyString>>) -> PyResult<Self> {
        let entry = |name: Py<PyString>| {
            state.get_item(&name).map(|value| (name, value.map(Bound::unbind)))
        };
        names.into_iter().map(entry).collect::<PyResult<_>>().map(Self)
    }

    /// Whether `state` holds the very same objects.
    fn are_in(&self, state: &Bound<PyDict>) -> PyResult<bool> {
        for (name, held) in &self.0 {
            if state.get_item(name)?.map(|value| value.as_ptr()) != held.as_ref().map(Py::as_ptr) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
