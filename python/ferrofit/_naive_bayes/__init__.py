"""Naive Bayes: one estimator a module, on a shared base."""
