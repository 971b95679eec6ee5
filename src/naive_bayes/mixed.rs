//! Naive Bayes with a family of densities for each column.

use std::sync::Arc;

use super::Densities;
use super::discrete::{Categoricals, Poissons};
use super::gaussian::GaussianNb;
use super::kde::KernelNb;
use super::posterior::{Part, Posterior, Priors};
use crate::error::{Error, Result, ensure_size};
use crate::matrix::Matrix;
use crate::response::{Respond, Response};
use crate::runtime::Context;

/// Which family describes a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Distribution {
    Gaussian,
    Kde,
    /// A cell is the number of a category.
    Categorical,
    Poisson,
}

/// The families whose size does not grow with the training set, each over its columns in order.
pub(crate) struct Parametric {
    pub gaussian: Option<GaussianNb>,
    pub categorical: Option<Categoricals>,
    pub poisson: Option<Poissons>,
}

pub(crate) struct MixedNb<Values> {
    pub kde: Option<KernelNb<Values>>,
    shared: Arc<Shared>,
}

struct Shared {
    parametric: Parametric,
    priors: Priors,
    /// The columns of each [`Distribution`].
    columns: [Vec<usize>; 4],
}

impl<Values> MixedNb<Values> {
    pub fn new(
        distributions: &[Distribution],
        parametric: Parametric,
        kde: Option<KernelNb<Values>>,
        priors: Vec<f64>,
    ) -> Result<Self> {
        let mut columns: [Vec<usize>; 4] = Default::default();
        for (column, &distribution) in distributions.iter().enumerate() {
            columns[distribution as usize].push(column);
        }
        let priors = Priors::new(priors)?;
        Ok(Self { kde, shared: Arc::new(Shared { parametric, priors, columns }) })
    }

    /// The same model, with the same training values held in another way.
    pub fn holding<Other>(&self, values: Other) -> MixedNb<Other> {
        let kde = self.kde.as_ref().map(|kde| kde.holding(values));
        MixedNb { kde, shared: self.shared.clone() }
    }
}

impl<Values: AsRef<[f64]>> MixedNb<Values> {
    /// Each cell's log density, shaped (rows, classes, columns). A missing cell has zero.
    pub fn feature_log_likelihood(&self, x: &Matrix, context: &Context) -> Result<Vec<f64>> {
        self.with_posterior(x, context, |posterior| posterior.explain(context))
    }

    fn with_posterior<T>(
        &self,
        x: &Matrix,
        context: &Context,
        work: impl FnOnce(Posterior) -> Result<T>,
    ) -> Result<T> {
        let Shared { parametric, priors, columns } = &*self.shared;
        let kernels = self.kde.as_ref().map(|kde| kde.densities(context)).transpose()?;
        let families: [Option<&dyn Densities>; 4] = [
            parametric.gaussian.as_ref().map(|model| &model.densities as _),
            kernels.as_ref().map(|densities| densities as _),
            parametric.categorical.as_ref().map(|densities| densities as _),
            parametric.poisson.as_ref().map(|densities| densities as _),
        ];
        let mut parts = Vec::with_capacity(families.len());
        for (family, columns) in families.into_iter().zip(columns).filter(|own| !own.1.is_empty()) {
            let densities =
                family.ok_or(Error::CorruptModel("a column's distribution was never fitted"))?;
            ensure_size("a distribution's list of columns", columns.len(), densities.n_features())?;
            parts.push(Part { densities, columns: Some(columns) });
        }
        work(Posterior::new(&parts, priors, x)?)
    }
}

impl<Values: AsRef<[f64]> + Sync> Respond for MixedNb<Values> {
    fn width(&self, response: Response) -> usize {
        self.shared.priors.width(response)
    }

    fn respond(
        &self,
        x: &Matrix,
        response: Response,
        out: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        self.with_posterior(x, context, |posterior| posterior.respond(response, out, context))
    }
}
