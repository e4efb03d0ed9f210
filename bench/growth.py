"""How time and memory grow from 1 to 10 million rows, for trees of depth 12."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from math import log

from bench import workloads
from bench.measure import in_turn
from bench.report import Row, add_scale, make_parser, report, rounded
from bench.trainers import ours

N_ROWS = 10_000_000
FACTOR = 10
HIST_TIME_BOUND = 12


def growth(
    table: str, make: Callable[[int], workloads.Workload], method: str, options: argparse.Namespace
) -> Iterator[Row]:
    large = make(round(N_ROWS * options.scale))
    n_rows = len(large.y) // FACTOR
    small = replace(large, X=large.X[:n_rows], y=large.y[:n_rows])
    trainer = ours(max_depth=12, tree_method=method)
    trainer.fit(small)
    few, many = in_turn([partial(trainer.fit, data) for data in (small, large)], options.repeats)
    n_log_n = FACTOR * log(FACTOR * n_rows) / log(n_rows)
    yield {
        "Work": f"{table}, {method}",
        "Rows": n_rows,
        "Seconds": rounded(few.median),
        "Seconds at 10x": rounded(many.median),
        "Time ratio": rounded(many.median / few.median),
        "Bound": HIST_TIME_BOUND if method == "hist" else rounded(n_log_n),
        "MB": rounded(few.peak_mb),
        "MB at 10x": rounded(many.peak_mb),
        "Bytes a cell at 10x": rounded(many.peak_mb and many.peak_mb * 1e6 / large.X.size),
    }


CASES = {
    "hist": partial(growth, "dense", workloads.dense, "hist"),
    **{
        f"{method}-{function}": partial(
            growth,
            f"Agrawal function {function}",
            partial(workloads.agrawal, function=function, as_frame=True),
            method,
        )
        for function in (2, 7)
        for method in ("sliq", "sprint")
    },
}


def main(argv: list[str]) -> int:
    return report(CASES, add_scale(make_parser(__doc__, CASES, repeats=2)).parse_args(argv))
