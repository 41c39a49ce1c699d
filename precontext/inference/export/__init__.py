"""Turning a model into an ONNX graph. Runs in a process of its own, once a model."""
