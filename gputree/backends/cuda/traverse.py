"""Launches traverse.cu."""

from typing import Any

from gputree.backends.arrays import Array
from gputree.backends.cuda.launch import THREADS, block_arguments, ceil_div
from gputree.backends.cuda.runtime import DEFAULT_SHARED_BYTES, CudaRuntime
from gputree.backends.packed import PackedTrees

COPYING_THREADS = 128
COLUMNS_PER_TREE = 4  # a row is worth copying from one tree for this many columns


def apply(runtime: CudaRuntime, block: Array, trees: PackedTrees) -> Array:
    stops = runtime.empty((block.shape[0], trees.roots.shape[0]), runtime.xp.int32)
    _traverse(runtime, "apply", block, trees, stops)
    return stops


def add_values(runtime: CudaRuntime, block: Array, trees: PackedTrees, scores: Array) -> None:
    values = trees.value, trees.value.shape[1]
    _traverse(
        runtime, "add_values", block, trees, *values, *runtime.strided(scores), scores.shape[1]
    )


def _traverse(
    runtime: CudaRuntime, kernel: str, block: Array, trees: PackedTrees, *more_arguments: Any
) -> None:
    (n_rows, n_columns), n_trees = block.shape, trees.roots.shape[0]
    if not n_rows:
        return
    shared_bytes = COPYING_THREADS * n_columns * (4 if block.dtype == runtime.xp.float32 else 8)
    copies = n_trees * COLUMNS_PER_TREE >= n_columns and shared_bytes <= DEFAULT_SHARED_BYTES
    threads = COPYING_THREADS if copies else THREADS
    arguments = (
        *block_arguments(runtime, block),
        n_columns * copies,
        *(n_trees, trees.roots, trees.links, trees.threshold),
        *(trees.level_start, trees.level_code, trees.level_link),
        *more_arguments,
    )
    grid = (ceil_div(n_rows, threads),)
    runtime.launch("traverse.cu", kernel, grid, threads, arguments, shared_bytes * copies)
