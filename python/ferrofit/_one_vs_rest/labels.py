"""Classes, or a table of tags, as the rows that have each label."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import LabelBinarizer

from ferrofit._targets import encode_labels
from ferrofit._validation import compress, unmasked

MULTILABEL = "multilabel-indicator"
_UNKNOWN = "Mini-batch contains {} while classes must be subset of {}"
_CURE = "Pass a 1d array of classes, or a table of 0 and 1, as MultiLabelBinarizer makes."


class Labels(NamedTuple):
    #: Says which classes or tags the models stand for.
    binarizer: LabelBinarizer
    #: A CSC table of rows by models. Two classes share one model, which is the second's.
    present: Any

    def column(self, model: int) -> NDArray[np.int_]:
        flags, starts = np.zeros(self.present.shape[0], dtype=int), self.present.indptr
        flags[self.present.indices[starts[model] : starts[model + 1]]] = 1
        return flags

    def constant(self, model: int) -> int | None:
        """0 for a label that no row has, and 1 for one that all have."""
        count = self.present.indptr[model + 1] - self.present.indptr[model]
        return {0: 0, self.present.shape[0]: 1}.get(count)


def model_count(binarizer: LabelBinarizer) -> int:
    return 1 if binarizer.y_type_ == "binary" else len(binarizer.classes_)


def read_labels(y: Any, classes: NDArray[Any] | None = None) -> Labels:
    """The labels of `y`. Its classes, or the numbers of its tags, are `classes` if given."""
    binarizer = LabelBinarizer(sparse_output=True)
    binarizer.sparse_input_ = sparse.issparse(y)
    y = _as_array_if_table(y)
    if getattr(y, "ndim", 1) == 2 and y.shape[1] > 1:
        binarizer.classes_, binarizer.y_type_ = np.arange(y.shape[1]), MULTILABEL
        if classes is not None and not np.array_equal(classes, binarizer.classes_):
            raise ValueError(
                f"y has {y.shape[1]} tags, so classes must be their numbers, from 0 to "
                f"{y.shape[1] - 1}. Got {classes}."
            )
        return Labels(binarizer, _tags(y))
    y = y.toarray() if sparse.issparse(y) else y
    binarizer.classes_, codes = encode_labels(y, classes, refusal=_UNKNOWN)
    count = len(binarizer.classes_)
    binarizer.y_type_ = "multiclass" if count > 2 else "binary"
    cells = np.ones(len(codes), dtype=bool), codes, np.arange(len(codes) + 1)
    present = sparse.csr_array(cells, shape=(len(codes), max(count, 2))).tocsc()
    return Labels(binarizer, present if count > 2 else present[:, 1:])


def _as_array_if_table(y: Any) -> Any:
    if sparse.issparse(y):
        return compress(y).to_csr()
    if y is not None and not isinstance(y, list | tuple):
        y = np.asarray(unmasked(y))
    has_items = getattr(y, "ndim", 1) == 1 and y is not None and len(y) > 0
    if not (has_items and isinstance(y[0], list | tuple | set | frozenset | np.ndarray)):
        return y
    if isinstance(y[0], set | frozenset) or len(set(map(np.shape, y))) > 1:
        raise ValueError(f"y holds a collection of labels for each row. {_CURE}")
    return np.array(list(y))


def _tags(table: Any) -> Any:
    """A tag is present where its cell is positive. The cells have two whole values at most."""
    if sparse.issparse(table):
        table = table.tocsc()
        table.sum_duplicates()
    cells = table.data if sparse.issparse(table) else table
    if cells.dtype.kind not in "biuf":
        try:
            cells = table = table.astype(float)
        except (TypeError, ValueError):
            raise ValueError(f"y has several columns, which are not all numbers. {_CURE}") from None
    least, most = cells.min(initial=0), cells.max(initial=0)
    if np.isnan(least):
        raise ValueError("Input y contains NaN or a missing label; drop those rows.")
    is_plain = cells.dtype.kind != "f" and least == 0 and most <= 1
    are_whole = float(least).is_integer() and float(most).is_integer()
    if not (is_plain or (are_whole and np.all((cells == least) | (cells == most)))):
        raise ValueError(
            f"Multioutput target data is not supported with label binarization. {_CURE}"
        )
    if sparse.issparse(table):
        return table > 0
    # SciPy's own search of a dense table takes several times as long.
    places = np.divmod(np.flatnonzero(table > 0), table.shape[1])
    return sparse.csc_array((np.ones(len(places[0]), dtype=bool), places), shape=table.shape)
