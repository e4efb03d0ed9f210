"""Reduced-error pruning: a subtree stays only if it beats a leaf on validation rows."""

from gputree.model import Tree
from gputree.model.costs import COST_TIE, Costs
from gputree.pruning.bottom_up import cheaper_as_leaf
from gputree.pruning.validation import Losses
from gputree.rows.source import RowSource


def prune_reduced_error(tree: Tree, validation: RowSource, costs: Costs | None = None) -> Tree:
    """The smallest subtree with the least loss. Nodes keep the values they got in training."""
    losses = Losses.of(tree, validation, costs)
    as_leaf = losses.as_leaf if costs is None else losses.as_leaf / COST_TIE
    return tree.collapsed(cheaper_as_leaf(tree, as_leaf, losses.stopped))
