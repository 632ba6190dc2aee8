"""Keras and ONNX models to Graph, and Graph to spec text."""
