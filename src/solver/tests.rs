//! Every sum over rows against finite differences, for each loss and for dense and sparse rows, and
//! the work that whole fits take.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::loss::{BinaryLogLoss, Labels, RowLoss, SoftmaxLoss, SquaredHingeLoss};
use super::newton::Quadratic;
use super::plan::Size;
use super::sums::{LocalRows, Quantity, Query, Recalling, Rows};
use super::{Convergence, Design, Intercept, Problem, Settings};
use crate::error::Result;
use crate::linalg::{Precision, add_scaled, dot};
use crate::matrix::{Dataset, Matrix, Order, Sparse};
use crate::runtime::Context;
use crate::simd::Panels;

/// Each loss, with its number of classes. A new loss is tested by adding it here.
fn losses() -> Vec<(Box<dyn RowLoss>, usize)> {
    vec![
        (Box::new(BinaryLogLoss), 2),
        (Box::new(SquaredHingeLoss), 2),
        (Box::new(SoftmaxLoss { classes: 3 }), 3),
    ]
}

fn random(len: usize, seed: u64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| 2.0 * rng.f64() - 1.0).collect()
}

/// Hands `work` weighted rows with the share `fill` of their cells, whose classes follow three columns.
fn with_rows(
    (rows, columns, fill): (usize, usize, f64),
    (loss, classes): (&dyn RowLoss, usize),
    work: impl FnOnce(&LocalRows, &Design, Vec<f64>),
) {
    let cell = |(x, gate): (f64, f64)| if gate.abs() < fill { 3.0 * x + 1.0 } else { 0.0 };
    let cells = Vec::from_iter(
        random(rows * columns, 1).into_iter().zip(random(rows * columns, 2)).map(cell),
    );
    let class = |(x, noise): (&[f64], f64)| {
        ((x[0] + x[1] - x[2] + 4.0 * noise).max(0.0) as u32).min(classes as u32 - 1)
    };
    let labels = Vec::from_iter(cells.chunks(columns).zip(random(rows, 3)).map(class));
    let (sparse, weights) = (
        Sparse::from_dense(&cells, columns),
        Vec::from_iter(random(rows, 4).iter().map(|x| x + 1.5)),
    );
    let data = Dataset::new(Matrix::from_sparse(&sparse).unwrap(), &labels, classes).unwrap();
    let (data, context) = (data.with_weights(&weights).unwrap(), Context::default());
    let design = Design::of(&data.x, loss.scores(), Intercept::Free).unwrap().0;
    assert_eq!(design.is_sparse, fill < 0.1);
    work(&LocalRows::new(data, &design, loss, &context), &design, data.class_totals());
}

/// Runs `check` on rows of each kind, with a point and a direction.
fn for_each_case(check: impl Fn(&LocalRows, Query)) {
    for (loss, classes) in losses() {
        for shape in [(37, 4, 1.0), (45, 50, 0.08)] {
            with_rows(shape, (&*loss, classes), |rows, design, _| {
                let (point, direction) = (random(design.len(), 5), random(design.len(), 6));
                let all = Vec::from_iter(0..design.len());
                let query = Query::new(Quantity::Gradient, &point);
                check(rows, Query { direction: &direction, coordinates: &all, ..query });
            });
        }
    }
}

fn sum(rows: &LocalRows, quantity: Quantity, query: Query) -> Vec<f64> {
    rows.sum(&Query { quantity, ..query }).unwrap()
}

/// The rate at which the loss and its gradient change along `direction`.
fn difference(rows: &LocalRows, point: &[f64], direction: &[f64]) -> Vec<f64> {
    let [mut ahead, behind] = [1e-6, -1e-6].map(|length| {
        let mut point = point.to_vec();
        add_scaled(&mut point, length, direction);
        rows.sum(&Query::new(Quantity::Gradient, &point)).unwrap()
    });
    ahead.iter_mut().zip(behind).for_each(|(a, b)| *a = (*a - b) / 2e-6);
    ahead
}

fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let size = expected.iter().fold(0.0, |size: f64, x| size.max(x.abs()));
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * size);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

