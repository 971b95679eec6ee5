"""After this import, `skl2onnx.to_onnx` converts every ferrofit estimator, alone or in a pipeline.

It needs the "onnx" extra.

Examples
--------
>>> import numpy as np, onnxruntime, skl2onnx
>>> import ferrofit.onnx
>>> X = np.array([[0.0], [1], [4], [5]])
>>> graph = skl2onnx.to_onnx(ferrofit.KernelNB().fit(X, ["a", "a", "b", "b"]), X)
>>> session = onnxruntime.InferenceSession(graph.SerializeToString())
>>> session.run(None, {"X": np.array([[4.5]])})[0].tolist()
['b']
"""

import sklearn

from ferrofit._extras import needs_extra

__all__: list[str] = []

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

from ferrofit._onnx.registration import register

register()
