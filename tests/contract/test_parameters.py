"""Every parameter of every estimator: its labels are honoured, and each value can be stored."""

import re
import warnings
from functools import partial

import ferrofit
import numpy as np
import pandas as pd
import pytest
from ferrofit._input import keyed
from helpers import ESTIMATORS, answers, counts
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

X, CODES = counts(60)
NAMES, CLASSES = ["d", "a", "c", "b"], ["no", "yes"]
FRAME, Y = pd.DataFrame(X, columns=NAMES), np.array(CLASSES)[CODES % 2]
MIXED = FRAME.assign(a=np.where(FRAME.a > 1, "own", "rent"), c=FRAME.c.map("{}%".format))
BY_CLASS = pd.Series([0.1, 0.9], CLASSES)
BY_COLUMN = pd.Series([1, 9, 30, 12], NAMES)
PAIRS = pd.Series([(-0.1, 8), None, (-3, None), (0, 9)], NAMES)
#: The parameters with an entry for each class or column, and labelled values for them.
KEYED = {
    **{name: [BY_CLASS] for name in keyed.BY_CLASS},
    **{name: [BY_COLUMN] for name in keyed.BY_COLUMN},
    "monotonic_cst": [pd.Series([1, -1, 0, 1], NAMES)],
    "bandwidth": [BY_COLUMN, pd.DataFrame(np.outer([1, 3], BY_COLUMN), CLASSES, NAMES)],
    "bounds": [PAIRS, pd.DataFrame({"low": [-0.1, -1, -3, 0], "high": [8, 9, 20, 9]}, NAMES)],
}
#: Each parameter is tried with those of these that it accepts, and with each word that it lists.
VALUES = [
    *(None, True, False, np.True_, 0, 1, 2, -1, 0.5, np.float32(0.25), np.int64(3), np.inf),
    *([0.5, 0.5], (-1, 99), [None, (0, None), None, None], np.array([1, 2, 3, 4]), range(1, 3)),
    *({"no": 2.5}, {"b": "poisson"}, {"b": "categorical", 0: "kde"}, {"d": (0, np.inf)}),
    *(BY_CLASS[::-1], BY_COLUMN[::-1], PAIRS[::-1], BY_COLUMN.reset_index(drop=True)),
    *("accuracy", StratifiedKFold(3), np.random.RandomState(0), ferrofit.MultinomialNB()),
]


def each_parameter(is_wanted):
    cases = [
        (model, name) for model in ESTIMATORS for name in model._rules if is_wanted(model, name)
    ]
    ids = [f"{type(model).__name__}-{name}" for model, name in cases]
    return pytest.mark.parametrize(("model", "name"), cases, indirect=["model"], ids=ids)


def takes_labels(model, name):
    return name in KEYED and all(map(model._rules[name].accepts, [{}, BY_CLASS]))


def test_every_parameter_that_takes_a_series_and_a_dict_is_listed():
    for model in ESTIMATORS:
        for name, rule in model._rules.items():
            assert name in (*KEYED, "cv") or not (rule.accepts({}) and rule.accepts(BY_COLUMN)), (
                name
            )


def backwards(labelled, name):
    return (
        labelled.iloc[::-1, ::-1] if (name, labelled.ndim) == ("bandwidth", 2) else labelled[::-1]
    )


@each_parameter(takes_labels)
def test_the_order_of_labels_changes_nothing(model, name, tmp_path):
    def fitted(value):
        return clone(model).set_params(**{name: value}).fit(FRAME, Y)

    for labelled in KEYED[name]:
        expected = answers(fitted(labelled.to_numpy().tolist()), FRAME)
        turned = backwards(labelled, name)
        as_dict = turned.to_dict("index") if turned.ndim == 2 else turned.to_dict()
        for value in (labelled, turned, as_dict):
            assert_array_equal(answers(own := fitted(value), FRAME), expected)
            ferrofit.save(own, tmp_path / "model")
            refitted = ferrofit.load(tmp_path / "model").fit(FRAME, Y)
            assert_array_equal(answers(refitted, FRAME), expected)


@each_parameter(takes_labels)
def test_labels_that_match_nothing_are_refused(model, name):
    labelled = KEYED[name][0]
    with pytest.raises(ValueError, match=f"{name} refers to '{labelled.index[0].upper()}'"):
        model.set_params(**{name: labelled.rename(str.upper)}).fit(FRAME, Y)
    with pytest.raises(ValueError, match=f"{name} refers to"):
        model.set_params(**{name: labelled}).fit(X, CODES % 2)
    if labelled is not BY_CLASS:
        numbered = labelled.set_axis([1, 2, 3, 0])
        with pytest.raises(ValueError, match="could be a position or the column named"):
            model.set_params(**{name: numbered}).fit(FRAME.set_axis(numbered.index, axis=1), Y)


def test_value_counts_are_priors_by_label():
    y = pd.Series([1, 1, 1, 0])
    model = ferrofit.GaussianNB(priors=y.value_counts(normalize=True)).fit(X[:4], y)
    assert model.class_prior_.tolist() == [0.25, 0.75]


def outcome(call):
    try:
        with warnings.catch_warnings(action="ignore"):
            return call()
    except (ValueError, TypeError, LookupError, AttributeError):
        return None


def survives_saving(model, table, path):
    """Whether the model predicts. If it does it must save, and if it saves it must load."""
    expected = outcome(lambda: answers(model, table))
    if outcome(lambda: ferrofit.save(model, path) or True):
        loaded = ferrofit.load(path)
        assert_array_equal(outcome(lambda: answers(loaded, table)), expected, repr(model))
    else:
        assert expected is None, model
    return expected is not None


@each_parameter(lambda model, name: True)
def test_what_save_writes_load_opens(model, name, tmp_path):
    rule, path = model._rules[name], tmp_path / "model"
    values = list(filter(rule.accepts, [*VALUES, *re.findall(r"'([\w-]+)'", rule.description)]))
    # An SVC with an infinite C would take millions of steps, and `alphas` excludes `Cs`.
    usual = {"max_iter": 1000, "Cs": 10 if name == "alphas" else 3}
    model.set_params(**{key: value for key, value in usual.items() if hasattr(model, key)})
    for table in [FRAME, MIXED] if hasattr(model, "distributions") else [FRAME]:
        fitted, stored = clone(model).fit(table, Y), []
        # A parameter may be set before a fit, or after it.
        for value in values:
            own = clone(model).set_params(**{name: value})
            outcome(partial(own.fit, table, Y))
            stored.append(survives_saving(own, table, path))
            survives_saving(fitted.set_params(**{name: value}), table, path)
        assert any(stored)
