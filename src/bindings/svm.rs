//! The support vector classifier.

use pyo3::prelude::*;

use super::answer::answer;
use super::arrays::{Array, Floats, Indices, Input, TrainingSet, choice, flat, to_array};
use super::call::{run, run_reporting};
use crate::response::Response;
use crate::svm::model::{Machines, Voting};
use crate::svm::training::{self, train};
use crate::{Calibration, Kernel, SvcParams};

/// The kernel's name, gamma, coef0 and degree.
#[derive(FromPyObject)]
pub struct KernelSpec(String, f64, f64, u32);

impl KernelSpec {
    fn kernel(&self) -> PyResult<Kernel> {
        let &Self(ref name, gamma, coef0, degree) = self;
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

/// Python's `_Settings`.
#[derive(FromPyObject)]
pub struct SvcSettings {
    c: f64,
    class_weights: Vec<f64>,
    tol: f64,
    shrinking: bool,
    cache_size: f64,
    max_iter: Option<usize>,
    calibration: String,
    seed: u64,
}

/// Support indices, their count in each class, dual coefficients, intercepts and sigmoids.
type Layout<'py> = (Array<'py, usize>, Array<'py, usize>, Array<'py>, Array<'py>, Array<'py>);

/// The same arrays, then the calibration's name.
#[derive(FromPyObject)]
pub struct MachineArrays<'py>(
    Indices<'py>,
    Indices<'py>,
    Floats<'py>,
    Floats<'py>,
    Floats<'py>,
    String,
);

#[pyfunction]
pub fn scaled_gamma(py: Python, data: TrainingSet) -> PyResult<f64> {
    let mut holder = None;
    let data = data.view(&mut holder)?;
    run(py, |context| training::scaled_gamma(&data, context))
}

/// The machines, the steps that each took, and whether all converged.
#[pyfunction]
pub fn svc_fit<'py>(
    py: Python<'py>,
    data: TrainingSet,
    kernel: KernelSpec,
    settings: SvcSettings,
    verbose: bool,
) -> PyResult<(Layout<'py>, Vec<usize>, bool)> {
    let SvcSettings { c, tol, shrinking, cache_size, max_iter, seed, .. } = settings;
    let (kernel, calibration, class_weights) =
        (Some(kernel.kernel()?), calibration(&settings.calibration)?, Some(settings.class_weights));
    let params = SvcParams {
        c,
        kernel,
        class_weights,
        tol,
        shrinking,
        cache_size,
        max_iter,
        calibration,
        seed,
    };
    let mut holder = None;
    let data = data.view(&mut holder)?;
    let training = run_reporting(py, verbose, |context, _| train(&data, &params, context))?;
    let Machines { support, counts, coefficients, intercepts, sigmoids, .. } = training.machines;
    let layout = (
        to_array(py, support),
        to_array(py, counts),
        to_array(py, coefficients),
        to_array(py, intercepts),
        to_array(py, sigmoids.as_flattened()),
    );
    Ok((layout, training.steps, training.converged))
}

#[pyfunction]
pub fn svc_respond<'py>(
    py: Python<'py>,
    kernel: KernelSpec,
    arrays: MachineArrays,
    vectors: Option<Input>,
    x: Input,
    question: (Response, bool, bool),
) -> PyResult<Bound<'py, PyAny>> {
    let MachineArrays(support, counts, coefficients, intercepts, sigmoids, calibration_name) =
        &arrays;
    let machines = Machines {
        kernel: kernel.kernel()?,
        support: flat(support)?.into(),
        counts: flat(counts)?.into(),
        coefficients: flat(coefficients)?.into(),
        intercepts: flat(intercepts)?.into(),
        sigmoids: flat(sigmoids)?.as_chunks().0.into(),
        calibration: calibration(calibration_name)?,
    };
    let (response, per_class, break_ties) = question;
    let (mut vector_holder, mut holder) = (None, None);
    let vectors = match &vectors {
        Some(vectors) => Some(vectors.view(&mut vector_holder)?),
        None => None,
    };
    let (x, voting) = (x.view(&mut holder)?, Voting { per_class, break_ties });
    answer(py, response, [x.rows(), machines.width(response, voting)], |out| {
        run(py, |context| machines.respond(vectors.as_ref(), &x, (response, voting), out, context))
    })
}
