"""The complete kernel set in array-API code, and the oracle for the fused ones."""

from typing import Literal

import numpy as np

from gputree.backends.arrays import HOST, Array, Arrays
from gputree.backends.contract.bins import Binned, HistData
from gputree.backends.contract.nodes import (
    Cuts,
    Pairs,
    Routing,
    RunChunks,
    Runs,
    Search,
    Segments,
    Spread,
)
from gputree.backends.contract.packed import PackedTrees
from gputree.backends.contract.statistics import Layout, ScanRules, Targets
from gputree.backends.generic import histogram, node_rows, traverse
from gputree.backends.generic.runs import CHUNK_CELLS, tally
from gputree.backends.generic.scan import Scan, describe_runs


class GenericKernels:
    """See `gputree.backends.contract.kernels.Kernels`."""

    family: Literal["generic", "numba", "cuda"] = "generic"
    n_threads = 1
    pool_bytes = 128 << 20

    def __init__(self, arrays: Arrays = HOST) -> None:
        self.arrays = arrays
        # A GPU wants few large operations, and a CPU ones that stay in its cache.
        self.chunk_cells = CHUNK_CELLS if arrays.name == "cpu" else CHUNK_CELLS << 6

    def direct_rows(self, layout: Layout, feature_share: float) -> int:
        return int(64 / feature_share)

    def sort_columns(self, block: Array) -> np.ndarray:
        return np.sort(np.ascontiguousarray(self.arrays.get(block).T))

    def bin(self, block: Array, edges: np.ndarray, out: Binned, first_row: int) -> None:
        histogram.bin_block(self.arrays, block, edges, out, first_row)

    def total(self, targets: Targets) -> np.ndarray:
        arrays, xp = self.arrays, self.arrays.xp
        if targets.labels is None and targets.amounts is not None:
            sums = [xp.sum(targets.amounts[:, j]) for j in range(targets.layout.n_amounts)]
            return np.append(arrays.get(xp.stack(sums)), targets.amounts.shape[0])
        return arrays.get(tally(arrays, targets, xp.zeros_like(targets.labels), 1))[:, 0]

    def histograms(
        self, data: HistData, segments: Segments, slots: np.ndarray, subtract_from: np.ndarray
    ) -> None:
        histogram.build_histograms(
            self.arrays, data, segments, slots, subtract_from, self.chunk_cells
        )

    def runs(
        self, data: HistData, segments: Segments, slots: np.ndarray, pairs: Pairs
    ) -> RunChunks:
        return histogram.histogram_runs(self.arrays, data, segments, slots, pairs, self.chunk_cells)

    def score(
        self,
        data: HistData,
        segments: Segments,
        slots: np.ndarray,
        search: Search,
        rules: ScanRules,
    ) -> np.ndarray:
        chunks = self.runs(data, segments, slots, Pairs.of(search))
        return score_runs(self.arrays, chunks, search, rules)

    def describe(
        self,
        data: HistData,
        segments: Segments,
        slots: np.ndarray,
        search: Search,
        rules: ScanRules,
    ) -> Cuts:
        chunks = self.runs(data, segments, slots, Pairs.of(search))
        return describe_runs(joined_on_host(self.arrays, chunks), search, rules)

    def partition(
        self, data: HistData, segments: Segments, destination: np.ndarray, routing: Routing
    ) -> Array:
        return node_rows.partition(self.arrays, data, segments, destination, routing)

    def spread(
        self,
        rows: Array,
        segments: Segments,
        y: Array,
        targets: Targets,
        centre: np.ndarray,
        scale: np.ndarray,
    ) -> Spread:
        return node_rows.spread(self.arrays, rows, segments, y, targets, centre, scale)

    def apply(self, block: Array, trees: PackedTrees) -> Array:
        stops = traverse.Walker(self.arrays, block, trees).stops(trees.roots)
        return self.arrays.xp.astype(stops, self.arrays.xp.int32)

    def add_values(self, block: Array, trees: PackedTrees, scores: Array) -> None:
        traverse.add_values(self.arrays, block, trees, scores, self.chunk_cells)


def score_runs(arrays: Arrays, chunks: RunChunks, search: Search, rules: ScanRules) -> np.ndarray:
    pairs = Pairs.of(search)
    gains = np.empty(len(pairs.node))
    for chosen, runs in chunks:
        gains[chosen] = arrays.get(
            Scan(arrays, runs, pairs.take(chosen), search, rules).best_gains()
        )
    return gains.reshape(search.shape)


def joined_on_host(arrays: Arrays, chunks: RunChunks) -> Runs:
    parts = []
    for chosen, runs in chunks:
        pair, *rest = map(arrays.get, runs)
        parts.append((chosen[pair], *rest))
    joined = [np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)]
    order = np.argsort(joined[0], kind="stable")
    return Runs(*(field[..., order] for field in joined))
