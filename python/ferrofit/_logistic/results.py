"""What `logistic_summary` returns, and how that is shown."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from ferrofit._convert.nesting import estimators_in
from ferrofit._logistic.covariance import Correlations, Inflation, about_a_constant
from ferrofit._logistic.display import Page, by_term, warn_of_gaps
from ferrofit._logistic.effects import Averages, Slope, Switch, changes_of_columns
from ferrofit._logistic.rows import Rows
from ferrofit._logistic.span import Span
from ferrofit._logistic.terms import Term, nested_pairs
from ferrofit._pipelines import through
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
    #: The terms that the columns make. Like the rest, None in a pickle of an older release.
    _groups: list[Term] | None = None
    #: Without an intercept, any combination of the columns that is 1 in every row.
    _constant: list[float] | None = None
    #: Beside a sandwich, the inverse of the information.
    _model_covariance: Floats | None = None
    #: For a Firth fit, the likelihood ratio against each set of columns that a term's test needs.
    _joint_tests: dict[tuple[int, ...], float] | None = None
    _fitted: Rows | None = None
    #: What a pickle keeps in place of the rows, to tell two columns of one name apart.
    _column_sums: Floats | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A pickled table must not carry the rows with it, nor steps that may hold rows or code.
        steps = None if self._steps else self._steps
        kept = {"_steps": steps, "_column_sums": self._sums()}
        return vars(self) | {"_span": None, "_fitted": None} | kept

    def _sums(self) -> Floats | None:
        return self._column_sums if self._span is None else self._span.sums()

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

        The smaller model's columns must be linear combinations of this one's, whatever their names.
        If a summary was pickled, they must be the very same columns, under the same names. Two
        Firth fits compare their gains over the null, as in logistf's ``anova(method="PLR")``.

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
            if foreign := self._lacks_by_name(smaller):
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

    def _lacks_by_name(self, smaller: "LogisticSummary") -> list[str]:
        own, other = self._sums(), smaller._sums()
        if own is None or other is None:
            return [term for term in smaller._terms() if term not in self._terms()]
        sums = dict(zip(self._terms(), own, strict=True))
        pairs = zip(smaller._terms(), other, strict=True)
        return [term for term, size in pairs if not math.isclose(sums.get(term, math.nan), size)]

    def term_tests(self) -> "pd.DataFrame":
        """Test each term as a whole: a number, all the levels of a factor, or an interaction.

        The tests are likelihood ratios, as in R's `drop1`, and penalised ones for a Firth fit.
        Where the likelihood does not hold, as with sandwich errors, they are Wald's. A term inside
        an interaction is tested without that interaction, as in a type II analysis of deviance.

        Returns
        -------
        pandas.DataFrame
            By term, the chi-squared `statistic`, its `df` and the `p_value`.
        """
        terms, z = self._known_terms(), self._column("z")
        correlations = self._correlations(self.covariance)
        loss: Callable[[tuple[int, ...]], float]
        if self._comparison.is_firth:
            singles = {(j,): z[place] ** 2 for j, [place] in enumerate(correlations.places)}
            loss = (singles | (self._joint_tests or {})).__getitem__
        elif self._comparison.objection:
            loss = functools.partial(correlations.wald, z)
        else:
            rows, X = self._fitted_rows()
            loss = functools.cache(
                lambda gone: 2 * (self.log_likelihood - rows.best_without(X, gone))
            )
        pairs = nested_pairs(terms)
        statistics = np.maximum([loss(own) - (loss(both) if both else 0) for both, own in pairs], 0)
        df = np.array([len(term.columns) * len(self._classes()) for term in terms], dtype=int)
        names = [term.name for term in terms]
        warn_of_gaps(
            names,
            statistics,
            "There is no valid test of {}: a coefficient has no error, the clusters are too few "
            "for so many coefficients, or the fit without the term was not found.",
        )
        return by_term(
            {"statistic": statistics, "df": df, "p_value": chdtrc(df, statistics)}, names
        )

    def marginal_effects(self) -> "pd.DataFrame":
        """Average, over the rows of the fit, what each column does to the probability.

        A number gets its slope. A 0/1 column gets the change from 0 to 1, and a factor's level the
        change from the baseline. The errors are the delta method's, from `covariance`.

        For `logit`, an effect goes through every term that holds the column, and a step such as
        ``I(age > 65)`` gets a row of its own. A pipeline with splines or polynomials is refused.

        Returns
        -------
        pandas.DataFrame
            By term, the `effect`, `std_err`, `z`, `p_value`, `ci_low` and `ci_high`, and whether
            its `kind` is "slope" or "change". Beyond two classes the index is (class, term).
        """
        rows, X = self._fitted_rows()
        averages = Averages(rows, X, self._column("coef"), self.covariance)
        found = [effect for change in self._changes(X) for effect in averages.effects(change)]
        classes = self._classes()
        classes.insert(rows.reference, self._reference)
        names = [effect.name for effect in found] * len(averages.classes)
        sizes = np.transpose([effect.sizes for effect in found]).ravel()
        errors = np.transpose([effect.errors for effect in found]).ravel()
        warn_of_gaps(
            names,
            errors,
            "The effect of {}, or its error, is unknown: it needs a combination of levels that no "
            "row has (merge rare levels), the slope at a jump, a coefficient without an error, or "
            "digits that a column in extreme units has lost.",
        )
        z = np.divide(sizes, errors, out=np.zeros(len(sizes)), where=errors != 0)
        margins = -ndtri(self._alpha / 2) * errors
        columns = {"effect": sizes, "std_err": errors, "z": z, "p_value": chdtrc(1, z * z)}
        columns |= {"ci_low": sizes - margins, "ci_high": sizes + margins}
        kinds = [effect.kind for effect in found] * len(averages.classes)
        labels = [classes[number] for number in averages.classes for _ in found]
        return by_term({**columns, "kind": kinds}, names, labels if len(classes) > 2 else None)

    def variance_inflation(self) -> "pd.DataFrame":
        """Say how many times the other terms multiply the variance of each term's coefficients.

        It is car's `vif`, from the model's own information. Terms that share a column, such as an
        interaction and its parts, are not held against each other.

        Returns
        -------
        pandas.DataFrame
            By term, the `inflation` and its `df`. For several coefficients it is the df-th root of
            Fox and Monette's generalised factor. The printed table names terms from 10 upwards.
        """
        terms = self._known_terms()
        df = [len(term.columns) * len(self._classes()) for term in terms]
        columns = {"inflation": self._inflation().factors(), "df": df}
        return by_term(columns, [term.name for term in terms])

    def _inflation(self) -> Inflation:
        covariance = self.covariance if self._model_covariance is None else self._model_covariance
        if self._constant is not None:
            covariance = about_a_constant(covariance, self._constant)
        return Inflation(self._correlations(covariance), self._known_terms())

    def _correlations(self, covariance: Floats) -> Correlations:
        return Correlations.of(covariance, len(self._classes()), self._has_intercept)

    def _known_terms(self) -> list[Term]:
        if self._groups is None:
            raise ValueError("This summary was pickled by an older release. Make it again.")
        return self._groups

    def _fitted_rows(self) -> tuple[Rows, Any]:
        if (rows := self._fitted) is None:
            raise ValueError(
                "That needs the rows, which a pickled summary has lost. Make it again."
            )
        X = rows.matrix()
        found = rows.log_likelihood(rows.scores(X, rows.by_class(self._column("coef"))))
        if not math.isclose(found, self.log_likelihood, rel_tol=1e-7, abs_tol=1e-7):
            raise ValueError(
                "The rows have been edited since this summary was made. Make it again."
            )
        return rows, X

    def _changes(self, X: Any) -> Iterable[Slope | Switch]:
        if expansions := estimators_in(self._steps, (PolynomialFeatures, SplineTransformer)):
            raise ValueError(
                f"The columns of a {type(expansions[0]).__name__} cannot change one at a time. "
                "Write them as a formula for logit, whose effects go through all of them."
            )
        names, is_piped = self._terms()[self._has_intercept :], bool(self._steps)
        return changes_of_columns(X, names, self._known_terms(), is_piped=is_piped)

    def _as_the_model_sees(self, X: Any) -> Any:
        """The coefficients are in the units that come out of any pipeline's steps."""
        if self._steps is None:
            raise ValueError(
                "per_sd needs the steps of the model's pipeline, which a pickled summary has lost. "
                "Call logistic_summary again."
            )
        is_transformed = self._steps and self._span and self._span.has_cells(X)
        return X if is_transformed else through(self._steps, X)[0]

    def _column(self, name: str) -> Floats:
        return self._table[:, COLUMNS.index(name)]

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
        labels, names = zip(*self._rows, strict=True)
        columns = dict(zip(COLUMNS, self._table.T, strict=True))
        return by_term(columns, names, labels if len(self._classes()) > 1 else None)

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
        return lines + self._remarks_and_notes()

    def _remarks_and_notes(self) -> list[str]:
        return self._notes + (self._inflation().note() if self._groups else [])

    def _page(self) -> Page:
        return Page(self._title(), self._cells(), min(len(self._classes()), 2), self._footer())

    def __repr__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page().html()


def _interval(low: str, high: str) -> str:
    return low if low == high == "n/a" else f"[{low}, {high}]"
