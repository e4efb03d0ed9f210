"""SHAP values against the definition: every coalition, by brute force."""

from itertools import combinations
from math import comb

import numpy as np
import pytest

from gputree.export import shap_values
from gputree.model import STOP
from tests.export.random_models import (
    COLUMNS,
    KINDS,
    awkward_rows,
    chain,
    fitted,
    random_model,
    scores_of,
    table_of,
    way_taken,
)

pytest.importorskip("shap")
pl = pytest.importorskip("polars")

FEW = (COLUMNS[0], COLUMNS[2], COLUMNS[4], COLUMNS[5])


def expected_value(tree, row, known, node=0):
    """The tree's value when only the features in `known` are, and the rest follow the weights."""
    children = tree.children(node)
    if children and tree.feature[node] not in known:
        return sum(
            tree.weight[child] / tree.weight[node] * expected_value(tree, row, known, child)
            for child in children
        )
    way = way_taken(tree, node, row[tree.feature[node]])
    return tree.value[node] if way == STOP else expected_value(tree, row, known, children[way])


def brute_force(model, row):
    n = len(row)
    values = np.zeros((n, model.n_outputs))
    for index, tree in enumerate(model.trees):
        coalitions = [c for size in range(n + 1) for c in combinations(range(n), size)]
        worth = {frozenset(c): expected_value(tree, row, c) for c in coalitions}
        start = index % model.n_outputs if model.combine == "sum" else 0
        for known in worth:
            for feature in set(range(n)) - known:
                gain = (worth[known | {feature}] - worth[known]) / (n * comb(n - 1, len(known)))
                values[feature, start : start + len(gain)] += gain
    return values / len(model.trees) if model.combine == "mean" else values


@pytest.mark.parametrize("columns", [FEW, COLUMNS[:2]], ids=["categories", "numbers"])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "c45"])
def test_values_are_the_shapley_values(kind, columns):
    model = random_model(kind, 3, n_tests=10, columns=columns)
    matrix = awkward_rows(model, 12)
    explanation = shap_values(fitted(model), pl.DataFrame(table_of(model, matrix)))
    values = explanation.values.reshape(*matrix.shape, -1)
    np.testing.assert_allclose(values, [brute_force(model, row) for row in matrix], atol=1e-9)
    total = values.sum(axis=1) + explanation.base_values.reshape(len(matrix), -1)
    np.testing.assert_allclose(total, scores_of(model, matrix), atol=1e-9)
    assert explanation.feature_names == model.schema.names


def test_c45_is_explained_unless_a_row_blends():
    model = random_model("c45", 1, columns=COLUMNS[:2])
    matrix = np.random.default_rng(0).normal(size=(5, 2))
    expected = [brute_force(model, row) for row in matrix]
    np.testing.assert_allclose(shap_values(fitted(model), matrix).values, expected, atol=1e-9)
    matrix[3, 0] = np.nan
    with pytest.raises(ValueError, match="row 3 goes down every branch of a test on 'x'"):
        shap_values(fitted(model), matrix)


def test_a_tree_too_deep_for_shap():
    with pytest.raises(ValueError, match="deep: set max_depth"):
        shap_values(fitted(chain(3000)), np.zeros((1, 1)))
