"""Fused passes over entries. See `gputree.backends.generic.entries`."""

import numpy as np

from gputree.backends.contract.bins import MISSING_BIN, N_BINS, Binned
from gputree.backends.contract.multiway import NO_BRANCH, Destinations, Entries, Forks
from gputree.backends.contract.nodes import Runs, Segments
from gputree.backends.cpu.compiler import frozen, inline, kernel, typed
from gputree.backends.cpu.pointers import Pointer, clear, pointer, prefetch
from gputree.backends.cpu.threads import Work, claimed, run
from gputree.model.ragged import offsets

NO_VALUE = np.nan  # as the code for missing in a column of floats, it equals nothing
SWEEP_CELLS = 1 << 14  # of the histograms that one pass over a node's entries fills
AHEAD = 16  # entries between asking for a row's bins and reading them


def entry_runs(
    n_threads: int,
    binned: Binned,
    entries: Entries,
    segments: Segments,
    feature: np.ndarray,
    n_classes: int,
) -> Runs:
    room = offsets(np.minimum(segments.length, N_BINS))
    found, n_found = np.empty((room[-1], n_classes + 2), np.int64), np.empty(len(feature), np.int64)
    cells = N_BINS * (n_classes + 1)
    width = max(1, min(SWEEP_CELLS // cells, len(feature) // n_threads))
    new_sweep = (np.diff(segments.start, prepend=-1) != 0) | (np.arange(len(feature)) % width == 0)
    sweeps = np.append(np.flatnonzero(new_sweep), len(feature))
    work = Work(n_threads, len(sweeps) - 1, 2 * segments.length.sum() + 5 * room[-1], width * cells)
    pairs = Segments(*map(typed, segments)), typed(feature), sweeps
    run(_tally_bins, work, frozen(binned.by_row, np.uint8), entries, *pairs, room, found, n_found)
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
    destinations: Destinations,
    n_classes: int,
) -> np.ndarray:
    totals = np.zeros((len(destinations.start), n_classes + 1), np.int64)
    work = Work(n_threads, len(forks.feature), 5 * segments.length.sum())
    run(_split_entries, work, *_routing(columns, entries, segments, forks), destinations, totals)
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
    by_row: np.ndarray,
    all_entries: Entries,
    segments: Segments,
    feature: np.ndarray,
    sweeps: np.ndarray,
    room: np.ndarray,
    found: np.ndarray,
    n_found: np.ndarray,
) -> None:
    """A sweep is some pairs of one node. Each run becomes a row of `found`, its code first."""
    entries, bins, row_bytes = pointer(all_entries), pointer(by_row), by_row.shape[1]
    histograms, n_stats, n_clear = pointer(scratch), found.shape[1] - 1, 0
    for sweep in claimed(tasks):
        first, n_pairs = sweeps[sweep], sweeps[sweep + 1] - sweeps[sweep]
        if n_pairs > n_clear:
            clear(histograms, n_pairs * N_BINS * n_stats)
            n_clear = n_pairs
        tried, start = pointer(feature) + first, segments.start[first]
        last = start + segments.length[first] - 1
        for entry in range(start, last + 1):
            prefetch(bins + (entries.row[min(entry + AHEAD, last)] * row_bytes + tried[0]))
            row = bins + entries.row[entry] * row_bytes
            label, weight = entries.label[entry], entries.weight[entry]
            for pair in range(n_pairs):
                cell = histograms + (pair * N_BINS + np.int64(row[tried[pair]])) * n_stats
                cell[label] += weight
                cell[n_stats - 1] += 1
        for pair in range(n_pairs):
            out = pointer(found) + room[first + pair] * (n_stats + 1)
            n_found[first + pair] = _drain(histograms + pair * N_BINS * n_stats, n_stats, out)


@inline
def _drain(histogram: Pointer, n_stats: int, out: Pointer) -> int:
    """Move the filled bins to `out`, which leaves the histogram clear, and count them."""
    n_runs = 0
    for code in range(N_BINS):
        cell = histogram + code * n_stats
        if cell[n_stats - 1]:
            fields = out + n_runs * (n_stats + 1)
            fields[0] = code
            for statistic in range(n_stats):
                fields[1 + statistic] = cell[statistic]
                cell[statistic] = 0
            n_runs += 1
    return n_runs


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
    all_outlets: Destinations,
    totals: np.ndarray,
) -> None:
    entries, destinations, n_classes = (
        pointer(all_entries),
        pointer(all_outlets),
        totals.shape[1] - 1,
    )
    for node in claimed(tasks):
        column, start = pointer(columns) + feature[node] * columns.shape[1], segments.start[node]
        first, stop, cut = first_child[node], first_child[node + 1], threshold[node]
        for entry in range(start, start + segments.length[node]):
            branch = _branch(column, entries.row[entry], missing_code, cut)
            weight = entries.weight[entry]
            if branch != NO_BRANCH:
                total = pointer(totals) + (first + branch) * (n_classes + 1)
                _append(
                    entries, entry, weight, destinations.start[first + branch], total, n_classes
                )
                continue
            for child in range(first, stop):
                part = int(weight * destinations.after[child]) - int(
                    weight * destinations.before[child]
                )
                if part:
                    total = pointer(totals) + child * (n_classes + 1)
                    _append(entries, entry, part, destinations.start[child], total, n_classes)
