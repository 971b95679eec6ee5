//! From densities and priors to class probabilities.
//!
//! Log densities are added a tile at a time. Where even the best class has a huge negative sum,
//! rounding may have erased what tells the classes apart, so that row is done again from
//! differences between classes, feature by feature.

use std::ops::Range;

use super::Densities;
use crate::error::{Error, Result, ensure_non_negative, ensure_size};
use crate::matrix::Matrix;
use crate::memory::{ensure_memory, zeros};
use crate::response::{Response, Workload, largest};
use crate::runtime::Context;
use crate::simd::*;

/// Above this joint log probability, rounding moves a probability by less than about 1e-11.
const LEAST_SAFE_JOINT: f64 = -3e4;

/// One family of densities, and the columns that it describes.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub densities: &'a dyn Densities,
    /// The column of each feature. `None` is all the columns, in order.
    pub columns: Option<&'a [usize]>,
}

impl<'a> Part<'a> {
    pub fn whole(densities: &'a dyn Densities) -> Self {
        Self { densities, columns: None }
    }

    /// Each feature, with its column.
    fn features(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.densities.n_features())
            .map(move |feature| (feature, self.columns.map_or(feature, |columns| columns[feature])))
    }
}

/// The probability of each class before any evidence.
#[derive(Debug, Clone)]
pub(crate) struct Priors {
    pub chances: Vec<f64>,
    logs: Vec<f64>,
}

impl Priors {
    pub fn new(chances: Vec<f64>) -> Result<Self> {
        chances.iter().try_for_each(|&prior| ensure_non_negative("a prior", prior))?;
        if chances.iter().all(|&prior| prior == 0.0) {
            return Err(Error::CorruptModel("no class has a positive prior"));
        }
        Ok(Self { logs: chances.iter().map(|prior| prior.ln()).collect(), chances })
    }

    pub(super) fn width(&self, response: Response) -> usize {
        response.width(self.logs.len(), self.logs.len())
    }
}

/// The classes of the rows of `x`, given densities that describe each of its columns once.
pub(super) struct Posterior<'a> {
    parts: &'a [Part<'a>],
    log_priors: &'a [f64],
    x: &'a Matrix<'a>,
}

#[derive(Default)]
struct Scratch {
    tile: Panels,
    /// One part's columns of the tile.
    own: Panels,
    joint: Panels,
}

impl<'a> Posterior<'a> {
    pub fn new(parts: &'a [Part], priors: &'a Priors, x: &'a Matrix) -> Result<Self> {
        for part in parts {
            ensure_size("the array of priors", priors.logs.len(), part.densities.n_classes())?;
        }
        let features = parts.iter().map(|part| part.densities.n_features()).sum();
        ensure_size("a row of X", x.columns(), features)?;
        Ok(Self { parts, log_priors: &priors.logs, x })
    }

    /// Roughly what a row costs for one class.
    fn cycles(&self) -> usize {
        self.parts.iter().map(|part| part.densities.cycles() * part.densities.n_features()).sum()
    }

    pub fn respond(&self, response: Response, out: &mut [f64], context: &Context) -> Result<()> {
        let (x, classes) = (self.x, self.log_priors.len());
        let workload = Workload {
            rows: x.rows(),
            width: response.width(classes, classes),
            tile_rows: tile_rows(x.columns() + classes),
            cycles_per_row: (self.cycles() + 8) * classes,
        };
        workload.ensure_tiles(self.parts.len().min(2) * x.columns() + x.columns() / 8 + classes)?;
        workload.run(out, context, |rows, out, scratch: &mut Scratch| {
            self.add_up(rows.clone(), scratch);
            let joint = &mut scratch.joint;
            for row in unsafe_rows(joint) {
                let shown = rows.start + row;
                x.ensure_finite(shown..shown + 1, true)?;
                if response != Response::Scores {
                    self.compare_classes(shown, |class, score| *joint.cell_mut(row, class) = score);
                }
            }
            response.write(joint, out);
            Ok(())
        })
    }

    /// Each cell's log density under each class, shaped (rows, classes, columns).
    pub fn explain(&self, context: &Context) -> Result<Vec<f64>> {
        let (x, classes) = (self.x, self.log_priors.len());
        ensure_memory("a table of rows by classes by columns", &[x.rows(), classes, x.columns()])?;
        let width = classes * x.columns();
        let workload = Workload {
            rows: x.rows(),
            width,
            tile_rows: tile_rows(width),
            cycles_per_row: classes * self.cycles() + 30 * width,
        };
        let mut out = zeros(x.rows() * width);
        workload.ensure_tiles(x.columns())?;
        workload.run(&mut out, context, |rows, out, scratch| {
            x.ensure_finite(rows.clone(), true)?;
            let values = x.read_rows(rows, scratch).chunks_exact(x.columns());
            for (values, out) in values.zip(out.chunks_exact_mut(width)) {
                for (class, out) in out.chunks_exact_mut(values.len()).enumerate() {
                    self.explain_row(values, class, out);
                }
            }
            Ok(())
        })?;
        Ok(out)
    }

    fn explain_row(&self, values: &[f64], class: usize, out: &mut [f64]) {
        for part in self.parts {
            for (feature, column) in part.features().filter(|own| !values[own.1].is_nan()) {
                out[column] = part.densities.log_density(class, feature, values[column]);
            }
        }
    }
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
    fn add_up(&self, rows: Range<usize>, Scratch { tile, own, joint }: &mut Scratch) {
        joint.reshape(rows.len(), self.log_priors.len());
        for group in 0..joint.groups() {
            for (lanes, &log_prior) in joint.group_mut(group).iter_mut().zip(self.log_priors) {
                *lanes = Lanes([log_prior; LANES]);
            }
        }
        tile.load(self.x, rows);
        for part in self.parts {
            let Some(columns) = part.columns else {
                part.densities.add_to(tile, joint);
                continue;
            };
            own.reshape(tile.rows(), columns.len());
            for group in 0..tile.groups() {
                for (lanes, &column) in own.group_mut(group).iter_mut().zip(columns) {
                    *lanes = *tile.at(group, column);
                }
            }
            part.densities.add_to(own, joint);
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
        for part @ Part { densities, .. } in self.parts {
            for (feature, column) in part.features() {
                let value = self.x.get(row, column);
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
