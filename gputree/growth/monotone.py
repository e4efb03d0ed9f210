"""Monotonic constraints on a tree of quantiles, whose values are known only once it is grown."""

from dataclasses import replace

import numpy as np

from gputree.model import Tree


def held_in_order(tree: Tree, directions: np.ndarray) -> Tree:
    """From the root down, the middle of two children bounds all that lies below each of them."""
    value = tree.value[:, 0].copy()
    bounds = np.tile([-np.inf, np.inf], (tree.n_nodes, 1))
    for layer in tree.layers[1:]:
        parents = tree.parent[layer]
        own = bounds[parents]
        clipped = value[layer].clip(*own.T)
        middle = (clipped[0::2] / 2 + clipped[1::2] / 2).repeat(2)
        above = directions[tree.feature[parents]] * np.tile([-1, 1], len(parents) // 2)
        own[above > 0, 0], own[above < 0, 1] = middle[above > 0], middle[above < 0]
        value[layer], bounds[layer] = clipped.clip(*own.T), own
    return replace(tree, value=value[:, None], observed=tree.value)
