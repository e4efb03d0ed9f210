"""The losses that the gradient kernels know."""

from enum import IntEnum
from typing import NamedTuple


class LossKind(IntEnum):
    SQUARED_ERROR = 0
    QUANTILE = 1
    LOGISTIC = 2
    SOFTMAX = 3


class GradientRule(NamedTuple):
    """How a row's target and score become its integer amounts."""

    loss: int  # a LossKind
    label: int  # the class that the score speaks for
    quantile: float
    gradient_scale: float
    hessian_scale: float
