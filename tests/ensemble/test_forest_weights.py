"""Forests draw their rows by weight, as scikit-learn's do from 1.9."""

import numpy as np
import pytest

from gputree import RandomForestClassifier, RandomForestRegressor
from tests.support.kernel_sets import other_kernel_sets


def same_trees(one, other):
    pairs = zip(one.model_.trees, other.model_.trees, strict=True)
    return all(ours.same_as(theirs) for ours, theirs in pairs)


def test_a_row_is_drawn_as_often_as_its_weight_says():
    weight = np.array([0.1, 0, 0.25, 3, 0.65])
    forest = RandomForestRegressor(4, max_samples=50_000, random_state=0)
    drawn = np.concatenate(forest.fit(np.eye(5), np.arange(5), weight).estimators_samples_)
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), weight / 4, rtol=0.04)


def test_whole_weights_draw_what_repeated_rows_would(messy):
    X, y, weight = messy.X.round(1), messy.multiclass, np.arange(500) % 4
    forest = RandomForestClassifier(3, max_samples=0.7, category_penalty=0, random_state=0)
    by_weight = forest.fit(X, y, weight).estimators_samples_
    repeated = forest.fit(X.repeat(weight, axis=0), y.repeat(weight)).estimators_samples_
    origin = np.arange(500).repeat(weight)
    assert all(map(np.array_equal, by_weight, (origin[rows] for rows in repeated)))


def test_equal_weights_change_nothing(messy):
    plain, weighted = (
        RandomForestRegressor(2, random_state=0).fit(messy.X, messy.number, weight)
        for weight in (None, np.full(500, 0.37))
    )
    assert same_trees(plain, weighted)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("bootstrap", [True, False])
@pytest.mark.parametrize(("preset", "error"), [("balanced", 0.03), ("balanced_subsample", 1e-9)])
def test_balanced_classes_weigh_the_same_at_the_root(messy, preset, error, bootstrap, weighted):
    y = np.minimum(np.arange(500) % 20, 2)
    forest = RandomForestClassifier(
        20, max_depth=1, class_weight=preset, bootstrap=bootstrap, random_state=0
    )
    trees = forest.fit(messy.X, y, 1 + 5.0 * (y == 1) if weighted else None).model_.trees
    np.testing.assert_allclose(np.mean([t.value[0] for t in trees], axis=0), 1 / 3, atol=error)


def test_a_balanced_forest_finds_the_minority():
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 6))
    y = X[:, :3].sum(axis=1) + random.normal(size=6000) > 3.2

    def recall(class_weight):
        forest = RandomForestClassifier(40, class_weight=class_weight, random_state=0)
        return forest.fit(X[:3000], y[:3000]).predict(X[3000:][y[3000:]]).mean()

    assert recall("balanced") > recall(None) + 0.1  # scikit-learn gains 0.13 here


@pytest.mark.parametrize(
    ("weight", "words", "n_draws"), [(0.002, "a low number", 1), (1e9, "each tree gets", 2**20)]
)
def test_a_fraction_of_an_odd_total_weight_warns(messy, weight, words, n_draws):
    with pytest.warns(UserWarning, match=words):
        forest = RandomForestRegressor(1, max_samples=0.5).fit(messy.X, messy.number, weight)
    assert forest.model_.trees[0].weight[0] == n_draws


@other_kernel_sets
def test_every_kernel_set_balances_samples_alike(messy, kernels, use_kernels):
    def fit(**options):
        forest = RandomForestClassifier(
            2, max_depth=3, class_weight="balanced_subsample", random_state=0, **options
        )
        return forest.fit(messy.X, messy.multiclass, messy.weight)

    expected = fit(kernels="generic")
    with use_kernels(kernels):
        assert same_trees(fit(), expected)
