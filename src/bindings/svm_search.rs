//! The search for an SVM's settings.

use pyo3::prelude::*;

use super::arrays::{Floats, Indices, TrainingSet, flat, to_array};
use super::call::{run, run_reporting};
use super::svm::{KernelSpec, SvcSettings, tidiness};
use crate::svm::model::Voting;
use crate::svm::search::{self, Answers, Fold, Grid, scale};

/// Python's `_Grid`.
#[derive(FromPyObject)]
pub struct GridSpec<'py> {
    costs: Vec<f64>,
    gammas: Vec<f64>,
    /// Each fold's training rows, test rows and class weights.
    folds: Vec<(Indices<'py>, Indices<'py>, Floats<'py>)>,
    per_class: bool,
    break_ties: bool,
    wants_scores: bool,
}

#[pyfunction]
pub fn typical_squared_distance(py: Python, data: TrainingSet) -> PyResult<f64> {
    let mut holder = None;
    let data = data.view(&mut holder)?;
    run(py, |context| scale::typical_squared_distance(&data, context))
}

/// Calls `report(fold, gamma, cost, classes, scores, violation)` for every fit. The first
/// three are positions in the grid.
#[pyfunction]
pub fn svc_search(
    py: Python,
    data: TrainingSet,
    kernel: KernelSpec,
    settings: SvcSettings,
    grid: GridSpec,
    report: Py<PyAny>,
    verbose: bool,
) -> PyResult<()> {
    let (kernel, mut holder) = (kernel.kernel()?, None);
    let (params, data) = (settings.params(kernel)?, data.view_as(&mut holder, tidiness(kernel))?);
    let folds = grid.folds.iter().map(|(train, test, weights)| {
        Ok(Fold { train: flat(train)?, test: flat(test)?, class_weights: flat(weights)? })
    });
    let grid = Grid {
        costs: &grid.costs,
        gammas: &grid.gammas,
        folds: &folds.collect::<PyResult<Vec<_>>>()?,
        voting: Voting { per_class: grid.per_class, break_ties: grid.break_ties },
        wants_scores: grid.wants_scores,
    };
    run_reporting(py, verbose, |context, failure| {
        search::cross_validate(&data, &params, &grid, context, |fold, gamma, path| {
            failure.guard(|py| {
                for (cost, Answers { classes, scores, violation }) in path.into_iter().enumerate() {
                    let (classes, scores) = (to_array(py, classes), to_array(py, scores));
                    report.call1(py, (fold, gamma, cost, classes, scores, violation))?;
                }
                Ok(())
            })
        })
    })
}
