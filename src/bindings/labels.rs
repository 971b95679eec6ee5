//! Numbers labels by first appearance, in one pass and without sorting them.

use std::hash::Hash;

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use rustc_hash::FxHashMap;

use super::arrays::{Array, to_array};

/// Each label's number, and the first row that has each number.
type Numbering<'py> = (Array<'py, u32>, Array<'py, usize>);

const UNSEEN: u32 = u32::MAX;

/// `as_byte` tells the keys that need no hashing. Most labels are small integers, and hashing them
/// would take a tenth of a `GaussianNb` fit.
fn number<K: Copy + Eq + Hash>(
    keys: impl Iterator<Item = K>,
    as_byte: impl Fn(K) -> Option<u8>,
) -> (Vec<u32>, Vec<usize>) {
    let (mut small, mut others, mut firsts) = ([UNSEEN; 256], FxHashMap::default(), Vec::new());
    let number_of = |(row, key): (usize, K)| {
        let number = match as_byte(key) {
            Some(byte) => &mut small[usize::from(byte)],
            None => others.entry(key).or_insert(UNSEEN),
        };
        if *number == UNSEEN {
            *number = firsts.len() as u32;
            firsts.push(row);
        }
        *number
    };
    (keys.enumerate().map(number_of).collect(), firsts)
}

fn number_words<K: Copy + Eq + Hash + TryInto<u8>>(
    words: impl Iterator<Item = K>,
) -> (Vec<u32>, Vec<usize>) {
    number(words, |word| word.try_into().ok())
}

/// For labels of a fixed size, given as one row of bytes each.
#[pyfunction]
pub fn number_items<'py>(py: Python<'py>, items: PyReadonlyArray2<u8>) -> PyResult<Numbering<'py>> {
    let (bytes, size) = (items.as_slice()?, items.shape()[1]);
    let (numbers, firsts) = py.detach(|| match size {
        1 => number_words(bytes.iter().copied()),
        4 => number_words(bytes.as_chunks().0.iter().map(|&item| u32::from_ne_bytes(item))),
        8 => number_words(bytes.as_chunks().0.iter().map(|&item| u64::from_ne_bytes(item))),
        size => number(bytes.chunks_exact(size.max(1)), |_| None),
    });
    Ok((to_array(py, numbers), to_array(py, firsts)))
}

/// For Python objects, which are compared as dictionary keys are.
#[pyfunction]
pub fn number_objects<'py>(
    py: Python<'py>,
    objects: PyReadonlyArray1<Py<PyAny>>,
) -> PyResult<Numbering<'py>> {
    let (known, mut firsts) = (PyDict::new(py), Vec::new());
    // Labels are mostly a few shared objects. Knowing them by address halves a small fit.
    let mut recent = [(std::ptr::null_mut(), 0); 64];
    let number_of = |(row, object): (usize, &Py<PyAny>)| {
        let entry = &mut recent[object.as_ptr().addr() / 16 % 64];
        if entry.0 != object.as_ptr() {
            let number = match known.get_item(object)? {
                Some(number) => number.extract()?,
                None => {
                    known.set_item(object, firsts.len())?;
                    firsts.push(row);
                    firsts.len() as u32 - 1
                }
            };
            *entry = (object.as_ptr(), number);
        }
        Ok(entry.1)
    };
    let numbers =
        objects.as_slice()?.iter().enumerate().map(number_of).collect::<PyResult<Vec<u32>>>()?;
    Ok((to_array(py, numbers), to_array(py, firsts)))
}

/// Whether every object is a `str`. Asking in Python took an eighth of a fit on a mixed table.
#[pyfunction]
pub fn are_all_text(py: Python, objects: PyReadonlyArray1<Py<PyAny>>) -> PyResult<bool> {
    Ok(objects.as_slice()?.iter().all(|object| object.bind(py).is_exact_instance_of::<PyString>()))
}

/// Replaces each number by its entry in `table`, in place.
#[pyfunction]
pub fn renumber(mut numbers: PyReadwriteArray1<u32>, table: Vec<u32>) -> PyResult<()> {
    for number in numbers.as_slice_mut()? {
        *number = table.get(*number as usize).copied().unwrap_or(u32::MAX);
    }
    Ok(())
}
