"""Bagging: CART trees on bootstrap weights, over one binned table."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import Array
from gputree.backends.contract.statistics import Layout, Targets
from gputree.backends.contract.trees import Policy, TreeJob
from gputree.backends.generic.runs import select
from gputree.data.fixed_point import Scales
from gputree.ensemble import sampling
from gputree.growth.cart import TreeSettings, cart_trees, grow_cart
from gputree.growth.whole import fits_memory
from gputree.model import Tree
from gputree.rows.source import TableSource
from gputree.rows.stores.hist import HistStore

TREE_BYTES_PER_ROW = 48  # what a growing tree holds beside the shared bins, and besides its nodes
BATCH_BYTES = 32 << 20  # of the trees that grow in one call, unless each thread has only one
SIDE_BY_SIDE_BYTES = 1 << 29  # past this, the threads work inside one tree instead


@dataclass(frozen=True)
class ForestSettings:
    tree: TreeSettings
    n_trees: int
    n_draws: int | None  # None: every tree gets every row once
    tree_method: str
    max_bins: int


class _Sample(NamedTuple):
    """The rows of one tree."""

    scales: Scales
    targets: Targets
    rows: Array | None


class Forest:
    """Tree i depends on the seed and on i alone, so trees may grow in any order."""

    def __init__(self, source: TableSource, settings: ForestSettings, seed: int) -> None:
        self.source, self.settings = source, settings
        keys = [sampling.keys(key, 2) for key in sampling.keys(seed, settings.n_trees)]
        self._row_keys, self._node_keys = np.array(keys, np.uint64).reshape(-1, 2).T

    def grow(self, on_tree: Callable[[int], None]) -> list[Tree]:
        source, settings = self.source, self.settings
        bins, binned = source.binned(settings.tree_method, settings.max_bins)
        layout = source.scales.layout
        layout = replace(layout, weighted=layout.weighted or settings.n_draws is not None)
        share = settings.tree.feature_share(source.schema)
        store = HistStore(source.kernels, bins, binned, layout, share)
        trees: list[Tree] = []
        step = self._batch_size(layout)
        for first in range(0, settings.n_trees, step):
            batch = slice(first, first + step)
            trees += self._grow(store, self._samples(batch), self._node_keys[batch].tolist())
            on_tree(len(trees) - first)
        return trees

    def out_of_bag(self, trees: Sequence[Tree]) -> np.ndarray:
        """Each row's mean value (rows, outputs) in the trees that did not draw it, or NaN."""
        arrays = self.source.kernels.arrays
        sums = np.zeros((self.source.n_rows, trees[0].value.shape[1]))
        votes = np.zeros((self.source.n_rows, 1))
        for index, tree in enumerate(trees):
            rows = np.flatnonzero(arrays.get(self._counts(slice(index, index + 1)) == 0))
            sums[rows] += tree.value[self.source.stops(tree, rows)]
            votes[rows] += 1
        return sums / np.where(votes > 0, votes, np.nan)

    def _batch_size(self, layout: Layout) -> int:
        n_threads = self.source.kernels.n_threads
        row_bytes = self.source.n_rows * TREE_BYTES_PER_ROW
        if n_threads * row_bytes > SIDE_BY_SIDE_BYTES:
            return 1
        node_bytes = self.source.n_rows * layout.n_stats * 8
        return n_threads * max(1, BATCH_BYTES // (n_threads * (row_bytes + node_bytes)))

    def _counts(self, batch: slice) -> Array:
        source, n_draws = self.source, self.settings.n_draws or 0
        return source.kernels.bootstrap(self._row_keys[batch], source.n_rows, n_draws)

    def _samples(self, batch: slice) -> list[_Sample]:
        source, arrays = self.source, self.source.kernels.arrays
        if self.settings.n_draws is None:
            return [_Sample(source.scales, source.targets(), None)] * len(self._row_keys[batch])
        counts, xp, n_classes = self._counts(batch), arrays.xp, source.scales.layout.n_classes
        drawn, most = counts > 0, arrays.get(xp.max(counts, axis=1)).tolist()
        heaviest, extent = source.extent.heaviest, source.extent._replace(lightest=0.0)
        scales_of = {
            count: Scales.of(extent._replace(heaviest=heaviest * count), n_classes)
            for count in set(most)
        }
        samples = []
        for tree, scales in enumerate(map(scales_of.__getitem__, most)):
            own = counts[tree, :]
            if source.weight is None and n_classes:  # the counts are the integer weights
                targets = Targets(scales.layout, source.y, own[:, None], scales.weight_bits)
            else:
                weight = xp.astype(own, xp.float64)
                weight = weight if source.weight is None else weight * source.weight
                targets = scales.targets(arrays, source.y, weight)
            samples.append(_Sample(scales, targets, sampling.rows_where(arrays, drawn[tree, :])))
        return samples

    def _grow(self, store: HistStore, samples: list[_Sample], seeds: list[int]) -> list[Tree]:
        """The trees that share their scales grow in one call, if the kernels can do that."""
        schema, settings, y = self.source.schema, self.settings.tree, self.source.y
        alike = defaultdict(list)
        trees: dict[int, Tree] = {}
        for index, sample in enumerate(samples):
            alike[sample.scales].append(index)
        for scales, indices in alike.items():
            policy = settings.policy(schema, scales, 0)
            if store.kernels.grows_trees(policy.rules) and fits_memory(policy, self.source.n_rows):
                jobs = [self._job(policy, samples[index], seeds[index]) for index in indices]
                nodes = store.grow_trees(jobs)
                grown = cart_trees(nodes, policy.rules, schema, scales, store.thresholds)
                trees.update(zip(indices, grown, strict=True))
                continue
            for index in indices:
                store.index.load(samples[index].targets, y, samples[index].rows)
                trees[index] = grow_cart(store, schema, scales, settings, seeds[index]).tree
        return [trees[index] for index in range(len(samples))]

    def _job(self, policy: Policy, sample: _Sample, seed: int) -> TreeJob:
        (scales, targets, rows), source, settings = sample, self.source, self.settings.tree
        if settings.needs_total_weight:
            drawn = targets if rows is None else select(source.kernels.arrays, targets, rows)
            total_weight = int(scales.layout.weight(source.kernels.total(drawn)))
            policy = settings.policy(source.schema, scales, total_weight)
        return TreeJob(policy, seed, targets, None if scales.layout.n_classes else source.y, rows)
