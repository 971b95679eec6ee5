"""The kernel machines, the only models whose conversion needs scikit-learn's private attributes.

Any release may change those, so `check_agreement` tries every converted model before it is used.
"""

import copy
import warnings
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from sklearn.utils import _safe_indexing

from ferrofit._convert.parts import Parts, refusal

_TRAINING_ROWS = "_BaseLibSVM__Xfit"
_TRIAL_ROWS = 32
#: How far decision values may differ, as a share of the largest or of the margin.
_SCORE_TOLERANCE = 1e-6
#: libsvm stops coupling the pairs' probabilities at a residual of 0.005 over the class count.
_COUPLING_TOLERANCE = 0.02
_COUPLING_CAVEAT = (
    "The converted SVC has the same classes and decision values, but its probabilities can differ "
    "by about 0.005: scikit-learn stops iterating early where ferrofit solves exactly. "
    "For probabilities that convert exactly, use CalibratedClassifierCV(SVC())."
)


def export_svc(model: Any, parts: Parts) -> None:
    if model.probability == "consistent":
        raise refusal(
            model,
            "only ferrofit can keep the promise of probability='consistent'. Fit it with "
            "probability=True, or call set_params(probability=False) to convert it without them.",
        )
    has_probabilities = hasattr(model, "predict_proba")
    if not has_probabilities:
        parts.leave_out("probability")
    if not (state := parts.state):
        return
    has_probabilities &= state.pop("_calibration") != "none"
    parts.caveats += [_COUPLING_CAVEAT] * has_probabilities
    sigmoids = [
        state.pop(name)[: None if has_probabilities else 0] for name in ("probA_", "probB_")
    ]
    # With two classes, the public attributes have the opposite sign to libsvm's.
    _export_machine(parts, -1.0 if len(model.classes_) == 2 else 1.0, sigmoids)


def export_nu_svc(model: Any, parts: Parts) -> None:
    export_svc(model, parts)
    if model.class_weight is not None:
        # scikit-learn takes it, and ignores it.
        parts.lost.append("class_weight")


def export_search(model: Any, parts: Parts) -> None:
    """The `SVC` that the search chose."""
    if not (state := parts.state):
        raise refusal(model, "scikit-learn has no such search, and it has not chosen an SVC yet.")
    parts.leave_out("Cs", "gammas", "cv", "scoring")
    parts.params |= {"C": state.pop("C_"), "gamma": state.pop("gamma_")}
    for name in ("Cs_", "gammas_", "scores_", "best_score_", "n_splits_"):
        del state[name]
    export_svc(model, parts)


def export_one_class(model: Any, parts: Parts) -> None:
    if state := parts.state:
        # libsvm counts the support vectors twice.
        state["n_support_"] = state["n_support_"].repeat(2)
        state["class_weight_"] = np.empty(0)
        _export_machine(parts, 1.0, [np.empty(0), np.empty(0)])


def _export_machine(parts: Parts, sign: float, sigmoids: list[Any]) -> None:
    state = parts.state
    # scikit-learn predicts with its parameters, which may have been set since the fit.
    kernel = state.pop("_kernel")
    parts.params |= {"coef0": state.pop("_coef0"), "degree": state.pop("_degree")}
    if (rows := state.pop("_training_rows")) is None:
        parts.params["kernel"] = kernel
    else:
        state[_TRAINING_ROWS] = rows
    # scikit-learn adds the plane up each time, and `check_agreement` sees whether that will do.
    state.pop("_planes", None)
    duals = state["dual_coef_"]
    if is_sparse := sparse.issparse(state["support_vectors_"]):
        state["support_vectors_"] = _for_libsvm(state["support_vectors_"])
        duals = _with_every_cell(duals.toarray() if sparse.issparse(duals) else duals)
    state |= {
        "dual_coef_": duals,
        "_dual_coef_": sign * duals,
        "_intercept_": sign * state["intercept_"],
        "_n_support": state.pop("n_support_"),
        "_num_iter": np.atleast_1d(state["n_iter_"]),
        "_sparse": is_sparse,
        "_probA": sigmoids[0],
        "_probB": sigmoids[1],
        "_effective_probability": bool(len(sigmoids[0])),
    }


def _for_libsvm(rows: Any) -> Any:
    rows = sparse.csr_matrix(rows)
    rows.sum_duplicates()
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return rows


def _with_every_cell(table: Any) -> Any:
    """libsvm reads a sparse table's values as if it were dense, so zeros must be stored too."""
    stored = sparse.csr_matrix(np.ones(table.shape))
    stored.data = table.ravel()
    return stored


