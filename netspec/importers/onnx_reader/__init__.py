"""ONNX to Graph."""

from netspec.importers.onnx_reader.reader import read_onnx

__all__ = ["read_onnx"]
