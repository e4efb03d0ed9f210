"""A y of several columns, against scikit-learn's trees."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import tree as peer
from sklearn.metrics import accuracy_score, r2_score

import gputree
from gputree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests.support.kernel_sets import other_kernel_sets

KINDS = [
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
]
CLASS_WEIGHTS = [{0: 3.0, 1: 1.0}, {0: 1.0, 1: 2.0, 2: 0.5}, {0: 1.0, 1: 1.5, 2: 1.0, 3: 1.0}]


def table(classify, n_rows=300):
    """Outputs of 2, 3 and 4 classes, or of different scales."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 4)).astype(np.float32)
    y = np.abs(X[:, :3] + random.normal(size=(n_rows, 3)) / 2 + 1)
    y = np.minimum(y, [1, 2, 3]).astype(int) if classify else y * [1, 3, 0.5]
    return X, y, random.random(n_rows) + 0.5


def test_a_leafs_absolute_error_is_that_of_its_rows():
    X, y, weight = table(False)
    tree = DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=6).fit(X, y, weight)
    leaf, error = tree.apply(X), np.abs(y - tree.predict(X)).mean(axis=1)
    for own in np.unique(leaf):
        expected = np.average(error[leaf == own], weights=weight[leaf == own])
        assert tree.tree_.impurity[own] == pytest.approx(expected)


def small(kind, **parameters):
    counts = {"n_estimators": 2} if "Forest" in kind.__name__ else {}
    return kind(max_depth=2, random_state=0, **counts, **parameters)


@pytest.mark.parametrize("method", ["sliq", "sprint"])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("DecisionTreeClassifier", {"criterion": "gini", "class_weight": CLASS_WEIGHTS}),
        ("DecisionTreeClassifier", {"criterion": "entropy", "class_weight": "balanced"}),
        ("DecisionTreeClassifier", {"criterion": "entropy", "min_impurity_decrease": 0.03}),
        ("DecisionTreeRegressor", {"criterion": "squared_error", "min_impurity_decrease": 0.05}),
        ("DecisionTreeRegressor", {"criterion": "poisson", "ccp_alpha": 0.005}),
        ("DecisionTreeRegressor", {"criterion": "absolute_error", "max_leaf_nodes": 6}),
    ],
)
def test_the_tree_is_scikit_learns(name, parameters, method):
    if parameters["criterion"] == "absolute_error":  # 1.6 reports other weighted impurities
        pytest.importorskip("sklearn", minversion="1.8")
    X, y, weight = table("Classifier" in name)
    parameters = {"max_depth": 3, "min_samples_leaf": 10, **parameters}
    ours = getattr(gputree, name)(tree_method=method, **parameters).fit(X, y, weight)
    theirs = getattr(peer, name)(random_state=0, **parameters).fit(X, y, weight)
    assert ours.n_outputs_ == ours.tree_.n_outputs == 3
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 2
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), strict=True)
    for field in ("value", "impurity", "weighted_n_node_samples"):
        held = [getattr(model.tree_, field)[model.apply(X)] for model in (ours, theirs)]
        np.testing.assert_allclose(*held, atol=1e-9, strict=True)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    assert ours.score(X, y) == pytest.approx(
        (theirs.predict(X) == y).all(axis=1).mean() if "Classifier" in name else theirs.score(X, y)
    )
    if "Classifier" in name:
        assert ours.n_classes_.tolist() == theirs.n_classes_.tolist() == [2, 3, 4]
        for own, other in zip(ours.predict_proba(X), theirs.predict_proba(X), strict=True):
            np.testing.assert_allclose(own, other, atol=1e-9, strict=True)


@pytest.mark.parametrize("kind", KINDS)
def test_copies_of_one_output_give_its_tree(kind):
    X, y, weight = table("Classifier" in kind.__name__)
    X[:, 1], X[::7, 0] = np.round(X[:, 1]) + 5, np.nan
    model = small(kind, categorical_features=[1])
    expected = model.fit(X, y[:, 1], weight).predict(X)
    twice = model.fit(X, y[:, [1, 1]], weight).predict(X)
    np.testing.assert_array_equal(twice, np.c_[expected, expected])


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_a_whole_tree_fits_every_output_exactly(kind):
    X, y, _ = table(kind is DecisionTreeClassifier, 80)
    y = y if kind is DecisionTreeClassifier else np.c_[y * [1e-9, 1, 1e9], np.full(80, 0.1)]
    np.testing.assert_array_equal(kind().fit(X, y).predict(X), y)


