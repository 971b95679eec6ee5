"""The rows of the speed tables, with the project's targets for each."""

from collections.abc import Mapping
from typing import Any, NamedTuple

BOTH, LOGISTIC = "fit + predict_proba", "LogisticRegression"
#: A peer whose name ends in this runs on the newest scikit-learn, in another Python.
NEWEST = ", newest"
OWN_SEARCH = "GridSearchCV"
KERNEL_MACHINES = ("SVC", "NuSVC", "OneClassSVM")


class Row(NamedTuple):
    model: str
    data: str
    work: str
    #: The likeliest to be fastest comes first, so that hopeless ones can be cut short.
    peers: list[str]
    #: The ratio to the fastest peer that the row must reach, and the one that we aim for.
    must: float = 1
    goal: float = 1
    #: In scikit-learn's spelling.
    params: Mapping[str, Any] = {}
    #: What tells this row from others of its model and data, if the parameters do not.
    variant: str = ""

    def label(self) -> str:
        variant = self.variant or ", ".join(f"{k}={v}" for k, v in self.params.items())
        work = "" if self.work == "fit" else self.work
        return ", ".join(filter(None, [f"{self.model}: {self.data}", work, variant]))


def _and_newest(*solvers: str) -> list[str]:
    return [*solvers, *(solver + NEWEST for solver in solvers)]


SKLEARN, SVMS = _and_newest("scikit-learn"), ["intelex", "scikit-learn"]
BINARY = ["newton-cholesky", "newton-cg", "glum"]
DENSE = [*_and_newest("newton-cg", "lbfgs"), "intelex"]
TEXT = [*_and_newest("newton-cg", "lbfgs"), "newton-cd" + NEWEST]
LASSO = ["liblinear", "glmnet", "liblinear" + NEWEST, "newton-cd" + NEWEST]
LIBLINEAR, LINEAR = _and_newest("liblinear"), {"kernel": "linear"}
PATH = {"Cs": 50, "cv": 10, "l1_ratios": (1.0,)}
#: Four costs, and four gammas round each table's `gamma="scale"`.
GRIDS = {
    data: {"Cs": [0.1, 1, 10, 100], "gammas": [scale * factor for factor in (0.1, 0.3, 1, 3)]}
    for data, scale in [("banana", 0.033), ("digits", 0.00043)]
}

REAL = [
    Row(LOGISTIC, "letter", "fit", [*DENSE, "newton-cholesky", "newton-cd-gram" + NEWEST], 4, 10),
    Row(LOGISTIC, "bengali", "fit", DENSE, 4, 10),
    Row(LOGISTIC, "probe", "fit", [*DENSE, "lbfgs on float64"], 3.5, 10, {"C": 10}),
    Row(LOGISTIC, "wide", "fit", [*DENSE, "newton-cd" + NEWEST], 5, 12),
    Row(LOGISTIC, "words", "fit", TEXT, 3, 8, {"C": 10}),
    Row(LOGISTIC, "chars", "fit", TEXT, 3, 8, {"C": 10}),
    Row(LOGISTIC, "words", "fit", LASSO, 2, 6, {"C": 10, "l1_ratio": 1}, "L1, C=10"),
    Row(LOGISTIC, "words", "fit", LASSO, 10, 40, {"C": 100, "l1_ratio": 1}, "L1, C=100"),
    Row("LogisticRegressionCV", "wide", "fit", ["glmnet"], 3, 8, PATH, "L1, 50 Cs, 10 folds"),
    Row("LinearSVC", "words", "fit", LIBLINEAR, 1.5, 4),
    Row("LinearSVC", "chars", "fit", LIBLINEAR, 1.5, 4),
    Row("LinearSVC", "chars", "fit", LIBLINEAR, 2, 8, {"loss": "hinge"}, "hinge"),
    Row("LinearSVC", "letter", "fit", LIBLINEAR, 8, 25),
    Row("SVC", "words", "fit", ["LinearSVC"], 1, 3, LINEAR, "linear"),
    Row("SVC", "overlap", "fit", SKLEARN, 2, 10, LINEAR | {"C": 100}, "linear, C=100"),
    Row(
        "SVC",
        "mnist's kernel",
        "fit",
        ["scikit-learn"],
        1.5,
        4,
        {"kernel": "precomputed"},
        "precomputed",
    ),
    *(Row("SVCCV", data, "fit", SVMS, 8, 30, grid, "80 fits") for data, grid in GRIDS.items()),
    *(
        Row("SVCCV", data, "fit", [OWN_SEARCH], 2, 5, grid, "round our SVC")
        for data, grid in GRIDS.items()
    ),
    *(Row("NuSVC", data, "fit", SVMS, 2, 6) for data in ("banana", "mnist")),
    # Intel's library has no one-class machine.
    *(Row("OneClassSVM", data, "fit", ["scikit-learn"], 2, 6) for data in ("banana", "mnist")),
    Row("MultinomialNB", "chars", "fit", SKLEARN, 4, 10),
    Row("MultinomialNB", "chars", "predict_proba", SKLEARN, 4, 8),
    Row("BernoulliNB", "chars", "fit", SKLEARN, 4, 10),
    Row("BernoulliNB", "chars", "predict_proba", SKLEARN, 4, 8),
    Row("CategoricalNB", "letter's integers", BOTH, SKLEARN, 10, 30),
    Row("WeightedNB", "banana", "fit", ["EBM"], 200, 2000, {"interactions": 0}),
    Row("WeightedNB", "churn", "fit", ["EBM"], 200, 2000, {"interactions": 0}),
]

