"""RunSums: the codes that a feature has in a node, with running sums of their statistics."""

from typing import NamedTuple

import numpy as np

from gputree.backends.contract.bins import N_BINS
from gputree.backends.cpu.compiler import inline
from gputree.backends.cpu.gains import Parent
from gputree.backends.cpu.pointers import Pointer, clear, stack
from gputree.backends.cpu.tally import CLASS_CELLS, GROUP, Source
from gputree.backends.cpu.vectors import LANES, load, lowest_bit, mask_bits, splat, store

RUN_STRIDE = N_BINS + 8
_BYTE_LANES = 32


class RunSums(NamedTuple):
    code: Pointer
    sums: Pointer  # (statistics, RUN_STRIDE): the sum up to and including each run


@inline
def _list_codes(bits: int, first_code: int, codes: Pointer, n_runs: int) -> int:
    while bits:
        codes[n_runs] = first_code + lowest_bit(bits)
        n_runs += 1
        bits &= bits - 1
    return n_runs


@inline
def _filled_codes(cells: Pointer, starts: Pointer, n_starts: int, codes: Pointer) -> int:
    """List the codes that are not zero in all of the histograms at `cells + starts[k]`."""
    n_runs = 0
    for first in range(0, N_BINS, 64):
        empty = 0
        for part in range(0, 64, 16):
            either = load(cells + (starts[0] + first + part), 16)
            for k in range(1, n_starts):
                either = either | load(cells + (starts[k] + first + part), 16)
            empty |= mask_bits(either == 0) << part
        n_runs = _list_codes(~empty, first, codes, n_runs)
    return n_runs


@inline
def _codes_in_tile(tile_codes: Pointer, n_rows: int, codes: Pointer) -> int:
    seen = stack(N_BINS, np.int8)
    clear(seen, N_BINS)
    for i in range(n_rows):
        seen[tile_codes[GROUP * i]] = -1
    n_runs = 0
    for first in range(0, N_BINS, 64):
        low = mask_bits(load(seen + first, _BYTE_LANES) < 0)
        high = mask_bits(load(seen + (first + _BYTE_LANES), _BYTE_LANES) < 0)
        n_runs = _list_codes(low | high << _BYTE_LANES, first, codes, n_runs)
    return n_runs


@inline
def histogram_runs(parent: Parent, histogram: Pointer, starts: Pointer, runs: RunSums) -> int:
    """The parent's statistic k is at `histogram + starts[k]`. Returns the number of runs."""
    counted = parent.rules.weighted or not parent.rules.n_classes
    first = parent.n_stats - 1 if counted else 0
    n_runs = _filled_codes(histogram, starts + first, parent.n_stats - first, runs.code)
    for k in range(parent.n_stats):
        cells, sums, total = histogram + starts[k], runs.sums + k * RUN_STRIDE, 0
        for run in range(n_runs):
            total += cells[runs.code[run]]
            sums[run] = total
    return n_runs


@inline
def tile_runs(
    source: Source,
    parent: Parent,
    tile_codes: Pointer,
    n_rows: int,
    cells: Pointer,
    starts: Pointer,
    runs: RunSums,
) -> int:
    """Empty the cells that one tile filled. The parent's class k is at `cells + starts[k]`."""
    n_classes = parent.n_sums if source.n_classes else 0
    if n_classes and n_rows > 64 * n_classes:
        n_runs = _filled_codes(cells, starts, n_classes, runs.code)
    else:
        n_runs = _codes_in_tile(tile_codes, n_rows, runs.code)
    if n_classes <= 2:
        step, second = (1, CLASS_CELLS) if n_classes else (2, 1)
        one = other = 0
        for run in range(n_runs):
            cell = cells + step * runs.code[run]
            one, other = one + cell[0], other + cell[second]
            cell[0] = cell[second] = 0
            runs.sums[run], runs.sums[RUN_STRIDE + run] = one, other
    else:
        for k in range(n_classes):
            own, sums, total = cells + starts[k], runs.sums + k * RUN_STRIDE, 0
            for run in range(n_runs):
                code = runs.code[run]
                total += own[code]
                own[code] = 0
                sums[run] = total
    if source.weighted:
        counts = runs.sums + (parent.n_stats - 1) * RUN_STRIDE
        first = 0 if n_classes else 1
        for run in range(0, n_runs, LANES):
            count = splat(0)
            for k in range(first, parent.n_stats - 1):
                sums = runs.sums + (k * RUN_STRIDE + run)
                word = load(sums, LANES)
                store(sums, word & (1 << source.count_shift) - 1)
                count = count + (word >> source.count_shift)
            store(counts + run, count)
    return n_runs
