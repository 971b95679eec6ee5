"""What `logistic_summary` returns, and how that is shown."""

import html
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from scipy.special import chdtrc

from ferrofit._extras import needs_extra
from ferrofit._logistic.span import Span
from ferrofit._validation import Floats

if TYPE_CHECKING:
    import pandas as pd

_LOG_ODDS = ("coef", "std_err", "z", "p_value", "ci_low", "ci_high")
_ODDS_RATIOS = ("odds_ratio", "odds_ratio_low", "odds_ratio_high")
COLUMNS = _LOG_ODDS + _ODDS_RATIOS


class LikelihoodRatioTest(NamedTuple):
    """Twice the gain in log-likelihood, the coefficients that bought it, and the χ² p-value."""

    statistic: float
    df: int
    p_value: float


class Comparison(NamedTuple):
    """What a likelihood-ratio test needs to know of a fit."""

    #: The log-likelihood and the null one, with Firth's penalty if the fit has it.
    likelihoods: tuple[float, float]
    #: The coefficients that were fitted.
    parameters: int
    #: A checksum of the labels, weights and offsets.
    rows: int
    is_firth: bool
    #: Why the statistic has no χ² distribution, if it has none.
    objection: str | None


@dataclass(frozen=True, repr=False, eq=False)
class LogisticSummary:
    """The result of `logistic_summary`. It prints as a table, and renders as one in a notebook.

    Attributes
    ----------
    log_likelihood, aic, bic : float
        The log-likelihood at the estimate, and the two information criteria.
    null_log_likelihood : float
        That of the best model without features. It keeps any offset, and any intercept, even
        one that is a constant column or a full set of dummies.
    pseudo_r2 : float
        McFadden's ``1 - log_likelihood / null_log_likelihood``.
    n_obs : int or float
        The number of rows, each counted as often as a whole sample weight says.
    covariance : ndarray of shape (n_terms, n_terms)
        The covariance of the coefficients, in the order of the table's rows.
    """

    log_likelihood: float
    aic: float
    bic: float
    null_log_likelihood: float
    n_obs: float
    covariance: Floats
    #: The class and the term of each row of the table.
    _rows: list[tuple[Any, str]]
    _table: Floats
    _has_intercept: bool
    _reference: Any
    _alpha: float
    #: Where the errors come from, as the title says it.
    _errors: str
    _is_class_weighted: bool
    _comparison: Comparison
    _notes: list[str]
    #: Whether the columns themselves can make a constant.
    _has_own_constant: bool = False
    _is_survey_weighted: bool = False
    #: The model's columns, which are not copied.
    _span: Span | None = None
    #: The steps of a pipeline that come before the model.
    _steps: list[Any] | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A pickled table must not carry the rows with it, nor steps that may hold rows or code.
        return vars(self) | {"_span": None, "_steps": None if self._steps else self._steps}

    @property
    def _has_constant(self) -> bool:
        return self._has_intercept or self._has_own_constant

    @property
    def pseudo_r2(self) -> float:
        # Offsets can leave nothing to explain.
        null = self.null_log_likelihood
        return 1 - self.log_likelihood / null if null else 0.0

    def lr_test(self, smaller: "LogisticSummary | None" = None) -> LikelihoodRatioTest:
        """Test whether the model fits better than one that is nested in it.

        Parameters
        ----------
        smaller : LogisticSummary, default=None
            The summary of a model with fewer terms, on the same rows. By default, the null model.

        Returns
        -------
        named tuple
            `statistic`, `df` and `p_value`. For Firth fits, the likelihoods are the penalised ones.

        Raises
        ------
        ValueError
            If the rows differ, if the models are not nested, or if the statistic has no
            chi-squared distribution, as with sandwich errors or a coefficient on its bound.
        """
        own = self._comparison
        if smaller is not None and not isinstance(smaller, LogisticSummary):
            kind = type(smaller).__name__
            raise TypeError(f"smaller must be the result of logistic_summary, not {kind}.")
        if objection := own.objection or (smaller and smaller._comparison.objection):
            raise ValueError(f"A likelihood-ratio test is not valid with {objection}.")
        if smaller is None:
            gain = own.likelihoods[0] - own.likelihoods[1]
            df = own.parameters - self._has_constant * len(self._classes())
        else:
            gain, df = self._gain_over(smaller), own.parameters - smaller._comparison.parameters
        statistic = 2 * max(gain, 0.0)
        return LikelihoodRatioTest(statistic, df, float(chdtrc(df, statistic)) if df else 1.0)

    def _gain_over(self, smaller: "LogisticSummary") -> float:
        own, other = self._comparison, smaller._comparison
        if own.rows != other.rows:
            raise ValueError(
                "The two summaries are not of the same rows: their labels, weights or offsets "
                "differ. Fit both models on the same rows, in the same order."
            )
        if own.is_firth != other.is_firth:
            raise ValueError("Only one of the models has firth=True. Fit both with it, or neither.")
        if other.parameters >= own.parameters:
            raise ValueError(
                f"smaller has {other.parameters} coefficients, and this model {own.parameters}. "
                "Call lr_test on the summary of the larger model."
            )
        self._check_nests(smaller)
        gain = own.likelihoods[0] - other.likelihoods[0]
        if own.is_firth:
            if self._has_constant != smaller._has_constant:
                raise ValueError("Of two Firth fits, both must have an intercept, or neither.")
            # Each model has a penalty of its own, so only their gains over the null compare.
            gain -= own.likelihoods[1] - other.likelihoods[1]
        elif gain < 1e-9 * self.log_likelihood:
            raise ValueError(
                "smaller fits better than this model, so it is not nested in it. Compare their aic."
            )
        return gain

    def _check_nests(self, smaller: "LogisticSummary") -> None:
        terms = smaller._terms()
        if self._span is None or smaller._span is None:
            if foreign := [term for term in terms if term not in self._terms()]:
                raise ValueError(
                    f"This model lacks the terms {foreign} of smaller, and a pickled summary has "
                    "no rows to show that they are combinations of its own. Make both again."
                )
        elif places := self._span.lacks(smaller._span):
            foreign = [terms[(place + smaller._has_intercept) % len(terms)] for place in places]
            raise ValueError(
                f"smaller is not nested in this model: its terms {foreign} are no linear "
                "combinations of this one's. Add them to this model, or compare the two by aic."
            )

    def _terms(self) -> list[str]:
        return [term for _, term in self._rows[: len(self._rows) // len(self._classes())]]

    def _classes(self) -> list[Any]:
        return list(dict.fromkeys(label for label, _ in self._rows))

    def to_frame(self) -> "pd.DataFrame":
        """Return the table as a pandas data frame.

        Returns
        -------
        pandas.DataFrame
            The columns are coef, std_err, z, p_value, ci_low and ci_high, which are about the log
            odds, and then odds_ratio, odds_ratio_low and odds_ratio_high. The index is the term,
            intercept first, and beyond two classes it is (class, term).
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
        """The header and the rows. Each interval follows its estimate, and is named for it."""
        level = f"{100 * (1 - self._alpha):g}% CI"
        header = ["class", "term", "coef", f"coef {level}", "std_err", "z", "p_value"]
        lines = [[*header, "odds_ratio", f"odds_ratio {level}"]]
        for row, values in zip(self._rows, self._table, strict=True):
            coef, error, z, p, low, high, ratio, least, most = (
                "n/a" if math.isnan(value) else f"{value:.5g}" for value in values
            )
            numbers = [coef, _interval(low, high), error, z, p, ratio, _interval(least, most)]
            lines.append([*map(str, row), *numbers])
        return [line[len(self._classes()) == 1 :] for line in lines]

    def _title(self) -> str:
        classes = ", ".join(map(repr, self._classes()))
        return f"Log odds of {classes} against {self._reference!r}; {self._errors}"

    def _footer(self) -> list[str]:
        weighted = (
            "weighted " if self._is_survey_weighted else "class-weighted " * self._is_class_weighted
        )
        comparison = self._comparison
        lines = [
            f"n = {self.n_obs:.12g}, {weighted}log-likelihood {self.log_likelihood:.4f} "
            f"(null {self.null_log_likelihood:.4f}), AIC {self.aic:.4f}, BIC {self.bic:.4f}",
            f"McFadden's pseudo-R2 {self.pseudo_r2:.4f}",
        ]
        if comparison.is_firth:
            lines[1] += f", penalised log-likelihood {comparison.likelihoods[0]:.4f}"
        if not comparison.objection:
            lines[1] += ", likelihood ratio {:.4f} on {} df, p = {:.5g}".format(*self.lr_test())
        return lines + self._notes

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        aligns = ("<" if len(self._classes()) == 1 else "<<").ljust(len(widths), ">")
        lines = [
            "  ".join(f"{c:{a}{w}}" for c, a, w in zip(line, aligns, widths, strict=True))
            for line in cells
        ]
        return "\n".join([self._title(), *lines, *self._footer()])

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str, attributes: str = "") -> str:
            inside = "".join(f"<{tag}{attributes}>{html.escape(cell)}</{tag}>" for cell in cells)
            return f"<tr>{inside}</tr>"

        (header, *body), title = self._cells(), html.escape(self._title())
        footer = [row([line], "td", f' colspan="{len(header)}"') for line in self._footer()]
        # The classes tell a notebook not to typeset names that contain dollar signs.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>{title}</caption>'
            f"<thead>{row(header, 'th')}</thead>"
            f"<tbody>{''.join(row(cells, 'td') for cells in body)}</tbody>"
            f"<tfoot>{''.join(footer)}</tfoot></table>"
        )


def _interval(low: str, high: str) -> str:
    return low if low == high == "n/a" else f"[{low}, {high}]"
