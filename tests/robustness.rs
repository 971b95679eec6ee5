//! No input makes the Rust API panic or answer with NaN, and an observer can stop it.

use ferrofit::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn fit_all(data: &Dataset, context: &Context) -> Vec<Result<Box<dyn Classifier>>> {
    fn boxed(model: impl Classifier + 'static) -> Box<dyn Classifier> {
        Box::new(model)
    }
    let (mut lasso, mut svc) = (LogisticParams::default(), SvcParams::default());
    let (mut compact, mut sgd) = (KernelNbParams::default(), SgdParams::default());
    (lasso.l1_ratio, sgd.epochs) = (1.0, 3);
    (svc.calibration, svc.max_iter) = (Some(Calibration::Consistent), Some(1000));
    (compact.kernel, compact.bandwidth) = (DensityKernel::Triangular, Bandwidth::SheatherJones);
    vec![
        GaussianNb::fit(data, &Default::default(), context).map(boxed),
        KernelNb::fit(data, &Default::default(), context).map(boxed),
        KernelNb::fit(data, &compact, context).map(boxed),
        LogisticRegression::fit(data, &Default::default(), context).map(|fit| boxed(fit.model)),
        LogisticRegression::fit(data, &lasso, context).map(|fit| boxed(fit.model)),
        SgdLogisticRegression::fit(data, &sgd, context).map(|fit| boxed(fit.model)),
        Svc::fit(data, &svc, context).map(boxed),
    ]
}

fn cell() -> impl Strategy<Value = f64> {
    prop_oneof![60 => -3.0..3.0, 20 => Just(1.0), 2 => prop::num::f64::ANY, 1 => Just(f64::MAX)]
}

fn row() -> impl Strategy<Value = ([f64; 2], u32, f64)> {
    let weight = prop_oneof![20 => Just(1.0), 3 => Just(0.0), 1 => prop::num::f64::POSITIVE];
    ([cell(), cell()], 0..3u32, weight)
}

fn is_distribution(row: &[f64]) -> bool {
    row.iter().all(|chance| (0.0..=1.0).contains(chance))
        && (row.iter().sum::<f64>() - 1.0).abs() < 1e-12
}

/// Whether a model may refuse these rows: for an extreme number, or for lack of a second class.
fn has_excuse(rows: &[([f64; 2], u32, f64)], query: Option<&[f64; 2]>) -> bool {
    let mut numbers = rows
        .iter()
        .flat_map(|row| [row.0[0], row.0[1], row.2])
        .chain(query.into_iter().flatten().copied());
    let classes = Vec::from_iter(rows.iter().filter(|row| row.2 > 0.0).map(|row| row.1));
    numbers.any(|x| x != 0.0 && !(1e-50..1e50).contains(&x.abs()))
        || classes.iter().all(|&class| class == classes[0])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_numbers_give_an_error_or_sound_probabilities(
        rows in prop::collection::vec(row(), 1..30),
        query in (cell(), prop::num::f64::ANY).prop_map(<[f64; 2]>::from),
    ) {
        let values: Vec<f64> = rows.iter().flat_map(|row| row.0).collect();
        let (classes, weights): (Vec<u32>, Vec<f64>) = rows.iter().map(|row| (row.1, row.2)).unzip();
        let x = Matrix::new(&values, rows.len(), 2, Order::RowMajor)?;
        let (data, context) = (Dataset::new(x, &classes, 3)?, Context::default());
        for (index, model) in fit_all(&data.with_weights(&weights).unwrap_or(data), &context).iter().enumerate() {
            for (x, x_is_query) in [(x, false), (Matrix::new(&query, 1, 2, Order::RowMajor)?, true)] {
                match model.as_ref().map_err(Clone::clone).and_then(|model| model.predict_proba(&x, &context)) {
                    Ok(answer) => prop_assert!(answer.chunks(3).all(is_distribution), "model {index}: {answer:?}"),
                    Err(error) => prop_assert!(has_excuse(&rows, x_is_query.then_some(&query)), "model {index}: {error}"),
                }
            }
        }
    }

    #[test]
    fn ordinary_numbers_give_every_model_sound_probabilities(
        cells in prop::collection::vec(prop_oneof![3 => -3.0..3.0, 1 => Just(1.0)], 12..60),
        unit in prop::sample::select(vec![1e-30, 1.0, 100.0]),
    ) {
        let values: Vec<f64> = cells[..cells.len() / 2 * 2].iter().map(|cell| cell * unit).collect();
        let classes = Vec::from_iter((0..values.len() as u32 / 2).map(|row| row % 3));
        let (x, context) = (Matrix::new(&values, classes.len(), 2, Order::RowMajor)?, Context::default());
        for model in fit_all(&Dataset::new(x, &classes, 3)?, &context) {
            let answer = model?.predict_proba(&x, &context)?;
            prop_assert!(answer.len() == 3 * classes.len() && answer.chunks(3).all(is_distribution));
        }
    }

    #[test]
    fn any_sparse_arrays_are_refused_or_usable(
        offsets in prop::collection::vec(0..5usize, 0..5),
        indices in prop::collection::vec(0..5u32, 0..5),
    ) {
        let is_sound = offsets.first() == Some(&0)
            && offsets.is_sorted()
            && offsets.last() == Some(&indices.len())
            && indices.iter().all(|&index| index < 4);
        let sparse = Sparse::from_rows(offsets, &indices, vec![1.0; indices.len()], 4);
        prop_assert_eq!(sparse.map(|sparse| sparse.transpose()).is_ok(), is_sound);
    }
}

#[test]
fn an_observer_stops_endless_work() -> Result<()> {
    struct Impatient;
    impl Observer for Impatient {
        fn should_stop(&self) -> bool {
            true
        }
    }
    let data = Dataset::new(Matrix::new(&[0.0, 1.0], 2, 1, Order::RowMajor)?, &[0, 1], 2)?;
    let mut endless = SgdParams::default();
    endless.epochs = usize::MAX;
    let outcome = SgdLogisticRegression::fit(&data, &endless, &Context::observed_by(&Impatient));
    assert_eq!(outcome.err(), Some(Error::Interrupted));
    Ok(())
}
