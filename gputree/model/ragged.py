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


def with_room(array: np.ndarray, size: int) -> np.ndarray:
    """`array`, or a longer copy of it, with at least `size` rows. New rows are zero."""
    if size <= len(array):
        return array
    longer = np.zeros((max(2 * size, 256), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
