"""The fused, threaded kernel set for CPUs."""

import numpy as np

from gputree.backends.arrays import HOST, Array
from gputree.backends.contract.bins import Binned, HistData
from gputree.backends.contract.nodes import Cuts, Routing, Search, Segments, Spread
from gputree.backends.contract.packed import PackedTrees
from gputree.backends.contract.statistics import Layout, ScanRules, Targets
from gputree.backends.cpu import binning, histogram, node_rows, scan, traverse
from gputree.backends.generic.kernels import GenericKernels


class CpuKernels(GenericKernels):
    """Any number of threads may call one set at once."""

    family = "numba"

    def __init__(self, n_threads: int) -> None:
        super().__init__(HOST)
        self.n_threads = int(n_threads)

    @staticmethod
    def traversal_is_loaded() -> bool:
        """Whether this process has already compiled or loaded a traversal kernel."""
        return traverse.is_loaded()

    def direct_rows(self, layout: Layout, feature_share: float) -> int:
        # A kept histogram covers all features, but spares reading the larger child.
        return 1 << 31 if feature_share < 0.1 else 512 * max(2, layout.n_classes)

    def sort_columns(self, block: Array) -> np.ndarray:
        return binning.sort_columns(self.n_threads, block)

    def bin(self, block: Array, edges: np.ndarray, out: Binned, first_row: int) -> None:
        binning.bin_block(self.n_threads, block, edges, out, first_row)

    def total(self, targets: Targets) -> np.ndarray:
        return node_rows.total(targets)

    def histograms(
        self, data: HistData, segments: Segments, slots: np.ndarray, subtract_from: np.ndarray
    ) -> None:
        histogram.histograms(self.n_threads, data, segments, slots, subtract_from)

    def score(
        self,
        data: HistData,
        segments: Segments,
        slots: np.ndarray,
        search: Search,
        rules: ScanRules,
    ) -> np.ndarray:
        return scan.score(self.n_threads, data, segments, slots, search, rules)

    def describe(
        self,
        data: HistData,
        segments: Segments,
        slots: np.ndarray,
        search: Search,
        rules: ScanRules,
    ) -> Cuts:
        return scan.describe(self.n_threads, data, segments, slots, search, rules)

    def partition(
        self, data: HistData, segments: Segments, destination: np.ndarray, routing: Routing
    ) -> Array:
        return node_rows.partition(self.n_threads, data, segments, destination, routing)

    def spread(
        self,
        rows: Array,
        segments: Segments,
        y: Array,
        targets: Targets,
        centre: np.ndarray,
        scale: np.ndarray,
    ) -> Spread:
        return node_rows.spread(self.n_threads, rows, segments, y, targets, centre, scale)

    def apply(self, block: Array, trees: PackedTrees) -> Array:
        return traverse.apply(self.n_threads, block, trees)

    def add_values(self, block: Array, trees: PackedTrees, scores: Array) -> None:
        traverse.add_values(self.n_threads, block, trees, scores)
