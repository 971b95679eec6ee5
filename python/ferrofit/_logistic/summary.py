"""Standard errors, p-values and confidence intervals for an unpenalised logistic regression."""

import dataclasses
import math
import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from ferrofit import _ferrofit
from ferrofit._columns import column_labels, name_column, term_names
from ferrofit._input.matrix import check_features
from ferrofit._logistic.diagnosis import name_defect
from ferrofit._logistic.offset import check_offset, has_offset, in_class_order
from ferrofit._logistic.regression import LogisticBase, LogisticRegression
from ferrofit._logistic.results import COLUMNS, Comparison, LogisticSummary
from ferrofit._logistic.rows import Rows
from ferrofit._logistic.sample import LEVERAGE_POWERS, Sample, count_clusters, number_clusters
from ferrofit._logistic.span import Span
from ferrofit._logistic.terms import Term, find_terms, nested_pairs
from ferrofit._parameters import BOOLEAN, POSITIVE, Rule, check_parameter, one_of
from ferrofit._pipelines import split_pipeline, through
from ferrofit._targets import TrainingSet, training_set
from ferrofit._validation import Floats
from ferrofit._warn import warn

__all__ = ["COLUMNS", "LogisticSummary", "logistic_summary"]

#: With fewer clusters, intervals cover visibly less often than they claim.
_ENOUGH_CLUSTERS = 30
_ROBUST = BOOLEAN | one_of(*LEVERAGE_POWERS)
_LEVEL = Rule("a float between 0 and 1", lambda alpha: POSITIVE.accepts(alpha) and alpha < 1)


class _Question(NamedTuple):
    has_intercept: bool
    #: Without an intercept, any combination of the columns that is 1 in every row.
    constant: list[float] | None
    reference: int
    #: The columns whose coefficients are on a bound.
    held: list[int]
    firth: bool
    #: The sets of columns that a Firth fit tests together.
    joint_tests: list[tuple[int, ...]]
    #: The weight of each row's squared gradient, for a sandwich over rows.
    sandwich: Floats | None
    leverage_power: int
    clusters: NDArray[np.uint32] | None
    alpha: float


