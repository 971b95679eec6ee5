"""Times a fit of many tags, and batches of one hashed row, beside scikit-learn.

The data are the descriptions of Debian's packages, with their tags and their sections.
"""

import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ferrofit
import numpy as np
import pandas as pd
import publish
from sklearn import linear_model, multiclass, naive_bayes, svm
from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer
from timing import best_times
from workloads import DATA

LEAST_ROWS_OF_A_TAG = 100
SECTIONS = 20
#: scikit-learn's batches are slow, so it is timed on fewer of them.
OUR_BATCHES, THEIR_BATCHES = 3000, 12


def _of_packages(lines: Callable[[pd.DataFrame], Iterator[str]]) -> Callable[[Path], str]:
    def section(_: Path) -> str:
        if not (DATA / "packages.csv.gz").exists():
            print(f"No packages.csv.gz in {DATA}: skipping {lines.__name__}.", file=sys.stderr)
            return ""
        with warnings.catch_warnings(action="ignore"):
            return "\n".join(lines(pd.read_csv(DATA / "packages.csv.gz")))

    return section


@_of_packages
def tags(packages: pd.DataFrame) -> Iterator[str]:
    tagged = packages.dropna(subset="tags")
    # liblinear would sort them in place, which fails on joblib's read-only copy.
    X = TfidfVectorizer().fit_transform(tagged.text).sorted_indices()
    Y = MultiLabelBinarizer().fit_transform(tagged.tags.str.split())
    Y = Y[:, Y.sum(axis=0) >= LEAST_ROWS_OF_A_TAG]
    yield "| `OneVsRestClassifier` | ferrofit | scikit-learn's, round ours | round its own |"
    yield "|---|--:|--:|--:|"
    liblinear = partial(linear_model.LogisticRegression, solver="liblinear")
    for ours, peers in [
        (ferrofit.LogisticRegression(), [liblinear(), liblinear(dual=True)]),
        (ferrofit.LinearSVC(), [svm.LinearSVC(dual=False), svm.LinearSVC(dual=True)]),
        (ferrofit.MultinomialNB(), [naive_bayes.MultinomialNB()]),
    ]:
        models = [ferrofit.OneVsRestClassifier(ours)]
        models += [multiclass.OneVsRestClassifier(ours, n_jobs=jobs) for jobs in (None, -1)]
        models += [multiclass.OneVsRestClassifier(own, n_jobs=-1) for own in peers]
        for work, arguments in [("fit", (X, Y)), ("predict", (X,))]:
            times = best_times([partial(getattr(own, work), *arguments) for own in models], 0)
            yield _line(ours, work, times[0], [min(times[1:3]), min(times[3:])])


@_of_packages
def streams(packages: pd.DataFrame) -> Iterator[str]:
    usual = packages.section.value_counts().index[:SECTIONS]
    rows = packages[packages.section.isin(usual)].sample(OUR_BATCHES + 2, random_state=0)
    X, y = HashingVectorizer(alternate_sign=False).transform(rows.text), rows.section.to_numpy()
    batches = [(X[[row]], y[[row]]) for row in range(len(y))]
    yield f"| one row of {X.shape[1]:,} columns, in {SECTIONS} classes | ferrofit | ratio |"
    yield "|---|--:|--:|"
    for ours, theirs in [
        (ferrofit.SGDLogisticRegression(), linear_model.SGDClassifier(loss="log_loss")),
        (ferrofit.MultinomialNB(), naive_bayes.MultinomialNB()),
        (ferrofit.ComplementNB(), naive_bayes.ComplementNB()),
        (ferrofit.BernoulliNB(), naive_bayes.BernoulliNB()),
    ]:
        for predicts in (False, True):
            is_slow = predicts and hasattr(ours, "binarize")
            own = _batch_seconds(
                ours, batches[: THEIR_BATCHES if is_slow else None], usual, predicts
            )
            peer = _batch_seconds(theirs, batches[:THEIR_BATCHES], usual, predicts)
            yield _line(ours, "predict + " * predicts + "partial_fit", own, [peer])


def _batch_seconds(model: Any, batches: list[Any], classes: Any, predicts: bool) -> float:
    """The mean, so that work which is put off for some batches counts. Two batches come before."""
    model, times = clone(model).partial_fit(*batches[0], classes=np.sort(classes)), []
    for X, y in batches[1:]:
        start = time.perf_counter()
        if predicts:
            model.predict(X)
        model.partial_fit(X, y)
        times.append(time.perf_counter() - start)
    return statistics.mean(times[1:])


def _line(model: Any, work: str, ours: float, peers: list[float]) -> str:
    ratios = " | ".join(f"**{publish.times(peer / ours)}**" for peer in peers)
    return f"| {type(model).__name__}: {work} | {publish.duration(ours)} | {ratios} |"
