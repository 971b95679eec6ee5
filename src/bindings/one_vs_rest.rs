//! What a model for each label needs: room for them all, and their scores in one product.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use numpy::PyArrayMethods;
use pyo3::prelude::*;

use super::answer::answer;
use super::arrays::{Input, flat};
use super::call::run;
use super::model::{Kind, Model};
use crate::leads::{Lead, Leads};
use crate::matrix::Tidiness;
use crate::memory::ensure_memory;
use crate::response::Response;
use crate::{CountNb, Matrix};

#[pyfunction]
pub fn ensure_room_for_labels(labels: usize, numbers_each: usize) -> PyResult<()> {
    Ok(ensure_memory("a model for each label", &[labels, numbers_each])?)
}

/// The lead of each two-class model's second class, shaped (rows, models).
///
/// It is `None` unless all are linear in the same cells, and every product is finite. Each model's
/// own prediction then gives the answer, or the error.
#[pyfunction]
pub fn score_leads<'py>(
    py: Python<'py>,
    models: Vec<PyRef<Model>>,
    x: Input,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (mut holder, tidiness) = (None, models.iter().map(|model| model.tidiness).max());
    let x = x.view_as(&mut holder, tidiness.unwrap_or(Tidiness::AsStored))?;
    let lent = models.iter().map(|model| match &model.kind {
        Kind::Linear { coefficients: table, .. }
        | Kind::Multinomial { log_probabilities: table, .. } => {
            table.bind(py).try_readonly().map(Some)
        }
        _ => Ok(None),
    });
    let lent = lent.collect::<Result<Vec<_>, _>>()?;
    let (mut leads, mut multinomial, mut counting) = (Vec::new(), Vec::new(), Vec::new());
    for (model, table) in models.iter().zip(&lent) {
        let second = table.as_ref().map_or(Ok(&[][..]), flat)?;
        match &model.kind {
            Kind::Linear { intercepts, .. } => match **intercepts {
                [intercept] if intercept.is_finite() && second.len() == x.columns() => {
                    leads.push(Lead { first: None, second, intercept });
                }
                _ => return Ok(None),
            },
            Kind::Multinomial { family, log_priors, .. } => {
                multinomial.push(CountNb::new(*family, second.into(), log_priors.into(), &[])?);
            }
            Kind::Counts(model) => counting.push(model),
            _ => return Ok(None),
        }
    }
    if ![leads.len(), multinomial.len(), counting.len()].contains(&models.len().max(1)) {
        return Ok(None);
    }
    let counting = Vec::from_iter(counting.into_iter().chain(&multinomial));
    for model in &counting {
        match model.lead(&x)? {
            Some(lead) if model.reads_cells_as(counting[0]) => leads.push(lead),
            _ => return Ok(None),
        }
    }

    let (reader, is_finite) = (counting.first().copied(), AtomicBool::new(true));
    let is_sparse = reader.map_or(x.sparse().is_some(), |reader| reader.has_sparse_amounts(&x));
    let scores = answer(py, Response::Scores, [x.rows(), leads.len()], |out| {
        run(py, |context| {
            let leads = Leads::new(&leads, &x, is_sparse, context)?;
            leads.workload.run(out, context, |rows, out, scratch| {
                let mut score = |amounts: &Matrix, rows: Range<usize>| {
                    if !leads.score(amounts, rows, out, scratch) {
                        is_finite.store(false, Relaxed);
                    }
                    Ok(())
                };
                match reader {
                    Some(reader) => reader.with_amounts(&x, rows, x.sparse().is_some(), score),
                    None => score(&x, rows),
                }
            })
        })
    })?;
    Ok(is_finite.into_inner().then_some(scores))
}
