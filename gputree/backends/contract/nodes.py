"""A batch of nodes: where its rows lie, the search for its cuts, and the routing of its rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import Array

ABSENT = -1  # in place of a code or a branch that no row of the node has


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


class Pairs(NamedTuple):
    """Some (node, feature) pairs of a search, on the host."""

    node: np.ndarray
    feature: np.ndarray

    @classmethod
    def of(cls, search: Search) -> "Pairs":
        n_nodes, n_tried = search.shape
        features = np.broadcast_to(search.features, search.shape)
        return cls(np.repeat(np.arange(n_nodes), n_tried), features.ravel().astype(np.int64))

    def take(self, chosen: np.ndarray | slice) -> "Pairs":
        return Pairs(self.node[chosen], self.feature[chosen])


class Runs(NamedTuple):
    """The codes present in some pairs, with their statistics.

    They are ordered by pair and then by code, with the missing values last in their pair.
    """

    pair: Array  # int64
    code: Array  # int64
    missing: Array  # bool
    cells: Array  # int64 (statistics, runs)


RunChunks = Iterator[tuple[np.ndarray, Runs]]  # runs, with the positions of the pairs they cover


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
