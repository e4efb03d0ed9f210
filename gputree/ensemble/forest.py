"""Bagging: CART trees on bootstrap weights, over one binned table."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from gputree.backends.arrays import Array
from gputree.backends.contract.kernels import Kernels
from gputree.backends.contract.statistics import Layout, Targets
from gputree.data.fixed_point import Scales
from gputree.ensemble import sampling
from gputree.growth.cart import TreeSettings, grow_cart
from gputree.model import Tree
from gputree.rows.source import TableSource
from gputree.rows.stores.hist import HistStore

TREE_BYTES_PER_ROW = 64  # what a growing tree holds beside the shared bins, at its peak
SIDE_BY_SIDE_BYTES = 1 << 30  # past this, further threads work inside trees instead


@dataclass(frozen=True)
class ForestSettings:
    tree: TreeSettings
    n_trees: int
    n_draws: int | None  # None: every tree gets every row once
    tree_method: str
    max_bins: int


class Forest:
    """Tree i depends on the seed and on i alone, so the threads may take them in any order."""

    def __init__(self, source: TableSource, settings: ForestSettings, seed: int) -> None:
        self.source, self.settings = source, settings
        self._keys = [sampling.keys(key, 2) for key in sampling.keys(seed, settings.n_trees)]
        self._abandoned = False

    def grow(self, on_tree: Callable[[int], None]) -> list[Tree]:
        source, settings = self.source, self.settings
        bins, binned = source.binned(settings.tree_method, settings.max_bins)
        n_workers, kernels = self._workers()
        layout = source.scales.layout
        layout = Layout(layout.n_classes, layout.weighted or settings.n_draws is not None)
        share, pool_bytes = (
            settings.tree.feature_share(source.schema),
            kernels.pool_bytes // n_workers,
        )
        worker = threading.local()

        def grow_one(index: int) -> Tree:
            if not hasattr(worker, "store"):
                worker.store = HistStore(kernels, bins, binned, layout, share, pool_bytes)
            tree = self._grow(worker.store, index)
            on_tree(1)
            return tree

        if n_workers == 1:
            return list(map(grow_one, range(settings.n_trees)))
        with ThreadPoolExecutor(n_workers) as pool:
            try:
                return list(pool.map(grow_one, range(settings.n_trees)))
            finally:
                self._abandoned = True  # after Ctrl-C, the trees under way stop at their next split

    def out_of_bag(self, trees: Sequence[Tree]) -> np.ndarray:
        """Each row's mean value (rows, outputs) in the trees that did not draw it, or NaN."""
        arrays = self.source.kernels.arrays
        sums = np.zeros((self.source.n_rows, trees[0].value.shape[1]))
        votes = np.zeros((self.source.n_rows, 1))
        for index, tree in enumerate(trees):
            rows = np.flatnonzero(arrays.get(self._counts(index) == 0))
            sums[rows] += tree.value[self.source.stops(tree, rows)]
            votes[rows] += 1
        return sums / np.where(votes > 0, votes, np.nan)

    def _workers(self) -> tuple[int, Kernels]:
        """How many trees grow at once, and the kernels that each uses."""
        fitting = max(1, SIDE_BY_SIDE_BYTES // (TREE_BYTES_PER_ROW * self.source.n_rows))
        return self.source.kernels.side_by_side(min(self.settings.n_trees, fitting))

    def _counts(self, index: int) -> Array:
        arrays, n_draws = self.source.kernels.arrays, self.settings.n_draws or 0
        return sampling.bootstrap(arrays, self._keys[index][0], self.source.n_rows, n_draws)

    def _grow(self, store: HistStore, index: int) -> Tree:
        scales, key = self._load(store, index), self._keys[index][1]
        schema, settings = self.source.schema, self.settings.tree
        return grow_cart(store, schema, scales, settings, key, self._check_wanted).tree

    def _load(self, store: HistStore, index: int) -> Scales:
        source, arrays, xp = self.source, store.arrays, store.arrays.xp
        if self.settings.n_draws is None:
            store.index.load(source.targets(), source.y)
            return source.scales
        counts = self._counts(index)
        heaviest = source.extent.heaviest * int(xp.max(counts))
        extent = source.extent._replace(lightest=0.0, heaviest=heaviest)
        scales = Scales.of(extent, store.layout.n_classes)
        if source.weight is None and store.layout.n_classes:  # the counts are the integer weights
            targets = Targets(store.layout, source.y, counts[:, None], scales.weight_bits)
        else:
            weight = xp.astype(counts, xp.float64)
            weight = weight if source.weight is None else weight * source.weight
            targets = scales.targets(arrays, source.y, weight)
        store.index.load(targets, source.y, sampling.rows_where(arrays, counts > 0))
        return scales

    def _check_wanted(self, n_nodes: int) -> None:
        if self._abandoned:
            raise CancelledError
