"""Attribute lists as the kernels take them, and the sums of their runs."""

from typing import NamedTuple

import numpy as np

from gputree.backends.contract.lists import Lists
from gputree.backends.cpu.compiler import frozen, inline, subroutine, typed
from gputree.backends.cpu.pointers import Pointer, prefetch, stack
from gputree.backends.cpu.runs import RUN_STRIDE, RunSums

AHEAD = 32  # entries between asking for a row's amounts and using them
COUNTER_BITS = RUN_STRIDE.bit_length()
_NO_AMOUNTS = frozen(np.empty((0, 0)))


class Reader(NamedTuple):
    entries: Pointer
    list_start: Pointer
    amounts: Pointer
    row_shift: int
    row_mask: int
    code_shift: int
    missing_code: int
    n_classes: int
    n_amounts: int
    n_stats: int

    @classmethod
    def of(cls, lists: Lists) -> "Reader":
        packing, layout = lists.packing, lists.layout
        return cls(
            lists.entries,
            typed(lists.list_start),
            _NO_AMOUNTS if lists.amounts is None else frozen(lists.amounts),
            *(packing.row_shift, packing.max_rows - 1, packing.code_shift, packing.missing_code),
            *(int(layout.n_classes), int(layout.n_amounts), int(layout.n_stats)),
        )


class Classes(NamedTuple):
    """The statistics that a node has, which leave out the classes that it lacks."""

    n_stats: int
    place: Pointer  # by label
    running: Pointer  # room for `n_stats`


@inline
def code_of(lists: Reader, entry: int) -> int:
    return entry >> lists.code_shift


@inline
def row_of(lists: Reader, entry: int) -> int:
    return entry >> lists.row_shift & lists.row_mask


@inline
def label_of(lists: Reader, entry: int) -> int:
    return entry & (1 << lists.row_shift) - 1


@inline
def add_entry(lists: Reader, entry: int, first: Pointer, last: Pointer, stride: int) -> None:
    """`first` is the statistic of the entry's label, and `last` the count of rows."""
    if lists.n_amounts == 0:
        first[0] += 1
        return
    amounts = lists.amounts + row_of(lists, entry) * lists.n_amounts
    first[0] += amounts[0]
    if lists.n_amounts == 2:
        first[stride] += amounts[1]
    last[0] += 1


@inline
def _extend_narrow(
    lists: Reader,
    form: tuple[bool, bool],
    entries: Pointer,
    span: tuple[int, int, int],
    runs: RunSums,
) -> int:
    """Two classes or a number: the sums stay in registers, and no branch depends on the data."""
    (two_classes, weighted), (count, available, run) = form, span
    n_amounts = (not two_classes) + weighted
    sums, code = runs.sums, runs.code[run]
    one, other = sums[run], sums[RUN_STRIDE + run]
    rows = sums[2 * RUN_STRIDE + run] if weighted else one * two_classes + other
    for i in range(count):
        entry = entries[i]
        amounts = lists.amounts + row_of(lists, entry) * n_amounts
        if n_amounts:
            later = entries[min(i + AHEAD, available - 1)]
            prefetch(lists.amounts + row_of(lists, later) * n_amounts)
        rows += 1
        if two_classes and weighted:
            one, other = one + amounts[0] * (~entry & 1), other + amounts[0] * (entry & 1)
        elif two_classes:
            other += entry & 1
            one = rows - other
        else:
            one, other = one + amounts[0], other + amounts[1] if weighted else rows
        run += code_of(lists, entry) != code
        code = runs.code[run] = code_of(lists, entry)
        sums[run], sums[RUN_STRIDE + run] = one, other
        if weighted:
            sums[2 * RUN_STRIDE + run] = rows
    return run


@inline
def _extend_packed(
    lists: Reader, classes: Classes, entries: Pointer, count: int, run: int, runs: RunSums
) -> int:
    """A few classes without weights: one register holds all their counters."""
    by_run, first, code = stack(RUN_STRIDE, np.int64), run, runs.code[run]
    counters = by_run[run] = 0
    for i in range(count):
        entry = entries[i]
        counters += 1 << COUNTER_BITS * classes.place[label_of(lists, entry)]
        run += code_of(lists, entry) != code
        code = runs.code[run] = code_of(lists, entry)
        by_run[run] = counters
    for k in range(classes.n_stats):
        sums = runs.sums + k * RUN_STRIDE
        before = sums[first]
        for i in range(first, run + 1):
            sums[i] = before + (by_run[i] >> COUNTER_BITS * k & (1 << COUNTER_BITS) - 1)
    return run


@inline
def _extend_wide(
    lists: Reader, classes: Classes, entries: Pointer, count: int, run: int, runs: RunSums
) -> int:
    running, last, i = classes.running, classes.running + (classes.n_stats - 1), 0
    for k in range(classes.n_stats):
        running[k] = runs.sums[k * RUN_STRIDE + run]
    while i < count:
        code = code_of(lists, entries[i])
        run += code != runs.code[run]
        runs.code[run] = code
        while i < count and code_of(lists, entries[i]) == code:
            own = running + classes.place[label_of(lists, entries[i])]
            add_entry(lists, entries[i], own, last, 1)
            i += 1
        for k in range(classes.n_stats):
            runs.sums[k * RUN_STRIDE + run] = running[k]
    return run


@inline
def begin_runs(lists: Reader, classes: Classes, first_entry: int, runs: RunSums) -> None:
    runs.code[0] = code_of(lists, first_entry)
    for k in range(classes.n_stats):
        runs.sums[k * RUN_STRIDE] = 0


@subroutine
def extend_runs(
    lists: Reader, classes: Classes, entries: Pointer, span: tuple[int, int, int], runs: RunSums
) -> int:
    """Add entries to the last run and to new ones, and return the number of the new last run.

    `span` is how many entries to add, how many may be read, and the number of the last run. The
    first and the last of those add up to less than RUN_STRIDE.
    """
    if lists.n_classes == 2 and lists.n_amounts == 0:
        return _extend_narrow(lists, (True, False), entries, span, runs)
    if lists.n_classes == 2:
        return _extend_narrow(lists, (True, True), entries, span, runs)
    if lists.n_classes == 0 and lists.n_amounts == 1:
        return _extend_narrow(lists, (False, False), entries, span, runs)
    if lists.n_classes == 0:
        return _extend_narrow(lists, (False, True), entries, span, runs)
    if lists.n_amounts == 0 and classes.n_stats * COUNTER_BITS < 64:
        return _extend_packed(lists, classes, entries, span[0], span[2], runs)
    return _extend_wide(lists, classes, entries, span[0], span[2], runs)
