//! The log loss of a model whose terms differ by class, but share their slopes.
//!
//! This is McFadden's (1974) conditional logit. A point holds each term's slope, and then the
//! intercept of each class but the first, whose score is zero.

use std::ops::Range;

use super::panels::{column, lanes, set_column};
use super::rows::LabelledRows;
use crate::error::Result;
use crate::linalg::{Precision, add_gram, add_scaled, dot_with, mirror_lower};
use crate::matrix::{Dataset, Matrix, Order};
use crate::memory::{ensure_memory, zeros};
use crate::response::{Response, Workload};
use crate::runtime::{Blocks, Context, spans};
use crate::simd::*;
use crate::solver::loss::{Labels, RowLoss, SoftmaxLoss, curvature};
use crate::solver::newton::{Audit, Care, Evaluation, Explicit, Quadratic, Smooth};

const TILE_ROWS: usize = 1024;
/// A Hessian reads its tile many times, so that must stay in the cache.
const HESSIAN_TILE_ROWS: usize = 256;
/// A Hessian from this many rows a parameter finds steps nearly as good as the exact one's.
const SAMPLED_ROWS: usize = 500;
/// With many parameters, a few more steps cost less than more rows than this.
const LARGE_SAMPLE: usize = 20_000;
const FEWEST_SAMPLED_ROWS: usize = 40;
/// With more observations, the rounding of a Hessian could outweigh the ridge. That of several
/// scores is a difference, which loses more.
const MOST_FOR_SINGLE_PRECISION: [f64; 2] = [1e6, 2e4];

pub(super) struct SharedSlopes<'a> {
    /// Shaped (terms, scores, rows).
    pub terms: &'a [f64],
    pub rows: &'a LabelledRows,
    pub context: &'a Context<'a>,
}

/// The loss of some rows at a point. Each table has a column for each class.
#[derive(Default)]
struct TileLoss {
    rows: Range<usize>,
    loss: f64,
    gradient: Panels,
    /// Each row's weight times its probabilities.
    curvature: Panels,
    labels: Labels,
}

