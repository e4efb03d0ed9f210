"""Default fits on each CSV file of a folder, beside scikit-learn. The last column is the target."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sklearn.tree
from sklearn.preprocessing import OrdinalEncoder

import gputree
from bench.measure import warm_in_turn
from bench.report import Row, make_parser, report, rounded
from bench.trainers import fit_estimator
from bench.workloads import Workload


def as_codes(X: pd.DataFrame) -> np.ndarray:
    """scikit-learn's trees read no text."""
    numbers, text = X.select_dtypes("number"), X.select_dtypes(exclude="number")
    if not text.empty:
        numbers = np.hstack([numbers, OrdinalEncoder().fit_transform(text)])
    return np.asarray(numbers, np.float32)


def default_fits(path: Path, options: argparse.Namespace) -> Iterator[Row]:
    X = pd.read_csv(path)
    y = X.pop(X.columns[-1])
    metric: Any = "R2" if y.dtype.kind == "f" else "accuracy"

    def fit(module: Any, table: Any) -> None:
        fit_estimator(module, "DecisionTree", Workload(table, y, None, None, metric))

    jobs: dict[str, Callable[[], None]] = {
        "gputree ms": partial(fit, gputree, X),
        "scikit-learn ms": lambda: fit(sklearn.tree, as_codes(X)),
        "scikit-learn ms, text already coded": partial(fit, sklearn.tree, as_codes(X)),
    }
    timed = warm_in_turn(list(jobs.values()), options.repeats)
    times = {name: rounded(runs.median * 1e3) for name, runs in zip(jobs, timed, strict=True)}
    yield {"Table": path.name, "Rows": len(X), "Columns": X.shape[1], **times}


def main(argv: list[str]) -> int:
    parser = make_parser(__doc__, ["Each file's name, without extensions"])
    parser.add_argument("--folder", type=Path, required=True)
    options = parser.parse_args(argv)
    if not (paths := sorted(options.folder.glob("*.csv*"))):
        parser.error(f"{options.folder} holds no CSV file")
    return report({path.name.split(".")[0]: partial(default_fits, path) for path in paths}, options)
