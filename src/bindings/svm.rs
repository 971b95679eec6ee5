//! The support vector classifier.

use pyo3::prelude::*;

use super::arrays::{
    Array, Compressed, Floats, Indices, Input, TrainingSet, choice, copied, flat, to_array,
};
use super::call::{run, run_reporting};
use super::model::{Kind, Model};
use crate::matrix::Tidiness;
use crate::memory::collected;
use crate::svm::model::{Machines, Voting};
use crate::svm::one_class;
use crate::svm::training::{self, Training};
use crate::{Calibration, Kernel, Sparse, Svc, SvcParams};

/// Python's `_Kernel`.
#[derive(FromPyObject)]
pub struct KernelSpec {
    name: String,
    gamma: f64,
    coef0: f64,
    degree: u32,
}

impl KernelSpec {
    pub(super) fn kernel(&self) -> PyResult<Kernel> {
        let &Self { ref name, gamma, coef0, degree } = self;
        let kernels = [
            ("rbf", Kernel::Rbf { gamma }),
            ("linear", Kernel::Linear),
            ("poly", Kernel::Polynomial { gamma, coef0, degree }),
            ("sigmoid", Kernel::Sigmoid { gamma, coef0 }),
            ("precomputed", Kernel::Precomputed),
        ];
        choice("kernel", name, &kernels)
    }
}

fn calibration(name: &str) -> PyResult<Option<Calibration>> {
    let options = [
        ("none", None),
        ("platt", Some(Calibration::Platt)),
        ("consistent", Some(Calibration::Consistent)),
    ];
    choice("calibration", name, &options)
}

/// Python's `Settings`.
#[derive(FromPyObject)]
pub struct SvcSettings {
    c: f64,
    nu: Option<f64>,
    class_weights: Vec<f64>,
    tol: f64,
    shrinking: bool,
    cache_size: f64,
    max_iter: Option<usize>,
    calibration: String,
    seed: u64,
}

impl SvcSettings {
    pub(super) fn params(self, kernel: Kernel) -> PyResult<SvcParams> {
        let Self { c, nu, tol, shrinking, cache_size, max_iter, seed, .. } = self;
        let (kernel, class_weights) = (Some(kernel), Some(self.class_weights));
        let calibration = calibration(&self.calibration)?;
        Ok(SvcParams {
            c,
            nu,
            kernel,
            class_weights,
            tol,
            shrinking,
            cache_size,
            max_iter,
            calibration,
            seed,
        })
    }
}

pub(super) fn tidiness(kernel: Kernel) -> Tidiness {
    if kernel == Kernel::Linear { Tidiness::Distinct } else { Tidiness::Sorted }
}

#[derive(IntoPyObject)]
pub struct FittedArrays<'py> {
    support: Array<'py, usize>,
    counts: Array<'py, usize>,
    coefficients: Array<'py>,
    intercepts: Array<'py>,
    sigmoids: Array<'py>,
    steps: Array<'py, usize>,
    violation: f64,
    /// The values, indices and index pointer of a CSR matrix.
    planes: Option<(Array<'py>, Array<'py, u32>, Array<'py, usize>)>,
}

/// Python's `Machines`.
#[derive(FromPyObject)]
pub struct MachineArrays<'py> {
    kernel: KernelSpec,
    support: Indices<'py>,
    counts: Indices<'py>,
    coefficients: Floats<'py>,
    intercepts: Floats<'py>,
    planes: Option<Compressed<'py>>,
    sigmoids: Floats<'py>,
    calibration: String,
}

#[pyfunction]
pub fn scaled_gamma(py: Python, data: TrainingSet) -> PyResult<f64> {
    let mut holder = None;
    let data = data.view(&mut holder)?;
    run(py, |context| training::scaled_gamma(&data, context))
}

/// Data of one class gets the one-class machine.
#[pyfunction]
pub fn svc_fit<'py>(
    py: Python<'py>,
    data: TrainingSet,
    kernel: KernelSpec,
    settings: SvcSettings,
    verbose: bool,
) -> PyResult<FittedArrays<'py>> {
    let (kernel, mut holder) = (kernel.kernel()?, None);
    let (params, data) = (settings.params(kernel)?, data.view_as(&mut holder, tidiness(kernel))?);
    let Training { machines, steps, violation } =
        run_reporting(py, verbose, |context, _| match params.nu {
            Some(nu) if data.n_classes() == 1 => one_class::train(&data, nu, &params, context),
            _ => training::train(&data, &params, context),
        })?;
    Ok(FittedArrays {
        support: to_array(py, machines.support),
        counts: to_array(py, machines.counts),
        coefficients: to_array(py, machines.coefficients),
        intercepts: to_array(py, machines.intercepts),
        sigmoids: to_array(py, machines.sigmoids.into_flattened()),
        steps: to_array(py, steps),
        violation,
        planes: machines.planes.map(Sparse::into_arrays).map(|(offsets, indices, values)| {
            (to_array(py, values), to_array(py, indices), to_array(py, offsets))
        }),
    })
}

#[pyfunction]
pub fn svc_model(
    py: Python,
    arrays: MachineArrays,
    vectors: Option<Input>,
    columns: usize,
    per_class: bool,
    break_ties: bool,
) -> PyResult<Model> {
    let machines = Machines {
        kernel: arrays.kernel.kernel()?,
        support: copied(&arrays.support)?,
        counts: copied(&arrays.counts)?,
        coefficients: copied(&arrays.coefficients)?,
        intercepts: copied(&arrays.intercepts)?,
        planes: arrays.planes.as_ref().map(Compressed::to_owned_sparse).transpose()?,
        sigmoids: collected("the sigmoids", flat(&arrays.sigmoids)?.as_chunks().0.iter().copied())?,
        calibration: calibration(&arrays.calibration)?,
    };
    let mut holder = None;
    let vectors = match &vectors {
        Some(vectors) => Some(vectors.view(&mut holder)?),
        None => None,
    };
    let work_per_row = machines.intercepts.len() * machines.counts.len()
        + machines.coefficients.len()
        + vectors.map_or(0, |vectors| vectors.rows() * vectors.values_per_row());
    let voting = Voting { per_class, break_ties };
    let model = run(py, |_| Svc::new(machines, vectors.as_ref(), columns, voting))?;
    Ok(Model { kind: Kind::Svc(model), work_per_row, tidiness: Tidiness::Sorted })
}
