"""C4.5's pruning: judge each leaf by an upper confidence bound on its training errors."""

from statistics import NormalDist

import numpy as np

from gputree.model import Tree
from gputree.pruning.bottom_up import (
    TOLERANCE,
    cases_per_weight,
    cheaper_as_leaf,
    stopped_training,
    training_errors,
)

SLACK = 0.1  # a subtree must save more estimated errors than this to stay


def estimated_errors(
    weight: np.ndarray, errors: np.ndarray, confidence: float = 0.25
) -> np.ndarray:
    """U(N, E): the errors to expect of leaves of weight N that misclassify E in training."""
    z = NormalDist().inv_cdf(1.0 - confidence)
    n = np.where(weight > 0, weight, 1.0)

    def normal_bound(wrong: np.ndarray) -> np.ndarray:
        rate = np.minimum((wrong + 0.5) / n, 1.0)
        margin = z * np.sqrt(rate * (1.0 - rate) / n + z * z / (4.0 * n * n))
        bound = n * (rate + z * z / (2.0 * n) + margin) / (1.0 + z * z / n)
        return np.where(wrong + 0.5 >= n, np.maximum(n, wrong), bound)

    # The normal approximation is poor below one error: interpolate from the exact bound at none.
    from_one_up = normal_bound(np.maximum(errors, 1.0))
    at_none = n * (1.0 - confidence ** (1.0 / n))
    bound = np.where(errors < 1.0, (1.0 - errors) * at_none + errors * from_one_up, from_one_up)
    return np.where(weight > 0, bound, 0.0)


def prune_pessimistic(tree: Tree, confidence: float = 0.25) -> Tree:
    """Replace subtrees by leaves. A lower `confidence` prunes more."""
    cases = cases_per_weight(tree)
    leaf_cost = estimated_errors(tree.weight * cases, training_errors(tree) * cases, confidence)
    weight, errors = stopped_training(tree)
    test_cost = estimated_errors(weight * cases, errors * cases, confidence)
    return tree.collapsed(cheaper_as_leaf(tree, leaf_cost, test_cost, SLACK + TOLERANCE))
