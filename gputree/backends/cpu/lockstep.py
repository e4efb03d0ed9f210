"""Traversal for many rows and many steps, at a few instructions a step.

Once per call, the trees are rewritten so that a step has no special case; and once per tile of
rows, the cells become integer keys. A leaf steps to itself, so eight rows walk side by side.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.contract.packed import FEATURE, LEFT, MISSING, RIGHT, PackedTrees
from gputree.backends.cpu.compiler import inline, kernel
from gputree.backends.cpu.pointers import Block, Pointer, byte_offset, pointer, stack
from gputree.backends.cpu.stops import TASK_ROWS, Results, record
from gputree.backends.cpu.threads import claimed
from gputree.backends.cpu.vectors import load, reinterpret, store, where
from gputree.model.ragged import offsets

ABREAST = 8  # keys are laid out as (rows / ABREAST, key columns, ABREAST)
MAX_LEVEL_KEY = 511
LOWEST, HIGHEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max

# The kinds of key column. A numeric feature gets one for each way that its missing values go.
MISSING_LOW, MISSING_HIGH, LEVELS = range(3)
N_KINDS = 3


class Steps(NamedTuple):
    """With the key at `column`, go to `child + (key > limit) + branches[table + key's low bits]`.

    A number's key is its bits, flipped below zero so that keys compare as numbers do. A level's
    key is its code plus 1, up to `top_key`; 0 stands for a missing one.
    """

    roots: Pointer
    depths: Pointer
    column: Pointer  # per node, like the next three
    limit: Pointer
    child: Pointer
    table: Pointer
    branches: Pointer  # zeros for the numeric tests, then a stretch for each categorical one
    sources: Pointer  # per key column: feature * N_KINDS + kind
    top_key: Pointer  # per key column


def rewrite(trees: PackedTrees) -> Steps | None:
    """None if a row can stop at an inner node, or if a test has too many levels."""
    nodes, n_levels = np.arange(len(trees.links)), np.diff(trees.level_start)
    left, right, missing = (_target(trees.links[:, side]) for side in (LEFT, RIGHT, MISSING))
    categorical, owner = np.isnan(trees.threshold), nodes.repeat(n_levels)
    is_leaf, listed = right == nodes, _target(trees.level_link)
    child = np.where(categorical, right, left)
    stops_inside = (((missing == nodes) | (left == nodes)) & ~is_leaf).any()
    if stops_inside or (listed == owner).any() or (trees.level_code + 2 > MAX_LEVEL_KEY).any():
        return None

    kind = np.where(categorical, LEVELS, missing != left)
    source = trees.links[:, FEATURE] * N_KINDS + kind
    used = np.bincount(source) > 0
    column = used.cumsum()[source] - 1
    top_key = np.ones(np.count_nonzero(used), np.int64)
    np.maximum.at(top_key, column[owner], trees.level_code + 2)
    sizes = (top_key[column] + 1) * categorical
    table = (offsets(sizes)[:-1] + MAX_LEVEL_KEY + 1) * categorical
    branches = np.zeros(MAX_LEVEL_KEY + 1 + sizes.sum(), np.uint16)
    branches[MAX_LEVEL_KEY + 1 :] = (left - child).astype(np.uint16).repeat(sizes)
    branches[table[categorical]] = (missing - child)[categorical]
    branches[table[owner] + trees.level_code + 1] = listed - child[owner]

    bits = (trees.threshold + 0.0).view(np.int64)
    limit = np.where(categorical | is_leaf, HIGHEST, np.where(bits < 0, bits ^ HIGHEST, bits))
    return Steps(
        trees.roots.astype(np.int64),
        _depths(trees.roots, child, is_leaf),
        (column * ABREAST).astype(np.uint32),
        limit,
        child.astype(np.uint32),
        table,
        branches,
        np.flatnonzero(used),
        top_key,
    )


def _target(link: np.ndarray) -> np.ndarray:
    return np.maximum(link, ~link)


def _depths(roots: np.ndarray, child: np.ndarray, is_leaf: np.ndarray) -> np.ndarray:
    """Nodes are in breadth-first order, so the next layer starts at the next first child."""
    n_nodes = len(child)
    next_child = np.minimum.accumulate(np.where(is_leaf, n_nodes, child)[::-1])[::-1]
    layer, ends, depths = roots, np.append(roots[1:], n_nodes), np.zeros(len(roots), np.int64)
    while (deeper := next_child[layer] < ends).any():
        layer, depths = np.where(deeper, next_child[layer], layer), depths + deeper
    return depths


@inline
def _write_keys(block: Block, steps: Steps, n_columns: int, first_row: int, keys: Pointer) -> None:
    """For ABREAST rows. The block's last row stands in for those beyond it."""
    wide, places = stack(ABREAST, np.float64), stack(ABREAST, np.int64)
    for lane in range(ABREAST):
        places[lane] = min(first_row + lane, block.n_rows - 1) * block.row_bytes
    for column in range(n_columns):
        feature, kind = steps.sources[column] // N_KINDS, steps.sources[column] % N_KINDS
        values = byte_offset(block.corner, feature * block.column_bytes)
        own, top = keys + column * ABREAST, steps.top_key[column]
        for lane in range(ABREAST):
            wide[lane] = byte_offset(values, places[lane])[0]
        if kind == LEVELS:
            for lane in range(ABREAST):
                value = wide[lane]
                own[lane] = 0 if value != value else int(value) + 1 if 0 <= value < top else top
        else:
            numbers = load(wide, ABREAST)
            bits = reinterpret(numbers, np.int64)
            ordered = where(bits < 0, bits ^ HIGHEST, bits)
            store(
                own, where(numbers == numbers, ordered, LOWEST if kind == MISSING_LOW else HIGHEST)
            )


