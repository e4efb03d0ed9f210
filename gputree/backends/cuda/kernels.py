"""The fused CUDA kernel set."""

from functools import cached_property

import numpy as np

from gputree.backends.arrays import Array
from gputree.backends.contract.bins import Binned, HistData
from gputree.backends.contract.nodes import Cuts, Routing, Search, Segments, Spread
from gputree.backends.contract.packed import PackedTrees
from gputree.backends.contract.statistics import Layout, ScanRules, Targets
from gputree.backends.cuda import histogram, node_rows, scan, traverse
from gputree.backends.cuda.runtime import CudaRuntime
from gputree.backends.generic.kernels import GenericKernels

MAX_POOL_BYTES = 4 << 30
DIRECT_ROWS = 256


class CudaKernels(GenericKernels):
    """See `gputree.backends.contract.kernels.Kernels`."""

    family = "cuda"
    arrays: CudaRuntime

    @cached_property
    def pool_bytes(self) -> int:  # type: ignore[override]
        return min(self.arrays.free_bytes() // 8, MAX_POOL_BYTES)

    def direct_rows(self, layout: Layout, feature_share: float) -> int:
        return int(DIRECT_ROWS / feature_share)

    def sort_columns(self, block: Array) -> np.ndarray:
        return np.ascontiguousarray(self.arrays.get(self.arrays.xp.sort(block.T, axis=1)))

    def bin(self, block: Array, edges: np.ndarray, out: Binned, first_row: int) -> None:
        histogram.bin_block(self.arrays, block, edges, out, first_row)

    def total(self, targets: Targets) -> np.ndarray:
        return node_rows.total(self.arrays, targets)

    def histograms(
        self, data: HistData, segments: Segments, slots: np.ndarray, subtract_from: np.ndarray
    ) -> None:
        histogram.build_histograms(self.arrays, data, segments, slots, subtract_from)

    def score(
        self,
        data: HistData,
        segments: Segments,
        slots: np.ndarray,
        search: Search,
        rules: ScanRules,
    ) -> np.ndarray:
        return scan.score(self.arrays, data, segments, slots, search, rules)

    def describe(
        self,
        data: HistData,
        segments: Segments,
        slots: np.ndarray,
        search: Search,
        rules: ScanRules,
    ) -> Cuts:
        return scan.describe(self.arrays, data, segments, slots, search, rules)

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
        return traverse.apply(self.arrays, block, trees)

    def add_values(self, block: Array, trees: PackedTrees, scores: Array) -> None:
        traverse.add_values(self.arrays, block, trees, scores)
