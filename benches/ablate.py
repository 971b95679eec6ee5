"""What each of the linear solver's shortcuts earns: a fit's time without it, over that with it.

Usage: python benches/ablate.py [--only PATTERN] [--write]
"""

import argparse
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import publish
import workloads
from ferrofit import SVC, LinearSVC, LogisticRegression, LogisticRegressionCV, _ferrofit
from race import note
from timing import best_times

#: A shortcut that earns less than this on every row is to be deleted.
LEAST_GAIN = 1.15

L2, L1 = LogisticRegression, partial(LogisticRegression, l1_ratio=1)
#: The model and the data on which each shortcut earns the most that we know of.
ROWS: dict[str, tuple[Any, str]] = {
    "Sweeps": (LinearSVC(loss="hinge"), "chars"),
    "Revisits": (LinearSVC(loss="hinge"), "chars"),
    "DampedGroups": (L2(), "docstring counts"),
    "HeldIntercept": (LinearSVC(loss="hinge"), "chars"),
    "CrowdedMargin": (LinearSVC(), "20,000 × 200 in 2"),
    "PairsBeforePlane": (SVC(kernel="linear"), "digits"),
    "RowSpace": (L2(), "wide"),
    "Screening": (LogisticRegressionCV(cv=3, l1_ratios=[1]), "wide"),
    "MergedCopies": (L1(C=10), "words"),
    "Subsample": (L2(), "tall"),
    "Continuation": (LinearSVC(penalty="l1", C=100), "wide"),
    "FusedHessian": (L2(), "banana"),
    "SampledHessian": (L2(), "tall"),
    "SingleHessian": (L2(), "5,000 × 100 in 2"),
    "ReusedHessian": (LogisticRegressionCV(), "tall/10"),
    "GramByLines": (L1(), "30,000 × 75 in 2, sparse"),
    "LongerSteps": (L2(), "5,000 × 100 in 2"),
    "ConjugateGradients": (L2(), "letter"),
    "BlockPreconditioner": (L2(), "digits"),
    "ReusedPreconditioner": (L2(), "text"),
    "StiffRows": (L2(C=1000), "mislabelled words"),
    "Sketch": (L2(), "bengali"),
    "CurvedRows": (LinearSVC(), "20,000 × 500 in 2"),
    "SingleGradients": (L2(C=10), "probe"),
    "LooseSearch": (L2(C=10), "probe"),
    "ProjectedSteps": (L2(bounds=(0, None)), "text"),
    "DecoupledIntercept": (L1(), "text"),
    "DampedModel": (LinearSVC(penalty="l1", C=100), "word counts"),
    "SparseWorkingMatrix": (L1(), "flights"),
    "ClassByClass": (L1(C=0.1), "one-hot letter"),
    "CommonShift": (L1(), "letter"),
    "Faces": (L1(C=100), "words"),
    "SparseFaces": (L1(C=8), "short texts"),
    "LateFaces": (L1(C=100), "mislabelled words"),
    "FaceByRows": (L1(), "3,000 × 20 in 10, sparse"),
    "SampledCertificate": (LogisticRegressionCV(), "tall/10"),
    "EarlyCertificate": (L2(), "tall"),
    "PatientCertificate": (L1(), "10,000 × 20 in 50"),
    "LongRowsInPlace": (L1(), "wide"),
}


def gain(name: str, model: Any, data: workloads.Workload) -> float:
    def fit(off: list[str]) -> None:
        _ferrofit.switch_off_shortcuts(off)
        model.fit(data.X, data.y)

    without, usual = best_times([partial(fit, [name]), partial(fit, [])])
    return without / usual


def table(pattern: str, scratch: Path) -> Iterator[str]:
    yield "| shortcut | fit | without it |"
    yield "|---|---|--:|"
    for name, summary in _ferrofit.shortcuts():
        if re.search(pattern, name):
            model, data = ROWS[name]
            earned = gain(name, model, workloads.load(data, scratch))
            figure = f"{earned:.2f}×" if earned < 1.5 else publish.times(earned)
            figure += ", too little" * (earned < LEAST_GAIN)
            note(f"{name}: {figure}. {summary}")
            yield f"| `{name}` | `{model}`, {data} | {figure} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the shortcuts' names")
    parser.add_argument("--write", action="store_true", help="put the whole table into the docs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(text := "\n".join(table(options.only, Path(scratch))))
    if options.write and not options.only:
        publish.write("shortcuts", text)


if __name__ == "__main__":
    main()
