"""Lookahead trees against greedy ones, against brute force, and on every kernel set."""

from functools import cache

import numpy as np
import pytest

from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.growth.lookahead import tree as lookahead
from gputree.growth.lookahead.search import share_splits
from tests.cart.brute_force import all_splits, cost
from tests.support.kernel_sets import other_kernel_sets
from tests.training.draws import CATEGORICAL, draw_table, pick, seeds

CRITERIA = ["gini", "entropy", "error", "costs", "squared_error"]
LIMITS = [{"max_depth": 2}, {"max_depth": 4}, {"max_leaf_nodes": 3}, {"max_leaf_nodes": 7}]
LIMITS += [{"max_depth": 3, "max_leaf_nodes": 5}]
OPTIONS = {
    "category_penalty": [0.5],
    "max_bins": [4],
    "min_impurity_decrease": [0.02],
    "min_samples_leaf": [2, 5],
    "min_samples_split": [9],
    "min_weight_fraction_leaf": [0.1],
    "search_width": [1, 2],
    "tree_method": ["hist", "approx", "sliq"],
}


def costs_for(criterion, y):
    n_classes = len(np.unique(y))
    mistakes = 1.0 - np.eye(n_classes)
    return mistakes * np.arange(1, 3 * n_classes, 3)[:, None] if criterion == "costs" else mistakes


def make(criterion, y, **parameters):
    if criterion == "squared_error":
        return DecisionTreeRegressor(**parameters)
    if criterion == "costs":
        return DecisionTreeClassifier(
            criterion="error", costs=costs_for(criterion, y), **parameters
        )
    return DecisionTreeClassifier(criterion=criterion, **parameters)


def leaf_loss(criterion, y, weight):
    """A function of the rows of a leaf."""
    weight = np.ones(len(y)) if weight is None else weight
    if criterion not in ("error", "costs"):
        return lambda rows: cost(y[rows], weight[rows], criterion)
    by_label = costs_for(criterion, y)[np.unique(y, return_inverse=True)[1]]
    return lambda rows: (weight[rows] @ by_label[rows]).min()


def loss(model, criterion, X, y, weight=None):
    leaf, counts = model.apply(X), True if weight is None else weight > 0
    of_leaf = leaf_loss(criterion, y, weight)
    return sum(of_leaf((leaf == node) & counts) for node in np.unique(leaf[counts]))


def assert_same_tree(found, expected):
    for name, array in found.model_.trees[0].arrays().items():
        np.testing.assert_array_equal(array, getattr(expected.model_.trees[0], name), name)


def xor_table(n_rows, n_noise=20, seed=0):
    X = np.random.default_rng(seed).standard_normal((n_rows, n_noise + 2))
    return X, ((X[:, 1] > 0) ^ (X[:, -1] > 0)).astype(int)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("sampled", [False, True])
def test_never_worse_than_greedy_and_within_the_limits(criterion, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(lookahead, "SAMPLE_CELLS", 0)
        monkeypatch.setattr(lookahead, "MIN_SAMPLE_ROWS", 24)
    n_better = 0
    for seed in seeds(12):
        random = np.random.default_rng([seed, len(criterion)])
        X, y, weight = draw_table(random, criterion != "squared_error")
        options = {key: pick(random, OPTIONS[key]) for key in OPTIONS if random.random() < 0.2}
        options |= {**pick(random, LIMITS), "categorical_features": CATEGORICAL}
        greedy, found = (
            make(criterion, y, search=search, **options).fit(X, y, weight)
            for search in ("greedy", "lookahead")
        )
        own, least = (loss(model, criterion, X, y, weight) for model in (found, greedy))
        assert own <= least * (1 + 1e-9) + 1e-9, (seed, options)
        n_better += own < least * (1 - 1e-9)
        assert found.get_depth() <= options.get("max_depth", 99)
        assert found.get_n_leaves() <= options.get("max_leaf_nodes", 99)
        tree = found.model_.trees[0]
        rows = np.bincount(found.apply(X if weight is None else X[weight > 0]), None, tree.n_nodes)
        np.testing.assert_array_equal(rows[tree.is_leaf], tree.n_rows[tree.is_leaf])
        assert tree.n_nodes == 1 or tree.n_rows.min() >= options.get("min_samples_leaf", 1)
    assert n_better


def least_loss(X, of_leaf, depth, n_leaves):
    """Of all trees within the limits."""

    @cache
    def least(rows, depth, n_leaves):
        chosen = np.array(rows)
        losses = [of_leaf(chosen)]
        for left in all_splits(X[chosen], (), 1) if depth and n_leaves > 1 else ():
            sides = tuple(chosen[left]), tuple(chosen[~left])
            for n_left in range(max(1, n_leaves - 2 ** (depth - 1)), n_leaves):
                below = (
                    least(sides[0], depth - 1, n_left),
                    least(sides[1], depth - 1, n_leaves - n_left),
                )
                losses.append(sum(below))
        return min(losses)

    return least(tuple(range(len(X))), depth, n_leaves)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("depth", "n_leaves"), [(2, 4), (2, 3), (3, 8)])
