//! The linear support vector classifier: its [`machines`], each fitted by the [`solver`](crate::solver).

pub(crate) mod fit;
mod machines;
pub(crate) mod params;
