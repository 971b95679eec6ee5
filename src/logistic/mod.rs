//! Logistic regression, binary and softmax: the log loss on the linear [`solver`](crate::solver).
//!
//! | module | job |
//! |---|---|
//! | [`path`] | cross-validation |
//! | [`inference`] | standard errors, tests and intervals, with help from [`sandwich`] and [`profile`] |
//! | [`fit`] | the public fit, by the core or with [`firth`]'s correction |
//! | [`scatter`] | searches for the other minima of that correction's objective |
//! | [`diagnosis`] | names the columns that are collinear, or that separate the classes |
//! | [`likelihood`] | the exact derivatives that those need |
//! | [`params`] | the parameters, and the core's fit with them |
//! | [`sgd`] | plain gradient descent |

mod diagnosis;
mod firth;
pub(crate) mod fit;
pub(crate) mod inference;
mod likelihood;
pub(crate) mod params;
pub(crate) mod path;
mod profile;
pub(crate) mod sandwich;
mod scatter;
pub(crate) mod sgd;

use crate::solver::loss::{BinaryLogLoss, RowLoss, SoftmaxLoss};

/// Two classes share one score, the log odds of the second. More classes have a score each.
pub(crate) fn score_count(classes: usize) -> usize {
    if classes == 2 { 1 } else { classes }
}

pub(crate) fn log_loss(classes: usize) -> Box<dyn RowLoss> {
    if classes == 2 { Box::new(BinaryLogLoss) } else { Box::new(SoftmaxLoss { classes }) }
}
