"""Reads on a real cluster: what reaches the client, and the loss of a worker."""

import os
import pickle
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import ferrofit
import ferrofit.dask
import numpy as np
import pandas as pd
import pytest
from chunking import in_blocks
from helpers import blobs, each, takes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer


def scores(model, X):
    return (getattr(model, "decision_function", None) or model.predict_joint_log_proba)(X)


@pytest.mark.parametrize(
    ("model", "fatal_read"),
    [
        (ferrofit.GaussianNB(), 3),
        (ferrofit.CategoricalNB(), 3),
        (ferrofit.MixedNB(), 3),
        (ferrofit.LogisticRegression(), 10),
        # By then the sample is held by a worker, and the later machines need it.
        (ferrofit.LinearSVC(), 6),
    ],
    ids=str,
)
def test_workers_killed_in_the_middle_of_a_fit(model, fatal_read, tmp_path, client, monkeypatch):
    monkeypatch.setattr("ferrofit._dask.sample.MOST_ROWS", 200)
    X, y = blobs(800)
    X, weights, log = X.clip(0), np.arange(800) % 3, str(tmp_path / "reads")
    form = np.asarray if not takes(model, "sparse") else sparse.csr_array

    def read(block):
        with open(log, "a") as file:
            file.write(".")
        if os.path.getsize(log) >= fatal_read and not os.path.exists(log + ".died"):
            Path(log + ".died").touch()
            os._exit(1)
        return form(block)

    fragile = da.from_array(X, (200, -1)).map_blocks(read, meta=form(X[:0]))
    with dask.config.set(scheduler="distributed"):
        ferrofit.dask.fit(model, fragile, da.from_array(y), da.from_array(weights))
    assert os.path.exists(log + ".died")
    assert_allclose(scores(model, X), scores(clone(model).fit(X, y, weights), X), atol=1e-6)
    client.wait_for_workers(2, timeout=60)


@each([ferrofit.GaussianNB(), ferrofit.BernoulliNB(), ferrofit.LinearSVC()])
def test_no_rows_reach_the_client(model, client, monkeypatch):
    assert largest_answer(model, 1, client, monkeypatch) < 1000


def test_nor_does_a_second_sample(client, monkeypatch, capsys):
    monkeypatch.setattr("ferrofit._dask.sample.MOST_ROWS", 10_000)
    assert largest_answer(ferrofit.LogisticRegression(verbose=1), 1e3, client, monkeypatch) < 1000
    assert "a sample near the boundary" in capsys.readouterr().out


def test_summaries_and_samples_cross_the_network(client):
    X, y = blobs(40_000, 2, 2)
    lazy = in_blocks(X, 20_000), da.from_array(y)
    for model, options in (ferrofit.KernelNB(), {}), (ferrofit.WeightedNB(), {"max_samples": 999}):
        expected = ferrofit.dask.fit(clone(model), *lazy, **options).predict_proba(X)
        with dask.config.set(scheduler="distributed"):
            chances = ferrofit.dask.predict_proba(
                ferrofit.dask.fit(model, *lazy, **options), lazy[0]
            )
            assert_array_equal(chances.compute(), expected)


def largest_answer(model, signal, client, monkeypatch):
    """The bytes of the largest result that the client fetches during a fit of 10 MB."""
    gather, sizes = client.gather, []

    def measured(*arguments, **options):
        sizes.append(len(pickle.dumps(answer := gather(*arguments, **options))))
        return answer

    monkeypatch.setattr(client, "gather", measured)
    X = da.random.default_rng(0).normal(size=(400_000, 3), chunks=(100_000, 3))
    with dask.config.set(scheduler="distributed"):
        ferrofit.dask.fit(model, X, da.sin(99 * X[:, 0]) > signal * X[:, 1])
    return max(sizes)


@each([ferrofit.ComplementNB(), ferrofit.LogisticRegression(), ferrofit.LinearSVC()])
def test_hashed_messages(model, public_file):
    frame = pd.read_csv(public_file("sms.tsv"), sep="\t", names=["label", "text"], quoting=3)
    hasher, lazy = (
        HashingVectorizer(n_features=2**16, alternate_sign=False),
        dd.from_pandas(frame, 3),
    )
    rows = hasher.transform(frame.text)
    X = lazy.text.map_partitions(hasher.transform, meta=rows[:0]).persist()
    ferrofit.dask.fit(model, X, lazy.label)
    expected = clone(model).fit(rows, frame.label)
    assert_allclose(scores(model, rows), scores(expected, rows), atol=1e-3)
    assert_array_equal(ferrofit.dask.predict(model, X).compute(), expected.predict(rows))


@each([ferrofit.MultinomialNB(), ferrofit.LogisticRegression()])
def test_blocks_of_different_widths(model):
    X = da.ones((4, 3), chunks=(2, 3)).map_blocks(
        lambda block, block_id: block[:, block_id[0] :], meta=np.ones((0, 3))
    )
    with pytest.raises(ValueError, match=r"have \[2, 3\] columns"):
        ferrofit.dask.fit(model, X, da.arange(4) % 2)


@each([ferrofit.MultinomialNB(), ferrofit.LogisticRegression()])
def test_no_rows(model):
    with pytest.raises(ValueError, match="X has no rows"):
        ferrofit.dask.fit(model, in_blocks(np.ones((0, 2)), (0,)), da.ones(0))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (ferrofit.SVC(), "every pair of rows"),
        (ferrofit.KernelNB(bandwidth=np.std), "bandwidth cannot be a function"),
        (ferrofit.MixedNB(bandwidth=np.std), "bandwidth cannot be a function"),
    ],
    ids=["SVC", "KernelNB", "MixedNB"],
)
def test_other_models_are_refused_with_their_reason(model, reason):
    with pytest.raises(ValueError, match=reason):
        ferrofit.dask.fit(model, da.ones((4, 1)), da.arange(4) % 2)
