//! From densities and priors to class probabilities.
//!
//! Log densities are added a tile at a time. Where even the best class has a huge negative sum,
//! rounding may have erased what tells the classes apart, so that row is done again from
//! differences between classes, feature by feature.

use std::ops::Range;

use super::Densities;
use crate::error::{Error, Result, ensure_non_negative, ensure_size};
use crate::matrix::Matrix;
use crate::response::{Response, Workload, largest};
use crate::runtime::Context;
use crate::simd::*;

/// Above this joint log probability, rounding moves a probability by less than about 1e-11.
const LEAST_SAFE_JOINT: f64 = -3e4;

/// One family of densities, and the columns that it describes.
pub(crate) type Part<'a> = (&'a dyn Densities, Matrix<'a>);

pub(crate) fn respond(
    parts: &[Part],
    priors: &[f64],
    response: Response,
    out: &mut [f64],
    context: &Context,
) -> Result<()> {
    let rows = parts.first().ok_or(Error::CorruptModel("it has no features"))?.1.rows();
    priors.iter().try_for_each(|&prior| ensure_non_negative("a prior", prior))?;
    if priors.iter().all(|&prior| prior == 0.0) {
        return Err(Error::CorruptModel("no class has a positive prior"));
    }
    for (densities, x) in parts {
        ensure_size("the array of priors", priors.len(), densities.n_classes())?;
        ensure_size("a row of X", x.columns(), densities.n_features())?;
        ensure_size("a column of X", x.rows(), rows)?;
    }
    let classes = priors.len();
    let posterior =
        Posterior { parts, log_priors: priors.iter().map(|prior| prior.ln()).collect() };
    let cycles: usize = parts.iter().map(|(densities, x)| densities.cycles() * x.columns()).sum();
    let workload = Workload {
        rows,
        width: response.width(classes, classes),
        tile_rows: tile_rows(parts.iter().map(|(_, x)| x.columns()).sum::<usize>() + classes),
        cycles_per_row: (cycles + 8) * classes,
    };
    workload.run(out, context, |rows, out, (tile, joint): &mut (Panels, Panels)| {
        posterior.add_up(rows.clone(), tile, joint);
        for row in unsafe_rows(joint) {
            let shown = rows.start + row;
            parts.iter().try_for_each(|(_, x)| x.ensure_finite(shown..shown + 1, true))?;
            if response != Response::Scores {
                posterior
                    .compare_classes(shown, |class, score| *joint.cell_mut(row, class) = score);
            }
        }
        response.write(joint, out);
        Ok(())
    })
}

/// Writes each cell's log density under each class, shaped (rows, classes, features).
pub(crate) fn explain((densities, x): Part, out: &mut [f64], context: &Context) -> Result<()> {
    ensure_size("a row of X", x.columns(), densities.n_features())?;
    let width = densities.n_classes() * x.columns();
    let cycles_per_row = width * (densities.cycles() + 30);
    let workload = Workload { rows: x.rows(), width, tile_rows: tile_rows(width), cycles_per_row };
    workload.run(out, context, |rows, out, scratch| {
        x.ensure_finite(rows.clone(), true)?;
        let values = x.read_rows(rows, scratch).chunks_exact(x.columns());
        for (values, out) in values.zip(out.chunks_exact_mut(width)) {
            for (class, out) in out.chunks_exact_mut(values.len()).enumerate() {
                for (feature, (out, &value)) in out.iter_mut().zip(values).enumerate() {
                    *out = if value.is_nan() {
                        0.0
                    } else {
                        densities.log_density(class, feature, value)
                    };
                }
            }
        }
        Ok(())
    })
}

fn unsafe_rows(joint: &Panels) -> Vec<usize> {
    let mut rows = Vec::new();
    vectorized!(simd => {
        for group in 0..joint.groups() {
            let safe = largest(simd, joint.group(group)).simd_gt(LEAST_SAFE_JOINT);
            let lanes = lanes_in((!safe).to_bitmask());
            rows.extend(lanes.map(|lane| group * LANES + lane).filter(|&row| row < joint.rows()));
        }
    });
    rows
}

struct Posterior<'a> {
    parts: &'a [Part<'a>],
    log_priors: Vec<f64>,
}

/// How one class compares with another: first by its zero densities, then by all the rest.
///
/// This is the limit of a floor on the densities as that floor goes to zero, so it still ranks the
/// classes when every one of them is ruled out by some feature.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Lead {
    fewer_zeros: i64,
    log_odds: f64,
}

impl Posterior<'_> {
    fn add_up(&self, rows: Range<usize>, tile: &mut Panels, joint: &mut Panels) {
        joint.reshape(rows.len(), self.log_priors.len());
        for group in 0..joint.groups() {
            for (lanes, &log_prior) in joint.group_mut(group).iter_mut().zip(&self.log_priors) {
                *lanes = Lanes([log_prior; LANES]);
            }
        }
        for (densities, x) in self.parts {
            tile.load(x, rows.clone());
            densities.add_to(tile, joint);
        }
    }

    /// Reports each class's log odds against the best class.
    fn compare_classes(&self, row: usize, mut report: impl FnMut(usize, f64)) {
        let possible = |class: &usize| self.log_priors[*class].is_finite();
        let better =
            |best, class| if self.lead(row, class, best) > Lead::default() { class } else { best };
        let best = (0..self.log_priors.len()).filter(possible).reduce(better).unwrap_or(0);
        for class in 0..self.log_priors.len() {
            let lead = if class == best { Lead::default() } else { self.lead(row, class, best) };
            let ruled_out = lead.fewer_zeros < 0 || !possible(&class);
            report(class, if ruled_out { f64::NEG_INFINITY } else { lead.log_odds.min(0.0) });
        }
    }

    fn lead(&self, row: usize, class: usize, other: usize) -> Lead {
        let mut lead = Lead::default();
        for (densities, x) in self.parts {
            for feature in 0..x.columns() {
                let value = x.get(row, feature);
                let ratio = if value.is_nan() {
                    0.0
                } else {
                    densities.log_ratio(class, other, feature, value)
                };
                if ratio.is_finite() {
                    lead.log_odds += ratio;
                } else if ratio.is_infinite() {
                    let (sign, survivor) = if ratio > 0.0 { (1, class) } else { (-1, other) };
                    let density = densities.log_density(survivor, feature, value);
                    lead.fewer_zeros += sign;
                    lead.log_odds += if density.is_finite() { sign as f64 * density } else { 0.0 };
                }
            }
        }
        lead.log_odds += self.log_priors[class] - self.log_priors[other];
        lead
    }
}
