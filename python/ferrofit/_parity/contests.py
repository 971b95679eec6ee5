"""The models to compare, their references, and how closely they must agree."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import linear_model, naive_bayes, svm

from ferrofit._logistic.regression import LogisticRegression
from ferrofit._naive_bayes.bernoulli import BernoulliNB
from ferrofit._naive_bayes.categorical import CategoricalNB
from ferrofit._naive_bayes.gaussian import GaussianNB
from ferrofit._naive_bayes.kernel import KernelNB
from ferrofit._naive_bayes.mixed import MixedNB
from ferrofit._naive_bayes.multinomial import ComplementNB, MultinomialNB
from ferrofit._naive_bayes.weighted import WeightedNB
from ferrofit._parity.referees import (
    Dispute,
    Ruling,
    exact_gaussian,
    lower_hinge_objectives,
    lower_objective,
    optimal_margins,
    scale_gamma,
)
from ferrofit._parity.references import ReferenceNB
from ferrofit._parity.times import ReferenceTimedNB
from ferrofit._svm.linear import LinearSVC
from ferrofit._svm.nu import NuSVC
from ferrofit._svm.one_class import OneClassSVM
from ferrofit._svm.svc import SVC
from ferrofit._validation import Floats


class Shape(NamedTuple):
    rows: int
    features: int
    classes: int

    def parameters(self) -> int:
        return (self.features + 1) * (1 if self.classes == 2 else self.classes)


class Need(NamedTuple):
    """What a model asks of the cells. Such a model depends on where zero is, so none is centred."""

    description: str
    is_met: Callable[[Floats], bool]


def _whole_numbers_below(limit: int) -> Need:
    return Need(
        f"whole numbers from 0 to {limit - 1:,}",
        lambda cells: bool(np.all((cells >= 0) & (cells < limit) & (cells == np.floor(cells)))),
    )


@dataclass(frozen=True)
class Contest:
    title: str
    ours: Callable[[], Any]
    reference_name: str
    reference: Callable[[Shape], Any]
    #: The largest difference allowed in the result of `method`.
    tolerance: float
    method: str = "predict_proba"
    #: The training and test rows that the reference can handle in seconds.
    row_limits: Callable[[Shape], tuple[float, float]] = lambda _: (float("inf"), float("inf"))
    takes_text_and_gaps: bool = False
    #: Whether it gets times as such, and not as their seconds.
    reads_calendars: bool = False
    #: The reference's parameters that centring would change, as the uncentred rows set them.
    pinned: Callable[[Floats], dict[str, float]] | None = None
    referee: Callable[[Dispute], Ruling] | None = None
    need: Need | None = None
    #: Parameters of both sides that depend on the whole table, and on the training rows' classes.
    shared: Callable[[Floats, NDArray[Any]], dict[str, Any]] | None = None
    #: Whether the decision values are for pairs of classes, which then vote.
    is_pairwise: bool = False
    #: Whether the model learns the commonest class alone, and tells it from the rest.
    is_one_class: bool = False
    #: Whether it runs only when it is named.
    is_on_request: bool = False


def _kernel_limits(shape: Shape) -> tuple[float, float]:
    train = min(shape.rows, 5e6 / shape.features)
    return train, 5e8 / (train * shape.features)


def _tight_logistic(shape: Shape) -> Any:
    solver = "newton-cholesky" if shape.parameters() <= 2000 else "newton-cg"
    return linear_model.LogisticRegression(solver=solver, tol=1e-10, max_iter=1000)


def _svc_limits(shape: Shape) -> tuple[float, float]:
    rows = (5e9 / (shape.features + 20)) ** 0.5
    return rows, rows / 2


def _feasible_nu(_: Floats, codes: NDArray[Any]) -> dict[str, Any]:
    """Nine tenths of the greatest. A small one leaves overlapping classes no margin."""
    counts = np.unique(codes, return_counts=True)[1]
    return {"nu": float(0.9 * 2 * counts.min() / (counts.min() + counts.max()))}


def _count_contest(name: str, ours: Any, limit: int = 10_000, **rest: Any) -> Contest:
    reference = getattr(naive_bayes, ours.__name__)
    title, need = f"{name} naive Bayes", _whole_numbers_below(limit)
    return Contest(title, ours, "scikit-learn", lambda _: reference(), 1e-6, need=need, **rest)


CONTESTS = {
    "gaussian": Contest(
        "Gaussian naive Bayes",
        GaussianNB,
        "scikit-learn",
        lambda _: naive_bayes.GaussianNB(),
        1e-6,
        referee=exact_gaussian,
    ),
    "kde": Contest(
        "Kernel naive Bayes",
        KernelNB,
        "SciPy",
        lambda _: ReferenceNB(),
        1e-6,
        row_limits=_kernel_limits,
    ),
    "mixed": Contest(
        "Mixed naive Bayes",
        MixedNB,
        "SciPy, scikit-learn",
        lambda _: ReferenceNB(),
        1e-6,
        row_limits=_kernel_limits,
        takes_text_and_gaps=True,
    ),
    "weighted": Contest(
        "Weighted naive Bayes",
        WeightedNB,
        "NumPy, SciPy",
        lambda _: ReferenceTimedNB(),
        1e-4,
        row_limits=lambda shape: (1e6 / (shape.features * shape.classes), float("inf")),
        takes_text_and_gaps=True,
        reads_calendars=True,
    ),
    "logistic": Contest(
        "Logistic regression",
        LogisticRegression,
        "scikit-learn",
        _tight_logistic,
        1e-4,
        row_limits=lambda shape: (2e10 / min(shape.parameters(), 2000) ** 2, float("inf")),
        referee=lower_objective,
    ),
    "svc": Contest(
        "Support vector machine",
        lambda: SVC(tol=1e-5, decision_function_shape="ovo"),
        "scikit-learn",
        lambda _: svm.SVC(tol=1e-5, decision_function_shape="ovo"),
        1e-3,
        method="decision_function",
        row_limits=_svc_limits,
        pinned=lambda X: {"gamma": scale_gamma(X)},
        referee=optimal_margins,
        is_pairwise=True,
    ),
    "nu_svc": Contest(
        "Nu-support vector machine",
        lambda: NuSVC(tol=1e-5, decision_function_shape="ovo"),
        "scikit-learn",
        lambda _: svm.NuSVC(tol=1e-5, decision_function_shape="ovo"),
        1e-3,
        method="decision_function",
        row_limits=_svc_limits,
        pinned=lambda X: {"gamma": scale_gamma(X)},
        referee=optimal_margins,
        shared=_feasible_nu,
        is_pairwise=True,
        is_on_request=True,
    ),
    "one_class": Contest(
        "One-class machine",
        lambda: OneClassSVM(nu=0.1, tol=1e-5),
        "scikit-learn",
        lambda _: svm.OneClassSVM(nu=0.1, tol=1e-5),
        1e-3,
        method="decision_function",
        row_limits=_svc_limits,
        pinned=lambda X: {"gamma": scale_gamma(X)},
        is_one_class=True,
        is_on_request=True,
    ),
    "linear_svc": Contest(
        "Linear support vector machine",
        LinearSVC,
        "scikit-learn",
        lambda _: svm.LinearSVC(dual=False, tol=1e-10, max_iter=200),
        1e-3,
        method="decision_function",
        row_limits=lambda shape: (2e6 / shape.parameters(), float("inf")),
        referee=lower_hinge_objectives,
        # On far larger cells the reference may never return.
        need=Need("numbers between -1e9 and 1e9", lambda cells: bool(np.all(abs(cells) < 1e9))),
    ),
    "multinomial": _count_contest("Multinomial", MultinomialNB),
    "complement": _count_contest("Complement", ComplementNB),
    "bernoulli": _count_contest("Bernoulli", BernoulliNB),
    "categorical": _count_contest(
        "Categorical",
        CategoricalNB,
        limit=256,
        shared=lambda X, _: {"min_categories": np.nanmax(X, axis=0).astype(int) + 1},
    ),
}
