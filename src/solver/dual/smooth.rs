//! With a ridge, the coefficients are the rows weighted by their slopes, so one can seek the slopes.
//!
//! A sweep gives each row in turn the slopes that agree with the scores that it then has. That is
//! dual coordinate ascent (Yu, Huang and Lin 2011), here for any number of scores, and on eight
//! random rows at a time. Rows of text share few columns, so they hardly disturb one another, and
//! twenty sweeps do the work of sixty Hessian products.

use super::shared_columns::SharedColumns;
use super::{Visit, sweep};
use crate::error::Result;
use crate::linalg::{SparseRows, transposed};
use crate::matrix::{Dataset, Matrix, Sparse};
use crate::memory::zeros;
use crate::runtime::Context;
use crate::simd::*;
use crate::solver::loss::{Labels, RowLoss, add_offsets, curvature};
use crate::solver::plan::Patience;
use crate::solver::problem::Task;
use crate::solver::{Intercept, LinearModel, Shortcut};

/// The sweeps end when one gains this share of the tolerance, which leaves the coefficients about
/// as many digits as Newton steps do.
const MARGIN: f64 = 1e-5;
/// Sweeps that still gain this share of the loss have not found a start worth having.
const LOST: f64 = 0.01;
/// A free intercept moves as would the coefficient of a constant that makes up this share of a
/// row's squared length. On text, three times as much took up to 30 % more sweeps.
const INTERCEPT_SHARE: f64 = 0.1;

/// Rows of this stiffness overshoot from the first sweep on. Softer ones are damped once they are slow.
const STIFF: f64 = 30.0;

