"""Sending the rows that a tree was not grown on through it, by their bins."""

import numpy as np

from gputree.backends.contract.bins import MISSING_BIN, HistData
from gputree.backends.contract.kernels import Kernels
from gputree.backends.contract.nodes import ABSENT, Routing, Segments
from gputree.data.bins import Bins
from gputree.model import Tree
from gputree.model.ragged import offsets, ranges


def leaf_segments(
    kernels: Kernels, data: HistData, bins: Bins, tree: Tree, start: int, length: int
) -> Segments:
    """Partition a stretch of the first half of `data.rows`, and return each leaf's piece."""
    n_rows = data.binned.by_row.shape[0]
    starts, lengths = np.full(tree.n_nodes, start), np.full(tree.n_nodes, length)
    for layer in tree.layers[:-1]:
        nodes = layer.start + np.flatnonzero(~tree.is_leaf[layer])
        segments = Segments(starts[nodes], lengths[nodes])
        destination = (segments.start + n_rows) % (2 * n_rows)
        n_left = kernels.partition(data, segments, destination, _routing(bins, tree, nodes))
        n_left, left = kernels.arrays.get(n_left), tree.first_child[nodes]
        starts[left], lengths[left] = destination, n_left
        starts[left + 1], lengths[left + 1] = destination + n_left, segments.length - n_left
    return Segments(starts[tree.is_leaf], lengths[tree.is_leaf])


def _routing(bins: Bins, tree: Tree, nodes: np.ndarray) -> Routing:
    """A bin with values on both sides of a threshold goes right."""
    feature, threshold = tree.feature[nodes], tree.threshold[nodes]
    categorical = np.isnan(threshold)
    low = (bins.highest[feature, :MISSING_BIN] <= threshold[:, None]).sum(axis=1) - 1
    branch = tree.default_branch[nodes, None].repeat(MISSING_BIN, axis=1)
    listed = ranges(tree.level_start[nodes], tree.n_levels[nodes])
    owner = np.arange(len(nodes)).repeat(tree.n_levels[nodes])
    branch[owner, tree.level_code[listed]] = tree.level_branch[listed]
    return Routing(
        feature,
        np.where(categorical, ABSENT, low),
        tree.missing_branch[nodes],
        offsets(categorical * MISSING_BIN),
        np.tile(np.arange(MISSING_BIN), categorical.sum()),
        branch[categorical].ravel(),
    )
