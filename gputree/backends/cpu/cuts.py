"""The best binary cut of one feature's runs, with ties broken as `ScanRules` says."""

from typing import NamedTuple

import numpy as np

from gputree.backends.contract.bins import MISSING_BIN, N_BINS
from gputree.backends.contract.statistics import MAX_SUBSET_LEVELS, NO_CUT
from gputree.backends.cpu.compiler import inline, subroutine
from gputree.backends.cpu.gains import Parent, judge_cuts
from gputree.backends.cpu.pointers import Pointer, clear, stack
from gputree.backends.cpu.runs import RUN_STRIDE, RunSums
from gputree.backends.cpu.vectors import LANES, load, splat, store, where

TRIAL_STRIDE = max(N_BINS, 1 << (MAX_SUBSET_LEVELS - 1)) + 8


class Trials(NamedTuple):
    """Room for the cuts being tried."""

    left: Pointer  # (statistics, TRIAL_STRIDE)
    gains: Pointer
    goes_left: Pointer  # per run, for the best cut; only written if `explains`
    explains: bool


@inline
def cell(runs: RunSums, statistic: int, run: int) -> int:
    sums = runs.sums + statistic * RUN_STRIDE
    return sums[run] - (sums[run - 1] if run else 0)


@inline
def _first(gains: Pointer, gain: float) -> int:
    cut = 0
    while gains[cut] != gain:
        cut += 1
    return cut


@inline
def _best_threshold(
    parent: Parent, direction: float, runs: RunSums, n_runs: int, trials: Trials
) -> float:
    best = judge_cuts(parent, direction, runs.sums, RUN_STRIDE, n_runs - 1, trials.gains)
    explains, missing_left = trials.explains, False
    last_left = _first(trials.gains, best) if explains and best != NO_CUT else 0
    has_missing = runs.code[n_runs - 1] == MISSING_BIN
    if has_missing and n_runs > 2:
        for k in range(parent.n_stats):
            sums, left = runs.sums + k * RUN_STRIDE, trials.left + k * TRIAL_STRIDE
            missing = cell(runs, k, n_runs - 1)
            for run in range(0, n_runs - 2, LANES):
                store(left + run, load(sums + run, LANES) + missing)
        gain = judge_cuts(parent, direction, trials.left, TRIAL_STRIDE, n_runs - 2, trials.gains)
        if explains and gain >= best and gain != NO_CUT:
            cut = _first(trials.gains, gain)
            if gain > best or cut < last_left:
                last_left, missing_left = cut, True
        best = max(best, gain)
    if explains:
        for run in range(n_runs):
            trials.goes_left[run] = run <= last_left
        trials.goes_left[n_runs - 1] = missing_left
    return best


@inline
def _best_subset(
    parent: Parent, direction: float, runs: RunSums, n_runs: int, trials: Trials
) -> float:
    """Cut i sends left the levels whose bits are set in i + 1."""
    for k in range(parent.n_stats):
        by_mask = trials.left + k * TRIAL_STRIDE
        by_mask[0] = 0
        for run in range(n_runs - 1):
            added = cell(runs, k, run)
            for mask in range(1 << run):
                by_mask[(1 << run) + mask] = by_mask[mask] + added
    n_cuts = (1 << (n_runs - 1)) - 1
    best = judge_cuts(parent, direction, trials.left + 1, TRIAL_STRIDE, n_cuts, trials.gains)
    if trials.explains:
        mask = _first(trials.gains, best) + 1
        for run in range(n_runs):
            trials.goes_left[run] = mask >> run & 1
    return best


@inline
def _order_by_mean(
    parent: Parent, runs: RunSums, n_runs: int, statistic: int, order: Pointer
) -> None:
    """A stable sort by counting smaller means, which for so few beats one that branches."""
    mean, place = stack(RUN_STRIDE, np.float64), stack(RUN_STRIDE, np.int64)
    ties = stack(N_BINS, np.int64)
    first_weight = 0 if parent.rules.n_classes else 1
    for run in range(n_runs):
        weight = 0
        for k in range(first_weight, first_weight + parent.n_sums):
            weight += cell(runs, k, run)
        mean[run] = cell(runs, statistic, run) / (max(weight, 1) + parent.rules.smoothing)
    clear(mean + n_runs, LANES)
    for first in range(0, n_runs, LANES):
        own, smaller = load(mean + first, LANES), splat(0)
        for run in range(n_runs):
            smaller = smaller + where(own > mean[run], splat(1), 0)
        store(place + first, smaller)
    clear(ties, n_runs)
    for run in range(n_runs):
        order[place[run] + ties[place[run]]] = run
        ties[place[run]] += 1


@subroutine
def _best_levels(
    parent: Parent, direction: float, runs: RunSums, n_runs: int, trials: Trials
) -> float:
    multiclass = parent.rules.n_classes > 2
    if multiclass and n_runs <= MAX_SUBSET_LEVELS:
        return _best_subset(parent, direction, runs, n_runs, trials)
    order, best = stack(N_BINS, np.int64), NO_CUT
    for statistic in range(0 if multiclass else parent.n_sums - 1, parent.n_sums):
        _order_by_mean(parent, runs, n_runs, statistic, order)
        for k in range(parent.n_stats):
            left, total = trials.left + k * TRIAL_STRIDE, 0
            for place in range(n_runs):
                total += cell(runs, k, order[place])
                left[place] = total
        gain = judge_cuts(parent, direction, trials.left, TRIAL_STRIDE, n_runs - 1, trials.gains)
        if trials.explains and gain > best:
            last_left = _first(trials.gains, gain)
            for place in range(n_runs):
                trials.goes_left[order[place]] = place <= last_left
        best = max(best, gain)
    return best


@inline
def best_cut(
    parent: Parent, categorical: bool, direction: float, runs: RunSums, n_runs: int, trials: Trials
) -> float:
    if n_runs < 2:
        return NO_CUT
    if categorical:
        return _best_levels(parent, direction, runs, n_runs, trials)
    return _best_threshold(parent, direction, runs, n_runs, trials)
