"""Logistic regression: the estimators and their inference."""
