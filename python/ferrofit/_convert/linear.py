"""The linear models, whose penalty each release of scikit-learn spells in its own way."""

import copy
import math
from typing import Any

import numpy as np
from scipy import sparse

from ferrofit._convert.parts import Parts, refusal
from ferrofit._linear import score_count
from ferrofit._logistic.penalty import LEFT_OUT, inverse, is_set, resolve_l1_ratio
from ferrofit._logistic.scoring import choosing_scoring
from ferrofit._parameters import ARRAY

#: The solvers that came with scikit-learn 1.10, all of which take an L1 penalty.
_NEW_SOLVERS = ("auto", "newton-cd", "newton-cd-gram")
#: What `use_legacy_attributes` reshapes.
_CV_RESULTS = ("alpha_", "C_", "l1_ratio_", "scores_", "coefs_paths_", "n_iter_")


def export_logistic(model: Any, parts: Parts) -> None:
    _refuse_offset(model, parts)
    C, ratio = model._penalty()
    is_penalised = math.isfinite(C)
    ratio = ratio if is_penalised else 0.0
    parts.leave_out("penalty", "alpha", "C", "l1_ratio")
    parts.params |= _spell_penalty(parts, C, ratio)
    _export_solver(model, parts, [ratio], is_penalised=is_penalised)
    _export_weights(model, parts)


def export_sgd(model: Any, parts: Parts) -> None:
    parts.params = {"fit_intercept": model.fit_intercept, **_spell_penalty(parts, math.inf, 0.0)}
    parts.lost.append("SGDLogisticRegression's fixed steps")
    if parts.state:
        parts.state["n_iter_"] = np.array([len(parts.state.pop("loss_curve_"))], dtype=np.int32)
    _export_weights(model, parts)


def export_logistic_cv(model: Any, parts: Parts) -> None:
    _refuse_offset(model, parts)
    parts.leave_out("penalty", "alphas", "Cs", "l1_ratios", "use_legacy_attributes")
    given = model.l1_ratios if ARRAY.accepts(model.l1_ratios) else [None]
    ratios = [resolve_l1_ratio(model.penalty, ratio) for ratio in given]
    if not _names_penalty(parts):
        parts.params["l1_ratios"] = ratios
    else:
        parts.params["penalty"] = name = _penalty_name(ratios)
        parts.params["l1_ratios"] = ratios if name == "elasticnet" else None
    spelling = "alphas" if is_set(model.alphas, 10) else "Cs"
    grid = getattr(model, spelling) if is_set(getattr(model, spelling), 10) else 10
    wanted = "alphas" if "alphas" in parts.defaults else "Cs"
    is_inverted = ARRAY.accepts(grid) and wanted != spelling
    parts.params[wanted] = inverse(grid).tolist() if is_inverted else grid
    parts.params["scoring"] = choosing_scoring(model.scoring)
    _export_solver(model, parts, ratios, is_penalised=True)
    _export_weights(model, parts)
    if parts.state:
        _export_cv_results(model, parts)


def _refuse_offset(model: Any, parts: Parts) -> None:
    if parts.state.pop("_has_offset", False):
        raise refusal(
            model,
            "it was fitted with an offset, which the copy's predictions could not take. Hand over "
            "coef_ and intercept_, or make the offset a column and fit it with bounds of (1, 1).",
        )


def _export_cv_results(model: Any, parts: Parts) -> None:
    state, option = parts.state, parts.defaults.get("use_legacy_attributes")
    is_legacy = isinstance(state["scores_"], dict)
    if option is None and not is_legacy:
        reshaped = copy.copy(model).set_params(l1_ratios=parts.params["l1_ratios"])
        reshaped._reshape_to_legacy()
        state |= copy.deepcopy({name: getattr(reshaped, name) for name in _CV_RESULTS})
    elif option == "warn" or (option is not None and is_legacy):
        parts.params["use_legacy_attributes"] = is_legacy
    if "alphas" in parts.defaults:
        # These became deprecated properties, which read private attributes.
        state["_C_"], state["_Cs_"] = state.pop("C_"), state.pop("Cs_")
    else:
        del state["alpha_"], state["alphas_"]


def _names_penalty(parts: Parts) -> bool:
    """Before scikit-learn 1.8, `penalty` alone decides which penalty there is."""
    return bool(parts.defaults.get("penalty", LEFT_OUT) != LEFT_OUT)


def _penalty_name(ratios: list[float]) -> str:
    return "l2" if ratios == [0] else "l1" if ratios == [1] else "elasticnet"


def _spell_penalty(parts: Parts, C: float, ratio: float) -> dict[str, Any]:
    if "alpha" in parts.defaults:
        return {"alpha": float(inverse(C)), "l1_ratio": ratio}
    if not _names_penalty(parts):
        return {"C": C, "l1_ratio": ratio}
    if math.isinf(C):
        return {"penalty": None}
    return {"penalty": _penalty_name([ratio]), "C": C, "l1_ratio": ratio if 0 < ratio < 1 else None}


