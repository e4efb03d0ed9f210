"""Passes over the rows of many nodes: totals, partition, and the spread of the target."""

import numpy as np

from gputree.backends.contract.bins import MISSING_BIN, N_BINS, HistData
from gputree.backends.contract.nodes import ABSENT, Routing, Segments, Spread
from gputree.backends.contract.statistics import Targets
from gputree.backends.cpu.compiler import frozen, inline, kernel, typed
from gputree.backends.cpu.pointers import Pointer, atomic_add, cast, copy, pointer, stack
from gputree.backends.cpu.tally import target_arrays
from gputree.backends.cpu.threads import Pieces, Work, claimed, locate, lock, run, unlock
from gputree.backends.cpu.vectors import NARROW_LANES, compress, count_bits, load, mask_bits, store

PIECE_ROWS = 1 << 15


def total(targets: Targets) -> np.ndarray:
    sums = np.zeros(targets.layout.n_stats, np.int64)
    _total(*target_arrays(targets), sums)
    return sums


def partition(
    n_threads: int, data: HistData, segments: Segments, destination: np.ndarray, routing: Routing
) -> np.ndarray:
    pieces = Pieces.of(segments, PIECE_ROWS)
    placed = np.zeros((2, len(destination)), np.int64)
    work, batch = _work(n_threads, pieces)
    routing = Routing(*map(typed, routing))
    columns = data.binned.by_column
    run(_partition, work, batch, pieces, data.rows, columns, typed(destination), routing, placed)
    return placed[0]


def spread(
    n_threads: int,
    rows: np.ndarray,
    segments: Segments,
    y: np.ndarray,
    targets: Targets,
    centre: np.ndarray,
    scale: np.ndarray,
) -> Spread:
    pieces, n_nodes = Pieces.of(segments, PIECE_ROWS), len(centre)
    out = Spread(np.full(n_nodes, np.inf), np.full(n_nodes, -np.inf), np.zeros(n_nodes, np.int64))
    amounts = target_arrays(targets)[1]
    target = frozen(y, np.float64), amounts, typed(centre, np.float64), typed(scale, np.float64)
    locks = np.zeros(n_nodes, np.int64)
    run(_spread, *_work(n_threads, pieces), pieces, typed(rows, np.int32), *target, locks, out)
    return out


def _work(n_threads: int, pieces: Pieces) -> tuple[Work, int]:
    """With how many pieces make a task."""
    n_pieces = pieces.n_pieces
    batch = max(1, n_pieces // (64 * n_threads))
    nanoseconds = 2 * int(pieces.length.sum()) + 50 * n_pieces
    return Work(n_threads, -(-n_pieces // batch), nanoseconds, PIECE_ROWS + 8), batch


@kernel
def _total(labels: np.ndarray, amounts: np.ndarray, sums: np.ndarray) -> None:
    n_rows, n_amounts = amounts.shape
    for row in range(len(labels)):
        pointer(sums)[labels[row]] += amounts[row, 0] if n_amounts else 1
    if len(labels) == 0:
        value = last = 0
        for row in range(n_rows):
            value, last = value + amounts[row, 0], last + amounts[row, n_amounts - 1]
        sums[0], sums[n_amounts - 1] = value, last
    sums[-1] += n_rows


@inline
def _branch_table(routing: Routing, node: int, goes_right: Pointer) -> None:
    low = routing.low[node]
    if low == ABSENT:
        for level in range(routing.level_start[node], routing.level_start[node + 1]):
            goes_right[routing.level_code[level]] = routing.level_branch[level]
    else:
        for code in range(N_BINS):
            goes_right[code] = np.uint8(code) > np.uint8(low)
    goes_right[MISSING_BIN] = routing.missing_branch[node]


@inline
def _split(
    rows: Pointer, n_rows: int, column: Pointer, goes_right: Pointer, left: Pointer, right: Pointer
) -> int:
    """The sides are found first: a load that follows a store to an unknown place is slow."""
    sides = stack(PIECE_ROWS, np.int8)
    for i in range(n_rows):
        sides[i] = goes_right[column[rows[i]]]
    n_right, whole = 0, n_rows - n_rows % NARROW_LANES
    for i in range(0, whole, NARROW_LANES):
        some, side = load(rows + i, NARROW_LANES), load(sides + i, NARROW_LANES)
        to_left, to_right = (
            compress(some, mask_bits(side <= 0)),
            compress(some, mask_bits(side > 0)),
        )
        store(left + (i - n_right), to_left)
        store(right + n_right, to_right)
        n_right += count_bits(mask_bits(side > 0))
    for i in range(whole, n_rows):
        left[i - n_right] = right[n_right] = rows[i]
        n_right += sides[i] > 0
    return n_right


@kernel
def _partition(
    tasks: np.ndarray,
    scratch: np.ndarray,
    batch: int,
    pieces: Pieces,
    all_rows: np.ndarray,
    by_column: np.ndarray,
    destination: np.ndarray,
    routing: Routing,
    placed: np.ndarray,
) -> None:
    """Each piece is split in scratch space, then claims room at the two ends of its node."""
    left = cast(pointer(scratch), np.int32)
    right, goes_right = left + (PIECE_ROWS + 16), stack(N_BINS, np.int8)
    for task in claimed(tasks):
        for piece in range(task * batch, min((task + 1) * batch, pieces.ends[-1])):
            node, start, n_rows = locate(pointer(pieces), piece)
            _branch_table(pointer(routing), node, goes_right)
            rows = pointer(all_rows) + start
            column = pointer(by_column) + routing.feature[node] * by_column.shape[1]
            n_right = _split(rows, n_rows, column, goes_right, left, right)
            n_left, out = n_rows - n_right, pointer(all_rows) + destination[node]
            copy(out + atomic_add(pointer(placed) + node, n_left), left, n_left)
            behind = atomic_add(pointer(placed) + (pieces.n_segments + node), n_right)
            copy(out + (pieces.length[node] - behind - n_right), right, n_right)


@kernel
def _spread(
    tasks: np.ndarray,
    scratch: np.ndarray,
    batch: int,
    pieces: Pieces,
    all_rows: np.ndarray,
    y: np.ndarray,
    amounts: np.ndarray,
    centres: np.ndarray,
    scales: np.ndarray,
    locks: np.ndarray,
    out: Spread,
) -> None:
    for task in claimed(tasks):
        for piece in range(task * batch, min((task + 1) * batch, pieces.ends[-1])):
            node, start, n_rows = locate(pointer(pieces), piece)
            rows, centre, scale = pointer(all_rows) + start, centres[node], scales[node]
            lowest, highest, squares = np.inf, -np.inf, 0
            for i in range(n_rows):
                value = pointer(y)[rows[i]]
                distance = (value - centre) * scale
                square = distance * distance
                if amounts.shape[1] == 2:
                    square *= pointer(amounts)[2 * rows[i] + 1]
                lowest = value if value < lowest else lowest
                highest = value if value > highest else highest
                squares += int(np.rint(square))
            lock(pointer(locks) + node)
            out.lowest[node] = min(out.lowest[node], lowest)
            out.highest[node] = max(out.highest[node], highest)
            out.squares[node] += squares
            unlock(pointer(locks) + node)
