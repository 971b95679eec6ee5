//! The rows' slopes under a smooth loss, and how a visit to eight rows moves them.

use super::Visit;
use super::shared_columns::SharedColumns;
use super::smooth::Labellings;
use crate::error::Result;
use crate::linalg::{SparseRows, add_scaled, transposed};
use crate::matrix::{Dataset, Matrix, Sparse};
use crate::memory::zeros;
use crate::runtime::Context;
use crate::simd::*;
use crate::solver::loss::{Labels, RowLoss, add_offsets, curvature};
use crate::solver::{Intercept, LinearModel, Shortcut};

/// A free intercept moves as would the coefficient of a constant that makes up this share of a
/// row's squared length. On text, three times as much took up to 30 % more sweeps.
const INTERCEPT_SHARE: f64 = 0.1;

/// Rows of this stiffness overshoot from the first sweep on. Softer ones are damped once they are slow.
const STIFF: f64 = 30.0;

/// Each row's slopes are those of the loss at its anchors, which at the optimum are its scores.
pub(super) struct Slopes<'a> {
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
    /// For each group of eight rows, a group for each labelling.
    labels: Labels,
    /// For each group of eight rows, one for each labelling and score.
    anchors: Vec<Anchor>,
    /// The coefficients of the shared columns, one column after another.
    table: Vec<f64>,
    intercepts: Vec<f64>,
    /// For each intercept, the sum of its slopes.
    slope_sums: Vec<f64>,
    is_damped: bool,
    /// Whether every row has been visited. Until then, slopes are zero.
    is_anchored: bool,
}

#[derive(Clone, Copy, Default)]
struct Anchor {
    score: Lanes,
    slope: Lanes,
    curvature: Lanes,
}

/// What is known about a group of eight rows.
#[derive(Default)]
struct GroupState {
    /// These have a column for each labelling and score.
    scores: Panels,
    step: Panels,
    /// These have a group for each labelling, as the loss reads them.
    labels: Labels,
    slopes: Panels,
    curvature: Panels,
    /// For each labelling, the gains so far, and the sizes of the slopes, which are below the loss.
    totals: Vec<[Lanes; 2]>,
}

