"""How right each contender is, by arithmetic that none of them does."""

from typing import Any

import ferrofit
import numpy as np
from rows import KERNEL_MACHINES, LOGISTIC, Row
from scipy import sparse, special
from workloads import Workload


def has_objective(row: Row) -> bool:
    return row.model in (LOGISTIC, "LinearSVC") and row.work == "fit"


def objective(row: Row, data: Workload, weights: Any) -> float:
    coefficients, intercepts = (np.asarray(part, dtype=float) for part in weights)
    X = data.X if sparse.issparse(data.X) else np.asarray(data.X)
    scores, codes = X @ coefficients.T + intercepts, np.unique(data.y, return_inverse=True)[1]
    params = {"C": 1, "l1_ratio": float(row.params.get("penalty") == "l1")} | dict(row.params)
    if row.model == "LinearSVC":
        signs = np.where(codes[:, None] == np.arange(codes.max() + 1)[-len(intercepts) :], 1, -1)
        losses = np.maximum(1 - signs * scores, 0) ** (1 if params.get("loss") == "hinge" else 2)
    else:
        scores = np.c_[0 * scores, scores] if len(intercepts) == 1 else scores
        losses = -special.log_softmax(scores, axis=1)[np.arange(len(codes)), codes]
    if row.model == "LinearSVC" or params.get("solver") == "liblinear":
        coefficients = np.c_[coefficients, intercepts]
    lasso, ridge = np.abs(coefficients).sum(), np.sum(coefficients**2) / 2
    return float(params["C"] * losses.sum() + ridge + params["l1_ratio"] * (lasso - ridge))


def tightest(row: Row, data: Workload) -> float:
    """The objective of a fit that goes far beyond the usual tolerance."""
    tol = 1e-8 if row.model == "LinearSVC" else 0
    model = getattr(ferrofit, row.model)(tol=tol, **row.params).fit(data.X, data.y)
    return objective(row, data, (model.coef_, model.intercept_))


def agreement(row: Row, data: Workload, ours: Any, theirs: Any) -> str:
    """For models without an objective, how the evidence of two contenders compares."""
    if row.model in KERNEL_MACHINES:
        return f"{np.mean(ours == theirs):.2%} equal"
    if row.model == "SVCCV":
        return f"±{np.abs(ours - theirs).max():.0e}"
    if row.model == "WeightedNB":
        return ""
    if row.model == "KernelNB":
        step = max(1, len(data.y) // 64 * (len(data.y) > 1e5))
        direct = ferrofit.KernelNB(rtol=0).fit(data.X, data.y)
        exact = (
            theirs if "SciPy" in row.peers else direct.feature_log_likelihood(data.queries[::step])
        )
        errors = [np.abs(logs - exact).max() for logs in (ours, theirs)]
        return f"±{errors[0]:.0e}" + f"; ±{errors[1]:.2g}" * bool(errors[1])
    if row.model == "LogisticRegressionCV":
        return f"±{abs(ours.max() - theirs.max()):.0e}"
    return f"±{np.abs(ours - theirs).max():.0e}"
