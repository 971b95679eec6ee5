//! The fitted classifier.

use super::machines::fit_machines;
use super::params::LinearSvcParams;
use crate::error::{Error, Result, ensure_two_classes};
use crate::matrix::Dataset;
use crate::runtime::Context;
use crate::solver::{Convergence, Fit, LinearModel};

/// A linear support vector classifier, as scikit-learn's `LinearSVC` defines it.
///
/// ```
/// use ferrofit::{Classifier, Context, Dataset, LinearSvc, Matrix, Order};
///
/// let (x, context) = (Matrix::new(&[0.0, 1.0, 4.0, 5.0], 4, 1, Order::RowMajor)?, Context::default());
/// let fit = LinearSvc::fit(&Dataset::new(x, &[0, 0, 1, 1], 2)?, &Default::default(), &context)?;
/// assert_eq!(fit.convergence, ferrofit::Convergence::Reached);
/// assert_eq!(fit.model.predict(&x, &context)?, [0, 0, 1, 1]);
/// # Ok::<(), ferrofit::Error>(())
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LinearSvc {
    /// The coefficients and intercepts. Its scores are margins and not log odds, so its
    /// probabilities are not calibrated.
    pub model: LinearModel<'static>,
    /// The most steps that a machine took.
    pub iterations: usize,
    /// How the fit ended, which is [`Convergence::Reached`] only if every machine's did.
    pub convergence: Convergence,
}

impl LinearSvc {
    /// Fits the machines, side by side if there are several.
    pub fn fit(data: &Dataset, params: &LinearSvcParams, context: &Context) -> Result<Self> {
        params.check(data.n_classes())?;
        let totals = data.class_totals();
        ensure_two_classes((0..totals.len()).map(|k| totals[k] * params.class_weight(k)))?;
        let mut fits = fit_machines(data, params, context)?.into_iter();
        let mut whole = fits.next().ok_or(Error::NoWeight)?;
        for fit in fits {
            whole.model.coefficients.to_mut().extend_from_slice(&fit.model.coefficients);
            whole.model.intercepts.to_mut().extend_from_slice(&fit.model.intercepts);
            whole.iterations = whole.iterations.max(fit.iterations);
            if whole.convergence == Convergence::Reached {
                whole.convergence = fit.convergence;
            }
        }
        let Fit { model, iterations, convergence } = whole;
        Ok(Self { model, iterations, convergence })
    }
}
