"""The best binary cuts of nodes' segments of sorted lists."""

from typing import NamedTuple

import numpy as np

from gputree.backends.contract.bins import N_BINS
from gputree.backends.contract.lists import Lists
from gputree.backends.contract.nodes import ABSENT, Cuts, Search, Segments
from gputree.backends.contract.statistics import NO_CUT, ScanRules
from gputree.backends.cpu.compiler import frozen, inline, kernel, subroutine, typed
from gputree.backends.cpu.cuts import TRIAL_STRIDE, Trials, best_cut, cell
from gputree.backends.cpu.gains import Parent, Rules, judge_cuts, parent_of
from gputree.backends.cpu.list_reader import Classes, Reader, begin_runs, code_of, extend_runs
from gputree.backends.cpu.pointers import Pointer, pointer, stack
from gputree.backends.cpu.runs import RUN_STRIDE, RunSums
from gputree.backends.cpu.threads import Work, claimed, run
from gputree.model.ragged import offsets

MAX_RUNS = N_BINS  # judged at once; a category with more in one node is left to the generic scan
TASK_ENTRIES = 1 << 15
_NONE = np.empty(0, np.int64)
_NO_CUTS = Cuts(_NONE, _NONE, _NONE, np.empty((0, 0), np.int64), _NONE, _NONE, _NONE)


class Batch(NamedTuple):
    """A search as the kernel takes it. Pairs are numbered node by node."""

    start: Pointer
    length: Pointer
    totals: Pointer
    features: Pointer
    bounds: Pointer
    categorical: Pointer
    monotone: Pointer
    first_pair: Pointer  # of each task, followed by the number of pairs
    n_tried: int
    features_step: int  # from one node to the next


class Room(NamedTuple):
    """A thread's working space."""

    classes: Classes
    runs: RunSums
    trials: Trials
    missing: Pointer  # the statistics of the missing values
    left: Pointer  # those of the best cut's left side
    ends: Pointer  # its `low`, `high` and `missing_branch`


def score(
    n_threads: int,
    lists: Lists,
    segments: Segments,
    search: Search,
    rules: ScanRules,
    cuts: Cuts = _NO_CUTS,
    level_start: np.ndarray = _NONE,
) -> np.ndarray:
    """NaN for a category with too many runs. With `cuts`, also write those."""
    gains, n_tried, n_stats = np.empty(search.shape), search.shape[1], lists.layout.n_stats
    cost = (segments.length + 16) * n_tried
    batch = Batch(
        typed(segments.start),
        typed(segments.length),
        typed(search.totals),
        frozen(search.features, np.int32),
        typed(np.empty((0, 2)) if search.bounds is None else search.bounds, np.float64),
        frozen(rules.categorical, np.uint8),
        np.empty(0) if rules.monotone is None else rules.monotone.astype(np.float64),
        _first_pairs(cost, n_tried),
        n_tried,
        n_tried * (len(search.features) > 1),
    )
    scratch_words = (n_stats + 1) * (RUN_STRIDE + TRIAL_STRIDE + 5)
    work = Work(n_threads, len(batch.first_pair) - 1, int(cost.sum()) * n_stats, scratch_words)
    bounded = rules.monotone is not None and search.bounds is not None
    run(_scan, work, Reader.of(lists), batch, Rules.of(rules, bounded), gains, cuts, level_start)
    return gains


def describe(
    n_threads: int, lists: Lists, segments: Segments, search: Search, rules: ScanRules
) -> Cuts | None:
    """None if a category has too many runs."""
    n_nodes, categorical = len(search.totals), rules.categorical[search.features[:, 0]]
    level_start = offsets(np.minimum(segments.length, MAX_RUNS) * categorical)
    ends, left = np.zeros((4, n_nodes), np.int64), np.zeros(search.totals.shape, np.int64)
    code, branch = np.full((2, level_start[-1]), ABSENT, np.int64)
    cuts = Cuts(ends[0], ends[1], ends[2], left, ends[3], code, branch)
    if np.isnan(score(n_threads, lists, segments, search, rules, cuts, level_start)).any():
        return None
    return cuts._replace(level_code=code[code != ABSENT], level_branch=branch[code != ABSENT])


