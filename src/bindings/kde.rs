//! Kernel density estimates.

use pyo3::prelude::*;

use super::arrays::{Array, Floats, Indices, TrainingSet, choice, copied, flat, to_array};
use super::call::run;
use super::model::{Kind, Model};
use crate::matrix::Tidiness;
use crate::naive_bayes::kde::Estimate;
use crate::naive_bayes::kde::log_scale::LogScale;
use crate::{Bandwidth, DensityKernel, KernelNb, KernelNbParams};

/// About what one density reads of its tree, where its table does not answer.
const WORK_PER_DENSITY: usize = 256;

/// Python's `Estimate`.
#[derive(FromPyObject)]
pub struct EstimateArrays<'py> {
    values: Floats<'py>,
    places: Indices<'py>,
    bandwidths: Floats<'py>,
    /// Each feature's centre and width. A width of zero is no scale.
    log_scales: Floats<'py>,
    bounds: Floats<'py>,
    kernel: String,
    min_density: f64,
    rtol: f64,
}

#[derive(IntoPyObject)]
pub struct SampleArrays<'py> {
    values: Array<'py>,
    places: Array<'py, usize>,
    bandwidths: Array<'py>,
    log_scales: Array<'py>,
}

impl<'py> SampleArrays<'py> {
    pub fn new(py: Python<'py>, values: Vec<f64>, estimate: Estimate) -> Self {
        let to_pair =
            |scale: &Option<LogScale>| scale.map_or([0.0; 2], |own| [own.centre, own.width]);
        Self {
            values: to_array(py, values),
            places: to_array(py, estimate.places.into_flattened()),
            bandwidths: to_array(py, estimate.bandwidths),
            log_scales: to_array(py, Vec::from_iter(estimate.scales.iter().flat_map(to_pair))),
        }
    }
}

#[derive(FromPyObject)]
pub enum BandwidthChoice<'py> {
    Rule(String),
    Given(Floats<'py>),
}

impl BandwidthChoice<'_> {
    pub fn params(self, adjust: f64) -> PyResult<KernelNbParams> {
        use Bandwidth::*;
        let bandwidth = match self {
            Self::Given(bandwidths) => Given(copied(&bandwidths)?),
            Self::Rule(name) => choice(
                "bandwidth rule",
                &name,
                &[("silverman", &Silverman), ("scott", &Scott), ("sj", &SheatherJones)],
            )?
            .clone(),
        };
        Ok(KernelNbParams { bandwidth, adjust, ..Default::default() })
    }
}

#[pyfunction]
pub fn kde_fit<'py>(
    py: Python<'py>,
    data: TrainingSet,
    bandwidth: BandwidthChoice,
    adjust: f64,
) -> PyResult<SampleArrays<'py>> {
    let mut holder = None;
    let (data, params) = (data.view(&mut holder)?, bandwidth.params(adjust)?);
    let (values, estimate) = run(py, |context| Estimate::fit(&data, &params, context))?;
    Ok(SampleArrays::new(py, values, estimate))
}

#[pyfunction]
pub fn kde_model(py: Python, arrays: EstimateArrays, priors: Floats) -> PyResult<Model> {
    let kernels = [
        ("gaussian", DensityKernel::Gaussian),
        ("epanechnikov", DensityKernel::Epanechnikov),
        ("triangular", DensityKernel::Triangular),
        ("uniform", DensityKernel::Uniform),
    ];
    let to_scale =
        |&[centre, width]: &[f64; 2]| (width != 0.0).then_some(LogScale { centre, width });
    let estimate = Estimate {
        places: flat(&arrays.places)?.as_chunks().0.to_vec(),
        bandwidths: copied(&arrays.bandwidths)?,
        scales: flat(&arrays.log_scales)?.as_chunks().0.iter().map(to_scale).collect(),
        bounds: flat(&arrays.bounds)?.as_chunks().0.to_vec(),
        kernel: choice("kernel", &arrays.kernel, &kernels)?,
        min_density: arrays.min_density,
        rtol: arrays.rtol,
    };
    let (values, priors) = (flat(&arrays.values)?, copied(&priors)?);
    let work_per_row =
        if estimate.rtol > 0.0 { WORK_PER_DENSITY * estimate.places.len() } else { values.len() };
    let model = run(py, |context| KernelNb::new(values, estimate, priors, context))?;
    let kind = Kind::Kernel(model.holding(Bound::clone(&arrays.values).unbind()));
    Ok(Model { kind, work_per_row, tidiness: Tidiness::Sorted })
}
