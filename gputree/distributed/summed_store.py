"""The row store over parts. Integer histograms add up exactly to those of the whole table."""

from collections.abc import Iterator

import numpy as np

from gputree.backends.arrays import Arrays
from gputree.backends.contract.bins import MISSING_BIN, N_BINS, NO_SLOT, Binned, HistData
from gputree.backends.contract.kernels import Kernels
from gputree.backends.contract.nodes import Cuts, Pairs, Routing, Runs, Search, Segments, Spread
from gputree.backends.contract.statistics import Layout, ScanRules, Targets
from gputree.backends.generic.kernels import joined_on_host, score_runs
from gputree.backends.generic.runs import CHUNK_CELLS, chunks
from gputree.backends.generic.scan import describe_runs
from gputree.data.bins import Bins
from gputree.distributed.part import BinnedPart, Parts
from gputree.rows.stores.histogram_pool import HistogramPool
from gputree.rows.stores.store import Children

SPARSE_ROWS = 64  # up to here a node's histograms travel as their filled bins
SPARSE_BATCH_CELLS = 1 << 22


class SummedStore(HistogramPool):
    """A `RowStore`. `kernels` are the controller's own, for scanning."""

    def __init__(
        self,
        kernels: Kernels,
        parts: Parts,
        bins: Bins,
        layout: Layout,
        n_rows: int,
        pool_bytes: int,
    ) -> None:
        super().__init__(kernels, bins, layout, n_rows, SPARSE_ROWS, pool_bytes)
        self.parts = parts
        self._data = _without_rows(kernels.arrays, layout, self.n_features)
        self._data.pool = self.pool

    def begin(self) -> np.ndarray:
        return self._note_root(np.sum(self.parts.map(BinnedPart.gather_in_root), axis=0))

    def batch_size(self, nodes: np.ndarray) -> int:
        rows = self._node_rows[nodes[: super().batch_size(nodes)]]
        sparse_cells = np.minimum(rows, 2 * SPARSE_ROWS) * self.n_features * self.layout.n_stats
        return next(chunks(sparse_cells * (rows <= 4 * SPARSE_ROWS), SPARSE_BATCH_CELLS)).stop

    def split(self, nodes: np.ndarray, routing: Routing, children: Children) -> np.ndarray:
        self._note_children(nodes, children)
        self.parts.tell(BinnedPart.partition, nodes, routing, int(children.nodes[0]))
        return children.totals

    def score(self, nodes: np.ndarray, search: Search, rules: ScanRules) -> np.ndarray:
        gains, slots = np.empty(search.shape), self.slots.of(nodes)
        pooled, sparse = np.flatnonzero(slots != NO_SLOT), np.flatnonzero(slots == NO_SLOT)
        if len(pooled):
            segments = self._no_segments(nodes[pooled])
            some = _some_nodes(search, pooled)
            gains[pooled] = self.kernels.score(self._data, segments, slots[pooled], some, rules)
        if len(sparse):
            some = _some_nodes(search, sparse)
            gains[sparse] = score_runs(
                self.arrays, self.runs(nodes[sparse], Pairs.of(some)), some, rules
            )
        return gains

    def describe(self, nodes: np.ndarray, search: Search, rules: ScanRules) -> Cuts:
        slots = self.slots.of(nodes)
        if (slots != NO_SLOT).all():
            return self.kernels.describe(self._data, self._no_segments(nodes), slots, search, rules)
        runs = joined_on_host(self.arrays, self.runs(nodes, Pairs.of(search)))
        return describe_runs(runs, search, rules)

    def runs(self, nodes: np.ndarray, pairs: Pairs) -> Iterator[tuple[np.ndarray, Runs]]:
        slots = self.slots.of(nodes)
        held = slots[pairs.node] != NO_SLOT
        pooled, sparse = np.flatnonzero(held), np.flatnonzero(~held)
        segments = self._no_segments(nodes)
        for chosen, runs in self.kernels.runs(self._data, segments, slots, pairs.take(pooled)):
            yield pooled[chosen], runs
        if not len(sparse):
            return
        merged = _merged(self.parts.ask(BinnedPart.sparse_histograms, nodes, pairs.take(sparse)))
        starts = np.searchsorted(merged.pair, np.arange(len(sparse) + 1))
        for chunk in chunks(np.diff(starts) * self.layout.n_stats, CHUNK_CELLS):
            pair, *rest = (field[..., starts[chunk.start] : starts[chunk.stop]] for field in merged)
            yield sparse[chunk], Runs(*map(self.arrays.put, (pair - chunk.start, *rest)))

    def spread(self, nodes: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> Spread:
        lowest, highest, squares = zip(
            *self.parts.ask(BinnedPart.spread, nodes, centre, scale), strict=True
        )
        return Spread(np.min(lowest, axis=0), np.max(highest, axis=0), np.sum(squares, axis=0))

    def _fill(self, nodes: np.ndarray, slots: np.ndarray, subtract_from: np.ndarray) -> None:
        sums = self.arrays.put(self.parts.total(BinnedPart.histograms, nodes))
        # A whole histogram per step: it stays in the cache, and dwarfs the cost of the loop.
        for index, (slot, parent) in enumerate(
            zip(slots.tolist(), subtract_from.tolist(), strict=True)
        ):
            self.pool[slot, ...] = self.arrays.xp.astype(
                sums[index, ...], self.pool.dtype, copy=False
            )
            if parent != NO_SLOT:
                self.pool[parent, ...] -= self.pool[slot, ...]

    def _no_segments(self, nodes: np.ndarray) -> Segments:
        """A scan of a pooled histogram reads no row."""
        return Segments(np.zeros(len(nodes), np.int64), self._node_rows[nodes])


def _without_rows(arrays: Arrays, layout: Layout, n_features: int) -> HistData:
    xp = arrays.xp
    labels = arrays.full(1, 0, xp.uint16) if layout.n_classes else None
    amounts = arrays.full((1, layout.n_amounts), 0, xp.int64) if layout.n_amounts else None
    binned, rows = Binned.empty(arrays, 1, n_features), arrays.full(1, 0, xp.int32)
    return HistData(binned, Targets(layout, labels, amounts), rows, None)


def _some_nodes(search: Search, chosen: np.ndarray) -> Search:
    features = search.features if len(search.features) == 1 else search.features[chosen]
    bounds = None if search.bounds is None else search.bounds[chosen]
    return Search(search.totals[chosen], features, bounds)


def _merged(parts: list[Runs | None]) -> Runs:
    found = [runs for runs in parts if runs is not None]
    if len(found) == 1:
        return found[0]
    keys = np.concatenate([runs.pair * N_BINS + runs.code for runs in found])
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    cells = np.concatenate([runs.cells for runs in found], axis=1).take(order, axis=1)
    pair, code = np.divmod(keys[order[starts]], N_BINS)
    return Runs(pair, code, code == MISSING_BIN, np.add.reduceat(cells, starts, axis=1))
