"""Sending rows down trees. A tile of rows steps together, so that their loads overlap."""

import numpy as np

from gputree.backends.cpu.compiler import frozen, inline, kernel
from gputree.backends.cpu.pointers import Block, Pointer, byte_offset, pointer, stack
from gputree.backends.cpu.threads import Work, claimed, run
from gputree.backends.packed import FEATURE, LEFT, MISSING, RIGHT, PackedTrees

TILE_ROWS = 128
TASK_ROWS = 16 * TILE_ROWS

_DTYPES = PackedTrees(np.int32, np.int32, np.float64, np.int64, np.int32, np.int32, np.float64)
_NO_NODES, _NO_SCORES = np.empty((0, 0), np.int32), np.empty((0, 0))


def apply(n_threads: int, block: np.ndarray, trees: PackedTrees) -> np.ndarray:
    nodes = np.empty((len(block), len(trees.roots)), np.int32)
    _run(n_threads, block, trees, nodes, _NO_SCORES)
    return nodes


def add_values(n_threads: int, block: np.ndarray, trees: PackedTrees, scores: np.ndarray) -> None:
    packed = np.ascontiguousarray(scores)
    _run(n_threads, block, trees, _NO_NODES, packed)
    if packed is not scores:
        scores[...] = packed


def is_loaded() -> bool:
    return bool(_traverse.overloads)


def _run(
    n_threads: int, block: np.ndarray, trees: PackedTrees, nodes: np.ndarray, scores: np.ndarray
) -> None:
    work = Work(n_threads, -(-len(block) // TASK_ROWS), 15 * len(block) * len(trees.roots))
    run(_traverse, work, Block.of(block), PackedTrees(*map(frozen, trees, _DTYPES)), nodes, scores)


@inline
def _level_link(trees: PackedTrees, node: int, code: int) -> int:
    level = trees.level_start[node]
    n_levels = trees.level_start[node + 1] - level
    if n_levels == 0:
        return trees.links[4 * node + LEFT]
    while n_levels > 1:
        half = n_levels >> 1
        level += half * (trees.level_code[level + half] <= code)
        n_levels -= half
    listed = trees.level_code[level] == code
    return trees.level_link[level] if listed else trees.links[4 * node + LEFT]


@inline
def _descend(trees: PackedTrees, root: int, has_levels: bool, tile: Block, stops: Pointer) -> None:
    """Write `~node` for the node where each row of the tile stops."""
    walking, at = stack(TILE_ROWS, np.int64), stack(TILE_ROWS, np.int64)
    for row in range(tile.n_rows):
        walking[row], at[row] = row, root
    n_walking = tile.n_rows
    while n_walking:
        n_going_on = 0
        for i in range(n_walking):
            row, node = walking[i], at[i]
            links, threshold = trees.links + 4 * node, trees.threshold[node]
            place = row * tile.row_bytes + links[FEATURE] * tile.column_bytes
            value = np.float64(byte_offset(tile.corner, place)[0])
            link = links[RIGHT * (value > threshold) + MISSING * (value != value)]
            if has_levels and threshold != threshold and value == value:
                link = _level_link(trees, node, int(value))
            stops[row] = link
            walking[n_going_on], at[n_going_on] = row, link
            n_going_on += link >= 0
        n_walking = n_going_on


@kernel
def _traverse(
    tasks: np.ndarray,
    scratch: np.ndarray,
    matrix: Block,
    packed: PackedTrees,
    nodes: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill `nodes` or add to `scores`, whichever is not empty."""
    block, trees, stops = pointer(matrix), pointer(packed), stack(TILE_ROWS, np.int32)
    n_trees, width, n_outputs = len(packed.roots), packed.value.shape[1], scores.shape[1]
    for task in claimed(tasks):
        for first in range(task * TASK_ROWS, min((task + 1) * TASK_ROWS, block.n_rows), TILE_ROWS):
            corner = byte_offset(block.corner, first * block.row_bytes)
            n_rows = min(TILE_ROWS, block.n_rows - first)
            tile = Block(corner, n_rows, block.n_columns, block.row_bytes, block.column_bytes)
            for tree in range(n_trees):
                if len(packed.level_code):
                    _descend(trees, trees.roots[tree], True, tile, stops)
                else:
                    _descend(trees, trees.roots[tree], False, tile, stops)
                for row in range(n_rows if len(nodes) else 0):
                    pointer(nodes)[(first + row) * n_trees + tree] = ~stops[row]
                for k in range(width if len(scores) else 0):
                    sums = pointer(scores) + (first * n_outputs + tree * width % n_outputs + k)
                    for row in range(n_rows):
                        sums[row * n_outputs] += trees.value[~stops[row] * width + k]
