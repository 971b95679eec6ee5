//! The one error type, and the checks that raise it.

/// The result of every fallible operation in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Why an operation was refused or stopped. Rows, columns and classes count from zero.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum Error {
    #[error("{what} has size {found}, but {expected} is expected")]
    Shape { what: &'static str, expected: usize, found: usize },

    #[error("X has {rows} rows and {columns} columns; at least one of each is required")]
    Empty { rows: usize, columns: usize },

    #[error("Input X contains NaN at row {row}, column {column}; impute or drop missing values")]
    Missing { row: usize, column: usize },

    #[error("Input X contains infinity at row {row}, column {column}; replace or drop it")]
    Infinite { row: usize, column: usize },

    #[error("the sparse matrix is corrupt: {0}; rebuild it from its source")]
    CorruptSparse(&'static str),

    #[error("{name} must be {requirement}, but it is {value}")]
    Parameter { name: &'static str, requirement: &'static str, value: f64 },

    #[error("row {row} has class {class}, but there are only {n_classes} classes")]
    UnknownClass { row: usize, class: usize, n_classes: usize },

    #[error("the weight of row {row} is {weight}; weights must be finite and not negative")]
    Weight { row: usize, weight: f64 },

    #[error(
        "Invalid input - all samples with positive weights belong to the same class. That is {found} class, and at least 2 classes are needed"
    )]
    TooFewClasses { found: usize },

    #[error(
        "Invalid input - all samples have zero or negative weights. When every weight is zero there is nothing to fit; give a row a non-zero weight"
    )]
    NoWeight,

    #[error("column {column} holds values too large to square in 64-bit floats; rescale it")]
    ColumnOverflow { column: usize },

    #[error("{what} is not finite because the input has too large values; rescale the data")]
    Overflow { what: &'static str },

    #[error("column {column} holds {value}, outside its bounds [{low}, {high}]; widen the bounds")]
    OutOfBounds { column: usize, value: f64, low: f64, high: f64 },

    #[error(
        "Negative values in data passed to {model} (input X): column {column} holds {value}; {cure}"
    )]
    Negative { model: &'static str, column: usize, value: f64, cure: &'static str },

    #[error(
        "column {column} holds values above 1, but without a threshold a cell must be 0 or 1; set binarize"
    )]
    NotBinary { column: usize },

    #[error(
        "column {column} holds the category {value}, but the model knows only 0 to {last}; fit with a larger min_categories, or map new categories to a known one"
    )]
    UnknownCategory { column: usize, value: f64, last: usize },

    #[error(
        "column {column} needs {count} categories, which do not fit in memory; number its categories from 0 without gaps, as OrdinalEncoder does"
    )]
    TooManyCategories { column: usize, count: f64 },

    #[error(
        "gradient descent diverged in epoch {epoch}; lower learning_rate or scale the features"
    )]
    Diverged { epoch: usize },

    #[error(
        "the weights of the columns did not converge in {steps} steps; look for sample weights that differ by many orders of magnitude"
    )]
    NotConverged { steps: usize },

    #[error(
        "in each of the groups {groups:?}, the first column is a linear combination of the others; drop it"
    )]
    Collinear { groups: Vec<Vec<usize>> },

    #[error(
        "the coefficients do not maximise the likelihood of this data; pass the data that the model was fitted on, and fit with a smaller tol or a larger max_iter. If it is that data, look for a cell that is far too large, such as a code for \"unknown\""
    )]
    NotAtOptimum,

    #[error(
        "the classes are separated by the columns {columns:?}, so no finite maximum-likelihood estimate exists; drop or merge them, or use Firth's correction"
    )]
    Separated { columns: Vec<usize> },

    #[error(
        "specified nu is infeasible: it is {nu}, and the sizes of the classes allow at most {greatest}; lower it, or balance the classes' weights"
    )]
    InfeasibleNu { nu: f64, greatest: f64 },

    #[error("the model was not calibrated, so it has no probabilities; set `calibration`, and fit")]
    Uncalibrated,

    #[error("the model is inconsistent: {0}; fit it again")]
    CorruptModel(&'static str),

    #[error("{purpose} needs {} of memory, which is not available", amount(*bytes))]
    Memory { purpose: &'static str, bytes: f64 },

    #[error("interrupted")]
    Interrupted,
}

fn amount(bytes: f64) -> String {
    if bytes < 1e9 { format!("{:.0} MB", bytes / 1e6) } else { format!("{:.1} GB", bytes / 1e9) }
}

impl Error {
    /// The column of `X` that caused the error, if one did.
    pub fn column(&self) -> Option<usize> {
        match *self {
            Self::Missing { column, .. }
            | Self::Infinite { column, .. }
            | Self::ColumnOverflow { column }
            | Self::Negative { column, .. }
            | Self::NotBinary { column }
            | Self::UnknownCategory { column, .. }
            | Self::TooManyCategories { column, .. }
            | Self::OutOfBounds { column, .. } => Some(column),
            _ => None,
        }
    }
}

pub(crate) fn ensure_size(what: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected { Ok(()) } else { Err(Error::Shape { what, expected, found }) }
}

pub(crate) fn ensure_two_classes(totals: impl IntoIterator<Item = f64>) -> Result<()> {
    match totals.into_iter().filter(|&total| total > 0.0).count() {
        0 => Err(Error::NoWeight),
        1 => Err(Error::TooFewClasses { found: 1 }),
        _ => Ok(()),
    }
}

pub(crate) fn ensure_positive(name: &'static str, value: f64) -> Result<()> {
    ensure_parameter(name, "a finite number above zero", value, value > 0.0 && value.is_finite())
}

pub(crate) fn ensure_non_negative(name: &'static str, value: f64) -> Result<()> {
    ensure_parameter(
        name,
        "a finite number, zero or more",
        value,
        value >= 0.0 && value.is_finite(),
    )
}

pub(crate) fn ensure_parameter(
    name: &'static str,
    requirement: &'static str,
    value: f64,
    holds: bool,
) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Parameter { name, requirement, value }) }
}
