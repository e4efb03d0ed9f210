"""What limits a boosted tree: the bound on steps, interaction constraints, and too tight limits."""

import warnings

import numpy as np
import pandas as pd
import pytest

from gputree import GradientBoostingClassifier, GradientBoostingRegressor
from tests.support.kernel_sets import other_kernel_sets


@pytest.mark.parametrize("learning_rate", [0.1, 1.0])
@pytest.mark.parametrize("task", ["rare classes", "rare event", "poisson", "gamma", "tweedie"])
def test_the_training_loss_never_rises(task, learning_rate):
    random = np.random.default_rng(1)
    X = random.normal(size=(2000, 2))
    amount = np.exp(X[:, 0] * 3 + random.normal(size=len(X)))
    model, y = GradientBoostingRegressor(loss=task), amount
    if task.startswith("rare"):
        edges = np.sort(amount)[[-3] if task == "rare event" else [1, 4, 900, -30, -6, -2]]
        model, y = GradientBoostingClassifier(), np.digitize(amount, edges)
    model.set_params(n_estimators=25, learning_rate=learning_rate, min_samples_leaf=2)
    losses = -model.fit(X, y, X_val=X, y_val=y).validation_score_
    assert (np.diff(losses) < 1e-7).all()
    assert losses[-1] < losses[0] / 2


def test_shuttle(shared):
    X = pd.read_csv(shared / "data" / "shuttle.csv.gz")
    y = X.pop(X.columns[-1])
    model = GradientBoostingClassifier(n_estimators=30).fit(X[:43_500], y[:43_500])
    assert model.score(X[43_500:], y[43_500:]) > 0.999


def test_bounded_steps_keep_a_model_monotonic():
    x = np.linspace(0, 1, 3000)[:, None]
    y = np.isin(np.arange(3000), [1500, 2990, 2995, 2997, 2999])
    model = GradientBoostingClassifier(learning_rate=1, n_estimators=9, monotonic_cst=[1])
    assert (np.diff(model.set_params(min_samples_leaf=1).fit(x, y).decision_function(x)) >= 0).all()


@pytest.mark.parametrize(
    ("parameters", "arguments", "reason"),
    [
        ({}, {"sample_weight": 1e-6}, r"no split.*up to 2.5e-05.*min_child_weight=0.001"),
        ({}, {"sample_weight": 2e-4}, r"few splits.*scale up sample_weight"),
        ({"min_samples_leaf": 51}, {}, "100 rows do not fill two leaves of min_samples_leaf=51"),
        ({"subsample": 0.2}, {}, "rows under subsample=0.2 do not fill"),
        ({"min_split_gain": 1e3}, {}, "no column has a cut.*min_split_gain=1000"),
        ({"monotonic_cst": [-1]}, {}, "no column has a cut.*monotonic_cst"),
        ({}, {"y": np.ones(100)}, "y has only one value"),
    ],
)
def test_a_fit_without_splits_says_why(parameters, arguments, reason):
    rows = {"X": np.arange(100)[:, None], "y": np.arange(100) >= 50}
    model = GradientBoostingClassifier(n_estimators=2, random_state=0)
    with warnings.catch_warnings(action="error"):
        model.fit(**rows)
    with pytest.warns(UserWarning, match=reason):
        model.set_params(**parameters).fit(**rows | arguments)


def paths(model):
    """The sets of columns that meet on the way to some leaf."""
    return {
        frozenset(tree.feature[tree.path_to(leaf)[:-1]].tolist())
        for tree in model.model_.trees
        for leaf in np.flatnonzero(tree.is_leaf)
    }


@pytest.mark.parametrize("max_features", [None, 2])
@pytest.mark.parametrize(
    ("constraint", "widest"),
    [
        ("no_interactions", [{0}, {1}, {2}, {3}]),
        ("pairwise", [{a, b} for a in range(4) for b in range(a)]),
        ([["a", 1], {1, 2}], [{0, 1}, {1, 2}, {3}]),
        ([[2]], [{2}, {0, 1, 3}]),
    ],
)
def test_only_the_allowed_columns_interact(messy, constraint, widest, max_features):
    X = pd.DataFrame(messy.X, columns=list("abcd"))
    model = GradientBoostingRegressor(
        n_estimators=25, learning_rate=0.5, max_features=max_features, random_state=0
    )
    assert max(map(len, paths(model.fit(X, messy.number)))) == 4
    found = paths(model.set_params(interaction_cst=constraint).fit(X, messy.number))
    assert all(any(path <= group for group in widest) for path in found)
    assert max(map(len, found)) == max(map(len, widest))


@other_kernel_sets
def test_interaction_constraints_on_every_kernel_set(messy, kernels, use_kernels):
    model = GradientBoostingRegressor(n_estimators=2, max_depth=3, max_bins=16)
    free = model.set_params(categorical_features=[3]).fit(messy.X, messy.number).model_
    assert (
        model.set_params(interaction_cst=[range(4)]).fit(messy.X, messy.number).model_.same_as(free)
    )
    model.set_params(interaction_cst=[[0, 2], [2, 3], [1, 2]], kernels="generic")
    expected = model.fit(messy.X, messy.number).model_
    with use_kernels(kernels):
        assert model.fit(messy.X, messy.number).model_.same_as(expected)


@pytest.mark.parametrize("groups", [[[0, 4]], [["e"]], [[-1]], [0, 1], "all"])
def test_bad_interaction_constraints(messy, groups):
    with pytest.raises(ValueError, match="interaction_cst"):
        GradientBoostingRegressor(interaction_cst=groups).fit(messy.X, messy.number)


def test_lightgbms_words(messy, capsys):
    model = GradientBoostingRegressor(n_estimators=3)
    expected = model.fit(messy.X, messy.number).model_
    model.set_params(max_depth=-1, verbose=-1, importance_type="split").fit(messy.X, messy.number)
    assert model.model_.same_as(expected)
    assert capsys.readouterr() == ("", "")
    counts = [sum((tree.feature == j).sum() for tree in expected.trees) for j in range(4)]
    assert model.feature_importances_.tolist() == counts
