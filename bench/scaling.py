"""Streamed and Dask fits beside the fit in memory. Run `huge` alone: it reports peak memory."""

import argparse
import resource
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np

from bench.measure import warm_in_turn
from bench.report import Row, add_scale, make_parser, report, rounded
from bench.workloads import dense_rows
from gputree import DecisionTreeClassifier
from gputree.datasets import AGRAWAL_CATEGORICAL, make_agrawal

BATCH_ROWS = 500_000
PARTITION_ROWS = 1_000_000


def agrawal_tree() -> DecisionTreeClassifier:
    return DecisionTreeClassifier(
        max_depth=10, tree_method="hist", device="cpu", categorical_features=AGRAWAL_CATEGORICAL
    )


def agrawal_batches(n_rows: int) -> Iterator[tuple[Any, Any]]:
    for start in range(0, n_rows, BATCH_ROWS):
        size = min(BATCH_ROWS, n_rows - start)
        yield make_agrawal(size, function=7, noise=0.05, random_state=0, start=start)


def stream(options: argparse.Namespace) -> Iterator[Row]:
    """The batches are made beforehand, so that making them is not timed."""
    batches = list(agrawal_batches(int(10_000_000 * options.scale)))
    X, y = (np.concatenate(parts) for parts in zip(*batches, strict=True))
    jobs = [lambda: agrawal_tree().fit(X, y), lambda: agrawal_tree().fit_batches(lambda: batches)]
    whole, streamed = warm_in_turn(jobs, options.repeats)
    yield {
        "rows": len(y),
        "in memory, s": rounded(whole.median),
        "streamed, s": rounded(streamed.median),
        "ratio": rounded(streamed.median / whole.median),
        "same model": str(streamed.result.model_.same_as(whole.result.model_)),
    }


def huge(options: argparse.Namespace) -> Iterator[Row]:
    n_rows, making = int(100_000_000 * options.scale), 0.0

    def source() -> Iterator[tuple[Any, Any]]:
        nonlocal making
        paused = time.perf_counter()
        for batch in agrawal_batches(n_rows):
            making += time.perf_counter() - paused
            yield batch
            paused = time.perf_counter()

    start = time.perf_counter()
    model = agrawal_tree().fit_batches(source)
    yield {
        "rows": n_rows,
        "fit, s": rounded(time.perf_counter() - start - making),
        "making the data twice, s": rounded(making),
        "peak resident MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 // 10**6,
        "accuracy": rounded(
            model.score(*make_agrawal(200_000, function=7, noise=0.05, random_state=1))
        ),
    }


def dense_partition(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    X, z = dense_rows(n_rows, seed)
    return X, (z > 0).astype(np.int32)


def dask(options: argparse.Namespace) -> Iterator[Row]:
    import dask.array as da
    from dask import delayed
    from distributed import LocalCluster, wait
    from xgboost import dask as xgboost_dask

    from gputree.distributed.cluster import WorkerParts

    n_rows = int(PARTITION_ROWS * options.scale)
    made = [delayed(dense_partition, nout=2)(n_rows, seed) for seed in range(10)]
    tree = {"max_depth": 12, "tree_method": "hist", "device": "cpu"}
    one_tree = {"eta": 1, "lambda": 0, "min_child_weight": 0, "objective": "binary:logistic"}
    cluster = LocalCluster(2, 1, host="127.0.0.1", dashboard_address=None)
    with cluster, cluster.get_client() as client:
        X = da.concatenate([da.from_delayed(X, (n_rows, 28), np.float32) for X, _ in made])
        y = da.concatenate([da.from_delayed(y, (n_rows,), np.int32) for _, y in made])
        wait(lazy := client.persist([X, y]))
        local = [array.compute() for array in lazy]

        def peer() -> Any:
            rows = xgboost_dask.DaskQuantileDMatrix(client, *lazy)
            return xgboost_dask.train(client, tree | one_tree, rows, num_boost_round=1)

        jobs = [
            lambda: DecisionTreeClassifier(**tree).fit(*local),
            lambda: DecisionTreeClassifier(**tree).fit(*lazy),
            peer,
        ]
        whole, spread, xgboost = warm_in_turn(jobs, options.repeats)
        yield {
            "rows": len(y),
            "in memory, s": rounded(whole.median),
            "Dask, s": rounded(spread.median),
            "ratio": rounded(spread.median / whole.median),
            "xgboost.dask, s": rounded(xgboost.median),
            "same model": str(spread.result.model_.same_as(whole.result.model_)),
        }
        call, exchanges = WorkerParts._call, []

        def counted(parts: WorkerParts, question: bytes | None, summed: bool) -> list[Any]:
            sent = len(question or b"") + sum(map(len, parts._log[parts._n_sent :]))
            results = call(parts, question, summed)
            if summed:
                exchanges.append((len(results[0]), sent, results[0].nbytes))
            return results

        with mock.patch.object(WorkerParts, "_call", counted):
            jobs[1]()
    for n_nodes, sent, received in exchanges:
        yield {"histograms": n_nodes, "bytes to a worker": sent, "bytes from a worker": received}


def main(argv: list[str]) -> int:
    cases = {"huge": huge, "stream": stream, "dask": dask}
    return report(cases, add_scale(make_parser(__doc__, cases)).parse_args(argv))
