"""Seeded tables of mixed columns that lead to ties, empty branches and raised subtrees."""

import numpy as np
import pytest

pd = pytest.importorskip("pandas")


def random_table(seed, n_rows=None, missing=None, kinds=None):
    rng = np.random.default_rng(seed)
    n_rows = n_rows or int(rng.choice([20, 60, 200, 600]))
    missing = rng.choice([0.0, 0.05, 0.15, 0.3]) if missing is None else missing
    n_classes = int(rng.choice([2, 2, 3, 5]))
    all_kinds = ["few", "few", "many", "whole", "whole", "real", "crowded"]
    scores, columns = rng.normal(size=(n_rows, n_classes)) * rng.choice([0.3, 0.8]), {}
    for index, kind in enumerate(kinds or rng.choice(all_kinds, rng.integers(2, 8))):
        n_values = {"few": rng.integers(2, 7), "many": min(n_rows // 3, 40)}.get(kind, 12)
        code = (rng.random(n_rows) ** 1.5 * n_values).astype(int)
        effect = rng.normal(size=(n_values, n_classes))
        if kind in ("few", "many"):
            column = np.array([f"level {value:02}" for value in code], object)
        else:
            effect = effect.cumsum(axis=0) / 2
            noise = {"whole": 0, "real": rng.random(n_rows).round(3)}.get(kind)
            column = code + (rng.integers(0, 4, n_rows) * 7e-6 if noise is None else noise) + 0.0
        scores += effect[code] * (rng.random(n_rows) < 0.8)[:, None]
        column[1:][rng.random(n_rows - 1) < missing] = np.nan
        columns[f"a{index}"] = column
    labels = scores.argmax(axis=1)
    labels[:2] = 0, 1
    return pd.DataFrame(columns), np.unique(labels, return_inverse=True)[1]


def tree_of(estimator):
    return estimator.model_.trees[0]
