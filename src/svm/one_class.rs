//! Trains the one-class machine.

use super::budget::Budget;
use super::kernel::Kernel;
use super::model::Machines;
use super::nu::solve_one_class;
use super::params::SvcParams;
use super::smo::Variable;
use super::training::{Training, checked_kernel, points_of};
use crate::error::{Error, Result};
use crate::matrix::Dataset;
use crate::memory::collected;
use crate::runtime::Context;

/// The machine sets all rows against a second class, the origin, which has no support vectors.
pub(crate) fn train(
    data: &Dataset,
    nu: f64,
    params: &SvcParams,
    context: &Context,
) -> Result<Training> {
    params.check()?;
    let at_zero = |row| Variable::at_zero(row, data.weight(row));
    let mut variables = collected("the bound of each row", (0..data.rows()).map(at_zero))?;
    variables.retain(Variable::can_rise);
    if variables.is_empty() {
        return Err(Error::NoWeight);
    }
    let kernel = checked_kernel(data, params, context)?;
    // The linear kernel would move the origin.
    let unshifted = if kernel == Kernel::Linear { Kernel::PRODUCT } else { kernel };
    let points = points_of(data, unshifted, context)?;
    let rows = variables.len();
    let budget = Budget { bytes: params.cache_bytes(), rows, other_words: 4 * rows };
    let (_, share) = budget.available(&points, 0.0).divide(&points, 1)?;
    let solution = solve_one_class(&points, variables, nu, params.controls(rows, share), context)?;
    let (support, coefficients): (Vec<usize>, Vec<f64>) = solution.support.into_iter().unzip();
    context.progress(format_args!(
        "{} support vectors after {} steps",
        support.len(),
        solution.steps
    ));
    let machines = Machines {
        kernel,
        counts: vec![support.len(), 0],
        support,
        coefficients,
        intercepts: vec![solution.intercept],
        planes: None,
        sigmoids: Vec::new(),
        calibration: None,
    };
    Ok(Training { machines, steps: vec![solution.steps], violation: solution.violation })
}
