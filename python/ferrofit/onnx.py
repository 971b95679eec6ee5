"""ONNX graphs that are checked against their models. It needs the "onnx" extra.

After this import, `skl2onnx.to_onnx` also converts every ferrofit estimator, without that check.
"""

import sklearn

from ferrofit._extras import needs_extra

__all__ = ["export"]

with needs_extra("onnx"):
    try:
        import skl2onnx  # noqa: F401
    except ImportError as error:
        if not (error.name or "").startswith("sklearn"):
            raise
        raise ImportError(
            f"The installed skl2onnx does not import beside scikit-learn {sklearn.__version__} "
            "(skl2onnx 1.20 needs a scikit-learn before 1.10). Upgrade skl2onnx, or convert the "
            'model in an environment made with: pip install "scikit-learn<1.10"'
        ) from error

from ferrofit._onnx.export import export
from ferrofit._onnx.registration import register

register()
