"""Launches, copies and waits for each tree of a GPU fit. They are counted in the emulator."""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

import gputree
from bench import workloads
from bench.report import Row, make_parser, report
from gputree.backends.cuda.kernels import DIRECT_ROWS, CudaKernels
from tests.support.emulator import EmulatedRuntime

N_ROWS, N_COLUMNS = 50_000, 14  # the other columns of dense are noise
N_CLASSES, FOREST_TREES = 5, 10
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "boosting": ("GradientBoostingClassifier", {"max_leaf_nodes": 63}),
    "boosting-depth": ("GradientBoostingClassifier", {"max_depth": 6, "max_leaf_nodes": None}),
    "multiclass": ("GradientBoostingClassifier", {"max_leaf_nodes": 63}),
    "tree": ("DecisionTreeClassifier", {"max_depth": 6}),
    "regression": ("DecisionTreeRegressor", {"max_depth": 6}),
    "forest": ("RandomForestClassifier", {"max_depth": 6, "n_estimators": FOREST_TREES}),
}


def counts(kind: str, n_classes: int, **parameters: Any) -> np.ndarray:
    """As on a large table, no node is small enough to be scanned from its rows."""
    data = workloads.dense(N_ROWS, regression=n_classes != 2)
    y = data.y if n_classes <= 2 else data.y.argsort().argsort() * n_classes // N_ROWS
    model = getattr(gputree, kind)(
        tree_method="hist", min_samples_leaf=DIRECT_ROWS // 2 + 1, random_state=0, **parameters
    )
    kernels = CudaKernels(EmulatedRuntime())
    with mock.patch("gputree.backends.select.select_kernels", lambda *_: kernels):
        model.fit(data.X[:, :N_COLUMNS], y)
    seen = kernels.arrays.traffic
    return np.array([seen.kernels["partition"], seen.launches, seen.puts, seen.gets, seen.waits])


def per_tree(name: str, options: argparse.Namespace) -> Iterator[Row]:
    """Boosting's figures are for the rounds after its first. The others include binning."""
    kind, parameters = CASES[name]
    n_classes = 0 if "Regressor" in kind else N_CLASSES if name == "multiclass" else 2
    count = partial(counts, kind, n_classes, **parameters)
    if "Boosting" in kind:
        n_trees = options.rounds * (n_classes if n_classes > 2 else 1)
        figures = (count(n_estimators=1 + options.rounds) - count(n_estimators=1)) / n_trees
    else:
        figures = count() / parameters.get("n_estimators", 1)
    columns = "Partitions", "Launches", "Copies to the GPU", "Copies back", "Waits"
    yield {"Work": name, **dict(zip(columns, figures.round(1).tolist(), strict=True))}


def main(argv: list[str]) -> int:
    parser = make_parser(__doc__, CASES, repeats=None)
    parser.add_argument("--rounds", type=int, default=3, help="of boosting, to average over")
    return report({name: partial(per_tree, name) for name in CASES}, parser.parse_args(argv))