def logistic_summary(
    model: LogisticRegression | Pipeline,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    alpha: float = 0.05,
    *,
    robust: bool | str = False,
    reference: Any = None,
    offset: Any = None,
    clusters: Any = None,
) -> LogisticSummary:
    """Compute standard errors, p-values and confidence intervals for a fitted model.

    They are Wald's, unless the table's title says otherwise. Terms have a pipeline's names, and the
    units that its last step sees. The columns that it makes from one count as one term. So do
    neighbouring 0/1 columns such as `job_fixed` and `job_partime`, if no row has two of them.

    A Firth fit has Heinze and Schemper's p-values and intervals, from the profile of the penalised
    likelihood, as in R's logistf. `z` is the signed root of the likelihood ratio, and `std_err`
    comes from rows whose weights are raised by their leverages. `log_likelihood` leaves out the
    penalty, which depends on the columns' units. A small table that is separated or has far rows
    can have several maxima. Each search then has up to 96 starts, so an interval can be wider than
    logistf's. The starts thin out as ``rows * terms**2`` grows, and end at 262,144.

    These are NaN, with a warning that gives the reason:

    - the error, test and interval of a coefficient on its bound, which the other errors take as
      known, or of a term that the clusters cannot measure;
    - the test of a term with as many coefficients as there are clusters;
    - a marginal effect that needs a combination of levels with no row, or the slope at a jump;
    - a Firth test or limit whose profile leads beyond the digits of 64-bit floats.

    Parameters
    ----------
    model : LogisticRegression or Pipeline
        A model fitted with ``C=np.inf`` or ``firth=True``, or a pipeline that ends in one.
    X, y : array-like
        The rows and the labels that it was fitted on.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights that it was fitted with. Whole numbers count as repeated rows. Others are
        survey weights: their scale has no meaning, and they get sandwich (HC1) errors. The
        log-likelihood then has them at a mean of 1.
    alpha : float, default=0.05
        The intervals have the confidence level ``1 - alpha``.
    robust : bool or {"HC0", "HC1", "HC2", "HC3"}, default=False
        Which sandwich errors to use, if any. They do not assume that the model is right. True is
        "HC0". "HC1" corrects it by ``n / (n - k)`` for k coefficients, and the other two by each
        row's leverage. Unequal class weights and survey weights always get a sandwich, with those
        weights squared, because they add no rows.
    reference : label, default=None
        The class against which the others are measured. By default, ``model.classes_[0]``.
    offset : float or array-like, default=None
        The offset that it was fitted with.
    clusters : array-like of shape (n_samples,), default=None
        A label for each row, such as its patient. The errors then allow for any dependence among
        rows with the same label. For G clusters, which must be two or more, the sandwich has the
        factor ``G / (G - 1) * (n - 1) / (n - k)``. Whole weights repeat rows within their clusters.

    Returns
    -------
    LogisticSummary
        A table with `to_frame()`, `term_tests()`, `marginal_effects()`, `variance_inflation()`,
        `lr_test()`, `covariance`, `n_obs`, `log_likelihood`, `null_log_likelihood`, `pseudo_r2`,
        `aic` and `bic`.

    Raises
    ------
    ValueError
        If the model is penalised or was fitted on other data, if columns are collinear, or if
        the classes are separated. Also for a coefficient on its bound beyond two classes, for a
        Firth profile that finds a higher maximum than the fit, and sometimes for a fit that rests
        on one row, whose cell is some 1e9 times too large.

    Examples
    --------
    >>> import numpy as np
    >>> from ferrofit import LogisticRegression, logistic_summary
    >>> X, y = [[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
    >>> summary = logistic_summary(LogisticRegression(C=np.inf).fit(X, y), X, y)
    >>> summary.to_frame().loc["x0", "odds_ratio":].round(3).to_dict()
    {'odds_ratio': 9.0, 'odds_ratio_low': 0.367, 'odds_ratio_high': 220.927}
    >>> round(summary.lr_test().p_value, 3)
    0.148
    """
    check_options("logistic_summary", robust, alpha)
    model, steps = split_pipeline(model)
    _check_model(model)
    X, names = through(steps, X)
    names = None if hasattr(model, "feature_names_in_") else names
    _refuse_penalised(model)
    X = check_features(model, X, reset=False, accept_sparse=True)
    given = training_set(X, y, sample_weight, model.classes_)[0]
    offset = _fitted_offset(model, offset, X.shape[0])
    labels, names = names or column_labels(model), names or term_names(model)
    options = {"alpha": alpha, "robust": robust, "reference": reference, "clusters": clusters}
    try:
        summary = summarise(model, given, offset, names, find_terms(X, names, steps), **options)
    except ValueError as error:
        name_column(error, labels)
        name_defect(error, names, len(model.classes_))
        raise
    return dataclasses.replace(summary, _steps=steps) if steps else summary


def check_options(caller: str, robust: Any, alpha: Any) -> None:
    check_parameter(caller, "robust", robust, _ROBUST)
    check_parameter(caller, "alpha", alpha, _LEVEL)


