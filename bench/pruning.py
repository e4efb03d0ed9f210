"""Leaves and test accuracy of a full CART tree under each pruning method."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

import gputree
from bench.report import Row, make_parser, report

METHODS = ("none", "reduced_error", "pessimistic", "mdl", "cost_complexity")


def read(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    X = pd.read_csv(path)
    return X, X.pop(X.columns[-1])


def pruned(method: str, options: argparse.Namespace) -> Iterator[Row]:
    model = gputree.DecisionTreeClassifier(
        pruning=None if method == "none" else method,
        tree_method=options.tree_method,
        random_state=options.seed,
    ).fit(*read(options.train))
    accuracy = round(model.score(*read(options.test)), 4)
    yield {"Pruning": method, "Leaves": model.get_n_leaves(), "Test accuracy": accuracy}


def main(argv: list[str]) -> int:
    parser = make_parser(__doc__, METHODS, repeats=None)
    parser.add_argument("--train", type=Path, required=True, help="CSV; the target is last")
    parser.add_argument("--test", type=Path, required=True)
    parser.add_argument("--tree-method", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    return report({name: partial(pruned, name) for name in METHODS}, parser.parse_args(argv))
