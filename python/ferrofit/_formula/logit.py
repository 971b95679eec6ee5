"""Logistic regression from a formula and a raw frame."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ferrofit._extras import needs_extra
from ferrofit._logistic.summary import check_options
from ferrofit._parameters import BOOLEAN, NONE, Rule, check_parameter

if TYPE_CHECKING:
    from ferrofit._formula.summary import FormulaSummary

_TEXT = Rule("a string", lambda value: isinstance(value, str))
_COLUMN = NONE | Rule("the name of a column", lambda value: isinstance(value, str))
_NAMES = NONE | Rule("a dict", lambda value: isinstance(value, Mapping))


def logit(
    formula: str,
    data: Any,
    *,
    weights: str | None = None,
    offset: str | None = None,
    clusters: str | None = None,
    firth: bool = False,
    robust: bool | str = False,
    alpha: float = 0.05,
    reference: Any = None,
    context: Mapping[str, Any] | None = None,
) -> "FormulaSummary":
    """Fit a logistic regression without a penalty to a frame, and return its summary.

    It needs the "formula" extra. Rows with a gap in any column that it uses are left out, and
    counted under the table. Knots and centres still come from each column's own rows, as in R.
    `logistic_summary` describes the errors.

    A factor's baseline is its first level in sorted order, or in a pandas category's or a polars
    Enum's own. Text that spells numbers or times is read as numbers, or as seconds since 1970. In
    ``C()``, or compared with text, it stays text, and ``.dt`` and comparisons see dates.

    It refuses an expression that has no finite value in some row, fills gaps, or depends on other
    rows, and more than 10,000 columns or 20 classes. A response of numbers must have two values,
    unless it is in ``C()``.

    Parameters
    ----------
    formula : str
        In formulaic's grammar, such as ``"bad ~ I(income / 1000) + bs(age, df=4) + home * job"``.
        It is run as Python, so never take one from a source that you do not trust. As in
        R, flags count as 0 and 1 in arithmetic, and a column's name may have dots.
    data : data frame
        Of pandas, polars or Arrow. Words, booleans and categories are factors.
    weights : str, default=None
        A column of weights. Whole numbers count as repeated rows, and others as survey weights.
    offset : str, default=None
        A column with a known part of the log odds. Predictions need it too.
    clusters : str, default=None
        A column of labels. The errors then allow for any dependence among rows with the same one.
    firth : bool, default=False
        Whether to use Firth's correction, whose estimates are finite where a level separates.
    robust : bool or {"HC0", "HC1", "HC2", "HC3"}, default=False
        Which sandwich errors to use, if any. True is "HC0".
    alpha : float, default=0.05
        The intervals have the confidence level ``1 - alpha``.
    reference : label, default=None
        The class against which the others are measured. By default, the response's first level.
    context : dict, default=None
        Your own functions and constants, by their names in the formula. It has `np` and `pd`.

    Returns
    -------
    FormulaSummary
        All that `logistic_summary` returns, with `baselines`, `n_dropped`, `predict` and
        `predict_proba`.

    Raises
    ------
    ValueError
        If a level or a column separates the classes, or if terms are collinear.

    Examples
    --------
    >>> import pandas as pd
    >>> from ferrofit import logit
    >>> loans = pd.DataFrame({"home": ["own"] * 4 + ["rent"] * 4, "bad": [0, 0, 0, 1, 0, 1, 1, 1]})
    >>> summary = logit("bad ~ home", loans)
    >>> summary.to_frame()["odds_ratio"].round(3).to_dict()
    {'intercept': 0.333, 'home[T.rent]': 9.0}
    >>> summary.predict_proba([{"home": "rent"}]).round(3).tolist()
    [[0.25, 0.75]]
    """
    check_parameter("logit", "formula", formula, _TEXT)
    for name, column in (("weights", weights), ("offset", offset), ("clusters", clusters)):
        check_parameter("logit", name, column, _COLUMN)
    check_parameter("logit", "firth", firth, BOOLEAN)
    check_parameter("logit", "context", context, _NAMES)
    check_options("logit", robust, alpha)
    with needs_extra("formula"):
        from ferrofit._formula.fitting import fit_formula
        from ferrofit._formula.table import Roles

    options = {"robust": robust, "alpha": alpha, "reference": reference}
    roles = Roles(weights, offset, clusters)
    return fit_formula(formula, data, roles, context or {}, bool(firth), **options)