def _first_pairs(cost: np.ndarray, n_tried: int) -> np.ndarray:
    """Tasks of about TASK_ENTRIES, or of none where a pair has more, from each node's cost."""
    before = offsets(cost)
    marks = np.arange(0, before[-1], TASK_ENTRIES)
    node = np.searchsorted(before, marks, "right") - 1
    first = node * n_tried + (marks - before[node]) * n_tried // cost[node]
    return np.append(first, len(cost) * n_tried)


@inline
def _count_known(lists: Reader, entries: Pointer, length: int) -> int:
    if code_of(lists, entries[length - 1]) != lists.missing_code:
        return length
    low, high = 0, length - 1
    while low < high:
        middle = (low + high) >> 1
        if code_of(lists, entries[middle]) == lists.missing_code:
            high = middle
        else:
            low = middle + 1
    return low


@subroutine
def _best_threshold(
    lists: Reader, parent: Parent, direction: float, entries: Pointer, length: int, room: Room
) -> float:
    """MAX_RUNS entries at a time. Their last run may go on, so it becomes the next first run."""
    classes, runs, trials = room.classes, room.runs, room.trials
    n_known = _count_known(lists, entries, length)
    has_missing = n_known < length
    if has_missing:
        begin_runs(lists, classes, entries[n_known], runs)
        for first in range(n_known, length, MAX_RUNS):
            span = min(MAX_RUNS, length - first), length - first, 0
            extend_runs(lists, classes, entries + first, span, runs)
        for k in range(parent.n_stats):
            room.missing[k] = runs.sums[k * RUN_STRIDE]
    begin_runs(lists, classes, entries[0], runs)
    best = NO_CUT
    for first in range(0, n_known, MAX_RUNS):
        span = min(MAX_RUNS, n_known - first), n_known - first, 0
        last = extend_runs(lists, classes, entries + first, span, runs)
        n_cuts, best_here = last + (has_missing and span[0] == span[1]), -1
        for missing_left in range(1 + has_missing if n_cuts else 0):
            left, stride = (trials.left, TRIAL_STRIDE) if missing_left else (runs.sums, RUN_STRIDE)
            for k in range(parent.n_stats * missing_left):
                for cut in range(n_cuts):
                    left[k * stride + cut] = runs.sums[k * RUN_STRIDE + cut] + room.missing[k]
            gain = judge_cuts(parent, direction, left, stride, n_cuts, trials.gains)
            if trials.explains and gain >= best:
                cut = 0
                while trials.gains[cut] != gain:
                    cut += 1
                if gain > best or cut < best_here:
                    best_here, room.ends[0] = cut, runs.code[cut]
                    room.ends[1] = runs.code[cut + 1] if cut < last else ABSENT
                    room.ends[2] = 1 - missing_left if has_missing else ABSENT
                    for k in range(parent.n_stats):
                        room.left[k] = left[k * stride + cut]
            best = max(best, gain)
        runs.code[0] = runs.code[last]
        for k in range(parent.n_stats):
            runs.sums[k * RUN_STRIDE] = runs.sums[k * RUN_STRIDE + last]
    return best


@subroutine
def _sum_levels(lists: Reader, entries: Pointer, length: int, room: Room) -> int:
    """Returns the number of runs, or more than MAX_RUNS as soon as there are that many."""
    begin_runs(lists, room.classes, entries[0], room.runs)
    first = last = 0
    while first < length and last < MAX_RUNS:
        span = min(RUN_STRIDE - 1 - last, length - first), length - first, last
        last = extend_runs(lists, room.classes, entries + first, span, room.runs)
        first += span[0]
    return last + 1


