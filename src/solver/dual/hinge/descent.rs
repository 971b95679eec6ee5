//! Coordinate descent on the weights, for the squared hinge with an L1 penalty (Yuan et al. 2010).
//!
//! A step takes the whole gradient, which measures the duality gap, and then sweeps over the columns
//! that can move. That is quickest under a heavy penalty. Under a light one it crawls, and Newton's
//! method takes over.

use rustc_hash::FxHashMap;

use super::margins::Label;
use super::{PaddedRows, check_now_and_then};
use crate::error::Result;
use crate::matrix::Sparse;
use crate::runtime::Context;
use crate::solver::dual::{Swept, Visit, sweep_with_revisits};
use crate::solver::newton::FINEST_PROOF;

/// A step ends when a sweep gains this share of what its first one did.
const STEP_REDUCTION: f64 = 1e-3;
/// It ends sooner after this many passes' work, or in the first steps after fewer.
const PASSES_PER_STEP: usize = 20;
/// How far beyond its minimum a coordinate goes.
const OVER_RELAXATION: f64 = 1.4;
/// Rounding has the last word once this many steps have not lowered a gap that is already tiny.
const PATIENCE: usize = 4;

/// Whether the gap falls more slowly than one digit in 15 passes, after as many to get going.
fn is_crawling(gap: f64, passes: usize) -> bool {
    passes as f64 > 15.0 * (1.0 - gap.log10())
}

/// The columns of some [`PaddedRows`], of which the last is the constant.
pub(crate) struct PaddedColumns {
    cells: Sparse<'static>,
    all_rows: Vec<u32>,
    constants: Vec<f64>,
}

impl PaddedColumns {
    pub fn new(sparse: &Sparse, rows: &PaddedRows) -> Self {
        let stored = (0..rows.len()).map(|row| rows.x.stored_row(row));
        Self {
            cells: sparse.transpose_part(stored, 0..sparse.columns()),
            all_rows: (0..rows.len() as u32).collect(),
            constants: vec![rows.constant; rows.len()],
        }
    }

    #[inline]
    fn read(&self, column: usize) -> (&[u32], &[f64]) {
        match column < self.cells.rows() {
            true => self.cells.row(column),
            false => (&self.all_rows, &self.constants),
        }
    }
}

/// A row's label less its score, and its cost. Both are signed, and agree inside the margin.
#[derive(Clone, Copy)]
struct Slack {
    error: f64,
    cost: f64,
}

impl Slack {
    /// Half the second derivative of the row's loss.
    #[inline(always)]
    fn curvature(self) -> f64 {
        // A product, because a branch here is mispredicted half the time.
        self.cost.abs() * f64::from(u8::from(self.error * self.cost > 0.0))
    }
}

pub(crate) struct ColumnDescent<'a> {
    rows: &'a PaddedRows<'a>,
    columns: &'a PaddedColumns,
    context: &'a Context<'a>,
    slacks: Vec<Slack>,
    /// The first column seen with each content. Its copies stay at zero, for the simplest model.
    originals: FxHashMap<(&'a [u32], &'a [u64]), usize>,
    rng: fastrand::Rng,
    pub weights: Vec<f64>,
    pub steps: usize,
}

