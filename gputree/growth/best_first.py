"""The order of best-first growth, replayed over batches that run ahead of it."""

import heapq
import itertools

import numpy as np

from gputree.growth.nodes import NodeTable

# A batch tries this share of the splits that a tree may still make.
SPECULATION = 0.25


class BestFirst:
    """One tree's nodes in the strict order of gains, oldest first on a tie."""

    def __init__(self, table: NodeTable, root: int, max_leaves: int) -> None:
        """`root` has a test that is good enough."""
        self.table, self.spare = table, max_leaves - 1
        self._age = itertools.count()
        self._queue = [(-table.gain.item(root), next(self._age), root)]
        self._waiting = {root}  # scored, and not yet split
        self._ahead: set[int] = set()  # split, and not yet kept

    def advance(self) -> bool:
        """Keep the splits that the order reaches. If it has ended, drop the rest and say False."""
        table, queue = self.table, self._queue
        while queue and self.spare:
            if queue[0][2] in self._waiting:
                return True
            node = heapq.heappop(queue)[2]
            first, count = table.first_child.item(node), table.n_children.item(node)
            if count - 1 <= self.spare:
                self.spare -= count - 1
                self._ahead.remove(node)
                for child in range(first, first + count):
                    if child in self._waiting or child in self._ahead:
                        heapq.heappush(queue, (-table.gain.item(child), next(self._age), child))
        table.n_children[list(self._ahead)] = 0
        return False

    def wanted(self) -> list[int]:
        """The node that is needed now, and then the likeliest to be needed next."""
        needed = self._queue[0][2]
        others = np.fromiter(self._waiting - {needed}, np.int64, len(self._waiting) - 1)
        likeliest = others[np.lexsort((others, -self.table.gain[others]))]
        return [needed, *likeliest[: int(self.spare * SPECULATION)].tolist()]

    def note_split(self, node: int) -> None:
        self._waiting.remove(node)
        self._ahead.add(node)

    def note_splittable(self, node: int) -> None:
        self._waiting.add(node)
