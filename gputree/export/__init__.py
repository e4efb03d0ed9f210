"""A fitted model for people to read and for other programs to run."""

from gputree.export.fitted import encode
from gputree.export.shap import shap_values

__all__ = ["encode", "shap_values"]
