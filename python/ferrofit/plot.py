"""Pictures of fitted models. Each function takes `ax=`, and returns the axes that it drew on.

For confusion matrices, ROC curves, calibration and decision boundaries, scikit-learn's displays
work on every ferrofit estimator.
"""

from ferrofit._plots.linear import coefficients, loss_curve, regularization_path, weights_image
from ferrofit._plots.naive_bayes import densities, evidence

__all__ = [
    "coefficients",
    "densities",
    "evidence",
    "loss_curve",
    "regularization_path",
    "weights_image",
]
