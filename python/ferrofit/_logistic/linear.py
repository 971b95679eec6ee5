"""The logistic models are the linear classifiers whose scores are log odds."""

from ferrofit._base import ProbabilisticClassifier
from ferrofit._linear import LinearClassifier


class LogisticClassifier(LinearClassifier, ProbabilisticClassifier):
    pass
