//! One class's density of one feature, and the choice of how to evaluate it.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::log_scale::LogScale;
use super::reflection::Bounds;
use super::running::{self, RunningSums};
use super::samples::{Sample, gallop};
use super::sums::{KernelPiece, QueryPoint};
use super::table::{self, Table};
use super::tree::{self, TERMS, Tree};
use super::{DensityKernel, Estimate};
use crate::error::{Error, Result};
use crate::memory::ensure_memory;
use crate::runtime::Context;
use crate::simd::*;

/// Up to this many kernels, adding them up is as quick as walking the tree.
const FEW_KERNELS: usize = 256;
/// Smaller samples get no table, which would take far more room than they do.
const LEAST_TABULATED: usize = 96;
/// A Gaussian reflected in bounds narrower than a third of its bandwidth is flat to 1e-19.
const FLAT_BANDWIDTHS: f64 = 3.0;

pub(super) struct Density<'a> {
    tree: Tree<'a>,
    table: Option<Table<'a>>,
    running: Option<RunningSums<'a>>,
    total: f64,
    bandwidth: f64,
    /// If there is one, the sample, the bandwidth and the bounds are on it.
    scale: Option<LogScale>,
    bounds: Bounds,
    kernel: DensityKernel,
    rtol: f64,
    /// The log density of a single kernel at its centre. Sums and tables are in this unit.
    log_unit: f64,
    min_density: f64,
}

impl DensityKernel {
    /// Where the kernel ends, in bandwidths, and its height at the centre.
    fn reach_and_height(self) -> (f64, f64) {
        match self {
            Self::Gaussian => (f64::INFINITY, (2.0 * PI).sqrt().recip()),
            Self::Epanechnikov => (5f64.sqrt(), 0.75 / 5f64.sqrt()),
            Self::Triangular => (6f64.sqrt(), 1.0 / 6f64.sqrt()),
            Self::Uniform => (3f64.sqrt(), 0.5 / 3f64.sqrt()),
        }
    }
}

impl<'a> Density<'a> {
    pub fn new(
        sample: Sample<'a>,
        bandwidth: f64,
        bounds: Bounds,
        scale: Option<LogScale>,
        estimate: &Estimate,
    ) -> Self {
        let Estimate { kernel, rtol, min_density, .. } = *estimate;
        let log_unit =
            if sample.len() == 0 { 0.0 } else { (kernel.reach_and_height().1 / bandwidth).ln() };
        let tree = Tree { sample, nodes: &[] };
        Self {
            tree,
            table: None,
            running: None,
            total: 0.0,
            bandwidth,
            scale,
            bounds,
            kernel,
            rtol: rtol.min(0.01),
            log_unit,
            min_density,
        }
    }

    fn node_count(&self) -> usize {
        if self.rtol > 0.0 { tree::node_count(self.tree.sample.len()) } else { 0 }
    }

    /// How far from its value a kernel ends.
    fn reach(&self) -> f64 {
        self.kernel.reach_and_height().0 * self.bandwidth
    }

    fn is_flat(&self) -> bool {
        self.bandwidth > FLAT_BANDWIDTHS * self.bounds.width()
    }

    /// The total weight, the table's origin, the tree's nodes, and the table's cells or the
    /// running sums.
    pub fn build_aids(&self) -> Result<Vec<f64>> {
        let sample = self.tree.sample;
        let total = sample.total();
        let is_positive = |weights: &[f64]| weights.iter().all(|&weight| weight > 0.0);
        let is_ordered = sample.values.is_sorted() && sample.span().is_finite();
        if !(is_ordered && total.is_finite() && sample.weights.is_none_or(is_positive)) {
            return Err(Error::CorruptModel(
                "its training values are not sorted, finite and weighted",
            ));
        }
        let mut nodes = vec![[0.0; TERMS]; self.node_count()];
        if !nodes.is_empty() {
            tree::build(sample, &mut nodes);
        }
        let is_large = total.max(sample.len() as f64) >= LEAST_TABULATED as f64;
        let (origin, shortcut) = match self.kernel {
            _ if self.rtol == 0.0 || self.is_flat() => (0.0, Vec::new()),
            DensityKernel::Gaussian if is_large => {
                let (origin, cells) =
                    table::build(sample, self.bandwidth, self.bounds, 0.9 * self.rtol);
                (origin, cells.into_flattened())
            }
            DensityKernel::Gaussian => (0.0, Vec::new()),
            _ => (0.0, running::build(sample, self.reach())),
        };
        ensure_memory("the density tables", &[nodes.len() * TERMS + shortcut.len()])?;
        Ok([&[total, origin], nodes.as_flattened(), &shortcut].concat())
    }

