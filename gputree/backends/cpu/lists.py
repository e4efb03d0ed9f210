"""The fused, threaded list kernels for CPUs."""

import numpy as np

from gputree.backends.arrays import HOST, Array
from gputree.backends.contract.lists import Copies, Families, Lists, Offspring
from gputree.backends.contract.nodes import Cuts, Pairs, Routing, RunChunks, Search, Segments
from gputree.backends.contract.statistics import ScanRules
from gputree.backends.cpu import list_moves, list_runs, list_scan, list_sort
from gputree.backends.generic.lists import GenericListKernels


class CpuListKernels(GenericListKernels):
    """See `gputree.backends.contract.lists.ListKernels`."""

    def __init__(self, n_threads: int) -> None:
        super().__init__(HOST)
        self.n_threads = n_threads

    def lists_at_once(self, n_lists: int) -> int:
        return min(self.n_threads, n_lists)

    def transpose(self, block: Array, out: Array) -> None:
        list_sort.transpose(self.n_threads, block, out)

    def sort(self, values: Array, labels: Array | None, lists: Lists) -> np.ndarray:
        return list_sort.sort(self.n_threads, values, labels, lists)

    def deal(
        self, lists: Lists, features: np.ndarray, class_list: Array, places: Segments, out: Array
    ) -> None:
        list_moves.deal(self.n_threads, lists, features, class_list, places, out)

    def runs(self, lists: Lists, segments: Segments, pairs: Pairs) -> RunChunks:
        return list_runs.runs(self.n_threads, lists, segments, pairs)

    def score(
        self, lists: Lists, segments: Segments, search: Search, rules: ScanRules
    ) -> np.ndarray:
        gains = list_scan.score(self.n_threads, lists, segments, search, rules)
        return self._score_the_rest(gains, lists, segments, search, rules)

    def describe(self, lists: Lists, segments: Segments, search: Search, rules: ScanRules) -> Cuts:
        cuts = list_scan.describe(self.n_threads, lists, segments, search, rules)
        return cuts or super().describe(lists, segments, search, rules)

    def partition(
        self, lists: Lists, segments: Segments, routing: Routing, n_left: np.ndarray, probe: Array
    ) -> None:
        list_moves.partition(self.n_threads, lists, segments, routing, n_left, probe)

    def offspring(
        self, lists: Lists, segments: Segments, routing: Routing, families: Families
    ) -> Offspring:
        return list_moves.offspring(lists, segments, routing, families)

    def distribute(
        self, lists: Lists, segments: Segments, copies: Copies, child_start: np.ndarray, out: Lists
    ) -> None:
        list_moves.distribute(self.n_threads, lists, segments, copies, child_start, out)
