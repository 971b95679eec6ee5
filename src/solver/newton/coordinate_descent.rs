//! The proximal Newton step: a quadratic model plus the penalty, minimised over a working set.
//!
//! The scheme is that of Yuan, Ho and Lin (2012). Coordinate descent finds which coordinates are at
//! a corner, but crawls when columns are correlated. So whenever it is slow, the others move
//! together, as a [`face`].

use super::face::Coordinate;
use super::quadratic::Decoupled;
use super::{Care, Position, Quadratic, Smooth, Step, StepKind, Structure, common_shift, face};
use crate::error::Result;
use crate::runtime::Context;
use crate::solver::{Penalty, Shortcut};

const MOST_ROUNDS: usize = 30;
/// A face follows them.
const SWEEPS_IN_A_ROUND: usize = 20;

pub(super) fn step(
    loss: &mut dyn Smooth,
    penalty: &Penalty,
    here: &Position,
    care: Care,
    context: &Context,
) -> Result<Step> {
    let Structure { rank, shiftable_sets, has_flat_rows } = loss.structure();
    let (working, has_every_violator) = working_set(penalty, here, rank);
    let mut change = vec![0.0; here.point.len()];
    if working.is_empty() {
        return Ok(Step::complete(change, StepKind::Direct));
    }
    let mut hessian = loss.quadratic(&here.point, &working, care)?;
    let is_unpenalised = |&index: &usize| {
        !penalty.has_corners(working[index]) && penalty.ridge[working[index]] == 0.0
    };
    let (mut anchor, mut shares) = (0, vec![0.0; working.len()]);
    if let [only] = (0..working.len()).filter(is_unpenalised).collect::<Vec<_>>()[..]
        && hessian.diagonal(only).is_normal()
        && !hessian.is_matrix()
        && Shortcut::DecoupledIntercept.is_on()
    {
        let decoupled = Decoupled::new(hessian, working.len(), only);
        (anchor, shares) = (working[only], decoupled.shares.clone());
        hessian = Box::new(decoupled);
    }
    // Extra curvature keeps the model bounded along directions that have none.
    let is_damped = has_flat_rows && !hessian.is_matrix() && Shortcut::DampedModel.is_on();
    let damping = 1e-15 + if is_damped { 0.1 * care.accuracy } else { 0.0 };
    let coordinate = |(index, &i): (usize, &usize)| {
        let ridge = penalty.ridge[i] + damping * hessian.diagonal(index) + 1e-290;
        Coordinate {
            start: here.point[i],
            gradient: here.gradient[i] - shares[index] * here.gradient[anchor],
            corners: penalty.corners(i),
            ridge,
            curvature: hessian.diagonal(index) + ridge,
            change: 0.0,
        }
    };
    let mut coordinates: Vec<Coordinate> = working.iter().enumerate().map(coordinate).collect();
    // Solving a small model exactly costs little beside a pass over the data.
    let is_small = hessian.is_matrix() && working.len() <= 128;
    let accuracy = if is_small { 1e-12 } else { 0.3 * care.accuracy };
    let is_solved = minimize_model(&mut *hessian, &mut coordinates, accuracy, context)?;
    for ((&i, coordinate), share) in working.iter().zip(&coordinates).zip(shares) {
        change[i] += coordinate.change;
        change[anchor] -= share * coordinate.change;
    }
    common_shift::add_to(&mut change, &here.point, penalty, shiftable_sets);
    let kind = if is_small { StepKind::Direct } else { StepKind::Iterative };
    Ok(Step { change, is_complete: is_solved && has_every_violator, kind })
}

