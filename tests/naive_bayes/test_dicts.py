"""Lists of dicts, and unknown categories and keys, for the models of mixed tables."""

from types import MappingProxyType

import ferrofit
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import blobs, each
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

MODELS = [
    ferrofit.MixedNB(distributions={"code": "categorical", "visits": "poisson", "age": "gaussian"}),
    ferrofit.WeightedNB(distributions={"code": "categorical"}),
]
X, Y = blobs(300, 6, 2, spread=1.0)
FRAME = pd.DataFrame(
    {
        "age": X[:, 0],
        "paid": np.where(X[:, 1] > 0, "yes", "no"),
        "bill": np.where(X[:, 2] > 1, np.nan, X[:, 2]),
        "code": (X[:, 3] > 0) + 7,
        "is_new": X[:, 4] > 0,
        "visits": np.abs(X[:, 5]).round(),
    }
)
ROWS = FRAME.to_dict("records")
#: Rust reads a dict, and Python any other mapping.
each_mapping = pytest.mark.parametrize("mapping", [dict, MappingProxyType])


@each(MODELS)
@each_mapping
def test_dicts_equal_the_frame(model, mapping):
    # A frame this long is read a column at a time, by other code than a few rows are.
    expected = clone(model).fit(FRAME, Y).predict_proba(pd.concat([FRAME] * 3))[:300]
    model.fit([mapping(row) for row in ROWS], Y)
    assert model.feature_names_in_.tolist() == FRAME.columns.tolist()
    backwards = [mapping(dict(reversed(row.items()))) for row in ROWS]
    assert_allclose(model.predict_proba(backwards), expected, atol=1e-12)
    for rows in (backwards[:1], FRAME[:1], pl.DataFrame(ROWS[:1])):
        assert_allclose(model.predict_proba(rows), expected[:1], atol=1e-12)


@each(MODELS)
@each_mapping
@pytest.mark.parametrize("handle_unknown", ["missing", "error"])
def test_an_absent_key_or_none_is_missing(model, mapping, handle_unknown):
    model.set_params(handle_unknown=handle_unknown).fit(FRAME, Y)
    for name in FRAME:
        expected = model.predict_proba(pd.concat([FRAME] * 3).assign(**{name: np.nan}))[:1]
        absent = {key: value for key, value in ROWS[0].items() if key != name}
        for row in (absent, *(absent | {name: gap} for gap in (None, np.nan, pd.NA))):
            assert_allclose(model.predict_proba([mapping(row)]), expected, atol=1e-12)


@each(MODELS)
@pytest.mark.parametrize(
    ("change", "as_missing", "message"),
    [
        ({"paid": "Yes"}, {"paid": None}, r"'paid' holds 'Yes', but .* \['no', 'yes'\]"),
        ({"code": 9}, {"code": None}, "'code' holds 9"),
        ({"Paid": "yes"}, {}, "the key 'Paid'"),
    ],
)
def test_what_is_unknown_is_missing_or_named(model, change, as_missing, message):
    expected = model.fit(FRAME, Y).predict_proba([ROWS[0] | as_missing])
    rows = [ROWS[0] | change]
    assert_array_equal(model.predict_proba(rows), expected)
    model.set_params(handle_unknown="error")
    for form in [rows, pd.DataFrame(rows), pl.DataFrame(rows * 999)] if as_missing else [rows]:
        with pytest.raises(ValueError, match=message):
            model.predict(form)


@each([*MODELS, ferrofit.GaussianNB()])
@each_mapping
def test_a_misspelt_key_is_refused_with_the_column_that_it_may_mean(model, mapping):
    frame = FRAME.assign(paid=FRAME.paid == "yes")
    right, wrong = frame[:2].to_dict("records")
    wrong["Age"] = wrong.pop("age")
    with pytest.raises(ValueError, match=r"Row 1 of X has the key 'Age', .* lacks \['age'\]"):
        model.fit(frame, Y).predict([mapping(right), mapping(wrong)])
    with pytest.raises(ValueError, match="the key 'age', and others 'Age'"):
        model.fit([mapping(right), mapping(wrong)], [0, 1])


@each(MODELS)
def test_a_renamed_category_is_followed(model):
    expected = model.fit(FRAME, Y).predict_proba([{"paid": "yes"}])
    categories = model.categories_["paid"]
    for name in ("oui", "ja"):
        model.predict([{}])
        categories[1] = name
        assert_array_equal(model.predict_proba([{"paid": name}]), expected)


@each(MODELS)
def test_bad_dicts(model):
    model.fit(FRAME, Y)
    for rows, message in [
        (ROWS[0], r"pass \[X\]"),
        ([ROWS[0], [1, 2]], "row 1 must be"),
        ([{"age": "old"}], "'age' must hold numbers"),
        ([{"age": np.inf}], "infinity .* 'age'"),
        ([{"paid": ["yes"]}], "'paid' has the type list"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            model.predict(rows)
    assert_array_equal(model.predict_proba([{"code": "7"}]), model.predict_proba([{"code": 7}]))
    with pytest.raises(ValueError, match="'handle_unknown' parameter"):
        model.set_params(handle_unknown="ignore").predict(ROWS)
    with pytest.raises(ValueError, match="have no names"):
        type(model)().fit(X, Y).predict(ROWS)
