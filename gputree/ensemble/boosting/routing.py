"""Sending the rows that trees were not grown on through them, by their bins."""

from collections.abc import Sequence

import numpy as np

from gputree.backends.arrays import Array
from gputree.backends.contract.bins import MISSING_BIN
from gputree.backends.contract.nodes import ABSENT, Routing, Segments
from gputree.data.bins import Bins
from gputree.model import Tree
from gputree.model.ragged import offsets, ranges
from gputree.rows.stores.row_index import RowIndex


def leaf_segments(
    index: RowIndex, bins: Bins, trees: Sequence[Tree], rows: Array
) -> list[Segments]:
    """Partition `rows` in each tree's part of the index, and return the pieces of its leaves."""
    kernels, data, count = index.kernels, index.data, rows.shape[0]
    roots, n_nodes = index.first_places(len(trees)), np.array([tree.n_nodes for tree in trees])
    for start in roots.tolist():
        data.rows[start : start + count] = rows
    first, starts, lengths = offsets(n_nodes), roots.repeat(n_nodes), np.full(n_nodes.sum(), count)
    for depth in range(max(len(tree.layers) for tree in trees) - 1):
        tests = [(tree, first[k], _tests_at(tree, depth)) for k, tree in enumerate(trees)]
        nodes = np.concatenate([shift + own for _, shift, own in tests])
        left = np.concatenate([shift + tree.first_child[own] for tree, shift, own in tests])
        routing = Routing.joined([_routing(bins, tree, own) for tree, _, own in tests])
        segments, destination = Segments(starts[nodes], lengths[nodes]), index.across(starts[nodes])
        n_left = kernels.arrays.get(kernels.partition(data, segments, destination, routing))
        starts[left], lengths[left] = destination, n_left
        starts[left + 1], lengths[left + 1] = destination + n_left, segments.length - n_left
    leaves = (first[k] + np.flatnonzero(tree.is_leaf) for k, tree in enumerate(trees))
    return [Segments(starts[own], lengths[own]) for own in leaves]


def _tests_at(tree: Tree, depth: int) -> np.ndarray:
    layer = tree.layers[min(depth, len(tree.layers) - 1)]  # the last one has none
    return layer.start + np.flatnonzero(~tree.is_leaf[layer])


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
