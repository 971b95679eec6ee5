"""Standard errors, p-values and confidence intervals for an unpenalised logistic regression."""

import html
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ferrofit import _ferrofit
from ferrofit._columns import column_labels, naming_columns, term_names
from ferrofit._extras import needs_extra
from ferrofit._logistic.regression import LogisticBase, LogisticRegression
from ferrofit._targets import class_weights, training_set
from ferrofit._validation import Floats, as_floats, check_features

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("coef", "std_err", "z", "p_value", "ci_low", "ci_high", "odds_ratio")


@dataclass(frozen=True, repr=False, eq=False)
class LogisticSummary:
    """The result of `logistic_summary`. It prints as a table, and renders as one in a notebook.

    Attributes
    ----------
    log_likelihood, aic, bic : float
        The maximised log-likelihood, and the two information criteria.
    """

    log_likelihood: float
    aic: float
    bic: float
    #: The class and the term of each row of the table.
    _rows: list[tuple[Any, str]]
    _table: Floats
    _has_intercept: bool
    _reference: Any
    _alpha: float
    _robust: bool
    _is_class_weighted: bool = False

    def _classes(self) -> list[Any]:
        return list(dict.fromkeys(label for label, _ in self._rows))

    def to_frame(self) -> "pd.DataFrame":
        """Return the table as a pandas data frame.

        Returns
        -------
        pandas.DataFrame
            The columns are coef, std_err, z, p_value, ci_low, ci_high and odds_ratio. The index
            is the term, intercept first, and beyond two classes it is (class, term).
        """
        with needs_extra("cli"):
            import pandas as pd

        index = pd.MultiIndex.from_tuples(self._rows, names=["class", "term"])
        is_binary = len(self._classes()) == 1
        return pd.DataFrame(
            self._table.copy(),
            index=index.droplevel("class") if is_binary else index,
            columns=list(COLUMNS),
        )

    def _cells(self) -> list[list[str]]:
        start = 1 if len(self._classes()) == 1 else 0
        body = [
            [*map(str, row), *(f"{value:.5g}" for value in values)]
            for row, values in zip(self._rows, self._table, strict=True)
        ]
        return [line[start:] for line in [["class", "term", *COLUMNS], *body]]

    def _captions(self) -> tuple[str, str]:
        classes = ", ".join(map(repr, self._classes()))
        errors = "robust (HC0) errors" if self._robust else "model-based errors"
        weighted = "class-weighted " * self._is_class_weighted
        return (
            f"Log odds of {classes} against {self._reference!r}; {errors}, "
            f"{100 * (1 - self._alpha):g}% intervals",
            f"{weighted}log-likelihood {self.log_likelihood:.4f}, AIC {self.aic:.4f}, "
            f"BIC {self.bic:.4f}",
        )

    def __repr__(self) -> str:
        cells, (title, footer) = self._cells(), self._captions()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        aligns = "<" * (len(widths) - len(COLUMNS)) + ">" * len(COLUMNS)
        lines = [
            "  ".join(f"{c:{a}{w}}" for c, a, w in zip(line, aligns, widths, strict=True))
            for line in cells
        ]
        return "\n".join([title, *lines, footer])

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        (header, *body), (title, footer) = self._cells(), map(html.escape, self._captions())
        # The classes tell a notebook not to typeset names that contain dollar signs.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>{title}</caption>'
            f"<thead>{row(header, 'th')}</thead>"
            f"<tbody>{''.join(row(cells, 'td') for cells in body)}</tbody>"
            f'<tfoot><tr><td colspan="{len(header)}">{footer}</td></tr></tfoot></table>'
        )


