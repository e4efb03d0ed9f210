"""The core's sort against NumPy's, and the scan that skips stretches against one that does not."""

import numpy as np
import pytest

import gputree
from tests.support.kernel_sets import cpu_kernels
from tests.training.draws import pick, seeds

ODD = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1e-45, -1e-45, 3e38, 1.0]
COLUMNS = {
    "normal": lambda random, n: random.normal(size=n),
    "whole": lambda random, n: random.integers(-300, 5000, n),
    "flag": lambda random, n: random.integers(2, size=n),
    "constant": lambda random, n: np.full(n, -2.5),
    "odd": lambda random, n: random.choice(ODD, n),
    "descending": lambda random, n: -np.arange(n) / 7,
    "last bits": lambda random, n: random.choice([-1, 1], n) * (1 + random.random(n) * 1e-12),
    "any size": lambda random, n: random.normal(size=n) * 10.0 ** random.integers(-30, 30, n),
}
TARGETS = {
    "noise": lambda random, X: random.normal(size=len(X)),
    "signal": lambda random, X: X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=len(X)),
    "outliers": lambda random, X: random.standard_cauchy(len(X)) ** 3,
    "far from zero": lambda random, X: 1e9 + (X[:, 1] > 0) * 1e-6 + (X[:, 0] > 2) * 1e4,
    "alternating": lambda random, X: X[:, 0].argsort().argsort() // 3 % 2,
}


def columns(n_rows, dtype):
    random = np.random.default_rng(n_rows)
    return np.array([draw(random, n_rows) for draw in COLUMNS.values()], dtype).T


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [0, 1, 24, 25, 2047, 2048, 30_000])
def test_columns_are_sorted_as_by_numpy(n_rows, dtype, order):
    block = np.array(columns(n_rows, dtype), order=order)
    np.testing.assert_array_equal(cpu_kernels(3).sort_columns(block), np.sort(block.T))
    np.testing.assert_array_equal(block, columns(n_rows, dtype))


def same_as_generic(estimator, X, y):
    found = estimator.fit(X, y).model_
    return found.same_as(estimator.set_params(kernels="generic").fit(X, y).model_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [30, 5000])
def test_lists_order_every_kind_of_number(n_rows, dtype):
    y = np.random.default_rng(0).integers(3, size=n_rows)
    for column in columns(n_rows, dtype).T:
        tree = gputree.DecisionTreeClassifier(tree_method="sprint", max_depth=4, device="cpu")
        assert same_as_generic(tree, column[:, None], y)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", seeds(6))
def test_no_skipped_cut_would_have_won(target, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(pick(random, [40, 300, 4000]), 6))
    X[:, 2], X[:, 3], X[:, 4] = X[:, 2].round(1), -X[:, 0], X[:, 1]  # ties, within and between
    y = TARGETS[target](random, X)
    X[random.random(X.shape) < random.choice([0, 0, 0.01, 0.4], 6)] = np.nan
    kind = gputree.DecisionTreeRegressor
    if seed % 2:
        kind, y = gputree.DecisionTreeClassifier, y >= np.quantile(y, pick(random, [0.5, 0.97]))
    least = pick(random, [1, 1, 7])
    tree = kind(tree_method="sprint", max_depth=9, min_samples_leaf=least, device="cpu")
    assert same_as_generic(tree, X, y)
