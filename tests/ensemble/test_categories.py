"""Columns of many levels: noise is ignored, and a useful one is used, however many it has."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.base import is_classifier

import gputree

FAMILIES = {
    "DecisionTree": {"pruning": "auto", "tree_method": "hist", "max_leaf_nodes": 16},
    "RandomForest": {"n_estimators": 3, "max_leaf_nodes": 16, "max_features": None},
    "GradientBoosting": {"n_estimators": 9, "max_leaf_nodes": 6, "learning_rate": 0.4},
}
every_family = pytest.mark.parametrize("family", FAMILIES)
every_kind = pytest.mark.parametrize("kind", ["Classifier", "Regressor"])


def make(family, kind="Regressor", **parameters):
    parameters = FAMILIES[family] | {"categorical_features": [1], "random_state": 0} | parameters
    return getattr(gputree, family + kind)(**parameters)


def table(n_rows, n_levels, effect):
    """A number that matters, and a category whose levels each shift the target by chance."""
    random = np.random.default_rng(n_levels)
    x, level = random.normal(size=n_rows), random.integers(0, n_levels, n_rows)
    y = x + effect * random.choice([-1, 1], n_levels)[level] + random.normal(size=n_rows)
    return np.column_stack([x, level]), y


def target(model, y):
    return y > 1 if is_classifier(model) else y


@every_family
@every_kind
@pytest.mark.parametrize("weights", [None, "tiny", "uneven"])
def test_a_noise_category_is_ignored(family, kind, weights):
    X, y = table(2000, 150, effect=0)
    uneven = np.random.default_rng(0).choice([1.0, 20.0], len(y), p=[0.8, 0.2])
    weight = {None: None, "tiny": np.full(len(y), 1e-4), "uneven": uneven}[weights]
    model = make(family, kind, **({"min_child_weight": 0} if family == "GradientBoosting" else {}))
    assert model.fit(X, target(model, y), weight).feature_importances_[1] < 0.05


@every_family
def test_without_the_rules_it_is_not(family):
    X, y = table(2000, 150, effect=0)
    model = make(family, category_penalty=0, min_samples_category=1)
    assert model.fit(X, y).feature_importances_[1] > 0.1


@every_family
@every_kind
def test_a_useful_category_is_used(family, kind):
    X, y = table(2000, 100, effect=1.5)
    model = make(family, kind)
    assert model.fit(X, target(model, y)).feature_importances_[1] > 0.4


@pytest.mark.parametrize("tree_method", ["exact", "hist"])
def test_rare_levels_share_a_branch_and_can_stand_out_together(tree_method):
    level = np.concatenate([np.arange(12).repeat(40), 12 + np.arange(60).repeat(2)])
    y = np.random.default_rng(0).random(len(level)) < np.where(level < 12, 0.1, 0.6)
    model = make("DecisionTree", "Classifier", tree_method=tree_method)
    leaf = model.fit(np.column_stack([0 * level, level]), y).apply(
        np.column_stack([0 * level, level])
    )
    assert model.get_n_leaves() == 2
    assert set(leaf[level < 12]) | set(leaf[level >= 12]) == {1, 2}
    assert len(set(leaf[level >= 12])) == len(set(leaf[level < 12])) == 1


@every_family
def test_every_one_of_700_levels_is_learnt(family, tmp_path):
    level = np.append(np.arange(700.0), np.nan).repeat(8)
    X, y = np.column_stack([np.zeros(len(level)), level]), 1.0 * (level % 3 != 1)
    options = {"learning_rate": 1, "max_leaf_nodes": 8} if family == "GradientBoosting" else {}
    model = make(family, **options).fit(X, y)
    assert model.n_features_in_ == len(model.feature_importances_) == 2
    assert model.model_.schema.columns[1].levels == tuple(range(700))
    assert ((model.predict(X) > 0.5) == y).mean() > 0.99
    model.save(tmp_path / "model.json")
    assert gputree.load(tmp_path / "model.json").model_.same_as(model.model_)


@pytest.mark.parametrize("family", ["DecisionTree", "GradientBoosting"])
def test_blocks_of_levels_give_one_model_from_every_source(family):
    X, y = table(4000, 300, effect=2)
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = make(family, "Classifier", monotonic_cst=[1, 0], max_leaf_nodes=4)
    whole = model.fit(X, y > 0, weight).model_
    assert max(tree.level_code.max(initial=0) for tree in whole.trees) > 255
    batches = [(X[part], y[part] > 0, weight[part]) for part in np.split(np.arange(len(y)), [900])]
    assert model.fit_batches(lambda: batches).model_.same_as(whole)
    assert model.fit(csr_array(X), y > 0, weight).model_.same_as(whole)


def test_validation_rows_are_scored_as_they_are_predicted():
    X, y = table(5000, 300, effect=2)
    model = make("GradientBoosting", subsample=0.9).fit(X[:4000], y[:4000], X_val=X, y_val=y)
    assert_allclose(model.validation_loss_[-1], np.mean((model.predict(X) - y) ** 2))


def test_levels_past_the_limit_are_pooled_with_a_warning():
    X = np.column_stack([np.arange(5000) % 2, np.arange(5000)])
    with pytest.warns(UserWarning, match="'x1' has 5,000 categories: the 4,095 heaviest"):
        model = make("GradientBoosting", n_estimators=1).fit(X, X[:, 0])
    assert model.feature_importances_.tolist() == [1, 0]


@every_family
def test_every_kernel_set_gives_the_same_model(family, kernels, use_kernels):
    X, y = table(500, 60, effect=1)
    few = {"n_estimators": 2} if family != "DecisionTree" else {}
    model = make(family, "Classifier", max_leaf_nodes=5, **few)
    expected = model.set_params(kernels="generic").fit(X, y > 0).model_
    with use_kernels(kernels):
        assert model.fit(X, y > 0).model_.same_as(expected)
