"""Reads a file by its format into columns of text, floats, categories, or values of other types."""

import unicodedata
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.datasets import load_svmlight_file

from ferrofit._extras import needs_extra
from ferrofit._parity.arff import read_arff
from ferrofit._parity.cells import distinct_names, read_cells, read_text
from ferrofit._parity.dialect import Dialect
from ferrofit._parity.wording import listed

_SUFFIXES = {
    ".arff": "arff",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".svmlight": "libsvm",
    ".parquet": "parquet",
    ".pq": "parquet",
}
#: The references need dense rows, and make several copies of them.
_MOST_CELLS, _MOST_COLUMNS = 50_000_000, 10_000


def read_columns(path: Path, dialect: Dialect, notes: list[str]) -> pd.DataFrame:
    name = dialect.format or _SUFFIXES.get(path.suffix.lower(), "csv")
    if name == "csv":
        return read_cells(path, dialect, notes)
    usable = ["format", "encoding"] if name == "arff" else ["format"]
    for option, default in vars(Dialect()).items():
        if option not in usable and getattr(dialect, option) != default:
            raise ValueError(
                f"--{option.replace('_', '-')} does not apply to the {name} format; leave it out, "
                "or pass --format csv."
            )
    # A missing file is not the format's fault.
    path.stat()
    if name == "arff":
        frame = _read_arff(path, dialect.encoding)
    else:
        frame = _read_libsvm(path) if name == "libsvm" else _read_parquet(path, notes)
    if frame.empty:
        raise ValueError(f"{path.name} has no rows.")
    names = [unicodedata.normalize("NFC", str(name)) for name in frame]
    return frame.set_axis(distinct_names(names, notes), axis=1)


def _unreadable(path: Path, name: str, cause: object, cure: str) -> ValueError:
    return ValueError(
        f"Cannot read {path.name} as {name}: {str(cause)[:300].rstrip('.')}. {cure} If it has "
        "another format, pass --format."
    )


def _read_libsvm(path: Path) -> pd.DataFrame:
    try:
        # Counting from zero keeps the file's own indices, whichever it starts with.
        X, y = load_svmlight_file(str(path), zero_based=True)
    except (EOFError, OverflowError, ValueError) as error:
        cure = "Each line must be one numeric label, and then index:value pairs in rising order."
        raise _unreadable(path, "LIBSVM", error, cure) from None
    first = 0 if 0 in X.indices else 1
    rows, width = X.shape[0], X.shape[1] - first
    if width > _MOST_COLUMNS or rows * width > _MOST_CELLS:
        raise ValueError(
            f"{path.name} is too large: its {rows:,} rows of {width:,} columns would be made "
            f"dense. Keep at most {_MOST_COLUMNS:,} columns and {_MOST_CELLS:,} cells."
        )
    features = pd.DataFrame(X[:, first:].toarray(), columns=range(first, first + width))
    return features.assign(label=y)


def _read_arff(path: Path, encoding: str) -> pd.DataFrame:
    text = read_text(path, encoding)
    try:
        return read_arff(unicodedata.normalize("NFC", text))
    except ValueError as error:
        raise _unreadable(path, "ARFF", error, "Correct that, or save the table as CSV.") from None


def _read_parquet(path: Path, notes: list[str]) -> pd.DataFrame:
    with needs_extra("cli"):
        arrow = import_module("pyarrow")
    try:
        frame = pd.read_parquet(path, engine="pyarrow")
    except (arrow.ArrowException, OSError) as error:
        raise _unreadable(path, "Parquet", error, "Check that the file is whole.") from None
    if names := [name for name in frame.index.names if name is not None]:
        notes.append(f"Left out the index, {listed(names)}. Save it as a column to use it.")
    elif not isinstance(frame.index, pd.RangeIndex):
        notes.append("Left out the unnamed index.")
    return frame.reset_index(drop=True).apply(_tidied)


def _tidied(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Text as the cells of a CSV are kept."""
    is_text = pd.api.types.infer_dtype(column) == "string"
    return column.str.strip().str.normalize("NFC") if is_text else column
