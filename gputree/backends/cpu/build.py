"""The histograms of a block of features over any number of rows, tile by tile."""

from gputree.backends.contract.bins import N_BINS
from gputree.backends.cpu.compiler import inline, subroutine
from gputree.backends.cpu.pointers import Pointer, clear, prefetch
from gputree.backends.cpu.tally import (
    CLASS_CELLS,
    GROUP,
    Source,
    Tile,
    add_group,
    feature_cells,
    gather_codes,
    gather_targets,
    prefetch_codes,
)

BUILD_ROWS = 1024  # this tile and the next fit the second cache beside the cells
ADDED_AT_ONCE = 64  # rows between one burst of prefetches and the next


@inline
def _unpack(source: Source, word: int) -> tuple[int, int]:
    """The weight and the row count in a word."""
    shift = source.count_shift
    return word & ((1 << shift) - 1), word >> shift & (2 * source.capacity - 1)


@inline
def _drain(source: Source, cells: Pointer, out: Pointer) -> None:
    """Add one feature's cells to `out` (statistics, N_BINS), and empty them."""
    counts = out + (source.n_stats - 1) * N_BINS
    if not source.n_classes:
        for code in range(N_BINS):
            out[code] += cells[2 * code]
            weight, count = _unpack(source, cells[2 * code + 1])
            out[N_BINS + code] += weight
            counts[code] += count  # 0 without weights
        clear(cells, 2 * N_BINS)
    for k in range(source.n_classes):
        own, sums = cells + k * CLASS_CELLS, out + k * N_BINS
        if source.weighted:
            for code in range(N_BINS):
                weight, count = _unpack(source, own[code])
                sums[code] += weight
                counts[code] += count
        else:
            for code in range(N_BINS):
                sums[code] += own[code]
        clear(own, N_BINS)


@subroutine
def build(
    source: Source,
    rows: Pointer,
    n_rows: int,
    features: Pointer,
    n_features: int,
    tile: Tile,
    cells: Pointer,
    out: Pointer,
) -> None:
    """Write the histograms (features, statistics, N_BINS) of at most a block of features.

    `cells` has room for all their groups, and is all zeros before and after.
    """
    numeric, feature_words = source.n_classes == 0, source.n_stats * N_BINS
    clear(out, n_features * feature_words)
    n_groups, target_words = (n_features + GROUP - 1) // GROUP, numeric + source.weighted
    adjacent = n_features > 1 and features[n_features - 1] - features[0] == n_features - 1
    burst = ADDED_AT_ONCE // n_groups + 1
    for first in range(0, n_rows, BUILD_ROWS):
        end = min(first + BUILD_ROWS, n_rows)
        gather_targets(source, rows + first, end - first, tile)
        gather_codes(source, rows + first, end - first, features, n_features, tile)
        # The next tile's rows are fetched while this one is added.
        coming, beyond = end, min(end + BUILD_ROWS, n_rows) if adjacent else end
        for group in range(n_groups):
            own, width = cells + group * source.group_cells, min(GROUP, n_features - group * GROUP)
            for i in range(0, end - first, ADDED_AT_ONCE):
                for ahead in range(coming, min(coming + burst, beyond)):
                    prefetch_codes(source, rows[ahead], features[0], n_features)
                    prefetch(source.amounts + rows[ahead] * target_words)
                coming += burst
                part = Tile(tile.addend + (i << numeric), tile.offset + i, tile.codes + GROUP * i)
                add_group(numeric, part, min(ADDED_AT_ONCE, end - first - i), group, width, own)
            if end == n_rows or end & (source.capacity - 1) == 0:
                for j in range(width):
                    sums = out + (group * GROUP + j) * feature_words
                    _drain(source, feature_cells(numeric, own, j), sums)
