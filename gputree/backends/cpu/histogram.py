"""Histograms into the pool, with sibling subtraction."""

import numpy as np

from gputree.backends.contract.bins import N_BINS, NO_SLOT, HistData
from gputree.backends.contract.nodes import Segments
from gputree.backends.cpu.build import build
from gputree.backends.cpu.compiler import kernel, typed
from gputree.backends.cpu.pointers import clear, copy, pointer, stack
from gputree.backends.cpu.tally import (
    GROUP,
    MAX_BLOCK,
    TILE_ROWS,
    TILE_WORDS,
    Source,
    tile_at,
)
from gputree.backends.cpu.threads import Pieces, Work, claimed, locate, lock, run, unlock

MAX_PIECE_ROWS = 1 << 20
_LOCK, _STARTED = range(2)


def histograms(
    n_threads: int, data: HistData, segments: Segments, slots: np.ndarray, subtract_from: np.ndarray
) -> None:
    source, n_rows = Source.of(data), int(segments.length.sum())
    block = min(source.largest_block, source.row_bytes)
    n_blocks = -(-source.n_features // block)
    # Each further piece of a node costs a merge, so there are only enough to balance the threads.
    even_share = n_rows * n_blocks // (4 * n_threads) if n_threads > 1 else n_rows
    piece_tiles = max(source.n_stats, -(-even_share // TILE_ROWS))
    pieces = Pieces.of(segments, min(piece_tiles * TILE_ROWS, MAX_PIECE_ROWS))
    work = Work(
        n_threads,
        pieces.n_pieces * n_blocks,
        source.n_features * (n_rows + len(slots) * source.n_stats * N_BINS),
        TILE_WORDS + block // GROUP * source.group_cells + block * source.n_stats * N_BINS,
    )
    merges = np.zeros((len(slots), n_blocks, 2), np.int64)
    run(_histograms, work, source, pieces, block, typed(slots), typed(subtract_from), merges)


@kernel
def _histograms(
    tasks: np.ndarray,
    scratch: np.ndarray,
    source: Source,
    pieces: Pieces,
    block: int,
    slots: np.ndarray,
    subtract_from: np.ndarray,
    merges: np.ndarray,
) -> None:
    """A task is a block of features in a piece of a node."""
    data, n_blocks = pointer(source), merges.shape[1]
    tile, cells = tile_at(pointer(scratch)), pointer(scratch) + TILE_WORDS
    n_cells, feature_words = block // GROUP * data.group_cells, data.n_stats * N_BINS
    features = stack(MAX_BLOCK, np.int32)
    clear(cells, n_cells)
    for task in claimed(tasks):
        node, start, n_rows = locate(pointer(pieces), task // n_blocks)
        first = task % n_blocks * block
        n_features = min(block, data.n_features - first)
        for j in range(n_features):
            features[j] = first + j
        own = data.pool + (slots[node] * data.n_features + first) * feature_words
        shared, n_words = n_rows < pieces.length[node], n_features * feature_words
        built = cells + n_cells if shared else own
        build(data, data.rows + start, n_rows, features, n_features, tile, cells, built)

        merge = pointer(merges) + 2 * (node * n_blocks + task % n_blocks)
        lock(merge + _LOCK)
        if merge[_STARTED]:
            for word in range(n_words):
                own[word] += built[word]
        elif shared:
            copy(own, built, n_words)
        merge[_STARTED] = 1
        if subtract_from[node] != NO_SLOT:
            parent = data.pool + (subtract_from[node] * data.n_features + first) * feature_words
            for word in range(n_words):
                parent[word] -= built[word]
        unlock(merge + _LOCK)
