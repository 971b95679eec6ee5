//! Classical classifiers that are fast and stay exact.
#![cfg_attr(not(feature = "python"), allow(dead_code, unused_imports))]

#[cfg(feature = "python")]
mod bindings;
mod error;
mod linalg;
mod logistic;
mod matrix;
mod naive_bayes;
mod optim;
mod response;
mod runtime;
mod simd;
mod svm;

pub use error::{Error, Result};
pub use logistic::fit::{Convergence, LogisticParams, LogisticRegression};
pub use logistic::frame::Intercept;
pub use logistic::model::LinearModel;
pub use logistic::sgd::{SgdLogisticRegression, SgdParams};
pub use matrix::{Dataset, Matrix, Order, Sparse};
pub use naive_bayes::gaussian::{GaussianNb, GaussianNbParams};
pub use naive_bayes::kde::{Bandwidth, DensityKernel, KernelNb, KernelNbParams};
pub use response::Classifier;
pub use runtime::{Context, Observer, set_thread_limit, thread_limit};
pub use simd::vector_level;
pub use svm::calibration::Calibration;
pub use svm::fit::{Svc, SvcParams};
pub use svm::kernel::Kernel;