impl SharedSlopes<'_> {
    /// The probability of each class, row after row.
    pub fn probabilities(&self, point: &[f64]) -> Result<Vec<f64>> {
        let (rows, width) = (self.rows.len(), self.rows.n_classes());
        let cycles_per_row = width * (point.len() + 10);
        let mut out = zeros(rows * width);
        let workload = Workload { rows, width, tile_rows: TILE_ROWS, cycles_per_row };
        workload.run(&mut out, self.context, |rows, out, scores| {
            self.load_scores(point, rows, scores);
            Response::Probabilities.write(scores, out);
            Ok(())
        })?;
        Ok(out)
    }

    /// The Hessian among the coordinates of each of some `blocks`, one square after another.
    pub fn diagonal_blocks(&self, point: &[f64], blocks: &[Vec<usize>]) -> Result<Vec<f64>> {
        let len = blocks.iter().map(|block| block.len().pow(2)).sum();
        self.sum(point, len, (TILE_ROWS, 1), |tile, mut sums| {
            let masses = Vec::from_iter((1..self.rows.n_classes()).map(|class| column(&tile.curvature, class)));
            let factor = |weight: &f64| -weight.max(f64::MIN_POSITIVE).recip();
            let factors = Vec::from_iter(self.rows.weights[tile.rows.clone()].iter().map(factor));
            let (rows, mut means) = (factors.len(), Vec::new());
            let (zeros, ones, mut scratch) = (vec![0.0; rows], vec![1.0; rows], vec![0.0; rows]);
            // An intercept is a term that is 1 in its own class.
            let cells = |coordinate: usize, score: usize| match coordinate.checked_sub(self.count()) {
                None => self.term(coordinate, score, &tile.rows),
                Some(own) => if own == score { &ones[..] } else { &zeros[..] },
            };
            for block in blocks {
                let square = sums.split_off_mut(..block.len().pow(2)).unwrap_or_default();
                means.clear();
                means.resize(block.len() * rows, 0.0);
                vectorized!(simd => for (a, out) in square.chunks_exact_mut(block.len()).enumerate() {
                    for (score, masses) in masses.iter().enumerate() {
                        multiply(cells(block[a], score), masses, &mut scratch);
                        add_scaled(&mut means[a * rows..], 1.0, &scratch);
                        for b in 0..=a {
                            out[b] += dot_with(simd, &scratch, cells(block[b], score));
                        }
                    }
                    multiply(&means[a * rows..], &factors, &mut scratch);
                    for b in 0..=a {
                        out[b] += dot_with(simd, &scratch, &means[b * rows..]);
                    }
                });
                mirror_lower(square, block.len());
            }
            Ok(())
        })
    }

    fn count(&self) -> usize {
        self.terms.len() / (self.rows.len() * self.rows.n_scores())
    }

    fn loss(&self) -> SoftmaxLoss {
        SoftmaxLoss { classes: self.rows.n_classes() }
    }

    #[inline(always)]
    pub fn term(&self, term: usize, score: usize, rows: &Range<usize>) -> &[f64] {
        &self.terms[(term * self.rows.n_scores() + score) * self.rows.len()..][rows.clone()]
    }

    fn load_scores(&self, point: &[f64], rows: Range<usize>, out: &mut Panels) {
        let (slopes, intercepts) = point.split_at(self.count());
        let active = Vec::from_iter(slopes.iter().copied().enumerate().filter(|own| own.1 != 0.0));
        let (fours, rest) = active.as_chunks::<4>();
        let mut scores = vec![0.0; rows.len()];
        out.reshape(rows.len(), self.rows.n_classes());
        vectorized!(_ => {
            set_column(out, 0, &scores);
            for (score, &intercept) in intercepts.iter().enumerate() {
                scores.fill(intercept);
                // Four terms at a time keep more of memory in flight, and store a quarter as often.
                for &[(a, p), (b, q), (c, r), (d, s)] in fours {
                    let cells = |term| self.term(term, score, &rows);
                    let cells = cells(a).iter().zip(cells(b)).zip(cells(c).iter().zip(cells(d)));
                    for (sum, ((a, b), (c, d))) in scores.iter_mut().zip(cells) {
                        *sum += (p * a + q * b) + (r * c + s * d);
                    }
                }
                for &(term, slope) in rest {
                    add_scaled(&mut scores, slope, self.term(term, score, &rows));
                }
                set_column(out, 1 + score, &scores);
            }
        });
    }

    /// Takes derivatives with respect to the scores, and adds those with respect to the point.
    fn add_pulled_back(&self, by_score: &Panels, rows: &Range<usize>, out: &mut [f64]) {
        let (slopes, intercepts) = out.split_at_mut(self.count());
        let ones = vec![1.0; rows.len()];
        vectorized!(simd => for (score, intercept) in intercepts[..self.rows.n_scores()].iter_mut().enumerate() {
            let own = column(by_score, 1 + score);
            *intercept += dot_with(simd, &own, &ones);
            for (term, slope) in slopes.iter_mut().enumerate() {
                *slope += dot_with(simd, &own, self.term(term, score, rows));
            }
        });
    }

    /// Adds up the `len` numbers that `add` finds in each tile, of one row in `thinning`.
    fn sum(
        &self,
        point: &[f64],
        len: usize,
        (tile_rows, thinning): (usize, usize),
        add: impl Fn(&TileLoss, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<Vec<f64>> {
        let LabelledRows { classes, weights, .. } = self.rows;
        // Only the labels are read.
        let cells = Matrix::new(weights, weights.len(), 1, Order::ColumnMajor)?;
        let data = Dataset::new(cells, classes, self.rows.n_classes())?.with_weights(weights)?;
        let cycles = self.rows.n_classes() * (self.count() + len / 8 + 30);
        self.context.sum(Blocks::new(data.rows(), cycles, len).iter(), len, |block, sums| {
            let mut tile = TileLoss::default();
            for rows in spans(block.start..block.start + block.len() / thinning, tile_rows) {
                self.context.check()?;
                self.load_scores(point, rows.clone(), &mut tile.gradient);
                tile.labels.load(&data, rows.clone());
                tile.curvature.reshape(rows.len(), data.n_classes());
                tile.loss = self.loss().differentiate(
                    &mut tile.gradient,
                    &tile.labels,
                    &mut tile.curvature,
                );
                tile.rows = rows;
                add(&tile, sums)?;
            }
            Ok(())
        })
    }

    fn thinned_hessian(
        &self,
        point: &[f64],
        coordinates: &[usize],
        (thinning, precision): (usize, Precision),
    ) -> Result<Vec<f64>> {
        let (terms, intercepts) =
            coordinates.split_at(coordinates.partition_point(|&i| i < self.count()));
        let scores: Vec<usize> = intercepts.iter().map(|i| i - self.count()).collect();
        let size = coordinates.len();
        ensure_memory("the curvature of the weights", &[6, size, size])?;
        let mut hessian = self.sum(
            point,
            size * size + terms.len().pow(2),
            (HESSIAN_TILE_ROWS, thinning),
            |tile, sums| {
                let (rest, squares) = sums.split_at_mut(size * size);
                self.add_covariance(tile, (terms, &scores), precision, (squares, rest))
            },
        )?;
        let squares = hessian.split_off(size * size);
        for (row, own) in hessian.chunks_mut(size).zip(squares.chunks(terms.len().max(1))) {
            add_scaled(row, 1.0, own);
        }
        mirror_lower(&mut hessian, size);
        hessian.iter_mut().for_each(|entry| *entry *= thinning as f64);
        Ok(hessian)
    }

    /// Adds each row's covariance over the classes, which is the Hessian of some `terms` and the
    /// intercepts of some `scores`. Its mean square among the terms alone goes to `squares`.
    fn add_covariance(
        &self,
        tile: &TileLoss,
        (terms, scores): (&[usize], &[usize]),
        precision: Precision,
        (squares, rest): (&mut [f64], &mut [f64]),
    ) -> Result<()> {
        let (len, size) = (tile.rows.len(), terms.len() + scores.len());
        let weights = &self.rows.weights[tile.rows.clone()];
        let (mut panels, mut scratch, ones) = (Panels::default(), Vec::new(), vec![1.0; len]);
        if self.rows.n_scores() == 1 {
            // With one score, the covariance is a single product of the terms with themselves.
            panels.reshape(len, size);
            let cells = terms.iter().map(|&term| self.term(term, 0, &tile.rows));
            let cells = cells.chain(scores.iter().map(|_| &ones[..])).enumerate();
            vectorized!(_ => for (index, own) in cells {
                set_column(&mut panels, index, own);
            });
            let masses = |row| tile.curvature.cell(row, 0) * tile.curvature.cell(row, 1);
            let factors = (0..len).map(|row| masses(row) / weights[row].max(f64::MIN_POSITIVE));
            add_gram(&panels, &lanes(factors), precision, &mut scratch, rest);
            return Ok(());
        }
        let mut means = vec![0.0; size * len];
        panels.reshape(len, terms.len());
        for score in 0..self.rows.n_scores() {
            self.context.check()?;
            let masses = column(&tile.curvature, 1 + score);
            let place = scores.binary_search(&score).ok().map(|place| terms.len() + place);
            vectorized!(simd => {
                for (index, means) in means.chunks_exact_mut(len).take(terms.len()).enumerate() {
                    let own = self.term(terms[index], score, &tile.rows);
                    for ((sum, x), mass) in means.iter_mut().zip(own).zip(&masses) {
                        *sum += x * mass;
                    }
                    set_column(&mut panels, index, own);
                    if let Some(place) = place {
                        rest[place * size + index] += dot_with(simd, own, &masses);
                    }
                }
                if let Some(place) = place {
                    means[place * len..][..len].copy_from_slice(&masses);
                    rest[place * (size + 1)] += dot_with(simd, &masses, &ones);
                }
            });
            if !terms.is_empty() {
                add_gram(&panels, &lanes(masses.into_iter()), precision, &mut scratch, squares);
            }
        }
        // The means still carry their row's weight, which squaring them would count twice.
        let factors = weights.iter().map(|weight| -weight.max(f64::MIN_POSITIVE).recip());
        panels.reshape(len, size);
        for (index, own) in means.chunks_exact(len).enumerate() {
            set_column(&mut panels, index, own);
        }
        add_gram(&panels, &lanes(factors), precision, &mut scratch, rest);
        Ok(())
    }
}

impl Smooth for SharedSlopes<'_> {
    fn evaluate(&mut self, point: &[f64]) -> Result<Evaluation> {
        let mut gradient = self.sum(point, point.len() + 1, (TILE_ROWS, 1), |tile, sums| {
            self.add_pulled_back(&tile.gradient, &tile.rows, sums);
            sums[point.len()] += tile.loss;
            Ok(())
        })?;
        Ok(Evaluation { value: gradient.remove(point.len()), gradient })
    }

    fn hessian(
        &mut self,
        point: &[f64],
        coordinates: &[usize],
        ridge: &[f64],
        _is_exact: bool,
    ) -> Result<Vec<f64>> {
        let mut hessian = self.thinned_hessian(point, coordinates, (1, Precision::Double))?;
        let size = coordinates.len();
        coordinates.iter().enumerate().for_each(|(a, &i)| hessian[a * (size + 1)] += ridge[i]);
        Ok(hessian)
    }

    fn quadratic(
        &mut self,
        point: &[f64],
        coordinates: &[usize],
        care: Care,
    ) -> Result<Box<dyn Quadratic + '_>> {
        let size = coordinates.len();
        let sample = (SAMPLED_ROWS * size).min(LARGE_SAMPLE).max(FEWEST_SAMPLED_ROWS * size);
        let thinning = if care.is_exact { 1 } else { (self.rows.len() / sample).clamp(1, 32) };
        let most = MOST_FOR_SINGLE_PRECISION[usize::from(self.rows.n_scores() > 1)];
        let is_single = !care.is_exact && self.rows.size <= most;
        let precision = if is_single { Precision::Single } else { Precision::Double };
        Ok(Box::new(Explicit::new(self.thinned_hessian(
            point,
            coordinates,
            (thinning, precision),
        )?)))
    }

    fn audit(&mut self, point: &[f64], direction: &[f64]) -> Result<Audit> {
        let mut product = self.sum(point, point.len() + 1, (TILE_ROWS, 1), |tile, sums| {
            let mut changes = Panels::default();
            self.load_scores(direction, tile.rows.clone(), &mut changes);
            let groups = (0..changes.groups()).flat_map(|group| tile.curvature.group(group));
            curvature::multiply(&groups.copied().collect::<Vec<_>>(), &mut changes);
            self.add_pulled_back(&changes, &tile.rows, sums);
            for class in 0..changes.columns() {
                let pairs = column(&changes, class).into_iter().zip(column(&tile.curvature, class));
                let refused =
                    pairs.filter(|&(x, mass)| mass > 0.0 && !self.loss().admits(0.0, x / mass));
                sums[point.len()] += refused.count() as f64;
            }
            Ok(())
        })?;
        Ok(Audit { is_admissible: product.pop() == Some(0.0), product })
    }
}

