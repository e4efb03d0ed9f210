"""What a kernel set does. Arrays typed `np.ndarray` are on the host; `Array`s on the device."""

from collections.abc import Iterator
from typing import Literal, Protocol

import numpy as np

from gputree.backends.arrays import Array, Arrays
from gputree.backends.contract.bins import Binned, HistData
from gputree.backends.contract.nodes import Cuts, Pairs, Routing, Runs, Search, Segments, Spread
from gputree.backends.contract.packed import PackedTrees
from gputree.backends.contract.statistics import Layout, ScanRules, Targets


class Kernels(Protocol):
    """All kernel sets give the same results, bit for bit, row order within a segment aside."""

    arrays: Arrays
    n_threads: int
    pool_bytes: int  # the most memory that a fit's histograms should take

    @property
    def family(self) -> Literal["generic", "numba", "cuda"]: ...

    def direct_rows(self, layout: Layout, feature_share: float) -> int:
        """The node size up to which scanning rows beats keeping a histogram."""

    def sort_columns(self, block: Array) -> np.ndarray:
        """The columns of a float block, as the sorted rows of the result with NaN last."""

    def bin(self, block: Array, edges: np.ndarray, out: Binned, first_row: int) -> None:
        """Code each cell as the number of its feature's N_BINS `edges` that lie below it."""

    def total(self, targets: Targets) -> np.ndarray:
        """The statistics of all rows."""

    def histograms(
        self, data: HistData, segments: Segments, slots: np.ndarray, subtract_from: np.ndarray
    ) -> None:
        """Fill `slots` from the segments; take each from its `subtract_from` slot, if any."""

    def runs(
        self, data: HistData, segments: Segments, slots: np.ndarray, pairs: Pairs
    ) -> Iterator[tuple[np.ndarray, Runs]]:
        """The codes present in `pairs`, a chunk at a time, each with the positions of its pairs."""

    def score(
        self,
        data: HistData,
        segments: Segments,
        slots: np.ndarray,
        search: Search,
        rules: ScanRules,
    ) -> np.ndarray:
        """The best gain of each (node, tried feature). A node with NO_SLOT is read row by row."""

    def describe(
        self,
        data: HistData,
        segments: Segments,
        slots: np.ndarray,
        search: Search,
        rules: ScanRules,
    ) -> Cuts:
        """The cuts behind `score`, for one feature per node, which must allow a cut."""

    def partition(
        self, data: HistData, segments: Segments, destination: np.ndarray, routing: Routing
    ) -> Array:
        """Copy each segment to `destination`, outside all of them, left rows first; count those."""

    def spread(
        self,
        rows: Array,
        segments: Segments,
        y: Array,
        targets: Targets,
        centre: np.ndarray,
        scale: np.ndarray,
    ) -> Spread:
        """The spread of the float64 target `y` in each segment of `rows`."""

    def apply(self, block: Array, trees: PackedTrees) -> Array:
        """The node where each row stops in each tree, as int32 (rows, trees) into `trees`."""

    def add_values(self, block: Array, trees: PackedTrees, scores: Array) -> None:
        """Add those nodes' values to float64 `scores` (rows, outputs), in tree order."""
