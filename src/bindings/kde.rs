//! Kernel density estimates.

use pyo3::prelude::*;

use super::arrays::{Array, Floats, Indices, TrainingSet, choice, flat, to_array};
use super::call::run;
use crate::naive_bayes::kde::samples::Samples;
use crate::naive_bayes::kde::{Bandwidth, DensityKernel, Estimate};

/// Python's `_Estimate`: values, places, bandwidths, bounds, kernel, `min_density` and `rtol`.
#[derive(FromPyObject)]
pub struct EstimateArrays<'py>(
    Floats<'py>,
    Indices<'py>,
    Floats<'py>,
    Floats<'py>,
    String,
    f64,
    f64,
);

impl EstimateArrays<'_> {
    pub fn view(&self) -> PyResult<Estimate<'_>> {
        use DensityKernel::*;
        let Self(values, places, bandwidths, bounds, kernel, min_density, rtol) = self;
        let kernels = [
            ("gaussian", Gaussian),
            ("epanechnikov", Epanechnikov),
            ("triangular", Triangular),
            ("uniform", Uniform),
        ];
        let bounds = flat(bounds)?.as_chunks().0;
        Ok(Estimate {
            samples: Samples::new(
                flat(values)?.into(),
                flat(places)?.as_chunks().0.into(),
                bounds.len(),
            )?,
            bandwidths: flat(bandwidths)?.into(),
            bounds: bounds.into(),
            kernel: choice("kernel", kernel, &kernels)?,
            min_density: *min_density,
            rtol: *rtol,
        })
    }
}

#[derive(FromPyObject)]
pub enum BandwidthChoice<'py> {
    Rule(String),
    Given(Floats<'py>),
}

/// The sorted values, their places and the bandwidths, all flattened.
#[pyfunction]
pub fn kde_fit<'py>(
    py: Python<'py>,
    data: TrainingSet,
    bandwidth: BandwidthChoice,
    adjust: f64,
) -> PyResult<(Array<'py>, Array<'py, usize>, Array<'py>)> {
    use Bandwidth::*;
    let mut holder = None;
    let data = data.view(&mut holder)?;
    let bandwidth = match bandwidth {
        BandwidthChoice::Given(bandwidths) => Given(flat(&bandwidths)?.to_vec()),
        BandwidthChoice::Rule(name) => choice(
            "bandwidth rule",
            &name,
            &[("silverman", &Silverman), ("scott", &Scott), ("sj", &SheatherJones)],
        )?
        .clone(),
    };
    let params = crate::KernelNbParams { bandwidth, adjust, ..Default::default() };
    let Estimate { samples, bandwidths, .. } =
        run(py, |context| Estimate::fit(&data, &params, context))?;
    Ok((
        to_array(py, samples.data),
        to_array(py, samples.places.as_flattened()),
        to_array(py, bandwidths),
    ))
}

#[pyfunction]
pub fn kde_aids<'py>(
    py: Python<'py>,
    estimate: EstimateArrays,
) -> PyResult<(Array<'py>, Array<'py, usize>)> {
    let estimate = estimate.view()?;
    let aids = run(py, |context| estimate.build_aids(context))?;
    Ok((to_array(py, aids.data), to_array(py, aids.ends)))
}
