"""A table with everything that could make parts disagree with the whole."""

from itertools import pairwise

import numpy as np
import pandas as pd


def awkward_table(n_rows=3000, seed=0):
    """Sorted, with a class, a category and a column's only values in one stretch each."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "sorted": np.sort(random.normal(size=n_rows)),
            "gappy": np.where(random.random(n_rows) < 0.2, np.nan, random.lognormal(size=n_rows)),
            "colour": random.choice(["red", "green", "blue", None], n_rows),
            "late": np.where(np.arange(n_rows) < 0.9 * n_rows, None, "seen"),
            "count": random.integers(0, 9, n_rows),
        }
    )
    X.loc[: n_rows // 50, "colour"] = "amber"
    z = X["sorted"] + (X["colour"] == "red") + X["gappy"].fillna(2) / 3 + random.normal(size=n_rows)
    labels = pd.Series(np.where(z > 1, "high", "low"), name="level")
    labels[n_rows - 40 :] = "extra"
    weight = random.choice([0.0, 0.3, 1.0, 7.5], n_rows)
    return X, labels, z.rename("z"), weight


def batches(cuts, *tables):
    bounds = [0, *cuts, len(tables[0])]
    return lambda: (tuple(t[start:stop] for t in tables) for start, stop in pairwise(bounds))
