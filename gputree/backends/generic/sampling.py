"""Drawing rows by a hash of a key and their numbers."""

import numpy as np

from gputree.backends.arrays import Array, Arrays

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def mix(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's output function, on a uint64 array."""
    keys = (keys ^ (keys >> np.uint64(30))) * _FIRST
    keys = (keys ^ (keys >> np.uint64(27))) * _SECOND
    return keys ^ (keys >> np.uint64(31))


def derive(keys: np.ndarray | int, index: np.ndarray | int) -> np.ndarray:
    """The `index`-th key of the stream that each of `keys` starts, with broadcasting."""
    steps = np.atleast_1d(np.asarray(index).astype(np.uint64)) + np.uint64(1)
    return mix(np.asarray(keys, np.uint64) + steps * GOLDEN)


def unit_interval(keys: np.ndarray) -> np.ndarray:
    """A number in [0, 1) from each key's highest bits."""
    return (keys >> np.uint64(11)).view(np.int64) * 2.0**-53


def draws(arrays: Arrays, key: int, first: int, count: int, size: int) -> Array:
    """For each of `count` numbers from `first`, an int32 from 0 to `size` - 1."""
    native, chunk = arrays.native, arrays.cached_items
    out = arrays.empty(count, arrays.xp.int32)
    for start in range(0, count, chunk):
        numbers = native.arange(first + start, first + min(start + chunk, count), dtype=np.uint64)
        hashes = mix(numbers * GOLDEN + np.uint64(key))
        share = unit_interval(hashes) * size
        arrays.unwrap(out)[start : start + chunk] = share.astype(np.int32)
    return out


def bootstrap(arrays: Arrays, keys: np.ndarray, n_rows: int, n_draws: int) -> Array:
    counts = arrays.full((len(keys), n_rows), 0, arrays.xp.int64)
    for tree, key in enumerate(keys.tolist()):
        for first in range(0, n_draws, arrays.cached_items):
            drawn = draws(arrays, key, first, min(arrays.cached_items, n_draws - first), n_rows)
            arrays.add_at(counts[tree, :], drawn, arrays.xp.ones_like(drawn, dtype=arrays.xp.int64))
    return counts
