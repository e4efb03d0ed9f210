"""Index arithmetic for many variable-length ranges at once."""

import numpy as np


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Where each range starts when they are laid end to end, followed by the total."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The concatenation of `arange(start, start + length)` over all ranges."""
    packed = offsets(lengths)
    return np.arange(packed[-1]) + np.repeat(starts - packed[:-1], lengths)