    pub fn with_aids(mut self, aids: &'a [f64]) -> Result<Self> {
        let mismatch = Error::CorruptModel("its density tables do not match its training values");
        let (&[total, origin], rest) = aids.split_first_chunk().ok_or(mismatch.clone())?;
        let (nodes, shortcut) = rest.split_at_checked(self.node_count() * TERMS).ok_or(mismatch)?;
        (self.total, self.tree.nodes) = (total, nodes.as_chunks().0);
        if self.kernel != DensityKernel::Gaussian {
            self.running = RunningSums::read(self.tree.sample, shortcut);
        } else if !shortcut.is_empty() {
            let cells = shortcut.as_chunks().0;
            self.table = Some(Table { origin, bandwidth: self.bandwidth, cells });
        }
        Ok(self)
    }

    pub fn log_unit(&self) -> f64 {
        self.log_unit
    }

    pub fn cycles(&self) -> usize {
        match self.table {
            Some(_) => 10,
            None if self.running.is_some() => 200,
            None if self.rtol > 0.0 => 400,
            None => 100 + 2 * self.tree.sample.len(),
        }
    }

    /// Multiplies `products` by the densities of a column of `tile`, in the unit of
    /// [`Self::log_unit`]. Rows that the table cannot answer go to `otherwise` instead.
    pub fn multiply_in(
        &self,
        tile: &Panels,
        column: usize,
        products: &mut [Lanes],
        mut otherwise: impl FnMut(usize),
    ) {
        let floor =
            if self.min_density > 0.0 { self.min_density / self.log_unit.exp() } else { 0.0 };
        let Some(table) = self.table.filter(|_| floor < table::RANGE) else {
            return (0..tile.rows()).for_each(otherwise);
        };
        let otherwise: &mut dyn FnMut(usize) = &mut otherwise;
        vectorized!(simd => {
            for (group, product) in products.iter_mut().enumerate() {
                let points = tile.at(group, column).get(simd);
                let (points, values, least) = match self.scale {
                    None => (points, table.evaluate(simd, points), 0.0),
                    Some(scale) => {
                        let (points, slopes) = scale.apply_to(simd, points);
                        (points, table.evaluate(simd, points) * slopes, table::RANGE.recip())
                    }
                };
                let is_answered = values.simd_gt(least) & points.simd_le(self.bounds.high);
                product.set(product.get(simd) * is_answered.select(values.max(floor), splat(simd, 1.0)));
                for lane in lanes_in((!is_answered).to_bitmask()) {
                    if group * LANES + lane < tile.rows() {
                        otherwise(group * LANES + lane);
                    }
                }
            }
        });
    }

    pub fn log_density(&self, point: f64, context: &Context) -> f64 {
        let is_slow = self.rtol == 0.0 && self.tree.sample.len() > 1000;
        if self.tree.sample.len() == 0 || (is_slow && context.check().is_err()) {
            return 0.0;
        }
        let (point, log_slope) =
            self.scale.map_or((point, 0.0), |scale| (scale.apply(point), scale.log_slope(point)));
        let log_density = log_slope
            + if !self.bounds.contains(point) {
                f64::NEG_INFINITY
            } else if self.is_flat() {
                -self.bounds.width().ln()
            } else {
                self.log_mean_kernel(point) + self.log_unit
            };
        if self.min_density > 0.0 { log_density.max(self.min_density.ln()) } else { log_density }
    }

    fn log_mean_kernel(&self, point: f64) -> f64 {
        if let Some(table) = &self.table {
            let value = vectorized!(simd => table.evaluate(simd, splat(simd, point))[0]);
            if value > 0.0 {
                return value.ln();
            }
        }
        // Reflecting the query is the same as reflecting the values.
        let images = |reach| self.bounds.mirrors(reach).map(|mirror| mirror.image(point, 0.0));
        match self.kernel {
            DensityKernel::Gaussian if self.bounds.is_everything() => {
                self.log_gaussian_mean(point, f64::NEG_INFINITY)
            }
            // The true values are at most a width away, and ten bandwidths more settle the rest.
            DensityKernel::Gaussian => {
                images(self.bounds.width().min(f64::MAX) + 10.0 * self.bandwidth)
                    .fold(f64::NEG_INFINITY, |sum, image| {
                        log_add(sum, self.log_gaussian_mean(image, sum))
                    })
            }
            _ if self.bounds.is_everything() => {
                (self.compact_sum(point, self.reach()).max(0.0) / self.total).ln()
            }
            _ => {
                let reach = self.reach();
                (images(reach).map(|image| self.compact_sum(image, reach)).sum::<f64>().max(0.0)
                    / self.total)
                    .ln()
            }
        }
    }

