//! An interior-point method for the linear kernel, which minds the scale of neither rows nor columns.
//!
//! A row's margin is `1 + excess - shortfall`, and its cost is `multiplier + spare`, all positive.
//! On the central path, `multiplier · excess` and `spare · shortfall` equal the barrier's weight.
//! Newton's method finds a point on that path, and Mehrotra's (1992) steps follow it to the optimum.
//! Ferris and Munson (2002) describe the reduction to one [`system`] in the plane alone.

mod axes;
mod system;

use self::axes::Axes;
use self::system::Solver;
use crate::error::{Error, Result};
use crate::linalg::{add_scaled, dot};
use crate::matrix::Matrix;
use crate::memory::ensure_memory;
use crate::runtime::Context;

pub(super) use self::system::MOST_FACTORED;

/// Most tables take under 40 steps, and a far cell adds about two for each of its digits.
const MOST_STEPS: usize = 400;
/// Stands in for an infinite cost.
const MOST_COST: f64 = 1e20;
/// A row whose margin is this near to 1 may keep a multiplier that is not at a bound.
const ON_MARGIN: f64 = 1e-6;

/// A plane, and multipliers whose combination of the rows is that plane but for rounding.
pub(super) struct Found {
    pub plane: Vec<f64>,
    /// Signed by their labels.
    pub values: Vec<f64>,
}

/// Seeks the optimum for rows whose `bounds` are signed by their labels, and counts its steps.
///
/// The caller must check the margins.
pub(super) fn solve(
    x: Matrix,
    bounds: &[f64],
    (tolerance, max_steps): (f64, usize),
    context: &Context,
) -> Result<(Option<Found>, usize)> {
    let axes = Axes::new(x, bounds, context)?;
    ensure_memory("the interior-point method", &[20, x.rows() + x.columns()])?;
    let mut path = Path::new(&axes, bounds, context);
    let (mut found, mut steps) = (None, 0);
    while steps < max_steps.min(MOST_STEPS) {
        match path.step() {
            Ok(true) => steps += 1,
            Ok(false) | Err(Error::Overflow { .. }) => break,
            Err(error) => return Err(error),
        }
        if let Some(multipliers) = path.settled_multipliers(ON_MARGIN.min(tolerance / 8.0)) {
            let values =
                multipliers.iter().zip(bounds).map(|(x, sign)| x.copysign(*sign)).collect();
            found = Some(Found { plane: axes.original_plane(&path.plane), values });
            if path.largest_drift() < tolerance / 8.0 {
                break;
            }
        }
    }
    Ok((found, steps))
}

/// One row's variables, or a change in them.
#[derive(Clone, Copy)]
struct RowState {
    multiplier: f64,
    spare: f64,
    excess: f64,
    shortfall: f64,
}

impl RowState {
    /// The point of the central path for this margin.
    fn centred(margin: f64, cost: f64, barrier: f64) -> Self {
        let (least, half) = (barrier / cost, (margin - 1.0) / 2.0);
        let reach = least.hypot(half) + half.abs();
        let (large, small) = (least + reach, least + least * (least / reach));
        let (excess, shortfall) = if half > 0.0 { (large, small) } else { (small, large) };
        Self { multiplier: barrier / excess, spare: barrier / shortfall, excess, shortfall }
    }

    fn moved(self, length: f64, change: &Self) -> Self {
        Self {
            multiplier: self.multiplier + length * change.multiplier,
            spare: self.spare + length * change.spare,
            excess: self.excess + length * change.excess,
            shortfall: self.shortfall + length * change.shortfall,
        }
    }

    fn products(self) -> [f64; 2] {
        [self.multiplier * self.excess, self.spare * self.shortfall]
    }

    /// The largest share of a variable that `change` takes away.
    fn largest_loss(&self, change: &Self) -> f64 {
        (-change.multiplier / self.multiplier)
            .max(-change.spare / self.spare)
            .max(-change.excess / self.excess)
            .max(-change.shortfall / self.shortfall)
    }
}

struct Direction {
    plane: Vec<f64>,
    margins: Vec<f64>,
    rows: Vec<RowState>,
    /// The length at which some variable reaches zero.
    reach: f64,
}

struct Path<'a> {
    axes: &'a Axes,
    solver: Solver<'a>,
    costs: Vec<f64>,
    /// The barrier's weight, until a point near the path has been found.
    first_barrier: Option<f64>,
    /// It ends with the intercept.
    plane: Vec<f64>,
    margins: Vec<f64>,
    rows: Vec<RowState>,
}

impl<'a> Path<'a> {
    fn new(axes: &'a Axes, bounds: &[f64], context: &'a Context<'a>) -> Self {
        let costs: Vec<f64> = bounds.iter().map(|bound| bound.abs().min(MOST_COST)).collect();
        let barrier = 0.1 * costs.iter().sum::<f64>() / costs.len() as f64;
        Self {
            axes,
            solver: Solver::new(axes, context),
            first_barrier: Some(barrier),
            plane: vec![0.0; axes.width()],
            margins: vec![0.0; costs.len()],
            rows: costs.iter().map(|&cost| RowState::centred(0.0, cost, barrier)).collect(),
            costs,
        }
    }

