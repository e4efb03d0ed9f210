"""The tree of `pruning="auto"` beside the best of a grid, rpart and a grid search; and its cost."""

import argparse
import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from joblib import Memory
from sklearn.metrics import r2_score, roc_auc_score

import gputree
from bench import workloads
from bench.measure import warm_in_turn
from bench.quality import peers
from bench.quality.peers import Fitted
from bench.quality.tasks import available
from bench.report import Row, rounded
from bench.trainers import fit_estimator
from bench.workloads import Workload

GRID_LEAVES = (4, 8, 16, 32, 64, 128, 256)
GRID_LEAF_ROWS = (1, 5, 20, 100)
SMALL_TABLE_ROWS = 1_000

tree = partial(peers.default_fit, gputree, "DecisionTree")


def mean_score(fits: Sequence[Fitted], folds: Sequence[Workload]) -> float:
    """R2, or AUC: with several classes, the mean of each one's against the rest."""

    def score(predicted: np.ndarray, data: Workload) -> float:
        if data.regression:
            return r2_score(data.y_test, predicted)
        classes = np.unique(data.y_test)
        return np.mean([roc_auc_score(data.y_test == k, predicted[:, k]) for k in classes])

    return float(np.mean([score(fit.predicted, d) for fit, d in zip(fits, folds, strict=True)]))


def best_of_grid(folds: list[Workload]) -> float:
    """The best unpruned tree, picked on the test rows themselves, which no user could do."""
    criterion = "squared_error" if folds[0].regression else "entropy"
    grid = (
        partial(tree, criterion=criterion, max_leaf_nodes=leaves, min_samples_leaf=rows)
        for leaves, rows in itertools.product(GRID_LEAVES, GRID_LEAF_ROWS)
    )
    return max(mean_score(list(map(fit, folds)), folds) for fit in grid)


def scores(options: argparse.Namespace) -> Iterator[Row]:
    cached = Memory(options.cache, verbose=0).cache
    for row, folds in available(options):
        tree(folds[0], pruning="auto", max_depth=1)
        ours, best = [tree(data, pruning="auto") for data in folds], cached(best_of_grid)(folds)
        gap = mean_score(ours, folds) - best
        allowed = 0.03 if row["Rows"] < SMALL_TABLE_ROWS else 0.02
        row |= {"Score": folds[0].metric, "Best of grid": round(best, 3)}
        row |= _cells("auto", ours, folds) | {"Gap": round(gap, 3)}
        row["Close enough"] = "yes" if gap >= -allowed else "NO"
        if peers.has_rpart():
            row |= _cells("rpart", list(map(cached(peers.rpart), folds)), folds)
        yield row | _cells("scikit-learn", list(map(cached(peers.searched_tree), folds)), folds)


def _cells(name: str, fits: list[Fitted], folds: list[Workload]) -> Row:
    return {
        name: round(mean_score(fits, folds), 3),
        f"{name} leaves": round(np.mean([fit.n_leaves for fit in fits])),
        f"{name} s": rounded(np.mean([fit.seconds for fit in fits])),
    }


def cost(options: argparse.Namespace) -> Iterator[Row]:
    tables = {
        "dense": workloads.dense,
        "dense, regression": partial(workloads.dense, regression=True),
        "agrawal": partial(workloads.agrawal, as_frame=True),
    }
    for name, make in tables.items():
        fit = partial(fit_estimator, gputree, "DecisionTree", make(1_000_000))
        jobs = partial(fit, pruning="auto"), partial(fit, max_depth=12)
        auto, deep = warm_in_turn(jobs, options.repeats)
        yield {
            "A million rows": name,
            "auto s": rounded(auto.median),
            "Depth 12 s": rounded(deep.median),
            "Ratio": round(auto.median / deep.median, 2),
        }
