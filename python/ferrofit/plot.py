"""Pictures of fitted models. Each function takes `ax=`, and returns the axes that it drew on.

It needs the "plot" extra, and `import ferrofit.plot`. For confusion matrices, ROC curves,
calibration and decision boundaries, scikit-learn's displays work on every ferrofit estimator.
"""

from ferrofit._plots.coefficients import coefficients
from ferrofit._plots.densities import densities
from ferrofit._plots.effects import effects
from ferrofit._plots.evidence import evidence
from ferrofit._plots.grid import search_grid
from ferrofit._plots.linear import loss_curve, regularization_path, weights_image

__all__ = [
    "coefficients",
    "densities",
    "effects",
    "evidence",
    "loss_curve",
    "regularization_path",
    "search_grid",
    "weights_image",
]
