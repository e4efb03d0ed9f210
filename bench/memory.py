"""Peak memory above the input for 10 million rows of dense, each fit in a fresh process."""

import argparse
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from bench import workloads
from bench.measure import in_turn
from bench.report import Row, add_scale, make_parser, report, rounded
from bench.trainers import ours

N_ROWS = 10_000_000
BOOSTING_BYTES_PER_ROW = 24  # a score, a gradient and a hessian

# Each trainer, and the bytes a row that it may use beyond a single tree's bound.
TRAINERS = {
    "tree": (ours(max_depth=12), 0),
    "boosting": (
        ours("GradientBoosting", n_estimators=5, max_leaf_nodes=63),
        BOOSTING_BYTES_PER_ROW,
    ),
    "forest": (ours("RandomForest", n_estimators=4, max_depth=16), 0),
}


def first_fit(name: str, n_rows: int) -> Row:
    """Nothing is warmed up, so imports count too."""
    trainer, extra_bytes = TRAINERS[name]
    data = workloads.dense(n_rows)
    [runs] = in_turn([partial(trainer.fit, data)], 1)
    return {
        "Model": name,
        "Rows": n_rows,
        "Input MB": rounded(data.X.nbytes / 1e6),
        "Peak MB above the input": rounded(runs.peak_mb),
        "Bound": rounded((0.75 * data.X.nbytes + extra_bytes * n_rows) / 1e6 + 400),
    }


def in_fresh_process(name: str, options: argparse.Namespace) -> Iterator[Row]:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        yield process.submit(first_fit, name, round(N_ROWS * options.scale)).result()


def main(argv: list[str]) -> int:
    cases = {name: partial(in_fresh_process, name) for name in TRAINERS}
    return report(cases, add_scale(make_parser(__doc__, cases, repeats=None)).parse_args(argv))