def _export_solver(model: Any, parts: Parts, ratios: list[float], *, is_penalised: bool) -> None:
    """Name a solver with which scikit-learn could fit this model again."""
    solver, default = model.solver, parts.defaults["solver"]
    parts.leave_out("dual", "n_jobs")
    if solver == "liblinear":
        is_able = is_penalised and set(ratios) <= {0, 1} and len(ratios) == 1
        if not is_able and is_penalised and model.fit_intercept:
            parts.lost.append("solver='liblinear' with an elastic net")
    elif solver in _NEW_SOLVERS:
        is_able = default == "auto"
    else:
        is_able = solver == "saga" or not any(ratios)
    if not is_able:
        solver = "saga" if any(ratios) else "lbfgs"
    if solver != "liblinear" or not is_set(model.intercept_scaling, 1):
        parts.leave_out("intercept_scaling")
    parts.params["solver"] = solver
    resolved = parts.state.pop("solver_", None)
    if parts.state and default == "auto":
        parts.state["solver_"] = resolved if solver == "auto" else solver


def export_linear_svc(model: Any, parts: Parts) -> None:
    # scikit-learn refuses some values of `dual`, and none of them changes the optimum.
    parts.leave_out("dual")
    _export_weights(model, parts)


def _export_weights(model: Any, parts: Parts) -> None:
    """Users may have replaced `coef_` with a list or a vector, which scikit-learn cannot read."""
    if parts.state and not sparse.issparse(model.coef_):
        shape = (score_count(len(model.classes_)), model.n_features_in_)
        parts.state["coef_"] = np.array(model.coef_, dtype=np.float64).reshape(shape)
    if parts.state and not (isinstance(model.intercept_, float) and model.intercept_ == 0):
        _spread_intercepts(parts.state)


def _spread_intercepts(state: dict[str, Any]) -> None:
    state["intercept_"] = np.zeros(score_count(len(state["classes_"]))) + state["intercept_"]


def import_linear_svc(model: Any, parts: Parts) -> None:
    if parts.state:
        _import_weights(parts.state)
        parts.state["n_iter_"] = int(parts.state.get("n_iter_", 0))


def import_logistic(model: Any, parts: Parts) -> None:
    _import_softmax(model, parts)
    if parts.state:
        parts.state["n_iter_"] = np.array([np.max(parts.state.get("n_iter_", 0))], dtype=np.int32)


def import_logistic_cv(model: Any, parts: Parts) -> None:
    _import_softmax(model, parts)
    if model.scoring == "warn":
        # Releases with this default choose by accuracy, whereas we choose by log loss.
        parts.params["scoring"] = "accuracy"
    if not (state := parts.state):
        return
    parts.params["use_legacy_attributes"] = is_legacy = isinstance(state["scores_"], dict)
    if "alphas_" in state:
        state["C_"], state["Cs_"] = inverse(state["alpha_"]), inverse(state["alphas_"])
    else:
        state["alpha_"], state["alphas_"] = inverse(state["C_"]), inverse(state["Cs_"])
    # Where `penalty` decides, scikit-learn records the ratio as None.
    penalty = parts.params.get("penalty", LEFT_OUT)
    for name in ("l1_ratio_", "l1_ratios_"):
        state[name] = np.array([resolve_l1_ratio(penalty, own) for own in np.ravel(state[name])])
    for name in ("alpha_", "C_", "l1_ratio_"):
        values = np.array(state[name], dtype=np.float64).ravel()
        state[name] = values if is_legacy else float(values[0])
    state["Cs_"] = state["Cs_"].astype(np.float64)


def _import_softmax(model: Any, parts: Parts) -> None:
    # An old pickle keeps `multi_class` even in a release that has no such parameter.
    scheme = vars(model).get("multi_class")
    parts.leave_out("multi_class")
    if not (state := parts.state):
        return
    if len(model.classes_) > 2 and (scheme == "ovr" or model.solver == "liblinear"):
        raise refusal(
            model,
            "it is one-vs-rest, and ferrofit's probabilities are a softmax. Fit it again with "
            "another solver and no multi_class, or as OneVsRestClassifier(LogisticRegression()).",
        )
    if len(model.classes_) == 2 and scheme == "multinomial":
        raise refusal(
            model,
            "with multi_class='multinomial' and two classes, its scores are half the log odds. "
            "Fit it again without multi_class, and with twice the C for the same probabilities.",
        )
    _import_weights(state)
    _spread_intercepts(state)
    state.setdefault("solver_", str(model.solver))
    state["_has_offset"] = False


def _import_weights(state: dict[str, Any]) -> None:
    """A model that was assembled by hand has its coefficients, and little else."""
    state.setdefault("n_features_in_", np.shape(state["coef_"])[-1])
