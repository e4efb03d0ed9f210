"""Path-dependent Shapley values of one tree, by Gauss-Legendre quadrature.

For a leaf and a column j, let `unknown` be the share of the training weight that the path's tests
on j let through, and `known` the share of the row that they let through. Column i then gets

    value * (known_i - unknown_i) * integral from 0 to 1 of the product, over j != i, of mix_j(t)

where mix(t) = (1 - t) * unknown + t * known. The product is a polynomial, so quadrature is exact,
and each factor lies in [0, 1], so no digits are lost at any depth. Tree SHAP's own recursion
subtracts nearly equal numbers, and fails from about 50 columns on a path.
"""

from functools import cache
from itertools import pairwise

import numpy as np
from scipy.special import roots_legendre

from gputree.model import BLEND, STOP, Tree
from gputree.model.ragged import offsets

_BLOCK_CELLS = 1 << 21
_BLOCK_ROWS = 256


class TreeGame:
    """The tree with one more leaf under each test at which a row can stop."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        tests = ~tree.is_leaf
        unlisted_stop = np.isnan(tree.threshold) & (tree.default_branch == STOP)
        stoppers = np.flatnonzero(tests & ((tree.missing_branch == STOP) | unlisted_stop))
        below = np.bincount(tree.parent[1:], tree.weight[1:], tree.n_nodes)
        stopped = np.maximum(tree.weight - below, 0)[stoppers]
        order = np.argsort(np.concatenate([tree.parent, stoppers]), kind="stable")

        def with_stops(at_nodes: np.ndarray, at_stops: np.ndarray) -> np.ndarray:
            return np.concatenate([at_nodes, at_stops])[order]

        self.test = with_stops(tree.parent, stoppers)  # that leads here, by the tree's numbers
        self.parent = np.argsort(order)[self.test]
        self.feature = tree.feature[self.test]
        self.feature[0], self.parent[0] = -1, 0
        branch = np.arange(tree.n_nodes) - tree.first_child[tree.parent]
        self.branch = with_stops(branch, np.full(len(stoppers), STOP))
        self.is_leaf = with_stops(tree.is_leaf, np.ones(len(stoppers), bool))
        self.value = with_stops(tree.value, tree.value[stoppers]) * self.is_leaf[:, None]
        starts = np.searchsorted(self.test, [layer.start for layer in tree.layers]).tolist()
        self.layers = [slice(*ends) for ends in pairwise(starts)]  # all but the root

        weight = with_stops(tree.weight, stopped)
        self.blend_share = _ratio(weight, tree.weight[self.test]) * (self.branch != STOP)
        # Below a node that no training row reached, the branches count alike.
        weight = np.where(below[self.test] > 0, weight, self.branch != STOP)
        self.share = _ratio(weight, np.bincount(self.test[1:], weight[1:], tree.n_nodes)[self.test])
        self.earlier = self._earlier_tests()
        self.unknown = self._products(self.share, self.earlier)
        self.base = self._products(self.share, self.parent) @ self.value

        n_columns = np.zeros(len(order), int)
        for layer in self.layers:
            n_columns[layer] = n_columns[self.parent[layer]] + (self.earlier[layer] == 0)
        self.points, self.point_weights = _quadrature(n_columns.max() // 2 + 1)

    def add_to(self, values: np.ndarray, totals: np.ndarray, matrix: np.ndarray) -> None:
        """Add to the (rows, columns, outputs) Shapley values and the (rows, outputs) results."""
        step = np.clip(_BLOCK_CELLS // (self.value.size * len(self.points)), 1, _BLOCK_ROWS)
        by_feature = np.argsort(self.feature, kind="stable")[1:]
        features, firsts = np.unique(self.feature[by_feature], return_index=True)
        for first in range(0, len(matrix), step):
            rows = slice(first, first + step)
            way = _ways(self.tree, matrix[rows])[self.test]
            passed = np.where(way == BLEND, self.blend_share[:, None], way == self.branch[:, None])
            totals[rows] += self._products(passed, self.parent).T @ self.value
            if self.layers:
                credit = self._credit(self._products(passed, self.earlier))[by_feature]
                values[rows, features] += np.add.reduceat(credit, firsts).transpose(2, 0, 1)

    def _credit(self, known: np.ndarray) -> np.ndarray:
        """(nodes, outputs, rows): what the test above each node earns from the leaves under it.

        A test takes over its column from the earlier one on the path, so it earns the difference.
        """
        unknown = self.unknown[:, None, None]
        gap = known[:, None] - unknown
        mix = unknown + self.points[:, None] * gap  # (nodes, points, rows)
        inverse = 1 / np.maximum(mix, np.finfo(float).tiny)  # no leaf under a mix of 0 counts
        product = self._products(mix * inverse[self.earlier], self.parent)
        slope = gap * inverse
        slope -= slope[self.earlier]
        slope *= self.point_weights[:, None]

        credit = np.zeros((*self.value.shape, known.shape[1]))
        lifted = None
        for layer in reversed(self.layers):
            worth = self.value[layer, :, None, None] * product[layer, None]
            if lifted is not None:
                worth[~self.is_leaf[layer]] = lifted
            credit[layer] = np.einsum("nopr,npr->nor", worth, slope[layer])
            lifted = _sibling_sums(worth, self.parent[layer])
        return credit

    def _products(self, factors: np.ndarray, above: np.ndarray) -> np.ndarray:
        """Each node's factor times those of the chain of nodes `above` it, short of the root."""
        products = np.array(factors, float)
        products[0] = 1
        for layer in self.layers:
            products[layer] *= products[above[layer]]
        return products

    def _earlier_tests(self) -> np.ndarray:
        """The nearest ancestor reached by a test of the same column, or else the root."""
        earlier, seeking = self.parent.copy(), np.arange(len(self.parent))
        while len(seeking):
            at = earlier[seeking]
            seeking = seeking[(at > 0) & (self.feature[at] != self.feature[seeking])]
            earlier[seeking] = self.parent[earlier[seeking]]
        return earlier


def _sibling_sums(amounts: np.ndarray, parent: np.ndarray) -> np.ndarray:
    counts = np.unique_counts(parent).counts
    if (counts == 2).all():
        return amounts[::2] + amounts[1::2]  # many times faster
    return np.add.reduceat(amounts, offsets(counts)[:-1])


def _ways(tree: Tree, matrix: np.ndarray) -> np.ndarray:
    """(nodes, rows): the branch, STOP or BLEND that each test would give each row."""
    cells = matrix.T[tree.feature]
    missing = np.isnan(cells)
    ways = (cells > tree.threshold[:, None]).astype(np.int32)
    by_level = np.flatnonzero(~tree.is_leaf & np.isnan(tree.threshold))
    if len(by_level):
        owner = np.repeat(np.arange(tree.n_nodes), tree.n_levels)
        keys = np.append(owner << 32 | tree.level_code, np.iinfo(np.int64).max)
        sought = by_level[:, None] << 32 | np.nan_to_num(cells[by_level]).astype(np.int64)
        place = np.searchsorted(keys, sought)
        listed = np.append(tree.level_branch, STOP)[place]
        ways[by_level] = np.where(
            keys[place] == sought, listed, tree.default_branch[by_level, None]
        )
    return np.where(missing, tree.missing_branch[:, None], ways)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)


@cache
def _quadrature(n_points: int) -> tuple[np.ndarray, np.ndarray]:
    points, weights = roots_legendre(n_points)
    return (points + 1) / 2, weights / 2