impl<'a> ColumnDescent<'a> {
    /// Sets `class` against the rest.
    pub fn new(
        (rows, columns): (&'a PaddedRows<'a>, &'a PaddedColumns),
        (class, labels): (usize, &[Label]),
        context: &'a Context<'a>,
    ) -> Self {
        let slack = |label: &Label| {
            let sign = if label.class == class { 1.0 } else { -1.0 };
            Slack { error: sign, cost: sign * label.cost }
        };
        Self {
            rows,
            columns,
            context,
            slacks: labels.iter().map(slack).collect(),
            originals: FxHashMap::default(),
            rng: fastrand::Rng::with_seed(0),
            weights: vec![0.0; rows.width()],
            steps: 0,
        }
    }

    /// Returns whether it reached the optimum. If not, Newton's method should take over.
    pub fn run(&mut self, tolerance: f64, max_steps: usize) -> Result<bool> {
        let (pass, mut work) = (self.rows.len() * (self.rows.x.values_per_row() + 1), 0);
        let (mut least_gap, mut idle) = (f64::INFINITY, 0);
        loop {
            let downhill = self.downhill()?;
            let gap = self.gap(&downhill);
            (least_gap, idle) = if gap < least_gap { (gap, 0) } else { (least_gap, idle + 1) };
            if gap <= tolerance || (gap <= FINEST_PROOF && idle >= PATIENCE) {
                return Ok(true);
            }
            if is_crawling(gap, work / pass) || !gap.is_finite() || self.steps >= max_steps {
                return Ok(false);
            }
            self.steps += 1;
            work += pass + self.step(&downhill, pass * self.steps.min(PASSES_PER_STEP))?;
        }
    }

    /// The loss's negated gradient, from fresh scores, since a proof cannot trust increments.
    fn downhill(&mut self) -> Result<Vec<f64>> {
        let (mut pulls, mut downhill) = (vec![0.0; self.rows.len()], vec![0.0; self.rows.width()]);
        self.rows.score(&self.weights, &mut pulls, self.context)?;
        for (slack, pull) in self.slacks.iter_mut().zip(&mut pulls) {
            slack.error = slack.cost.signum() - *pull;
            *pull = 2.0 * slack.curvature() * slack.error;
        }
        self.rows.combine(&pulls, &mut downhill, self.context)?;
        Ok(downhill)
    }

    /// The relative gap to the rows' slopes, once shrunk until no column's exceeds the penalty.
    fn gap(&self, downhill: &[f64]) -> f64 {
        let (mut loss, mut gain) = (0.0, 0.0);
        for slack in &self.slacks {
            loss += slack.curvature() * slack.error * slack.error;
            gain += 2.0 * slack.curvature() * slack.error.abs();
        }
        let steeper = |steepest: f64, slope: &f64| {
            if slope.abs() > steepest { slope.abs() } else { steepest }
        };
        let share = downhill.iter().fold(1.0, steeper).recip();
        let objective = loss + self.weights.iter().map(|w| w.abs()).sum::<f64>();
        let gap = 1.0 - share * (gain - share * loss) / objective;
        let step = self.steps;
        self.context.progress(format_args!(
            "step {step}, descent: objective {objective:.12e}, gap {gap:.1e}"
        ));
        gap
    }

    /// Sweeps over the columns that can move. Returns the work done, which is about `most` at most.
    fn step(&mut self, downhill: &[f64], most: usize) -> Result<usize> {
        let mut active = Vec::new();
        for (column, slope) in downhill.iter().enumerate() {
            if (self.weights[column] != 0.0 || slope.abs() > 1.0) && !self.is_copy(column) {
                active.push(Visit::first(column));
            }
        }
        let (mut work, mut first_gain) = (0, None);
        while work < most && !active.is_empty() {
            let swept =
                sweep_with_revisits(&mut active, |visits, floor| self.sweep(visits, floor))?;
            work += swept.work;
            if swept.fault <= STEP_REDUCTION * *first_gain.get_or_insert(swept.fault) {
                break;
            }
        }
        Ok(work)
    }

    fn is_copy(&mut self, column: usize) -> bool {
        if self.weights[column] != 0.0 {
            return false;
        }
        let (indices, values) = self.columns.read(column);
        *self.originals.entry((indices, bytemuck::cast_slice(values))).or_insert(column) != column
    }

    /// Updates the columns in a random order, and keeps those that gain more than `floor`.
    fn sweep(&mut self, visits: &mut Vec<Visit>, floor: f64) -> Result<Swept> {
        self.rng.shuffle(visits);
        let mut swept = Swept { work: 0, fault: 0.0 };
        for (turn, visit) in visits.iter_mut().enumerate() {
            check_now_and_then(turn, self.context)?;
            visit.gain = self.update(visit.index);
            swept.work += self.columns.read(visit.index).0.len() + 4;
            swept.fault += visit.gain;
        }
        visits.retain(|visit| visit.gain > floor);
        Ok(swept)
    }

    /// Takes a Newton step along one column, and returns about what that gained.
    fn update(&mut self, column: usize) -> f64 {
        let ((indices, values), weight) = (self.columns.read(column), self.weights[column]);
        let (mut pull, mut curvature) = (0.0, f64::MIN_POSITIVE.sqrt());
        for (&row, &value) in indices.iter().zip(values) {
            let slack = self.slacks[row as usize];
            pull += slack.curvature() * value * slack.error;
            curvature += slack.curvature() * value * value;
        }
        let (pull, length) = (2.0 * pull, 0.5 * OVER_RELAXATION / curvature);
        let mut change = match weight + length * pull {
            far if far.abs() > length => length * (pull - far.signum()),
            _ => -weight,
        };
        // Rows that come inside the margin add a loss that the step did not foresee.
        let mut applied = 0.0;
        while change != applied && change.is_finite() {
            let mut unforeseen = 0.0;
            for (&row, &value) in indices.iter().zip(values) {
                let slack = &mut self.slacks[row as usize];
                let before = Slack { error: slack.error + applied * value, ..*slack };
                slack.error = before.error - change * value;
                let entered = (slack.curvature() - before.curvature()).max(0.0);
                unforeseen += entered * slack.error * slack.error;
            }
            applied = change;
            let fall =
                change * (pull - curvature * change) + (weight.abs() - (weight + change).abs());
            if unforeseen > fall.max(0.0) {
                change *= 0.5;
            }
        }
        self.weights[column] += applied;
        curvature * applied * applied
    }
}
