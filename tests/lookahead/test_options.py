"""Lookahead with the other parameters, and what it refuses."""

import numpy as np
import pytest

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.lookahead.test_search import assert_same_tree, xor_table


def looking(kind=DecisionTreeClassifier, **parameters):
    return kind(search="lookahead", **{"search_width": 8, **parameters})


@pytest.mark.parametrize("limit", [{"max_depth": 3}, {"max_leaf_nodes": 5}], ids=str)
@pytest.mark.parametrize("test", ["x0", ("x0", 0.25)], ids=str)
def test_the_search_goes_on_below_forced_splits(limit, test):
    X, y = xor_table(2000, n_noise=4)
    y[X[:, 0] <= 0.25] = 0
    model = looking(forced_splits={"": test}, **limit).fit(X, y)
    assert model.tree_.feature[0] == 0
    assert model.tree_.threshold[0] == pytest.approx(0.25, abs=0.02 * (test == "x0"))
    assert model.score(X, y) > 0.98
    assert model.get_n_leaves() <= limit.get("max_leaf_nodes", 8)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "error", "squared_error", "poisson"])
def test_monotonic_constraints_hold(criterion):
    X, y = xor_table(800, n_noise=2)
    y = y & (X[:, 0] + np.sin(5 * X[:, 0]) > -1)
    kind = (
        DecisionTreeRegressor
        if criterion in ("squared_error", "poisson")
        else DecisionTreeClassifier
    )
    options = {"criterion": criterion, "max_depth": 4, "monotonic_cst": [1, 0, 0, 0]}
    model = looking(kind, **options).fit(X, y)
    grid = np.repeat(X[:50], 40, axis=0)
    grid[:, 0] = np.tile(np.linspace(-3, 3, 40), 50)
    said = model.predict(grid) if kind is DecisionTreeRegressor else model.predict_proba(grid)[:, 1]
    assert (np.diff(said.reshape(50, 40)) >= 0).all()
    assert model.score(X, y) > kind(**options).fit(X, y).score(X, y)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize(
    "options",
    [
        {"pruning": "auto"},
        {"pruning": "auto", "max_depth": 3},
        {"pruning": "reduced_error", "max_depth": 3},
        {"pruning": "cost_complexity", "max_depth": 3, "n_folds": 2},
        {"ccp_alpha": 0.02, "max_leaf_nodes": 6},
    ],
    ids=str,
)
def test_pruning_leaves_the_rule(kind, options):
    X, y = xor_table(1000, n_noise=3)
    X, noisy = np.ceil(4 * X), y ^ (np.arange(1000) % 10 == 0)
    model = looking(kind, random_state=0, **options).fit(X, noisy)
    np.testing.assert_array_equal(np.rint(model.predict(X)), y)
    assert model.get_n_leaves() == 4


def test_a_saved_model_keeps_its_search(tmp_path):
    X, y = xor_table(300, n_noise=1)
    model = looking(max_depth=2, criterion="error").fit(X, y)
    model.save(tmp_path / "model.json")
    loaded = gputree.load(tmp_path / "model.json")
    assert (loaded.search, loaded.search_width, loaded.criterion) == ("lookahead", 8, "error")
    assert_same_tree(loaded, model)


def test_errors_keep_no_split_that_mends_none():
    x = np.arange(100.0)[:, None]
    y = (x[:, 0] >= 50) | (x[:, 0] == 20)
    model = looking(max_depth=2, criterion="error").fit(x, y)
    assert model.get_n_leaves() == 2
    np.testing.assert_allclose(model.tree_.impurity, [0.49, 0.02, 0])


def test_greedy_errors_follow_gini_where_no_cut_mends_one():
    x = np.arange(100.0)[:, None]
    y = (x[:, 0] >= 70) & (x[:, 0] < 80)
    model = DecisionTreeClassifier(criterion="error", max_depth=2).fit(x, y)
    assert model.score(x, y) == 1


def test_progress_is_shown(capsys):
    looking(max_depth=2, verbose=1).fit(*xor_table(200, n_noise=1))
    assert "splits" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "set max_depth to at most 8 or max_leaf_nodes to at most 256"),
        ({"max_depth": 9}, "is for small trees"),
        ({"max_leaf_nodes": 257, "pruning": "auto"}, "is for small trees"),
        ({"max_depth": 2, "search_width": 0}, "'search_width' .* from 1 to 1024"),
        ({"max_depth": 2, "criterion": "gain_ratio"}, "criterion='gain_ratio' is not supported"),
        ({"max_depth": 2, "max_features": 1}, "max_features=1 is not supported"),
        ({"max_depth": 2, "splitter": "random"}, "splitter='random' is not supported"),
    ],
)
def test_refusals_name_their_cause(options, words):
    with pytest.raises(ValueError, match=words):
        looking(**options).fit(*xor_table(20))


def test_batches_and_several_outputs_are_refused():
    X, y = xor_table(20)
    with pytest.raises(ValueError, match="search='lookahead' needs the table in memory"):
        looking(max_depth=2).fit_batches(lambda: iter([(X, y)]))
    with pytest.raises(ValueError, match="lookahead' is not supported with several columns"):
        looking(max_depth=2).fit(X, np.column_stack([y, y]))
