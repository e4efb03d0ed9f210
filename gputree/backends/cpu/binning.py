"""Sorting the columns of a sample, and coding cells by their bin."""

import numpy as np

from gputree.backends.contract.bins import FEATURES_PER_WORD, MISSING_BIN, N_BINS, Binned
from gputree.backends.cpu.compiler import inline, kernel
from gputree.backends.cpu.pointers import (
    Block,
    Pointer,
    byte_offset,
    cast,
    clear,
    copy,
    pointer,
    stack,
)
from gputree.backends.cpu.threads import Work, claimed, run, share
from gputree.backends.cpu.vectors import count_bits, load, mask_bits

FAN = 16  # a search compares with 16 pivots at once, then with the 16 edges below one pivot
HALF_FAN = FAN // 2
TILE_ROWS = 256
TASK_ROWS = 8 * TILE_ROWS
SORTED_AT_ONCE = 1 << 18
_WORD_CODES = FEATURES_PER_WORD * TILE_ROWS


def sort_columns(n_threads: int, block: np.ndarray) -> np.ndarray:
    columns = np.empty(block.shape[::-1], block.dtype)
    work = Work(n_threads, -(-len(block) // TASK_ROWS), block.size)
    run(_transpose, work, Block.of(block), columns)
    step = max(1, SORTED_AT_ONCE // max(len(block), 1))
    firsts = iter(range(0, len(columns), step))

    def sort_some() -> None:
        for first in firsts:
            columns[first : first + step].sort()

    share(sort_some, min(n_threads, -(-len(columns) // step)))
    return columns


def bin_block(
    n_threads: int, block: np.ndarray, edges: np.ndarray, out: Binned, first_row: int
) -> None:
    # A float32 is above an edge exactly when it is above that edge rounded down.
    with np.errstate(over="ignore", under="ignore"):
        narrow = edges.astype(block.dtype, order="C")
        np.nextafter(narrow, -np.inf, out=narrow, where=narrow > edges)
    pivots = narrow[:, FAN - 1 :: FAN].copy()
    pivots[:, -1] = np.inf
    work = Work(n_threads, -(-len(block) // TASK_ROWS), 2 * block.size)
    run(_bin, work, Block.of(block), pivots, narrow, out.by_row, out.by_column, int(first_row))


@kernel
def _transpose(tasks: np.ndarray, scratch: np.ndarray, matrix: Block, columns: np.ndarray) -> None:
    block = pointer(matrix)
    for task in claimed(tasks):
        for first in range(task * TASK_ROWS, min((task + 1) * TASK_ROWS, block.n_rows), TILE_ROWS):
            for feature in range(block.n_columns):
                values = byte_offset(block.corner, feature * block.column_bytes)
                column = pointer(columns) + feature * block.n_rows
                for row in range(first, min(first + TILE_ROWS, block.n_rows)):
                    column[row] = byte_offset(values, row * block.row_bytes)[0]


@inline
def _count_below(edges: Pointer, value: float) -> int:
    """Of FAN edges. Comparing them in two halves spares the shuffles that would pack the mask."""
    low, high = load(edges, HALF_FAN) < value, load(edges + HALF_FAN, HALF_FAN) < value
    return count_bits(mask_bits(low)) + count_bits(mask_bits(high))


@inline
def _write_words(codes: Pointer, n_rows: int, words: Pointer, words_per_row: int) -> None:
    """From a tile's codes for the features of one word, feature by feature."""
    interleaved = stack(_WORD_CODES, np.uint8)
    for i in range(n_rows):
        word = interleaved + FEATURES_PER_WORD * i
        word[0], word[1] = codes[i], codes[TILE_ROWS + i]
        word[2], word[3] = codes[2 * TILE_ROWS + i], codes[3 * TILE_ROWS + i]
    for i in range(n_rows):
        words[i * words_per_row] = cast(interleaved, np.uint32)[i]


@kernel
def _bin(
    tasks: np.ndarray,
    scratch: np.ndarray,
    matrix: Block,
    all_pivots: np.ndarray,
    all_edges: np.ndarray,
    by_row: np.ndarray,
    by_column: np.ndarray,
    first_row: int,
) -> None:
    block, n_words = pointer(matrix), by_row.shape[1] // FEATURES_PER_WORD
    codes = stack(_WORD_CODES, np.uint8)
    for task in claimed(tasks):
        for first in range(task * TASK_ROWS, min((task + 1) * TASK_ROWS, block.n_rows), TILE_ROWS):
            n_rows, row = min(TILE_ROWS, block.n_rows - first), first_row + first
            for feature in range(n_words * FEATURES_PER_WORD):
                own = codes + feature % FEATURES_PER_WORD * TILE_ROWS
                if feature < block.n_columns:
                    place = first * block.row_bytes + feature * block.column_bytes
                    values = byte_offset(block.corner, place)
                    pivots = pointer(all_pivots) + feature * FAN
                    edges = pointer(all_edges) + feature * N_BINS
                    for i in range(n_rows):
                        value = byte_offset(values, i * block.row_bytes)[0]
                        own[i] = FAN * _count_below(pivots, value)
                    for i in range(n_rows):
                        value = byte_offset(values, i * block.row_bytes)[0]
                        code = own[i] + _count_below(edges + own[i], value)
                        own[i] = code | MISSING_BIN * (value != value)
                    copy(pointer(by_column) + (feature * by_column.shape[1] + row), own, n_rows)
                else:
                    clear(own, n_rows)
                if (feature + 1) % FEATURES_PER_WORD == 0:
                    word = row * n_words + feature // FEATURES_PER_WORD
                    _write_words(codes, n_rows, cast(pointer(by_row), np.uint32) + word, n_words)
