//! What Rust callers can read from a fitted model, against closed forms.

use std::f64::consts::PI;

use ferrofit::*;

const X: [f64; 4] = [0.0, 2.0, 4.0, 8.0];

fn data() -> Result<(Matrix<'static>, Dataset<'static>)> {
    let x = Matrix::new(&X, 4, 1, Order::RowMajor)?;
    Ok((x, Dataset::new(x, &[0, 0, 1, 1], 2)?))
}

fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    let is_close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6);
    assert!(is_close, "{found:?} is not {expected:?}");
}

fn log_normal(x: f64, mean: f64, variance: f64) -> f64 {
    -0.5 * ((x - mean).powi(2) / variance + (2.0 * PI * variance).ln())
}

#[test]
fn gaussian_scores_are_joint_log_probabilities() -> Result<()> {
    let ((x, data), context) = (data()?, Context::default());
    let model = GaussianNb::fit(&data, &Default::default(), &context)?;
    assert_close(&[model.means(), model.variances()].concat(), &[1.0, 6.0, 1.0, 4.0]);
    assert_close(model.priors(), &[0.5, 0.5]);
    let logs = X.map(|x| [log_normal(x, 1.0, 1.0), log_normal(x, 6.0, 4.0)]);
    assert_close(&model.feature_log_likelihood(&x, &context)?, logs.as_flattened());
    let joint = logs.map(|row| row.map(|log| log + 0.5f64.ln()));
    assert_close(&model.decision_function(&x, &context)?, joint.as_flattened());
    let posterior = logs.map(|row| row.map(|log| log - (row[0].exp() + row[1].exp()).ln()));
    assert_close(&model.predict_log_proba(&x, &context)?, posterior.as_flattened());
    Ok(())
}

#[test]
fn a_kernel_density_is_the_mean_of_its_kernels() -> Result<()> {
    let ((x, data), context) = (data()?, Context::default());
    let model = KernelNb::fit(&data, &Default::default(), &context)?;
    let log_density = |x, class: usize| {
        let kernel = |&centre| log_normal(x, centre, model.bandwidths()[class].powi(2)).exp();
        (X[2 * class..][..2].iter().map(kernel).sum::<f64>() / 2.0).ln()
    };
    let expected = X.map(|x| [log_density(x, 0), log_density(x, 1)]);
    assert_close(&model.feature_log_likelihood(&x, &context)?, expected.as_flattened());
    Ok(())
}

#[test]
fn a_hard_margin_lies_between_the_nearest_rows() -> Result<()> {
    let ((x, data), context) = (data()?, Context::default());
    let mut params = SvcParams::default();
    (params.kernel, params.c, params.tol) = (Some(Kernel::Linear), 100.0, 1e-9);
    let model = Svc::fit(&data, &params, &context)?;
    assert_eq!((model.support(), model.support_counts()), (&[1, 2][..], &[1, 1][..]));
    assert_close(&[model.dual_coefficients(), model.intercepts()].concat(), &[-0.5, 0.5, -3.0]);
    assert_close(&model.decision_function(&x, &context)?, &X.map(|x| x - 3.0));
    Ok(())
}
