"""Reduced-error pruning: a subtree stays only if it beats a leaf on validation rows."""

import numpy as np

from gputree.data.fixed_point import Scales
from gputree.model import Tree
from gputree.pruning.bottom_up import cheaper_as_leaf


def prune_reduced_error(tree: Tree, tallies: np.ndarray, scales: Scales) -> Tree:
    """`tallies` are the statistics of the validation rows that end at each node."""

    def loss(stats: np.ndarray) -> np.ndarray:
        if scales.layout.n_classes:
            right = stats[np.arange(tree.n_nodes), tree.value.argmax(axis=1)]
            return scales.layout.weight(stats.T) - right
        # The squared error, less the targets' own squares, which no choice changes.
        predicted = (tree.value[:, 0] - scales.centre) * scales.value
        return predicted * (predicted * stats[:, 1] - 2.0 * stats[:, 0])

    return tree.collapsed(cheaper_as_leaf(tree, loss(tree.subtree_sums(tallies)), loss(tallies)))
