"""The logarithmic scale of a column with more different values than a summary of blocks keeps."""

import numpy as np
import pytest
from ferrofit import KernelNB
from ferrofit._parity.references import ReferenceNB
from numpy.testing import assert_allclose
from scipy.special import expit


def incomes(zeros):
    rng = np.random.default_rng(0)
    y = np.arange(40_000) % 2
    return (np.exp(3 * (rng.normal(size=len(y)) + y)) * (rng.random(len(y)) >= zeros))[:, None], y


@pytest.mark.parametrize("zeros", [0, 0.6])
def test_a_log_normal_column_gives_its_true_odds(zeros):
    model, logs = KernelNB().fit(*incomes(zeros)), np.linspace(-0.5, 2, 11)
    assert_allclose(
        model.predict_proba(np.exp(3 * logs)[:, None])[:, 1], expit(logs - 0.5), 0, 0.04
    )


@pytest.mark.parametrize("zeros", [0, 0.6])
def test_units_do_not_matter_and_scipy_agrees(zeros):
    X, y = incomes(zeros)
    expected = ReferenceNB().fit(X, y).predict_proba(X[:50])
    for cells in X, 1e4 + 37 * X:
        assert_allclose(KernelNB().fit(cells, y).predict_proba(cells[:50]), expected, 0, 1e-7)
