"""Binned rows, and which of them each node holds."""

import numpy as np

from gputree.backends.arrays import Array
from gputree.backends.contract.bins import Binned, HistData
from gputree.backends.contract.kernels import Kernels
from gputree.backends.contract.nodes import Routing, Segments, Spread
from gputree.backends.contract.statistics import Targets
from gputree.backends.contract.trees import GrownNodes, Policy, TreeJob
from gputree.backends.generic.runs import select
from gputree.model.ragged import with_room


class RowIndex:
    """Call `load` before each tree.

    The index has two halves, and a split copies a node's rows to the same place in the other
    half. A node's segment holds its rows, in some order, until one of its children is split.
    """

    def __init__(self, kernels: Kernels, binned: Binned, pool: Array = None) -> None:
        self.kernels, self.binned, self.pool = kernels, binned, pool
        self.n_rows = binned.by_row.shape[0]
        self._rows: Array = None

    def load(self, targets: Targets, y: Array | None = None, rows: Array | None = None) -> None:
        """`y` is a numeric target for `spread`, and `rows` an ascending int32 subset to use."""
        if self._rows is None:
            self._rows = self.kernels.arrays.empty(2 * self.n_rows, self.kernels.arrays.xp.int32)
        self.data = HistData(self.binned, targets, self._rows, self.pool)
        self._y, self._root_rows = y, rows

    def gather_in_root(self) -> np.ndarray:
        """Returns the root's statistics."""
        arrays, rows, targets = self.kernels.arrays, self._root_rows, self.data.targets
        if rows is None:
            rows = arrays.arange(self.n_rows, arrays.xp.int32)
        else:
            targets = select(arrays, targets, rows)
        self._rows[: rows.shape[0]] = rows
        self._start, self._length = np.zeros(1, np.int64), np.array([rows.shape[0]])
        return self.kernels.total(targets)

    def job(self, policy: Policy, seed: int) -> TreeJob:
        """A whole tree on what is loaded."""
        y = None if policy.rules.layout.n_classes else self._y
        return TreeJob(policy, seed, self.data.targets, y, self._root_rows, self._rows)

    def adopt(self, nodes: GrownNodes) -> None:
        """After that job, the index holds these nodes. Only leaves of a number have their rows."""
        self._start, self._length = nodes.start, nodes.totals[:, -1]

    def segments(self, nodes: np.ndarray) -> Segments:
        """Where the rows of `nodes` lie in `data.rows`."""
        return Segments(self._start[nodes], self._length[nodes])

    def partition(
        self,
        nodes: np.ndarray,
        routing: Routing,
        first_child: int,
        n_left: np.ndarray | None = None,
    ) -> None:
        """A caller that knows `n_left` spares a wait for the device."""
        segments = self.segments(nodes)
        destination = (segments.start + self.n_rows) % (2 * self.n_rows)
        counted = self.kernels.partition(self.data, segments, destination, routing)
        if n_left is None:
            n_left = self.kernels.arrays.get(counted)
        stop = first_child + 2 * len(nodes)
        self._start, self._length = with_room(self._start, stop), with_room(self._length, stop)
        left, right = slice(first_child, stop, 2), slice(first_child + 1, stop, 2)
        self._start[left], self._length[left] = destination, n_left
        self._start[right], self._length[right] = destination + n_left, segments.length - n_left

    def spread(self, nodes: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> Spread:
        segments = self.segments(nodes)
        return self.kernels.spread(self._rows, segments, self._y, self.data.targets, centre, scale)
