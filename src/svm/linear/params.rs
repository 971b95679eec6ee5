//! The settings of a fit.

use crate::error::{Result, ensure_non_negative, ensure_positive, ensure_size};

/// The loss and the penalty of a [`crate::LinearSvc`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinearSvcKind {
    /// The squared hinge with an L2 penalty, each class against the rest.
    SquaredHinge,
    /// The squared hinge with an L1 penalty, each class against the rest.
    SquaredHingeL1,
    /// The plain hinge with an L2 penalty, each class against the rest.
    Hinge,
    /// Crammer and Singer's hinge over all classes at once, with an L2 penalty.
    CrammerSinger,
}

/// The settings of [`crate::LinearSvc`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LinearSvcParams {
    /// The loss and the penalty.
    pub kind: LinearSvcKind,
    /// The inverse of the penalty's strength.
    pub c: f64,
    /// A factor on `c` for each class. Where three or more classes each face the rest, it counts
    /// only in the class's own machine.
    pub class_weights: Option<Vec<f64>>,
    /// The intercept is penalised like the coefficient of a column that holds this constant.
    /// Without it there is no intercept.
    pub intercept_scaling: Option<f64>,
    /// The relative duality gap ends below `tol²`, or for a plain hinge below `tol / 100`. Where
    /// rounding does not allow that, 1e-8 counts as reached.
    pub tol: f64,
    /// The most steps for each machine.
    pub max_iter: usize,
}

impl Default for LinearSvcParams {
    fn default() -> Self {
        Self {
            kind: LinearSvcKind::SquaredHinge,
            c: 1.0,
            class_weights: None,
            intercept_scaling: Some(1.0),
            tol: 1e-4,
            max_iter: 1000,
        }
    }
}

impl LinearSvcParams {
    pub(super) fn check(&self, classes: usize) -> Result<()> {
        ensure_positive("C", self.c)?;
        ensure_non_negative("tol", self.tol)?;
        ensure_positive("intercept_scaling", self.intercept_scaling.unwrap_or(1.0))?;
        let Some(weights) = &self.class_weights else { return Ok(()) };
        ensure_size("the array of class weights", weights.len(), classes)?;
        weights.iter().try_for_each(|&weight| ensure_non_negative("a class weight", weight))
    }

    pub(super) fn class_weight(&self, class: usize) -> f64 {
        self.class_weights.as_ref().map_or(1.0, |weights| weights[class])
    }

    /// The relative gap to stop at: one that rounding can show, and that zero weights do not meet.
    pub(super) fn tolerance(&self) -> f64 {
        match self.kind {
            LinearSvcKind::SquaredHinge | LinearSvcKind::SquaredHingeL1 => {
                self.tol.powi(2).clamp(1e-14, 0.1)
            }
            LinearSvcKind::Hinge | LinearSvcKind::CrammerSinger => {
                (self.tol / 100.0).clamp(1e-12, 0.1)
            }
        }
    }
}