def logistic_summary(
    model: LogisticRegression,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    alpha: float = 0.05,
    *,
    robust: bool = False,
    reference: Any = None,
) -> LogisticSummary:
    """Compute Wald standard errors, p-values and confidence intervals for a fitted model.

    Parameters
    ----------
    model : LogisticRegression
        A model fitted without a penalty, that is, with ``C=np.inf``.
    X, y, sample_weight
        The data that it was fitted on. Sample weights count as repeated rows.
    alpha : float, default=0.05
        The intervals have the confidence level ``1 - alpha``.
    robust : bool, default=False
        Whether to use sandwich (HC0) errors, which do not assume that the model is right. A
        model with unequal class weights always gets them, because those add no rows.
    reference : label, default=None
        The class against which the others are measured. By default, ``model.classes_[0]``.

    Returns
    -------
    LogisticSummary
        A table with `to_frame()`, `log_likelihood`, `aic` and `bic`.

    Raises
    ------
    ValueError
        If the model is penalised or was fitted on other data, if columns are collinear, or if
        the classes are separated.

    Examples
    --------
    >>> import numpy as np
    >>> from ferrofit import LogisticRegression, logistic_summary
    >>> X, y = [[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
    >>> logistic_summary(LogisticRegression(C=np.inf).fit(X, y), X, y)
    Log odds of 1 against 0; model-based errors, 95% intervals
    term          coef  std_err         z  p_value   ci_low  ci_high  odds_ratio
    intercept  -1.0986   1.1547  -0.95143  0.34139  -3.3618   1.1646     0.33333
    x0          2.1972    1.633    1.3455  0.17846  -1.0034   5.3978           9
    log-likelihood -4.4987, AIC 12.9974, BIC 13.1562
    """
    if not isinstance(model, LogisticBase):
        raise TypeError(
            f"model must be a ferrofit.LogisticRegression(C=np.inf), not {type(model).__name__} "
            f"from {type(model).__module__}."
        )
    model._check_fitted()
    if not isinstance(model, LogisticRegression) or model._penalty()[0] != math.inf:
        raise ValueError(
            "The model is penalised, so its estimates are biased and these standard errors would "
            "mislead. Fit a LogisticRegression with C=np.inf."
        )
    classes = model.classes_.tolist()
    if reference is not None and reference not in classes:
        raise ValueError(f"reference={reference!r} is not among the classes {classes}.")
    position = 0 if reference is None else classes.index(reference)
    X = check_features(model, X, reset=False, accept_sparse=True)
    data = training_set(X, y, sample_weight, model.classes_)[0]
    factors = _relative_class_weights(model, data.class_totals())
    is_class_weighted = factors is not None
    if factors is not None:
        data = data.reweighted(factors)
    # A repeated row adds its squared gradient again, while a class weight scales that gradient.
    robust = bool(robust or is_class_weighted)
    sandwich = data.reweighted(np.ones(len(classes)) if factors is None else factors).weights
    has_intercept = bool(model.fit_intercept)
    terms = term_names(model) + ["intercept"] * has_intercept
    with naming_columns(column_labels(model)):
        try:
            table, log_likelihood, aic, bic = _ferrofit.logistic_infer(
                data,
                model._weights(X.shape[1]),
                has_intercept,
                position,
                sandwich if robust else None,
                alpha,
            )
        except ValueError as error:
            if not hasattr(error, "terms"):
                raise
            raise _collinearity([terms[i % len(terms)] for i in error.terms]) from None

    # Rust puts the intercept last.
    order = np.roll(np.arange(len(terms)), int(has_intercept))
    table = table.reshape(-1, len(terms), len(COLUMNS))[:, order].reshape(-1, len(COLUMNS))
    base = classes.pop(position)
    rows = [(label, terms[term]) for label in classes for term in order]
    return LogisticSummary(
        log_likelihood, aic, bic, rows, table, has_intercept, base, alpha, robust, is_class_weighted
    )


def _relative_class_weights(model: LogisticBase, totals: Floats) -> Floats | None:
    """The class weights, scaled to keep the number of rows. None if they are all equal."""
    weights = class_weights(model.class_weight, model.classes_, totals)
    if np.ptp(weights) == 0 or not weights @ totals > 0:
        return None
    return as_floats(weights * totals[weights > 0].sum() / (weights @ totals))


def _collinearity(names: list[str]) -> ValueError:
    first, *others = map(repr, dict.fromkeys(names))
    cause = f"a linear combination of {', '.join(others)}" if others else "constant"
    return ValueError(
        f"Columns are collinear: {first} is {cause}, so its coefficient cannot be told apart. "
        "Drop it, and fit again."
    )
