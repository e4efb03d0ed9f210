"""`gputree train` on a long CSV beside reading plus fitting, on a wide one, and `--help`."""

import argparse
import contextlib
import io
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

import gputree
from bench.measure import warm_in_turn
from bench.report import Row, add_scale, make_parser, report, rounded
from bench.workloads import dense, wide
from gputree import cli
from gputree.datasets import AGRAWAL_LEVELS, make_agrawal

N_ROWS = 1_000_000
MAX_DEPTH = 12


def agrawal_table(n_rows: int) -> Any:
    """Six columns of numbers, and text for three features and the target."""
    X, y = make_agrawal(n_rows, noise=0.05, as_frame=True)
    for name in AGRAWAL_LEVELS:
        X[name] = X[name].cat.rename_categories(lambda code: f"level {code}")
    return X.assign(y=y.map({0: "A", 1: "B"}))


def dense_table(n_rows: int) -> Any:
    import pandas as pd

    data = dense(n_rows)
    return pd.DataFrame(data.X).add_prefix("x").assign(y=data.y)


TABLES = {"agrawal": agrawal_table, "dense": dense_table}


def train(name: str, options: argparse.Namespace) -> Iterator[Row]:
    """All three jobs run warm in this process. The command also fits and scores a second model."""
    frame = TABLES[name](int(N_ROWS * options.scale))
    with TemporaryDirectory() as folder:
        file, model = Path(folder, "table.csv"), Path(folder, "model.json")
        duckdb.from_df(frame).write_csv(str(file))

        def read() -> Any:
            with duckdb.connect() as connection:
                return connection.execute("FROM read_csv(?)", [str(file)]).df()

        # Text is already coded as categories, so the baseline does not pay for that.
        X = read()
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        y = X.pop("y")
        estimator = gputree.DecisionTreeClassifier(
            max_depth=MAX_DEPTH,
            pruning="reduced_error",
            thresholds="round",
            device="cpu",
            random_state=0,
        )

        def command() -> None:
            line = ["train", str(file), "--target", "y", "--out", str(model), "--device", "cpu"]
            with contextlib.redirect_stdout(io.StringIO()):
                if cli.main([*line, "--max-depth", str(MAX_DEPTH), "--pruning", "reduced_error"]):
                    raise RuntimeError("gputree train failed")

        jobs: list[Any] = [read, partial(estimator.fit, X, y), command]
        reading, fitting, whole = (runs.median for runs in warm_in_turn(jobs, options.repeats))
        yield {
            "Table": name,
            "Rows": len(X),
            "DuckDB's read_csv, seconds": rounded(reading),
            "fit": rounded(fitting),
            "gputree train": rounded(whole),
            "Ratio": rounded(whole / (reading + fitting)),
            "Same model": "yes" if gputree.load(model).model_.same_as(estimator.model_) else "no",
        }


def train_wide(options: argparse.Namespace) -> Iterator[Row]:
    """The whole command with its defaults, in a new process."""
    import pandas as pd

    data = wide(100)
    with TemporaryDirectory() as folder:
        file, model = Path(folder, "table.csv"), Path(folder, "model.json")
        pd.DataFrame(data.X).add_prefix("x").assign(y=data.y).to_csv(file, index=False)
        line = [sys.executable, "-m", "gputree", "train", file, "--target", "y", "--out", model]
        job = partial(subprocess.run, line, check=True, capture_output=True)
        (runs,) = warm_in_turn([job], options.repeats)
    yield {"Command": "gputree train, 100 x 5,000", "Seconds": rounded(runs.median), "Bound": 3}


def help_time(options: argparse.Namespace) -> Iterator[Row]:
    job = partial(subprocess.check_output, [sys.executable, "-m", "gputree", "--help"])
    (runs,) = warm_in_turn([job], options.repeats)
    yield {"Command": "gputree --help", "Seconds": rounded(runs.median), "Bound": 0.5}


def main(argv: list[str]) -> int:
    cases = {name: partial(train, name) for name in TABLES} | {
        "wide": train_wide,
        "help": help_time,
    }
    return report(cases, add_scale(make_parser(__doc__, cases)).parse_args(argv))
