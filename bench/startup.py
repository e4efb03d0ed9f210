"""What a fresh process waits for, first with no compiled kernels on disk and then with them."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

from bench.report import Row, make_parser, report, rounded

PROGRAM = """
import json, sys, time

start = time.perf_counter()
import gputree
estimator = getattr(gputree, sys.argv[1])(device="cpu", **json.loads(sys.argv[2]))
seconds = [time.perf_counter() - start]

from bench.workloads import dense
for data in [dense(1_000), *[dense(300_000)] * 2]:
    start = time.perf_counter()
    estimator.fit(data.X, data.y)
    seconds.append(time.perf_counter() - start)
print(json.dumps(seconds))
"""

MODELS = {
    "hist": ("DecisionTreeClassifier", {"max_depth": 12, "tree_method": "hist"}),
    "exact": ("DecisionTreeClassifier", {"max_depth": 12, "tree_method": "exact"}),
    "boosting": ("GradientBoostingClassifier", {"n_estimators": 5}),
}


def two_processes(name: str, _: argparse.Namespace) -> Iterator[Row]:
    estimator, parameters = MODELS[name]
    with TemporaryDirectory() as cache:
        for process, bound in [("first ever", 20), ("later", 2)]:
            output = subprocess.check_output(
                [sys.executable, "-c", PROGRAM, estimator, json.dumps(parameters)],
                env=os.environ | {"NUMBA_CACHE_DIR": cache},
            )
            importing, small, first, second = json.loads(output)
            yield {
                "Model": name,
                "Process": process,
                "Import, seconds": rounded(importing),
                "1,000 rows": rounded(small),
                "First large fit": rounded(first),
                "Second large fit": rounded(second),
                "Waiting for kernels": rounded(first - second),
                "Bound": bound,
            }


def main(argv: list[str]) -> int:
    cases = {name: partial(two_processes, name) for name in MODELS}
    return report(cases, make_parser(__doc__, cases, repeats=None).parse_args(argv))
