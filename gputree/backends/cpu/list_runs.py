"""The runs of sorted lists, written out for scans that live elsewhere."""

import numpy as np

from gputree.backends.contract.lists import Lists
from gputree.backends.contract.nodes import Pairs, RunChunks, Runs, Segments
from gputree.backends.cpu.compiler import kernel, typed
from gputree.backends.cpu.list_reader import AHEAD, Reader, add_entry, code_of, label_of, row_of
from gputree.backends.cpu.pointers import cast, clear, pointer, prefetch
from gputree.backends.cpu.threads import Work, claimed, run
from gputree.backends.generic.runs import chunks
from gputree.model.ragged import offsets

CHUNK_CELLS = 1 << 19
TASKS_PER_THREAD = 32


def runs(n_threads: int, lists: Lists, segments: Segments, pairs: Pairs) -> RunChunks:
    reader, n_stats = Reader.of(lists), lists.layout.n_stats
    start = typed(lists.list_start[pairs.feature] + segments.start[pairs.node])
    length, n_runs = typed(segments.length[pairs.node]), np.empty(len(start), np.int64)
    run(_count, *_work(n_threads, length), reader, start, length, n_runs)
    limit = max(CHUNK_CELLS // n_stats, n_threads * int(n_runs.max(initial=0)))
    for chunk in chunks(n_runs, limit):
        first_run = offsets(n_runs[chunk])
        words = np.empty((2 + n_stats, first_run[-1]), np.int64)
        out = Runs(words[0], words[1], np.empty(first_run[-1], bool), words[2:])
        work = _work(n_threads, length[chunk])
        run(_write, *work, reader, start[chunk], length[chunk], first_run, out)
        yield np.arange(chunk.start, chunk.stop), out


def _work(n_threads: int, length: np.ndarray) -> tuple[Work, int]:
    """With how many pairs make a task."""
    batch = max(1, len(length) // (TASKS_PER_THREAD * n_threads))
    return Work(n_threads, -(-len(length) // batch), 2 * int(length.sum())), batch


@kernel
def _count(
    tasks: np.ndarray,
    scratch: np.ndarray,
    batch: int,
    reader: Reader,
    start: np.ndarray,
    length: np.ndarray,
    n_runs: np.ndarray,
) -> None:
    lists = pointer(reader)
    for task in claimed(tasks):
        for pair in range(task * batch, min((task + 1) * batch, len(start))):
            entries, count = lists.entries + start[pair], min(length[pair], 1)
            for i in range(1, length[pair]):
                count += (entries[i] ^ entries[i - 1]) >= 1 << lists.code_shift
            n_runs[pair] = count


@kernel
def _write(
    tasks: np.ndarray,
    scratch: np.ndarray,
    batch: int,
    reader: Reader,
    start: np.ndarray,
    length: np.ndarray,
    first_run: np.ndarray,
    written: Runs,
) -> None:
    lists, out, stride = pointer(reader), pointer(written), len(written.pair)
    rows, missing = out.cells + (lists.n_stats - 1) * stride, cast(out.missing, np.uint8)
    for task in claimed(tasks):
        begin, end = task * batch, min((task + 1) * batch, len(start))
        for k in range(lists.n_stats):
            clear(out.cells + (k * stride + first_run[begin]), first_run[end] - first_run[begin])
        for pair in range(begin, end):
            entries, n_entries = lists.entries + start[pair], length[pair]
            at, code = first_run[pair] - 1, -1
            for i in range(n_entries):
                entry, later = entries[i], entries[min(i + AHEAD, n_entries - 1)]
                prefetch(lists.amounts + row_of(lists, later) * lists.n_amounts)
                at += code_of(lists, entry) != code
                code = out.code[at] = code_of(lists, entry)
                own = out.cells + (label_of(lists, entry) * stride + at)
                add_entry(lists, entry, own, rows + at, stride)
            for i in range(first_run[pair], first_run[pair + 1]):
                out.pair[i], missing[i] = pair, out.code[i] == lists.missing_code