impl<'a> Slopes<'a> {
    pub fn new(
        Labellings { each, loss, intercept, starts }: Labellings<'a>,
        SharedColumns { cells, squares }: &'a SharedColumns,
        c: f64,
    ) -> Result<Self> {
        let (data, rows) = (each[0], each[0].rows());
        let mut lengths = Vec::from_iter(squares.iter().map(|[shared, private]| shared + private));
        let usual_square = *lengths.select_nth_unstable_by(rows / 2, f64::total_cmp).1;
        let constant = match intercept {
            Intercept::Absent => 0.0,
            Intercept::Free => {
                // Under a heavy ridge, all rows together must still be able to move the intercept.
                let total_weight: f64 = data.class_totals().iter().sum();
                let least = (0.5 * rows as f64).min(64.0) / (c * total_weight);
                (INTERCEPT_SHARE * usual_square).max(least)
            }
            Intercept::Penalised(constant) => constant * constant,
        };
        let mut stiffness = vec![[Lanes::default(); 2]; rows.div_ceil(LANES)];
        for (row, [shared, private]) in squares.iter().enumerate() {
            stiffness[row / LANES][0].0[row % LANES] = c * (shared + constant);
            stiffness[row / LANES][1].0[row % LANES] = c * private;
        }
        let start = |&x: &f64| Anchor { score: Lanes([x; LANES]), ..Anchor::default() };
        let mut slopes = Self {
            shared: SparseRows { x: Matrix::from_sparse(cells)?, sparse: cells, rows: 0..0 },
            labels: Labels::interleaved(each),
            anchors: Vec::from_iter(starts.iter().map(start)).repeat(stiffness.len()),
            table: zeros(cells.columns() * starts.len()),
            intercepts: starts.to_vec(),
            slope_sums: vec![0.0; starts.len()],
            is_intercept_free: intercept == Intercept::Free,
            is_damped: false,
            is_anchored: false,
            loss,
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

    /// Updates the `groups` in turn. Returns about the largest share of its loss that a labelling gained.
    pub fn update(&mut self, groups: &mut [Visit], context: &Context) -> Result<f64> {
        let (mut own, count) = (GroupState::default(), self.intercepts.len());
        let labellings = count / self.loss.scores();
        own.totals.resize(labellings, Default::default());
        own.step.reshape(LANES, count);
        for panels in [&mut own.slopes, &mut own.curvature] {
            panels.reshape(LANES * labellings, self.loss.scores());
        }
        for turn in 0..groups.len() {
            let group = groups[turn].index;
            if turn % 16 == 0 {
                context.check()?;
            }
            if let Some(next) = groups.get(turn + 1) {
                self.rows(next.index).iter().for_each(|(_, row)| prefetch_row(row));
                (0..labellings).for_each(|own| self.labels.prefetch(next.index * labellings + own));
                prefetch_all(&self.anchors[next.index * count..][..count]);
            }
            let rows = self.rows(group);
            own.labels.copy_groups(&self.labels, group * labellings..(group + 1) * labellings);
            rows.multiply(&self.table, count, &self.intercepts, &mut own.scores);
            add_offsets(&self.data, rows.rows.clone(), &mut own.scores);
            groups[turn].gain = vectorized!(simd => self.settle(simd, group, &mut own));
            rows.add_transposed(|x| x, &own.step, &mut self.table);
        }
        if groups.len() == self.stiffness.len() {
            self.is_anchored = true;
            self.move_free_intercepts();
        }
        let sums = own.totals.iter().map(|pair| pair.map(|lanes| lanes.0.iter().sum::<f64>()));
        Ok(sums.map(|[gain, size]| (gain / size).abs()).max_by(f64::total_cmp).unwrap_or(0.0))
    }

    /// A group's rows move at once, so those that share columns overshoot together. That cannot
    /// happen once each is stiffer by the sum of its cosines with the group.
    pub fn damp_overlapping_rows(&mut self) {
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
        if self.is_intercept_free {
            add_scaled(&mut self.intercepts, -self.c * self.constant, &self.slope_sums);
        }
    }

    fn rows(&self, group: usize) -> SparseRows<'a> {
        let rows = LANES * group..self.data.rows().min(LANES * (group + 1));
        SparseRows { rows, ..self.shared }
    }

    /// Each labelling's model, given the storage of the whole rows and any `scales` that its columns
    /// were given.
    pub fn into_models(self, sparse: &Sparse, scales: &[f64]) -> Vec<LinearModel<'static>> {
        let (count, scores) = (self.intercepts.len(), self.loss.scores());
        let (mut table, mut shares) = (zeros(sparse.columns() * count), Panels::default());
        shares.reshape(LANES, count);
        for (group, anchors) in self.anchors.chunks_exact(count).enumerate() {
            for (share, anchor) in shares.group_mut(0).iter_mut().zip(anchors) {
                share.0 = anchor.slope.0.map(|slope| -self.c * slope);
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
        let model = |(coefficients, intercepts): (&[f64], &[f64])| LinearModel {
            coefficients: coefficients.to_vec().into(),
            intercepts: intercepts.to_vec().into(),
        };
        let sets = coefficients.chunks(scores * sparse.columns());
        sets.zip(self.intercepts.chunks(scores)).map(model).collect()
    }

    /// Moves a group's anchors to where its scores will be, and the intercepts with them. Leaves in
    /// `step` how much of each row to add to the coefficients, and returns the gain.
    #[inline(always)]
    fn settle<S: Simd>(&mut self, simd: S, group: usize, own: &mut GroupState) -> f64 {
        /// No curvature changes by more than a few times over a step of this length.
        const LONGEST: f64 = 1.0;
        /// An anchor that is left far from its score would throw the other rows' scores about.
        const MOST_STEPS: usize = 30;
        let (count, scores) = (self.intercepts.len(), self.loss.scores());
        let (shared, private) =
            (self.stiffness[group][0].get(simd), self.stiffness[group][1].get(simd));
        let anchors = &mut self.anchors[group * count..][..count];
        let GroupState { scores: now, step, labels, slopes, curvature, totals } = own;
        let (now, step) = (now.group(0), step.group_mut(0));
        let mut is_settled = false;
        for steps in 0.. {
            let is_known = steps == 0 && self.is_anchored;
            for (labelling, anchors) in anchors.chunks_exact(scores).enumerate() {
                let pairs =
                    slopes.group_mut(labelling).iter_mut().zip(curvature.group_mut(labelling));
                for ((slope, curvature), anchor) in pairs.zip(anchors) {
                    *slope = if is_known { anchor.slope } else { anchor.score };
                    *curvature = anchor.curvature;
                }
            }
            if !is_known {
                self.loss.differentiate(slopes, labels, curvature);
            }
            if is_settled || steps == MOST_STEPS {
                break;
            }
            // A Newton step leaves an error in the scores of about its square, times the stiffness.
            let mut error = splat(simd, 0.0);
            for (labelling, anchors) in anchors.chunks_exact_mut(scores).enumerate() {
                let (now, step) = (&now[labelling * scores..], &mut step[..scores]);
                let (slopes, curvature) = (slopes.group(labelling), curvature.group(labelling));
                for (k, anchor) in anchors.iter().enumerate() {
                    let slope = slopes[k].get(simd);
                    let fall = shared * (slope - anchor.slope.get(simd)) + private * slope;
                    step[k].set(now[k].get(simd) - fall - anchor.score.get(simd));
                }
                curvature::solve_shifted(simd, curvature, shared + private, step);
                for ((anchor, step), curvature) in anchors.iter_mut().zip(step).zip(curvature) {
                    let step = step.get(simd);
                    anchor.score.add(step.min(LONGEST).max(-LONGEST));
                    let stiffness = curvature.get(simd).mul_add(shared + private, 1.0);
                    error = error.max(step * step * stiffness);
                }
            }
            is_settled = error.reduce_max() < 0.5;
        }
        let mut all_gains = splat(simd, 0.0);
        for (labelling, [gains, sizes]) in totals.iter_mut().enumerate() {
            for (k, i) in (labelling * scores..).take(scores).enumerate() {
                let (anchor, slope) = (&mut anchors[i], slopes.at(labelling, k).get(simd));
                let change = slope - anchor.slope.get(simd);
                let lag = now[i].get(simd) - private * anchor.slope.get(simd);
                let gain = change * (lag - anchor.score.get(simd)) * 0.5;
                gains.add(gain);
                sizes.add(slope.abs());
                all_gains += gain;
                anchor.slope.set(slope);
                anchor.curvature = *curvature.at(labelling, k);
                step[i].set(change * -self.c);
                self.slope_sums[i] += change.reduce_sum();
                self.intercepts[i] -= self.c * self.constant * change.reduce_sum();
            }
        }
        all_gains.reduce_sum().abs()
    }
}
