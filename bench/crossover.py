"""A table on the host, fitted on the CPU and on the GPU: the size at which the GPU gains."""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any

from bench.gpu import NO_GPU, gpu_is_usable, host_dense
from bench.measure import warm_in_turn
from bench.report import Row, add_scale, make_parser, report, rounded
from bench.trainers import ours

SIZES = (3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000)
MODELS: dict[str, dict[str, Any]] = {
    "hist": {"max_depth": 12},
    "exact": {"max_depth": 12, "tree_method": "exact"},
    "boosting": {"family": "GradientBoosting", "n_estimators": 10},
}


def sweep(name: str, options: argparse.Namespace) -> Iterator[Row]:
    trainers = [ours(device=d, n_jobs=options.jobs, **MODELS[name]) for d in ("cpu", "cuda")]
    for n_rows in SIZES:
        data = host_dense(round(n_rows * options.scale))
        cpu, gpu = warm_in_turn([partial(t.fit, data) for t in trainers], options.repeats)
        yield {
            "Model": name,
            "Rows": len(data.y),
            "Cells": data.X.size,
            "CPU seconds": rounded(cpu.median),
            "GPU seconds": rounded(gpu.median),
            "GPU speed-up": rounded(cpu.median / gpu.median),
        }


def main(argv: list[str]) -> int:
    parser = add_scale(make_parser(__doc__, MODELS))
    parser.add_argument("--jobs", type=int, help="CPU threads (default: all cores)")
    options = parser.parse_args(argv)
    if not gpu_is_usable():
        print(NO_GPU)
        return 0
    return report({name: partial(sweep, name) for name in MODELS}, options)