#[test]
fn gradients_and_hessians_match_finite_differences() {
    for_each_case(|rows, query| {
        let len = query.point.len();
        let along =
            |i| difference(rows, query.point, &Vec::from_iter((0..len).map(|j| f64::from(i == j))));
        let rates = Vec::from_iter((0..len).map(along));
        let (gradient, hessian): (Vec<f64>, Vec<&[f64]>) =
            rates.iter().map(|rate| (rate[0], &rate[1..])).unzip();
        let together = sum(rows, Quantity::GradientAndHessian, query);
        assert_near(&together[1..=len], &gradient, 1e-7);
        assert_near(&together[len + 2..], &hessian.concat(), 1e-7);
        assert_near(
            &sum(rows, Quantity::Diagonal, query)[..len],
            &Vec::from_iter((0..len).map(|i| hessian[i][i])),
            1e-7,
        );
        let some = Vec::from_iter((0..len).filter(|i| i % 3 != 1));
        let part = Vec::from_iter(
            some.iter()
                .flat_map(|&i| some.iter().map(move |&j| (i, j)))
                .map(|(i, j)| hessian[i][j]),
        );
        assert_near(
            &sum(rows, Quantity::Hessian, Query { coordinates: &some, ..query }),
            &part,
            1e-7,
        );
    });
}

#[test]
fn hessian_products_match_finite_differences() {
    for_each_case(|rows, query| {
        let (expected, len) =
            (&difference(rows, query.point, query.direction)[1..], query.point.len());
        assert_near(&sum(rows, Quantity::HessianProduct, query), expected, 1e-7);
        assert_near(&sum(rows, Quantity::Audit, query)[..len], expected, 1e-7);
        let mut by_columns = rows.hessian_by_columns(&query).unwrap();
        query.direction.iter().enumerate().for_each(|(i, &amount)| by_columns.shift(i, amount));
        assert_near(&Vec::from_iter((0..len).map(|i| by_columns.slope(i))), expected, 1e-7);
        let diagonal = Vec::from_iter((0..len).map(|i| by_columns.diagonal(i)));
        assert_near(&diagonal, &sum(rows, Quantity::Diagonal, query)[..len], 1e-13);
    });
}

#[test]
fn a_working_set_multiplies_by_rows_as_it_does_by_columns() {
    with_rows((400, 50, 0.09), (&SoftmaxLoss { classes: 6 }, 6), |rows, design, _| {
        let point = random(design.len(), 5);
        let coordinates = &Vec::from_iter((0..design.len()).filter(|i| i % 7 != 2));
        let query = Query { coordinates, ..Query::new(Quantity::Hessian, &point) };
        let mut hessian = rows.hessian_by_columns(&query).unwrap();
        let indices = Vec::from_iter((0..coordinates.len()).filter(|i| i % 5 != 1));
        let vector = random(indices.len(), 6);
        let product = hessian.product(&indices, &vector).unwrap().unwrap();
        indices.iter().zip(&vector).for_each(|(&i, &amount)| hessian.shift(i, amount));
        assert_near(&product, &Vec::from_iter(indices.iter().map(|&i| hessian.slope(i))), 1e-12);
    });
}

/// The loss, slopes and curvature of one row.
fn differentiate(loss: &dyn RowLoss, class: u32, scores: &[f64]) -> (f64, Vec<f64>, Vec<f64>) {
    let x = Matrix::new(scores, 1, scores.len(), Order::RowMajor).unwrap();
    let (mut labels, mut slopes) = (Labels::default(), Panels::default());
    labels.load(&Dataset::new(x, &[class], 3).unwrap(), 0..1);
    slopes.load(&x, 0..1);
    let mut curvature = slopes.clone();
    let value = loss.differentiate(&mut slopes, &labels, &mut curvature);
    let [slopes, curvature] =
        [slopes, curvature].map(|tile| Vec::from_iter((0..scores.len()).map(|k| tile.cell(0, k))));
    (value, slopes, curvature)
}