/// How far the sweeps came.
pub(crate) enum Swept {
    Done(LinearModel<'static>),
    /// They gave way, with their model if it is much nearer than one without features.
    Slow(Option<LinearModel<'static>>),
}

/// Starts from the `intercepts` that are best without features.
pub(crate) fn sweep_slopes(task: Task, intercepts: &[f64]) -> Result<Swept> {
    let Task { data, settings, context, .. } = task;
    let Some(sparse) = data.x.sparse() else { return Ok(Swept::Slow(None)) };
    let mut rng = fastrand::Rng::with_seed(0);
    let mut rows = Vec::from_iter((0..data.rows()).map(|row| data.x.stored_row(row)));
    rng.shuffle(&mut rows);
    let shuffled = data.select(&rows);
    // A factor on a column's ridge is the same as dividing the column by its root.
    let scales = Vec::from_iter(settings.factors.iter().map(|factor| factor.sqrt().recip()));
    let shared = SharedColumns::of(&shuffled.x, sparse, &scales);
    let mut slopes = Slopes::new(task, shuffled, &shared, intercepts)?;
    let mut groups =
        Vec::from_iter((0..slopes.stiffness.len()).map(|index| Visit { index, gain: 0.0 }));
    let limit =
        if intercepts.len() > 1 { Patience::SOFTMAX_SWEEPS } else { Patience::BINARY_SWEEPS };
    let (mut patience, mut sweeps) = (Patience::new(), 0);
    loop {
        let (gain, _) = sweep(&mut groups, &mut rng, |groups| slopes.update(groups, context))?;
        sweeps += 1;
        context.progress(format_args!("sweep {sweeps}: {gain:.1e} gained"));
        if gain <= MARGIN * settings.tol.powi(2) {
            return Ok(Swept::Done(slopes.into_model(sparse, &scales)));
        }
        match patience.slow_turns(1, gain) {
            0 => {}
            turns if turns < limit => slopes.damp_overlapping_rows(),
            _ => return Ok(Swept::Slow((gain < LOST).then(|| slopes.into_model(sparse, &scales)))),
        }
    }
}

/// Each row's slopes are those of the loss at its anchors, which at the optimum are its scores.
struct Slopes<'a> {
    data: Dataset<'a>,
    shared: SparseRows<'a>,
    loss: &'a dyn RowLoss,
    c: f64,
    /// The square of the constant that the intercepts multiply.
    constant: f64,
    is_intercept_free: bool,
    /// How far a row's score falls for each unit that its own slope rises: through what it shares
    /// with other rows, and through the columns that it alone has.
    stiffness: Vec<[Lanes; 2]>,
    anchors: Vec<Lanes>,
    slopes: Vec<Lanes>,
    /// The coefficients of the shared columns, one column after another.
    table: Vec<f64>,
    intercepts: Vec<f64>,
    is_damped: bool,
}

/// What is known about a group of eight rows.
#[derive(Default)]
struct GroupState {
    labels: Labels,
    scores: Panels,
    slopes: Panels,
    curvature: Panels,
    step: Panels,
}

impl<'a> Slopes<'a> {
    fn new(
        task: Task<'a>,
        data: Dataset<'a>,
        SharedColumns { cells, squares }: &'a SharedColumns,
        intercepts: &[f64],
    ) -> Result<Self> {
        let (c, intercept) = (task.settings.c, task.design.intercept);
        let mut lengths = Vec::from_iter(squares.iter().map(|[shared, private]| shared + private));
        let usual_square = *lengths.select_nth_unstable_by(data.rows() / 2, f64::total_cmp).1;
        let constant = match intercept {
            Intercept::Absent => 0.0,
            Intercept::Free => {
                // Under a heavy ridge, all rows together must still be able to move the intercept.
                let total_weight: f64 = data.class_totals().iter().sum();
                let least = (0.5 * data.rows() as f64).min(64.0) / (c * total_weight);
                (INTERCEPT_SHARE * usual_square).max(least)
            }
            Intercept::Penalised(constant) => constant * constant,
        };
        let mut stiffness = vec![[Lanes::default(); 2]; data.rows().div_ceil(LANES)];
        for (row, [shared, private]) in squares.iter().enumerate() {
            stiffness[row / LANES][0].0[row % LANES] = c * (shared + constant);
            stiffness[row / LANES][1].0[row % LANES] = c * private;
        }
        let anchors = Vec::from_iter(intercepts.iter().map(|&x| Lanes([x; LANES])));
        let mut slopes = Self {
            shared: SparseRows { x: Matrix::from_sparse(cells)?, sparse: cells, rows: 0..0 },
            anchors: anchors.repeat(stiffness.len()),
            slopes: zeros(stiffness.len() * intercepts.len()),
            table: zeros(cells.columns() * intercepts.len()),
            intercepts: intercepts.to_vec(),
            is_intercept_free: intercept == Intercept::Free,
            is_damped: false,
            loss: task.loss,
            data,
            c,
            constant,
            stiffness,
        };
        if c * usual_square > STIFF {
            slopes.damp_overlapping_rows();
        }
        Ok(slopes)
    }

    /// Updates the `groups` in turn. Returns about what that gained, as a share of the loss.
    fn update(&mut self, groups: &mut [Visit], context: &Context) -> Result<f64> {
        let (mut own, count) = (GroupState::default(), self.intercepts.len());
        let (mut gain, mut loss) = (0.0, 0.0);
        for turn in 0..groups.len() {
            let group = groups[turn].index;
            if turn % 16 == 0 {
                context.check()?;
            }
            if let Some(next) = groups.get(turn + 1) {
                self.rows(next.index).iter().for_each(|(_, row)| prefetch_row(row));
            }
            let rows = self.rows(group);
            own.labels.load(&self.data, rows.rows.clone());
            rows.multiply(&self.table, count, &self.intercepts, &mut own.scores);
            add_offsets(&self.data, rows.rows.clone(), &mut own.scores);
            let (own_gain, own_loss) = vectorized!(simd => self.settle(simd, group, &mut own));
            groups[turn].gain = own_gain;
            (gain, loss) = (gain + own_gain, loss + own_loss);
            rows.add_transposed(|x| x, &own.step, &mut self.table);
        }
        if groups.len() == self.stiffness.len() {
            self.move_free_intercepts();
        }
        Ok(gain / loss)
    }

