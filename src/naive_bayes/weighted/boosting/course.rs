//! Which tables are boosted, in which order, and when to stop.

use std::collections::BTreeMap;

use super::super::axis::Axis;
use super::super::learnt::Learnt;
use super::super::observations::Observations;
use super::super::rows::LabelledRows;
use super::super::terms::Column;
use super::deal::Deal;
use super::fold::Fold;
use super::steps::{Grid, Stepper};
use crate::error::Result;
use crate::linalg::add_scaled;
use crate::memory::ensure_memory;
use crate::runtime::{Context, is_worth_threads};

pub(super) const MOST_PASSES: usize = 20;
const MOST_COLUMN_PASSES: usize = 10;
/// The share of the regression's evidence from which the columns are refined.
const KEPT_EVIDENCE: f64 = 0.75;
/// A table rests when a step would gain less.
const LEAST_STEP: Gain = Gain { nats: 0.1, share: 1e-4 };
/// Boosting ends when a pass gains less than this share of the loss.
const LEAST_PASS_GAIN: f64 = 0.002;

/// A gain that is large enough both to be believed, and to matter beside the whole loss.
pub(super) struct Gain {
    pub nats: f64,
    pub share: f64,
}

impl Gain {
    pub fn at(&self, loss: f64) -> f64 {
        self.nats.max(self.share * loss)
    }
}

/// What boosting has added to the scores.
#[derive(Clone, Default)]
pub(super) struct Found {
    /// By cell and class, for each pair, and for each column as a pair with itself.
    pub tables: BTreeMap<[usize; 2], Vec<f64>>,
    /// For each class, or none. Tables rest before the classes' totals are quite right.
    pub offsets: Vec<f64>,
}

pub(super) struct Course<'a> {
    pub columns: &'a [Column<'a>],
    pub axes: &'a [Axis],
    pub context: &'a Context<'a>,
    /// The columns that vary, in an order that does not depend on the caller's.
    pub order: Vec<usize>,
    /// The regression's left-out probabilities, by group of identical rows and class.
    chances: Vec<f64>,
    pub stepper: Stepper,
    pub found: Found,
    /// The left-out log loss after the last pass.
    pub loss: f64,
    /// How many steps have been taken.
    pub steps: usize,
}

impl<'a> Course<'a> {
    pub fn new(
        learnt: &Learnt,
        columns: &'a [Column],
        axes: &'a [Axis],
        observations: &Observations,
        context: &'a Context,
    ) -> Result<Self> {
        let rows = columns[0].rows;
        let Deal { hands, order } = Deal::new(columns, observations, context)?;
        let dealt = hands.iter().map(Vec::len).sum();
        ensure_memory(
            "a table of rows by classes by folds",
            &[dealt, 10 * rows.n_classes() + columns.len() / 2 + 4],
        )?;
        let widest = axes.iter().map(|axis| axis.len).max().unwrap_or(0);
        ensure_memory(
            "a pair's table by classes by folds",
            &[widest, widest, rows.n_classes(), 72],
        )?;
        let threaded = is_worth_threads(4 * dealt * columns.len());
        let bins = context.map(threaded, columns.iter().zip(axes), |(column, axis)| {
            Ok(column.levels.of_row.iter().map(|&level| axis.of_level[level as usize]).collect())
        })?;
        let folds = context.map(threaded, hands.into_iter().enumerate(), |(index, hands)| {
            Ok(Fold::new(index, hands, rows, &bins))
        })?;
        let (chances, stepper) = (
            chances_by_group(rows, &learnt.derivatives, observations.group_of_row()),
            Stepper::new(folds),
        );
        let mut course = Self {
            columns,
            axes,
            context,
            order,
            chances,
            stepper,
            found: Found::default(),
            loss: 0.0,
            steps: 0,
        };
        course.restart(1.0);
        Ok(course)
    }

