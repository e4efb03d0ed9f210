"""Sending rows down trees. A tile of rows steps together, so that their loads overlap."""

import numpy as np

from gputree.backends.contract.packed import FEATURE, LEFT, MISSING, RIGHT, PackedTrees
from gputree.backends.cpu.compiler import inline, kernel, typed
from gputree.backends.cpu.lockstep import rewrite, walk_in_lockstep
from gputree.backends.cpu.pointers import Block, Pointer, byte_offset, cast, pointer, stack
from gputree.backends.cpu.stops import TASK_ROWS, Results, record
from gputree.backends.cpu.threads import Work, claimed, run
from gputree.backends.cpu.vectors import NARROW_LANES, compress, count_bits, load, mask_bits, store

TILE_ROWS = 128
CACHED_NODES = 1 << 15  # beyond this, a tile must have more rows to repay fetching each tree

# Rewriting trees for `lockstep` pays from this many walks, and this many for each node.
LOCKSTEP_WALKS = 1 << 17
LOCKSTEP_WALKS_PER_NODE = 8

_LIST_SIZE = TILE_ROWS + NARROW_LANES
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
    trees, (n_rows, n_features) = PackedTrees(*map(typed, trees, _DTYPES)), block.shape
    n_trees, n_tasks = len(trees.roots), -(-n_rows // TASK_ROWS)
    results = Results(nodes, scores, trees.value, n_trees, scores.shape[1], trees.value.shape[1])
    n_walks = n_rows * n_trees
    many = n_walks >= max(LOCKSTEP_WALKS, LOCKSTEP_WALKS_PER_NODE * len(trees.links))
    features_per_tree = 32 if len(trees.level_code) else 8  # whose keys cost one ordinary walk
    steps = rewrite(trees) if many and n_features < features_per_tree * n_trees else None
    if steps is None:
        # One kernel reads both types, so that once it is loaded no small table waits for another.
        corner, *layout = Block.of(block)
        matrix, wide = Block(corner.view(np.float32), *layout), block.itemsize == 8
        run(_traverse, Work(n_threads, n_tasks, 40 * n_walks), matrix, wide, trees, results)
    else:
        tile_rows = TILE_ROWS if len(trees.links) <= CACHED_NODES else TASK_ROWS
        nanoseconds = 2 * n_rows * int(steps.depths.sum())
        work = Work(n_threads, n_tasks, nanoseconds, len(steps.sources) * tile_rows)
        run(walk_in_lockstep, work, Block.of(block), steps, tile_rows, results)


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
def _link(trees: PackedTrees, node: int, row: Pointer, step: int, wide: bool) -> int:
    links, threshold = trees.links + 4 * node, trees.threshold[node]
    cell = byte_offset(row, links[FEATURE] * step)
    value = cast(cell, np.float64)[0] if wide else np.float64(cell[0])
    if threshold != threshold and value == value:
        return _level_link(trees, node, int(value))
    return links[RIGHT * (value > threshold) + MISSING * (value != value)]


@inline
def _descend(trees: PackedTrees, root: int, tile: Block, wide: bool, stops: Pointer) -> None:
    """Write `~node` for where each row stops. `wide` cells are float64."""
    walking, at = stack(_LIST_SIZE, np.int32), stack(_LIST_SIZE, np.int32)
    for row in range(tile.n_rows):
        walking[row], at[row] = row, root
    n_walking = tile.n_rows
    while n_walking > 1:
        for i in range(n_walking):
            cells = byte_offset(tile.corner, walking[i] * tile.row_bytes)
            at[i] = stops[walking[i]] = _link(trees, at[i], cells, tile.column_bytes, wide)
        for i in range(NARROW_LANES):
            at[n_walking + i] = -1
        n_going_on = 0
        for i in range(0, n_walking, NARROW_LANES):
            rows, links = load(walking + i, NARROW_LANES), load(at + i, NARROW_LANES)
            going_on = mask_bits(links >= 0)
            store(walking + n_going_on, compress(rows, going_on))
            store(at + n_going_on, compress(links, going_on))
            n_going_on += count_bits(going_on)
        n_walking = n_going_on
    if n_walking:  # the last row, or a lone one, needs no list
        node, cells = at[0], byte_offset(tile.corner, walking[0] * tile.row_bytes)
        while node >= 0:
            node = _link(trees, node, cells, tile.column_bytes, wide)
        stops[walking[0]] = node


@kernel
def _traverse(
    tasks: np.ndarray,
    scratch: np.ndarray,
    matrix: Block,
    wide: bool,
    packed: PackedTrees,
    out: Results,
) -> None:
    block, trees, stops = pointer(matrix), pointer(packed), stack(TILE_ROWS, np.int32)
    for task in claimed(tasks):
        for first in range(task * TASK_ROWS, min((task + 1) * TASK_ROWS, block.n_rows), TILE_ROWS):
            corner = byte_offset(block.corner, first * block.row_bytes)
            n_rows = min(TILE_ROWS, block.n_rows - first)
            tile = Block(corner, n_rows, block.n_columns, block.row_bytes, block.column_bytes)
            for tree in range(out.n_trees):
                _descend(trees, trees.roots[tree], tile, wide, stops)
                record(pointer(out), tree, first, n_rows, stops)