SHAPES = [
    Row("GaussianNB", "banana", BOTH, ["scikit-learn"], 10, 25),
    Row("GaussianNB", "tall", "fit", ["scikit-learn"], 15, 30),
    Row("GaussianNB", "tall", "predict_proba", ["scikit-learn"], 15, 30),
    Row("KernelNB", "banana", BOTH, ["KDEpy"], 5, 15),
    Row("KernelNB", "banana", BOTH, ["SciPy"], 150, 500, variant="against SciPy"),
    Row("KernelNB", "banana", BOTH, ["SciPy"], 10, 25, {"rtol": 0}),
    Row("KernelNB", "tall-10", BOTH, ["KDEpy"], 5, 12),
    Row(LOGISTIC, "banana", "fit", [*BINARY, "lbfgs"], 8, 15),
    Row(LOGISTIC, "cancer", "fit", BINARY, 5, 12),
    Row(LOGISTIC, "digits", "fit", ["newton-cholesky", "newton-cg"], 3, 10),
    Row(LOGISTIC, "tall", "fit", ["glum", "newton-cholesky"], 5, 12),
    Row(LOGISTIC, "mnist", "fit", ["newton-cg", "intelex"], 2, 5),
    Row(LOGISTIC, "text", "fit", ["newton-cg", "lbfgs", "snapml"], 3, 6),
    Row(LOGISTIC, "text", "fit", ["skglm", "snapml"], 2, 5, {"l1_ratio": 1}, "L1"),
    Row("LogisticRegressionCV", "tall/10", "fit", ["newton-cholesky"], 5, 15),
    Row("SVC", "banana", "fit", SVMS, 4, 10),
    Row("SVC", "banana", "fit", SVMS, 5, 15, {"probability": True}, "Platt"),
    Row("SVC", "banana", "predict", SVMS, 3, 6),
    Row("SVC", "mid", "fit", SVMS, 2, 5),
    Row("SVC", "mid", "predict", SVMS, 2, 4),
    Row("SVC", "mnist", "fit", SVMS, 2, 4),
    Row("SVC", "mnist", "predict", SVMS, 2.5, 5),
]
# ferroml, also in Rust, is the fastest peer on small data. It gets rows of its own, so that the
# ratios to the libraries that people switch from stay visible.
SHAPES += [
    row._replace(peers=["ferroml"], variant="against ferroml")
    for row in SHAPES
    if row.data in ("banana", "cancer") and row.model in ("GaussianNB", LOGISTIC)
]

NO_INTERCEPT, L1 = {"fit_intercept": False}, {"l1_ratio": 1}
TEXTS = [
    Row(LOGISTIC, "words", "fit", ["dual liblinear"], 1, 3, NO_INTERCEPT),
    Row(LOGISTIC, "chars", "fit", ["dual liblinear"], 1, 3, NO_INTERCEPT),
    Row(LOGISTIC, "docstring counts", "fit", ["newton-cg"], 3, 8),
    Row(LOGISTIC, "section counts", "fit", ["newton-cg"], 3, 8),
    Row(LOGISTIC, "word counts", "fit", ["liblinear"], 2, 6, L1),
    Row(LOGISTIC, "short texts", "fit", ["liblinear"], 2, 6, L1 | {"C": 8}),
    Row(LOGISTIC, "short texts", "fit", ["liblinear"], 2, 6, L1 | {"C": 8} | NO_INTERCEPT),
]

TABLES = {"real": REAL, "shapes": SHAPES, "texts": TEXTS}
