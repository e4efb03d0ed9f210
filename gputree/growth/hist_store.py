"""The row store of histogram trees: byte bins, one row index, and a pool of histograms."""

from collections.abc import Iterator

import numpy as np

from gputree.backends.arrays import Array, Arrays
from gputree.backends.generic.runs import Runs, select
from gputree.backends.generic.scan import Pairs
from gputree.backends.protocol import (
    N_BINS,
    NO_SLOT,
    Binned,
    Cuts,
    HistData,
    Kernels,
    Routing,
    Search,
    Segments,
    Spread,
)
from gputree.backends.statistics import Layout, ScanRules, Targets
from gputree.data.bins import Bins
from gputree.growth.nodes import with_room
from gputree.growth.slots import Slots
from gputree.growth.store import Children

MAX_BATCH_PAIRS = 1 << 21  # (node, feature) pairs scored at once
# A batch needs up to two slots per node. The rest of the pool is for the nodes that wait.
SLOTS_PER_BATCH_NODE = 4


class HistStore:
    """See `gputree.growth.store.RowStore`. Call `load` before each tree's `begin`.

    The row index has two halves, and a split copies a node's rows to the same place in the other
    half. So a node's segment holds its rows, in some order, for as long as the tree grows.
    """

    def __init__(
        self,
        kernels: Kernels,
        bins: Bins,
        binned: Binned,
        layout: Layout,
        feature_share: float = 1.0,
        pool_bytes: int | None = None,
    ) -> None:
        """`feature_share` is the share of the features that a node tries."""
        self.kernels, self.bins, self.binned, self.layout = kernels, bins, binned, layout
        self.n_rows = binned.by_row.shape[0]
        self.direct_rows = kernels.direct_rows(layout, feature_share)
        slot_bytes = 8 * binned.n_features * layout.n_stats * N_BINS
        most_needed = 2 * SLOTS_PER_BATCH_NODE * (self.n_rows // (self.direct_rows + 1))
        n_slots = min((pool_bytes or kernels.pool_bytes) // slot_bytes, most_needed)
        if n_slots < 2:  # histograms this large are never built
            self.direct_rows, n_slots = self.n_rows, 1
        xp = self.arrays.xp
        self._pool = self.arrays.empty(
            (n_slots, binned.n_features, layout.n_stats, N_BINS), xp.int64
        )
        self._rows = self.arrays.empty(2 * self.n_rows, xp.int32)

    @property
    def arrays(self) -> Arrays:
        return self.kernels.arrays

    def load(self, targets: Targets, y: Array | None = None, rows: Array | None = None) -> None:
        """`y` is a numeric target for `spread`, and `rows` an ascending int32 subset to use."""
        self.data = HistData(self.binned, targets, self._rows, self._pool)
        self._y, self._root_rows = y, rows

    def begin(self) -> np.ndarray:
        rows, targets = self._root_rows, self.data.targets
        if rows is None:
            rows = self.arrays.arange(self.n_rows, self.arrays.xp.int32)
        else:
            targets = select(self.arrays, targets, rows)
        self._rows[: rows.shape[0]] = rows
        self._start, self._length = np.zeros(1, np.int64), np.array([rows.shape[0]])
        self.slots = Slots(self._pool.shape[0])
        self._newest_families: tuple[int, np.ndarray] | None = None
        return self.kernels.total(targets)

    def segments(self, nodes: np.ndarray) -> Segments:
        """Where the rows of `nodes` lie in `data.rows`."""
        return Segments(self._start[nodes], self._length[nodes])

    def batch_size(self, nodes: np.ndarray) -> int:
        nodes = nodes[: max(1, MAX_BATCH_PAIRS // (2 * self.binned.n_features))]
        large = np.flatnonzero(self._length[nodes] > self.direct_rows)
        limit = max(1, self.slots.n_slots // SLOTS_PER_BATCH_NODE)
        return len(nodes) if len(large) <= limit else int(large[limit])

    def split(self, nodes: np.ndarray, routing: Routing, children: Children) -> np.ndarray:
        segments = self.segments(nodes)
        destination = (segments.start + self.n_rows) % (2 * self.n_rows)
        self.kernels.partition(self.data, segments, destination, routing)
        first, stop = children.nodes[0], children.nodes[-1] + 1
        self._start, self._length = with_room(self._start, stop), with_room(self._length, stop)
        self._length[first:stop] = self.layout.rows(children.totals.T)
        self._start[first:stop:2] = destination
        self._start[first + 1 : stop : 2] = destination + self._length[first:stop:2]
        self.slots.make_room(stop)
        self._newest_families = first, self.slots.detach(nodes)
        return children.totals

    def open(self, nodes: np.ndarray) -> None:
        """Build the smaller sibling and take it from the parent, where that histogram is kept."""
        wanted_nodes = nodes[self._length[nodes] > self.direct_rows]
        if self._newest_families is None:
            self.slots.assign(
                wanted_nodes, self._build(wanted_nodes, np.full(len(wanted_nodes), NO_SLOT))
            )
            return
        first, parent_slots = self._newest_families
        wanted = np.zeros(2 * len(parent_slots), bool)
        wanted[wanted_nodes - first] = True
        lengths = self._length[first : first + len(wanted)]
        larger = np.arange(0, len(wanted), 2) + (lengths[1::2] > lengths[0::2])
        inherits = wanted[larger] & (parent_slots != NO_SLOT)
        self.slots.release(parent_slots[~inherits])
        heirs, inherited = larger[inherits], parent_slots[inherits]
        subtract_from = np.full(len(wanted), NO_SLOT)
        subtract_from[heirs ^ 1] = inherited
        wanted[heirs] = False
        built = np.flatnonzero(wanted | (subtract_from != NO_SLOT))
        slots, kept = self._build(first + built, subtract_from[built]), wanted[built]
        self.slots.assign(first + heirs, inherited)
        self.slots.assign(first + built[kept], slots[kept])
        self.slots.release(slots[~kept])

    def close(self, nodes: np.ndarray) -> None:
        self.slots.release(self.slots.detach(nodes))

    def score(self, nodes: np.ndarray, search: Search, rules: ScanRules) -> np.ndarray:
        return self.kernels.score(
            self.data, self.segments(nodes), self.slots.of(nodes), search, rules
        )

    def describe(self, nodes: np.ndarray, search: Search, rules: ScanRules) -> Cuts:
        return self.kernels.describe(
            self.data, self.segments(nodes), self.slots.of(nodes), search, rules
        )

    def runs(self, nodes: np.ndarray, pairs: Pairs) -> Iterator[tuple[np.ndarray, Runs]]:
        return self.kernels.runs(self.data, self.segments(nodes), self.slots.of(nodes), pairs)

    def thresholds(self, feature: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return self.bins.thresholds(feature, low, high)

    def spread(self, nodes: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> Spread:
        segments = self.segments(nodes)
        return self.kernels.spread(self._rows, segments, self._y, self.data.targets, centre, scale)

    def _build(self, nodes: np.ndarray, subtract_from: np.ndarray) -> np.ndarray:
        slots = self.slots.take(len(nodes))
        if len(nodes):
            self.kernels.histograms(self.data, self.segments(nodes), slots, subtract_from)
        return slots
