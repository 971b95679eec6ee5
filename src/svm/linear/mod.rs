//! The linear support vector classifier.
//!
//! A machine minimises `|w|² / 2 + Σ cost · loss(row · w)`, where the rows end in a constant, so
//! that the intercept is penalised. Each loss in margins is a maximum over a row's multipliers
//! β, and any β gives a lower bound on the objective: the problem measures that duality gap,
//! and a fit ends when it is small.
//!
//! Coordinate ascent on β is quickest on text. On unscaled columns or at a large C it crawls,
//! and hands over to the proximal method, whose Newton steps do not mind scale. The squared
//! hinge is smooth, so on tall tables, and with an L1 penalty, it goes instead to the objective that
//! logistic regression uses. An L1 penalty on text tries coordinate descent before that.
//! [`machines`] makes these choices.
//!
//! The same two methods serve the linear kernel of [`Svc`](crate::Svc), whose intercept is
//! unpenalised.

pub(crate) mod fit;
mod machines;
pub(crate) mod params;
