//! The optimiser on least squares, where the answers have closed forms.

use super::{Audit, Evaluation, Limits, Minimum, Position, Smooth, conjugate_gradient, minimize};
use crate::error::Result;
use crate::linalg::{add_scaled, dot};
use crate::runtime::Context;
use crate::solver::certificate::certify;
use crate::solver::{Convergence, Penalty};

/// `‖rows · x - targets‖² / 2`, plus one so that the minimum is not zero.
struct Squares {
    rows: Vec<Vec<f64>>,
    targets: Vec<f64>,
}

impl Squares {
    /// Each coordinate has one row, with this length and target.
    fn separable(lengths: &[f64], targets: &[f64]) -> Self {
        let row = |i| Vec::from_iter((0..lengths.len()).map(|j| f64::from(i == j) * lengths[i]));
        Self { rows: (0..lengths.len()).map(row).collect(), targets: targets.to_vec() }
    }

    /// Columns that share all but the fraction `own` of their length, and fit `truth` exactly.
    fn correlated(truth: &[f64], own: f64) -> Self {
        let mut rng = fastrand::Rng::with_seed(0);
        let row = |_| {
            let shared = rng.f64() - 0.5;
            Vec::from_iter(truth.iter().map(|_| shared + own * (rng.f64() - 0.5)))
        };
        let rows: Vec<Vec<f64>> = (0..4 * truth.len()).map(row).collect();
        Self { targets: rows.iter().map(|row| dot(row, truth)).collect(), rows }
    }

    fn product(&self, direction: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; direction.len()];
        self.rows.iter().for_each(|row| add_scaled(&mut product, dot(row, direction), row));
        product
    }

    fn minimum(&mut self, penalty: &Penalty) -> Minimum {
        let limits =
            Limits { tolerance: 1e-8, max_iterations: 50, negligible: 0.0, is_proved: true };
        let start = vec![0.0; penalty.ridge.len()];
        let minimum = minimize(self, penalty, start, limits, &Context::default()).unwrap();
        assert_eq!(minimum.convergence, Convergence::Reached);
        minimum
    }
}

impl Smooth for Squares {
    fn evaluate(&mut self, point: &[f64]) -> Result<Evaluation> {
        let (mut value, mut gradient) = (1.0, vec![0.0; point.len()]);
        for (row, target) in self.rows.iter().zip(&self.targets) {
            let error = dot(row, point) - target;
            value += 0.5 * error * error;
            add_scaled(&mut gradient, error, row);
        }
        Ok(Evaluation { value, gradient })
    }

    fn hessian(&mut self, _: &[f64], among: &[usize], ridge: &[f64], _: bool) -> Result<Vec<f64>> {
        let entry = |i: usize, j: usize| {
            self.rows.iter().map(|row| row[i] * row[j]).sum::<f64>() + f64::from(i == j) * ridge[i]
        };
        Ok(among.iter().flat_map(|&i| among.iter().map(move |&j| entry(i, j))).collect())
    }

    fn audit(&mut self, _: &[f64], direction: &[f64]) -> Result<Audit> {
        Ok(Audit { product: self.product(direction), is_admissible: true })
    }
}

fn penalty(len: usize, lasso: f64, ridge: f64, bounds: Option<(f64, f64)>) -> Penalty {
    let bounds = bounds.map_or(Vec::new(), |bounds| vec![bounds; len]);
    Penalty { lasso: vec![lasso; len], ridge: vec![ridge; len], bounds }
}

fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * b.abs());
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

