//! The arrays that predictions return.

use bytemuck::Pod;
use numpy::ndarray::ArrayView2;
use numpy::{Element, PyArray1, PyArray2, PyArrayDyn, PyArrayMethods, dtype};
use pyo3::prelude::*;

use super::arrays::{FEW_CELLS, choice};
use crate::response::Response;

impl FromPyObject<'_, '_> for Response {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let options = [
            ("proba", Self::Probabilities),
            ("class", Self::Class),
            ("scores", Self::Scores),
            ("log_proba", Self::LogProbabilities),
        ];
        choice("response", object.extract()?, &options)
    }
}

/// The table that `fill` writes, or for [`Response::Class`] a vector of integers.
pub fn answer<'py>(
    py: Python<'py>,
    response: Response,
    [rows, width]: [usize; 2],
    fill: impl FnOnce(&mut [f64]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyAny>> {
    if let len @ ..=FEW_CELLS = rows.saturating_mul(width) {
        let cells = &mut [0.0; FEW_CELLS][..len];
        fill(cells)?;
        return Ok(match ArrayView2::from_shape((rows, width), cells) {
            Ok(table) if response != Response::Class => PyArray2::from_array(py, &table).into_any(),
            _ => PyArray1::<i64>::from_slice(py, bytemuck::cast_slice(cells)).into_any(),
        });
    }
    match response {
        Response::Class => filled::<i64, 1>(py, [rows], fill),
        _ => filled::<f64, 2>(py, [rows, width], fill),
    }
}

fn filled<'py, T: Element + Pod, const N: usize>(
    py: Python<'py>,
    shape: [usize; N],
    fill: impl FnOnce(&mut [f64]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyAny>> {
    // Zeros are quicker to ask for, but one thread would write them all.
    let array = match shape.iter().fold(1, |len, &side| side.saturating_mul(len)) {
        ..=4096 => PyArrayDyn::<T>::zeros(py, &shape[..], false),
        _ => py.import("numpy")?.call_method1("empty", (shape, dtype::<T>(py)))?.cast_into()?,
    };
    fill(bytemuck::cast_slice_mut(array.try_readwrite()?.as_slice_mut()?))?;
    Ok(array.into_any())
}
