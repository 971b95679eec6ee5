//! Regularisation paths on cross-validation folds, without copying any rows.

use super::fit::LogisticRegression;
use super::log_loss;
use super::params::{LogisticParams, PerColumn};
use crate::error::{Error, Result};
use crate::matrix::Dataset;
use crate::runtime::{Context, thread_limit};
use crate::solver::plan::{LossKind, Reduction, Size, plan};
use crate::solver::sums::LocalRows;
use crate::solver::{Design, Problem, RowProducts};
use crate::solver::{Intercept, Shortcut};

pub(crate) struct Fold<'a> {
    pub train: &'a [usize],
    pub test: &'a [usize],
}

#[cfg_attr(not(feature = "python"), expect(dead_code, reason = "only Python asks for it"))]
pub(crate) struct PathPoint {
    pub fit: LogisticRegression,
    /// The mean log loss on the fold's test rows.
    pub test_loss: f64,
}

/// Fits `settings` in order on each fold, each from the one before. They must agree on the
/// intercept. `scoring` is `training` with the weights that the test rows should have.
#[cfg_attr(not(feature = "python"), expect(dead_code, reason = "only Python asks for it"))]
pub(crate) fn cross_validate(
    training: &Dataset,
    scoring: &Dataset,
    folds: &[Fold],
    settings: &[LogisticParams],
    columns: &PerColumn,
    context: &Context,
) -> Result<Vec<Vec<PathPoint>>> {
    for rows in folds.iter().flat_map(|fold| [fold.train, fold.test]) {
        let last = rows
            .iter()
            .copied()
            .max()
            .ok_or(Error::Empty { rows: 0, columns: training.n_features() })?;
        if last >= training.rows() {
            let requirement = "below the number of rows";
            return Err(Error::Parameter {
                name: "a row in a fold",
                requirement,
                value: last as f64,
            });
        }
    }
    let intercept = settings.first().copied().unwrap_or_default().intercept;
    let (quiet, loss) = (context.quiet(), log_loss(training.n_classes()));
    let Some(largest) = folds.iter().max_by_key(|fold| fold.train.len()) else {
        return Ok(Vec::new());
    };
    let size =
        Size::of(&training.x.select(largest.train), loss.scores(), intercept != Intercept::Absent);
    let (at_once, mut products, mut last_plan) = (folds.len().min(thread_limit()), None, None);
    // Each fold leaves its fits, and needs two more copies of them and its list of rows on the way.
    let results = (folds.len() + 2 * at_once) * settings.len() * size.parameters();
    for own in settings.iter().map(|params| params.settings(columns)) {
        let plan = plan(&own.shape(size, LossKind::Log), Shortcut::is_on);
        if last_plan.replace(plan) != Some(plan) {
            context.progress(format_args!("{plan}"));
            size.ensure_memory_for(plan, at_once, results + 3 * at_once * size.rows)?;
        }
        if plan.reduction == Some(Reduction::RowSpace) && products.is_none() {
            products = Some(RowProducts::of(&training.x, &own, context)?);
        }
    }
    context.map(true, folds.iter().enumerate(), |(number, fold)| {
        let test = scoring.select(fold.test);
        let test_weight: f64 = test.class_totals().iter().sum();
        let train = training.select(fold.train);
        Problem::with_data(&train, &*loss, intercept, &quiet, |problem| {
            problem.reductions.row_products.clone_from(&products);
            // The test rows are not in the copy in which a sparse matrix was centred.
            let design = match problem.design {
                design if design.is_sparse => &Design::unscaled(&test.x, design.scores, intercept),
                design => design,
            };
            let solve = |params: &LogisticParams| {
                problem.solve(&params.settings(columns), None).map(LogisticRegression::of)
            };
            let fits: Vec<LogisticRegression> =
                settings.iter().map(solve).collect::<Result<_>>()?;
            let points: Vec<Vec<f64>> =
                fits.iter().map(|fit| design.to_point(&fit.model)).collect();
            let losses = LocalRows::new(test, design, &*loss, context).losses(&points)?;
            // Columns without a coefficient may not have been read.
            test.x.ensure_finite(0..test.rows(), false)?;
            if !losses.iter().all(|loss| loss.is_finite()) {
                return Err(Error::Overflow { what: "the loss on a test fold" });
            }
            let score = |((fit, loss), params): ((_, f64), &LogisticParams)| {
                let test_loss = if test_weight > 0.0 { loss / test_weight } else { 0.0 };
                context.progress(format_args!(
                    "fold {} of {}: C = {:.4e}, l1_ratio = {}, test log loss {test_loss:.6}",
                    number + 1,
                    folds.len(),
                    params.c,
                    params.l1_ratio
                ));
                PathPoint { fit, test_loss }
            };
            Ok(fits.into_iter().zip(losses).zip(settings).map(score).collect())
        })
    })
}
