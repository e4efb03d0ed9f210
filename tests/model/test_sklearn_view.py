"""`tree_` against scikit-learn's own."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import tree as sklearn_tree

import gputree
from gputree.model import BLEND
from gputree.model.sklearn_view import SklearnTree
from tests.export.random_models import chain, random_model

SAME_AT_EACH_NODE = ["feature", "threshold", "value", "impurity"]
COUNTS = ["n_node_samples", "weighted_n_node_samples"]


def depth_first(tree):
    order, pending = [], [0]
    while pending:
        order.append(node := pending.pop())
        if tree.children_left[node] >= 0:
            pending += [tree.children_right[node], tree.children_left[node]]
    return order


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_the_arrays_are_those_of_scikit_learn(name):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 20, (500, 3)).astype(float)
    y, weight = (X.sum(axis=1) + rng.normal(0, 5, 500)) // 20, rng.integers(1, 4, 500)
    ours, theirs = (
        getattr(library, name)(max_depth=3, random_state=0).fit(X, y, sample_weight=weight).tree_
        for library in (gputree, sklearn_tree)
    )
    order = depth_first(ours)
    for array in SAME_AT_EACH_NODE + COUNTS:
        np.testing.assert_allclose(getattr(ours, array)[order], getattr(theirs, array), atol=1e-6)
    for size in ("node_count", "n_leaves", "max_depth", "n_features", "n_classes", "max_n_classes"):
        assert getattr(ours, size) == getattr(theirs, size)
    assert (ours.compute_node_depths()[order] == theirs.compute_node_depths()).all()
    for normalize in (True, False):
        found, expected = (tree.compute_feature_importances(normalize) for tree in (ours, theirs))
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_it_is_read_only():
    view = SklearnTree(chain(2).trees[0], 1, True)
    assert view.missing_go_to_left.tolist() == [1, 0, 1, 0, 0]
    with pytest.raises(ValueError, match="read-only"):
        view.threshold[0] = 1
    with pytest.raises(AttributeError, match="read-only"):
        view.threshold = None


def test_it_refuses_what_its_arrays_cannot_say():
    with pytest.raises(AttributeError, match="splits on categories"):
        SklearnTree(random_model("cart", 0).trees[0], 9, True)
    with pytest.raises(AttributeError, match="neither side"):
        _ = SklearnTree(chain(2, BLEND).trees[0], 1, True).missing_go_to_left


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csc_array])
def test_apply_and_decision_path_are_the_estimators(container):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((200, 3)) < 0.1, np.nan, rng.integers(-2, 3, (200, 3)))
    model = gputree.DecisionTreeRegressor().fit(X[:100], rng.random(100))
    assert np.array_equal(model.tree_.apply(container(X)), model.apply(X))
    assert (model.tree_.decision_path(container(X)) != model.decision_path(X)).nnz == 0
    with pytest.raises(ValueError, match="must have 3 columns"):
        model.tree_.apply(container(X[:, :2]))
