"""Moving the entries of sorted lists to their nodes, in order."""

import numpy as np

from gputree.backends.contract.lists import NOWHERE, Copies, Families, Lists, Offspring
from gputree.backends.contract.nodes import ABSENT, Routing, Segments
from gputree.backends.cpu.compiler import inline, kernel, typed
from gputree.backends.cpu.list_reader import AHEAD, Reader, add_entry, code_of, label_of, row_of
from gputree.backends.cpu.pointers import Pointer, atomic_add, cast, copy, pointer, prefetch
from gputree.backends.cpu.threads import Work, claimed, run
from gputree.model import BLEND

TASKS_PER_THREAD = 16
CACHED_ROWS = 1 << 22  # beyond this many, the probe table outgrows a core's own cache


def deal(
    n_threads: int,
    lists: Lists,
    features: np.ndarray,
    class_list: np.ndarray,
    places: Segments,
    out: np.ndarray,
) -> None:
    work = Work(n_threads, len(features), 3 * len(features) * lists.n_rows, len(places.length))
    run(_deal, work, Reader.of(lists), typed(features), class_list, typed(places.start), out)


def partition(
    n_threads: int,
    lists: Lists,
    segments: Segments,
    routing: Routing,
    n_left: np.ndarray,
    probe: np.ndarray,
) -> None:
    reader, n_lists = Reader.of(lists), len(lists.list_start)
    segments = Segments(*map(typed, segments))
    _mark(reader, segments, Routing(*map(typed, routing)), probe)
    n_parts = min(len(n_left), -(-TASKS_PER_THREAD * n_threads // n_lists))
    work = Work(n_threads, n_lists * n_parts, 2 * n_lists * int(segments.length.sum()))
    # Not the threads' own scratch space, which would outlive the fit.
    spare = np.empty(
        (min(n_threads, work.n_tasks), (segments.length - n_left).max() + 16), np.int64
    )
    run(_partition, work, reader, segments, n_parts, probe, spare, np.zeros(1, np.int64))


def offspring(lists: Lists, segments: Segments, routing: Routing, families: Families) -> Offspring:
    layout, room = lists.layout, families.n_copies
    first, count = np.empty((2, lists.n_rows), np.int32)
    child, row = np.empty((2, room), np.int32)
    amounts = np.empty((room, layout.n_amounts), np.int64)
    totals = np.zeros((len(families.before), layout.n_stats), np.int64)
    out = Offspring(Copies(first, count, child), row, amounts, totals)
    segments, routing = Segments(*map(typed, segments)), Routing(*map(typed, routing))
    n = _copy_rows(Reader.of(lists), segments, routing, families, out)
    copies = Copies(first, count, child[:n])
    return Offspring(copies, row[:n], amounts[:n] if layout.n_amounts else None, totals)


def distribute(
    n_threads: int,
    lists: Lists,
    segments: Segments,
    copies: Copies,
    child_start: np.ndarray,
    out: Lists,
) -> None:
    n_lists = len(lists.list_start)
    work = Work(n_threads, n_lists, 5 * n_lists * out.n_rows, len(child_start))
    source = Reader.of(lists), Segments(*map(typed, segments))
    run(_distribute, work, *source, copies, typed(child_start), Reader.of(out))


@inline
def _branch(lists: Reader, routing: Routing, node: int, entry: int, level: int) -> tuple[int, int]:
    """Entries ascend by code, so the search for a category goes on from the last one's `level`."""
    code = code_of(lists, entry)
    if code == lists.missing_code:
        return routing.missing_branch[node], level
    if routing.low[node] != ABSENT:
        return int(code > routing.low[node]), level
    while routing.level_code[level] < code:
        level += 1
    return routing.level_branch[level], level


@inline
def _tested(lists: Reader, segments: Segments, routing: Routing, node: int) -> Pointer:
    return lists.entries + (lists.list_start[routing.feature[node]] + segments.start[node])


@kernel
def _deal(
    tasks: np.ndarray,
    scratch: np.ndarray,
    reader: Reader,
    features: np.ndarray,
    all_tickets: np.ndarray,
    start: np.ndarray,
    dealt: np.ndarray,
) -> None:
    lists, class_list, out = pointer(reader), pointer(all_tickets), pointer(dealt)
    cursor, n_rows, n_leaves = pointer(scratch), len(all_tickets), start.shape[1]
    for task in claimed(tasks):
        copy(cursor, pointer(start) + task * n_leaves, n_leaves)
        entries = lists.entries + lists.list_start[features[task]]
        for i in range(n_rows):
            prefetch(class_list + row_of(lists, entries[min(i + AHEAD, n_rows - 1)]))
            leaf_label = class_list[row_of(lists, entries[i])]
            at = NOWHERE if leaf_label == NOWHERE else cursor[leaf_label >> lists.row_shift]
            if at != NOWHERE:
                out[at] = entries[i] | label_of(lists, leaf_label)
                cursor[leaf_label >> lists.row_shift] = at + 1


@kernel
def _mark(reader: Reader, segments: Segments, tests: Routing, probe: np.ndarray) -> None:
    """A bit per row, so that the table stays in cache; and one thread, as rows share words."""
    lists, routing, bits = pointer(reader), pointer(tests), cast(pointer(probe), np.int64)
    for node in range(len(segments.start)):
        entries, level = _tested(lists, pointer(segments), routing, node), routing.level_start[node]
        for i in range(segments.length[node]):
            branch, level = _branch(lists, routing, node, entries[i], level)
            row = row_of(lists, entries[i])
            bits[row >> 6] = bits[row >> 6] & ~(1 << (row & 63)) | branch << (row & 63)


@kernel
def _partition(
    tasks: np.ndarray,
    scratch: np.ndarray,
    reader: Reader,
    segments: Segments,
    n_parts: int,
    probe: np.ndarray,
    spare: np.ndarray,
    n_started: np.ndarray,
) -> None:
    """A task is part of the nodes in one list. Right entries wait in a thread's row of `spare`."""
    lists, bits, n_nodes = pointer(reader), cast(pointer(probe), np.int64), len(segments.start)
    right = pointer(spare) + atomic_add(pointer(n_started), 1) * spare.shape[1]
    for task in claimed(tasks):
        first, part = lists.entries + lists.list_start[task // n_parts], task % n_parts
        for node in range(part * n_nodes // n_parts, (part + 1) * n_nodes // n_parts):
            entries, length, n_right = first + segments.start[node], segments.length[node], 0
            for i in range(length):
                if len(probe) > CACHED_ROWS:
                    prefetch(bits + (row_of(lists, entries[min(i + AHEAD, length - 1)]) >> 6))
                entry, row = entries[i], row_of(lists, entries[i])
                entries[i - n_right] = right[n_right] = entry
                n_right += bits[row >> 6] >> (row & 63) & 1
            copy(entries + (length - n_right), right, n_right)


@kernel
def _copy_rows(
    reader: Reader, segments: Segments, tests: Routing, shares: Families, written: Offspring
) -> int:
    """Returns the number of copies. Shares follow `generic.shares.share_out`."""
    lists, routing, families, out = (
        pointer(reader),
        pointer(tests),
        pointer(shares),
        pointer(written),
    )
    n_amounts, n = lists.n_amounts, 0
    for node in range(len(segments.start)):
        entries, level = _tested(lists, pointer(segments), routing, node), routing.level_start[node]
        first_child, stop = families.first_child[node], families.first_child[node + 1]
        for i in range(segments.length[node]):
            entry, row, first = entries[i], row_of(lists, entries[i]), n
            branch, level = _branch(lists, routing, node, entry, level)
            if branch >= 0:
                totals = out.totals + (first_child + branch) * lists.n_stats
                last = totals + (lists.n_stats - 1)
                add_entry(lists, entry, totals + label_of(lists, entry), last, 1)
                for j in range(n_amounts):
                    out.amounts[n * n_amounts + j] = lists.amounts[row * n_amounts + j]
                out.copies.child[n], out.row[n] = first_child + branch, row
                n += 1
            for child in range(first_child, stop if branch == BLEND else 0):
                weight = lists.amounts[row]
                share = int(weight * families.after[child]) - int(weight * families.before[child])
                if share > 0:
                    out.totals[child * lists.n_stats + label_of(lists, entry)] += share
                    out.totals[(child + 1) * lists.n_stats - 1] += 1
                    out.copies.child[n], out.row[n], out.amounts[n] = child, row, share
                    n += 1
            out.copies.first[row], out.copies.count[row] = first, n - first
    return n


@kernel
def _distribute(
    tasks: np.ndarray,
    scratch: np.ndarray,
    reader: Reader,
    segments: Segments,
    copied: Copies,
    child_start: np.ndarray,
    written: Reader,
) -> None:
    lists, copies, cursor = pointer(reader), pointer(copied), pointer(scratch)
    for feature in claimed(tasks):
        copy(cursor, pointer(child_start), len(child_start))
        out = pointer(written.entries) + written.list_start[feature]
        for node in range(len(segments.start)):
            entries = lists.entries + (lists.list_start[feature] + segments.start[node])
            length = segments.length[node]
            for i in range(length):
                later = row_of(lists, entries[min(i + AHEAD, length - 1)])
                prefetch(copies.first + later)
                prefetch(copies.count + later)
                soon = row_of(lists, entries[min(i + AHEAD // 2, length - 1)])
                prefetch(copies.child + copies.first[soon])
                row = row_of(lists, entries[i])
                rest, first = entries[i] ^ row << lists.row_shift, copies.first[row]
                for number in range(first, first + copies.count[row]):
                    child = copies.child[number]
                    out[cursor[child]] = rest | number << lists.row_shift
                    cursor[child] += 1
