//! What only the Rust API of the support vector classifier can get wrong.

use ferrofit::*;

const X: [f64; 6] = [0.0, 1.0, 2.5, 3.0, 5.0, 1000.0];
const CLASSES: [u32; 6] = [0, 0, 1, 1, 0, 1];

fn rows(count: usize) -> Result<Dataset<'static>> {
    Dataset::new(Matrix::new(&X[..count], count, 1, Order::RowMajor)?, &CLASSES[..count], 2)
}

#[test]
fn a_row_without_weight_does_not_enter_gamma() -> Result<()> {
    let (context, queries) = (Context::default(), Matrix::new(&X, 6, 1, Order::RowMajor)?);
    let mut params = SvcParams::default();
    params.calibration = Some(Calibration::Platt);
    let weighted = rows(6)?.with_weights(&[1.0, 1.0, 1.0, 1.0, 1.0, 0.0])?;
    let answer = |data| Svc::fit(data, &params, &context)?.predict_proba(&queries, &context);
    assert_eq!(answer(&weighted)?, answer(&rows(5)?)?);
    Ok(())
}

#[test]
fn probabilities_need_calibration() -> Result<()> {
    let (context, queries) = (Context::default(), Matrix::new(&X, 6, 1, Order::RowMajor)?);
    let model = Svc::fit(&rows(6)?, &SvcParams::default(), &context)?;
    assert_eq!(model.predict_proba(&queries, &context), Err(Error::Uncalibrated));
    Ok(())
}
