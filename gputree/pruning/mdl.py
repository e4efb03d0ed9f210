"""SLIQ's pruning: keep the subtree that describes itself and its errors in the fewest bits."""

import numpy as np

from gputree.model import Tree
from gputree.pruning.bottom_up import (
    TOLERANCE,
    cases_per_weight,
    cheaper_as_leaf,
    stopped_training,
    training_errors,
)

NODE_COST = 1.0  # says whether the node is a leaf
THRESHOLD_COST = 1.0


def prune_mdl(tree: Tree) -> Tree:
    """A misclassified case costs 1, and a test of categories ln(tests of that feature in the tree).

    A node keeps all its children or none: SLIQ's "full" strategy.
    """
    by_category = ~tree.is_leaf & np.isnan(tree.threshold)
    features = tree.feature[by_category]
    test_cost = np.full(tree.n_nodes, THRESHOLD_COST)
    test_cost[by_category] = np.log(np.bincount(features)[features])
    cases = cases_per_weight(tree)
    test_cost += stopped_training(tree)[1] * cases
    leaf_cost = NODE_COST + training_errors(tree) * cases
    return tree.collapsed(cheaper_as_leaf(tree, leaf_cost, NODE_COST + test_cost, TOLERANCE))
