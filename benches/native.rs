//! Fit and predict times of every model on the banana split, without Python.

#![allow(missing_docs, reason = "criterion's macros define public items")]

#[path = "../tests/common/mod.rs"]
mod common;

use common::{FEATURES, Table};
use criterion::{Criterion, criterion_group, criterion_main};
use ferrofit::*;

fn generated(rows: usize) -> Table {
    let mut rng = fastrand::Rng::with_seed(rows as u64);
    let classes: Vec<u32> = (0..rows).map(|_| rng.u32(0..2)).collect();
    let bell = |cell: usize| {
        f64::from(classes[cell / FEATURES]) + (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0
    };
    Table { values: (0..rows * FEATURES).map(bell).collect(), classes }
}

fn time<Model: Classifier>(
    criterion: &mut Criterion,
    name: &str,
    test: &Table,
    fit: impl Fn() -> Result<Model>,
) {
    let (model, context) = (fit().unwrap(), Context::default());
    let mut group = criterion.benchmark_group(name);
    group.sample_size(20).bench_function("fit", |bencher| bencher.iter(&fit));
    group.bench_function("predict", |bencher| {
        bencher.iter(|| model.predict(&test.matrix(), &context))
    });
}

fn models(criterion: &mut Criterion) {
    let (train, test) = Table::banana("train").zip(Table::banana("test")).unwrap_or_else(|| {
        eprintln!("The banana split is not in FERROFIT_DATA: using generated data of its shape.");
        (generated(6400), generated(1600))
    });
    let (data, context) = (&train.dataset(), &Context::default());
    time(criterion, "gaussian_nb", &test, || GaussianNb::fit(data, &Default::default(), context));
    time(criterion, "kernel_nb", &test, || KernelNb::fit(data, &Default::default(), context));
    time(criterion, "logistic", &test, || {
        Ok(LogisticRegression::fit(data, &Default::default(), context)?.model)
    });
    time(criterion, "sgd", &test, || {
        Ok(SgdLogisticRegression::fit(data, &Default::default(), context)?.model)
    });
    time(criterion, "svc", &test, || Svc::fit(data, &Default::default(), context));
    for (name, kind) in
        [("linear_svc", LinearSvcKind::SquaredHinge), ("linear_svc_hinge", LinearSvcKind::Hinge)]
    {
        let mut params = LinearSvcParams::default();
        params.kind = kind;
        time(criterion, name, &test, || Ok(LinearSvc::fit(data, &params, context)?.model));
    }

    let [train, test] = [&train, &test].map(|table| Table {
        values: table.values.iter().map(|value| value.abs().floor().min(5.0)).collect(),
        classes: table.classes.clone(),
    });
    for (name, family) in [
        ("multinomial_nb", CountFamily::Multinomial),
        ("complement_nb", CountFamily::Complement { norm: false }),
        ("bernoulli_nb", CountFamily::Bernoulli { binarize: Some(0.0) }),
        ("categorical_nb", CountFamily::Categorical),
    ] {
        let (data, mut params) = (train.dataset(), CountNbParams::default());
        (params.family, params.min_categories) = (family, vec![6; FEATURES]);
        time(criterion, name, &test, || CountNb::fit(&data, &params, context));
    }
}

criterion_group!(benches, models);
criterion_main!(benches);
