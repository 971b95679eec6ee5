//! The route of a fit. [`plan`] reads it off the problem's [`Shape`], and nothing else chooses one.
//!
//! A fit has up to three stages: **sweeps** over the rows, a **reduction** to a smaller problem, and
//! **steps** on the whole problem. Each starts from the best point so far. Once one has found the
//! optimum the rest are skipped, and a duality gap on the whole problem ends the fit. So the route
//! sets the time, and never the answer. [`Patience`] says when sweeps give way.

use std::fmt;

use super::Shortcut;

/// How much there is to read, and to fit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Size {
    pub rows: usize,
    /// The same, with any rows that a fold or a weight of zero leaves out.
    pub stored_rows: usize,
    pub columns: usize,
    /// The columns and any intercept.
    pub width: usize,
    /// The sets of coefficients that are fitted together: one for each class of a softmax or of
    /// Crammer and Singer's machine, if there are three or more. Otherwise one, as `LinearSVC` fits
    /// each class against the rest on its own.
    pub scores: usize,
    /// The mean number of cells in a sparse row, plus one, or nothing if rows are dense. A sparse
    /// matrix counts as dense unless it has over 48 columns, and under a sixth of its cells.
    pub sparse_cells: Option<usize>,
    /// Whether the rows are on Dask's workers, where every pass is a slow read.
    pub is_remote: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum LossKind {
    /// Logistic regression's.
    Log,
    /// `LinearSVC`'s by default.
    SquaredHinge,
    /// The plain hinge, or Crammer and Singer's. Either has a ridge.
    Hinge,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum PenaltyKind {
    /// C is infinite.
    Absent,
    /// L2 alone, which is the default.
    Ridge,
    /// Any `l1_ratio` above zero, so an elastic net too.
    Lasso,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Shape {
    pub size: Size,
    pub loss: LossKind,
    pub penalty: PenaltyKind,
    /// The columns whose penalty factor is zero. Other factors do not change the route.
    pub unpenalised: usize,
    /// The columns with a finite bound. An intercept never has one.
    pub bounded: usize,
    /// By default 100 for logistic regression, and 1,000 for `LinearSVC`.
    pub max_iter: usize,
    /// The fits of these rows that could share their sweeps, as `OneVsRestClassifier`'s do.
    pub labellings: usize,
    /// True, until sweeps have given way on these rows.
    pub may_sweep: bool,
    /// Whether the fit starts from the last of a series, as on a path of Cs. A user's warm start
    /// may be anywhere, so it does not count, and gets the route of a cold one.
    pub has_near_start: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Plan {
    /// Dual coordinate ascent: each row in turn gets its best slope, or multiplier. If that is slow,
    /// the rest of this plan takes over, except after [`Patience::crowded_sweeps`].
    pub sweeps: bool,
    pub reduction: Option<Reduction>,
    /// Whether C is reached through up to four smaller ones, each by this plan.
    pub continuation: bool,
    pub steps: Steps,
    /// Whether those steps ignore the penalty's corners, and are then cut back to them. Coordinate
    /// descent finds any step of which too much is cut.
    pub projected: bool,
}

/// A smaller problem. It gets the steps that its own size calls for, and no other stage.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Reduction {
    /// The same problem in rotated columns, of which there are only as many as rows.
    RowSpace,
    /// The columns that are likely to be used, chosen again until no other wants to be.
    Screening,
    /// One row in so many. That gives only a start, so steps on all rows follow.
    Subsample(usize),
    /// One column for each set of exact copies. It is skipped unless that halves the columns.
    MergedCopies,
}

/// How each Newton step is found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Steps {
    /// By factoring a Hessian that comes from the same pass as the gradient.
    FusedCholesky,
    /// By factoring a Hessian that has a pass of its own, over a sample if rows are many.
    Cholesky,
    /// From products with the Hessian, until those have cost several times as much as factoring it.
    ConjugateGradients,
    /// The same, with products from a sample of each row's likely classes.
    SketchedConjugateGradients { estimates_gradients: bool },
    /// By coordinate descent on a working set, which finds the zeros and the bounds that hold.
    CoordinateDescent,
    /// On a hinge whose corner is rounded less and less: the method of multipliers.
    Multipliers,
}

/// `on` says which shortcuts may be taken. Outside benchmarks and tests, all may.
pub(crate) fn plan(shape: &Shape, on: impl Fn(Shortcut) -> bool + Copy) -> Plan {
    let Shape { size, loss, penalty, .. } = *shape;
    let sweeps = on(Shortcut::Sweeps) && sweeps(shape);
    if loss == LossKind::Hinge || (loss == LossKind::SquaredHinge && sweeps) {
        let steps = Steps::Multipliers;
        return Plan { sweeps, reduction: None, continuation: false, steps, projected: false };
    }
    // From zero, a lasso lets in more columns than there are rows inside the margin.
    let continuation = on(Shortcut::Continuation)
        && (loss, penalty) == (LossKind::SquaredHinge, PenaltyKind::Lasso)
        && !size.is_sparse()
        && size.columns > size.rows;
    let steps = steps(shape, on);
    let projected = shape.has_corners() && steps != Steps::CoordinateDescent;
    Plan { sweeps, reduction: reduction(shape, on), continuation, steps, projected }
}

/// Whoever allows fewer steps wants to see those steps, and no other stage. `_dask/linear.py` agrees.
const LEAST_MAX_ITER: usize = 10;

/// Sweeps need a ridge on every column. They are quick if rows seldom disturb one another, which
/// takes many parameters: a softmax's rows disturb one another only in the classes that they confuse.
fn sweeps(shape: &Shape) -> bool {
    let Shape { size, penalty, unpenalised, bounded, max_iter, may_sweep, .. } = *shape;
    let has_plain_ridge = penalty == PenaltyKind::Ridge && unpenalised + bounded == 0;
    let is_quick = match shape.loss {
        LossKind::Log => {
            size.is_sparse()
                && shape.labellings * size.parameters() >= size.rows
                && max_iter >= LEAST_MAX_ITER
        }
        // With fewer columns, forming the Hessian is quicker.
        LossKind::SquaredHinge => size.columns > size.rows.isqrt(),
        LossKind::Hinge => true,
    };
    may_sweep && !size.is_remote && has_plain_ridge && is_quick
}

/// The first that suits the shape.
fn reduction(shape: &Shape, on: impl Fn(Shortcut) -> bool) -> Option<Reduction> {
    let Shape { size, penalty, unpenalised, bounded, .. } = *shape;
    let Size { stored_rows, columns, .. } = size;
    if size.is_remote || shape.max_iter < LEAST_MAX_ITER {
        return None;
    }
    // The rows' products cost about a pass for every thirty rows, and a fit about fifty passes.
    // Columns without a penalty or with a bound cannot be rotated, and are carried along.
    if on(Shortcut::RowSpace)
        && !size.is_sparse()
        && penalty == PenaltyKind::Ridge
        && stored_rows <= 1000
        && columns >= (3 * stored_rows).max(200)
        && unpenalised + bounded <= stored_rows
    {
        return Some(Reduction::RowSpace);
    }
    if on(Shortcut::Screening)
        && !size.is_sparse()
        && penalty == PenaltyKind::Lasso
        && columns >= (10 * stored_rows).max(500)
        && unpenalised <= stored_rows
    {
        return Some(Reduction::Screening);
    }
    // Eighty rows for each parameter come within two steps of the optimum.
    let stride = (size.rows / (80 * size.parameters())).min(32);
    if on(Shortcut::Subsample) && stride >= 4 && size.suits_cholesky() && !shape.has_near_start {
        return Some(Reduction::Subsample(stride));
    }
    // Only columns with few cells are likely to be copies.
    let cells_per_column = size.rows * size.sparse_cells.unwrap_or(columns) / columns;
    let has_short_columns = size.is_sparse() && cells_per_column < 20;
    (on(Shortcut::MergedCopies) && has_short_columns && penalty != PenaltyKind::Absent)
        .then_some(Reduction::MergedCopies)
}

/// The steps of a smooth loss.
pub(super) fn steps(shape: &Shape, on: impl Fn(Shortcut) -> bool) -> Steps {
    let Shape { size, penalty, .. } = *shape;
    let smooth = steps_without_corners(size, &on);
    let can_project = match smooth {
        // So many rows keep few coefficients at a corner. Coordinate descent would need their Hessian.
        Steps::SketchedConjugateGradients { .. } => size.rows >= 200 * size.width,
        // A Hessian that has a pass of its own serves coordinate descent as well.
        Steps::Cholesky => false,
        // A lasso's working set is far smaller than the problem.
        _ => penalty != PenaltyKind::Lasso && size.scores == 1,
    };
    let is_projected = can_project && on(Shortcut::ProjectedSteps);
    if shape.has_corners() && !is_projected { Steps::CoordinateDescent } else { smooth }
}

/// The first that suit the size.
fn steps_without_corners(size: Size, on: impl Fn(Shortcut) -> bool) -> Steps {
    if on(Shortcut::FusedHessian) && size.suits_fused_cholesky() {
        Steps::FusedCholesky
    } else if size.suits_cholesky() || !on(Shortcut::ConjugateGradients) {
        Steps::Cholesky
    } else if on(Shortcut::Sketch) && size.scores >= 5 && !size.is_sparse() && !size.is_remote {
        let estimates_gradients = on(Shortcut::SingleGradients) && size.width >= 32;
        Steps::SketchedConjugateGradients { estimates_gradients }
    } else {
        Steps::ConjugateGradients
    }
}

/// The most parameters to hold in one matrix, which then takes 50 MB.
pub(super) const LARGEST_MATRIX: usize = 2500;

impl Shape {
    /// Whether the penalty has a kink at zero, or a bound.
    fn has_corners(&self) -> bool {
        self.penalty == PenaltyKind::Lasso || self.bounded > 0
    }
}

impl Size {
    pub fn is_sparse(&self) -> bool {
        self.sparse_cells.is_some()
    }

    pub fn parameters(&self) -> usize {
        self.scores * self.width
    }

    /// Whether the exact Hessian adds little to a pass, or to a read. For dense rows in memory and one
    /// score, that is up to 34 parameters, or a few more if the whole step takes under 0.1 ms.
    fn suits_fused_cholesky(&self) -> bool {
        let passes = self.cholesky_passes(self.parameters(), 1);
        let is_tiny = passes * self.pass_cycles() <= 3e5;
        if self.is_remote { passes <= 200.0 } else { is_tiny || passes <= 1.0 }
    }

    /// Whether factoring is quicker than conjugate gradients. For thousands of dense rows and one
    /// score, that is up to about 130 parameters, or 0.7 times the root of the rows if that is more.
    pub(super) fn suits_cholesky(&self) -> bool {
        let count = self.parameters();
        count <= 64
            || self.cholesky_passes(count, self.hessian_thinning(count)) <= 6.0
            || self.suits_fused_cholesky()
    }

    /// A Hessian of `count` parameters needs only one row in so many. From m rows, each step
    /// shrinks the gap by about `count` / m.
    pub(super) fn hessian_thinning(&self, count: usize) -> usize {
        let thinning =
            (self.rows / (250 * count)).min(8 + (8.0 * self.gram_passes(count)) as usize);
        if self.is_remote { 1 } else { thinning.max(1) }
    }

    /// The cost of forming and factoring the Hessian of `count` parameters, from one row in `thinning`.
    pub(super) fn cholesky_passes(&self, count: usize, thinning: usize) -> f64 {
        let passes =
            self.gram_passes(count) / thinning as f64 + factor_cycles(count) / self.pass_cycles();
        if count <= LARGEST_MATRIX { passes } else { f64::INFINITY }
    }

    /// The cost of forming it from all rows.
    pub(super) fn gram_passes(&self, count: usize) -> f64 {
        let terms = self.sparse_cells.map(|cells| cells * self.scores);
        self.rows as f64 * gram_cycles(terms, count.saturating_mul(count)) / self.pass_cycles()
    }

    /// One pass over the rows, for a gradient or a product with the Hessian.
    pub(super) fn pass_cycles(&self) -> f64 {
        self.rows as f64 * self.row_cycles() + 4.0 * self.parameters() as f64
    }

    pub(super) fn row_cycles(&self) -> f64 {
        let (cells, scores) =
            (self.sparse_cells.map_or(self.width, |cells| 4 * cells), self.scores);
        cells as f64 * (1.0 + scores as f64 / 4.0) + 30.0 * scores as f64
    }
}

/// Adding one row to a Gram matrix with so many `entries`. A sparse row has only so many `terms`.
pub(super) fn gram_cycles(terms: Option<usize>, entries: usize) -> f64 {
    terms.map_or(entries as f64 / 16.0, |terms| (terms as f64).powi(2).min(entries as f64))
}

pub(super) fn factor_cycles(count: usize) -> f64 {
    (count as f64).powi(2) * (count as f64 / 30.0 + 8.0)
}

/// The one rule for giving way: a method stops once so many turns in a row have not halved its gap.
pub(crate) struct Patience {
    to_beat: f64,
    slow_turns: usize,
}

impl Patience {
    /// Sweeps of the log loss of two classes. The plan's next stage takes over.
    pub const BINARY_SWEEPS: usize = 3;
    /// The same for a softmax, whose Newton steps need far more products.
    pub const SOFTMAX_SWEEPS: usize = 12;
    /// Rounds of a hinge's sweeps, of up to six passes each. [`Steps::Multipliers`] take over.
    pub const HINGE_SWEEPS: usize = 4;
    /// Projected steps. Coordinate descent takes over.
    pub const PROJECTED_STEPS: usize = 3;
    /// Steps on multipliers that only rounding holds back. Nothing is left to take over.
    pub const MULTIPLIERS: usize = 12;

    /// Rounds of the squared hinge's sweeps, while [`is_margin_crowded`]. The fit then starts again,
    /// with the plan that it has without [`Shape::may_sweep`]. Newton steps read dense rows several
    /// times as fast, so those wait for none.
    pub fn crowded_sweeps(is_sparse: bool) -> usize {
        if is_sparse { 2 } else { 0 }
    }

    pub fn new() -> Self {
        Self { to_beat: f64::INFINITY, slow_turns: 0 }
    }

    /// Notes the `gap` after some more `turns`, and returns how many have now passed without halving it.
    pub fn slow_turns(&mut self, turns: usize, gap: f64) -> usize {
        self.slow_turns += turns;
        if gap < self.to_beat {
            (self.to_beat, self.slow_turns) = (0.5 * gap, 0);
        }
        self.slow_turns
    }
}

/// With so many rows inside the margin for each parameter, Newton steps on all rows were three to
/// five times as quick as steps on multipliers. Under three, they were up to twelve times as slow.
pub(super) fn is_margin_crowded(rows_inside: usize, parameters: usize) -> bool {
    rows_inside >= 4 * parameters
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("plan: ")?;
        if self.sweeps {
            out.write_str("sweep over the rows (dual coordinate ascent); if that is slow, ")?;
        }
        match self.reduction {
            Some(Reduction::RowSpace) => out.write_str("fit in the span of the rows, then "),
            Some(Reduction::Screening) => out.write_str("fit the promising columns, then "),
            Some(Reduction::Subsample(rows)) => write!(out, "fit one row in {rows}, then "),
            Some(Reduction::MergedCopies) => out.write_str("try merging copied columns, then "),
            None => Ok(()),
        }?;
        let method = match self.steps {
            Steps::FusedCholesky => "factoring a Hessian that comes with each gradient",
            Steps::Cholesky => "factoring the Hessian",
            Steps::ConjugateGradients => "conjugate gradients",
            Steps::SketchedConjugateGradients { .. } => "conjugate gradients on a sketch",
            Steps::CoordinateDescent => "coordinate descent",
            Steps::Multipliers => "the method of multipliers",
        };
        let path = if self.continuation { ", starting at a smaller C," } else { "" };
        let cut = if self.projected { ", cut back to the zeros and bounds," } else { "" };
        write!(
            out,
            "take Newton steps by {method}{cut}{path} until a duality gap proves the optimum"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::LossKind::*;
    use super::PenaltyKind::*;
    use super::Reduction::*;
    use super::Steps::*;
    use super::*;
    use crate::solver::Settings;

    fn dense(rows: usize, columns: usize, scores: usize) -> Size {
        let width = columns + 1;
        Size {
            rows,
            stored_rows: rows,
            columns,
            width,
            scores,
            sparse_cells: None,
            is_remote: false,
        }
    }

    fn shape(size: Size, loss: LossKind, penalty: PenaltyKind) -> Shape {
        Shape { penalty, ..Settings::plain(1.0, 0.0, 1e-4, 100).shape(size, loss) }
    }

    #[test]
    fn each_shape_has_its_route() {
        let (small, tall) = (dense(6400, 7, 1), dense(1_000_000, 50, 1));
        let (wide, many_classes) = (dense(64, 6830, 1), dense(20_000, 16, 26));
        let text = Size { sparse_cells: Some(28), ..dense(5574, 50_502, 1) };
        let tall_text = Size { rows: 100_000, stored_rows: 100_000, ..text };
        let ridge = |size| shape(size, Log, Ridge);

        let by = |steps| Plan {
            sweeps: false,
            reduction: None,
            continuation: false,
            steps,
            projected: false,
        };
        let after = |reduction, steps| Plan { reduction: Some(reduction), ..by(steps) };
        let swept = |plan| Plan { sweeps: true, ..plan };
        let projected = |steps| Plan { projected: true, ..by(steps) };
        let sketch = |estimates_gradients| SketchedConjugateGradients { estimates_gradients };
        for (shape, expected) in [
            (ridge(small), after(Subsample(10), FusedCholesky)),
            (ridge(tall), after(Subsample(32), Cholesky)),
            (ridge(dense(2500, 33, 1)), by(FusedCholesky)),
            (ridge(dense(2500, 120, 1)), by(Cholesky)),
            (ridge(dense(2500, 140, 1)), by(ConjugateGradients)),
            (ridge(many_classes), by(sketch(false))),
            (ridge(dense(5000, 784, 10)), by(sketch(true))),
            (ridge(wide), after(RowSpace, ConjugateGradients)),
            (ridge(text), swept(after(MergedCopies, ConjugateGradients))),
            (ridge(tall_text), by(ConjugateGradients)),
            (Shape { labellings: 8, ..ridge(tall_text) }, swept(by(ConjugateGradients))),
            (ridge(Size { scores: 20, ..tall_text }), swept(by(ConjugateGradients))),
            (ridge(Size { is_remote: true, ..tall }), by(FusedCholesky)),
            (ridge(Size { is_remote: true, ..text }), by(ConjugateGradients)),
            (Shape { has_near_start: true, ..ridge(tall) }, by(Cholesky)),
            (Shape { max_iter: 9, ..ridge(text) }, by(ConjugateGradients)),
            (Shape { unpenalised: 2, ..ridge(wide) }, after(RowSpace, ConjugateGradients)),
            (Shape { unpenalised: 2, ..ridge(text) }, after(MergedCopies, ConjugateGradients)),
            (Shape { bounded: 6830, ..ridge(wide) }, projected(ConjugateGradients)),
            (Shape { bounded: 1, ..ridge(dense(2500, 120, 1)) }, by(CoordinateDescent)),
            (shape(many_classes, Log, Lasso), projected(sketch(false))),
            (shape(dense(5000, 784, 10), Log, Lasso), by(CoordinateDescent)),
            (shape(wide, Log, Lasso), after(Screening, CoordinateDescent)),
            (shape(text, Log, Absent), by(ConjugateGradients)),
            (shape(text, SquaredHinge, Ridge), swept(by(Multipliers))),
            (shape(text, SquaredHinge, Lasso), after(MergedCopies, CoordinateDescent)),
            (
                shape(wide, SquaredHinge, Lasso),
                Plan { continuation: true, ..after(Screening, CoordinateDescent) },
            ),
            (shape(tall, SquaredHinge, Ridge), after(Subsample(32), Cholesky)),
            (shape(tall, Hinge, Ridge), swept(by(Multipliers))),
        ] {
            assert_eq!(plan(&shape, |_| true), expected, "{shape:?}");
        }
    }

    #[test]
    fn only_halving_the_gap_renews_patience() {
        let mut patience = Patience::new();
        let gaps = [8.0, 5.0, 4.0, 3.9, 2.0, f64::NAN];
        assert_eq!(gaps.map(|gap| patience.slow_turns(1, gap)), [0, 1, 2, 0, 1, 2]);
    }
}
