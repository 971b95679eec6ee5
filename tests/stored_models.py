"""The models behind tests/stored, and the script that stored them.

Files of a released format are never written again. A new format gets a new folder, from
`python tests/stored_models.py`.
"""

import pickle
from pathlib import Path

import ferrofit
import numpy as np
import pandas as pd
from ferrofit._base import FORMAT
from helpers import answers
from scipy import sparse
from sklearn.model_selection import StratifiedKFold

STORED = Path(__file__).parent / "stored"

# A formula, unlike a random generator, gives the same rows in every version of NumPy.
_ROW = np.arange(240)
LABELS = np.array(["ant", "bee", "cat"])[_ROW % 3]
ARRAY = np.sin(np.outer(_ROW, [1.3, 2.9, 0.37])) + np.outer(_ROW % 3, [0.7, -0.4, 0.1])
COUNTS = np.floor(3 * np.abs(ARRAY))
FRAME = pd.DataFrame(ARRAY, columns=["a", "b", "c"])
MIXED = FRAME.assign(
    a=FRAME.a.mask(_ROW % 7 == 0), count=_ROW % 5, word=np.where(_ROW % 4, "x", "y"), flag=_ROW > 99
)
SPELT = pd.DataFrame(
    {
        "price": [f"${1000 * (3 + value):,.2f}" for value in ARRAY[:, 0]],
        "day": [f"{row % 28 + 1}/{row % 3 + 1 + row % 5}/2024" for row in _ROW],
        "tail": 10 ** (-12 * np.abs(ARRAY[:, 1])),
        "word": MIXED.word,
    }
)
#: The hour follows the class.
WHEN = pd.Timestamp("2024-03-01", tz="Europe/Berlin") + pd.to_timedelta(
    24 * (_ROW // 3) + 6 * (_ROW % 3) + _ROW % 7, "h"
)


def cases():
    """Each name with an unfitted model and its training rows."""
    folds = StratifiedKFold(2, shuffle=True, random_state=0)
    return {
        "gaussian": (ferrofit.GaussianNB(priors=[0.2, 0.3, 0.5], min_std=0.01), FRAME),
        "kernel": (ferrofit.KernelNB(bounds={0: (-1, np.inf)}, bandwidth="sj"), ARRAY),
        "mixed": (ferrofit.MixedNB(distributions={"b": "gaussian", "count": "poisson"}), MIXED),
        "weighted": (ferrofit.WeightedNB(distributions={"count": "categorical"}), MIXED),
        "logistic": (ferrofit.LogisticRegression(C=np.inf, class_weight={"ant": 2}), FRAME),
        "logistic_cv": (ferrofit.LogisticRegressionCV(Cs=2, l1_ratios=(0, 1), cv=folds), ARRAY),
        "logistic_bounded": (
            ferrofit.LogisticRegression(penalty_factor=[0, 1, 9], bounds={"a": (None, 0.5)}),
            FRAME,
        ),
        "sgd": (ferrofit.SGDLogisticRegression(epochs=3, random_state=0), ARRAY),
        "svc": (ferrofit.SVC(probability=True, random_state=0, tol=1e-8), FRAME),
        "svc_sparse": (
            ferrofit.SVC(kernel="poly", probability="consistent", random_state=0, tol=1e-8),
            sparse.csr_array(ARRAY),
        ),
        "linear_svc": (ferrofit.LinearSVC(fit_intercept=False, class_weight={"ant": 2}), FRAME),
        "multinomial": (ferrofit.MultinomialNB(alpha=[1, 2, 0.5]), sparse.csr_array(COUNTS)),
        "complement": (ferrofit.ComplementNB(norm=True), COUNTS),
        "bernoulli": (ferrofit.BernoulliNB(binarize=1.5, fit_prior=False), COUNTS),
        "categorical": (ferrofit.CategoricalNB(min_categories=9), COUNTS),
        "mixed_spelt": (ferrofit.MixedNB(), SPELT),
        "weighted_pairs": (ferrofit.WeightedNB(interactions=[("price", "day")]), SPELT),
        "weighted_options": (
            ferrofit.WeightedNB(special_values={"count": [0]}, class_weight={"ant": 2}),
            MIXED.assign(when=WHEN),
        ),
        "one_vs_rest": (ferrofit.OneVsRestClassifier(ferrofit.LinearSVC(C=2, tol=1e-6)), FRAME),
        "svc_cv": (ferrofit.SVCCV(Cs=[1], gammas=[0.5], cv=folds, tol=1e-8), FRAME),
        "nu_svc": (ferrofit.NuSVC(nu=0.9, tol=1e-8), ARRAY),
        "one_class": (ferrofit.OneClassSVM(nu=0.3, tol=1e-8), FRAME),
    }


if __name__ == "__main__":
    folder = STORED / f"format_{FORMAT}"
    folder.mkdir()
    expected = {}
    for name, (model, X) in cases().items():
        ferrofit.save(model.fit(X, LABELS), folder / f"{name}.npz")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        expected[name] = answers(model, X[:12])
    np.savez(folder / "answers.npz", **expected)
