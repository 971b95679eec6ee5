//! Classical classifiers that are fast and stay exact: [`GaussianNb`], [`KernelNb`], [`CountNb`],
//! [`LogisticRegression`], [`SgdLogisticRegression`], [`Svc`] and [`LinearSvc`].
//!
//! A [`Matrix`] borrows your numbers, a [`Dataset`] adds their classes, and each model's `fit`
//! returns a [`Classifier`], or for a linear model a report that holds one as its `model`. Work
//! runs on all cores with the vector instructions that [`vector_level`] names, and gives the same
//! bits on any number of threads.
//!
//! ```
//! use ferrofit::{Classifier, Context, Dataset, GaussianNb, GaussianNbParams, Matrix, Order};
//!
//! let x = Matrix::new(&[0.0, 1.0, 4.0, 5.0], 4, 1, Order::RowMajor)?;
//! let data = Dataset::new(x, &[0, 0, 1, 1], 2)?;
//! let mut params = GaussianNbParams::default();
//! params.min_std = 0.1;
//!
//! let context = Context::default();
//! let model = GaussianNb::fit(&data, &params, &context)?;
//! let queries = Matrix::new(&[0.5, 4.2], 2, 1, Order::RowMajor)?;
//! assert_eq!(model.predict(&queries, &context)?, [0, 1]);
//! # Ok::<(), ferrofit::Error>(())
//! ```

#[cfg(feature = "python")]
mod bindings;
mod error;
#[cfg(feature = "python")]
mod leads;
mod linalg;
mod logistic;
mod matrix;
mod memory;
mod naive_bayes;
mod response;
mod runtime;
mod sampling;
mod simd;
mod solver;
mod svm;

pub use error::{Error, Result};
pub use logistic::fit::LogisticRegression;
pub use logistic::params::LogisticParams;
pub use logistic::sgd::{SgdLogisticRegression, SgdParams};
pub use matrix::{Dataset, Matrix, Order, Sparse};
pub use naive_bayes::counting::{CountFamily, CountNb, CountNbParams};
pub use naive_bayes::gaussian::{GaussianNb, GaussianNbParams};
pub use naive_bayes::kde::{Bandwidth, DensityKernel, KernelNb, KernelNbParams};
pub use naive_bayes::weighted::{Interactions, WeightedNb, WeightedNbParams};
pub use response::Classifier;
pub use runtime::{Context, Observer, set_thread_limit, thread_limit};
pub use simd::vector_level;
pub use solver::{Convergence, Intercept, LinearModel};
pub use svm::calibration::Calibration;
pub use svm::fit::Svc;
pub use svm::kernel::Kernel;
pub use svm::linear::fit::LinearSvc;
pub use svm::linear::params::{LinearSvcKind, LinearSvcParams};
pub use svm::params::SvcParams;