def test_a_small_output_keeps_its_precision_beside_a_large_one():
    X, y, _ = table(False)
    y = y * [1e-9, 1, 1e9]
    model = DecisionTreeRegressor(max_depth=1).fit(X, y)
    left = model.apply(X) == 1
    np.testing.assert_allclose(model.predict(X[left])[0], y[left].mean(axis=0), rtol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@other_kernel_sets
def test_every_kernel_set_gives_the_same_answers(kind, kernels, use_kernels):
    X, y, weight = table("Classifier" in kind.__name__, 40)
    X[:, 1] = np.round(X[:, 1]) + 5
    model = small(kind, categorical_features=[1], kernels="generic")
    expected, predicted = model.fit(X, y, weight).model_, model.predict(X)
    with use_kernels(kernels):
        assert model.fit(X, y, weight).model_.same_as(expected)
        np.testing.assert_array_equal(model.predict(X), predicted)


@pytest.mark.parametrize("kind", KINDS)
def test_it_saves_and_loads(kind, tmp_path):
    classify, path = "Classifier" in kind.__name__, tmp_path / "model.json"
    X, y, _ = table(classify)
    y = pd.DataFrame(y, columns=["a", "b", "c"])
    if classify:
        y["b"] = y["b"].map({0: "low", 1: "middle", 2: "high"})
    model = small(kind, **{"class_weight": "balanced"} if classify else {}).fit(X, y)
    model.save(path)
    loaded = gputree.load(path)
    assert loaded.model_.same_as(model.model_)
    assert [output.name for output in loaded.model_.outputs] == ["a", "b", "c"]
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert loaded.score(X, y) > 0.1
    document = json.loads(path.read_text())
    path.write_text(json.dumps(document | {"outputs": document["outputs"][:2]}))
    with pytest.raises(ValueError, match="damaged"):
        gputree.load(path)


@pytest.mark.parametrize("kind", KINDS)
def test_it_becomes_a_scikit_learn_model(kind):
    X, y, _ = table("Classifier" in kind.__name__)
    model = small(kind).fit(X, y)
    np.testing.assert_allclose(gputree.to_sklearn(model).predict(X), model.predict(X))


def test_out_of_bag_estimates_have_scikit_learns_shapes():
    X, y, _ = table(False, 120)
    forest = RandomForestRegressor(25, max_depth=2, oob_score=True, random_state=0).fit(X, y)
    assert forest.oob_score_ == pytest.approx(r2_score(y, forest.oob_prediction_))
    assert forest.estimators_[0].predict(X).shape == y.shape
    flags = (y > np.median(y, axis=0)).astype(int)
    forest = RandomForestClassifier(25, max_depth=2, oob_score=True, random_state=0).fit(X, flags)
    assert forest.oob_decision_function_.shape == (120, 2, 3)
    assert forest.oob_score_ == accuracy_score(flags, forest.oob_decision_function_.argmax(axis=1))


@pytest.mark.parametrize(
    "export",
    [
        "export_text",
        "export_rules",
        "export_sql",
        "export_graphviz",
        "export_onnx",
        "export_treelite",
    ],
)
def test_an_export_says_that_it_holds_one_output(export):
    X, y, _ = table(False, 20)
    with pytest.raises(ValueError, match="has 3 outputs"):
        getattr(gputree, export)(DecisionTreeRegressor(max_depth=1).fit(X, y))


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (DecisionTreeRegressor(pruning="auto"), "pruning is not supported"),
        (DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0]), "multiple outputs"),
        (DecisionTreeClassifier(class_weight={0: 2}), "a list of 3 dicts"),
        (DecisionTreeClassifier(class_weight=CLASS_WEIGHTS[:2]), "a list of 3 dicts"),
        (GradientBoostingRegressor(), "only CART trees and forests"),
    ],
)
def test_what_takes_one_output_says_so(model, words):
    with pytest.raises(ValueError, match=words):
        model.fit(*table(True, 20)[:2])


def test_a_missing_label_is_named_with_its_column():
    with pytest.raises(ValueError, match=r"missing label at row 1 \(in its column 1\)"):
        DecisionTreeClassifier().fit(np.eye(2), [["a", "b"], ["c", np.nan]])


@pytest.mark.parametrize("method", ["refit", "candidate_splits", "prune"])
def test_a_method_that_needs_one_output_names_itself(method):
    X, y, _ = table(classify=True)
    with pytest.raises(ValueError, match=f"^{method} is not supported with several columns"):
        getattr(small(DecisionTreeClassifier).fit(X, y), method)(X, y)


def test_a_tree_of_several_outputs_collapses():
    X, y, _ = table(classify=False)
    root = small(DecisionTreeRegressor).fit(X, y).collapse(0)
    assert np.allclose(root.predict(X), y.mean(axis=0))
