//! Classical classifiers that are fast and stay exact.
#![cfg_attr(not(feature = "python"), allow(dead_code, unused_imports))]

mod error;
mod linalg;
mod matrix;
mod response;
mod runtime;
mod simd;

pub use error::{Error, Result};
pub use matrix::{Dataset, Matrix, Order, Sparse};
pub use response::Classifier;
pub use runtime::{Context, Observer, set_thread_limit, thread_limit};
pub use simd::vector_level;
