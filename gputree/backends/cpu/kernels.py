"""The fused, threaded kernel set for CPUs."""

import numpy as np

from gputree.backends.arrays import HOST, Array
from gputree.backends.contract.bins import Binned, HistData
from gputree.backends.contract.boosting import GradientRule, LossKind
from gputree.backends.contract.kernels import Kernels
from gputree.backends.contract.lists import Copies, Families, Lists, Offspring
from gputree.backends.contract.multiway import (
    Destinations,
    Entries,
    Forks,
    GainRules,
    Gaps,
    Thresholds,
)
from gputree.backends.contract.nodes import (
    Cuts,
    Pairs,
    Routing,
    RunChunks,
    Runs,
    Search,
    Segments,
    Spread,
)
from gputree.backends.contract.packed import PackedTrees
from gputree.backends.contract.statistics import Criterion, Layout, ScanRules, Targets
from gputree.backends.contract.support import Support
from gputree.backends.cpu import (
    binning,
    boosting,
    histogram,
    information,
    list_moves,
    list_runs,
    list_scan,
    list_sort,
    node_rows,
    scan,
    traverse,
)
from gputree.backends.cpu import entries as pieces
from gputree.backends.generic.kernels import GenericKernels


class CpuKernels(GenericKernels):
    """Any number of threads may call one set at once."""

    support = Support(
        criteria=(
            Criterion.GINI,
            Criterion.ENTROPY,
            Criterion.GAIN_RATIO,
            Criterion.SQUARED_ERROR,
            Criterion.GRADIENT,
        ),
        losses=(LossKind.SQUARED_ERROR, LossKind.QUANTILE, LossKind.LOGISTIC, LossKind.SOFTMAX),
        options=("monotone", "min_rows", "min_weight", "l1", "l2", "smoothing"),
    )
    reads_in_place = True

    def __init__(self, n_threads: int) -> None:
        super().__init__(HOST)
        self.n_threads = int(n_threads)
        self.entry_chunk_cells = 2 * self.chunk_cells

    def side_by_side(self, n_jobs: int) -> tuple[int, Kernels]:
        at_once = min(self.n_threads, n_jobs)
        return at_once, CpuKernels(self.n_threads // at_once)

    @staticmethod
    def traversal_is_loaded() -> bool:
        """Whether this process has already compiled or loaded a traversal kernel."""
        return traverse.is_loaded()

    def direct_rows(self, layout: Layout, feature_share: float) -> int:
        # A kept histogram covers all features, but spares reading the larger child.
        return 1 << 31 if feature_share < 0.1 else 512 * max(2, layout.n_classes)

    def sort_columns(self, block: Array) -> np.ndarray:
        return binning.sort_columns(self.n_threads, block)

    def bin(self, block: Array, edges: np.ndarray, out: Binned, first_row: int) -> None:
        binning.bin_block(self.n_threads, block, edges, out, first_row)

    def total(self, targets: Targets) -> np.ndarray:
        return node_rows.total(targets)

    def histograms(
        self, data: HistData, segments: Segments, slots: np.ndarray, subtract_from: np.ndarray
    ) -> None:
        histogram.histograms(self.n_threads, data, segments, slots, subtract_from)

    def score(
        self,
        data: HistData,
        segments: Segments,
        slots: np.ndarray,
        search: Search,
        rules: ScanRules,
    ) -> np.ndarray:
        if not self.support.covers(rules):
            return super().score(data, segments, slots, search, rules)
        return scan.score(self.n_threads, data, segments, slots, search, rules)

    def _describe(
        self,
        data: HistData,
        segments: Segments,
        slots: np.ndarray,
        search: Search,
        rules: ScanRules,
    ) -> Cuts:
        if not self.support.covers(rules):
            return super()._describe(data, segments, slots, search, rules)
        return scan.describe(self.n_threads, data, segments, slots, search, rules)

    def partition(
        self, data: HistData, segments: Segments, destination: np.ndarray, routing: Routing
    ) -> Array:
        return node_rows.partition(self.n_threads, data, segments, destination, routing)

    def spread(
        self,
        rows: Array,
        segments: Segments,
        y: Array,
        targets: Targets,
        centre: np.ndarray,
        scale: np.ndarray,
    ) -> Spread:
        return node_rows.spread(self.n_threads, rows, segments, y, targets, centre, scale)

    def apply(self, block: Array, trees: PackedTrees) -> Array:
        return traverse.apply(self.n_threads, block, trees)

    def add_values(self, block: Array, trees: PackedTrees, scores: Array) -> None:
        traverse.add_values(self.n_threads, block, trees, scores)

    def lists_at_once(self, n_lists: int) -> int:
        return min(self.n_threads, n_lists)

    def transpose(self, block: Array, out: Array) -> None:
        list_sort.transpose(self.n_threads, block, out)

    def sort_lists(self, values: Array, labels: Array | None, lists: Lists) -> np.ndarray:
        return list_sort.sort(self.n_threads, values, labels, lists)

    def deal(
        self, lists: Lists, features: np.ndarray, class_list: Array, places: Segments, out: Array
    ) -> None:
        list_moves.deal(self.n_threads, lists, features, class_list, places, out)

    def list_runs(self, lists: Lists, segments: Segments, pairs: Pairs) -> RunChunks:
        return list_runs.runs(self.n_threads, lists, segments, pairs)

    def partition_lists(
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

    def score_lists(
        self, lists: Lists, segments: Segments, search: Search, rules: ScanRules
    ) -> np.ndarray:
        if not self.support.covers(rules):
            return super().score_lists(lists, segments, search, rules)
        gains = list_scan.score(self.n_threads, lists, segments, search, rules)
        return self._score_the_rest(gains, lists, segments, search, rules)

    def _describe_lists(
        self, lists: Lists, segments: Segments, search: Search, rules: ScanRules
    ) -> Cuts:
        cuts = self.support.covers(rules) and list_scan.describe(
            self.n_threads, lists, segments, search, rules
        )
        return cuts or super()._describe_lists(lists, segments, search, rules)

    def entry_runs(
        self,
        binned: Binned,
        entries: Entries,
        segments: Segments,
        feature: np.ndarray,
        n_classes: int,
    ) -> Runs:
        return pieces.entry_runs(self.n_threads, binned, entries, segments, feature, n_classes)

    def count_branches(
        self, columns: Array, entries: Entries, segments: Segments, forks: Forks
    ) -> np.ndarray:
        return pieces.count_branches(self.n_threads, columns, entries, segments, forks)

    def split_entries(
        self,
        columns: Array,
        entries: Entries,
        segments: Segments,
        forks: Forks,
        destinations: Destinations,
        n_classes: int,
    ) -> np.ndarray:
        return pieces.split_entries(
            self.n_threads, columns, entries, segments, forks, destinations, n_classes
        )

    def best_thresholds(
        self, runs: Runs, node_weight: np.ndarray, gaps: Gaps, rules: GainRules
    ) -> Thresholds:
        if not self.support.covers(rules):
            return super().best_thresholds(runs, node_weight, gaps, rules)
        return information.best_thresholds(self.n_threads, runs, node_weight, gaps, rules)

    def log_sum_exp(self, scores: Array) -> Array:
        return boosting.log_sum_exp(self.n_threads, scores)

    def gradients(
        self,
        rule: GradientRule,
        y: Array,
        weight: Array | None,
        score: Array,
        log_sum: Array | None,
        amounts: Array,
    ) -> None:
        if self.support.covers(rule):
            boosting.gradients(self.n_threads, rule, y, weight, score, log_sum, amounts)
        else:
            super().gradients(rule, y, weight, score, log_sum, amounts)

    def add_to_segments(
        self, rows: Array, segments: Segments, values: np.ndarray, score: Array
    ) -> None:
        boosting.add_to_segments(self.n_threads, rows, segments, values, score)
