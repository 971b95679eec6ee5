"""scikit-learn reads these parameters by position, so a converted model has them in order."""

import ferrofit
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.ensemble import VotingClassifier

X = pd.DataFrame({"u": [0, 1, 1, 2, 0, 2], "v": [1, 0, 3, 1, 1, 0]})
Y = list("aaabbb")


@pytest.mark.parametrize("form", [dict, pd.Series])
@pytest.mark.parametrize(
    ("kind", "name", "labelled", "ordered"),
    [
        (ferrofit.GaussianNB, "priors", {"b": 0.9, "a": 0.1}, [0.1, 0.9]),
        (ferrofit.BernoulliNB, "class_prior", {"b": 0.9, "a": 0.1}, [0.1, 0.9]),
        (ferrofit.MultinomialNB, "alpha", {"v": 9.0, "u": 0.5}, [0.5, 9.0]),
        (ferrofit.CategoricalNB, "min_categories", {"v": 7}, [1, 7]),
    ],
)
def test_labels_become_positions(kind, name, labelled, ordered, form):
    model = kind(**{name: form(labelled)})
    twin = ferrofit.to_sklearn(model.fit(X, Y))
    assert getattr(twin, name) == ordered
    assert_allclose(clone(twin).fit(X, Y).predict_proba(X), model.predict_proba(X))


def test_a_template_that_never_saw_the_classes_says_what_it_loses():
    model = VotingClassifier([("nb", ferrofit.GaussianNB(priors={1: 0.9, 0: 0.1}))], voting="soft")
    with pytest.warns(UserWarning, match="priors by label"):
        twin = ferrofit.to_sklearn(model.fit(X, Y))
    assert_allclose(twin.predict_proba(X), model.predict_proba(X))
