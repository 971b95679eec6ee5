//! Where a fit starts, and which of its variables are likely to move. Only the speed depends on it.

use super::table::{SLACK, near_margin};
use crate::error::Result;
use crate::runtime::Context;
use crate::svm::decomposition::{Controls, Solution, advance};
use crate::svm::nu::{fill, label_totals};
use crate::svm::optimality::Extremes;
use crate::svm::points::Points;
use crate::svm::smo::{Balance, Variable};
use crate::svm::training::decisions;

/// A rough fit takes one row in so many.
const THINNING: usize = 5;

/// Multiplies the bounds by `ratio`, and the values too if any is at its bound. Returns the
/// variables that are likely to move: the support vectors, and the rows near them.
pub(super) fn raise_cost(variables: &mut [Variable], ratio: f64) -> Result<Vec<usize>> {
    let near = near_margin(variables, &Extremes::of(variables, Balance::Whole)?, SLACK);
    let is_likely =
        |index: &usize| variables[*index].value != 0.0 || near.binary_search(index).is_ok();
    let likely = (0..variables.len()).filter(is_likely).collect();
    let factor = if bounded_share(variables.iter().map(|own| (own.value, own.bound()))) > 0.0 {
        ratio
    } else {
        1.0
    };
    variables.iter_mut().for_each(|variable| variable.rescale(ratio, factor));
    Ok(likely)
}

/// The share of the support vectors, given as values and bounds, that are at their bounds.
fn bounded_share(variables: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let support = variables.filter(|(value, _)| *value != 0.0);
    support.clone().filter(|(value, bound)| value == bound).count() as f64
        / support.count().max(1) as f64
}

/// What a rough fit to a sample says about all the rows.
pub(super) struct Guess {
    /// Each row's decision value times its label.
    margins: Vec<f64>,
    /// Whether most support vectors are at their bounds.
    is_soft: bool,
}

impl Guess {
    /// `variables` are at zero.
    pub fn new(
        points: &Points,
        variables: &[Variable],
        controls: Controls,
        context: &Context,
    ) -> Result<Self> {
        let stand_in = |own: &Variable| Variable::at_zero(own.row, THINNING as f64 * own.bound());
        let mut sample: Vec<Variable> = variables.iter().step_by(THINNING).map(stand_in).collect();
        let controls = Controls { tolerance: 0.05, max_steps: variables.len(), ..controls };
        advance(points, &mut sample, controls, context)?;
        let rough = Solution::of(&sample, 0)?;
        let rows: Vec<usize> = variables.iter().map(|own| own.row).collect();
        let decisions = decisions(points, &rough, &rows, context)?;
        let margins =
            variables.iter().zip(decisions).map(|(own, x)| own.bound().signum() * x).collect();
        Ok(Self {
            margins,
            is_soft: bounded_share(sample.iter().map(|own| (own.value, own.bound()))) > 0.5,
        })
    }

    /// Values for a fold's `variables`, and those that are likely to move.
    pub fn start(&self, variables: &[Variable]) -> (Vec<f64>, Vec<usize>) {
        let (margins, slack) = (&self.margins, 1.5 * SLACK);
        // The rows inside the margin go to their bounds, deepest first, while the labels balance.
        let mut inside =
            Vec::from_iter((0..margins.len()).filter(|&i| self.is_soft && margins[i] < 1.0));
        inside.sort_by(|&a, &b| margins[a].total_cmp(&margins[b]));
        let [up, down] = label_totals(inside.iter().map(|&index| &variables[index]));
        let values = fill(variables, &inside, f64::min(up, down));
        let is_likely = |&i: &usize| {
            let is_deep = values[i] == variables[i].bound() && margins[i] < 1.0 - slack;
            variables[i].bound() != 0.0 && margins[i] < 1.0 + slack && !is_deep
        };
        let likely = (0..values.len()).filter(is_likely).collect();
        (values, likely)
    }
}
