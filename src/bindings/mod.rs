//! The extension module `ferrofit._ferrofit`. It only converts.
//!
//! A fit returns plain arrays by name, and a `*_model` function turns them back into a [`model`].

mod answer;
mod arrays;
mod call;
mod counting;
mod gaussian;
mod halt;
mod kde;
mod kde_blocks;
mod labels;
mod linear_svc;
mod logistic;
mod model;
mod naive_bayes;
mod one_vs_rest;
mod reader;
mod remote;
mod shortcuts;
mod sources;
mod svm;
mod svm_search;
mod threads;
mod weighted;

use pyo3::prelude::*;

// A free-threaded Python turns its lock on for this module, whose `sources` read arrays under it.
#[pymodule(gil_used = true)]
mod _ferrofit {
    #[pymodule_export]
    use super::{
        arrays::check_matrix,
        counting::{count_cells, count_model, smooth_counts},
        gaussian::{class_moments, gaussian_model, merge_moments, smooth_moments},
        halt::Halt,
        kde::{kde_fit, kde_model},
        kde_blocks::{
            kde_brackets, kde_copies, kde_fit_summaries, kde_lowest_hashes, kde_merge,
            kde_near_quartiles, kde_neighbours, kde_summarise, kde_varying,
        },
        labels::{are_all_text, number_items, number_objects, renumber},
        linear_svc::linear_svc_fit,
        logistic::{
            linear_model, logistic_fit, logistic_fit_side_by_side, logistic_infer, logistic_paths,
            sgd_fit,
        },
        model::Model,
        naive_bayes::{categorical_fit, class_priors, mixed_model, poisson_fit},
        one_vs_rest::{ensure_room_for_labels, score_leads},
        reader::Reader,
        remote::{
            check_class_totals, check_finite, remote_fit, remote_sum, sample_columns, sample_fit,
        },
        shortcuts::{shortcuts, switch_off_shortcuts},
        sources::Sources,
        svm::{scaled_gamma, svc_fit, svc_model},
        svm_search::{svc_search, typical_squared_distance},
        threads::{set_thread_limit, stop_workers, thread_limit, vector_level},
        weighted::{weighted_fit, weighted_model},
    };

    #[pymodule_export]
    const MOST_CELLS: usize = super::reader::MOST_CELLS;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
