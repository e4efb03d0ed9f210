"""Sorting the columns of a sample, and coding cells by their bin."""

import numpy as np

from gputree.backends.cpu.compiler import kernel
from gputree.backends.cpu.pointers import Block, byte_offset, pointer
from gputree.backends.cpu.threads import Work, claimed, run, share
from gputree.backends.cpu.vectors import count_bits, load, mask_bits
from gputree.backends.protocol import MISSING_BIN, N_BINS, Binned

FAN = 16  # a search compares with 16 pivots at once, then with the 16 edges below one pivot
TILE_ROWS = 256
TASK_ROWS = 8 * TILE_ROWS
SORTED_AT_ONCE = 1 << 18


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
    block, row_bytes = pointer(matrix), by_row.shape[1]
    for task in claimed(tasks):
        for first in range(task * TASK_ROWS, min((task + 1) * TASK_ROWS, block.n_rows), TILE_ROWS):
            n_rows = min(TILE_ROWS, block.n_rows - first)
            tile = byte_offset(block.corner, first * block.row_bytes)
            rows = pointer(by_row) + (first_row + first) * row_bytes
            for feature in range(block.n_columns):
                values = byte_offset(tile, feature * block.column_bytes)
                pivots = load(pointer(all_pivots) + feature * FAN, FAN)
                edges = pointer(all_edges) + feature * N_BINS
                column = pointer(by_column) + (feature * by_column.shape[1] + first_row + first)
                for i in range(n_rows):
                    value = byte_offset(values, i * block.row_bytes)[0]
                    code = FAN * count_bits(mask_bits(pivots < value))
                    code += count_bits(mask_bits(load(edges + code, FAN) < value))
                    column[i] = rows[i * row_bytes + feature] = code | MISSING_BIN * (
                        value != value
                    )
            for padding in range(block.n_columns, row_bytes):
                for i in range(n_rows):
                    rows[i * row_bytes + padding] = 0
