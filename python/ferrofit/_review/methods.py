"""The methods of a `WeightedNB` that a reviewer uses."""

import sys
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ferrofit._derived import with_state
from ferrofit._parameters import FINITE, NONE, POSITIVE, check_parameter, integer
from ferrofit._review.intervals import ALPHA
from ferrofit._review.lines import Detail
from ferrofit._review.reasons import strongest
from ferrofit._review.table import Scorecard, effects
from ferrofit._review.terms import Terms
from ferrofit._validation import Floats

if TYPE_CHECKING:
    import pandas as pd

    from ferrofit._naive_bayes.weighted import WeightedNB


class Reviewable:
    def _forget_tallies(self) -> None:
        self._tallies = np.empty((0, 3 * len(cast("WeightedNB", self).classes_) + 1))
        self._groups, self._overlaps = np.empty(0, np.uintp), np.empty((0, 0))

    def _check_tallies(self, levels: int, pair_cells: int) -> None:
        width, side = 3 * len(cast("WeightedNB", self).classes_) + 1, len(self._overlaps)
        shapes = [np.shape(own) for own in (self._tallies, self._groups, self._overlaps)]
        if len(self._tallies) and shapes != [(levels + pair_cells, width), (levels,), (side, side)]:
            raise ValueError("The model is corrupt: its tallies do not fit its tables.")

    def _snapshot(self) -> "WeightedNB":
        """The model as it is now, which a fit on another thread leaves alone."""
        model = cast("WeightedNB", with_state(self, self.__dict__))
        model._check_fitted()
        return model

    @property
    def feature_importances_(self) -> Floats:
        """How much each column moves the logits, with half of each of its pairs.

        These are standard deviations over the training rows, scaled to sum to 1 unless all are 0.
        """
        sizes = Terms.of(self._snapshot()).importances()
        return sizes / (sizes.sum() or 1.0)

    def effects_table(
        self,
        *,
        label: Any = None,
        alpha: float = 0.05,
        base_points: float = 600,
        base_odds: float = 50,
        points_to_double: float = 20,
        max_ranges: int | None = 10,
        max_categories: int | None = 60,
    ) -> "pd.DataFrame":
        """Lay out the whole model, with a line for the intercept and for each level of each term.

        A row's log odds are the sum of those of its lines, to within `least` and `greatest`. A pair
        adds nothing to a row that is on none of its lines. If the model has a `forecast_`, its
        terms come last and end in "(forecast)". They replace all the others but the intercept, for
        a row on a line that says "use the forecast". A line that "silences" some columns takes
        their terms and their pairs out of the sum. This needs pandas.

        Parameters
        ----------
        label : class, optional
            The event. By default, the second of two classes, or else each class in turn. Among
            three or more, log odds are against the classes' mean.
        alpha : float, default=0.05
            The intervals have the confidence level ``1 - alpha``.
        base_points : float, default=600
            The score of a row whose odds against the event are `base_odds`.
        base_odds : float, default=50
            With 50, such a row has the event once in 51 times.
        points_to_double : float, default=20
            The points that double the odds against the event, so a high score is a low risk. Among
            three or more classes, the difference of two scores gives the odds of those two.
        max_ranges : int or None, default=10
            The most ranges that a column of numbers is cut into. They follow the curve as closely
            as so many can. None gives a line for each of the model's knots.
        max_categories : int or None, default=60
            The commonest categories get a line each, and the rest share one. None names them all.
            Each side of a pair gets about the square root of these two limits.

        Returns
        -------
        pandas.DataFrame
            - `class`, if there are more than two.
            - `term` and `level`. A range holds the numbers above `lower` and up to `upper`, which
              for times are seconds since 1970.
            - `share` of the training rows. Near the ends of a range it is approximate.
            - `log_odds`: what the model adds, on average over those rows.
            - `ci_low` and `ci_high`: where the true effect lies, given the other terms. They come
              from the classes of those rows, and so allow for what the model smoothed or shrank.
              They are infinite if there were no rows, and NaN for a model of an older release.
            - `least` and `greatest`: the extremes of what the model adds on this line.
            - `points`: `log_odds` on the scorecard's scale.

        Examples
        --------
        >>> from ferrofit import WeightedNB
        >>> X = [{"home": "own"}] * 100 + [{"home": "rent"}] * 100
        >>> model = WeightedNB().fit(X, ["good"] * 90 + ["bad"] * 43 + ["good"] * 67)
        >>> model.effects_table(label="bad").level.tolist()
        ['', 'own', 'rent', '(missing)', '(unseen)']
        """
        for name, value, rule in (
            ("alpha", alpha, ALPHA),
            ("base_points", base_points, FINITE),
            ("base_odds", base_odds, POSITIVE),
            ("points_to_double", points_to_double, POSITIVE),
            ("max_ranges", max_ranges, NONE | integer(1)),
            ("max_categories", max_categories, NONE | integer(1)),
        ):
            check_parameter("effects_table", name, value, rule)
        detail = Detail(max_ranges or sys.maxsize, max_categories or sys.maxsize)
        scorecard = Scorecard(base_points, base_odds, points_to_double)
        return _frame(effects(self._snapshot(), label, alpha, detail, scorecard))

    def reasons(self, X: Any, *, label: Any = None, top: int = 4) -> "pd.DataFrame":
        """List the terms that most raise each row's log odds of the event. This needs pandas.

        Parameters
        ----------
        X : data frame, list of dicts or array-like of shape (n_samples, n_features)
            The rows to explain.
        label : class, optional
            The adverse class. By default, the second of two, or else each row's likeliest.
        top : int, default=4
            The most reasons for a row. A term that does not raise its log odds is no reason, so a
            row may have fewer, or none.

        Returns
        -------
        pandas.DataFrame
            A line for each reason, under its row's pandas index or else its position. It has the
            `rank` from 1, the `term`, the row's `value` as text and the `log_odds` that it adds,
            and the `class` if there are more than two.

        Examples
        --------
        >>> from ferrofit import WeightedNB
        >>> X = [{"home": "own"}] * 100 + [{"home": "rent"}] * 100
        >>> model = WeightedNB().fit(X, ["good"] * 90 + ["bad"] * 43 + ["good"] * 67)
        >>> model.reasons([{"home": "own"}, {"home": "rent"}], label="bad").value.to_dict()
        {1: 'rent'}
        """
        check_parameter("reasons", "top", top, integer(1))
        rows, columns = strongest(self._snapshot(), X, label, top)
        return _frame(columns, X.index[rows] if hasattr(X, "iloc") else rows)


def _frame(columns: dict[str, Any], index: Any = None) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns, index=index)
