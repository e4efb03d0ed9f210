"""Scoring and describing the best cuts of a batch of nodes."""

from typing import NamedTuple

import numpy as np

from gputree.backends.contract.bins import MISSING_BIN, N_BINS, NO_SLOT, HistData
from gputree.backends.contract.nodes import ABSENT, Cuts, Search, Segments
from gputree.backends.contract.statistics import ScanRules
from gputree.backends.cpu.build import build
from gputree.backends.cpu.compiler import frozen, inline, kernel, typed
from gputree.backends.cpu.cuts import TRIAL_STRIDE, Trials, best_cut, cell
from gputree.backends.cpu.gains import Parent, Rules, parent_of
from gputree.backends.cpu.pointers import Pointer, clear, pointer, stack
from gputree.backends.cpu.runs import RUN_STRIDE, RunSums, histogram_runs, tile_runs
from gputree.backends.cpu.tally import (
    CLASS_CELLS,
    GROUP,
    GROUP_CODES,
    MAX_BLOCK,
    TILE_ROWS,
    TILE_WORDS,
    Source,
    add_group,
    feature_cells,
    gather_codes,
    gather_targets,
    tile_at,
)
from gputree.backends.cpu.threads import Work, claimed, run
from gputree.model.ragged import offsets

_NONE = np.empty(0, np.int64)
_NO_CUTS = Cuts(_NONE, _NONE, _NONE, np.empty((0, 0), np.int64), _NONE, _NONE, _NONE)
_NO_BOUNDS, _NO_SIGNS = np.empty((0, 2)), np.empty(0)


class Batch(NamedTuple):
    """A search as the kernel takes it. A task is a block of features in some nodes."""

    start: Pointer
    length: Pointer
    slots: Pointer
    totals: Pointer
    features: Pointer
    bounds: Pointer
    categorical: Pointer
    monotone: Pointer
    n_nodes: int
    n_tried: int
    features_step: int  # from one node to the next
    task_nodes: int
    task_features: int
    block: int  # the features of a task that are read from the rows at once


class Kept(NamedTuple):
    """A node's statistics without the classes that it lacks."""

    totals: Pointer
    in_histogram: Pointer  # where each starts in a feature's histogram
    in_cells: Pointer  # and in the cells of a tile
    of_class: Pointer  # `in_cells` by original class


