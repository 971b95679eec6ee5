"""The support vector classifiers."""
