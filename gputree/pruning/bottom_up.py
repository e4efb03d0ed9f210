"""The pass that the pruning methods share: from the leaves up, keep whichever costs less."""

import numpy as np

from gputree.model import Tree

TOLERANCE = 1e-6  # cases; above the rounding in counts that are rebuilt from proportions


def child_sums(tree: Tree, layer: slice, amounts: np.ndarray) -> np.ndarray:
    """For each test in `layer`, in order, the sum of `amounts` over its children."""
    starts = tree.first_child[layer][~tree.is_leaf[layer]]
    stop = tree.first_child[layer.stop - 1] + tree.n_children[layer.stop - 1]
    return np.add.reduceat(amounts[:stop], starts)


def cheaper_as_leaf(
    tree: Tree, leaf_cost: np.ndarray, test_cost: np.ndarray | None = None, slack: float = 0
) -> np.ndarray:
    """Mark the tests that cost no more as a leaf than as a subtree, already pruned, plus `slack`.

    A subtree costs its root's `test_cost` plus the costs of its children. Integer costs stay
    integers, so their ties are exact. A forced test is never marked.
    """
    cost = leaf_cost.copy()
    to_leaf = np.zeros(tree.n_nodes, bool)
    for layer in reversed(tree.layers[:-1]):
        tests = layer.start + np.flatnonzero(~tree.is_leaf[layer])
        as_subtree = child_sums(tree, layer, cost)
        if test_cost is not None:
            as_subtree += test_cost[tests]
        to_leaf[tests] = leaf_cost[tests] <= as_subtree + slack
        if tree.forced is not None:
            to_leaf[tests] &= ~tree.forced[tests]
        cost[tests] = np.where(to_leaf[tests], leaf_cost[tests], as_subtree)
    return to_leaf


def training_errors(tree: Tree) -> np.ndarray:
    """The training weight outside each node's heaviest class."""
    return tree.weight * (1.0 - tree.value.max(axis=1))


def not_in_children(tree: Tree, amounts: np.ndarray) -> np.ndarray:
    """Each node's amount less those of its children."""
    rest = amounts.copy()
    rest[~tree.is_leaf] -= child_sums(tree, slice(0, tree.n_nodes), amounts)
    return rest


def stopped_training(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """The training weight that ends at each node, and how much of it is misclassified.

    Rows end at a test when it has no branch for them, as in ID3 when the value is missing.
    """
    by_class = np.maximum(not_in_children(tree, tree.value * tree.weight[:, None]), 0.0)
    weight = by_class.sum(axis=1)
    return weight, weight - by_class[np.arange(tree.n_nodes), tree.value.argmax(axis=1)]


def cases_per_weight(tree: Tree) -> float:
    """Weights count as cases, but are scaled up if they average under 1, as normalised ones do."""
    return max(1.0, tree.n_rows[0] / tree.weight[0])
