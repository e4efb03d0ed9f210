"""Every two-way split of some rows, scored by the textbook formulas."""

from itertools import combinations

import numpy as np
from scipy.special import kl_div


def cost(y, weight, criterion, share=0.5):
    """Impurity times weight."""
    if criterion == "squared_error":
        return np.sum(weight * (y - np.average(y, weights=weight)) ** 2)
    if criterion == "poisson":
        return weight @ kl_div(y, np.average(y, weights=weight))
    if criterion in ("absolute_error", "quantile"):  # the best constant is one of the values
        share, residual = share if criterion == "quantile" else 0.5, y - y[:, None]
        return 2 * (np.maximum(share * residual, (share - 1) * residual) @ weight).min()
    shares = np.bincount(y, weight) / weight.sum()
    shares = shares[shares > 0]
    if criterion == "error":
        return weight.sum() * (1 - shares.max())
    if criterion == "gini":
        return weight.sum() * (1 - np.sum(shares**2))
    return -weight.sum() * np.sum(shares * np.log2(shares))


def gain(y, weight, left, criterion):
    drop = cost(y, weight, criterion) - sum(cost(y[s], weight[s], criterion) for s in (left, ~left))
    return drop / cost(left.astype(int), weight, "entropy") if criterion == "gain_ratio" else drop


def all_splits(X, categorical, min_rows):
    for feature, column in enumerate(X.T):
        missing = np.isnan(column)
        values = np.unique(column[~missing])
        if feature in categorical:
            subsets = (s for size in range(len(values) + 1) for s in combinations(values, size))
            sides = [np.isin(column, subset) for subset in subsets]
        else:
            sides = [column <= value for value in values]
        for known_left in sides:
            for left in (known_left, known_left | missing):
                if min_rows <= left.sum() <= len(left) - min_rows:
                    yield left
