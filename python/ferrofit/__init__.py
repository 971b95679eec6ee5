"""Fast, exact drop-in classifiers for scikit-learn, written in Rust."""

from ferrofit._convert import from_sklearn, to_sklearn
from ferrofit._ferrofit import VERSION as __version__  # noqa: F401
from ferrofit._formula.logit import logit
from ferrofit._logistic.cv import LogisticRegressionCV
from ferrofit._logistic.regression import LogisticRegression
from ferrofit._logistic.sgd import SGDLogisticRegression
from ferrofit._logistic.summary import logistic_summary
from ferrofit._naive_bayes.bernoulli import BernoulliNB
from ferrofit._naive_bayes.categorical import CategoricalNB
from ferrofit._naive_bayes.gaussian import GaussianNB
from ferrofit._naive_bayes.kernel import KernelNB
from ferrofit._naive_bayes.mixed import MixedNB
from ferrofit._naive_bayes.multinomial import ComplementNB, MultinomialNB
from ferrofit._naive_bayes.weighted import WeightedNB
from ferrofit._one_vs_rest.classifier import OneVsRestClassifier
from ferrofit._persistence import load, save
from ferrofit._runtime import show_versions
from ferrofit._sql.export import to_sql
from ferrofit._svm.cv import SVCCV
from ferrofit._svm.linear import LinearSVC
from ferrofit._svm.nu import NuSVC
from ferrofit._svm.one_class import OneClassSVM
from ferrofit._svm.svc import SVC

__all__ = [
    "SVC",
    "SVCCV",
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "GaussianNB",
    "KernelNB",
    "LinearSVC",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MixedNB",
    "MultinomialNB",
    "NuSVC",
    "OneClassSVM",
    "OneVsRestClassifier",
    "SGDLogisticRegression",
    "WeightedNB",
    "from_sklearn",
    "load",
    "logistic_summary",
    "logit",
    "save",
    "show_versions",
    "to_sklearn",
    "to_sql",
]

# Pickles name a class by its module. With the public one, the private ones are free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
