"""A tree's loss on rows that it was not grown on, node by node."""

from typing import NamedTuple

import numpy as np

from gputree.model import Tree
from gputree.rows.source import RowSource


class Losses(NamedTuple):
    """Misclassified weight as exact integers, or squared error.

    Squared error leaves out the squares of the targets themselves, which no pruning changes.
    """

    as_leaf: np.ndarray  # of all the rows that reach the node, if it predicted for them
    stopped: np.ndarray  # of the rows that end at the node
    whole: float  # a loss divided by this is a mean over all the rows

    @classmethod
    def of(cls, tree: Tree, rows: RowSource) -> "Losses":
        ending, scales = rows.tallies(tree), rows.scales
        reaching = tree.subtree_sums(ending)
        if n_classes := scales.layout.n_classes:
            chosen = np.arange(tree.n_nodes), tree.value.argmax(axis=1)
            wrong = [
                stats[:, :n_classes].sum(axis=1) - stats[chosen] for stats in (reaching, ending)
            ]
            return cls(wrong[0], wrong[1], float(reaching[0, :n_classes].sum()))

        predicted = tree.value[:, 0] - scales.centre

        def squared_error(stats: np.ndarray) -> np.ndarray:
            target_sum, weight = stats[:, :2].T / reaching[0, 1]
            return predicted * (predicted * weight - 2.0 * target_sum / scales.value)

        return cls(squared_error(reaching), squared_error(ending), 1.0)
