"""Launches list_scan.cu. Categories become histograms, which scan.cu then searches."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gputree.backends.arrays import Array
from gputree.backends.contract.bins import MISSING_BIN, N_BINS, Binned, HistData
from gputree.backends.contract.lists import Lists
from gputree.backends.contract.nodes import Cuts, Pairs, Search, Segments
from gputree.backends.contract.statistics import NO_CUT, ScanRules, Targets
from gputree.backends.cuda import scan
from gputree.backends.cuda.launch import WARP, ceil_div, packed_rules, table, tile, upload
from gputree.backends.cuda.list_launch import TILE_ENTRIES, list_arguments, running_sums, tile_grid
from gputree.backends.cuda.runtime import DEFAULT_SHARED_BYTES, CudaRuntime
from gputree.backends.generic.runs import chunks

FILE = "list_scan.cu"
MAX_STATISTICS = DEFAULT_SHARED_BYTES // 8  # a warp carries them all in shared memory
MAX_SUMS = 1 << 26  # of tiles or of levels, held at once
LEFT = 3  # the column of a description where the statistics start


def is_fused(lists: Lists) -> np.ndarray:
    """For each feature, whether these kernels can search it."""
    return (lists.n_levels <= MISSING_BIN) & (lists.layout.n_stats <= MAX_STATISTICS)


def score(
    runtime: CudaRuntime, lists: Lists, segments: Segments, search: Search, rules: ScanRules
) -> np.ndarray:
    """NaN for a feature that is not fused."""
    gains, fused = np.full(search.shape, np.nan), is_fused(lists)[search.features]
    categorical = np.broadcast_to(rules.categorical[search.features], search.shape)
    if (fused & ~categorical).any():
        for nodes, thresholds in _thresholds(runtime, lists, segments, search, rules):
            gains[nodes] = np.where(categorical[nodes], np.nan, runtime.get(thresholds.gains))
    by_level = np.flatnonzero(fused & categorical)
    for chosen, arguments in _histograms(runtime, lists, segments, search, rules, by_level):
        gains.flat[chosen] = scan.score(runtime, *arguments)[:, 0]
    return gains


def describe(
    runtime: CudaRuntime, lists: Lists, segments: Segments, search: Search, rules: ScanRules
) -> Cuts:
    """All the features must be fused."""
    n_nodes = len(search.totals)
    by_level = np.flatnonzero(np.broadcast_to(rules.categorical[search.features[:, 0]], n_nodes))
    found = np.empty((n_nodes, LEFT + lists.layout.n_stats), np.int64)
    if len(by_level) < n_nodes:
        for nodes, thresholds in _thresholds(runtime, lists, segments, search, rules):
            found[nodes] = thresholds.describe()
    n_levels, levels = np.zeros(n_nodes, np.int64), [np.zeros((2, 0), np.int64)]
    for chosen, arguments in _histograms(runtime, lists, segments, search, rules, by_level):
        cuts = scan.describe(runtime, *arguments)
        found[chosen], n_levels[chosen] = np.column_stack(cuts[:4]), cuts.n_levels
        levels.append(np.stack([cuts.level_code, cuts.level_branch]))
    code, branch = np.hstack(levels)
    return Cuts(found[:, 0], found[:, 1], found[:, 2], found[:, LEFT:], n_levels, code, branch)


class _Thresholds:
    """The best `gains` of a search's numeric features, on the device."""

    def __init__(
        self,
        runtime: CudaRuntime,
        lists: Lists,
        segments: Segments,
        search: Search,
        rules: ScanRules,
    ) -> None:
        xp, (n_nodes, n_tried), n_stats = runtime.xp, search.shape, lists.layout.n_stats
        bounded = rules.monotone is not None and search.bounds is not None
        tiles = tile(segments, _tile_entries(lists))
        tables = upload(
            runtime,
            tiles.segments,
            search.totals,
            search.features,
            table(lists.list_start, rules.categorical, rules.monotone if bounded else 0),
            table(*np.asarray(search.bounds if bounded else np.zeros((n_nodes, 2)), float).T),
            packed_rules(rules, bounded),
        )
        sizes = n_nodes, tiles.n_blocks, _tile_entries(lists), n_tried
        self.arguments = (
            *list_arguments(lists),
            *tables,
            *sizes,
            n_tried * (len(search.features) > 1),
        )
        self.runtime, self.n_stats = runtime, n_stats
        self.grid = tile_grid(runtime, tiles.n_blocks, n_tried)
        sums = runtime.full(1 + n_tried * n_stats * tiles.n_blocks, 0, xp.int64)
        runtime.launch(FILE, "sum_tiles", self.grid, WARP, (*self.arguments, sums))
        self.sums = running_sums(runtime, sums)
        self.gains = runtime.full(search.shape, NO_CUT, xp.float64)
        self._judge(None)

    def describe(self) -> np.ndarray:
        runtime, n_nodes = self.runtime, self.gains.shape[0]
        ranks = runtime.full(n_nodes, np.iinfo(np.int64).max, runtime.xp.int64)
        self._judge(ranks)
        cuts = runtime.empty((n_nodes, LEFT + self.n_stats), runtime.xp.int64)
        arguments = *self.arguments, self.sums, ranks, cuts
        runtime.launch(FILE, "describe_thresholds", (n_nodes,), WARP, arguments)
        return runtime.get(cuts)

    def _judge(self, ranks: Array | None) -> None:
        arguments = *self.arguments, self.sums, self.gains, ranks
        self.runtime.launch(FILE, "judge_tiles", self.grid, WARP, arguments, 8 * self.n_stats)


