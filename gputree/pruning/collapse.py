"""C4.5's collapsing: a subtree that makes no fewer training errors than a leaf becomes one."""

from gputree.model import Tree
from gputree.pruning.bottom_up import cases_per_weight, training_errors

SLACK = 1e-3  # cases


def collapse(tree: Tree) -> Tree:
    errors = training_errors(tree) * cases_per_weight(tree)
    return tree.collapsed(tree.subtree_sums(errors * tree.is_leaf) >= errors - SLACK)
