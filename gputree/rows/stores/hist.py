"""The row store of histogram trees: byte bins, one row index, and a pool of histograms."""

from collections.abc import Iterator

import numpy as np

from gputree.backends.contract.bins import Binned
from gputree.backends.contract.kernels import Kernels
from gputree.backends.contract.nodes import Cuts, Pairs, Routing, Runs, Search
from gputree.backends.contract.statistics import Layout, ScanRules
from gputree.data.bins import Bins
from gputree.rows.stores.histogram_pool import HistogramPool
from gputree.rows.stores.row_index import RowIndex
from gputree.rows.stores.store import Children


class HistStore(RowIndex, HistogramPool):
    """See `gputree.rows.stores.store.RowStore`."""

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
        n_rows, direct_rows = binned.by_row.shape[0], kernels.direct_rows(layout, feature_share)
        pool_bytes = pool_bytes or kernels.pool_bytes
        HistogramPool.__init__(self, kernels, bins, layout, n_rows, direct_rows, pool_bytes)
        RowIndex.__init__(self, kernels, binned, self.pool)

    def begin(self) -> np.ndarray:
        return self._note_root(self.gather_in_root())

    def split(self, nodes: np.ndarray, routing: Routing, children: Children) -> np.ndarray:
        n_left = self._note_children(nodes, children)[0::2]
        self.partition(nodes, routing, children.nodes[0], n_left)
        return children.totals

    def score(self, nodes: np.ndarray, search: Search, rules: ScanRules) -> np.ndarray:
        segments, slots = self.segments(nodes), self.slots.of(nodes)
        return self.kernels.score(self.data, segments, slots, search, rules)

    def describe(self, nodes: np.ndarray, search: Search, rules: ScanRules) -> Cuts:
        segments, slots = self.segments(nodes), self.slots.of(nodes)
        return self.kernels.describe(self.data, segments, slots, search, rules)

    def runs(self, nodes: np.ndarray, pairs: Pairs) -> Iterator[tuple[np.ndarray, Runs]]:
        return self.kernels.runs(self.data, self.segments(nodes), self.slots.of(nodes), pairs)

    def _fill(self, nodes: np.ndarray, slots: np.ndarray, subtract_from: np.ndarray) -> None:
        self.kernels.histograms(self.data, self.segments(nodes), slots, subtract_from)
