//! The filling of a sandwich covariance: how much the gradient varies between independent units.

use super::likelihood::Likelihood;
use crate::error::{Result, ensure_parameter, ensure_size};
use crate::linalg::{Cholesky, Precision, add_gram, mirror_lower};
use crate::matrix::{Matrix, Order};
use crate::simd::{LANES, Lanes, Panels};
use crate::solver::sums::HessianSum;

/// The clusters whose gradients are in memory together.
const CLUSTERS_PER_TASK: usize = 128;

/// The units that are taken to be independent.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(feature = "python"), expect(dead_code, reason = "only Python asks for it"))]
pub(crate) enum Sandwich<'a> {
    /// Rows. Each one's squared gradient is multiplied by its weight here, and divided by a `power`
    /// of one minus its leverage: 0 for HC0, 1 for HC2 and 2 for HC3 (MacKinnon and White 1985).
    Rows { weights: &'a [f64], power: i32 },
    /// Groups of the rows that have the same number here.
    Clusters(&'a [u32]),
}

impl Sandwich<'_> {
    /// The sum of the units' outer products of gradients at `point`, on the `free` parameters,
    /// whose `information` is given.
    pub(super) fn filling(
        self,
        likelihood: &Likelihood,
        point: &[f64],
        free: &[usize],
        information: &Cholesky,
    ) -> Result<Vec<f64>> {
        let mut sums = match self {
            Self::Rows { weights, power: 0 } => of_rows(likelihood, point, free, weights, None),
            Self::Rows { weights, power } => {
                let inverse = padded_inverse(likelihood, free, information)?;
                of_rows(likelihood, point, free, weights, Some((&inverse, power)))
            }
            Self::Clusters(clusters) => of_clusters(likelihood, point, free, clusters),
        }?;
        mirror_lower(&mut sums, free.len());
        Ok(sums)
    }
}

/// The inverse of the information, with zeros for the parameters that are not `free`.
fn padded_inverse(
    Likelihood { data, design, context, .. }: &Likelihood,
    free: &[usize],
    information: &Cholesky,
) -> Result<Vec<f64>> {
    let classes = data.n_classes();
    ensure_parameter("the number of classes", "2 with leverages", classes as f64, classes == 2)?;
    let mut padded = vec![0.0; design.len().pow(2)];
    for (row, i) in information.inverse(context)?.chunks_exact(free.len()).zip(free) {
        row.iter().zip(free).for_each(|(&entry, j)| padded[i * design.len() + j] = entry);
    }
    Ok(padded)
}

fn of_rows(
    Likelihood { data, design, rows, .. }: &Likelihood,
    point: &[f64],
    free: &[usize],
    weights: &[f64],
    inverse_and_power: Option<(&[f64], i32)>,
) -> Result<Vec<f64>> {
    ensure_size("the array of weights", weights.len(), data.x.stored_rows())?;
    let outer = HessianSum::new(design, free, Precision::Double);
    rows.sum_at(point, free.len().pow(2), |tile, state, sums| {
        state.factors.clear();
        state.factors.resize(state.slopes.groups(), Lanes::default());
        for (lane, row) in state.rows.clone().enumerate() {
            state.factors[lane / LANES].0[lane % LANES] =
                weights[data.x.stored_row(row)] / data.weight(row) / data.weight(row);
        }
        if let Some((inverse, power)) = inverse_and_power {
            tile.quadratic_forms(inverse, &mut state.spare);
            for lane in 0..state.rows.len() {
                // The factor is one over the row's repeats, among which its leverage is shared.
                let factor = &mut state.factors[lane / LANES].0[lane % LANES];
                let curvature = state.curvature[lane / LANES].0[lane % LANES];
                *factor /= (1.0 - *factor * curvature * state.spare.cell(lane, 0)).powi(power);
            }
        }
        outer.add_outer_products(tile, &state.slopes, &state.factors, sums);
    })
}

/// With G clusters, n rows and k parameters, the small-sample factor is `G/(G - 1) · (n - 1)/(n - k)`.
fn of_clusters(
    likelihood: &Likelihood,
    point: &[f64],
    free: &[usize],
    clusters: &[u32],
) -> Result<Vec<f64>> {
    let Likelihood { data, design, context, total_weight: size, .. } = likelihood;
    ensure_size("the array of clusters", clusters.len(), data.x.stored_rows())?;
    let mut order: Vec<usize> = (0..data.rows()).map(|row| data.x.stored_row(row)).collect();
    order.sort_by_key(|&row| clusters[row]);
    let members: Vec<&[usize]> = order.chunk_by(|&a, &b| clusters[a] == clusters[b]).collect();
    let (count, parameters) = (members.len() as f64, free.len() as f64);
    ensure_parameter("the number of clusters", "at least 2", count, count >= 2.0)?;
    let enough = "above the number of parameters";
    ensure_parameter("the total weight of clustered rows", enough, *size, *size > parameters)?;
    let factor = count / (count - 1.0) * (size - 1.0) / (size - parameters);

    context.sum(members.chunks(CLUSTERS_PER_TASK), free.len().pow(2), |members, sums| {
        let (stored_rows, len) = (members.concat(), design.len());
        let owners: Vec<usize> =
            members.iter().enumerate().flat_map(|(k, rows)| rows.iter().map(move |_| k)).collect();
        let rows = likelihood.rows_of(data.select(&stored_rows));
        let gradients = rows.sum_at(point, members.len() * len, |tile, state, gradients| {
            for (lane, row) in state.rows.clone().enumerate() {
                let gradient = &mut gradients[owners[row] * len..][..len];
                for (score, own) in gradient.chunks_exact_mut(design.width()).enumerate() {
                    let slope = state.slopes.cell(lane, score);
                    tile.for_each_cell(lane, |column, x| own[column] += slope * x);
                }
            }
        })?;
        let table: Vec<f64> =
            gradients.chunks_exact(len).flat_map(|own| free.iter().map(|&i| own[i])).collect();
        let (mut tile, mut factors) = (Panels::default(), Vec::new());
        let table = Matrix::new(&table, members.len(), free.len(), Order::RowMajor)?;
        tile.load(&table, 0..members.len());
        factors.resize(tile.groups(), Lanes::default());
        (0..members.len()).for_each(|k| factors[k / LANES].0[k % LANES] = factor);
        add_gram(&tile, &factors, Precision::Double, &mut Vec::new(), sums);
        Ok(())
    })
}