#[inline(always)]
fn multiply(left: &[f64], right: &[f64], out: &mut [f64]) {
    out.iter_mut().zip(left.iter().zip(right)).for_each(|(out, (a, b))| *out = a * b);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derivatives_match_finite_differences() -> Result<()> {
        check_derivatives(4, &[0, 2, 3, 5])?;
        check_derivatives(2, &[0, 2, 3])
    }

    fn check_derivatives(count: usize, coordinates: &[usize]) -> Result<()> {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut draw = |len| Vec::from_iter((0..len).map(|_| rng.f64()));
        let (weights, terms, point) = (draw(1301), draw(3 * (count - 1) * 1301), draw(2 + count));
        let classes = Vec::from_iter((0..1301).map(|row| row % count as u32));
        let cells = Matrix::new(&weights, 1301, 1, Order::RowMajor)?;
        let rows = LabelledRows::new(
            &Dataset::new(cells, &classes, count)?.with_weights(&weights)?,
            &weights,
        );
        let mut loss = SharedSlopes { terms: &terms, rows: &rows, context: &Context::default() };

        let gradient = loss.evaluate(&point)?.gradient;
        let hessian = loss.hessian(&point, coordinates, &[0.0; 6], true)?;
        for (&i, row) in coordinates.iter().zip(hessian.chunks(coordinates.len())) {
            let along =
                |step: f64| Vec::from_iter((0..point.len()).map(|j| f64::from(i == j) * step));
            let mut at = |step: f64| {
                loss.evaluate(&Vec::from_iter(point.iter().zip(along(step)).map(|(a, b)| a + b)))
            };
            let (above, below) = (at(1e-5)?, at(-1e-5)?);
            assert!(((above.value - below.value) / 2e-5 - gradient[i]).abs() < 1e-6);
            let product = loss.audit(&point, &along(1.0))?.product;
            for (&j, entry) in coordinates.iter().zip(row) {
                let expected = (above.gradient[j] - below.gradient[j]) / 2e-5;
                assert!((entry - expected).abs() < 1e-6 && (product[j] - expected).abs() < 1e-6);
            }
        }
        Ok(())
    }
}
