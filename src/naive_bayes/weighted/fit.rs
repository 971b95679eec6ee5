//! Two rounds of regression, and the tables that they add up to.
//!
//! The first round weighs each column's densities. The second adds corrections and a trend for
//! each column, from what the first got wrong, and weighs all the terms again. On the two-class
//! tuning tables of `benches/quality.py`, it lowers the log loss by 4 % on average.

use super::levels::Levels;
use super::model::{Tables, WeightedNb};
use super::observations::observations;
use super::regression;
use super::rows::LabelledRows;
use super::shared_slopes::SharedSlopes;
use super::sparsity;
use super::terms::{Column, Term};
use crate::error::{Error, Result, ensure_parameter, ensure_positive};
use crate::linalg::{add_scaled, transposed};
use crate::matrix::Dataset;
use crate::memory::{ensure_memory, zeros};
use crate::runtime::{Context, is_worth_threads};

/// No cell multiplies the odds between two classes by more than this.
const GREATEST_ODDS: f64 = 1e4;
/// A weight is measured against at least this strength, so that it is finite for flat densities.
const LEAST_STRENGTH: f64 = 0.01;
/// A trend's strength at a slope of 1, in typical columns. At half this, a wide table lost 5 %.
const TREND_STRENGTH: f64 = 2.0;

/// The settings of [`WeightedNb`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct WeightedNbParams {
    /// The columns whose values name categories, and so have no order.
    pub categorical: Vec<usize>,
    /// A multiplier for the bandwidth.
    pub adjust: f64,
}

impl Default for WeightedNbParams {
    fn default() -> Self {
        Self { categorical: Vec::new(), adjust: 1.0 }
    }
}

impl WeightedNb<'static> {
    /// Fits the model. A NaN cell is a gap, which is evidence like any other value.
    pub fn fit(data: &Dataset, params: &WeightedNbParams, context: &Context) -> Result<Self> {
        ensure_positive("adjust", params.adjust)?;
        let mut is_categorical = vec![false; data.n_features()];
        for &column in &params.categorical {
            let exists = column < data.n_features();
            ensure_parameter("a categorical column", "a column of X", column as f64, exists)?;
            is_categorical[column] = true;
        }
        data.x.ensure_finite(0..data.rows(), true)?;
        let present = data.class_totals().iter().filter(|&&total| total > 0.0).count();
        let scores = present.checked_sub(1).ok_or(Error::NoWeight)?;
        let counted = data.weighted_rows();
        let data = &counted.as_ref().map_or(*data, |rows| data.select(rows));
        // Four terms and a level for each cell, and each row's probabilities and derivatives.
        let words_per_row = (4 * scores + 1) * data.n_features() + 3 * present;
        ensure_memory("a table of rows by columns by classes", &[data.rows(), words_per_row])?;

        let threaded = is_worth_threads(20 * data.rows() * words_per_row);
        let levels = context.map(threaded, 0..data.n_features(), |column| {
            Levels::new(data, column, is_categorical[column], context)
        })?;
        let rows = LabelledRows::new(data, &observations(data, &levels, context)?);
        let level_count = levels.iter().map(Levels::len).sum();
        ensure_memory("a table of levels by classes", &[6, level_count, data.n_classes()])?;
        // Scott's rule, for scores whose standard deviation is 1.
        let bandwidth = params.adjust * 1.06 * rows.size.powf(-0.2);
        let columns: Vec<Column> =
            levels.iter().map(|levels| Column { levels, rows: &rows, bandwidth }).collect();
        let learnt = match rows.n_classes() {
            1 => Learnt::nothing(columns.len()),
            _ => Learnt::fit(&columns, &rows, threaded, context)?,
        };
        Self::new(learnt.into_tables(&levels, is_categorical, &rows, data.n_classes()))
    }
}

/// The model in log odds against the first class.
struct Learnt {
    intercepts: Vec<f64>,
    weights: Vec<f64>,
    /// Each column's scores by class and level, with its weight multiplied in.
    effects: Vec<Vec<f64>>,
}

impl Learnt {
    fn nothing(columns: usize) -> Self {
        Self { intercepts: vec![], weights: vec![0.0; columns], effects: vec![vec![]; columns] }
    }

