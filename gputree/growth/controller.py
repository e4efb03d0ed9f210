"""Growing one tree: the order of the nodes and the rules for stopping. It never touches a row."""

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from gputree.backends.contract.nodes import BestCuts
from gputree.backends.contract.statistics import NO_CUT, Layout
from gputree.backends.contract.trees import Limits
from gputree.growth.finish import CodedTree, Summary
from gputree.growth.forced import ForcedSplits, with_forced_tests
from gputree.growth.measures import Measure
from gputree.growth.nodes import NodeTable, Splits
from gputree.model import Tree
from gputree.rows.stores.store import Children, NodeStore

# Best-first growth tries, at once, this share of the splits that it may still make.
SPECULATION = 0.25


class Splitter(Protocol):
    """What kind of test a node gets, and which one."""

    def choose(self, table: NodeTable, nodes: np.ndarray) -> BestCuts:
        """The best test of each open node. Its gain is negative if there is none."""

    def splits(self, table: NodeTable, nodes: np.ndarray) -> Splits:
        """How the tests that `table` has recorded divide the rows of `nodes`."""

    def inherit(self, table: NodeTable, parents: np.ndarray, children: Children) -> None:
        """Pass on to new children whatever the splitter keeps per node."""

    def finish(self, coded: CodedTree, summary: Summary) -> Tree:
        """Turn codes into thresholds, and decide where the unforeseen goes."""


class Grown(NamedTuple):
    tree: Tree
    nodes: np.ndarray  # the store's number for each node of the tree
    gain: np.ndarray  # of each node's test, as the splitter saw it
    chance: np.ndarray | None = None  # see `LossMeasure`


@dataclass
class Controller:
    store: NodeStore
    splitter: Splitter
    measure: Measure
    limits: Limits
    layout: Layout
    on_split: Callable[[int], None] = lambda n_nodes: None
    forced: ForcedSplits | None = None

    def grow(self, root_totals: np.ndarray) -> Grown:
        """`root_totals` is what `store.begin` has just returned."""
        self.table = NodeTable(root_totals)
        root = np.zeros(1, np.int64)
        self.measure.observe(self.table, root)
        ready = self._score(root[self._may_split(root)])
        if self.limits.max_leaves is None:
            self._grow_all(ready)
        else:
            self._grow_best_first(ready, self.limits.max_leaves)
        return self._finish()

    def _grow_all(self, ready: np.ndarray) -> None:
        """Level by level while the store can take a level, and otherwise newest nodes first."""
        while len(ready):
            size = self.store.batch_size(ready[::-1])
            ready = np.concatenate([ready[:-size], self._split(ready[-size:])])

    def _grow_best_first(self, ready: np.ndarray, max_leaves: int) -> None:
        """The strict order of gains, oldest node first on a tie, replayed over batches."""
        table, age = self.table, itertools.count()
        splittable = set(ready.tolist())
        queue = [(-table.gain.item(node), next(age), node) for node in splittable]
        tried: set[int] = set()
        kept, spare = [], max_leaves - 1
        while queue and spare:
            node = queue[0][2]
            if node not in tried:
                batch = self._speculate(node, splittable - tried, spare)
                tried.update(batch.tolist())
                splittable.update(self._split(batch, last=spare == 1).tolist())
            heapq.heappop(queue)
            first, count = table.first_child.item(node), table.n_children.item(node)
            if count - 1 <= spare:
                spare -= count - 1
                kept.append(node)
                for child in range(first, first + count):
                    if child in splittable:
                        heapq.heappush(queue, (-table.gain.item(child), next(age), child))
        table.n_children[list(tried.difference(kept))] = 0

    def _speculate(self, needed: int, waiting: set[int], spare: int) -> np.ndarray:
        """The node that is needed now, and the likeliest to be needed next."""
        others = np.fromiter(waiting - {needed}, np.int64, len(waiting) - 1)
        likeliest = others[np.lexsort((others, -self.table.gain[others]))]
        batch = np.concatenate([[needed], likeliest[: int(spare * SPECULATION)]])
        return np.sort(batch[: self.store.batch_size(batch)])

    def _split(self, nodes: np.ndarray, last: bool = False) -> np.ndarray:
        """Give `nodes` their children, and return those of them that can be split in turn."""
        table, store = self.table, self.store
        splits = self.splitter.splits(table, nodes)
        children = table.add_children(nodes, splits)
        self.on_split(len(nodes))
        at_the_bottom = last or table.depth[children.nodes].min() == self.limits.max_depth
        shares_rows = splits.routing.missing_branch.min() < 0
        if at_the_bottom and not (self.measure.needs_rows or shares_rows):
            self.splitter.inherit(table, nodes, children)
            store.close(nodes)
            return nodes[:0]
        table.totals[children.nodes] = store.split(nodes, splits.routing, children)
        self.splitter.inherit(table, nodes, children)
        self.measure.observe(table, children.nodes)
        return self._score(
            nodes[:0] if at_the_bottom else children.nodes[self._may_split(children.nodes)]
        )

    def _may_split(self, nodes: np.ndarray) -> np.ndarray:
        limits, totals = self.limits, self.table.totals[nodes].T
        allowed = self.layout.rows(totals) >= limits.min_rows
        allowed &= self.layout.weight(totals) >= limits.min_weight
        if limits.max_depth is not None:
            allowed &= self.table.depth[nodes] < limits.max_depth
        if not self.measure.awaits:
            allowed &= ~self.measure.is_pure(self.table, nodes)
        return allowed if self.forced is None else allowed | self.forced.among(self.table, nodes)

    def _score(self, nodes: np.ndarray) -> np.ndarray:
        """Find the best test of each node, and return the nodes for which it is good enough."""
        self.store.open(nodes)
        if not len(nodes):
            return nodes
        # Searching a few pure nodes costs less than a wait of its own to learn which they are.
        may_be_pure = self.measure.awaits
        best = self.splitter.choose(self.table, nodes)
        if may_be_pure:
            pure = self.measure.is_pure(self.table, nodes)
            if self.forced is not None:
                pure &= ~self.forced.among(self.table, nodes)
            best = best._replace(gain=np.where(pure, NO_CUT, best.gain))
        if self.forced is not None:
            best = self.forced.overrule(self.table, nodes, best)
        self.table.record(nodes, best)
        good = best.gain >= self.limits.min_gain
        if not good.all():
            self.store.close(nodes[~good])
        return nodes[good]

    def _finish(self) -> Grown:
        nodes = self.table.breadth_first()
        del self.table.left  # as large as the model, and of no more use
        summary = self.measure.summarise(self.table, nodes)
        tree = self.splitter.finish(self.table.coded(nodes), summary)
        if self.forced is not None:
            tree = with_forced_tests(tree, self.forced.forced)
        return Grown(tree, nodes, self.table.gain[nodes])