/// The free coordinates and those that most want to leave a corner, and whether that is all of them.
fn working_set(penalty: &Penalty, here: &Position, rank: usize) -> (Vec<usize>, bool) {
    let (mut working, mut violators) = (Vec::new(), Vec::new());
    for (i, (&x, &slope)) in here.point.iter().zip(&here.gradient).enumerate() {
        let corners = penalty.corners(i);
        if corners.is_free(x) {
            working.push(i);
        } else if corners.residual(x, slope) != 0.0 {
            violators.push((slope.abs() / corners.lasso, i));
        }
    }
    // Too many newcomers make the model singular, and too few cost a step for each doubling.
    let room = (working.len() / 2).max(violators.len().min(rank / 16)).max(30);
    let has_all = violators.len() <= room;
    if !has_all {
        violators.select_nth_unstable_by(room, |a, b| b.0.total_cmp(&a.0));
    }
    working.extend(violators.iter().take(room).map(|violator| violator.1));
    working.sort_unstable();
    (working, has_all)
}

/// Sweeps until one gains less than the share `accuracy` of all gains. Returns whether one did.
fn minimize_model(
    hessian: &mut dyn Quadratic,
    coordinates: &mut [Coordinate],
    accuracy: f64,
    context: &Context,
) -> Result<bool> {
    let mut runs = hessian.runs().unwrap_or_else(|| vec![(0..coordinates.len()).collect()]);
    // A fixed order is far slower when all columns are correlated with one another.
    let mut rng = fastrand::Rng::with_seed(0);
    let (mut total_gain, mut has_stalled) = (0.0, false);
    let skips_faces = is_too_early_for_faces(coordinates.len(), accuracy);
    for round in 0..MOST_ROUNDS {
        let mut last_gain = f64::INFINITY;
        for sweep in 0..SWEEPS_IN_A_ROUND {
            let gain = sweep_once(hessian, coordinates, &mut runs, &mut rng, context)?;
            total_gain += gain;
            if !(accuracy * total_gain..).contains(&gain) || gain == 0.0 {
                return Ok(true);
            }
            let rate = gain / last_gain;
            let at_the_end = gain * rate.powi((SWEEPS_IN_A_ROUND - sweep) as i32);
            let is_hopeless = sweep >= 3 && rate > 0.6 && at_the_end > 10.0 * accuracy * total_gain;
            if is_hopeless && !skips_faces {
                break;
            }
            last_gain = gain;
        }
        if skips_faces {
            break;
        }
        has_stalled |= round >= MOST_ROUNDS / 3;
        total_gain += face::descend(hessian, coordinates, accuracy, &mut has_stalled, context)?;
    }
    Ok(false)
}

/// Updates every coordinate, and returns the gain.
fn sweep_once(
    hessian: &mut dyn Quadratic,
    coordinates: &mut [Coordinate],
    runs: &mut [Vec<usize>],
    rng: &mut fastrand::Rng,
    context: &Context,
) -> Result<f64> {
    let (mut gain, is_whole) = (0.0, runs.len() == 1);
    rng.shuffle(runs);
    for run in runs {
        rng.shuffle(run);
        hessian.focus(run.first().copied().filter(|_| !is_whole));
        for indices in run.chunks(64) {
            context.check()?;
            gain += indices.iter().map(|&i| update(hessian, i, &mut coordinates[i])).sum::<f64>();
        }
    }
    hessian.focus(None);
    Ok(gain)
}

/// Far from the optimum, a large face is nearly singular, and the next step will have another.
fn is_too_early_for_faces(size: usize, accuracy: f64) -> bool {
    size > 500 && accuracy >= 3e-3 && Shortcut::LateFaces.is_on()
}

/// Minimises along one coordinate, and returns about what that gained.
fn update(hessian: &mut dyn Quadratic, index: usize, coordinate: &mut Coordinate) -> f64 {
    let (product, Coordinate { start, corners, curvature, .. }) =
        (hessian.slope(index), *coordinate);
    let best_on_side = |sign: f64| coordinate.change - coordinate.slope(product, sign) / curvature;
    let change = match (best_on_side(1.0), best_on_side(-1.0)) {
        (above, _) if above > -start => above,
        (_, below) if below < -start => below,
        _ => -start,
    };
    let change = change.max(corners.low - start).min(corners.high - start);
    let amount = change - std::mem::replace(&mut coordinate.change, change);
    if amount != 0.0 {
        hessian.shift(index, amount);
    }
    0.5 * curvature * amount * amount
}
