"""Sorting columns into attribute lists.

NumPy sorts integers several times faster than it finds the order of floats. So a value becomes an
integer that orders as it does, with the row and its label in place of its lowest bits.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gputree.backends.contract.lists import Lists
from gputree.backends.cpu.compiler import frozen, kernel
from gputree.backends.cpu.pointers import cast, pointer, stack
from gputree.backends.cpu.threads import WORTH_A_THREAD, share
from gputree.model.ragged import ranges

TILE_CELLS, MIN_TILE_ROWS = 1 << 16, 128  # transposed at once, within the cache
_ALL_BUT_SIGN = (1 << 63) - 1
_NO_VALUES, _NO_LABELS = np.empty(0), np.empty(0, np.uint16)


class Tagging(NamedTuple):
    """A key's tag is its lowest bits, which are those of the entry that it will become."""

    labels: np.ndarray
    row_shift: int
    mask: int


def transpose(n_threads: int, block: np.ndarray, out: np.ndarray) -> None:
    step = max(MIN_TILE_ROWS, TILE_CELLS // block.shape[1])

    def copy_tile(tile: int) -> None:
        rows = slice(tile * step, (tile + 1) * step)
        out[:, rows] = block[rows].T

    _for_each(copy_tile, -(-len(block) // step), n_threads, block.size)


def sort(n_threads: int, values: np.ndarray, labels: np.ndarray | None, lists: Lists) -> np.ndarray:
    packing, n_distinct = lists.packing, np.zeros(len(values), np.int64)
    tag_mask = (1 << lists.n_rows.bit_length() + packing.row_shift) - 1
    tagging = Tagging(
        frozen(_NO_LABELS if labels is None else labels, np.uint16), packing.row_shift, tag_mask
    )

    def sort_list(feature: int) -> None:
        keys = lists.entries[lists.list_start[feature] :][: lists.n_rows]
        ascending = _sort_keys(values[feature], keys, tagging)
        fields = tag_mask, packing.code_shift, packing.missing_code
        categorical = bool(lists.n_levels[feature])
        n_distinct[feature] = _rank(keys, ascending, categorical, fields, values[feature])

    _for_each(sort_list, len(values), n_threads, 10 * values.size)
    return n_distinct


def _for_each(job: Callable[[int], None], n_jobs: int, n_threads: int, nanoseconds: int) -> None:
    """For jobs that spend their time in NumPy, which releases the GIL."""
    numbers = list(range(n_jobs))
    waiting = iter(numbers)

    def take_jobs() -> None:
        for number in waiting:
            job(number)

    try:
        share(take_jobs, min(n_threads, n_jobs, 1 + nanoseconds // WORTH_A_THREAD))
    finally:
        numbers.clear()  # after Ctrl-C, the other threads stop at their next job


def _sort_keys(column: np.ndarray, keys: np.ndarray, tagging: Tagging) -> np.ndarray:
    """Returns the values in their new order, unless the keys hold all their bits."""
    lossy = _write_keys(column, keys, tagging)
    keys.sort()
    if not lossy:
        return _NO_VALUES
    tag_mask = tagging.mask
    ascending = column.take((keys & tag_mask) >> tagging.row_shift).astype(np.float64, copy=False)
    tied = np.unique(keys[:-1][ascending[1:] < ascending[:-1]] & ~tag_mask)
    start = keys.searchsorted(tied)
    unsorted = ranges(start, keys.searchsorted(tied | tag_mask, "right") - start)
    order = unsorted[ascending[unsorted].argsort()]
    keys[unsorted], ascending[unsorted] = keys[order], ascending[order]
    return ascending


@kernel
def _write_keys(column: np.ndarray, keys: np.ndarray, tagging: Tagging) -> bool:
    """Returns whether any value lost bits."""
    cells, value, lost = pointer(column), stack(1, np.float64), 0
    labels, row_shift, tag_mask = tagging
    for row in range(len(column)):
        value[0] = cells[row]
        bits = cast(value, np.int64)[0]
        key = -(bits & _ALL_BUT_SIGN) if bits < 0 else bits  # the same for both zeros
        key = _ALL_BUT_SIGN & ~tag_mask if np.isnan(value[0]) else key
        lost |= key
        label = pointer(labels)[row] if len(labels) else 0
        pointer(keys)[row] = key & ~tag_mask | row << row_shift | label
    return lost & tag_mask != 0


@kernel
def _rank(
    keys: np.ndarray,
    ascending: np.ndarray,
    categorical: bool,
    fields: tuple[int, int, int],
    distinct: np.ndarray,
) -> int:
    """Turn sorted keys into entries, and count the distinct values."""
    tag_mask, code_shift, missing_code = fields
    entries, bits, rank, previous = pointer(keys), stack(1, np.int64), -1, np.nan
    for i in range(len(keys)):
        key = entries[i] & ~tag_mask
        bits[0] = -key | ~_ALL_BUT_SIGN if key < 0 else key
        value = pointer(ascending)[i] if len(ascending) else cast(bits, np.float64)[0]
        if np.isnan(value):
            code = missing_code
        elif categorical:
            code = int(value)
        else:
            rank += value != previous
            code, previous, pointer(distinct)[rank] = rank, value, value
        entries[i] = code << code_shift | entries[i] & tag_mask
    return rank + 1
