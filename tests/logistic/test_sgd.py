import numpy as np
import pytest
from ferrofit import SGDLogisticRegression
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.metrics import log_loss


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("batch_size", [1, 16, 1000, None])
def test_steps_follow_the_formula(classes, batch_size):
    X, y = blobs(101, 3, classes)
    rows, targets = np.c_[X, np.ones(101)], np.eye(classes)[y][:, 1 if classes == 2 else 0 :]
    weights, losses = np.tile([[0.5], [0.5], [0.5], [0.0]], targets.shape[1]), []

    def chances(rows):
        return expit(rows @ weights) if classes == 2 else softmax(rows @ weights, axis=1)

    for _ in range(5):
        for start in range(0, 101, batch_size or 101):
            batch = slice(start, start + (batch_size or 101))
            weights += 0.01 * rows[batch].T @ (targets[batch] - chances(rows[batch]))
        losses.append(log_loss(y, chances(rows)))
    model = SGDLogisticRegression(
        learning_rate=0.01, epochs=5, batch_size=batch_size, initial_weight=0.5, shuffle=False
    ).fit(X, y)
    assert_allclose(np.c_[model.coef_, model.intercept_], weights.T, rtol=1e-10)
    assert_allclose(model.loss_curve_, losses, rtol=1e-10)


def test_partial_fit_makes_one_pass():
    X, y = blobs()
    whole, stepped = (SGDLogisticRegression(epochs=3, shuffle=False) for _ in range(2))
    for _ in range(3):
        stepped.partial_fit(X, y, classes=[0, 1, 2])
    assert_array_equal(stepped.coef_, whole.fit(X, y).coef_)
    assert stepped.loss_curve_ == whole.loss_curve_


def test_the_seed_decides_the_order():
    first, again, other = (SGDLogisticRegression(random_state=s).fit(*blobs()) for s in (1, 1, 2))
    assert_array_equal(first.coef_, again.coef_)
    assert not np.array_equal(first.coef_, other.coef_)


def test_divergence_is_an_error():
    X, y = blobs()
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        SGDLogisticRegression(learning_rate=1e300).fit(X * 1e10, y)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("batch_size", [1, 16, None])
def test_empty_columns_change_nothing(classes, batch_size):
    X, y = blobs(101, 3, classes)
    wide = sparse.hstack([sparse.csr_array((101, 100_000)), X])
    model = SGDLogisticRegression(epochs=3, batch_size=batch_size, random_state=0)
    expected = model.fit(X, y).coef_, model.loss_curve_
    assert_allclose(model.fit(wide, y).coef_[:, -3:], expected[0], rtol=1e-10)
    assert_allclose(model.loss_curve_, expected[1], rtol=1e-10)
