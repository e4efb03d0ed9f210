"""What runs on a Dask worker.

A worker's parts are a pure function of its partitions and the fit's log of changes. So they live
outside Dask's memory as a cache, which any worker can rebuild after another has died.
"""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from distributed import get_worker

from gputree.distributed.batches import Batch, Recipe
from gputree.distributed.part import PartPlan, group
from gputree.rows.parts import Part

MAX_PART_ROWS = 1 << 30


class Request(NamedTuple):
    """Calls are pickled (function, arguments) pairs."""

    key: tuple[str, int]  # the set of parts, and this worker's bundle of it
    log_start: int
    log: list[bytes]  # the changes from number `log_start` on
    question: bytes | None  # None asks for the results of the last change
    summed: bool
    origin: tuple[Sequence[Recipe], PartPlan] | None = None  # with the partitions, to rebuild


class Reply(NamedTuple):
    worker: str
    device: str
    results: list[Any]


@dataclass
class Bundle:
    parts: list[Part]
    n_changes: int = 0
    last_results: Any = None


_bundles: dict[tuple[str, int], Bundle] = {}


def serve(pickled_request: bytes, partitions: Sequence[Sequence[Any]] = ()) -> Reply | None:
    """None means that this worker lacks the parts, or changes from before the log's start."""
    request, worker = pickle.loads(pickled_request), get_worker()
    bundle = _bundles.get(request.key)
    if bundle is None and request.origin is not None:
        recipes, plan = request.origin
        bundle = _bundles[request.key] = _build(recipes, plan, partitions, worker.state.nthreads)
    if bundle is None or bundle.n_changes < request.log_start:
        return None
    arrays = bundle.parts[0].kernels.arrays
    with arrays.active():
        for change in request.log[bundle.n_changes - request.log_start :]:
            function, arguments = pickle.loads(change)
            bundle.last_results = [function(part, *arguments) for part in bundle.parts]
            bundle.n_changes += 1
        if request.question is None:
            return Reply(worker.address, arrays.name, bundle.last_results)
        function, arguments = pickle.loads(request.question)
        answers = (function(part, *arguments) for part in bundle.parts)
        results = [_narrowed(reduce(iadd, answers))] if request.summed else list(answers)
    return Reply(worker.address, arrays.name, results)


def scan_partition(pickled_call: bytes, partition: Sequence[Any]) -> Any:
    function, arguments = pickle.loads(pickled_call)
    return function(Batch(*partition), *arguments)


def forget(token: str) -> None:
    for key in [key for key in list(_bundles) if key[0] == token]:
        _bundles.pop(key, None)


def _build(
    recipes: Sequence[Recipe], plan: PartPlan, partitions: Sequence[Sequence[Any]], n_threads: int
) -> Bundle:
    kernels = plan.choice._replace(n_jobs=plan.choice.n_jobs or n_threads).select()
    batches = {
        r.number: Batch(*partition) for r, partition in zip(recipes, partitions, strict=True)
    }
    with kernels.arrays.active():
        parts = [
            plan.make(kernels, members, (each.read(batches[each.number]) for each in members))
            for members in group(recipes, MAX_PART_ROWS, plan.consecutive)
        ]
    return Bundle(parts)


def _narrowed(sums: np.ndarray) -> np.ndarray:
    """Row counts of deep nodes fit in a byte or two, and that is what travels."""
    used_bits = np.bitwise_or.reduce(sums, axis=None)
    return sums.astype(np.min_scalar_type(used_bits)) if 0 <= used_bits < 2**32 else sums
