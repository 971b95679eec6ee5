//! The extension module `ferrofit._ferrofit`. Its functions take and return plain arrays.

mod answer;
mod arrays;
mod call;
mod counting;
mod gaussian;
mod kde;
mod labels;
mod linear_svc;
mod logistic;
mod naive_bayes;
mod remote;
mod shortcut;
mod svm;
mod threads;
mod weighted;

use pyo3::prelude::*;

#[pymodule]
mod _ferrofit {
    #[pymodule_export]
    use super::{
        arrays::check_matrix,
        counting::{bernoulli_contrast, count_cells, count_respond, smooth_counts},
        gaussian::{class_moments, merge_moments, smooth_moments},
        kde::{kde_aids, kde_fit},
        labels::{number_items, number_objects, renumber},
        linear_svc::linear_svc_fit,
        logistic::{linear_respond, logistic_fit, logistic_infer, logistic_paths, sgd_fit},
        naive_bayes::{bayes_explain, bayes_respond, categorical_fit, class_priors, poisson_fit},
        remote::{linear_scaling, logistic_fit_remote, logistic_sum},
        shortcut::{gaussian_shortcut, linear_shortcut},
        svm::{scaled_gamma, svc_fit, svc_respond},
        threads::{set_thread_limit, stop_workers, thread_limit, vector_level},
        weighted::{weighted_explain, weighted_fit, weighted_respond},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