    fn fit(
        columns: &[Column],
        rows: &LabelledRows,
        threaded: bool,
        context: &Context,
    ) -> Result<Self> {
        let (count, len) = (columns.len(), rows.len() * rows.n_scores());
        let mut kinds = vec![Term::Densities; count];
        kinds.extend(columns.iter().flat_map(|column| column.later_terms()));
        let mut terms = zeros(kinds.len() * len);
        let (first_terms, mut later_terms) = terms.split_at_mut(count * len);

        let (indicators, items) =
            (rows.indicators(), first_terms.chunks_exact_mut(len).zip(columns));
        let densities = context
            .map(threaded, items, move |(out, column)| Ok(column.densities(&indicators, out)))?;
        let strengths: Vec<f64> = (0..count).map(|j| columns[j].strength(&densities[j])).collect();
        let prior = rows.shares[1..].iter().map(|share| share.ln() - rows.shares[0].ln());
        let lasso = sparsity::lasso(first_terms, rows, regression::RIDGE);
        let mut loss = SharedSlopes { terms: first_terms, rows, context };
        let first = regression::fit(&mut loss, &kinds[..count], lasso, &Vec::from_iter(prior))?;
        let derivatives = rows.derivatives(&loss.probabilities(&first)?);

        // A trend is measured by how strong the columns have proved so far, so noise gets none.
        let squares = first.iter().zip(&strengths).map(|(slope, size)| (slope * size).powi(2));
        let strength = TREND_STRENGTH * (squares.sum::<f64>() / count as f64).sqrt();
        let items = columns.iter().map(|column| {
            let out = later_terms.split_off_mut(..column.later_terms().len() * len);
            (out.unwrap_or_default(), column)
        });
        let corrections = context.map(threaded, items, move |(out, column)| {
            Ok(column.corrections(&derivatives, strength, out))
        })?;
        let mut loss = SharedSlopes { terms: &terms, rows, context };
        let mut slopes = regression::fit(&mut loss, &kinds, lasso, &first)?;
        let intercepts = slopes.split_off(kinds.len());

        let (mut effects, mut later_slopes) = (densities, slopes[count..].iter());
        for ((effect, slope), tables) in effects.iter_mut().zip(&slopes).zip(corrections) {
            effect.iter_mut().for_each(|score| *score *= slope);
            for (table, &slope) in tables.iter().zip(&mut later_slopes) {
                add_scaled(effect, slope, table);
            }
            limit_odds(effect, rows.n_scores());
        }
        let weight = |j: usize| columns[j].strength(&effects[j]) / strengths[j].max(LEAST_STRENGTH);
        Ok(Self { intercepts, weights: (0..count).map(weight).collect(), effects })
    }

    fn into_tables(
        self,
        levels: &[Levels],
        is_categorical: Vec<bool>,
        rows: &LabelledRows,
        classes: usize,
    ) -> Tables<'static> {
        // Scores that add up to zero treat all classes alike.
        let write_centred = |scores: &[f64], divisor: f64, out: &mut [f64]| {
            let mean = scores.iter().sum::<f64>() / rows.n_classes() as f64;
            for (&class, score) in rows.present.iter().zip([0.0].iter().chain(scores)) {
                out[class] = (score - mean) / divisor;
            }
        };
        let mut intercepts = vec![f64::NEG_INFINITY; classes];
        write_centred(&self.intercepts, 1.0, &mut intercepts);
        let (mut evidence, mut starts) = (Vec::new(), vec![0]);
        for ((levels, effect), &weight) in levels.iter().zip(&self.effects).zip(&self.weights) {
            let mut table = vec![0.0; levels.len() * classes];
            if weight > 0.0 {
                let by_level = transposed(effect, rows.n_scores());
                let pairs = by_level.chunks(rows.n_scores()).zip(table.chunks_mut(classes));
                pairs.for_each(|(scores, out)| write_centred(scores, weight, out));
            }
            evidence.extend(table);
            starts.push(evidence.len() / classes);
        }
        Tables {
            intercepts: intercepts.into(),
            weights: self.weights.into(),
            is_categorical: is_categorical.into(),
            starts: starts.into(),
            knots: levels.iter().flat_map(|levels| &levels.knots).copied().collect(),
            shares: levels.iter().flat_map(|levels| &levels.shares).copied().collect(),
            evidence: evidence.into(),
        }
    }
}

/// At each level, raises the classes that trail the best by more than [`GREATEST_ODDS`].
fn limit_odds(effect: &mut [f64], scores: usize) {
    let levels = effect.len() / scores;
    for level in 0..levels {
        let best = effect[level..].iter().step_by(levels).copied().fold(0.0, f64::max);
        let least = best - GREATEST_ODDS.ln();
        for score in effect[level..].iter_mut().step_by(levels) {
            *score = score.max(least) - least.max(0.0);
        }
    }
}
