//! Notices that an attribute has been replaced or edited, in a fraction of the time that Python
//! would take.

use numpy::npyffi::_PyArray_GET_ITEM_DATA;
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString};

use crate::memory::ensure_memory;

/// What a model was built from.
#[pyclass(frozen, module = "ferrofit._ferrofit")]
pub struct Sources {
    /// The objects that some attributes held, or `None` where the estimator had none.
    attributes: Vec<(Py<PyString>, Option<Py<PyAny>>)>,
    snapshots: Vec<Snapshot>,
}

#[pymethods]
impl Sources {
    /// `containers` are the arrays, lists and dicts whose contents matter too.
    #[new]
    fn new(
        state: &Bound<PyDict>,
        names: Vec<Py<PyString>>,
        containers: Vec<Bound<PyAny>>,
    ) -> PyResult<Self> {
        let entry = |name: Py<PyString>| {
            state.get_item(&name).map(|value| (name, value.map(Bound::unbind)))
        };
        Ok(Self {
            attributes: names.into_iter().map(entry).collect::<PyResult<_>>()?,
            snapshots: containers.into_iter().map(Snapshot::of).collect::<PyResult<_>>()?,
        })
    }

    /// Whether `state` holds the very same objects, with the same contents.
    fn are_in(&self, state: &Bound<PyDict>) -> PyResult<bool> {
        for (name, held) in &self.attributes {
            if state.get_item(name)?.map(|value| value.as_ptr()) != held.as_ref().map(Py::as_ptr) {
                return Ok(false);
            }
        }
        for snapshot in &self.snapshots {
            if !snapshot.is_current(state.py())? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

enum Snapshot {
    Array {
        array: Py<PyUntypedArray>,
        dtype: Py<PyArrayDescr>,
        shape: Vec<usize>,
        bytes: Vec<u8>,
    },
    List(Py<PyList>, Vec<Py<PyAny>>),
    /// A list of text and numbers, and its copy. Python compares them ten times as fast as we could.
    Values(Py<PyList>, Py<PyList>),
    Dict(Py<PyDict>, Vec<(Py<PyAny>, Py<PyAny>)>),
}

impl Snapshot {
    fn of(container: Bound<PyAny>) -> PyResult<Self> {
        if let Ok(list) = container.cast::<PyList>() {
            let own = list.clone().unbind();
            return Ok(match list.iter().all(|item| is_value(&item)) {
                true => Self::Values(own, list.get_slice(0, list.len()).unbind()),
                false => Self::List(own, list.iter().map(Bound::unbind).collect()),
            });
        } else if let Ok(dict) = container.cast::<PyDict>() {
            let pairs = dict.iter().map(|(key, value)| (key.unbind(), value.unbind()));
            return Ok(Self::Dict(dict.clone().unbind(), pairs.collect()));
        }
        let array = container.cast_into::<PyUntypedArray>()?;
        let (dtype, shape) = (array.dtype().unbind(), array.shape().to_vec());
        let bytes = with_bytes(&array, |bytes| {
            ensure_memory("a copy of the model", &[bytes.len() / 8]).map(|()| bytes.to_vec())
        })??;
        Ok(Self::Array { array: array.unbind(), dtype, shape, bytes })
    }

    fn is_current(&self, py: Python) -> PyResult<bool> {
        Ok(match self {
            Self::Array { array, dtype, shape, bytes } => {
                let array = array.bind(py);
                array.dtype().is(dtype)
                    && array.shape() == shape
                    && with_bytes(array, |now| now == bytes)?
            }
            Self::List(list, items) => {
                let list = list.bind(py);
                list.len() == items.len() && list.iter().zip(items).all(|(now, then)| now.is(then))
            }
            // A new item may refuse to be compared.
            Self::Values(list, copy) => list.bind(py).eq(copy).unwrap_or(false),
            Self::Dict(dict, pairs) => {
                let dict = dict.bind(py);
                dict.len() == pairs.len()
                    && dict
                        .iter()
                        .zip(pairs)
                        .all(|(now, then)| now.0.is(&then.0) && now.1.is(&then.1))
            }
        })
    }
}

fn is_value(item: &Bound<PyAny>) -> bool {
    item.is_instance_of::<PyString>()
        || item.is_instance_of::<PyInt>()
        || item.is_instance_of::<PyFloat>()
}

/// Hands `read` an array's bytes, which for objects are their addresses.
fn with_bytes<T>(array: &Bound<PyUntypedArray>, read: impl FnOnce(&[u8]) -> T) -> PyResult<T> {
    if !array.is_contiguous() || array.is_empty() {
        return Ok(read(array.call_method0("tobytes")?.extract()?));
    }
    let len = array.len() * array.dtype().itemsize();
    // Going through `tobytes` copies each array on every prediction.
    #[allow(unsafe_code)]
    // SAFETY: a contiguous array that is not empty has `len` bytes at its data pointer. We hold the
    // array and the interpreter lock, and `read` calls no Python, so nothing can move them.
    Ok(read(unsafe {
        std::slice::from_raw_parts((*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast(), len)
    }))
}