    /// Forgets all steps, and starts from this share of the regression's evidence.
    fn restart(&mut self, share: f64) {
        let shares = &self.columns[0].rows.shares;
        let weaken = |(&chance, &prior): (&f64, &f64)| prior * (chance / prior).powf(share);
        let weakened = (share < 1.0)
            .then(|| Vec::from_iter(self.chances.iter().zip(shares.iter().cycle()).map(weaken)));
        for fold in &mut self.stepper.folds {
            fold.start(weakened.as_ref().unwrap_or(&self.chances));
        }
        (self.found, self.loss) = (Found::default(), self.stepper.loss());
    }

    /// With many classes, slopes that they share leave much that a column alone can still say.
    ///
    /// The regression has seen every fold, so that no step on a column would seem to gain. Part of
    /// its evidence is therefore taken back, and learnt again.
    pub fn refine_columns(&mut self, learnt: &mut Learnt) -> Result<()> {
        // Akaike's allowance, since the slopes were fitted to these very scores.
        let to_beat = self.loss + learnt.slopes as f64;
        self.restart(KEPT_EVIDENCE);
        for _ in 0..MOST_COLUMN_PASSES {
            if !self.pass(&mut self.order.iter().map(|&column| [column; 2]).collect())? {
                break;
            }
        }
        if self.loss < to_beat {
            learnt.weaken(KEPT_EVIDENCE, self.columns[0].rows);
            self.found.offsets = self.stepper.offsets();
        } else {
            self.restart(1.0);
        }
        Ok(())
    }

    pub fn fit_listed(&mut self, listed: &[[usize; 2]]) -> Result<()> {
        let varies = |&column: &usize| self.columns[column].levels.held() > 1;
        let mut awake =
            Vec::from_iter(listed.iter().copied().filter(|pair| pair.iter().all(varies)));
        for _ in 0..MOST_PASSES {
            if !self.pass(&mut awake)? {
                break;
            }
        }
        self.found.offsets = self.stepper.offsets();
        Ok(())
    }

    /// Steps on each table that is `awake`, and returns whether another pass is worth its time.
    pub fn pass(&mut self, awake: &mut Vec<[usize; 2]>) -> Result<bool> {
        let least = LEAST_STEP.at(self.loss);
        for table in std::mem::take(awake) {
            if self.step(table, least)? {
                awake.push(table);
            }
        }
        let before = std::mem::replace(&mut self.loss, self.stepper.loss());
        Ok(before - self.loss > LEAST_PASS_GAIN * before)
    }

    /// Steps on a table if that promises to gain more than `least`, and returns whether it did.
    pub fn step(&mut self, [a, b]: [usize; 2], least: f64) -> Result<bool> {
        let table = [a.min(b), a.max(b)];
        let (grid, adjust) = (Grid::new(table, self.axes), self.columns[0].smoother.adjust);
        let Some(step) = self.stepper.step(grid, least, adjust, self.context)? else {
            return Ok(false);
        };
        // The table is copied twice on its way into the model.
        ensure_memory("the pairs' tables", &[3 * (self.found.tables.len() + 1), step.len()])?;
        let total = self.found.tables.entry(table).or_insert_with(|| vec![0.0; step.len()]);
        add_scaled(total, 1.0, &step);
        self.steps += 1;
        Ok(true)
    }
}

/// The left-out probability of each class, as a mean over each group of identical rows.
fn chances_by_group(rows: &LabelledRows, derivatives: &[f64], group_of_row: &[usize]) -> Vec<f64> {
    let (width, groups) = (rows.n_classes(), group_of_row.iter().max().map_or(0, |last| last + 1));
    let mut chances = vec![0.0; groups * width];
    for (class, residuals) in derivatives.chunks_exact(rows.len()).take(width).enumerate() {
        for (row, residual) in residuals.iter().enumerate() {
            let chance = f64::from(rows.classes[row] as usize == class) - residual;
            chances[group_of_row[row] * width + class] += rows.weights[row] * chance;
        }
    }
    for own in chances.chunks_exact_mut(width) {
        let total: f64 = own.iter().sum();
        // A residual can hold no smaller chance of the row's own class.
        own.iter_mut().for_each(|chance| *chance = (*chance / total).max(f64::EPSILON));
    }
    chances
}