    /// A group's rows move at once, so those that share columns overshoot together. That cannot
    /// happen once each is stiffer by the sum of its cosines with the group.
    fn damp_overlapping_rows(&mut self) {
        /// Any overshoot below 2 still gains.
        const OVERSHOOT: f64 = 1.5;
        if std::mem::replace(&mut self.is_damped, true) || !Shortcut::DampedGroups.is_on() {
            return;
        }
        let mut sums = vec![0.0; self.shared.x.columns()];
        let (mut units, mut products) = (Panels::default(), Panels::default());
        for group in 0..self.stiffness.len() {
            let rows = self.rows(group);
            let stiffness = &mut self.stiffness[group][0].0;
            let inverse_lengths =
                stiffness.map(|x| if x > 0.0 { (self.c / x).sqrt() } else { 0.0 });
            units.reshape(rows.rows.len(), 1);
            units.at_mut(0, 0).0 = inverse_lengths;
            rows.add_transposed(|x| x, &units, &mut sums);
            let through_intercept = self.constant * inverse_lengths.iter().sum::<f64>();
            rows.multiply(&sums, 1, &[through_intercept], &mut products);
            for (lane, (columns, _)) in rows.iter() {
                let cosines = inverse_lengths[lane] * products.cell(lane, 0);
                stiffness[lane] *= (cosines / OVERSHOOT).max(1.0);
                columns.iter().for_each(|&column| sums[column as usize] = 0.0);
            }
        }
    }

    /// The method of multipliers: slopes that do not sum to zero keep moving a free intercept.
    fn move_free_intercepts(&mut self) {
        let count = self.intercepts.len();
        if self.is_intercept_free {
            for (i, slopes) in self.slopes.iter().enumerate() {
                self.intercepts[i % count] -= self.c * self.constant * slopes.0.iter().sum::<f64>();
            }
        }
    }

    fn rows(&self, group: usize) -> SparseRows<'a> {
        let rows = LANES * group..self.data.rows().min(LANES * (group + 1));
        SparseRows { rows, ..self.shared }
    }

