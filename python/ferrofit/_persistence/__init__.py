"""Model files: arrays in an npz archive with a JSON header, and no pickle."""

import json
import os
from pathlib import Path
from typing import Any

from ferrofit._base import FORMAT, Predictor, check_format
from ferrofit._ferrofit import VERSION
from ferrofit._persistence.archive import read_archive, write_archive
from ferrofit._persistence.codec import Decoder, Encoder


def save(model: Predictor, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a file that every later release can open.

    The file appears whole or not at all. Files of `KernelNB`, `MixedNB` and the kernel SVMs contain
    values from the training data.

    Parameters
    ----------
    model : estimator
        A fitted ferrofit estimator.
    path : str or path-like
        Where to write. The name is used as given.

    Raises
    ------
    ValueError
        If a parameter is code, such as a callable bandwidth or kernel, or if the fitted
        attributes have been edited so that they no longer fit together.

    Examples
    --------
    >>> import ferrofit
    >>> model = ferrofit.GaussianNB().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
    >>> ferrofit.save(model, "model.npz")
    >>> ferrofit.load("model.npz").predict([[4.2]]).tolist()
    ['b']
    """
    encoder = Encoder()
    header = {"format": FORMAT, "ferrofit": VERSION, "model": encoder.estimator(model)}
    # A file that would not open must never replace one that does.
    try:
        Decoder(dict(encoder.arrays), FORMAT).estimator(json.loads(json.dumps(header["model"])))
    except ValueError as error:
        raise ValueError(f"This model would not load again, so it was not saved: {error}") from None
    write_archive(Path(path), header, encoder.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path-like
        The file.

    Returns
    -------
    estimator
        Fitted, and giving the same predictions, bit for bit, as the one that was saved.

    Raises
    ------
    ValueError
        If the file is cut, corrupt, inconsistent, or from a newer release.

    Examples
    --------
    >>> import ferrofit
    >>> ferrofit.save(ferrofit.SVC(C=2.0).fit([[0], [1]], [0, 1]), "model.npz")
    >>> ferrofit.load("model.npz")
    SVC(C=2.0)
    """
    with open(path, "rb") as file:
        try:
            header, arrays = read_archive(file)
            check_format(header["format"])
            return Decoder(arrays, header["format"]).estimator(header["model"])
        except MemoryError:
            raise
        except Exception as error:
            # Damage can surface as almost any error, in zipfile, json, NumPy or here.
            cause = error if isinstance(error, ValueError) else repr(error)
            raise ValueError(
                f"{os.fspath(path)!r} is not a usable ferrofit model: {cause}"
            ) from error