def score(
    n_threads: int,
    data: HistData,
    segments: Segments,
    slots: np.ndarray,
    search: Search,
    rules: ScanRules,
    cuts: Cuts = _NO_CUTS,
    level_start: np.ndarray = _NONE,
) -> np.ndarray:
    """With `cuts`, also write those, each node's levels from its `level_start` on."""
    source, (n_nodes, n_tried) = Source.of(data), search.shape
    n_stats, gains = source.n_stats, np.empty((n_nodes, n_tried))
    if not gains.size:
        return gains
    n_parts = 1 if n_threads == 1 else -(-4 * n_threads // n_nodes)
    task_features = GROUP * -(-n_tried // (GROUP * n_parts))
    bounded = rules.monotone is not None and search.bounds is not None
    batch = Batch(
        typed(segments.start),
        typed(segments.length),
        typed(slots),
        typed(search.totals),
        frozen(search.features, np.int32),
        _NO_BOUNDS if search.bounds is None else typed(search.bounds, np.float64),
        frozen(rules.categorical, np.uint8),
        _NO_SIGNS if rules.monotone is None else rules.monotone.astype(np.float64),
        n_nodes,
        n_tried,
        n_tried * (len(search.features) > 1),
        max(1, n_nodes // (64 * n_threads)),
        task_features,
        min(task_features, source.largest_block),
    )
    direct_rows = int(batch.length @ (batch.slots == NO_SLOT))
    work = Work(
        n_threads,
        -(-n_nodes // batch.task_nodes) * -(-n_tried // task_features),
        (n_tried + 4) * direct_rows + gains.size * n_stats * 150,
        TILE_WORDS
        + batch.block // GROUP * source.group_cells
        + (n_stats + 1) * (batch.block * N_BINS + RUN_STRIDE + TRIAL_STRIDE + len(Kept._fields)),
    )
    run(_scan, work, source, batch, Rules.of(rules, bounded), gains, cuts, level_start)
    return gains


def describe(
    n_threads: int,
    data: HistData,
    segments: Segments,
    slots: np.ndarray,
    search: Search,
    rules: ScanRules,
) -> Cuts:
    n_nodes = len(slots)
    categorical = rules.categorical[search.features[:, 0]]
    level_start = offsets(np.minimum(segments.length, MISSING_BIN) * categorical)
    low, high, missing_branch, n_levels = np.zeros((4, n_nodes), np.int64)
    level_code, level_branch = np.full((2, level_start[-1]), ABSENT, np.int64)
    left = np.zeros((n_nodes, rules.layout.n_stats), np.int64)
    cuts = Cuts(low, high, missing_branch, left, n_levels, level_code, level_branch)
    score(n_threads, data, segments, slots, search, rules, cuts, level_start)
    listed = level_code != ABSENT
    return Cuts(*cuts[:5], level_code[listed], level_branch[listed])


@inline
def _open_node(source: Source, batch: Batch, rules: Rules, node: int, kept: Kept) -> Parent:
    totals, n_kept = batch.totals + node * source.n_stats, 0
    for k in range(source.n_stats):
        kept.of_class[k] = 0  # a class without weight can still have rows to count
        if totals[k] or k >= source.n_classes or source.n_classes <= 2:
            kept.totals[n_kept] = totals[k]
            kept.in_histogram[n_kept] = k * N_BINS
            kept.in_cells[n_kept] = kept.of_class[k] = n_kept * CLASS_CELLS
            n_kept += 1
    n_sums = n_kept - source.weighted if source.n_classes else 1
    bounds = batch.bounds + 2 * node
    lower, upper = (bounds[0], bounds[1]) if rules.bounded else (0.0, 0.0)
    return parent_of(rules, kept.totals, n_sums, lower, upper)


@inline
def _write_cut(
    cuts: Cuts, node: int, level: int, categorical: bool, runs: RunSums, n_runs: int, left: Pointer
) -> None:
    low = high = missing_branch = ABSENT
    for run_number in range(n_runs):
        code, branch = runs.code[run_number], 1 - left[run_number]
        if code == MISSING_BIN:
            missing_branch = branch
        elif categorical:
            cuts.level_code[level + run_number] = code
            cuts.level_branch[level + run_number] = branch
            cuts.n_levels[node] += 1
        elif branch == 0:
            low = code
        elif high == ABSENT:
            high = code
    cuts.low[node], cuts.high[node], cuts.missing_branch[node] = low, high, missing_branch


@inline
def _write_left(
    parent: Parent, kept: Kept, runs: RunSums, n_runs: int, goes_left: Pointer, out: Pointer
) -> None:
    for k in range(parent.n_stats):
        total = 0
        for run_number in range(n_runs):
            total += cell(runs, k, run_number) * goes_left[run_number]
        out[kept.in_histogram[k] // N_BINS] = total


@kernel
def _scan(
    tasks: np.ndarray,
    scratch: np.ndarray,
    source: Source,
    search: Batch,
    rules: Rules,
    gains: np.ndarray,
    described: Cuts,
    level_start: np.ndarray,
) -> None:
    data, batch, cuts = pointer(source), pointer(search), pointer(described)
    numeric, n_stats, explains = data.n_classes == 0, data.n_stats, len(level_start) > 0
    room, feature_words = n_stats + 1, n_stats * N_BINS
    tile, cells = tile_at(pointer(scratch)), pointer(scratch) + TILE_WORDS
    built = cells + batch.block // GROUP * data.group_cells
    runs = RunSums(stack(N_BINS, np.int64), built + batch.block * feature_words)
    tried = runs.sums + room * RUN_STRIDE
    trials = Trials(tried, stack(TRIAL_STRIDE, np.float64), stack(N_BINS, np.int64), explains)
    lists = tried + room * TRIAL_STRIDE
    kept = Kept(lists, lists + room, lists + 2 * room, lists + 3 * room)
    n_parts = (batch.n_tried + batch.task_features - 1) // batch.task_features
    n_cleared = 0

    for task in claimed(tasks):
        first_node, begin = task // n_parts * batch.task_nodes, task % n_parts * batch.task_features
        end = min(begin + batch.task_features, batch.n_tried)
        for node in range(first_node, min(first_node + batch.task_nodes, batch.n_nodes)):
            parent = _open_node(data, batch, rules, node, kept)
            rows, n_rows, slot = (
                data.rows + batch.start[node],
                batch.length[node],
                batch.slots[node],
            )
            one_tile = slot == NO_SLOT and n_rows <= TILE_ROWS
            n_groups = 0 if slot != NO_SLOT else 1 if one_tile else batch.block // GROUP
            if n_groups > n_cleared:
                clear(cells, n_groups * data.group_cells)
                n_cleared = n_groups
            if one_tile:
                gather_targets(data, rows, n_rows, tile)
                for i in range(n_rows if data.n_classes > 2 else 0):
                    tile.offset[i] = kept.of_class[tile.offset[i] // CLASS_CELLS]

            block = MAX_BLOCK if one_tile else batch.block
            for first in range(begin, end, block):
                features = batch.features + (node * batch.features_step + first)
                n_features = min(block, end - first)
                if one_tile:
                    gather_codes(data, rows, n_rows, features, n_features, tile)
                elif slot == NO_SLOT:
                    build(data, rows, n_rows, features, n_features, tile, cells, built)
                for j in range(n_features):
                    feature, group, member = features[j], j // GROUP, j % GROUP
                    if one_tile:
                        if member == 0:
                            width = min(GROUP, n_features - j)
                            add_group(numeric, tile, n_rows, group, width, cells)
                        codes = tile.codes + (group * GROUP_CODES + member)
                        own = feature_cells(numeric, cells, member)
                        n_runs = tile_runs(data, parent, codes, n_rows, own, kept.in_cells, runs)
                    else:
                        histogram = built + j * feature_words
                        if slot != NO_SLOT:
                            histogram = (
                                data.pool + (slot * data.n_features + feature) * feature_words
                            )
                        n_runs = histogram_runs(parent, histogram, kept.in_histogram, runs)
                    categorical = batch.categorical[feature] != 0
                    direction = batch.monotone[feature] if rules.bounded else 0.0
                    gain = best_cut(parent, categorical, direction, runs, n_runs, trials)
                    pointer(gains)[node * batch.n_tried + first + j] = gain
                    if explains:
                        left, level = trials.goes_left, pointer(level_start)[node]
                        _write_cut(cuts, node, level, categorical, runs, n_runs, left)
                        _write_left(parent, kept, runs, n_runs, left, cuts.left + node * n_stats)
