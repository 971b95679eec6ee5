"""What the estimators that cross-validate share: their folds, their grids, and their metadata."""

import reprlib
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing

from ferrofit._parameters import ARRAY, NONE, Rule, check_parameter, integer
from ferrofit._validation import as_indices, unmasked

CV = (
    NONE
    | integer(2)
    | Rule(
        "a splitter or an iterable of splits",
        lambda cv: not isinstance(cv, str | bytes) and (hasattr(cv, "split") or np.iterable(cv)),
    )
)
#: The values to try, or how many.
GRID = integer(1, 2**20) | ARRAY
SCORER_NAME = Rule(
    "a name from sklearn.metrics.get_scorer_names()",
    lambda name: isinstance(name, str) and name in get_scorer_names(),
)


class Fold(NamedTuple):
    train: NDArray[np.uintp]
    test: NDArray[np.uintp]


def make_folds(
    cv: Any, X: Any, classes: NDArray[Any], codes: NDArray[Any], params: dict[str, Any]
) -> list[Fold]:
    if isinstance(cv, type):
        raise ValueError(f"cv is the class {cv.__name__}; pass an instance, as in {cv.__name__}().")
    params = {name: unmasked(value) for name, value in params.items()}
    if hasattr(cv, "split"):
        splits = cv.split(X, classes[codes], **params)
    elif np.iterable(cv):
        splits = cv
    else:
        # The default splitter only tells classes apart, which is quickest by their numbers.
        splits = check_cv(cv, codes, classifier=True).split(X, codes, **params)
    everything = np.arange(len(codes))
    folds = [_read_split(number, split, everything) for number, split in enumerate(splits)]
    if not folds:
        raise ValueError("cv yields no splits; if it is a generator, make it a list.")
    return folds


def _read_split(number: int, split: Any, everything: NDArray[np.intp]) -> Fold:
    def rows(part: Any) -> NDArray[np.uintp]:
        chosen = everything[list(part) if isinstance(part, tuple) else part]
        if chosen.ndim != 1:
            raise IndexError
        return as_indices(chosen)

    try:
        train, test = map(rows, split)
    except (TypeError, ValueError, IndexError):
        raise ValueError(
            f"Split {number} of cv is {reprlib.repr(split)}, but a split must be a pair of the "
            f"training rows and the test rows: each as whole numbers below {len(everything)}, or "
            "as a boolean for every row. For a fold number by row, use PredefinedSplit."
        ) from None
    if not len(train):
        raise ValueError(f"Split {number} of cv has no training rows; leave it out.")
    return Fold(train, test)


def for_rows(params: dict[str, Any], rows: NDArray[np.uintp], count: int) -> dict[str, Any]:
    """The metadata of some `rows`. Whatever has an entry for all `count` rows is cut down."""
    return {
        name: np.asarray(value)[rows] if np.asarray(value).shape[:1] == (count,) else value
        for name, value in params.items()
    }


def check_each(owner: str, name: str, values: Any, rule: Rule) -> None:
    """Check the entries of a grid, which must have some."""
    for value in values if len(values) else [values]:
        check_parameter(owner, name, value, rule)


class SearchMixin:
    """Sends the metadata of `fit` and `score` to the splitter and the scorer."""

    # The weights given to `score` belong to the scorer, which asks for them itself.
    __metadata_request__score: ClassVar[dict[str, str]] = {"sample_weight": UNUSED}
    cv: Any

    def _choosing_scoring(self) -> Any:
        raise NotImplementedError

    def _route(
        self, method: str, sample_weight: Any, params: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The metadata for the splitter and for the scorer."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, method, **weights, **params)
            return routed.splitter.split if method == "fit" else {}, routed.scorer.score
        if unknown := params.keys() - ({"groups"} if method == "fit" else set()):
            raise ValueError(
                f"Passing {sorted(unknown)} to {method} is only supported if "
                "enable_metadata_routing=True; set that with sklearn.set_config."
            )
        return params, weights

    def get_metadata_routing(self) -> Any:
        """Describe how metadata reaches the splitter and the scorer.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRouter
        """
        to_scorer = MethodMapping().add(caller="fit", callee="score")
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
            .add(
                scorer=get_scorer(self._choosing_scoring()),
                method_mapping=to_scorer.add(caller="score", callee="score"),
            )
        )