    /// The model, given the storage of the whole rows and any `scales` that its columns were given.
    fn into_model(self, sparse: &Sparse, scales: &[f64]) -> LinearModel<'static> {
        let count = self.intercepts.len();
        let (mut table, mut shares) = (zeros(sparse.columns() * count), Panels::default());
        shares.reshape(LANES, count);
        for (group, slopes) in self.slopes.chunks_exact(count).enumerate() {
            for (share, slope) in shares.group_mut(0).iter_mut().zip(slopes) {
                share.0 = slope.0.map(|slope| -self.c * slope);
            }
            let rows = SparseRows { x: self.data.x, sparse, ..self.rows(group) };
            rows.add_transposed(|x| x, &shares, &mut table);
        }
        let mut coefficients =
            if count == 1 { table } else { transposed(&table, sparse.columns()) };
        coefficients
            .iter_mut()
            .zip(scales.iter().cycle())
            .for_each(|(x, scale)| *x *= scale * scale);
        LinearModel { coefficients: coefficients.into(), intercepts: self.intercepts.into() }
    }

    /// Moves a group's anchors to where its scores will be, and the intercepts with them. Leaves in
    /// `step` how much of each row to add to the coefficients, and returns the gain and the loss.
    #[inline(always)]
    fn settle<S: Simd>(&mut self, simd: S, group: usize, own: &mut GroupState) -> (f64, f64) {
        /// No curvature changes by more than a few times over a step of this length.
        const LONGEST: f64 = 1.0;
        /// An anchor that is left far from its score would throw the other rows' scores about.
        const MOST_STEPS: usize = 30;
        let count = self.intercepts.len();
        let (shared, private) =
            (self.stiffness[group][0].get(simd), self.stiffness[group][1].get(simd));
        let anchors = &mut self.anchors[group * count..][..count];
        let old = &mut self.slopes[group * count..][..count];
        for panels in [&mut own.slopes, &mut own.curvature, &mut own.step] {
            panels.reshape(own.scores.rows(), count);
        }
        let (mut loss, mut is_settled) = (0.0, false);
        for steps in 0.. {
            own.slopes.group_mut(0).copy_from_slice(anchors);
            loss = self.loss.differentiate(&mut own.slopes, &own.labels, &mut own.curvature);
            if is_settled || steps == MOST_STEPS {
                break;
            }
            // A Newton step leaves an error in the scores of about its square, times the stiffness.
            let (step, mut error) = (own.step.group_mut(0), splat(simd, 0.0));
            for k in 0..count {
                let slope = own.slopes.at(0, k).get(simd);
                let fall = shared * (slope - old[k].get(simd)) + private * slope;
                step[k].set(own.scores.at(0, k).get(simd) - fall - anchors[k].get(simd));
            }
            curvature::solve_shifted(simd, own.curvature.group(0), shared + private, step);
            for ((anchor, step), curvature) in
                anchors.iter_mut().zip(step).zip(own.curvature.group(0))
            {
                let step = step.get(simd);
                anchor.add(step.min(LONGEST).max(-LONGEST));
                error = error.max(step * step * curvature.get(simd).mul_add(shared + private, 1.0));
            }
            is_settled = error.reduce_max() < 0.5;
        }
        let mut gain = splat(simd, 0.0);
        for k in 0..count {
            let change = own.slopes.at(0, k).get(simd) - old[k].get(simd);
            let lag =
                own.scores.at(0, k).get(simd) - private * old[k].get(simd) - anchors[k].get(simd);
            gain = change.mul_add(lag, gain);
            old[k] = *own.slopes.at(0, k);
            own.step.at_mut(0, k).set(change * -self.c);
            self.intercepts[k] -= self.c * self.constant * change.reduce_sum();
        }
        (0.5 * gain.reduce_sum().abs(), loss)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::loss::{BinaryLogLoss, SoftmaxLoss};
    use crate::solver::sums::{LocalRows, Quantity, Query, Rows};
    use crate::solver::{Design, Settings};

    /// Newton steps would mend a wrong start, so no test of a whole fit can notice one.
    #[test]
    fn sweeps_alone_cancel_the_gradient() {
        let (rows, columns, mut rng) = (101, 400, fastrand::Rng::with_seed(0));
        let cell = |i: usize| f64::from(rng.usize(..8 + i % columns) < 2) * rng.f64();
        let sparse = Sparse::from_dense(&Vec::from_iter((0..rows * columns).map(cell)), columns);
        let weights = Vec::from_iter((0..rows).map(|_| 0.5 + rng.f64()));
        let factors = Vec::from_iter((0..columns).map(|_| 0.5 + rng.f64()));
        let losses: [(&dyn RowLoss, u32); 2] =
            [(&BinaryLogLoss, 2), (&SoftmaxLoss { classes: 11 }, 11)];
        let intercepts = [Intercept::Absent, Intercept::Free, Intercept::Penalised(0.5)];
        for ((loss, classes), intercept) in
            losses.into_iter().flat_map(|l| intercepts.map(|i| (l, i)))
        {
            let labels = Vec::from_iter((0..rows).map(|_| rng.u32(..classes)));
            let offsets = Vec::from_iter((0..rows * loss.scores()).map(|_| rng.f64()));
            let x = Matrix::from_sparse(&sparse).unwrap();
            let data = Dataset::new(x, &labels, classes as usize).unwrap();
            let data = data.with_weights(&weights).unwrap();
            let data = &data.with_offsets(&offsets, loss.scores()).unwrap();
            let (design, context) =
                (&Design::unscaled(&x, loss.scores(), intercept), &Context::default());
            let settings = &Settings { factors: &factors, ..Settings::plain(0.5, 0.0, 1e-8, 1) };
            let task = Task { data, design, loss, settings, context };
            let Ok(Swept::Done(model)) = sweep_slopes(task, &vec![0.0; loss.scores()]) else {
                panic!("the sweeps gave way with {classes} classes and {intercept:?}");
            };

            let (point, ridge) = (design.to_point(&model), settings.penalty(design).unwrap().ridge);
            let query = Query::new(Quantity::Gradient, &point);
            let sums = LocalRows::new(*data, design, loss, context).sum(&query).unwrap();
            assert!((0..point.len()).all(|i| (sums[1 + i] + ridge[i] * point[i]).abs() < 1e-7));
        }
    }
}
