//! Lays solutions out as scikit-learn does.

use super::decomposition::Solution;
use super::kernel::Kernel;
use super::model::Machines;
use super::{orientation, pairs};
use crate::error::Result;
use crate::matrix::Dataset;
use crate::memory::ensure_memory;

/// The machines of one solution for each pair of classes. The caller names their kernel.
pub(super) fn assemble(data: &Dataset, solutions: &[Solution]) -> Result<Machines> {
    let classes = data.n_classes();
    ensure_memory("a list of the support vectors", &[5, data.rows()])?;
    let mut is_support = vec![false; data.rows()];
    let entries = solutions.iter().flat_map(|solution| &solution.support);
    entries.for_each(|&(row, _)| is_support[row] = true);
    let mut support: Vec<usize> = (0..data.rows()).filter(|&row| is_support[row]).collect();
    support.sort_by_key(|&row| data.class(row));
    let (mut counts, mut positions) = (vec![0; classes], vec![0; data.rows()]);
    for (position, &row) in support.iter().enumerate() {
        counts[data.class(row)] += 1;
        positions[row] = position;
    }
    ensure_memory("the dual coefficients", &[classes, support.len()])?;
    let mut coefficients = vec![0.0; (classes - 1) * support.len()];
    for ((first, second), solution) in pairs(classes).zip(solutions) {
        for &(row, value) in &solution.support {
            let opponent = if data.class(row) == first { second - 1 } else { first };
            coefficients[opponent * support.len() + positions[row]] = orientation(classes) * value;
        }
    }
    Ok(Machines {
        kernel: Kernel::Linear,
        support,
        counts,
        coefficients,
        intercepts: solutions
            .iter()
            .map(|solution| orientation(classes) * solution.intercept)
            .collect(),
        planes: None,
        sigmoids: Default::default(),
        calibration: None,
    })
}
