"""The fused scan for ID3's and C4.5's thresholds. See `gputree.backends.generic.information`."""

from typing import NamedTuple

import numpy as np

from gputree.backends.contract.multiway import ANY_GAP, GainRules, Gaps, Thresholds
from gputree.backends.contract.nodes import Runs
from gputree.backends.cpu.compiler import frozen, inline, kernel, subroutine, typed
from gputree.backends.cpu.gains import x_log2_x
from gputree.backends.cpu.pointers import Pointer, pointer, stack
from gputree.backends.cpu.threads import Work, claimed, run
from gputree.backends.cpu.vectors import LANES, Vector, lane, load, splat, store, to_float, where

BATCH = 128  # cuts whose gains are worked out together


class _Pair(NamedTuple):
    """The known values of a (node, feature) pair, without the classes that it lacks."""

    n_present: int
    totals: Pointer  # per class present
    known: int  # their sum
    before: float  # their information
    node_weight: float


def best_thresholds(
    n_threads: int, runs: Runs, node_weight: np.ndarray, gaps: Gaps, rules: GainRules
) -> Thresholds:
    n_pairs, (n_stats, n_runs) = len(node_weight), runs.cells.shape
    n_cuts, low, high, left, known = np.zeros((5, n_pairs), np.int64)
    best = Thresholds(np.zeros(n_pairs), n_cuts, low, high, left, known)
    bounds = np.searchsorted(runs.pair, np.arange(n_pairs + 1))
    lists = frozen(runs.code), frozen(runs.missing, bool), frozen(runs.cells)
    work = Work(n_threads, n_pairs, 4 * n_stats * n_runs, (BATCH + 3) * n_stats)
    gaps = Gaps(typed(gaps.start), gaps.reach)
    run(_best_thresholds, work, bounds, *lists, typed(node_weight), gaps, rules, best)
    return best


@inline
def _term(weight: Vector, rules: GainRules) -> Vector:
    amount = to_float(weight)
    return where(amount < rules.weight_slack, amount * rules.log2_case, x_log2_x(amount))


@subroutine
def _judge(pair: _Pair, rules: GainRules, sums: Pointer, n_cuts: int, gains: Pointer) -> None:
    """Class k of cut i's left side is `sums[k * BATCH + i]`."""
    for first in range(0, n_cuts, LANES):
        whole, left_terms, right_terms = splat(0), splat(0.0), splat(0.0)
        for k in range(pair.n_present):
            left = load(sums + (k * BATCH + first), LANES)
            whole = whole + left
            left_terms = left_terms + _term(left, rules)
            right_terms = right_terms + _term(pair.totals[k] - left, rules)
        after = (_term(whole, rules) - left_terms) + (
            _term(pair.known - whole, rules) - right_terms
        )
        store(gains + first, (pair.before - after) / pair.node_weight)


@inline
def _least_side(known: int, rules: GainRules) -> float:
    wanted = rules.side_share * known
    if wanted - rules.min_cases < rules.weight_slack:
        return rules.min_cases
    return rules.side_cap if wanted - rules.side_cap > rules.weight_slack else wanted


@inline
def _fits(weight: int, rows: int, least: float, rules: GainRules) -> bool:
    large = (rows >= rules.min_rows) & (weight >= rules.min_weight)
    return large & (least - weight < rules.weight_slack)


@inline
def _sum(amounts: Pointer, start: int, stop: int) -> int:
    total = 0
    for index in range(start, stop):
        total += amounts[index]
    return total


@kernel
def _best_thresholds(
    tasks: np.ndarray,
    scratch: np.ndarray,
    bounds: np.ndarray,
    codes: np.ndarray,
    missing: np.ndarray,
    cells: np.ndarray,
    node_weight: np.ndarray,
    gaps: Gaps,
    rules: GainRules,
    best: Thresholds,
) -> None:
    n_classes, n_runs = cells.shape[0] - 1, cells.shape[1]
    code, cell, reach = pointer(codes), pointer(cells), pointer(gaps.reach)
    rows = cell + n_classes * n_runs
    sums = pointer(scratch)
    totals = sums + BATCH * n_classes
    running, class_start = totals + n_classes, totals + 2 * n_classes
    cut_run, cut_left = stack(BATCH, np.int64), stack(BATCH, np.int64)
    gains = stack(BATCH, np.float64)
    for task in claimed(tasks):
        start, stop = bounds[task], bounds[task + 1]
        if stop > start and missing[stop - 1]:
            stop -= 1
        n_present, known, terms = 0, 0, 0.0
        for label in range(n_classes):
            total = _sum(cell + label * n_runs, start, stop)
            if total > 0:
                totals[n_present], running[n_present] = total, 0
                class_start[n_present] = label * n_runs
                n_present += 1
                known += total
                terms += lane(_term(splat(total), rules), 0)
        before = lane(_term(splat(known), rules), 0) - terms
        pair = _Pair(n_present, totals, known, before, float(node_weight[task]))
        least, gap_start = _least_side(known, rules), gaps.start[task]
        known_rows, left, left_rows, n_waiting = _sum(rows, start, stop), 0, 0, 0
        best.known[task] = known

        for index in range(start, stop - 1):
            for k in range(n_present):
                weight = cell[class_start[k] + index]
                left += weight
                running[k] += weight
                sums[k * BATCH + n_waiting] = running[k]
            left_rows += rows[index]
            cut_run[n_waiting], cut_left[n_waiting] = index, left
            n_waiting += (
                _fits(left, left_rows, least, rules)
                & _fits(known - left, known_rows - left_rows, least, rules)
                & (gap_start == ANY_GAP or code[index + 1] >= reach[gap_start + code[index]])
            )
            if n_waiting < BATCH and index < stop - 2:
                continue
            _judge(pair, rules, sums, n_waiting, gains)
            top, winner = best.gain[task], -1
            for cut in range(n_waiting):
                if gains[cut] > top + rules.gain_slack:
                    top, winner = gains[cut], cut
            if winner >= 0:
                best.gain[task], best.left[task] = top, cut_left[winner]
                best.low[task], best.high[task] = code[cut_run[winner]], code[cut_run[winner] + 1]
            best.n_cuts[task] += n_waiting
            n_waiting = 0
