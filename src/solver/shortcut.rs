//! Everything that the solver does only to be quicker. `make ablate` switches each off in turn, and
//! one that then costs less than 15 % on every row is to be deleted.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

macro_rules! shortcuts {
    ($(#[doc = $summary:literal] $name:ident,)+) => {
        #[derive(Debug, Clone, Copy)]
        pub(crate) enum Shortcut {
            $(#[doc = $summary] $name,)+
        }

        /// Each shortcut's name and summary, in the order of their bits.
        #[cfg(feature = "python")]
        pub(crate) const SHORTCUTS: &[(&str, &str)] = &[$((stringify!($name), $summary),)+];
    };
}

shortcuts! {
    /// Sweeps over the rows come before Newton steps.
    Sweeps,
    /// A sweep revisits the rows that keep moving.
    Revisits,
    /// Rows that move at once and overlap take shorter steps.
    DampedGroups,
    /// A hinge's sweeps hold the intercept back.
    HeldIntercept,
    /// Newton steps take over a crowded margin.
    CrowdedMargin,
    /// The linear kernel tries pairs of rows first.
    PairsBeforePlane,
    /// A ridge is fitted in the span of the rows.
    RowSpace,
    /// A lasso is fitted on the promising columns.
    Screening,
    /// Copied columns are merged.
    MergedCopies,
    /// A first fit reads a sample of the rows.
    Subsample,
    /// C is reached through smaller ones.
    Continuation,
    /// The Hessian comes with each gradient.
    FusedHessian,
    /// The Hessian comes from a sample of the rows.
    SampledHessian,
    /// It is summed in single precision.
    SingleHessian,
    /// It is used again at nearby points.
    ReusedHessian,
    /// A large sparse one is summed line by line.
    GramByLines,
    /// Steps are lengthened far from the optimum.
    LongerSteps,
    /// Conjugate gradients find the steps of many parameters.
    ConjugateGradients,
    /// Their preconditioner has a block for each score.
    BlockPreconditioner,
    /// It is used again at nearby points.
    ReusedPreconditioner,
    /// For wide sparse rows, it holds the stiffest of them.
    StiffRows,
    /// Their products come from a sketch of the curvature.
    Sketch,
    /// With one score, they skip most of the dense rows that have little curvature.
    CurvedRows,
    /// Early gradients are summed in single precision.
    SingleGradients,
    /// The line search is looser on those gradients, and at corners.
    LooseSearch,
    /// Steps ignore zeros and bounds, and are cut back to them.
    ProjectedSteps,
    /// Coordinate descent eliminates the intercept.
    DecoupledIntercept,
    /// It damps the model of a squared hinge.
    DampedModel,
    /// It sweeps a matrix for tall sparse rows.
    SparseWorkingMatrix,
    /// Down long columns, it takes one class at a time.
    ClassByClass,
    /// A column's coefficients for all classes move together, to their least penalty.
    CommonShift,
    /// When it is slow, the free coordinates move together, as a face.
    Faces,
    /// A face of sparse columns has a sparse factor.
    SparseFaces,
    /// No large face is tried far from the optimum.
    LateFaces,
    /// A face's products go by rows.
    FaceByRows,
    /// The certificate comes from a sample of the rows.
    SampledCertificate,
    /// After a step from a sample, it is tried before the next pass.
    EarlyCertificate,
    /// A thorough one waits while steps converge quickly.
    PatientCertificate,
    /// Long rows are read in place.
    LongRowsInPlace,
}

/// The shortcuts that are switched off, a bit for each. Only benchmarks and tests set any.
pub(crate) static SWITCHED_OFF: AtomicU64 = AtomicU64::new(0);

impl Shortcut {
    pub fn is_on(self) -> bool {
        SWITCHED_OFF.load(Relaxed) >> self as u32 & 1 == 0
    }
}
