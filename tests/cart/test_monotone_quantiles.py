import numpy as np
import pytest

import gputree


@pytest.mark.parametrize("method", ["exact", "hist"])
@pytest.mark.parametrize(
    "options", [{"criterion": "absolute_error"}, {"criterion": "quantile", "quantile": 0.8}]
)
def test_predictions_follow_the_constraints(method, options):
    random = np.random.default_rng(0)
    X = random.integers(12, size=(200, 3))
    y = X[:, 0] - X[:, 1] + 4 * np.sin(X).sum(axis=1) + random.standard_t(2, 200)
    grid = np.moveaxis(np.mgrid[:12, :12, :12], 0, -1).reshape(-1, 3)

    def least_steps(constraints):
        tree = gputree.DecisionTreeRegressor(
            monotonic_cst=constraints, tree_method=method, **options
        )
        surface = tree.fit(X, y, 1 + X[:, 2] % 3).predict(grid).reshape(12, 12, 12)
        assert np.corrcoef(tree.predict(X), y)[0, 1] > 0.7
        return np.diff(surface, axis=0).min(), -np.diff(surface, axis=1).max()

    assert max(least_steps(None)) < 0 == min(least_steps([1, -1, 0]))


def test_a_cut_is_allowed_by_its_medians_and_not_by_its_means():
    X, y = [[0]] * 3 + [[1]] * 3, [1, 1, 100, 2, 2, 2]

    def predictions(direction):
        tree = gputree.DecisionTreeRegressor(criterion="absolute_error", monotonic_cst=[direction])
        return tree.fit(X, y).predict([[0], [1]]).tolist()

    assert (predictions(1), predictions(-1)) == ([1, 2], [2, 2])
