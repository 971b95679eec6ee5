"""`to_sql`: from a model's scores to its probabilities and its decision."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils.validation import check_is_fitted

from ferrofit._columns import term_names
from ferrofit._convert.parts import refusal
from ferrofit._derived import with_state
from ferrofit._logistic.linear import LogisticClassifier
from ferrofit._naive_bayes.weighted import WeightedNB
from ferrofit._parameters import Rule, check_parameter, one_of
from ferrofit._pipelines import split_pipeline
from ferrofit._sql.dialects import DIALECTS, Dialect, joined
from ferrofit._sql.linear import linear_terms
from ferrofit._sql.program import Program
from ferrofit._sql.weighted import weighted_terms
from ferrofit._thresholds import Threshold

_NAME = Rule("a name", lambda value: isinstance(value, str) and bool(value))
_NAMES = Rule(
    "a list of names",
    lambda value: (
        not isinstance(value, str)
        and np.ndim(value) == 1
        and len(value) > 0
        and all(map(_NAME.accepts, value))
    ),
)
#: PostgreSQL's exp raises an error where it would underflow.
_LEAST_EXPONENT = -700


def to_sql(
    model: Any,
    table: str | Sequence[str],
    *,
    dialect: str = "sqlite",
    columns: Sequence[str] | None = None,
) -> str:
    """Write a query that gives a model's probabilities for each row of a table.

    They agree with `predict_proba` to 1e-9. NULL is a gap. Where Python would refuse a row, as for
    a gap in a logistic regression, its answers are NULL or the engine raises an error.

    A column may have any type that holds its values, or be text. In text, numbers must be plain,
    times must be ISO 8601, and durations must be like "7:30:15" or "2 days 07:30:15". Those are the
    only forms of times and durations in SQLite. A time has a zone only if it had one in training.

    Parameters
    ----------
    model : estimator
        A fitted `WeightedNB`, `LogisticRegression`, `LogisticRegressionCV` or
        `SGDLogisticRegression`. The last three may end a pipeline of scikit-learn's
        `StandardScaler`, `MinMaxScaler`, `MaxAbsScaler` and `RobustScaler`, which the query
        computes in double precision. Any may be in a `TunedThresholdClassifierCV`, a
        `FixedThresholdClassifier` or a `FrozenEstimator`.
    table : str or sequence of str
        The name of a table or a view, which is quoted. With a schema, give ``("schema", "table")``.
    dialect : {"sqlite", "duckdb", "postgresql"}, default="sqlite"
        SQLite needs its mathematical and JSON functions, which most builds have from 3.38 on.
    columns : sequence of str, optional
        The table's name for each of the model's columns. By default, their names in training, or
        else "x0", "x1" and so on.

    Returns
    -------
    str
        A SELECT of the table's columns, then a threshold classifier's ``prediction``, and lastly
        ``probability_<class>`` for each of ``classes_``.

    Raises
    ------
    ValueError
        For any other model or step, which it names.

    Examples
    --------
    >>> import sqlite3
    >>> import ferrofit
    >>> model = ferrofit.LogisticRegression().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
    >>> database = sqlite3.connect(":memory:")
    >>> _ = database.execute("CREATE TABLE cases AS SELECT 2.5 AS dose")
    >>> [row] = database.execute(ferrofit.to_sql(model, "cases", columns=["dose"]))
    >>> [round(value, 3) for value in row]
    [2.5, 0.5, 0.5]
    >>> database.close()
    """
    check_parameter("to_sql", "dialect", dialect, one_of(*DIALECTS))
    check_parameter("to_sql", "table", table, _NAME | _NAMES)
    sql = DIALECTS[dialect]
    model, steps, threshold = _unwrapped(model)
    if isinstance(model, LogisticClassifier):
        intercepts, terms = linear_terms(model, steps)
    elif steps:
        raise refusal(steps[0], "to_sql takes no step before a WeightedNB. Do it in a view.")
    else:
        intercepts, terms = weighted_terms(model)

    # A class that had no weight has no score.
    first, *others = np.flatnonzero(np.isfinite(intercepts)).tolist()
    program = Program(sql, _column_names(model, steps, columns, sql))
    sums = program.add_up(intercepts[others] - intercepts[first], terms) if others else []
    finite = [
        program.define(f"CASE WHEN abs({own}) < {sql.infinity} THEN {own} END") for own in sums
    ]
    scores = {first: f"CAST(0 AS {sql.double})", **dict(zip(others, finite, strict=True))}
    chances = _softmax(program, scores, len(intercepts))
    classes = model.classes_.tolist() if model.classes_.dtype.kind not in "Mm" else model.classes_
    outputs = [(f"probability_{label}", own) for label, own in zip(classes, chances, strict=True)]
    if threshold is not None:
        positive = threshold.positive
        answer = f"{2 * positive - 1} * {scores[1]}" if threshold.by_scores else chances[positive]
        yes, no = (_label(classes[number], sql) for number in (positive, 1 - positive))
        is_positive = f"{answer} >= {sql.real(threshold.least)}"
        decision = f"CASE {is_positive} WHEN TRUE THEN {yes} WHEN FALSE THEN {no} END"
        outputs.insert(0, ("prediction", decision))
    parts = [table] if isinstance(table, str) else table
    return program.query(".".join(map(sql.name, parts)), outputs)


def _unwrapped(model: Any) -> tuple[WeightedNB | LogisticClassifier, list[Any], Threshold | None]:
    """The model that answers, the steps before it, and the outermost threshold, which decides."""
    steps, threshold = [], None
    while True:
        model, more = split_pipeline(model)
        steps += more
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif isinstance(model, TunedThresholdClassifierCV | FixedThresholdClassifier):
            is_fixed = isinstance(model, FixedThresholdClassifier)
            check_is_fitted(getattr(model, "estimator_", model.estimator) if is_fixed else model)
            own = Threshold.of(model)
            if own.by_scores and not hasattr(own.inner, "decision_function"):
                raise refusal(model, "its estimator has no decision_function.")
            model, threshold = own.inner, threshold or own
        elif isinstance(model, WeightedNB | LogisticClassifier):
            model._check_fitted()
            return with_state(model, model.__dict__), steps, threshold
        else:
            cure = " Pass its best_estimator_." * hasattr(model, "best_estimator_")
            raise refusal(model, f"to_sql takes ferrofit's WeightedNB and logistic models.{cure}")


def _column_names(model: Any, steps: list[Any], columns: Any, sql: Dialect) -> list[str]:
    count = model._width()
    if columns is None:
        first = steps[0] if steps else model
        is_named = hasattr(first, "feature_names_in_")
        columns = term_names(first) if is_named else [f"x{number}" for number in range(count)]
    check_parameter("to_sql", "columns", columns, _NAMES)
    if len(columns) != count:
        raise ValueError(f"columns has {len(columns)} names, but the model has {count} columns.")
    seen: dict[Any, str] = {}
    for name in columns:
        if (identity := sql.identity(name)) in seen:
            raise ValueError(
                f"The columns {seen[identity]!r} and {name!r} have one name in this dialect. Give "
                "the table's names as columns=."
            )
        seen[identity] = name
    return list(columns)


def _softmax(program: Program, scores: dict[int, str], classes: int) -> list[str]:
    sql, define = program.dialect, program.define
    best = define(sql.greatest(list(scores.values())))
    odds = {
        number: define(
            f"CASE WHEN {own} - {best} < {_LEAST_EXPONENT} THEN 0 ELSE exp({own} - {best}) END"
        )
        for number, own in scores.items()
    }
    total = define(joined(list(odds.values()), "+"))
    return [f"{odds.get(number, 0)} / {total}" for number in range(classes)]


def _label(label: Any, sql: Dialect) -> str:
    if isinstance(label, int):
        return str(label).upper()
    return sql.real(label) if isinstance(label, float) else sql.text(str(label))
