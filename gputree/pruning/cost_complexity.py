"""CART's pruning: the smallest subtree that minimises impurity + alpha * leaves."""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from gputree.model import Tree
from gputree.pruning.bottom_up import cheaper_as_leaf, not_in_children

TIE = 1 + 1e-9  # an alpha read off the path must prune its own step, whatever the rounding


class Path(NamedTuple):
    """The weakest-link sequence. Step 0 is the whole tree, and the last has only forced tests."""

    alphas: np.ndarray
    impurities: np.ndarray  # of the leaves after each step, weighted by their share
    test_alphas: np.ndarray  # per node: from this alpha on it is no test; 0 at a leaf


def prune_at(tree: Tree, alpha: float) -> Tree:
    if alpha == 0:
        return tree
    test_cost = alpha * TIE * np.maximum(tree.n_children - 1, 1) - _gains(tree)
    return tree.collapsed(cheaper_as_leaf(tree, np.zeros(tree.n_nodes), test_cost))


def pruning_path(tree: Tree) -> Path:
    """In O(n log^2 n), where finding one weakest link after another would take O(n^2).

    A step prunes a connected group of tests, at their gain per leaf removed. From the leaves up,
    each test absorbs the strongest groups below it for as long as they would outlast it.
    """
    gain = _gains(tree).tolist()
    size = np.maximum(tree.n_children - 1, 1).tolist()
    parent = tree.parent.tolist()
    free = [True] * tree.n_nodes if tree.forced is None else (~tree.forced).tolist()
    groups_under: dict[int, list[tuple[float, int]]] = {}  # heaps of (-alpha, the group's top)
    for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        heap = groups_under.pop(node, [])
        while free[node] and heap and -heap[0][0] >= gain[node] / size[node]:
            _, absorbed = heappop(heap)
            gain[node] += gain[absorbed]
            size[node] += size[absorbed]
        if free[node]:
            heappush(heap, (-gain[node] / size[node], node))
        others = groups_under.get(parent[node], [])
        smaller, larger = (heap, others) if len(heap) < len(others) else (others, heap)
        for group in smaller:
            heappush(larger, group)
        groups_under[parent[node]] = larger

    tops = np.array([top for _, top in groups_under.get(-1, [])], np.int64)
    gains = np.array(gain)[tops]
    alphas = gains / np.array(size)[tops]
    order = np.lexsort((tops, alphas))
    leaves = _stopped_risks(tree).sum()
    return Path(
        np.concatenate([[0.0], alphas[order]]),
        np.concatenate([[leaves], gains[order]]).cumsum(),
        _test_alphas(tree, tops, alphas),
    )


def _test_alphas(tree: Tree, tops: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    test_alphas = np.full(tree.n_nodes, np.inf)
    test_alphas[tops] = alphas
    for layer in tree.layers[1:]:
        test_alphas[layer] = np.minimum(test_alphas[layer], test_alphas[tree.parent[layer]])
    return np.where(tree.is_leaf, 0.0, test_alphas)


def _stopped_risks(tree: Tree) -> np.ndarray:
    """The risk of the training rows that end at each node, be it a leaf or a test."""
    return not_in_children(tree, tree.weight) / tree.weight[0] * tree.impurity


def _gains(tree: Tree) -> np.ndarray:
    """The risk, which is impurity times share of the weight, that each test removes."""
    risks = tree.weight / tree.weight[0] * tree.impurity
    return np.maximum(not_in_children(tree, risks) - _stopped_risks(tree), 0.0)