#[test]
fn log_losses_keep_their_digits_in_both_tails() {
    for lead in [-700.0, -40.0, -1.0, 0.0, 3.0, 40.0, 700.0_f64] {
        let expected = [(-lead).exp().ln_1p(), -1.0 / (1.0 + lead.exp())];
        let binary = differentiate(&BinaryLogLoss, 1, &[lead]);
        let softmax = differentiate(&SoftmaxLoss { classes: 3 }, 1, &[1e3, 1e3 + lead, -1e4]);
        for found in [[binary.0, binary.1[0]], [softmax.0, softmax.1[1]]] {
            (0..2).for_each(|i| assert_near(&found[i..=i], &expected[i..=i], 1e-14));
        }
    }
}

/// The promise of `RowLoss::admits`, on which every certificate rests.
#[test]
fn an_admitted_slope_has_a_tangent_near_the_loss() {
    for (loss, _) in losses() {
        let (count, mut admitted) = (loss.scores(), 0);
        for seed in 0..60 {
            let scaled =
                |seed, size: f64| Vec::from_iter(random(count, seed).iter().map(|x| size * x));
            let (scores, mut change) = (scaled(seed, 4.0), scaled(seed + 100, 1.5));
            let (value, mut slopes, curvature) = differentiate(&*loss, 1, &scores);
            let mean = if count > 1 { dot(&change, &curvature) } else { 0.0 };
            change.iter_mut().for_each(|change| *change -= mean);
            if !slopes.iter().zip(&change).all(|(&slope, &change)| loss.admits(slope, change)) {
                continue;
            }
            (0..count).for_each(|k| slopes[k] += curvature[k] * change[k]);
            let slack: f64 = (0..count).map(|k| curvature[k] * change[k] * change[k]).sum();
            for other in (0..60).map(|seed| scaled(seed + 200, 1.2f64.powi(seed as i32 % 30))) {
                let tangent = value - slack + dot(&slopes, &other) - dot(&slopes, &scores);
                assert!(differentiate(&*loss, 1, &other).0 >= tangent - 1e-9);
            }
            admitted += 1;
        }
        assert!(admitted >= 30);
    }
}

/// Rows that count the passes over them, in hundredths.
struct Metered<'a>(&'a dyn Rows, AtomicUsize);

impl Rows for Metered<'_> {
    fn size(&self) -> Size {
        self.0.size()
    }

    fn sum(&self, query: &Query) -> Result<Vec<f64>> {
        self.1.fetch_add(100 / query.thinning, Ordering::Relaxed);
        self.0.sum(query)
    }

    fn hessian_by_columns(&self, query: &Query) -> Result<Box<dyn Quadratic + '_>> {
        self.0.hessian_by_columns(query)
    }
}

/// A method that gets slower fails here, without any timing.
#[test]
fn fixed_problems_take_few_steps_and_passes() {
    let (binary, softmax) =
        ((&BinaryLogLoss as &dyn RowLoss, 2), (&SoftmaxLoss { classes: 3 } as &dyn RowLoss, 3));
    let mut report = Vec::new();
    for (shape, loss, l1_ratio, most_steps, most_passes) in [
        ((500, 5, 1.0), binary, 0.0, 6, 6),
        ((500, 5, 1.0), softmax, 0.0, 6, 6),
        ((30_000, 14, 1.0), binary, 0.0, 5, 7),
        ((60, 300, 1.0), softmax, 0.0, 11, 70),
        ((400, 600, 0.02), binary, 0.0, 9, 85),
        ((500, 5, 1.0), softmax, 1.0, 7, 18),
        ((400, 600, 0.02), binary, 1.0, 11, 25),
    ] {
        with_rows(shape, loss, |rows, design, totals| {
            let (rows, context) = (Metered(rows, AtomicUsize::new(0)), Context::default());
            let settings = Settings::plain(1.0, l1_ratio, 1e-4, 100);
            let problem = Problem::new((&rows, None), design, loss.0, totals, &context);
            let fit = problem.unwrap().solve(&settings, None).unwrap();
            let passes = rows.1.into_inner().div_ceil(100);
            let is_quick = fit.iterations <= most_steps && passes <= most_passes;
            let is_proved = fit.convergence == Convergence::Reached;
            report.push((is_quick && is_proved, fit.iterations, passes));
        });
    }
    assert!(report.iter().all(|line| line.0), "{report:?}");
}

