//! The report's confusion matrices, without Python.

mod common;

use common::Table;
use ferrofit::{Classifier, Context, GaussianNb, KernelNb, LogisticRegression, Svc};

/// True positives, true negatives, false positives and false negatives.
fn counts(model: &dyn Classifier, test: &Table) -> [usize; 4] {
    let predicted = model.predict(&test.matrix(), &Context::default()).unwrap();
    let count = |cell| {
        predicted.iter().zip(&test.classes).filter(|&(&said, &is)| (said, is) == cell).count()
    };
    [(1, 1), (0, 0), (1, 0), (0, 1)].map(count)
}

#[test]
fn the_published_counts() -> ferrofit::Result<()> {
    let Some((train, test)) = Table::banana("train").zip(Table::banana("test")) else {
        let advice = "the banana split is missing; docs/data.md says where to download it";
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{advice}");
        eprintln!("skipped: {advice}");
        return Ok(());
    };
    let (data, context) = (train.dataset(), Context::default());
    let gaussian = GaussianNb::fit(&data, &Default::default(), &context)?;
    assert_eq!(counts(&gaussian, &test), [735, 682, 117, 66]);
    let kernel = KernelNb::fit(&data, &Default::default(), &context)?;
    assert_eq!(counts(&kernel, &test), [708, 695, 104, 93]);
    let logistic = LogisticRegression::fit(&data, &Default::default(), &context)?;
    assert_eq!(counts(&logistic.model, &test), [717, 678, 121, 84]);
    let machine = Svc::fit(&data, &Default::default(), &context)?;
    assert_eq!(counts(&machine, &test), [781, 790, 9, 20]);
    Ok(())
}