def test_a_wide_search_finds_the_best_tiny_tree(criterion, depth, n_leaves):
    for seed in seeds(2):
        random = np.random.default_rng(seed)
        X = random.integers(3, size=(30, 3)).astype(float)
        X[random.random(30) < 0.2, 0] = np.nan
        y, weight = random.integers(3, size=30), [None, random.integers(1, 4, 30)][seed % 2]
        limits = {"max_depth": depth, "max_leaf_nodes": n_leaves}
        model = make(criterion, y, search="lookahead", search_width=64, **limits).fit(X, y, weight)
        best = least_loss(X, leaf_loss(criterion, y, weight), depth, n_leaves)
        assert loss(model, criterion, X, y, weight) == pytest.approx(best)


@pytest.mark.parametrize(
    ("criterion", "limit"),
    [*((criterion, {"max_depth": 2}) for criterion in CRITERIA), ("gini", {"max_leaf_nodes": 4})],
    ids=str,
)
def test_xor_among_noise(criterion, limit):
    (X, y), test = xor_table(1000), xor_table(2000, seed=1)
    model = make(criterion, y, search="lookahead", **limit).fit(X, y)
    assert set(model.tree_.feature) == {1, 21, -2}
    assert np.mean(np.rint(model.predict(test[0])) == test[1]) > 0.98
    assert make(criterion, y, **limit).fit(X, y).score(*test) < 0.9


def test_xor_of_a_category_and_missing_values():
    X, _ = xor_table(1500, n_noise=6)
    X[:, 0] = np.arange(1500) % 4
    X[X[:, 3] > 0, 4] = np.nan
    y = (X[:, 0] == 2) ^ np.isnan(X[:, 4])
    X = np.delete(X, 3, axis=1)
    model = DecisionTreeClassifier(search="lookahead", max_depth=2, categorical_features=[0])
    assert model.fit(X, y).score(X, y) == 1


def test_a_sample_plans_and_all_rows_fill_the_tree(monkeypatch):
    monkeypatch.setattr(lookahead, "SAMPLE_CELLS", 0)
    monkeypatch.setattr(lookahead, "MIN_SAMPLE_ROWS", 500)
    X, y = xor_table(5000, n_noise=4)
    model = DecisionTreeClassifier(search="lookahead", max_depth=2, min_samples_leaf=1000).fit(X, y)
    assert model.score(X, y) > 0.99
    assert model.tree_.n_node_samples[0] == 5000


@other_kernel_sets
@pytest.mark.parametrize(
    ("criterion", "limit"),
    [
        ("gini", "max_depth"),
        ("error", "max_leaf_nodes"),
        ("costs", "max_depth"),
        ("squared_error", "max_leaf_nodes"),
    ],
)
def test_every_kernel_set_finds_the_same_tree(kernels, use_kernels, criterion, limit):
    X, y = xor_table(300, n_noise=1)
    X[:, 0], X[::7, 1] = np.arange(300) % 5, np.nan
    y, weight = y + (X[:, 0] == 3), np.arange(300) % 3 + 0.5
    options = {limit: 3 if limit == "max_depth" else 5, "categorical_features": [0], "max_bins": 8}
    options |= {"tree_method": "hist", "search_width": 4}
    expected = make(criterion, y, search="lookahead", kernels="generic", **options).fit(
        X, y, weight
    )
    greedy = make(criterion, y, **options).fit(X, y, weight)
    assert loss(expected, criterion, X, y, weight) < loss(greedy, criterion, X, y, weight)
    with use_kernels(kernels):
        found = make(criterion, y, search="lookahead", **options).fit(X, y, weight)
    assert_same_tree(found, expected)


def test_threads_and_batches_of_rollouts_leave_no_trace(monkeypatch):
    X, y = xor_table(6000, n_noise=3)
    model = DecisionTreeRegressor(search="lookahead", max_leaf_nodes=6, search_width=4)
    expected = DecisionTreeRegressor(**model.get_params() | {"n_jobs": 1}).fit(X, y + X[:, 2])
    monkeypatch.setattr("gputree.rows.stores.trials.BATCH_CHUNKS", 0)
    assert_same_tree(model.set_params(n_jobs=3).fit(X, y + X[:, 2]), expected)


def test_splits_go_where_they_gain_most():
    curves = [np.array([1.0, 9.0]), np.array([5.0, 6.0]), np.array([0.0, 0.0])]
    shared = [share_splits(curves, n_splits) for n_splits in (1, 2, 3, 6)]
    assert shared == [[0, 1, 0], [2, 0, 0], [2, 1, 0], [2, 2, 0]]
