"""The ways by which a `WeightedNB` answers, which must all agree."""

import importlib
import pickle

import ferrofit
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax


def assert_routes_agree(model, X, folder):
    """Explained, stored, and row by row on the quick path."""
    expected = model.predict_proba(X)
    evidence = model.feature_evidence(X)
    assert evidence.shape[2] == X.shape[1] + len(model.interactions_)
    assert_allclose(softmax(evidence.sum(axis=2) + model.intercept_, axis=1), expected, atol=1e-12)
    ferrofit.save(model, folder / "model")
    for twin in (ferrofit.load(folder / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.predict_proba(X), expected)
    for row, own in zip(X[:40].to_dict("records"), expected, strict=False):
        assert model._derived().reader.read([row]) is not None, row
        assert_allclose(model.predict_proba([row])[0], own, atol=1e-12)


def assert_graph_agrees(model, X):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("skl2onnx", exc_type=ImportError)
    # It runs the graph on the rows, and raises unless the answers are the model's.
    assert importlib.import_module("ferrofit.onnx").export(model, X).graph.node