@inline
def _step(steps: Steps, has_levels: bool, keys: Pointer, node: int) -> int:
    key = keys[steps.column[node]]
    following = np.int64(steps.child[node]) + (key > steps.limit[node])
    if has_levels:
        following += steps.branches[steps.table[node] + (key & MAX_LEVEL_KEY)]
    return following  # type: ignore[return-value]


@inline
def _walk(steps: Steps, has_levels: bool, tree: int, keys: Pointer, stops: Pointer) -> None:
    at, before = stack(ABREAST, np.int64), -1
    for lane in range(ABREAST):
        at[lane] = steps.roots[tree]
    for _ in range(steps.depths[tree]):
        progress = 0  # a child's number is above its parent's
        for lane in range(ABREAST):
            at[lane] = _step(steps, has_levels, keys + lane, at[lane])
            progress += at[lane]
        if progress == before:
            break
        before = progress
    for lane in range(ABREAST):
        stops[lane] = ~at[lane]


@kernel
def walk_in_lockstep(
    tasks: np.ndarray,
    scratch: np.ndarray,
    matrix: Block,
    rewritten: Steps,
    tile_rows: int,
    out: Results,
) -> None:
    block, steps, results = pointer(matrix), pointer(rewritten), pointer(out)
    keys, stops, n_columns = pointer(scratch), stack(TASK_ROWS, np.int32), len(rewritten.sources)
    for task in claimed(tasks):
        end = min((task + 1) * TASK_ROWS, block.n_rows)
        for first in range(task * TASK_ROWS, end, tile_rows):
            n_rows = min(tile_rows, end - first)
            for row in range(0, n_rows, ABREAST):
                _write_keys(block, steps, n_columns, first + row, keys + row * n_columns)
            for tree in range(results.n_trees):
                for row in range(0, n_rows, ABREAST):
                    if len(rewritten.branches) > MAX_LEVEL_KEY + 1:
                        _walk(steps, True, tree, keys + row * n_columns, stops + row)
                    else:
                        _walk(steps, False, tree, keys + row * n_columns, stops + row)
                record(results, tree, first, n_rows, stops)
