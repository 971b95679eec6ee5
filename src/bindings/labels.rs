//! Numbers labels by first appearance, in one pass and without sorting them.

use std::hash::Hash;

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use rustc_hash::FxHashMap;

use super::arrays::{Array, listed, to_array};
use crate::error::Result;
use crate::memory::ensure_memory;

/// Each label's number, and the first row that has each number.
type Numbering<'py> = (Array<'py, u32>, Array<'py, usize>);

const UNSEEN: u32 = u32::MAX;

/// Room for the number of each of so many rows.
fn room_for_numbers(rows: usize) -> Result<Vec<u32>> {
    ensure_memory("numbering the labels", &[rows / 2])?;
    Ok(vec![0; rows])
}

/// Notes the `row` of a new label, and returns its number.
#[cold]
fn admit(row: usize, firsts: &mut Vec<usize>) -> Result<u32> {
    if firsts.len().is_power_of_two() {
        // Enough for this list, and a hash table of the labels, to double.
        ensure_memory("a table of distinct labels", &[16, firsts.len()])?;
    }
    firsts.push(row);
    Ok(firsts.len() as u32 - 1)
}

/// `as_byte` tells the keys that need no hashing. Most labels are small integers, and hashing them
/// would take a tenth of a `GaussianNb` fit.
fn number<K: Copy + Eq + Hash>(
    keys: impl ExactSizeIterator<Item = K>,
    as_byte: impl Fn(K) -> Option<u8>,
) -> Result<(Vec<u32>, Vec<usize>)> {
    let (mut small, mut others, mut firsts) = ([UNSEEN; 256], FxHashMap::default(), Vec::new());
    let mut numbers = room_for_numbers(keys.len())?;
    for ((row, key), out) in keys.enumerate().zip(&mut numbers) {
        let number = match as_byte(key) {
            Some(byte) => &mut small[usize::from(byte)],
            None => others.entry(key).or_insert(UNSEEN),
        };
        if *number == UNSEEN {
            *number = admit(row, &mut firsts)?;
        }
        *out = *number;
    }
    Ok((numbers, firsts))
}

fn number_words<K: Copy + Eq + Hash + TryInto<u8>>(
    words: impl ExactSizeIterator<Item = K>,
) -> Result<(Vec<u32>, Vec<usize>)> {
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
    })?;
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
    let mut numbers = room_for_numbers(objects.len())?;
    for ((row, object), out) in objects.as_slice()?.iter().enumerate().zip(&mut numbers) {
        let entry = &mut recent[object.as_ptr().addr() / 16 % 64];
        if entry.0 != object.as_ptr() {
            let number = match known.get_item(object)? {
                Some(number) => number.extract()?,
                None => {
                    known.set_item(object, firsts.len())?;
                    admit(row, &mut firsts)?
                }
            };
            *entry = (object.as_ptr(), number);
        }
        *out = entry.1;
    }
    Ok((to_array(py, numbers), to_array(py, firsts)))
}

/// Whether every object is a `str`. Asking in Python took an eighth of a fit on a mixed table.
#[pyfunction]
pub fn are_all_text(py: Python, objects: PyReadonlyArray1<Py<PyAny>>) -> PyResult<bool> {
    Ok(objects.as_slice()?.iter().all(|object| object.bind(py).is_exact_instance_of::<PyString>()))
}

/// Replaces each number by its entry in `table`, in place.
#[pyfunction]
pub fn renumber(
    mut numbers: PyReadwriteArray1<u32>,
    #[pyo3(from_py_with = listed)] table: Vec<u32>,
) -> PyResult<()> {
    for number in numbers.as_slice_mut()? {
        *number = table.get(*number as usize).copied().unwrap_or(u32::MAX);
    }
    Ok(())
}
