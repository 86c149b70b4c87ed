"""Whole ONNX networks. NumPy and onnx are imported only when they are needed."""