    /// Returns whether there was a step to take.
    fn step(&mut self) -> Result<bool> {
        let barrier = mean_product(self.rows.iter().copied());
        if !barrier.is_normal() || self.solver.is_spent() {
            return Ok(false);
        }
        // Without a floor, the weights of rows on the margin would outgrow the precision.
        let floor = self.solver.least_slack();
        let weight = |row: &RowState| {
            (row.excess.max(floor) / row.multiplier + row.shortfall.max(floor) / row.spare).recip()
        };
        self.solver.prepare(self.rows.iter().map(weight).collect())?;
        if let Some(barrier) = self.first_barrier {
            let newton = self.direction(|_| [barrier; 2])?;
            // From off the path, a far row stalls Mehrotra's steps for good.
            if newton.reach < 2.0 {
                self.approach_path(&newton, barrier);
                return Ok(true);
            }
            self.first_barrier = None;
        }
        let predicted = self.direction(|_| [0.0; 2])?;
        let ends = self.rows.iter().zip(&predicted.rows);
        let reached = mean_product(ends.map(|(row, by)| row.moved(predicted.reach.min(1.0), by)));
        let aim = barrier * (reached / barrier).powi(3);
        let corrected = self.direction(|row| predicted.rows[row].products().map(|x| aim - x))?;
        let length = (0.99 * corrected.reach).min(1.0);
        self.rows
            .iter_mut()
            .zip(&corrected.rows)
            .for_each(|(row, by)| *row = row.moved(length, by));
        self.move_plane(length, &corrected);
        Ok(true)
    }

    fn move_plane(&mut self, length: f64, direction: &Direction) {
        add_scaled(&mut self.plane, length, &direction.plane);
        self.margins = self.axes.margins(&self.plane);
    }

    /// Newton's direction towards the point where each row has the products `aims(row)`.
    fn direction(&self, aims: impl Fn(usize) -> [f64; 2]) -> Result<Direction> {
        let wanted = |row: usize| {
            let (own, [first, second]) = (&self.rows[row], aims(row));
            1.0 - self.margins[row] + first / own.multiplier - second / own.spare
        };
        let pull = |row: usize| self.rows[row].multiplier + self.solver.weights[row] * wanted(row);
        let plane = self.solver.solve(self.axes.residual(pull, &self.plane))?;
        let margins = self.axes.margins(&plane);
        let change = |(row, own): (usize, &RowState)| {
            let (rise, [first, second]) =
                (self.solver.weights[row] * (wanted(row) - margins[row]), aims(row));
            RowState {
                multiplier: rise,
                spare: -rise,
                excess: (first - own.excess * rise) / own.multiplier - own.excess,
                shortfall: (second + own.shortfall * rise) / own.spare - own.shortfall,
            }
        };
        let rows: Vec<RowState> = self.rows.iter().enumerate().map(change).collect();
        let losses = self.rows.iter().zip(&rows).map(|(own, change)| own.largest_loss(change));
        Ok(Direction { reach: losses.fold(0.0, f64::max).recip(), plane, margins, rows })
    }

    /// Minimises the objective with its barrier along `newton`, by bisecting the length's logarithm.
    fn approach_path(&mut self, newton: &Direction, barrier: f64) {
        let slopes = &newton.plane[..newton.plane.len() - 1];
        let is_falling = |length: f64| {
            let pull = |((&margin, &shift), &cost): ((&f64, &f64), &f64)| {
                RowState::centred(margin + length * shift, cost, barrier).multiplier * shift
            };
            let pulls = self.margins.iter().zip(&newton.margins).zip(&self.costs).map(pull);
            dot(slopes, &self.plane) + length * dot(slopes, slopes) < pulls.sum::<f64>()
        };
        let (mut short, mut long) = (-100.0, 100.0);
        for _ in 0..10 {
            let middle = f64::midpoint(short, long);
            *(if is_falling(middle.exp2()) { &mut short } else { &mut long }) = middle;
        }
        self.move_plane(short.exp2(), newton);
        for ((row, &margin), &cost) in self.rows.iter_mut().zip(&self.margins).zip(&self.costs) {
            *row = RowState::centred(margin, cost, barrier);
        }
    }

    /// The multipliers with those of rows off the margin at their bounds, if they still give the plane.
    fn settled_multipliers(&self, on_margin: f64) -> Option<Vec<f64>> {
        let settle = |(row, &cost): (&RowState, &f64)| match row {
            _ if row.excess > on_margin => 0.0,
            _ if row.shortfall > on_margin => cost,
            _ => row.multiplier.min(cost),
        };
        let multipliers: Vec<f64> = self.rows.iter().zip(&self.costs).map(settle).collect();
        let total: f64 = multipliers.iter().sum();
        // At the optimum, this total is between one and two times the objective.
        let (slack, intercept) = (1e-10 * total.sqrt(), self.plane.len() - 1);
        let rounding = 16.0 * f64::EPSILON * (1e3 + multipliers.len() as f64).sqrt();
        let residual = self.axes.residual(|row| multipliers[row], &self.plane);
        let sizes = self.axes.column_sums(|row, cell| multipliers[row] * cell.abs());
        let is_balanced = |column: usize| {
            let slack = if column == intercept { 0.0 } else { slack };
            residual[column].abs() <= rounding * sizes[column] + slack
        };
        (total > 0.0 && (0..=intercept).all(is_balanced)).then_some(multipliers)
    }

    /// How far a margin that should be about 1 is from what its row's variables say.
    fn largest_drift(&self) -> f64 {
        let drift = |(row, margin): (&RowState, &f64)| {
            let slack = row.excess - row.shortfall;
            (margin - 1.0 - slack).abs() - 0.5 * slack.abs()
        };
        self.rows.iter().zip(&self.margins).map(drift).fold(0.0, f64::max)
    }
}

fn mean_product(rows: impl ExactSizeIterator<Item = RowState>) -> f64 {
    let count = 2.0 * rows.len() as f64;
    rows.flat_map(RowState::products).sum::<f64>() / count
}
