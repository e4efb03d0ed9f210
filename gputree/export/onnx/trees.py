"""Trees as ONNX's TreeEnsemble operator."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from gputree.export.binary import Fork, Leaf, binary_nodes
from gputree.export.onnx.graph import ML, Graph
from gputree.model import Tree

_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6


def tree_values(op: Graph, matrix: str, trees: Sequence[Tree]) -> str:
    """(rows, trees, width): what each tree gives each row.

    The operator only finds the leaves. Left to add their values too, it would do so in an order
    that depends on its threads, and its leaves hold one number each.
    """
    lists: dict[str, list[Any]] = defaultdict(list)
    # Some releases of onnxruntime take a root for a leaf if its two children have the same number.
    # Two unused leaves keep the leaves' numbers ahead of the tests'.
    lists["leaf_targetids"] = [0, 0]
    values = [trees[0].value[[0, 0]]]
    for target, tree in enumerate(trees):
        nodes = binary_nodes(tree)
        if len(nodes) == 1:  # a tree must start with a test
            nodes = [Fork(0, 0.0, [], False, 1), nodes[0], nodes[0]]
        leaves = [node.source for node in nodes if isinstance(node, Leaf)]
        _add_forks(lists, nodes)
        lists["leaf_targetids"] += [target] * len(leaves)
        values.append(tree.value[leaves])

    attributes: dict[str, Any] = dict(lists)
    for name in lists.keys() & {"nodes_splits", "membership_values"}:
        attributes[name] = np.array(lists[name], np.float64)
    attributes["nodes_modes"] = np.array(lists["nodes_modes"], np.uint8)
    attributes["leaf_weights"] = np.arange(len(lists["leaf_targetids"]), dtype=np.float64)
    leaf = op("TreeEnsemble", matrix, domain=ML, n_targets=len(trees), **attributes)
    return op("Gather", np.concatenate(values), op.cast(leaf, np.int64))


def _add_forks(lists: dict[str, list[Any]], nodes: list[Leaf | Fork]) -> None:
    """Tests and leaves are numbered apart, each through all the trees."""
    is_leaf = np.array([isinstance(node, Leaf) for node in nodes])
    first_fork, first_leaf = len(lists["nodes_modes"]), len(lists["leaf_targetids"])
    number = np.where(is_leaf, first_leaf + is_leaf.cumsum(), first_fork + (~is_leaf).cumsum()) - 1
    lists["tree_roots"].append(first_fork)
    for node in nodes:
        if isinstance(node, Leaf):
            continue
        lists["nodes_featureids"].append(node.feature)
        lists["nodes_modes"].append(_BRANCH_MEMBER if node.codes else _BRANCH_LEQ)
        lists["nodes_splits"].append(node.threshold)
        lists["nodes_missing_value_tracks_true"].append(int(node.missing_left))
        for side, child in (("true", node.left), ("false", node.left + 1)):
            lists[f"nodes_{side}nodeids"].append(int(number[child]))
            lists[f"nodes_{side}leafs"].append(int(is_leaf[child]))
        if node.codes:
            lists["membership_values"] += [*node.codes, math.nan]
