"""What a kernel set does. Arrays typed `np.ndarray` are on the host; `Array`s on the device."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import numpy as np

from gputree.backends.arrays import Array, Arrays
from gputree.backends.packed import PackedTrees
from gputree.backends.statistics import Layout, ScanRules, Targets

if TYPE_CHECKING:
    from gputree.backends.generic.runs import Runs
    from gputree.backends.generic.scan import Pairs

N_BINS = 256
MISSING_BIN = 255
FEATURES_PER_WORD = 4
NO_SLOT = -1
ABSENT = -1  # in place of a code or a branch that no row of the node has


@dataclass
class Binned:
    """One byte per cell, twice: histograms read whole rows, and partitions one column."""

    by_row: Array  # uint8 (rows, features rounded up to whole 32-bit words)
    by_column: Array  # uint8 (features, rows)

    @classmethod
    def empty(cls, arrays: Arrays, n_rows: int, n_features: int) -> "Binned":
        padded = -(-n_features // FEATURES_PER_WORD) * FEATURES_PER_WORD
        byte = arrays.xp.uint8
        return cls(arrays.empty((n_rows, padded), byte), arrays.empty((n_features, n_rows), byte))

    @property
    def n_features(self) -> int:
        return self.by_column.shape[0]


@dataclass
class HistData:
    """Everything that the histogram kernels keep on the device."""

    binned: Binned
    targets: Targets
    rows: Array  # int32 row numbers; each node owns a segment
    pool: Array  # int64 (slots, features, statistics, N_BINS)


class Segments(NamedTuple):
    start: np.ndarray  # int64
    length: np.ndarray  # int64


class Search(NamedTuple):
    """Nodes whose cuts are wanted, and the features to try."""

    totals: np.ndarray  # int64 (nodes, statistics)
    features: np.ndarray  # int32 (nodes, tried), or (1, tried) when all nodes try the same
    bounds: np.ndarray | None = None  # float64 (nodes, 2) on leaf values, with `monotone`

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.totals), self.features.shape[1]


class Cuts(NamedTuple):
    """Each node's best binary cut on one feature."""

    low: np.ndarray  # numeric: the highest code that goes left
    high: np.ndarray  # numeric: the lowest code that goes right, or ABSENT if only missing ones do
    missing_branch: np.ndarray  # 0, 1 or ABSENT
    left: np.ndarray  # int64 (nodes, statistics) of the left child
    n_levels: np.ndarray  # categorical: how many levels the node holds; otherwise 0
    level_code: np.ndarray  # those levels, node by node, ascending
    level_branch: np.ndarray


class Routing(NamedTuple):
    """The branch that each row of some nodes takes, by the code of one feature."""

    feature: np.ndarray
    low: np.ndarray  # numeric: codes up to here take branch 0; ABSENT for a categorical test
    missing_branch: np.ndarray
    level_start: np.ndarray  # (nodes + 1,) into the next two, which list every level in the node
    level_code: np.ndarray
    level_branch: np.ndarray


class Spread(NamedTuple):
    """How a numeric target varies within nodes."""

    lowest: np.ndarray
    highest: np.ndarray
    squares: np.ndarray  # int64: the sum of rint(((y - centre) * scale)**2 * integer weight)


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
        self, data: HistData, segments: Segments, slots: np.ndarray, pairs: "Pairs"
    ) -> Iterator[tuple[np.ndarray, "Runs"]]:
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
