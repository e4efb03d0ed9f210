"""A tree's loss on rows that it was not grown on, node by node."""

from typing import NamedTuple

import numpy as np

from gputree.backends.generic.gains import sum_in_order
from gputree.model import Tree
from gputree.model.costs import Costs, best_classes, regrets
from gputree.rows.source import RowSource


class Losses(NamedTuple):
    """Misclassified weight as exact integers, its regret under costs, or squared error.

    Squared error leaves out the squares of the targets themselves, which no pruning changes.
    """

    as_leaf: np.ndarray  # of all the rows that reach the node, if it predicted for them
    stopped: np.ndarray  # of the rows that end at the node
    whole: float  # a loss divided by this is a mean over all the rows

    @classmethod
    def of(
        cls, tree: Tree, rows: RowSource, costs: Costs | None = None, power: int = 1
    ) -> "Losses":
        """With `costs`, each row's regret is raised to `power`."""
        ending, scales = rows.tallies(tree), rows.scales
        reaching = tree.subtree_sums(ending)
        if n_classes := scales.layout.n_classes:
            whole = float(reaching[0, :n_classes].sum())
            if costs is not None:
                regret = regrets(costs)[:, best_classes(tree.value, costs)] ** power
                paid = [sum_in_order(stats.T[:n_classes] * regret) for stats in (reaching, ending)]
                return cls(paid[0], paid[1], whole)
            chosen = np.arange(tree.n_nodes), tree.value.argmax(axis=1)
            wrong = [
                stats[:, :n_classes].sum(axis=1) - stats[chosen] for stats in (reaching, ending)
            ]
            return cls(wrong[0], wrong[1], whole)

        predicted = tree.value[:, 0] - scales.centre

        def squared_error(stats: np.ndarray) -> np.ndarray:
            target_sum, weight = stats[:, :2].T / reaching[0, 1]
            return predicted * (predicted * weight - 2.0 * target_sum / scales.value)

        return cls(squared_error(reaching), squared_error(ending), 1.0)
