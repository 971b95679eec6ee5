"""The converters that `ferrofit.onnx` gives to skl2onnx."""
