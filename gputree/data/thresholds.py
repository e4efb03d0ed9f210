"""A threshold between two values."""

import numpy as np

LARGEST = np.finfo(np.float64).max


def midpoint(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Halfway between float64 values, with low <= result < high, and finite where it can be."""
    with np.errstate(invalid="ignore"):  # from minus to plus infinity
        middle = np.maximum(low / 2 + high / 2, -LARGEST)
    fallback = np.where(high > -LARGEST, np.maximum(low, -LARGEST), low)
    return np.where((low <= middle) & (middle < high), middle, fallback)
