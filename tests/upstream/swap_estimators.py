"""A pytest plugin that runs scikit-learn's own tests, as installed, against ferrofit.

It swaps the class names in each test module, keeps the tests that construct one of our estimators,
and expects those listed in `known_failures.toml` to fail. Run it with `make upstream`.
"""

import functools
import tomllib
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import ferrofit
import pytest
import sklearn.linear_model
import sklearn.multiclass
import sklearn.naive_bayes
import sklearn.svm

SWAPS = {
    sklearn.naive_bayes: [
        "GaussianNB",
        "MultinomialNB",
        "ComplementNB",
        "BernoulliNB",
        "CategoricalNB",
    ],
    sklearn.linear_model: ["LogisticRegression", "LogisticRegressionCV"],
    sklearn.linear_model._logistic: ["LogisticRegression", "LogisticRegressionCV"],
    sklearn.multiclass: ["OneVsRestClassifier"],
    sklearn.svm: ["SVC", "LinearSVC", "NuSVC", "OneClassSVM"],
}
KNOWN = tomllib.loads((Path(__file__).parent / "known_failures.toml").read_text())
uses, outcomes = Counter(), Counter()


def counted(method):
    @functools.wraps(method)
    def wrapper(*args, **kwargs):
        uses["current"] += 1
        return method(*args, **kwargs)

    return wrapper


def pytest_configure():
    for module, names in SWAPS.items():
        for name in names:
            setattr(module, name, getattr(ferrofit, name))
    for name in {name for names in SWAPS.values() for name in names}:
        estimator = getattr(ferrofit, name)
        estimator.__init__, estimator.fit = counted(estimator.__init__), counted(estimator.fit)


def pytest_runtest_setup():
    uses.clear()


def known_reason(name):
    for category, groups in KNOWN.items():
        for group in groups:
            patterns = (pattern.replace("[", "[[]") for pattern in group["tests"])
            if any(fnmatchcase(name, p) or fnmatchcase(name, f"{p}[[]*") for p in patterns):
                return category, group["reason"]
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when != "call" or report.skipped:
        return report
    if not uses["current"]:
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, "no ferrofit estimator")
    elif report.failed and (known := known_reason(item.name)):
        report.outcome, report.wasxfail = "skipped", ": ".join(known)
        outcomes[known[0]] += 1
    else:
        outcomes[report.outcome] += 1
    return report


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section(f"scikit-learn {sklearn.__version__}'s tests that use our estimators")
    for outcome, count in outcomes.most_common():
        terminalreporter.line(f"{count:5} {outcome}")