def summarise(
    model: LogisticRegression,
    given: TrainingSet,
    offset: Floats | None,
    names: list[str],
    terms: list[Term],
    *,
    alpha: float,
    robust: bool | str,
    reference: Any,
    clusters: Any,
) -> LogisticSummary:
    """The summary of rows that have been read. Its errors know the columns only by position."""
    X, classes = given.X, model.classes_.tolist()
    if reference is not None and reference not in classes:
        raise ValueError(f"reference={reference!r} is not among the classes {classes}.")
    sample, weights = Sample.of(model, given), model._weights(X.shape[1])
    data, size, span = sample.data, sample.size, Span(X, given.weights, bool(model.fit_intercept))
    on_bound, numbers = (
        _on_a_bound(model, weights.coefficients),
        number_clusters(clusters, X.shape[0]),
    )
    parameters = (len(classes) - 1) * (X.shape[1] + span.has_intercept - len(on_bound))
    kind = sample.sandwich_kind(robust, has_clusters=numbers is not None)
    question = _Question(
        has_intercept=span.has_intercept,
        constant=span.own_constant(),
        reference=0 if reference is None else classes.index(reference),
        held=on_bound,
        firth=bool(model.firth),
        joint_tests=_joint_tests(terms) if model.firth else [],
        sandwich=sample.sandwich(kind, parameters) if kind else None,
        leverage_power=LEVERAGE_POWERS[kind] if kind else 0,
        clusters=numbers,
        alpha=alpha,
    )
    count, objection = count_clusters(numbers, data), _objection(question, sample)
    if question.firth and objection:
        raise ValueError(f"A Firth fit's profile intervals are not valid with {objection}.")
    found = _ferrofit.logistic_infer(data, offset, weights, question)
    likelihoods, penalised = found["log_likelihoods"], found["penalised_log_likelihoods"]

    # Rust puts each class's intercept last.
    held, base = [names[column] for column in question.held], classes.pop(question.reference)
    names = names + ["intercept"] * question.has_intercept
    labelled = [(label, name) for label in classes for name in names]
    places = np.arange(len(labelled))
    order = places - places % len(names) + (places - question.has_intercept) % len(names)
    rows, table = [labelled[i] for i in order], _with_odds_ratios(found["terms"], len(order))[order]
    if penalised and math.isnan(penalised[1]):
        objection = "a null model whose penalised likelihood has no maximum that floats can hold"
    notes = _notes(rows, table, held, count, question.firth)
    for note in notes:
        warn(note)
    (full, null), plain = penalised or likelihoods, found["model_covariance"]
    return LogisticSummary(
        log_likelihood=likelihoods[0],
        aic=2 * (parameters - likelihoods[0]),
        bic=parameters * math.log(size) - 2 * likelihoods[0],
        null_log_likelihood=likelihoods[1],
        n_obs=int(size) if size.is_integer() else size,
        covariance=_in_order(found["covariance"], order),
        _rows=rows,
        _table=table,
        _has_intercept=question.has_intercept,
        _reference=base,
        _alpha=alpha,
        _errors=_source_of_errors(question, kind, count) + sample.describe_weights(),
        _is_class_weighted=sample.has_class_weights,
        _comparison=Comparison(
            (full, null), parameters, _checksum(given, offset), question.firth, objection
        ),
        _notes=notes,
        _has_own_constant=question.constant is not None,
        _is_survey_weighted=sample.has_survey_weights,
        _span=span,
        _steps=[],
        _groups=terms,
        _constant=question.constant,
        _model_covariance=None if plain is None else _in_order(plain, order),
        _joint_tests=dict(zip(question.joint_tests, found["joint_tests"], strict=True)),
        _fitted=Rows(data, given.weights, offset, question.has_intercept, question.reference),
    )


def _in_order(covariance: Floats, order: NDArray[Any]) -> Floats:
    return np.asarray(covariance.reshape(len(order), -1)[order[:, None], order])


def _joint_tests(terms: list[Term]) -> list[tuple[int, ...]]:
    """The table has the test of each single column already."""
    return sorted({columns for pair in nested_pairs(terms) for columns in pair if len(columns) > 1})


def _check_model(model: Any) -> None:
    if not isinstance(model, LogisticBase):
        raise TypeError(
            "model must be a ferrofit.LogisticRegression(C=np.inf), or a Pipeline that ends in "
            f"one, not {type(model).__name__} from {type(model).__module__}."
        )
    model._check_fitted()


