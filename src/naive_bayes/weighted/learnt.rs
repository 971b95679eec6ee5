//! Rounds of regression, and the effects that they add up to.
//!
//! The first round weighs each column's densities. The second adds corrections and a trend for
//! each column, from what the first got wrong, and weighs all the terms again. A third makes the
//! trends steeper, if they say much more together than apart. If some column's levels are then still
//! plainly wrong, as where a class begins abruptly, further rounds correct them one by one.

use super::differences;
use super::regression;
use super::rows::LabelledRows;
use super::shared_slopes::SharedSlopes;
use super::sharpening;
use super::sparsity;
use super::terms::{Column, Term};
use crate::error::Result;
use crate::linalg::add_scaled;
use crate::memory::{ensure_memory, zeros};
use crate::runtime::Context;

/// A trend's strength at a slope of 1, in typical columns. Weaker trends cost wide tables.
const TREND_STRENGTH: f64 = 2.0;
const MOST_LATE_ROUNDS: usize = 3;
/// A late round costs a whole regression, so it must promise this share of the errors.
const LEAST_GAIN: f64 = 0.1;

/// The model in log odds against the first class.
pub(super) struct Learnt {
    pub intercepts: Vec<f64>,
    /// Each column's scores by class and level.
    pub effects: Vec<Vec<f64>>,
    /// The strength of each column's densities, which is what a weight of 1 means.
    pub plain_strengths: Vec<f64>,
    /// How many terms have a slope.
    pub slopes: usize,
    /// The [`LabelledRows::derivatives`] of the last round, with each row left out.
    pub derivatives: Vec<f64>,
}

impl Learnt {
    pub fn fit(
        columns: &[Column],
        rows: &LabelledRows,
        threaded: bool,
        context: &Context,
    ) -> Result<Self> {
        let (count, len) = (columns.len(), rows.len() * rows.n_scores());
        let mut kinds = Vec::from_iter((0..count).map(|j| (j, Term::Densities)));
        for (j, column) in columns.iter().enumerate() {
            kinds.extend(column.later_terms().iter().map(|&kind| (j, kind)));
        }
        ensure_room(kinds.len(), rows)?;
        let mut terms = zeros(kinds.len() * len);
        let (first_terms, mut later_terms) = terms.split_at_mut(count * len);

        let (indicators, items) =
            (rows.indicators(), first_terms.chunks_exact_mut(len).zip(columns));
        let densities = context
            .map(threaded, items, move |(out, column)| Ok(column.densities(&indicators, out)))?;
        let strengths: Vec<f64> = (0..count).map(|j| columns[j].strength(&densities[j])).collect();
        let lasso = sparsity::lasso(first_terms, rows, regression::RIDGE);
        let weigh = |terms: &[f64], kinds: &[(usize, Term)], start: &[f64]| -> Result<_> {
            let mut loss = SharedSlopes { terms, rows, context };
            let point = regression::fit(&mut loss, kinds, lasso, start)?;
            let derivatives = rows.derivatives(&loss.probabilities(&point)?);
            Ok((point, derivatives))
        };
        let (mut point, mut derivatives) = weigh(first_terms, &kinds[..count], &rows.log_odds())?;

        // A trend is measured by how strong the columns have proved so far, so noise gets none.
        let squares = point.iter().zip(&strengths).map(|(slope, size)| (slope * size).powi(2));
        let strength = TREND_STRENGTH * (squares.sum::<f64>() / count as f64).sqrt();
        let items = columns.iter().map(|column| {
            let out = later_terms.split_off_mut(..column.later_terms().len() * len);
            (out.unwrap_or_default(), column)
        });
        let corrections = context.map(threaded, items, move |(out, column)| {
            Ok(column.corrections(&derivatives, strength, out))
        })?;
        let mut tables =
            Vec::from_iter(densities.into_iter().chain(corrections.into_iter().flatten()));
        (point, derivatives) = weigh(&terms, &kinds, &point)?;

        let trends = Vec::from_iter((0..kinds.len()).filter(|&term| kinds[term].1 == Term::Trend));
        let ordered = Vec::from_iter(trends.iter().map(|&term| columns[kinds[term].0]));
        if let Some(steps) = differences::steps(&ordered, &derivatives, context)? {
            for ((&term, column), steps) in trends.iter().zip(ordered).zip(steps) {
                let (table, line) = (&mut tables[term], column.line());
                for (scores, step) in table.chunks_exact_mut(line.len()).zip(steps) {
                    scores.iter_mut().for_each(|score| *score *= point[term]);
                    add_scaled(scores, step, &line);
                }
                column.read(table, &mut terms[term * len..][..len]);
                point[term] = 1.0;
            }
            (point, derivatives) = weigh(&terms, &kinds, &point)?;
        }

        for _ in 0..MOST_LATE_ROUNDS {
            let least = LEAST_GAIN * rows.errors(&derivatives);
            let gains =
                context.map(threaded, columns.iter(), |own| Ok(own.gain(&derivatives, least)))?;
            let worthy = gains.into_iter().enumerate().filter_map(|(j, own)| Some((j, own?)));
            let Some((best, (_, scope))) = worthy.max_by(|a, b| a.1.0.total_cmp(&b.1.0)) else {
                break;
            };
            ensure_room(kinds.len() + 1, rows)?;
            terms.reserve_exact(len);
            terms.resize(terms.len() + len, 0.0);
            let out = &mut terms[kinds.len() * len..];
            tables.push(columns[best].by_level(&derivatives, scope, out));
            kinds.push((best, Term::ByLevel));
            (point, derivatives) = weigh(&terms, &kinds, &point)?;
        }

        let slopes = regression::active(&point[..kinds.len()]).count();
        if rows.n_classes() > 2 && rows.are_few() {
            let mut loss = SharedSlopes { terms: &terms, rows, context };
            let factor = sharpening::factor(&mut loss, &kinds, &point)?;
            point.iter_mut().for_each(|own| *own *= factor);
            add_scaled(&mut point[kinds.len()..], 1.0 - factor, &rows.log_odds());
            derivatives = rows.derivatives(&loss.probabilities(&point)?);
        }

        let empty = |column: &Column| vec![0.0; column.levels.len() * rows.n_scores()];
        let mut effects = Vec::from_iter(columns.iter().map(empty));
        for ((table, &(column, _)), &slope) in tables.iter().zip(&kinds).zip(&point) {
            add_scaled(&mut effects[column], slope, table);
        }
        let intercepts = point.split_off(kinds.len());
        Ok(Self { intercepts, effects, plain_strengths: strengths, slopes, derivatives })
    }