    /// Minus infinity if the result could not change a sum whose logarithm is already `known`.
    fn log_gaussian_mean(&self, point: f64, known: f64) -> f64 {
        let (sample, values) = (self.tree.sample, self.tree.sample.values);
        let above = match point {
            _ if point <= values[0] => 0,
            _ if point >= values[values.len() - 1] => values.len() - 1,
            _ => values.partition_point(|&value| value < point).min(values.len() - 1),
        };
        let below = above.saturating_sub(1);
        let nearest = if (point - values[below]).abs() < (values[above] - point).abs() {
            below
        } else {
            above
        };
        let mut query = QueryPoint { point, scale: FRAC_1_SQRT_2 / self.bandwidth, nearest: 0.0 };
        query.nearest = query.distance(values[nearest]).powi(2);
        if !query.nearest.is_finite() || -query.nearest < known - 42.0 {
            return f64::NEG_INFINITY;
        }
        let sum = if self.rtol > 0.0 && sample.len() > 2 * LANES {
            self.near_sum(&query, nearest)
        } else {
            query.sum(sample)
        };
        // The ratio underflows only for weights that span the whole range of floats.
        (sum / self.total).max(f64::MIN_POSITIVE).ln() - query.nearest
    }

    /// Sums from the `nearest` value outward, until the rest cannot matter.
    fn near_sum(&self, query: &QueryPoint, nearest: usize) -> f64 {
        let (sample, values) = (self.tree.sample, self.tree.sample.values);
        let depth = log_ceiling(4.0 * self.total / (sample.weight(nearest) * self.rtol));
        if depth < 0.25 * self.rtol * (query.nearest - self.log_unit) {
            // So far out, the distance alone fixes the logarithm to the tolerance.
            return sample.weight(nearest);
        }
        let matters = |index: usize| query.distance(values[index]).powi(2) - query.nearest <= depth;
        let start = nearest - gallop(nearest, |step| matters(nearest - 1 - step));
        let end = nearest + gallop(values.len() - nearest, |step| matters(nearest + step));
        if end - start <= FEW_KERNELS {
            query.sum(sample.slice(start..end))
        } else {
            self.tree.gaussian_sum(query, start..end, 0.5 * self.rtol)
        }
    }

    fn compact_sum(&self, point: f64, reach: f64) -> f64 {
        let sum = |terms, ends| self.piece_sum(&KernelPiece { point, reach, terms }, ends);
        match self.kernel {
            DensityKernel::Epanechnikov => sum([1.0, 0.0, -1.0], [-reach, reach]),
            DensityKernel::Triangular => {
                sum([1.0, 1.0, 0.0], [-reach, 0.0])
                    + sum([1.0, -1.0, 0.0], [0f64.next_down(), reach])
            }
            _ => sum([1.0, 0.0, 0.0], [-reach, reach]),
        }
    }

    /// Over the values whose distance above the piece's point is strictly between two ends.
    fn piece_sum(&self, piece: &KernelPiece, [low, high]: [f64; 2]) -> f64 {
        let quick = self.running.and_then(|sums| sums.sum(piece, [low, high], 0.5 * self.rtol));
        quick.unwrap_or_else(|| {
            let (sample, point) = (self.tree.sample, piece.point);
            let start = sample.values.partition_point(|value| value - point <= low);
            let end = start + sample.values[start..].partition_point(|value| value - point < high);
            if self.rtol > 0.0 {
                self.tree.quadratic_sum(piece, &(start..end))
            } else {
                piece.sum(sample.slice(start..end))
            }
        })
    }
}

/// At least ln x, read from the exponent bits.
fn log_ceiling(x: f64) -> f64 {
    ((x.to_bits() >> 52) as f64 - 1022.0) * std::f64::consts::LN_2
}

fn log_add(a: f64, b: f64) -> f64 {
    let (larger, smaller) = (a.max(b), a.min(b));
    if smaller == f64::NEG_INFINITY { larger } else { larger + (smaller - larger).exp().ln_1p() }
}