def _refuse_penalised(model: Any) -> None:
    model._check_parameters()
    if isinstance(model, LogisticRegression):
        settings = model._settings(*model._penalty())
        is_exempt = settings.factors is not None and not settings.factors.any()
        if settings.c == math.inf or (is_exempt and settings.penalised_intercept is None):
            return
    raise ValueError(
        "The model is penalised, so its estimates are biased and these standard errors would "
        "mislead. Fit a LogisticRegression with C=np.inf, or with firth=True."
    )


def _fitted_offset(model: LogisticBase, offset: Any, rows: int) -> Floats | None:
    table = check_offset(in_class_order(offset, model.classes_), rows, len(model.classes_))
    if has_offset(model) and table is None:
        raise ValueError("The model was fitted with an offset. Pass the same one as offset=.")
    if not has_offset(model) and table is not None and table.any():
        raise ValueError("The model was fitted without an offset. Pass it to fit too, or not here.")
    return table


def _on_a_bound(model: LogisticBase, coefficients: Floats) -> list[int]:
    if (bounds := model._bounds()) is None:
        return []
    is_held = np.atleast_2d((coefficients <= bounds[:, 0]) | (coefficients >= bounds[:, 1]))
    if len(is_held) > 1 and is_held.any():
        raise ValueError(
            "A coefficient is on its bound. Beyond two classes, that leaves no valid errors for "
            "the differences between classes. Fit without bounds."
        )
    return [int(column) for column in np.flatnonzero(is_held.any(axis=0))]


def _objection(question: _Question, sample: Sample) -> str | None:
    """Why the likelihood cannot be taken at its word, and what to do."""
    if sample.has_class_weights:
        return "class weights, which add no rows; fit without class_weight"
    if sample.has_survey_weights:
        return "survey weights, which add no rows; only whole sample weights count as repeats"
    if question.clusters is not None:
        return "clusters, because the likelihood takes rows as independent; leave clusters out"
    if question.sandwich is not None:
        return "robust errors, because the likelihood takes the model as right; leave robust out"
    return "a coefficient on its bound; drop that column or its bound" if question.held else None


def _source_of_errors(question: _Question, sandwich: str | None, clusters: int | None) -> str:
    if question.firth:
        return "Firth's correction, with p-values and intervals from the profile likelihood"
    if clusters is not None:
        return f"cluster-robust errors from {clusters} clusters"
    return f"robust ({sandwich}) errors" if sandwich else "model-based errors"


def _with_odds_ratios(table: Floats, rows: int) -> Floats:
    table = table.reshape(rows, -1)
    log_odds = [COLUMNS.index(name) for name in ("coef", "ci_low", "ci_high")]
    with np.errstate(over="ignore", under="ignore"):
        return np.column_stack([table, np.exp(table[:, log_odds])])


def _notes(
    rows: list[tuple[Any, str]],
    table: Floats,
    held: list[str],
    clusters: int | None,
    is_firth: bool,
) -> list[str]:
    """The reason for each gap in the table, and for any doubt about the rest."""
    notes = []
    if held:
        notes.append(
            f"On a bound, and so without valid errors: {', '.join(map(repr, held))}. The other "
            "errors take those values as known."
        )
    gaps = dict.fromkeys(rows[row][1] for row in np.isnan(table).nonzero()[0])
    if others := ", ".join(repr(term) for term in gaps if term not in held):
        notes.append(
            f"The profile of {others} leads where 64-bit floats cannot hold the information, so "
            "its test or an end of its interval is unknown. Use fewer columns."
            if is_firth
            else f"There are no valid errors for {others}, along which the gradient does not vary, "
            "as when a term singles out one cluster."
        )
    if clusters and clusters < _ENOUGH_CLUSTERS:
        notes.append(f"With only {clusters} clusters, the errors tend to be too small.")
    return notes


def _checksum(data: TrainingSet, offset: Floats | None) -> int:
    checksum = zlib.crc32(data.codes.data)
    for values, neutral in ((data.weights, 1), (offset, 0)):
        if values is not None and (values != neutral).any():
            checksum = zlib.crc32(values.data, checksum)
    return checksum