    /// The model of a single class.
    pub fn nothing(columns: usize) -> Self {
        let (effects, plain_strengths) = (vec![vec![]; columns], vec![0.0; columns]);
        Self { intercepts: vec![], effects, plain_strengths, slopes: 0, derivatives: vec![] }
    }

    /// Keeps only this share of the way from the class shares to the model's scores.
    pub fn weaken(&mut self, share: f64, rows: &LabelledRows) {
        let scores = self.effects.iter_mut().flatten().chain(&mut self.intercepts);
        scores.for_each(|score| *score *= share);
        add_scaled(&mut self.intercepts, 1.0 - share, &rows.log_odds());
    }

    /// Writes a training row's probability of each class that has any weight.
    pub fn chances(&self, columns: &[Column], row: usize, out: &mut [f64]) {
        out[0] = 0.0;
        out[1..].copy_from_slice(&self.intercepts);
        for (Column { levels, .. }, effect) in columns.iter().zip(&self.effects) {
            let scores = effect.iter().skip(levels.of_row[row] as usize).step_by(levels.len());
            out[1..].iter_mut().zip(scores).for_each(|(sum, score)| *sum += score);
        }
        let best = out.iter().copied().fold(0.0, f64::max);
        out.iter_mut().for_each(|score| *score = (*score - best).exp());
        let sum: f64 = out.iter().sum();
        out.iter_mut().for_each(|chance| *chance /= sum);
    }
}

/// Asks for the memory of so many terms, and of each row's probabilities and derivatives.
pub(super) fn ensure_room(terms: usize, rows: &LabelledRows) -> Result<()> {
    let words_per_row = terms * rows.n_scores() + 5 * rows.n_classes() + 4;
    ensure_memory("a table of rows by columns by classes", &[rows.len(), words_per_row])
}
