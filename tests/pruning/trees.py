"""Trees that no estimator grew, and every way to prune a small one."""

import itertools

import numpy as np

from gputree.model import STOP, Tree


def tree_of_shape(n_children, rng, n_classes=3):
    """Random counts at the leaves. A test with over two children is categorical."""
    n_children = np.asarray(n_children, np.int32)
    is_leaf, n_nodes = n_children == 0, len(n_children)
    n_levels = np.where(n_children > 2, n_children, 0).astype(np.int32)
    levels = np.array([level for n in n_levels[n_levels > 0] for level in range(n)], np.int32)
    shape = {
        "n_children": n_children,
        "feature": np.where(is_leaf, -1, (n_children > 2) * 2 + rng.integers(0, 2, n_nodes)),
        "threshold": np.where(n_children == 2, rng.random(n_nodes), np.nan),
        "missing_branch": np.full(n_nodes, STOP, np.int32),
        "default_branch": np.full(n_nodes, STOP, np.int32),
        "n_levels": n_levels,
        "level_code": levels,
        "level_branch": levels,
    }
    at_leaves = (1 + rng.exponential(2, (n_nodes, n_classes)) ** 2).astype(int) * is_leaf[:, None]
    bare = Tree(**shape, value=None, weight=None, n_rows=None, impurity=None)
    counts = bare.subtree_sums(at_leaves)
    rows = counts.sum(axis=1)
    value = counts / rows[:, None]
    return Tree(
        **shape, value=value, weight=rows * 1.0, n_rows=rows, impurity=1 - (value**2).sum(1)
    )


def random_tree(seed, n_tests=7):
    rng = np.random.default_rng(seed)
    n_children, n_open = [], 1
    while n_open:
        splits = n_tests > 0 and (n_open == 1 or rng.random() < 0.6)
        n_children.append(rng.choice([2, 2, 3, 4]) * splits)
        n_open += n_children[-1] - 1
        n_tests -= splits
    return tree_of_shape(n_children, rng)


def prunings(tree, node=0):
    """Each pruned subtree as (its leaves, its tests)."""
    yield [node], []
    if not tree.is_leaf[node]:
        for parts in itertools.product(*(prunings(tree, child) for child in tree.children(node))):
            leaves, tests = (list(itertools.chain(*lists)) for lists in zip(*parts, strict=True))
            yield leaves, [node, *tests]


def cheapest_pruning(tree, cost):
    """By brute force over `cost(leaves, tests)`; the smallest among equals."""
    leaves, _ = min(prunings(tree), key=lambda pair: (round(cost(*pair), 9), len(pair[0])))
    return tree.collapsed(np.isin(np.arange(tree.n_nodes), leaves))
