"""The fused CUDA list kernels."""

from dataclasses import replace

import numpy as np

from gputree.backends.arrays import Array
from gputree.backends.contract.lists import Lists
from gputree.backends.contract.nodes import Cuts, Routing, Search, Segments
from gputree.backends.contract.statistics import ScanRules
from gputree.backends.cuda import list_moves, list_scan
from gputree.backends.cuda.launch import THREADS, grid_over
from gputree.backends.cuda.list_launch import list_arguments, running_sums
from gputree.backends.cuda.runtime import CudaRuntime
from gputree.backends.generic.lists import GenericListKernels


class CudaListKernels(GenericListKernels):
    """See `gputree.backends.contract.lists.ListKernels`."""

    arrays: CudaRuntime

    def lists_at_once(self, n_lists: int) -> int:
        return -(-n_lists // list_moves.MAX_ROUNDS)

    def sort(self, values: Array, labels: Array | None, lists: Lists) -> np.ndarray:
        runtime, xp, n_rows = self.arrays, self.arrays.xp, lists.n_rows
        kind, key_type = ("float", xp.int32) if values.dtype == xp.float32 else ("double", xp.int64)
        n_distinct, grid = runtime.full(values.shape[0], 0, xp.int64), grid_over(runtime, n_rows)
        for feature, start in enumerate(lists.list_start.tolist()):
            column, keys = values[feature, :], runtime.empty(n_rows, key_type)
            runtime.launch("list_sort.cu", f"{kind}_keys", grid, THREADS, (column, n_rows, keys))
            rows = xp.argsort(keys)
            keys = xp.take(keys, rows)
            changes = running_sums(runtime, keys[1:] != keys[:-1])
            arguments = (
                *list_arguments(replace(lists, entries=lists.entries[start : start + n_rows])),
                *(keys, rows, labels, changes, int(lists.n_levels[feature]), n_rows),
                *(column, n_distinct[feature : feature + 1]),
            )
            runtime.launch("list_sort.cu", f"{kind}_entries", grid, THREADS, arguments)
        return runtime.get(n_distinct)

    def deal(
        self, lists: Lists, features: np.ndarray, class_list: Array, places: Segments, out: Array
    ) -> None:
        list_moves.deal(self.arrays, lists, features, class_list, places, out)

    def score(
        self, lists: Lists, segments: Segments, search: Search, rules: ScanRules
    ) -> np.ndarray:
        gains = list_scan.score(self.arrays, lists, segments, search, rules)
        return self._score_the_rest(gains, lists, segments, search, rules)

    def describe(self, lists: Lists, segments: Segments, search: Search, rules: ScanRules) -> Cuts:
        if list_scan.is_fused(lists)[search.features].all():
            return list_scan.describe(self.arrays, lists, segments, search, rules)
        return super().describe(lists, segments, search, rules)

    def partition(
        self, lists: Lists, segments: Segments, routing: Routing, n_left: np.ndarray, probe: Array
    ) -> None:
        list_moves.partition(self.arrays, lists, segments, routing, n_left, probe)
