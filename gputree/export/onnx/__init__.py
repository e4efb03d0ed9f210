"""A model as ONNX."""

from gputree.export.onnx.model import export_onnx

__all__ = ["export_onnx"]