def _import_machine(model: Any, state: dict[str, Any]) -> None:
    is_callable = callable(model.kernel)
    try:
        state |= {
            "n_support_": np.array(model.n_support_),
            "probA_": np.array(model._probA),
            "probB_": np.array(model._probB),
            "_kernel": "precomputed" if is_callable else str(model.kernel),
            "_gamma": float(model._gamma),
            "_coef0": float(model.coef0),
            "_degree": int(model.degree),
            "_calibration": "platt" if len(model._probA) else "none",
            "_training_rows": copy.deepcopy(getattr(model, _TRAINING_ROWS))
            if is_callable
            else None,
        }
    except AttributeError as error:
        raise _unknown_internals(model, str(error)) from error


def import_svc(model: Any, parts: Parts) -> None:
    if not (state := parts.state):
        return
    _import_machine(model, state)
    if len(state["n_support_"]) != len(model.classes_):
        raise refusal(
            model,
            "a class had no weight in the fit, so scikit-learn's machines do not match its "
            "classes_. Fit it again without the rows of that class.",
        )
    parts.caveats += [_COUPLING_CAVEAT] * (state["_calibration"] != "none")


def import_nu_svc(model: Any, parts: Parts) -> None:
    import_svc(model, parts)
    # It had no effect there, and would have one in a later fit here.
    parts.leave_out("class_weight")
    if parts.state:
        parts.state["class_weight_"] = np.ones(len(model.classes_))


def import_one_class(model: Any, parts: Parts) -> None:
    if parts.state:
        _import_machine(model, parts.state)


def check_agreement(model: Any, twin: Any) -> None:
    """Refuse the conversion unless both models give the same answers on some trial rows."""
    ours = model if hasattr(model, "_training_rows") else twin
    rows = _trial_rows(ours)
    try:
        scores, labels, chances = _answers(model, rows)
        twin_scores, twin_labels, twin_chances = _answers(twin, rows)
    except (AttributeError, TypeError, ValueError) as error:
        raise _unknown_internals(model, str(error)) from error
    tolerance = _SCORE_TOLERANCE * max(1.0, np.abs(scores).max())
    if not (gap := np.abs(scores - twin_scores).max()) <= tolerance:
        raise refusal(
            model,
            f"the copy's decision values differ from its own by {gap:.2g}. If a column is far "
            "from zero, scikit-learn loses those digits: centre the columns and fit it again. "
            f"Otherwise it was edited, or scikit-learn {sklearn.__version__} stores it in a way "
            "that ferrofit does not know.",
        )
    is_clear = np.abs(scores).min(axis=1) > tolerance
    if np.any((labels != twin_labels) & is_clear):
        raise _unknown_internals(model, "the copy predicts other classes")
    if chances.shape != twin_chances.shape or not np.allclose(
        chances, twin_chances, rtol=0, atol=_COUPLING_TOLERANCE
    ):
        raise _unknown_internals(model, "the copy gives other probabilities")


def _trial_rows(ours: Any) -> Any:
    """Support vectors of every class, where the kernels are not all zero."""
    picks = np.unique(np.linspace(0, len(ours.support_) - 1, _TRIAL_ROWS).astype(int))
    if (rows := ours._training_rows) is not None:
        return _safe_indexing(rows.tocsr() if sparse.issparse(rows) else rows, ours.support_[picks])
    if ours._kernel == "precomputed" or not len(ours.support_):
        return np.random.default_rng(0).uniform(size=(_TRIAL_ROWS, ours.n_features_in_))
    rows = ours.support_vectors_[picks]
    return _for_libsvm(rows) if sparse.issparse(rows) else rows


def _answers(model: Any, rows: Any) -> tuple[Any, Any, Any]:
    """Each pair's decision value, the labels, and the probabilities if there are any."""
    pairwise = copy.copy(model)
    if hasattr(model, "classes_"):
        pairwise.set_params(decision_function_shape="ovo", break_ties=False)
    is_calibrated = getattr(model, "_calibration", None) == "platt" or len(
        getattr(model, "_probA", ())
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        scores, labels = pairwise.decision_function(rows), pairwise.predict(rows)
        has_probabilities = is_calibrated and hasattr(model, "predict_proba")
        chances = pairwise.predict_proba(rows) if has_probabilities else np.empty(0)
    return scores.reshape(len(labels), -1), labels, chances


def _unknown_internals(model: Any, symptom: str) -> ValueError:
    return refusal(
        model,
        f"scikit-learn {sklearn.__version__} does not store it as ferrofit expects ({symptom}). "
        "Upgrade ferrofit, or fit the model again in the library that you want.",
    )
