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
            for x in [x, Matrix::new(&query, 1, 2, Order::RowMajor)?] {
                let answer = model.as_ref().ok().and_then(|model| model.predict_proba(&x, &context).ok());
                for row in answer.unwrap_or_default().chunks(3) {
                    prop_assert!((row.iter().sum::<f64>() - 1.0).abs() < 1e-12, "model {index}: {row:?}");
                }
            }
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
