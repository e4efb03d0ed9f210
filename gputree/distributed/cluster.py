"""The partitions of Dask collections, and their parts on the workers."""

import pickle
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from distributed import Client, wait

from gputree.distributed.batches import Recipe
from gputree.distributed.part import PartPlan
from gputree.distributed.worker import Reply, Request, forget, scan_partition, serve


class Cluster:
    """A `BatchSource`. Dask recomputes the partitions of a lost worker."""

    in_order = False
    pool_bytes = 512 << 20

    def __init__(self, client: Client, columns_of_partitions: Sequence[Sequence[Any]]) -> None:
        """Takes the delayed partitions of X, of y and perhaps of the weights."""
        self.client = client
        # One result for all three, or Dask might keep one and recompute another in a new order.
        together = map(dask.delayed(list), zip(*columns_of_partitions, strict=True))
        self.partitions = client.compute(list(together))
        self._parts: list[WorkerParts] = []

    @property
    def device(self) -> str:
        return self._parts[-1].device

    def scan(
        self, function: Callable[..., Any], arguments: Callable[[int], tuple]
    ) -> Iterator[Any]:
        calls = [
            pickle.dumps((function, arguments(index))) for index in range(len(self.partitions))
        ]
        return iter(
            self.client.gather(self.client.map(scan_partition, calls, self.partitions, pure=False))
        )

    def parts(self, recipes: Sequence[Recipe], plan: PartPlan) -> "WorkerParts":
        wait(self.partitions)
        holders = self.client.who_has(self.partitions)
        bundles: dict[str | None, list[int]] = defaultdict(list)
        for index, partition in enumerate(self.partitions):
            if recipes[index].n_rows:
                candidates = holders.get(partition.key) or [None]
                bundles[min(candidates, key=lambda worker: len(bundles.get(worker, ())))].append(
                    index
                )
        assignments = [
            Assignment(worker, [recipes[i] for i in members], [self.partitions[i] for i in members])
            for worker, members in bundles.items()
        ]
        self._parts.append(WorkerParts(self.client, plan, assignments))
        return self._parts[-1]

    def release(self) -> None:
        while self._parts:
            self._parts.pop().close()


@dataclass
class Assignment:
    """The partitions that one worker holds."""

    worker: str | None
    recipes: list[Recipe]
    partitions: list[Any]
    built: bool = False


class WorkerParts:
    """See `gputree.rows.parts.Parts`. Each call is one task per worker."""

    def __init__(self, client: Client, plan: PartPlan, assignments: list[Assignment]) -> None:
        self.device = "cpu"
        self._client, self._plan, self._assignments = client, plan, assignments
        self._token = uuid.uuid4().hex
        self._log: list[bytes] = []
        self._n_sent = 0

    def tell(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._log.append(pickle.dumps((function, arguments)))

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        self.tell(function, *arguments)
        return self._call(None, summed=False)

    def ask(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self._call(pickle.dumps((function, arguments)), summed=False)

    def total(self, function: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        first, *others = self._call(pickle.dumps((function, arguments)), summed=True)
        total = first.astype(np.int64)
        for sums in others:
            total += sums
        return total

    def close(self) -> None:
        if self._client.status == "running":
            self._client.run(forget, self._token, on_error="ignore")

    def _call(self, question: bytes | None, summed: bool) -> list[Any]:
        replies: dict[int, Reply] = {}
        while unanswered := [i for i in range(len(self._assignments)) if i not in replies]:
            tasks = [self._submit(index, question, summed) for index in unanswered]
            for index, reply in zip(
                unanswered, self._client.gather(tasks, direct=True), strict=True
            ):
                self._assignments[index].built = reply is not None
                if reply is not None:
                    self._assignments[index].worker = reply.worker
                    replies[index] = reply
        self._n_sent = len(self._log)
        self.device = max(reply.device for reply in replies.values())
        return [result for index in sorted(replies) for result in replies[index].results]

    def _submit(self, index: int, question: bytes | None, summed: bool) -> Any:
        """Only a task that may have to build its parts depends on the partitions."""
        assignment = self._assignments[index]
        start = self._n_sent if assignment.built else 0
        origin = None if assignment.built else (assignment.recipes, self._plan)
        request = Request((self._token, index), start, self._log[start:], question, summed, origin)
        return self._client.submit(
            serve,
            pickle.dumps(request),
            [] if assignment.built else assignment.partitions,
            pure=False,
            workers=assignment.worker,
            allow_other_workers=assignment.worker is not None,
        )