/// The error of a sketch in the curvature along a direction, as a share of the true one.
fn sketch_error(rows: &LocalRows, design: &Design, direction: &[f64]) -> f64 {
    let point = Vec::from_iter(random(design.len(), 5).iter().map(|x| 0.3 * x));
    let exact = Query { direction, accuracy: 0.03, ..Query::new(Quantity::HessianProduct, &point) };
    let [exact, sketched] = [exact, Query { precision: Precision::Single, ..exact }]
        .map(|query| dot(direction, &rows.sum(&query).unwrap()));
    assert_ne!(exact, sketched);
    (sketched / exact - 1.0).abs()
}

#[test]
fn a_sketch_of_few_rows_keeps_them_all() {
    for (classes, columns) in [(5, 14), (17, 23), (6, 3)] {
        with_rows((101, columns, 1.0), (&SoftmaxLoss { classes }, classes), |rows, design, _| {
            let point = Vec::from_iter(random(design.len(), 5).iter().map(|x| 0.2 * x));
            let direction = &random(design.len(), 6);
            for quantity in [Quantity::HessianProduct, Quantity::Diagonal] {
                let exact = Query { direction, ..Query::new(quantity, &point) };
                let sketched = rows.sum(&Query { precision: Precision::Single, ..exact }).unwrap();
                assert_ne!(sketched, rows.sum(&exact).unwrap());
                assert_near(&sketched, &rows.sum(&exact).unwrap(), 1e-3);
            }
        });
    }
}

#[test]
fn a_sketch_of_many_rows_is_unbiased_and_finds_a_rare_column() {
    let (count, columns, classes) = (30_000, 6, 7);
    let mut cells = random(count * columns, 1);
    cells.chunks_mut(columns).enumerate().for_each(|(i, row)| row[0] = f64::from(i % 9973 == 5));
    let labels = Vec::from_iter((0..count).map(|row| (row % classes) as u32));
    let x = Matrix::new(&cells, count, columns, Order::RowMajor).unwrap();
    let (design, context) =
        (Design::of(&x, classes, Intercept::Free).unwrap().0, Context::default());
    let loss = SoftmaxLoss { classes };
    let rows = LocalRows::new(Dataset::new(x, &labels, classes).unwrap(), &design, &loss, &context);
    let mut direction = random(design.len(), 6);
    // Some thousands of draws have a standard error of 2 or 3 %.
    assert!(sketch_error(&rows, &design, &direction) < 0.1);
    direction.chunks_mut(design.width()).for_each(|own| own[1..].fill(0.0));
    assert!(sketch_error(&rows, &design, &direction) < 1e-4);
}

#[test]
fn a_single_gradient_has_five_digits() {
    for (count, columns, classes) in [(101, 14, 5), (450, 40, 17), (7, 7, 8)] {
        with_rows((count, columns, 1.0), (&SoftmaxLoss { classes }, classes), |rows, design, _| {
            let point = random(design.len(), 5);
            let [single, exact] = [Quantity::SingleGradient, Quantity::Gradient]
                .map(|quantity| rows.sum(&Query::new(quantity, &point)).unwrap());
            assert_near(&single[..1], &exact[..1], 1e-6);
            assert_near(&single[1..], &exact[1..], 1e-5);
        });
    }
}

#[test]
fn recalled_answers_equal_those_of_the_rows() {
    for (loss, classes) in losses() {
        with_rows((37, 4, 1.0), (&*loss, classes), |rows, design, _| {
            let (point, all) = (random(design.len(), 5), Vec::from_iter(0..design.len()));
            let recalling = Recalling::new(rows, &*loss);
            recalling.sum(&Query::new(Quantity::GradientAndHessian, &point)).unwrap();
            for (quantity, size) in
                [(Quantity::Hessian, 1.0), (Quantity::Audit, 1e-3), (Quantity::Audit, 9.0)]
            {
                let direction = &Vec::from_iter(random(all.len(), 6).iter().map(|x| size * x));
                let query =
                    Query { direction, coordinates: &all[1..], ..Query::new(quantity, &point) };
                assert_near(&recalling.sum(&query).unwrap(), &rows.sum(&query).unwrap(), 1e-10);
            }
        });
    }
}
