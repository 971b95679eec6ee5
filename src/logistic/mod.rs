//! Logistic regression, binary and softmax: the log loss on the [`linear`](crate::linear) core.
//!
//! [`fit`] has its parameters, [`path`] its cross-validation, [`inference`] its standard errors, and
//! [`sgd`] plain gradient descent.

pub(crate) mod fit;
pub(crate) mod inference;
pub(crate) mod path;
pub(crate) mod sgd;

use crate::linear::RowLoss;
use crate::linear::loss::{BinaryLogLoss, SoftmaxLoss};

/// Two classes share one score, the log odds of the second. More classes have a score each.
pub(crate) fn score_count(classes: usize) -> usize {
    if classes == 2 { 1 } else { classes }
}

pub(crate) fn log_loss(classes: usize) -> Box<dyn RowLoss> {
    if classes == 2 { Box::new(BinaryLogLoss) } else { Box::new(SoftmaxLoss { classes }) }
}