def _tile_entries(lists: Lists) -> int:
    """Long enough for the tiles' sums to be few beside the entries."""
    return max(TILE_ENTRIES, WARP * lists.layout.n_stats)


def _thresholds(
    runtime: CudaRuntime, lists: Lists, segments: Segments, search: Search, rules: ScanRules
) -> Iterator[tuple[slice, _Thresholds]]:
    tile_sums = search.shape[1] * lists.layout.n_stats
    for nodes in chunks(ceil_div(segments.length, _tile_entries(lists)) * tile_sums, MAX_SUMS):
        features = search.features[nodes] if len(search.features) > 1 else search.features
        bounds = None if search.bounds is None else search.bounds[nodes]
        part = Segments(segments.start[nodes], segments.length[nodes])
        yield (
            nodes,
            _Thresholds(
                runtime, lists, part, Search(search.totals[nodes], features, bounds), rules
            ),
        )


def _histograms(
    runtime: CudaRuntime,
    lists: Lists,
    segments: Segments,
    search: Search,
    rules: ScanRules,
    chosen_pairs: np.ndarray,
) -> Iterator[tuple[np.ndarray, tuple[HistData, Segments, np.ndarray, Search, ScanRules]]]:
    """Some pairs at a time, as searches in which each is a node with one feature and a slot."""
    xp, n_stats = runtime.xp, lists.layout.n_stats
    one_category = np.ones(1, bool), None if rules.monotone is None else np.zeros(1, np.int64)
    rules = replace(rules, categorical=one_category[0], monotone=one_category[1])
    for chunk in chunks(np.full(len(chosen_pairs), n_stats * N_BINS), MAX_SUMS):
        node, feature = Pairs.of(search).take(chosen_pairs[chunk])
        own = Segments(lists.list_start[feature] + segments.start[node], segments.length[node])
        tiles, pool = (
            tile(own, TILE_ENTRIES),
            runtime.full((len(node), 1, n_stats, N_BINS), 0, xp.int64),
        )
        arguments = *list_arguments(lists), runtime.put(tiles.segments), len(node), TILE_ENTRIES
        runtime.launch(FILE, "sum_levels", (tiles.n_blocks,), WARP, (*arguments, pool))
        no_rows = Binned.empty(runtime, 1, 1), Targets(lists.layout, None, None)
        data = HistData(*no_rows, runtime.empty(1, xp.int32), pool)
        bounds = None if search.bounds is None else search.bounds[node]
        by_slot = Search(search.totals[node], np.zeros((1, 1), np.int32), bounds)
        unread = Segments(np.zeros_like(node), own.length)
        yield chosen_pairs[chunk], (data, unread, np.arange(len(node)), by_slot, rules)
