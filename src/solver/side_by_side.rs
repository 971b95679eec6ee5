//! Fits of the same rows to several labellings, as of a document's tags. They share their sweeps,
//! and each then goes on alone, to its own certificate.

use super::dual::smooth::{Labellings, sweep_slopes};
use super::loss::RowLoss;
use super::null_model::NullModel;
use super::plan::{Shape, Size, plan};
use super::{Design, Fit, Intercept, Problem, Settings, Shortcut};
use crate::error::{Result, ensure_two_classes};
use crate::matrix::Dataset;
use crate::runtime::Context;

/// `each` has the same rows, and no offsets.
pub(crate) fn fit_side_by_side(
    each: &[Dataset],
    loss: &dyn RowLoss,
    intercept: Intercept,
    settings: &Settings,
    context: &Context,
) -> Result<Vec<Fit>> {
    let Some(Dataset { x, .. }) = each.first() else { return Ok(Vec::new()) };
    let (design, mut starts) = (Design::unscaled(x, loss.scores(), intercept), Vec::new());
    for totals in each.iter().map(Dataset::class_totals) {
        ensure_two_classes(totals.iter().copied())?;
        let null = NullModel::new(&design, loss, &totals, None)?;
        starts.extend(null.intercepts(&design));
    }
    settings.check(x.columns())?;
    let size = design.size(x);
    let plan = plan(
        &Shape { labellings: each.len(), ..settings.shape(size, loss.kind()) },
        Shortcut::is_on,
    );
    let mut swept = Vec::from_iter(each.iter().map(|_| None));
    if plan.sweeps {
        Size { scores: starts.len(), ..size }.ensure_memory_for(plan, 1, 0)?;
        let labellings = Labellings { each, loss, intercept, starts: &starts };
        swept = sweep_slopes(labellings, settings, context)?.into_iter().map(Some).collect();
    }
    context.map(true, each.iter().zip(swept), |(data, swept)| {
        Problem::with_data(data, loss, intercept, context, |problem| {
            problem.swept = swept;
            problem.fit(settings, None)
        })
    })
}
