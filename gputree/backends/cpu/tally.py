"""Adding rows into the cells of a histogram.

A tile of rows is first gathered into a compact form, so that the cache misses overlap. It is then
added to the cells of four features at a time, which fit the fastest cache. Each row costs one add
per feature, because a weight and a row count share one word.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.contract.bins import FEATURES_PER_WORD, N_BINS, HistData
from gputree.backends.contract.statistics import Targets
from gputree.backends.cpu.compiler import inline, subroutine, typed
from gputree.backends.cpu.pointers import Pointer, cast, prefetch
from gputree.backends.cpu.vectors import Vector, load, store

GROUP = FEATURES_PER_WORD
MAX_BLOCK = 64  # features gathered at once: a cache line of each row
TILE_ROWS = 2048  # few enough for a count to fit beside a sum of the largest weights
STRETCH = 32  # rows between one burst of prefetches and the next
WORDS_AT_ONCE = 4  # copied at each visit to a row

# Strides are off the powers of two, or else equal codes would compete for one set of the cache.
FEATURE_CELLS = N_BINS + 8
CLASS_CELLS = GROUP * FEATURE_CELLS
GROUP_CODES = GROUP * TILE_ROWS + 64
TILE_WORDS = 3 * TILE_ROWS + MAX_BLOCK // GROUP * GROUP_CODES // 8

_BLOCK_CELLS = 1 << 17
_NO_LABELS, _NO_AMOUNTS = np.empty(0, np.uint16), np.empty((0, 0), np.int64)


def target_arrays(targets: Targets) -> tuple[np.ndarray, np.ndarray]:
    """The labels and the amounts, with an empty array in place of None."""
    return (
        _NO_LABELS if targets.labels is None else typed(targets.labels, np.uint16),
        _NO_AMOUNTS if targets.amounts is None else typed(targets.amounts),
    )


class Source(NamedTuple):
    """`HistData` as kernels take it."""

    by_row: Pointer
    by_column: Pointer
    rows: Pointer
    labels: Pointer
    amounts: Pointer
    pool: Pointer
    n_rows: int
    n_features: int
    row_bytes: int
    n_classes: int
    n_stats: int
    weighted: bool
    count_shift: int  # a weighted row adds `weight + (1 << count_shift)`
    capacity: int  # how many rows can do so before either part may overflow
    group_cells: int  # the words that the cells of a group take

    @classmethod
    def of(cls, data: HistData) -> "Source":
        binned, targets, layout = data.binned, data.targets, data.targets.layout
        count_bits = (63 - int(targets.weight_bits)) // 2
        return cls(
            binned.by_row,
            binned.by_column,
            data.rows,
            *target_arrays(targets),
            data.pool,
            binned.by_row.shape[0],
            binned.by_column.shape[0],
            binned.by_row.shape[1],
            int(layout.n_classes),
            int(layout.n_stats),
            bool(layout.weighted),
            63 - count_bits,
            1 << count_bits,
            int(layout.n_classes or 2) * CLASS_CELLS,
        )

    @property
    def largest_block(self) -> int:
        """How many features' cells a thread should keep at once."""
        return min(MAX_BLOCK, GROUP * max(1, _BLOCK_CELLS // self.group_cells))


class Tile(NamedTuple):
    """Gathered rows.

    For classes, row i adds `addend[i]` to `cells[offset[i] + j * FEATURE_CELLS + code]` for the
    group's feature j. For numbers it adds a pair of words at `2 * (j * FEATURE_CELLS + code)`.
    """

    addend: Pointer
    offset: Pointer
    codes: Pointer  # uint8 (groups, rows, GROUP), with GROUP_CODES from one group to the next


@inline
def tile_at(scratch: Pointer) -> Tile:
    return Tile(scratch, scratch + 2 * TILE_ROWS, cast(scratch + 3 * TILE_ROWS, np.uint8))


@subroutine
def gather_targets(source: Source, rows: Pointer, n_rows: int, tile: Tile) -> None:
    labels, amounts, addend = source.labels, source.amounts, tile.addend
    one_row = 1 << source.count_shift
    if source.n_classes:
        for i in range(n_rows):
            tile.offset[i] = labels[rows[i]] * CLASS_CELLS
            addend[i] = amounts[rows[i]] + one_row if source.weighted else 1
    elif source.weighted:
        for i in range(n_rows):
            pair = amounts + 2 * rows[i]
            addend[2 * i], addend[2 * i + 1] = pair[0], pair[1] + one_row
    else:
        for i in range(n_rows):
            addend[2 * i], addend[2 * i + 1] = amounts[rows[i]], 1


@inline
def prefetch_codes(source: Source, row: int, first: int, n_features: int) -> None:
    codes = source.by_row + (row * source.row_bytes + first)
    prefetch(codes)
    prefetch(codes + (n_features - 1))


@subroutine
def gather_codes(
    source: Source, rows: Pointer, n_rows: int, features: Pointer, n_features: int, tile: Tile
) -> None:
    first, row_bytes = features[0], source.row_bytes
    whole_words = n_features > 1 and first % GROUP == 0
    for j in range(n_features):
        whole_words &= features[j] == first + j
    if whole_words:
        for begin in range(0, n_rows, STRETCH):
            end = min(begin + STRETCH, n_rows)
            for i in range(end, min(end + STRETCH, n_rows)):
                prefetch_codes(source, rows[i], first, n_features)
            n_groups, step = (n_features + GROUP - 1) // GROUP, GROUP_CODES // GROUP
            for group in range(0, n_groups, WORDS_AT_ONCE):
                start = source.by_row + (first + group * GROUP)
                words = cast(tile.codes + group * GROUP_CODES, np.uint32)
                width = n_groups - group
                for i in range(begin, end):
                    given = cast(start + rows[i] * row_bytes, np.uint32)
                    for j in range(WORDS_AT_ONCE):
                        if j < width:
                            words[j * step + i] = given[j]
        return
    # Columns touch fewer cache lines than rows do only where the rows lie close together.
    by_column = n_features == 1 or 0 < rows[n_rows - 1] - rows[0] < 16 * n_rows
    step = 1 if by_column else row_bytes
    for j in range(n_features):
        feature = features[j]
        column = (
            source.by_column + feature * source.n_rows if by_column else source.by_row + feature
        )
        codes = tile.codes + (j // GROUP * GROUP_CODES + j % GROUP)
        for i in range(n_rows):
            codes[GROUP * i] = column[rows[i] * step]


@inline
def _add_pair(cells: Pointer, member: int, codes: Pointer, pair: Vector) -> None:
    cell = cells + 2 * member * FEATURE_CELLS + 2 * codes[member]
    store(cell, load(cell, 2) + pair)


@subroutine
def add_group(
    numeric: bool, tile: Tile, n_rows: int, group: int, width: int, cells: Pointer
) -> None:
    """Add the tile to the cells of a group that has `width` features."""
    group_codes = tile.codes + group * GROUP_CODES
    if numeric:
        for i in range(n_rows):
            codes, pair = group_codes + GROUP * i, load(tile.addend + 2 * i, 2)
            _add_pair(cells, 0, codes, pair)
            if width > 1:
                _add_pair(cells, 1, codes, pair)
            if width > 2:
                _add_pair(cells, 2, codes, pair)
            if width > 3:
                _add_pair(cells, 3, codes, pair)
    else:
        for i in range(n_rows):
            codes, own, addend = group_codes + GROUP * i, cells + tile.offset[i], tile.addend[i]
            own[codes[0]] += addend
            if width > 1:
                own[FEATURE_CELLS + codes[1]] += addend
            if width > 2:
                own[2 * FEATURE_CELLS + codes[2]] += addend
            if width > 3:
                own[3 * FEATURE_CELLS + codes[3]] += addend


@inline
def feature_cells(numeric: bool, cells: Pointer, j: int) -> Pointer:
    return cells + j * (2 * FEATURE_CELLS if numeric else FEATURE_CELLS)
