//! Sums over the training rows.
//!
//! A [`query`] names a sum, and anything that implements [`Rows`] answers it. For rows in memory that
//! is [`local`], which makes a [`pass`] over them, one [`tile`] at a time. Coordinate descent reads
//! the Hessian as a matrix ([`hessian`]), or from the data's [`columns`] ([`column_hessian`]).
//! Many dense scores have
//! quicker answers in [`single`] precision, and sparse rows can name their [`stiffest`].
//! Rows on other machines are spared some reads by
//! `recall`.

mod cache;
mod column_hessian;
mod columns;
mod hessian;
mod local;
mod pass;
mod query;
#[cfg(any(feature = "python", test))]
mod recall;
mod sample;
mod single;
mod stiffest;
mod tile;

pub(crate) use hessian::{HessianSum, add_gram_of_rows};
pub(crate) use local::LocalRows;
pub(crate) use query::{Quantity, Query, Rows};
#[cfg(any(feature = "python", test))]
pub(crate) use recall::Recalling;
pub(crate) use tile::Cells;
