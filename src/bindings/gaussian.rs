//! Moments travel as arrays shaped (classes, features, 3): weight, mean and variance.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use super::arrays::{Array, Floats, TrainingSet, copied, flat, to_array};
use super::call::run;
use super::model::{Kind, Model};
use crate::error::ensure_size;
use crate::linalg::{Moment, Moments};
use crate::matrix::Tidiness;
use crate::memory::collected;
use crate::naive_bayes::gaussian::Smoothed;
use crate::{Error, GaussianNb};

pub fn read_moments(array: &Floats) -> PyResult<Moments> {
    let &[_, columns @ (1..), 3] = array.shape() else {
        return Err(Error::CorruptModel("its moments are not shaped (classes, features, 3)").into());
    };
    let cells = flat(array)?.as_chunks().0.iter().map(|&[weight, mean, variance]| Moment {
        weight,
        mean,
        variance,
    });
    Ok(Moments { cells: collected("a table of moments", cells)?, columns })
}

fn write_moments<'py>(py: Python<'py>, moments: &Moments) -> PyResult<Array<'py>> {
    let cells = moments.cells.iter().map(|cell| [cell.weight, cell.mean, cell.variance]);
    Ok(to_array(py, collected("a table of moments", cells)?.into_flattened()))
}

#[derive(IntoPyObject)]
pub struct ClassMoments<'py> {
    moments: Array<'py>,
    /// Each class's weight.
    totals: Array<'py>,
}

#[pyfunction]
pub fn class_moments<'py>(py: Python<'py>, data: TrainingSet) -> PyResult<ClassMoments<'py>> {
    let mut holder = None;
    let data = data.view(&mut holder)?;
    let (moments, totals) =
        run(py, |context| Ok((Moments::of(&data, true, context)?, data.class_totals())))?;
    Ok(ClassMoments { moments: write_moments(py, &moments)?, totals: to_array(py, totals) })
}

#[pyfunction]
pub fn merge_moments<'py>(py: Python<'py>, first: Floats, second: Floats) -> PyResult<Array<'py>> {
    let (mut first, second) = (read_moments(&first)?, read_moments(&second)?);
    ensure_size("the table of moments", first.cells.len(), second.cells.len())?;
    first.merge(&second);
    write_moments(py, &first)
}

/// A [`Smoothed`], with arrays.
#[derive(IntoPyObject)]
pub struct SmoothedArrays<'py> {
    means: Array<'py>,
    variances: Array<'py>,
    epsilon: f64,
    erased: Vec<usize>,
}

#[pyfunction]
pub fn smooth_moments<'py>(
    py: Python<'py>,
    moments: Floats,
    var_smoothing: f64,
    min_std: f64,
) -> PyResult<SmoothedArrays<'py>> {
    let Smoothed { means, variances, epsilon, erased } =
        Smoothed::new(&read_moments(&moments)?, var_smoothing, min_std)?;
    let (means, variances) = (to_array(py, means), to_array(py, variances));
    Ok(SmoothedArrays { means, variances, epsilon, erased })
}

#[pyfunction]
pub fn gaussian_model(means: Floats, variances: Floats, priors: Floats) -> PyResult<Model> {
    let model = GaussianNb::new(copied(&means)?, copied(&variances)?, copied(&priors)?)?;
    Ok(Model { kind: Kind::Gaussian(model), work_per_row: means.len(), tidiness: Tidiness::Sorted })
}
