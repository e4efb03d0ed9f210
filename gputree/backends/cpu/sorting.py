"""Sorting is left to NumPy, whose vectorised sorts release the GIL."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

CELLS_AT_ONCE = 1 << 17


def sort_each(arrays: list[np.ndarray], n_threads: int) -> None:
    """Sort in place some arrays of one length."""
    step = max(1, CELLS_AT_ONCE // max(len(arrays[0]), 1))

    def sort_some(first: int) -> None:
        for array in arrays[first : first + step]:
            array.sort()

    if n_threads == 1 or len(arrays) <= step:
        for array in arrays:
            array.sort()
        return
    with ThreadPoolExecutor(n_threads) as pool:  # after Ctrl-C, `map` drops what has not begun
        list(pool.map(sort_some, range(0, len(arrays), step)))