@inline
def _write_levels(lists: Reader, n_runs: int, room: Room, cuts: Cuts, level: int) -> int:
    """Returns the number of levels."""
    runs, goes_left = room.runs, room.trials.goes_left
    n_levels = n_runs - (runs.code[n_runs - 1] == lists.missing_code)
    room.ends[0] = room.ends[1] = ABSENT
    room.ends[2] = 1 - goes_left[n_levels] if n_levels < n_runs else ABSENT
    for i in range(n_levels):
        cuts.level_code[level + i], cuts.level_branch[level + i] = runs.code[i], 1 - goes_left[i]
    for k in range(room.classes.n_stats):
        room.left[k] = 0
        for i in range(n_runs):
            room.left[k] += cell(runs, k, i) * goes_left[i]
    return n_levels


@inline
def _keep_classes(lists: Reader, totals: Pointer, kept: Pointer, place: Pointer) -> int:
    """A class without weight can still have rows to count, so it borrows the first place."""
    n_kept = 0
    for k in range(lists.n_stats):
        place[k] = 0
        if totals[k] or k >= lists.n_classes or lists.n_classes <= 2:
            kept[n_kept], place[k] = totals[k], n_kept
            n_kept += 1
    return n_kept


@kernel
def _scan(
    tasks: np.ndarray,
    scratch: np.ndarray,
    reader: Reader,
    search: Batch,
    rules: Rules,
    gains: np.ndarray,
    described: Cuts,
    level_start: np.ndarray,
) -> None:
    lists, batch, cuts = pointer(reader), pointer(search), pointer(described)
    n_stats, explains = lists.n_stats, len(level_start) > 0
    runs = RunSums(stack(RUN_STRIDE, np.int64), pointer(scratch))
    tried = runs.sums + (n_stats + 1) * RUN_STRIDE
    trials = Trials(tried, stack(TRIAL_STRIDE, np.float64), stack(N_BINS, np.int64), explains)
    kept, ends = tried + (n_stats + 1) * TRIAL_STRIDE, stack(3, np.int64)
    place, running = kept + n_stats, kept + 2 * n_stats
    missing, left = kept + 3 * n_stats, kept + 4 * n_stats

    for task in claimed(tasks):
        begin, end = batch.first_pair[task], batch.first_pair[task + 1]
        for node in range(begin // batch.n_tried, -(-end // batch.n_tried)):
            totals, length = batch.totals + node * n_stats, batch.length[node]
            classes = Classes(_keep_classes(lists, totals, kept, place), place, running)
            n_sums = classes.n_stats - rules.weighted if lists.n_classes else 1
            bounds = batch.bounds + 2 * node
            lower, upper = (bounds[0], bounds[1]) if rules.bounded else (0.0, 0.0)
            parent = parent_of(rules, kept, n_sums, lower, upper)
            room, own = Room(classes, runs, trials, missing, left, ends), node * batch.n_tried
            for pair in range(max(begin, own), min(end, own + batch.n_tried)):
                feature = batch.features[node * batch.features_step + pair - own]
                entries = lists.entries + (lists.list_start[feature] + batch.start[node])
                direction = batch.monotone[feature] if rules.bounded else 0.0
                if length == 0 or code_of(lists, entries[0] ^ entries[length - 1]) == 0:
                    gain = NO_CUT
                elif not batch.categorical[feature]:
                    gain = _best_threshold(lists, parent, direction, entries, length, room)
                else:
                    n_runs, gain = _sum_levels(lists, entries, length, room), np.nan
                    if n_runs <= MAX_RUNS:
                        gain = best_cut(parent, True, direction, runs, n_runs, trials)
                    if explains and gain >= 0:
                        level = pointer(level_start)[node]
                        cuts.n_levels[node] = _write_levels(lists, n_runs, room, cuts, level)
                pointer(gains)[pair] = gain
                if explains and gain >= 0:
                    cuts.low[node], cuts.high[node] = ends[0], ends[1]
                    cuts.missing_branch[node] = ends[2]
                    for k in range(n_stats):
                        absent_class = k < lists.n_classes and totals[k] == 0
                        cuts.left[node * n_stats + k] = 0 if absent_class else left[place[k]]
