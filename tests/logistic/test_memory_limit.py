"""A linear fit that runs out of memory raises `MemoryError`, and never aborts the interpreter."""

import sys

import pytest

SCRIPT = """
    import re, resource, sys, warnings
    import numpy as np
    from ferrofit import LinearSVC, LogisticRegression, LogisticRegressionCV, SGDLogisticRegression
    from scipy import sparse

    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)

    def table(rows, columns, cells=0, classes=2, order="C"):
        y = np.arange(rows) % classes
        if not cells:
            return np.asarray(rng.normal(size=(rows, columns)) + 0.3 * y[:, None], order=order), y
        stride = columns // cells
        places = np.arange(cells) * stride + rng.integers(stride, size=(rows, cells))
        parts = rng.normal(size=places.size), places.ravel(), cells * np.arange(rows + 1)
        return sparse.csr_array(parts, shape=(rows, columns)), y

    model, (X, y) = eval(sys.argv[1]), eval(sys.argv[2])
    # Each refusal gets a little more room, so the first fit that is let through has the least.
    for refusals in range(100):
        with open("/proc/self/statm") as file:
            used = int(file.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + int(12e6 * 1.15**refusals), -1))
        try:
            model.fit(X, y)
            break
        except MemoryError as error:
            assert re.search(r"[0-9] [KMG]i?B", str(error)), error
    print(refusals > 0, hasattr(model, "coef_"))
"""
TEXT = "table(2_000, 400_000, 100)"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.parametrize(
    ("model", "table"),
    [
        ("LinearSVC(class_weight={0: 2})", "table(1_000_000, 3, classes=3)"),
        ("LinearSVC(loss='hinge', max_iter=7)", "table(200_000, 3, order='F')"),
        ("LinearSVC(multi_class='crammer_singer', max_iter=7)", "table(60_000, 3, classes=4)"),
        ("LinearSVC(penalty='l1')", TEXT),
        ("LogisticRegression()", TEXT),
        ("LogisticRegression(l1_ratio=1, max_iter=3)", "table(100_000, 20_000, 10)"),
        ("LogisticRegression(max_iter=2)", "table(100_000, 40, classes=12)"),
        ("LogisticRegressionCV(Cs=2, cv=2)", TEXT),
        ("SGDLogisticRegression(epochs=1)", TEXT),
    ],
)
def test_a_fit_is_refused_until_it_has_room(model, table, run_python):
    assert run_python(SCRIPT, model, table, OMP_NUM_THREADS="2") == "True True\n"
