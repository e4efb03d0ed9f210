"""Which node's histogram each slot of the pool holds."""

import numpy as np

from gputree.backends.contract.bins import NO_SLOT
from gputree.model.ragged import with_room

NOBODY = -1


class Slots:
    def __init__(self, n_slots: int, n_nodes: int = 1) -> None:
        self.n_slots = n_slots
        self._free = np.ones(n_slots, bool)
        self._holder = np.full(n_slots, NOBODY)
        self._slot_above = np.zeros(n_nodes, np.int64)  # per node; the offset makes 0 mean NO_SLOT

    def of(self, nodes: np.ndarray) -> np.ndarray:
        return self._slot_above[nodes] + NO_SLOT

    def make_room(self, n_nodes: int) -> None:
        self._slot_above = with_room(self._slot_above, n_nodes)

    def take(self, count: int) -> np.ndarray:
        """The lowest free slots, so that memory is reused. The oldest nodes give up theirs."""
        free = np.flatnonzero(self._free)
        if len(free) < count:
            holders = np.sort(self._holder[self._holder != NOBODY])
            self.release(self.detach(holders[: count - len(free)]))
            free = np.flatnonzero(self._free)
        self._free[free[:count]] = False
        return free[:count]

    def assign(self, nodes: np.ndarray, slots: np.ndarray) -> None:
        self._slot_above[nodes], self._holder[slots] = slots - NO_SLOT, nodes

    def detach(self, nodes: np.ndarray) -> np.ndarray:
        """The slots of `nodes`, which stay in use but are nobody's until assigned or released."""
        slots = self.of(nodes)
        self._slot_above[nodes] = 0
        self._holder[slots[slots != NO_SLOT]] = NOBODY
        return slots

    def release(self, slots: np.ndarray) -> None:
        self._free[slots[slots != NO_SLOT]] = True
