"""`tree_`: a tree under scikit-learn's array names."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, issparse

from gputree.model.model import Output, output_slices
from gputree.model.paths import node_depths, path_matrix
from gputree.model.tree import Tree

TREE_LEAF = -1
TREE_UNDEFINED = -2


def _frozen(array: np.ndarray, dtype: type) -> np.ndarray:
    copy: np.ndarray = array.astype(dtype)
    copy.flags.writeable = False
    return copy


class SklearnTree:
    """A read-only copy of a numeric binary tree, laid out as `sklearn.tree._tree.Tree`.

    Nodes are numbered breadth-first, as in `apply` and `decision_path`.
    """

    def __init__(
        self, tree: Tree, n_features: int, is_classifier: bool, outputs: tuple[Output, ...] = ()
    ) -> None:
        leaf = tree.is_leaf
        if np.isnan(tree.threshold[~leaf]).any():
            raise AttributeError(
                "tree_ describes only numeric binary trees, and this one splits on categories: "
                "use export_text, export_rules or model_.trees"
            )
        self._tree = tree
        self.node_count = self.capacity = tree.n_nodes
        self.n_leaves = tree.n_leaves
        self.max_depth = tree.max_depth
        self.n_features = n_features
        parts = [tree.value[:, part] for part in output_slices(outputs)] or [tree.value]
        self.n_outputs = len(parts)
        self.n_classes = _frozen(np.array([part.shape[1] for part in parts]), np.intp)
        self.max_n_classes = int(self.n_classes.max()) if is_classifier else 1
        padded = [np.pad(part, ((0, 0), (0, self.max_n_classes - part.shape[1]))) for part in parts]
        self.children_left = _frozen(np.where(leaf, TREE_LEAF, tree.first_child), np.intp)
        self.children_right = _frozen(np.where(leaf, TREE_LEAF, tree.first_child + 1), np.intp)
        self.feature = _frozen(np.where(leaf, TREE_UNDEFINED, tree.feature), np.intp)
        self.threshold = _frozen(np.where(leaf, TREE_UNDEFINED, tree.threshold), np.float64)
        self.value = _frozen(np.stack(padded, axis=1), np.float64)
        self.impurity = _frozen(tree.impurity, np.float64)
        self.n_node_samples = _frozen(tree.n_rows, np.intp)
        self.weighted_n_node_samples = _frozen(tree.weight, np.float64)

    @property
    def missing_go_to_left(self) -> np.ndarray:
        tree = self._tree
        if (tree.missing_branch[~tree.is_leaf] < 0).any():
            raise AttributeError("in this tree a missing value takes neither side of a split")
        return _frozen(tree.missing_branch == 0, np.uint8)

    def compute_node_depths(self) -> np.ndarray:
        """The depth of each node, counting the root as 1."""
        return node_depths(self._tree)

    def apply(self, X: Any) -> np.ndarray:
        """The leaf of each row of a dense or sparse matrix of numbers."""
        X = csr_matrix(X) if issparse(X) else np.asarray(X)
        if X.shape[1:] != (self.n_features,):
            raise ValueError(f"X must have {self.n_features} columns, not the shape {X.shape}")
        node, missing_right = np.zeros(X.shape[0], np.intp), self.missing_go_to_left == 0
        while len(rows := np.flatnonzero(self.children_left[node] != TREE_LEAF)):
            at = node[rows]
            value = np.asarray(X[rows, self.feature[at]], np.float64).ravel()
            right = np.where(np.isnan(value), missing_right[at], value > self.threshold[at])
            node[rows] = self.children_left[at] + right
        return node

    def decision_path(self, X: Any) -> csr_matrix:
        return path_matrix(self._tree, self.apply(X))

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        gains = self._tree.feature_gains(self.n_features)
        total = gains.sum() if normalize else self._tree.weight[0]
        return gains / total if total > 0 else gains

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            raise AttributeError(f"tree_ is read-only: setting {name} would not change the model")
        super().__setattr__(name, value)
