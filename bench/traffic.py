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
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "boosting": ("GradientBoostingClassifier", {"max_leaf_nodes": 63}),
    "boosting-depth": ("GradientBoostingClassifier", {"max_depth": 6, "max_leaf_nodes": None}),
    "tree": ("DecisionTreeClassifier", {"max_depth": 6}),
    "regression": ("DecisionTreeRegressor", {"max_depth": 6}),
    "forest": ("RandomForestClassifier", {"max_depth": 6}),
}


def counts(kind: str, **parameters: Any) -> np.ndarray:
    """As on a large table, no node is small enough to be scanned from its rows."""
    data = workloads.dense(N_ROWS, regression="Regressor" in kind)
    model = getattr(gputree, kind)(
        tree_method="hist", min_samples_leaf=DIRECT_ROWS // 2 + 1, random_state=0, **parameters
    )
    kernels = CudaKernels(EmulatedRuntime())
    with mock.patch("gputree.backends.select.select_kernels", lambda *_: kernels):
        model.fit(data.X[:, :N_COLUMNS], data.y)
    seen = kernels.arrays.traffic
    return np.array([seen.kernels["partition"], seen.launches, seen.puts, seen.gets, seen.waits])


def per_tree(name: str, options: argparse.Namespace) -> Iterator[Row]:
    """An ensemble's figures are for the trees after its first. A lone tree's include binning."""
    kind, parameters = CASES[name]
    if kind.startswith("DecisionTree"):
        figures = counts(kind, **parameters)
    else:
        first, more = (counts(kind, n_estimators=n, **parameters) for n in (1, 1 + options.trees))
        figures = (more - first) / options.trees
    columns = "Partitions", "Launches", "Copies to the GPU", "Copies back", "Waits"
    yield {"Work": name, **dict(zip(columns, figures.round(1).tolist(), strict=True))}


def main(argv: list[str]) -> int:
    parser = make_parser(__doc__, CASES, repeats=None)
    parser.add_argument("--trees", type=int, default=3, help="how many to average over")
    return report({name: partial(per_tree, name) for name in CASES}, parser.parse_args(argv))
