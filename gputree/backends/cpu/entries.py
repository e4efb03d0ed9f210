"""Fused passes over entries. See `gputree.backends.generic.entries`."""

import numpy as np

from gputree.backends.cpu.compiler import frozen, inline, kernel, typed
from gputree.backends.cpu.pointers import Pointer, clear, pointer
from gputree.backends.cpu.threads import Work, claimed, run
from gputree.backends.generic.entries import NO_BRANCH, Entries, Forks, Outlets
from gputree.backends.generic.runs import Runs
from gputree.backends.protocol import MISSING_BIN, N_BINS, Segments
from gputree.model.ragged import offsets

NO_VALUE = np.nan  # as the code for missing in a column of floats, it equals nothing


def entry_runs(
    n_threads: int,
    bins: np.ndarray,
    entries: Entries,
    segments: Segments,
    feature: np.ndarray,
    n_classes: int,
) -> Runs:
    room = offsets(np.minimum(segments.length, N_BINS))
    found, n_found = np.empty((room[-1], n_classes + 2), np.int64), np.empty(len(feature), np.int64)
    nanoseconds = 2 * segments.length.sum() + 5 * room[-1]
    work = Work(n_threads, len(feature), nanoseconds, N_BINS * (n_classes + 1))
    where = Segments(*map(typed, segments)), typed(feature)
    run(_tally_bins, work, frozen(bins, np.uint8), entries, *where, room, found, n_found)
    fields = np.empty((n_classes + 3, n_found.sum()), np.int64)
    _close_ranks(room, found, n_found, fields)
    return Runs(fields[0], fields[1], fields[1] == MISSING_BIN, fields[2:])


def count_branches(
    n_threads: int, columns: np.ndarray, entries: Entries, segments: Segments, forks: Forks
) -> np.ndarray:
    counts = np.zeros((forks.n_branches.sum(), 2), np.int64)
    work = Work(n_threads, len(forks.feature), 2 * segments.length.sum())
    run(_count_branches, work, *_routing(columns, entries, segments, forks), counts)
    return counts


def split_entries(
    n_threads: int,
    columns: np.ndarray,
    entries: Entries,
    segments: Segments,
    forks: Forks,
    outlets: Outlets,
    n_classes: int,
) -> np.ndarray:
    totals = np.zeros((len(outlets.start), n_classes + 1), np.int64)
    work = Work(n_threads, len(forks.feature), 5 * segments.length.sum())
    run(_split_entries, work, *_routing(columns, entries, segments, forks), outlets, totals)
    return totals


def _routing(columns: np.ndarray, entries: Entries, segments: Segments, forks: Forks) -> tuple:
    return (
        frozen(columns, columns.dtype),
        float(MISSING_BIN) if columns.dtype == np.uint8 else NO_VALUE,
        entries,
        Segments(*map(typed, segments)),
        typed(forks.feature),
        typed(forks.threshold, np.float64),
        offsets(forks.n_branches),
    )


@kernel
def _tally_bins(
    tasks: np.ndarray,
    scratch: np.ndarray,
    bins: np.ndarray,
    all_entries: Entries,
    segments: Segments,
    feature: np.ndarray,
    room: np.ndarray,
    found: np.ndarray,
    n_found: np.ndarray,
) -> None:
    """Each run becomes a row of `found`: its code and then its statistics."""
    entries, histogram, n_stats = pointer(all_entries), pointer(scratch), found.shape[1] - 1
    clear(histogram, N_BINS * n_stats)
    for pair in claimed(tasks):
        column, start = pointer(bins) + feature[pair] * bins.shape[1], segments.start[pair]
        for entry in range(start, start + segments.length[pair]):
            cell = histogram + np.int64(column[entries.row[entry]]) * n_stats
            cell[entries.label[entry]] += entries.weight[entry]
            cell[n_stats - 1] += 1
        n_runs = 0
        for code in range(N_BINS):
            cell = histogram + code * n_stats
            if cell[n_stats - 1]:
                out = pointer(found) + (room[pair] + n_runs) * (n_stats + 1)
                out[0] = code
                for statistic in range(n_stats):
                    out[1 + statistic] = cell[statistic]
                    cell[statistic] = 0
                n_runs += 1
        n_found[pair] = n_runs


@kernel
def _close_ranks(
    room: np.ndarray, found: np.ndarray, n_found: np.ndarray, fields: np.ndarray
) -> None:
    """Transpose `found` without its unused rows, under a first row that names each run's pair."""
    width, first = found.shape[1], 0
    for pair in range(len(n_found)):
        source, target = pointer(found) + room[pair] * width, pointer(fields) + first
        for index in range(n_found[pair]):
            target[index] = pair
        for field in range(width):
            target = target + fields.shape[1]
            for index in range(n_found[pair]):
                target[index] = source[index * width + field]
        first += n_found[pair]


@inline
def _branch(column: Pointer, row: int, missing_code: float, threshold: float) -> int:
    value = np.float64(column[row])
    if np.isnan(value) or value == missing_code:
        return NO_BRANCH
    return int(value) if np.isnan(threshold) else int(value > threshold)


@kernel
def _count_branches(
    tasks: np.ndarray,
    scratch: np.ndarray,
    columns: np.ndarray,
    missing_code: float,
    all_entries: Entries,
    segments: Segments,
    feature: np.ndarray,
    threshold: np.ndarray,
    first_child: np.ndarray,
    counts: np.ndarray,
) -> None:
    entries = pointer(all_entries)
    for node in claimed(tasks):
        column, start = pointer(columns) + feature[node] * columns.shape[1], segments.start[node]
        family, cut = pointer(counts) + 2 * first_child[node], threshold[node]
        for entry in range(start, start + segments.length[node]):
            branch = _branch(column, entries.row[entry], missing_code, cut)
            if branch != NO_BRANCH:
                family[2 * branch] += entries.weight[entry]
                family[2 * branch + 1] += 1


@inline
def _append(
    entries: Entries, entry: int, weight: int, start: int, total: Pointer, n_classes: int
) -> None:
    """Copy an entry, with a new weight, to the end of the child whose statistics are `total`."""
    place, label = start + total[n_classes], entries.label[entry]
    entries.row[place], entries.label[place] = entries.row[entry], label
    entries.weight[place] = weight
    total[label] += weight
    total[n_classes] += 1


@kernel
def _split_entries(
    tasks: np.ndarray,
    scratch: np.ndarray,
    columns: np.ndarray,
    missing_code: float,
    all_entries: Entries,
    segments: Segments,
    feature: np.ndarray,
    threshold: np.ndarray,
    first_child: np.ndarray,
    all_outlets: Outlets,
    totals: np.ndarray,
) -> None:
    entries, outlets, n_classes = pointer(all_entries), pointer(all_outlets), totals.shape[1] - 1
    for node in claimed(tasks):
        column, start = pointer(columns) + feature[node] * columns.shape[1], segments.start[node]
        first, stop, cut = first_child[node], first_child[node + 1], threshold[node]
        for entry in range(start, start + segments.length[node]):
            branch = _branch(column, entries.row[entry], missing_code, cut)
            weight = entries.weight[entry]
            if branch != NO_BRANCH:
                total = pointer(totals) + (first + branch) * (n_classes + 1)
                _append(entries, entry, weight, outlets.start[first + branch], total, n_classes)
                continue
            for child in range(first, stop):
                part = int(weight * outlets.after[child]) - int(weight * outlets.before[child])
                if part:
                    total = pointer(totals) + child * (n_classes + 1)
                    _append(entries, entry, part, outlets.start[child], total, n_classes)
