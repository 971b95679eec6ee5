//! Which columns are to blame when the likelihood has no single, finite maximum.

use super::likelihood::Likelihood;
use super::params::{LogisticParams, PerColumn};
use crate::error::{Error, Result};
use crate::solver::sums::{Quantity, Query, Rows};
use crate::solver::{Convergence, Fit, separates};

/// Fails if some of these `columns` of the design, in rising order, are combinations of others.
pub(super) fn ensure_independent(likelihood: &Likelihood, columns: &[usize]) -> Result<()> {
    let design = likelihood.design;
    // With all scores zero, all rows weigh the same, so only the columns can make this singular.
    let (zero, all) = (vec![0.0; design.len()], Vec::from_iter(0..design.width()));
    let query = Query { coordinates: &all, ..Query::new(Quantity::Hessian, &zero) };
    let hessian = likelihood.rows_of(likelihood.data.without_offsets()).sum(&query)?;
    if !hessian.iter().all(|entry| entry.is_finite()) {
        return Err(Error::Overflow { what: "the curvature of the loss" });
    }
    // With the intercept first, it is never the one to blame.
    let mut order = columns.to_vec();
    order.rotate_right(usize::from(design.has_intercept()));
    let factor = likelihood.factor(&hessian, &order)?;
    let group = |&position: &usize| {
        let members = std::iter::once(position).chain(factor.rows_explaining(position));
        members.map(|member| order[member]).filter(|&column| column < design.features()).collect()
    };
    let groups: Vec<Vec<usize>> = factor.dependent().iter().map(group).collect();
    if groups.is_empty() { Ok(()) } else { Err(Error::Collinear { groups }) }
}

/// Names those of the design's `columns` that separate the classes, as `direction` seems to.
///
/// These are all that do so alone. If none does, they are the fewest of those that matter most to
/// `direction` that do so together.
pub(super) fn separation(
    likelihood: &Likelihood,
    columns: &[usize],
    direction: &[f64],
) -> Result<Error> {
    let (design, ranges) = (likelihood.design, ranges_by_class(likelihood)?);
    let ranges: Vec<&[Range]> = ranges.chunks_exact(likelihood.given.n_classes()).collect();
    let mut features: Vec<usize> = columns.iter().copied().filter(|&j| j < ranges.len()).collect();
    let is_enough = |&j: &usize| splits_off_a_class(ranges[j], design.has_intercept());
    let alone: Vec<usize> = features.iter().copied().filter(is_enough).collect();
    if !alone.is_empty() {
        return Ok(Error::Separated { columns: alone });
    }

    if !(separates(&likelihood.rows, design, direction)? || can_separate(likelihood, &features)?) {
        return Ok(Error::Overflow { what: "the inverse of the information" });
    }

    let sizes = design.largest_by_column(direction);
    let effect = |j: usize| {
        let (low, high) = hull(ranges[j].iter());
        sizes[j] * design.scaling.scales[j] * (high - low)
    };
    features.sort_by(|&a, &b| effect(b).total_cmp(&effect(a)));
    let (mut too_few, mut enough) = (1, features.len());
    while too_few + 1 < enough {
        let count = usize::midpoint(too_few, enough);
        *(if can_separate(likelihood, &features[..count])? { &mut enough } else { &mut too_few }) =
            count;
    }
    features.truncate(enough);
    features.sort_unstable();
    Ok(Error::Separated { columns: features })
}

/// The lowest and the highest value.
type Range = (f64, f64);
const EMPTY: Range = (f64::INFINITY, f64::NEG_INFINITY);

fn hull<'a>(ranges: impl Iterator<Item = &'a Range>) -> Range {
    ranges.fold(EMPTY, |a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// The range of each column within each class, column after column.
fn ranges_by_class(Likelihood { given, context, .. }: &Likelihood) -> Result<Vec<Range>> {
    let (classes, mut scratch) = (given.n_classes(), Vec::new());
    let mut ranges = vec![EMPTY; given.n_features() * classes];
    for row in 0..given.rows() {
        if row % 1024 == 0 {
            context.check()?;
        }
        let own = ranges[given.class(row)..].iter_mut().step_by(classes);
        for (range, &x) in own.zip(given.x.read_rows(row..row + 1, &mut scratch)) {
            *range = (range.0.min(x), range.1.max(x));
        }
    }
    Ok(ranges)
}

/// Whether a threshold has some classes on one side and the rest on the other, apart from ties.
/// Without an intercept, the threshold is zero.
fn splits_off_a_class(ranges: &[Range], has_intercept: bool) -> bool {
    let mut ranges: Vec<Range> = ranges.iter().copied().filter(|range| *range != EMPTY).collect();
    ranges.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    (1..ranges.len()).any(|cut| {
        let (below, above) = (hull(ranges[..cut].iter()).1, ranges[cut].0);
        if has_intercept { below <= above } else { below <= 0.0 && 0.0 <= above }
    })
}

fn can_separate(likelihood: &Likelihood, features: &[usize]) -> Result<bool> {
    let mut bounds = vec![(0.0, 0.0); likelihood.design.features()];
    features.iter().for_each(|&j| bounds[j] = (f64::NEG_INFINITY, f64::INFINITY));
    Ok(refit_within(likelihood, bounds)?.convergence == Convergence::Separated)
}

/// The unpenalised fit within some `bounds`, which can leave columns out without copying the rest.
pub(super) fn refit_within(
    Likelihood { given, design, context, .. }: &Likelihood,
    bounds: Vec<Range>,
) -> Result<Fit> {
    let (c, intercept) = (f64::INFINITY, design.intercept);
    let params = LogisticParams { c, intercept, ..LogisticParams::default() };
    let columns = PerColumn { factors: Vec::new(), bounds };
    params.solve(given, &columns, None, context)
}
