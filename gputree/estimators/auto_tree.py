"""The tree of `pruning="auto"`: its limits, and the choice between a coarse and a fine one."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gputree.growth.cart import TreeSettings
from gputree.model import Tree
from gputree.pruning.auto import prune_amounts, prune_classes
from gputree.pruning.validation import Losses
from gputree.rows.source import RowSource

MAX_LEAVES = 150
CLASS_LEAF_ROWS = 0.5  # times the square root of the rows
AMOUNT_LEAF_ROWS = 0.3
MOST_ROWS_TO_VALIDATE = 20_000  # on more, MAX_LEAVES binds before the leaf size does
N_FOLDS = 5
FINE_PRICE = 0.8
CLEAR_LEAD = 0.01  # of R2

Grow = Callable[[RowSource, TreeSettings], Tree]


def grow_auto(grow: Grow, source: RowSource, given: TreeSettings, sets_leaf_size: bool) -> Tree:
    fine = replace(given, max_leaf_nodes=given.max_leaf_nodes or MAX_LEAVES)
    share = AMOUNT_LEAF_ROWS if source.classes is None else CLASS_LEAF_ROWS
    leaf_rows = max(1, round(share * math.sqrt(source.n_rows)))
    coarse = replace(fine, min_samples_leaf=leaf_rows) if sets_leaf_size else fine
    if source.classes is not None:
        tree = grow(source, coarse)
        return prune_classes(tree, np.full(1, tree.weight[0] / tree.n_rows[0]))

    tree = grow(source, coarse)
    case_weight = tree.weight[0] / tree.n_rows[0]
    if source.n_rows <= MOST_ROWS_TO_VALIDATE:
        errors = _validation_errors(grow, source, coarse, fine, case_weight)
        if errors[1:].min() < errors[0] - CLEAR_LEAD * tree.impurity[0]:
            cautious = errors[1] <= errors[2]
            return prune_amounts(grow(source, fine), case_weight, FINE_PRICE, cautious)
    return prune_amounts(tree, case_weight)


def _validation_errors(
    grow: Grow, source: RowSource, coarse: TreeSettings, fine: TreeSettings, case_weight: float
) -> np.ndarray:
    """Mean squared errors, less a constant: coarse and cautious, fine and cautious, and fine.

    Nearly exact amounts want tiny leaves and noisy ones do not, which training rows cannot tell.
    """
    errors = np.zeros(3)
    for fold in range(N_FOLDS):
        training, held_out = source.hold_out(0, fold / N_FOLDS, (fold + 1) / N_FOLDS)
        if not (training.n_rows and held_out.n_rows):
            continue
        first = grow(training, coarse)
        second = first if fine is coarse else grow(training, fine)
        trees = [prune_amounts(first, case_weight)]
        trees += [prune_amounts(second, case_weight, FINE_PRICE, flag) for flag in (True, False)]
        for number, tree in enumerate(trees):
            losses = Losses.of(tree, held_out)
            errors[number] += math.fsum(losses.stopped) * held_out.n_rows / source.n_rows
    return errors
