//! Moments travel as arrays shaped (classes, features, 3): weight, mean and variance.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use super::arrays::{Array, Floats, TrainingSet, flat, to_array};
use super::call::run;
use crate::Error;
use crate::error::ensure_size;
use crate::linalg::{Moment, Moments};
use crate::naive_bayes::gaussian::Smoothed;

pub fn read_moments(array: &Floats) -> PyResult<Moments> {
    let &[_, columns @ (1..), 3] = array.shape() else {
        return Err(Error::CorruptModel("its moments are not shaped (classes, features, 3)").into());
    };
    let cells = flat(array)?.as_chunks().0.iter().map(|&[weight, mean, variance]| Moment {
        weight,
        mean,
        variance,
    });
    Ok(Moments { cells: cells.collect(), columns })
}

fn write_moments<'py>(py: Python<'py>, moments: &Moments) -> Array<'py> {
    to_array(
        py,
        moments
            .cells
            .iter()
            .flat_map(|cell| [cell.weight, cell.mean, cell.variance])
            .collect::<Vec<_>>(),
    )
}

/// The moments, flattened, and each class's total weight.
#[pyfunction]
pub fn class_moments<'py>(
    py: Python<'py>,
    data: TrainingSet,
    missing_allowed: bool,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let mut holder = None;
    let data = data.view(&mut holder)?;
    let (moments, totals) = run(py, |context| {
        Ok((Moments::of(&data, missing_allowed, context)?, data.class_totals()))
    })?;
    Ok((write_moments(py, &moments), to_array(py, totals)))
}

#[pyfunction]
pub fn merge_moments<'py>(py: Python<'py>, first: Floats, second: Floats) -> PyResult<Array<'py>> {
    let (mut first, second) = (read_moments(&first)?, read_moments(&second)?);
    ensure_size("the table of moments", first.cells.len(), second.cells.len())?;
    first.merge(&second);
    Ok(write_moments(py, &first))
}

/// The means, the variances, what smoothing added, and the columns that it erased.
#[pyfunction]
pub fn smooth_moments<'py>(
    py: Python<'py>,
    moments: Floats,
    var_smoothing: f64,
    min_std: f64,
) -> PyResult<(Array<'py>, Array<'py>, f64, Vec<usize>)> {
    let fit = Smoothed::new(&read_moments(&moments)?, var_smoothing, min_std)?;
    Ok((to_array(py, fit.means), to_array(py, fit.variances), fit.epsilon, fit.erased))
}