#[test]
fn separable_problems_are_shrunk_and_clipped_in_one_step() {
    let (lengths, targets) = ([1.0, 2.0, 0.5, 1e4, 3.0], [3.0, -0.2, -8.0, 7.0, 0.0]);
    for (lasso, ridge) in [(0.0, 0.0), (0.0, 2.0), (1.0, 0.0), (1.0, 2.0)] {
        for bounds in [None, Some((-0.7, 0.9)), Some((0.1, f64::INFINITY))] {
            let (low, high) = bounds.unwrap_or((f64::MIN, f64::MAX));
            let best = |(length, target): (&f64, f64)| {
                let pull = length * target;
                ((pull.abs() - lasso).max(0.0).copysign(pull) / (length * length + ridge))
                    .clamp(low, high)
            };
            let found =
                Squares::separable(&lengths, &targets).minimum(&penalty(5, lasso, ridge, bounds));
            assert_near(
                &found.point,
                &Vec::from_iter(lengths.iter().zip(targets).map(best)),
                1e-12,
            );
            // The second step only finds that nothing is left.
            assert!(found.iterations <= 2, "{} steps", found.iterations);
        }
    }
}

#[test]
fn a_lasso_on_correlated_columns_finds_a_planted_optimum() {
    for len in [6, 40, 200] {
        let truth = Vec::from_iter((0..len).map(|i| [2.0, 0.0, -1.0][i % 3]));
        let (mut loss, lasso) = (Squares::correlated(&truth, 1e-2), 1e-6);
        // One more row, with slopes that balance the lasso at `truth`, makes that the optimum.
        let row = Vec::from_iter((0..len).map(|i| lasso * [1.0, 0.5, -1.0][i % 3]));
        loss.targets.push(dot(&row, &truth) + 1.0);
        loss.rows.push(row);
        let found = loss.minimum(&penalty(len, lasso, 0.0, None));
        assert_near(&found.point, &truth, 1e-7);
        assert!(found.iterations <= 9, "{} steps", found.iterations);
    }
}

#[test]
fn copied_columns_share_one_coefficient() {
    let mut loss = Squares { rows: vec![vec![2.0, 2.0]], targets: vec![5.0] };
    for (lasso, total) in [(0.0, 2.5), (2.0, 2.0)] {
        let found = loss.minimum(&penalty(2, lasso, 0.0, None));
        assert_near(&[found.point.iter().sum()], &[total], 1e-12);
    }
}

#[test]
fn a_certificate_never_claims_less_than_the_true_gap() {
    let (mut rng, mut proofs) = (fastrand::Rng::with_seed(1), 0);
    for (len, lasso, ridge) in [(4, 0.0, 0.0), (4, 0.1, 0.0), (150, 0.0, 0.5), (150, 0.01, 0.01)] {
        let truth = Vec::from_iter((0..len).map(|i| i as f64 % 3.0));
        let (mut loss, penalty) =
            (Squares::correlated(&truth, 0.3), penalty(len, lasso, ridge, None));
        let best = loss.minimum(&penalty).point;
        let least = Position::new(&mut loss, &penalty, best.clone()).unwrap().value;
        for failures in [0, 2].repeat(6) {
            let size = 10f64.powf(-1.0 - 3.0 * rng.f64());
            let point = best.iter().map(|x| x * (1.0 + size * (rng.f64() - 0.5))).collect();
            let here = Position::new(&mut loss, &penalty, point).unwrap();
            let mut proves = |tolerance| {
                certify(&mut loss, &penalty, &here, tolerance, failures, &Context::default())
                    .unwrap()
            };
            let gap = 1.0 - least / here.value;
            assert!(!proves(0.99 * gap));
            proofs += usize::from(proves(100.0 * gap));
        }
    }
    assert!(proofs >= 30, "only {proofs} of 48 were proved");
}

#[test]
fn conjugate_gradients_need_one_product_for_each_eigenvalue() {
    let lengths = [1.0, 2.0, 3.0].repeat(20);
    let (squares, mut products) = (Squares::separable(&lengths, &[]), 0);
    let multiply = |vector: &[f64]| {
        products += 1;
        Ok(squares.product(vector))
    };
    let step = conjugate_gradient::solve(multiply, |_| Ok(()), &[1.0; 60], 1e-24, 99).unwrap();
    assert_near(&step.change, &Vec::from_iter(lengths.iter().map(|x| 1.0 / (x * x))), 1e-12);
    assert_eq!((products, step.is_complete), (3, true));
}
