//! Tells an inner ring from an outer one, which no straight line can: `cargo run --example two_rings`.

use ferrofit::{Classifier, Context, Dataset, KernelNb, LogisticRegression, Matrix, Order, Svc};

fn main() -> ferrofit::Result<()> {
    let classes: Vec<u32> = (0..400).map(|row| row % 2).collect();
    let point = |(row, &class): (usize, &u32)| {
        let (radius, angle) = (1.0 + 2.0 * f64::from(class), row as f64);
        [radius * angle.cos(), radius * angle.sin()]
    };
    let values: Vec<f64> = classes.iter().enumerate().flat_map(point).collect();
    let train =
        Dataset::new(Matrix::new(&values[..600], 300, 2, Order::RowMajor)?, &classes[..300], 2)?;
    let test = Matrix::new(&values[600..], 100, 2, Order::RowMajor)?;

    let context = Context::default();
    let models: [(&str, &dyn Classifier); 3] = [
        (
            "logistic regression",
            &LogisticRegression::fit(&train, &Default::default(), &context)?.model,
        ),
        ("kernel naive Bayes", &KernelNb::fit(&train, &Default::default(), &context)?),
        ("support vector machine", &Svc::fit(&train, &Default::default(), &context)?),
    ];
    for (name, model) in models {
        let predicted = model.predict(&test, &context)?;
        let right = predicted.iter().zip(&classes[300..]).filter(|(said, is)| said == is).count();
        println!("{name}: {right} of 100 right");
    }
    Ok(())
}
