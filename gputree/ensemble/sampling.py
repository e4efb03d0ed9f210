"""The rows and columns of one tree, as hashes of its key and their numbers."""

import numpy as np

from gputree.backends.arrays import Array, Arrays
from gputree.data.hashing import GOLDEN, derive, mix

SUBSAMPLE_STEPS = 1 << 31


def keys(seed: int, count: int) -> list[int]:
    """Independent seeds."""
    return derive(seed, np.arange(count)).tolist()


def draws(arrays: Arrays, key: int, first: int, count: int, size: int) -> Array:
    """For each of `count` numbers from `first`, an int32 from 0 to `size` - 1."""
    native, chunk = arrays.native, arrays.cached_items
    out = arrays.empty(count, arrays.xp.int32)
    for start in range(0, count, chunk):
        numbers = native.arange(first + start, first + min(start + chunk, count), dtype=np.uint64)
        hashes = mix(numbers * GOLDEN + np.uint64(key))
        share = (hashes >> np.uint64(11)).view(np.int64) * (size * 2.0**-53)
        arrays.unwrap(out)[start : start + chunk] = share.astype(np.int32)
    return out


def rows_where(arrays: Arrays, mask: Array) -> Array:
    return arrays.xp.astype(arrays.xp.nonzero(mask)[0], arrays.xp.int32)


def subsample(arrays: Arrays, key: int, first_row: int, n_rows: int, share: float) -> Array:
    """Whether each row is drawn, which it is with the probability `share`."""
    drawn = draws(arrays, key, first_row, n_rows, SUBSAMPLE_STEPS)
    return drawn < int(share * SUBSAMPLE_STEPS)


def bootstrap(arrays: Arrays, key: int, n_rows: int, n_draws: int) -> Array:
    """How often each row comes up in draws with replacement, as int64."""
    counts = arrays.full(n_rows, 0, arrays.xp.int64)
    for first in range(0, n_draws, arrays.cached_items):
        drawn = draws(arrays, key, first, min(arrays.cached_items, n_draws - first), n_rows)
        arrays.add_at(counts, drawn, arrays.xp.ones_like(drawn, dtype=arrays.xp.int64))
    return counts


def columns(key: int, n_features: int, count: int) -> np.ndarray:
    """`count` distinct features, ascending."""
    return np.sort(np.argsort(derive(key, np.arange(n_features)), kind="stable")[:count])
